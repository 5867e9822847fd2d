"""Upper bounds by message passing, with a multiplier for each row.

For any multipliers ≥ 0, the Lagrangian is at least the objective wherever the rows hold. A sweep
moves each edge's table into the beliefs of its two ends until no positive part is left in it. So
Σ max beliefs is a bound after every sweep, converged or not.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numba import njit

from pricerung.arrays import Floats, Ints
from pricerung.pricing.solver.expansion import expand_lagrangian
from pricerung.pricing.solver.multipliers import balanced
from pricerung.pricing.solver.problem import FORBIDDEN, Problem


@dataclass(frozen=True)
class Dual:
    """Whatever rungs keep the rules, the objective is at most bound − Σ losses[product, rung]."""

    bound: float
    losses: Floats
    multipliers: Floats  # by row; 1 for row 0

    @property
    def rungs(self) -> Ints:
        return self.losses.argmin(axis=1)


def focused(problem: Problem, dual: Dual) -> Problem:
    """The problem with its doubt moved halfway to the rungs that lose least."""
    losses = np.where(problem.valid, dual.losses, 0.0)
    typical = losses.sum() / max((problem.sizes - 1).sum(), 1) or 1.0
    wanted = (1 + 50 * losses / typical) ** -0.5
    return replace(problem, doubt=np.sqrt(problem.doubt * wanted))


class Edges(NamedTuple):
    ends: Ints
    links: Ints
    table_of: Ints  # -1 for none
    tables: Floats


def edges_of(problem: Problem) -> Edges:
    layout = problem.layout
    table_of = np.full(len(layout.ends), -1)
    table_of[layout.pair_edge] = np.arange(len(layout.pair_edge))
    return Edges(layout.ends, layout.edge_links, table_of, problem.tables)


class Relaxation:
    """One problem's messages. `edges` and `bonus` may add a function that is never negative."""

    def __init__(
        self,
        problem: Problem,
        centre: Ints,
        multipliers: Floats,
        edges: Edges | None = None,
        bonus: Floats | float = 0.0,
    ) -> None:
        self.problem, self.centre, self.multipliers = problem, centre, multipliers
        self.edges = edges or edges_of(problem)
        self.messages = np.zeros((len(self.edges.ends), 2, problem.prices.shape[1]))
        self.lagrangian = expand_lagrangian(problem, centre, multipliers)
        self.beliefs = np.where(problem.valid, self.lagrangian.unary + bonus, FORBIDDEN)
        self.best = Dual(np.inf, np.zeros(problem.prices.shape), multipliers)
        self.sweeps = 0

    def sweep(self) -> float:
        """Pass every message once. Returns the bound, and keeps the least so far in `best`."""
        _, left, right = self.lagrangian
        backward = self.sweeps % 2 == 1
        _sweep(self.edges, left, right, self.problem.sizes, self.messages, self.beliefs, backward)
        self.sweeps += 1
        top = self.beliefs.max(axis=1)
        bound = float(top.sum() - self.multipliers @ self.problem.least)
        if bound < self.best.bound:
            self.best = Dual(bound, top[:, None] - self.beliefs, self.multipliers)
        return bound

    def spread(self) -> float:
        """What one rung away from its best costs a typical product: the scale of a temperature."""
        problem = self.problem
        lowest = np.where(problem.valid, self.beliefs, np.inf).min(axis=1)
        ranges = ((self.beliefs.max(axis=1) - lowest) / problem.sizes).sum()
        return float(ranges / max(np.count_nonzero(problem.sizes > 1), 1)) or 1.0

    def settle(self, most: int, enough: float) -> None:
        """Sweep until the bound falls by less than `enough`."""
        bound = np.inf
        for _ in range(most):
            before, bound = bound, self.sweep()
            if before - bound <= enough:
                break

    def balance(self, temperature: float) -> None:
        """Move the multipliers toward their best for the present beliefs."""
        self.multipliers = balanced(self.problem, self.beliefs, self.multipliers, temperature)
        self.beliefs -= self.lagrangian.unary
        self.lagrangian = expand_lagrangian(self.problem, self.centre, self.multipliers)
        self.beliefs += self.lagrangian.unary


@njit(cache=True, nogil=True, fastmath=True)
def _sweep(
    edges: Edges,
    left: Floats,
    right: Floats,
    sizes: Ints,
    messages: Floats,
    beliefs: Floats,
    backward: bool,
) -> None:
    """MPLP++. Afterwards each edge's pair term is at most the sum of its two messages."""
    ends, links, table_of, tables = edges
    width = beliefs.shape[1]
    joint, first, second = np.empty((width, width)), np.empty(width), np.empty(width)
    for step in range(len(ends)):
        e = len(ends) - 1 - step if backward else step
        i, j, into_i, into_j = ends[e, 0], ends[e, 1], links[e, 0], links[e, 1]
        rows, columns = sizes[i], sizes[j]
        if table_of[e] < 0 and min(rows, columns) == 1:
            continue
        for h in range(columns):
            beliefs[j, h] -= messages[e, 1, h]
            second[h] = FORBIDDEN
        for k in range(rows):
            first[k] = beliefs[i, k] - messages[e, 0, k]
            a, b, top = left[i, k], right[into_j, k], FORBIDDEN
            for h in range(columns):
                joint[k, h] = a * right[into_i, h] + b * left[j, h] + beliefs[j, h]
            if table_of[e] >= 0:
                for h in range(columns):
                    joint[k, h] += tables[table_of[e], k, h]
            for h in range(columns):
                top = max(top, joint[k, h])
            half = 0.5 * (first[k] - top)
            for h in range(columns):
                second[h] = max(second[h], joint[k, h] + half)
        for k in range(rows):
            top = FORBIDDEN
            for h in range(columns):
                top = max(top, joint[k, h] - second[h])
            messages[e, 0, k] = top
            beliefs[i, k] = first[k] + top
        for h in range(columns):
            messages[e, 1, h] = second[h] - beliefs[j, h]
            beliefs[j, h] = second[h]
