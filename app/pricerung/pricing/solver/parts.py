"""A problem as parts that share no link and no rule, such as categories with rules of their own.

Each row leaves a small gap between the Lagrangian and whole rungs, and each log link one between
its expansion and itself. Together those gaps are too much for one search; apart, each soon closes.
The few rows on most of the list would join all parts, so they go into the objective at their
multipliers, which keeps the sum a bound.
"""

from typing import NamedTuple

import numpy as np

from pricerung.arrays import Bools, Floats, Ints
from pricerung.pricing.solver.layout import groups, lay_out
from pricerung.pricing.solver.problem import Problem


class Part(NamedTuple):
    products: Bools
    rows: Ints
    problem: Problem


def split(problem: Problem, multipliers: Floats, finely: bool) -> tuple[list[Part], float]:
    """A part for each group that has rows, and one for the rest; none if there is one such group.

    With `finely`, two prices that are linked are enough to make a group. The parts' optima and the
    number returned add up to a bound on the problem's.
    """
    layout, n, free = problem.layout, len(problem.sizes), problem.sizes > 1
    wide = np.bincount(layout.term_row) > n / 2  # the objective is one of them
    links = np.stack([layout.units_of, layout.price_of], axis=1)[free[layout.price_of]]
    terms = np.stack([n + layout.term_row, layout.term_product], axis=1)[~wide[layout.term_row]]
    labels = groups(np.concatenate([links, problem.pairs, terms]), n + len(wide))
    of_product, of_row = labels[:n], labels[n:]
    linked = np.flatnonzero((np.bincount(of_product, free) > 1) & finely)
    if len(apart := np.union1d(of_row[~wide], linked)) < 2:
        return [], 0.0
    of_product[~np.isin(of_product, apart)] = -1
    priced = problem.maximising(multipliers * wide)
    parts = [
        _part(priced, of_product == label, np.append(0, np.flatnonzero(of_row == label)))
        for label in np.unique(of_product)
    ]
    return parts, -float(multipliers[wide] @ problem.least[wide])


def _part(problem: Problem, products: Bools, rows: Ints) -> Part:
    layout, place = problem.layout, np.cumsum(products) - 1
    into, pairs = products[layout.units_of], products[problem.pairs[:, 0]]
    links = into & products[layout.price_of]
    # A price in another part moves this one's sales only if it has one rung.
    fixed = np.bincount(layout.units_of, problem.effect[:, 0] * (into & ~links), len(products))
    terms = np.flatnonzero(products[layout.term_product] & np.isin(layout.term_row, rows))
    by_row = np.split(terms, np.searchsorted(layout.term_row[terms], rows[1:]))
    members = [(place[layout.term_product[t]], bool(problem.weight[t].any())) for t in by_row]
    members[0] = members[0][0], True
    ends = place[layout.units_of[links]], place[layout.price_of[links]]
    part = Problem(
        layout=lay_out(layout.log_link[products], *ends, members, place[problem.pairs[pairs]]),
        prices=problem.prices[products],
        sizes=problem.sizes[products],
        own=problem.own[products] + fixed[products, None],
        effect=problem.effect[links],
        weight=problem.weight[terms],
        direct=problem.direct[terms],
        least=problem.least[rows],
        tables=problem.tables[pairs],
        doubt=problem.doubt[products],
    )
    return Part(products, rows, part)
