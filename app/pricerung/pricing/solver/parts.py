"""A problem as parts that share no link and no rule, such as categories with rules of their own.

Each row leaves a small gap between the Lagrangian and whole rungs, and each log link one between
its expansion and itself. Together those gaps are too much for one search; apart, each soon closes.
The few rows on most of the list would join all parts, so they go into the objective at their
multipliers, which keeps the sum a bound.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pricerung.arrays import Bools, Floats, Ints
from pricerung.pricing.solver.layout import groups, lay_out
from pricerung.pricing.solver.problem import Problem


class Part(NamedTuple):
    """The places in the whole problem of what belongs to one part."""

    products: Ints
    rows: Ints  # the objective first
    terms: Ints
    links: Ints
    pairs: Ints


class Split(NamedTuple):
    """The optima of the parts and `offset` add up to a bound on the problem that was split."""

    whole: Problem
    parts: list[Part]
    offset: float

    def problem(self, part: Part) -> Problem:
        whole, layout = self.whole, self.whole.layout
        products, rows, terms, links, pairs = part

        def place(among_all: Ints) -> Ints:
            return np.searchsorted(products, among_all)

        by_row = np.split(terms, np.searchsorted(layout.term_row[terms], rows[1:]))
        members = [(place(layout.term_product[t]), bool(whole.weight[t].any())) for t in by_row]
        members[0] = members[0][0], True
        ends = place(layout.units_of[links]), place(layout.price_of[links])
        return Problem(
            layout=lay_out(layout.log_link[products], *ends, members, place(whole.pairs[pairs])),
            prices=whole.prices[products],
            sizes=whole.sizes[products],
            own=whole.own[products],
            effect=whole.effect[links],
            weight=whole.weight[terms],
            direct=whole.direct[terms],
            least=whole.least[rows],
            tables=whole.tables[pairs],
            doubt=whole.doubt[products],
        )


def split(problem: Problem, multipliers: Floats, finely: bool) -> Split | None:
    """A part for each group that has rows, and one for the rest. None with one such group.

    With `finely`, two prices that are linked are enough to make a group.
    """
    layout, n, free = problem.layout, len(problem.sizes), problem.sizes > 1
    wide = np.bincount(layout.term_row) > n / 2  # the objective is one of them
    live, narrow = free[layout.price_of], ~wide[layout.term_row]
    links = np.stack([layout.units_of, layout.price_of], axis=1)[live]
    terms = np.stack([n + layout.term_row, layout.term_product], axis=1)[narrow]
    labels = groups(np.concatenate([links, problem.pairs, terms]), n + len(wide))
    of_product, of_row = labels[:n], labels[n:]
    linked = np.flatnonzero((np.bincount(of_product, free) > 1) & finely)
    if len(apart := np.union1d(of_row[~wide], linked)) < 2:
        return None
    of_product[~np.isin(of_product, apart)] = -1
    names = np.unique(of_product)

    def by_part(labels: Ints, among: Bools | bool = True) -> list[Ints]:
        places = np.flatnonzero(np.broadcast_to(among, labels.shape))
        places = places[np.argsort(labels[places], kind="stable")]
        return np.split(places, np.searchsorted(labels[places], names[1:]))

    parts = map(
        Part,
        by_part(of_product),
        [np.append(0, rows) for rows in by_part(of_row, ~wide)],
        by_part(of_product[layout.term_product], narrow | (layout.term_row == 0)),
        by_part(of_product[layout.units_of], live),
        by_part(of_product[problem.pairs[:, 0]]),
    )
    # The effect of a price that has one rung is a constant, which the parts keep in `own`.
    fixed = np.bincount(layout.units_of, problem.effect[:, 0] * ~live, n)
    whole = replace(problem.maximising(multipliers * wide), own=problem.own + fixed[:, None])
    return Split(whole, list(parts), -float(multipliers[wide] @ problem.least[wide]))
