"""Triplet A* (Lu, Zhang and Yuan): exact searches of small clusters, put together.

A cluster is a path X − Y − Z of the skeleton with the neighbours of all three. Their parents are
then all present, so the edges among the three are trusted and the cluster's other edges are not.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from pricerung.causal import local
from pricerung.causal.classes import Arc, Pattern
from pricerung.causal.clock import Clock
from pricerung.causal.exact import Proof
from pricerung.causal.families import Scorer, new_scorer
from pricerung.causal.knowledge import REQUIRED
from pricerung.causal.options import SearchOptions
from pricerung.causal.problem import Problem
from pricerung.causal.search import Outcome, search
from pricerung.causal.skeleton import skeleton

_ROUNDS = 3


def triplet_search(scorer: Scorer, options: SearchOptions, clock: Clock) -> Outcome:
    problem = scorer.problem
    clock.advance(0, "Finding the skeleton")
    required = problem.rules == REQUIRED
    near = skeleton(problem, clock) | required | required.T
    trusted = required | required.T
    arrows: Counter[Arc] = Counter()
    seen: set[tuple[int, ...]] = set()
    solved: dict[tuple[int, ...], Pattern] = {}
    for turn in range(_ROUNDS):  # an edge that the skeleton missed makes new triplets
        triplets = sorted(set(_triplets(near)) - seen)
        seen.update(triplets)
        for i, triplet in enumerate(triplets):
            if not clock.running():
                break
            clock.advance(0.9 - 0.8 * 0.2 ** (turn + i / len(triplets)), "Searching the clusters")
            cluster = tuple(sorted({*triplet, *np.nonzero(near[list(triplet)])[1].tolist()}))
            if cluster not in solved:
                solved[cluster] = _solve(scorer, cluster, options, clock)
            for a, b in combinations(triplet, 2):
                trusted[a, b] = trusted[b, a] = trusted[a, b] or b in solved[cluster].adjacent[a]
            arrows.update((a, b) for a in triplet for b in solved[cluster].out[a] if b in triplet)
        near |= trusted

    trusted |= clock.timed_out  # unfinished clusters rule nothing out
    # Clusters disagree on some edges. The score settles it, among the trusted edges alone.
    narrowed = scorer.problem._replace(rules=problem.rules * trusted)
    start = {node: local.required_terms(problem, node) for node in _order(problem, arrows)}
    for mixed in sorted({False, problem.mixed}):
        final = new_scorer(narrowed._replace(mixed=mixed), options.memory_limit * 0.25)
        start = local.improve(final, start, options.effort, options.seed, clock)
    return Outcome(start, Proof.NONE, "triplet")


def _triplets(near: np.ndarray) -> Iterator[tuple[int, ...]]:
    for node, row in enumerate(near):
        neighbours = np.flatnonzero(row).tolist()
        for others in combinations(neighbours, min(2, len(neighbours))):
            if others:
                yield tuple(sorted((node, *others)))


def _solve(
    scorer: Scorer, cluster: tuple[int, ...], options: SearchOptions, clock: Clock
) -> Pattern:
    """The equivalence class of the cluster's best graph."""
    problem = _restricted(scorer.problem, list(cluster))
    quick = options.model_copy(update={"effort": min(options.effort, 2)})
    found = search(new_scorer(problem, options.memory_limit * 0.1), quick, clock, share=0).parents
    owner = np.array(cluster)[problem.terms["owner"]]
    return Pattern({cluster[node]: set(owner[terms].tolist()) for node, terms in found.items()})


def _restricted(problem: Problem, members: list[int]) -> Problem:
    """The problem of these nodes alone."""
    nodes = problem.nodes[members]
    terms = problem.terms[np.isin(problem.terms["owner"], members)]
    spans = [*zip(terms["first"], terms["end"], strict=True)]
    spans += zip(nodes["first_target"], nodes["end_target"], strict=True)
    columns = sorted({column for span in spans for column in range(*span)})
    terms["owner"] = np.searchsorted(members, terms["owner"])
    nodes["first_term"] = np.searchsorted(terms["owner"], np.arange(len(nodes)))
    nodes["end_term"] = np.searchsorted(terms["owner"], np.arange(len(nodes)), "right")
    for field in (terms["first"], terms["end"], nodes["first_target"], nodes["end_target"]):
        field[:] = np.searchsorted(columns, field)
    return problem._replace(
        data=problem.data[[*columns, -1]],
        gram=problem.gram[np.ix_(columns, columns)],
        codes=problem.codes[members],
        nodes=nodes,
        terms=terms,
        rules=problem.rules[np.ix_(members, members)],
        max_width=min(problem.max_width, len(columns)),
    )


def _order(problem: Problem, arrows: Counter[Arc]) -> list[int]:
    """An order that keeps the required edges and goes against few of the clusters' arrows."""
    votes = np.where(problem.rules == REQUIRED, 1e12, 0)
    for (parent, child), count in arrows.items():
        votes[child, parent] += count
    waiting, order = votes.sum(axis=1), []
    for _ in votes:
        order.append(int(waiting.argmin()))
        waiting -= votes[:, order[-1]]
        waiting[order[-1]] = np.inf
    return order
