"""Branch and bound, for small problems under the log link.

The expansion tightens as ladders shrink and is exact on single rungs, so the search ends at the
true optimum.
"""

import heapq
from dataclasses import replace
from itertools import count

import numpy as np

from pricerung.demand.response import Floats
from pricerung.pricing.solver.messages import Dual, Relaxation
from pricerung.pricing.solver.problem import Problem
from pricerung.pricing.solver.search import Search


def branch(search: Search, most_nodes: float) -> None:
    """Best bound first. `most_nodes` counts only once some prices keep the rules."""
    order = count()
    root = replace(search.problem, doubt=np.ones(search.problem.valid.shape))
    queue = [(-search.bound, next(order), root, search.multipliers)]
    while queue and -queue[0][0] > search.cutoff and not search.over():
        if search.found and most_nodes <= 0:
            break
        most_nodes -= 1
        above, _, problem, multipliers = heapq.heappop(queue)
        dual = _bound(search, problem, multipliers)
        search.offer(problem, dual.rungs)
        if problem.sizes.max() > 1 and (rest := search.pruned(problem, dual.bound - dual.losses)):
            for half in _halves(rest):
                heapq.heappush(
                    queue, (max(above, -dual.bound), next(order), half, dual.multipliers)
                )
    search.prove(-queue[0][0] if queue else -np.inf)


def _bound(search: Search, problem: Problem, multipliers: Floats) -> Dual:
    # The expansion's error grows with the square of the distance from its centre.
    relaxation = Relaxation(problem, problem.sizes // 2, multipliers)
    relaxation.sweep()
    if len(multipliers) > 1:
        for share in (0.1, 0.03, 0.01):
            if relaxation.best.bound <= search.cutoff:
                break
            relaxation.balance(share * relaxation.spread())
            relaxation.sweep()
    relaxation.settle(4, search.allowance)
    return relaxation.best


def _halves(problem: Problem) -> list[Problem]:
    """Splits the ladder of the product whose price still moves the most, its own and others'."""
    layout, n = problem.layout, len(problem.sizes)
    if problem.sizes.max() == 1:
        return [problem]
    size = np.abs(problem.weight[:n]).max(axis=1) * problem.units_range()[1].max(axis=1)
    reach = np.ptp(problem.effect, axis=1) * layout.log_link[layout.units_of]
    moves = np.bincount(layout.price_of, reach * np.abs(size[layout.units_of]), n)
    moves = moves + 0.1 * np.abs(size) * np.ptp(np.log(problem.prices), axis=1)
    product = np.where(problem.sizes > 1, moves, -1).argmax()
    lower = np.arange(problem.valid.shape[1]) < problem.sizes[product] // 2
    halves = []
    for side in (lower, ~lower):
        keep = problem.valid.copy()
        keep[product] = side
        halves.append(problem.restricted(keep))
    return [half for half in halves if half]
