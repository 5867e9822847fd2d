"""The exact search of one component: list parent sets, cut by ancestors, run A*."""

from enum import IntEnum
from graphlib import TopologicalSorter

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from pricerung.causal import astar, candidates
from pricerung.causal.astar import OutOfBudget
from pricerung.causal.candidates import Choices
from pricerung.causal.clock import Clock
from pricerung.causal.families import Scorer, score_of, select
from pricerung.causal.knowledge import REQUIRED
from pricerung.causal.local import Parents
from pricerung.causal.options import SearchOptions

# What `auto` may spend on a proof. Counts, not seconds, so that every machine gives one graph.
_AUTO_GAUSSIAN_NANOSECONDS = 5e9
_AUTO_FITS_NANOSECONDS = 4e7
_AUTO_STATES = 1 << 20
_AUTO_FOBA_NODES = 16


class Proof(IntEnum):
    NONE = 0
    FOBA = 1  # the best among the parent sets that FoBa finds
    OPTIMAL = 2


def components(links: np.ndarray) -> list[np.ndarray]:
    """The strongly connected components of [child, parent] links, ancestors first."""
    count, label = connected_components(csr_array(links), connection="strong")
    between = np.zeros((count, count), bool)
    child, parent = np.nonzero(links)
    between[label[child], label[parent]] = True
    np.fill_diagonal(between, False)
    before = {i: np.flatnonzero(row).tolist() for i, row in enumerate(between)}
    return [np.flatnonzero(label == i) for i in TopologicalSorter(before).static_order()]


def prove(
    scorer: Scorer, found: Parents, options: SearchOptions, clock: Clock
) -> tuple[Parents, Proof]:
    """A graph at least as good as `found`, with the strongest proof that the budget allows."""
    problem = scorer.problem
    cost = sum(candidates.listing_cost(problem, node, problem.max_parents) for node in found)
    states = int(options.memory_limit * 0.6e6 / astar.STATE_BYTES)
    if options.search == "astar":
        affordable = 2e9 if problem.mixed else 4e11
    else:
        plain = all(candidates.is_plain(problem, node) for node in found)
        affordable = _AUTO_GAUSSIAN_NANOSECONDS if plain else _AUTO_FITS_NANOSECONDS
        affordable *= len(found) / len(problem.nodes)
        states = min(states, _AUTO_STATES)
    try:
        if cost <= affordable:
            choices = {n: candidates.every_set(scorer, n, problem.max_parents, clock) for n in found}
            return _shortest(scorer, found, choices, options, states, clock), Proof.OPTIMAL
        if len(found) > 1:
            choices = _foba_choices(scorer, found, options, clock)
            found = _shortest(scorer, found, choices, options, states, clock)
        return found, Proof.FOBA
    except OutOfBudget:
        return found, Proof.NONE


def _foba_choices(
    scorer: Scorer, found: Parents, options: SearchOptions, clock: Clock
) -> dict[int, Choices]:
    problem, nodes = scorer.problem, np.array(list(found))
    owner = problem.terms["owner"]
    largest = astar.MAX_NODES if options.search == "astar" else _AUTO_FOBA_NODES
    links = problem.rules > 0
    if options.potential_parents:
        links = problem.rules == REQUIRED
        rank = np.zeros(len(links), np.int64)
        for node, terms in found.items():
            if not clock.running():
                raise OutOfBudget
            rank[node] = 1
            # A weak parent can hide behind the node's children, so the known ones stay on offer.
            links[node, owner[terms + select(scorer, node, terms, rank)]] = True
            rank[node] = 0
    parts = _parts(links[np.ix_(nodes, nodes)], options)
    if max(map(len, parts)) > largest:
        raise OutOfBudget
    choices = {}
    for part in parts:
        inside = set(nodes[part].tolist())
        for node in inside:
            pool = set(np.flatnonzero(links[node]).tolist())
            choices[node] = candidates.foba_sets(scorer, node, found[node], pool, inside, clock)
    return choices


def _parts(links: np.ndarray, options: SearchOptions) -> list[np.ndarray]:
    cut = options.ancestor_cutting and len(links) > 1
    return components(links) if cut else [np.arange(len(links))]


def _shortest(
    scorer: Scorer,
    found: Parents,
    choices: dict[int, Choices],
    options: SearchOptions,
    states: int,
    clock: Clock,
) -> Parents:
    owner, nodes = scorer.problem.terms["owner"], np.array(sorted(found))
    links = np.zeros((len(nodes), len(scorer.problem.nodes)), bool)
    for row, node in zip(links, nodes, strict=True):
        row[owner[choices[node].terms[choices[node].picked.any(axis=0)]]] = True
    best: Parents = {}
    for part in _parts(links[:, nodes], options):
        if len(part) > astar.MAX_NODES:
            raise OutOfBudget
        members = nodes[part].tolist()
        bit = np.zeros(len(scorer.problem.nodes), np.int64)
        bit[members] = 1 << np.arange(len(members))
        ranked = [choices[node].best_first() for node in members]
        masks = [np.bitwise_or.reduce(c.picked * bit[owner[c.terms]], axis=1) for c in ranked]
        bound = sum(score_of(scorer, node, found[node]) for node in members)
        order = astar.best_order(masks, [c.scores for c in ranked], bound, states, clock)
        if order is None:
            best |= {node: terms for node, terms in found.items() if bit[node]}
            continue
        placed = 0
        for i in order:
            pick = ranked[i].picked[(masks[i] & ~placed == 0).argmax()]
            best[members[i]] = sorted(ranked[i].terms[pick].tolist())
            placed |= 1 << i
    return best
