"""The exact search of one component: list parent sets, cut by ancestors, run A*."""

from enum import IntEnum
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from pricerung.causal import astar, candidates, dense, sweep
from pricerung.causal.candidates import Choices
from pricerung.causal.clock import Clock, OutOfBudget
from pricerung.causal.families import Scorer, score_of
from pricerung.causal.foba import select
from pricerung.causal.knowledge import REQUIRED
from pricerung.causal.local import Parents
from pricerung.causal.options import SearchOptions
from pricerung.causal.problem import TIE, Problem


class Budget(NamedTuple):
    """What a proof may cost. Counts, not seconds, so that every machine gives one graph."""

    gaussian_listing: float  # in the nanoseconds of `candidates.listing_cost`
    fitted_listing: float
    states: int
    swept_nodes: int
    foba_nodes: int


BUDGETS = {
    "astar": Budget(4e11, 5e9, 1 << 40, 34, astar.MAX_NODES),
    "auto": Budget(1e9, 4e7, 1 << 17, 25, 16),
    "triplet": Budget(3e7, 4e6, 1 << 12, 20, 10),  # for each cluster
}
_MEMORY_SHARE = 0.6e6  # bytes for a proof, of each megabyte; the rest is for remembered families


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
    problem, budget = scorer.problem, BUDGETS[options.search]
    limit = min(problem.max_parents, problem.max_width)
    try:
        if _can_list(problem, found, limit, budget):
            if dense.suits(problem, sorted(found), limit, options.memory_limit * _MEMORY_SHARE):
                return dense.best_parents(problem, sorted(found), limit, clock), Proof.OPTIMAL
            choices = {node: candidates.every_set(scorer, node, limit, clock) for node in found}
            return _shortest(scorer, found, choices, options, clock), Proof.OPTIMAL
        clock.check()
        if len(found) > 1:
            choices = _foba_choices(scorer, found, options, clock)
            found = _shortest(scorer, found, choices, options, clock)
        return found, Proof.FOBA
    except OutOfBudget:
        return found, Proof.NONE


def _can_list(problem: Problem, found: Parents, limit: int, budget: Budget) -> bool:
    """Whether listing every parent set fits the component's share of the budget."""
    spent = 0.0
    for node in found:
        plain = candidates.is_plain(problem, node)
        affordable = budget.gaussian_listing if plain else budget.fitted_listing
        spent += candidates.listing_cost(problem, node, limit) / affordable
        if spent > len(found) / len(problem.nodes):
            return False
    return True


def _foba_choices(
    scorer: Scorer, found: Parents, options: SearchOptions, clock: Clock
) -> dict[int, Choices]:
    problem, nodes = scorer.problem, np.array(list(found))
    owner = problem.terms["owner"]
    links = problem.rules > 0
    if options.potential_parents:
        links = problem.rules == REQUIRED
        rank = np.zeros(len(links), np.int64)
        for node, terms in found.items():
            clock.check()
            rank[node] = 1
            # A weak parent can hide behind the node's children, so the known ones stay on offer.
            links[node, owner[terms + select(scorer, node, terms, rank)]] = True
            rank[node] = 0
    parts = _parts(links[np.ix_(nodes, nodes)], options)
    if max(map(len, parts)) > BUDGETS[options.search].foba_nodes:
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
        masks = [c.masks(bit[owner[c.terms]]) for c in ranked]
        bound = sum(score_of(scorer, node, found[node]) for node in members)
        bound -= sum(c.scores[0] for c in ranked) + TIE
        regrets = [c.scores - c.scores[0] for c in ranked]
        order = _best_order(masks, regrets, bound, options, clock) if bound > 0 else None
        if order is None:
            best |= {node: terms for node, terms in found.items() if bit[node]}
            continue
        placed = 0
        for i in order:
            pick = ranked[i].picked[(masks[i] & ~placed == 0).argmax()]
            best[members[i]] = sorted(ranked[i].terms[pick].tolist())
            placed |= 1 << i
    return best


def _best_order(
    masks: list[np.ndarray],
    regrets: list[np.ndarray],
    bound: float,
    options: SearchOptions,
    clock: Clock,
) -> list[int] | None:
    """A*, until it has cost a small part of what a sweep of all subsets would; then the sweep."""
    budget, count = BUDGETS[options.search], len(masks)
    memory = options.memory_limit * _MEMORY_SHARE
    states = min(budget.states, int(memory / astar.STATE_BYTES))
    can_sweep = count <= budget.swept_nodes and sweep.bytes_needed(count) <= memory
    try:
        return astar.best_order(
            masks, regrets, bound, min(states, 2**count >> 13) if can_sweep else states, clock
        )
    except OutOfBudget:
        if not can_sweep:
            raise
    return sweep.best_order(masks, regrets, bound, clock)
