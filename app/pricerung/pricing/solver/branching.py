"""Branch and bound, for small problems under the log link.

The expansion tightens as ladders shrink and is exact on single rungs, so the search ends at the
true optimum.
"""

import heapq
from dataclasses import replace
from itertools import count

import numpy as np

from pricerung.arrays import Floats
from pricerung.pricing.solver.messages import Dual, Relaxation
from pricerung.pricing.solver.problem import Problem
from pricerung.pricing.solver.search import Search


def branch(search: Search, most_nodes: float) -> None:
    """Best bound first. `most_nodes` counts only once some prices keep the rules."""
    if search.found and not most_nodes:
        return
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
            for half in _halves(rest, _suspects(problem, dual)):
                node = max(above, -dual.bound), next(order), half, dual.multipliers
                heapq.heappush(queue, node)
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


def _suspects(problem: Problem, dual: Dual) -> Floats:
    """How much each product is to blame for the gap between the bound and the rounded rungs.

    Either a row is not met exactly, and its products are torn between rungs; or the expansion is
    loose, by the most around the prices that move others' sales the most.
    """
    layout, n = problem.layout, len(problem.sizes)
    slack = problem.slack(dual.rungs)
    missed = np.abs(dual.multipliers * slack)[1:]
    if missed.sum() > max(dual.bound - dual.multipliers @ slack, 0):
        entries = layout.entry_row == 1 + missed.argmax()
        members = np.bincount(layout.entry_product[entries], minlength=n)
        if members.sum() < n:
            return members * np.ptp(np.log(problem.prices), axis=1)
    size = np.abs(np.abs(problem.weight[:n]).max(axis=1) * problem.units_range()[1].max(axis=1))
    reach = np.ptp(problem.effect, axis=1) * layout.log_link[layout.units_of]
    on_others = np.bincount(layout.price_of, reach * size[layout.units_of], n)
    return on_others + 0.1 * size * np.ptp(np.log(problem.prices), axis=1)


def _halves(problem: Problem, suspects: Floats) -> list[Problem]:
    """Splits the ladder of the undecided product that is most to blame."""
    if problem.sizes.max() == 1:
        return [problem]
    product = np.where(problem.sizes > 1, suspects, -1).argmax()
    lower = np.arange(problem.valid.shape[1]) < problem.sizes[product] // 2
    halves = []
    for side in (lower, ~lower):
        keep = problem.valid.copy()
        keep[product] = side
        halves.append(problem.restricted(keep))
    return [half for half in halves if half]
