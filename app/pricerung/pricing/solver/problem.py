"""Choose one rung a product to maximise row 0, while every other row stays above its least."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pricerung.arrays import Bools, Floats, Ints
from pricerung.pricing.solver.layout import Layout

# Stands for −∞ in a pair table. It is finite so that kernels may use fast arithmetic.
FORBIDDEN = -1e100


@dataclass(frozen=True)
class Problem:
    """With x the chosen rungs,

        η[m]     = own[m, x[m]] + Σ effect[link, x[price_of[link]]]  over the links into m
        units[m] = exp(η[m]) under the log link, else η[m]
        row r    = Σ weight[t, x[m]]·units[m] + direct[t, x[m]]      over its terms t, of product m

    and the pair tables add to row 0. A product's rungs rise in price; past `sizes[m]` its arrays
    repeat the last. What a pair table allows is a band that rises with either price, and every
    rung has a partner in it.
    """

    layout: Layout
    prices: Floats
    sizes: Ints
    own: Floats
    effect: Floats
    weight: Floats
    direct: Floats
    least: Floats  # by row; 0 for row 0
    tables: Floats  # [pair, rung of the first end, rung of the second]
    # In (0, 1]: how much each rung is in contention. It steers bounds and never makes one wrong.
    doubt: Floats

    @cached_property
    def valid(self) -> Bools:
        return np.arange(self.prices.shape[1]) < self.sizes[:, None]

    @cached_property
    def pairs(self) -> Ints:
        return self.layout.ends[self.layout.pair_edge]

    @cached_property
    def quadratic(self) -> bool:
        """Whether the problem is a BQP as it stands: no price moves another's log-link sales."""
        layout = self.layout
        return not (layout.log_link[layout.units_of] & (self.sizes[layout.price_of] > 1)).any()

    def prices_at(self, rungs: Ints) -> Floats:
        return pick(self.prices, rungs)

    def nearest(self, prices: Floats) -> Ints:
        return np.abs(self.prices - prices[:, None]).argmin(axis=1)

    def cross_effects(self, rungs: Ints) -> Floats:
        effects = pick(self.effect, rungs[self.layout.price_of])
        return np.bincount(self.layout.units_of, effects, len(rungs)).astype(float)

    def terms(self, rungs: Ints) -> Floats:
        eta = pick(self.own, rungs) + self.cross_effects(rungs)
        units = np.exp(eta, where=self.layout.log_link, out=eta)
        products = self.layout.term_product
        chosen = rungs[products]
        return pick(self.weight, chosen) * units[products] + pick(self.direct, chosen)

    def slack(self, rungs: Ints) -> Floats:
        """Each row's value less its least; for row 0, the objective without the pair tables."""
        return np.bincount(self.layout.term_row, self.terms(rungs), len(self.least)) - self.least

    def value(self, rungs: Ints) -> float:
        """The objective, or −∞ if the rungs break a row or a pair table."""
        slack = self.slack(rungs)
        paired = self.tables[np.arange(len(self.pairs)), *rungs[self.pairs].T].sum()
        return (
            float(slack[0] + paired) if (slack[1:] >= 0).all() and paired > FORBIDDEN else -np.inf
        )

    def units_range(self) -> tuple[Floats, Floats]:
        """The fewest and the most units at each own rung, over all rungs of other products."""
        layout = self.layout

        def units(effects: Floats) -> Floats:
            eta = self.own + np.bincount(layout.units_of, effects, len(self.own))[:, None]
            return np.exp(eta, where=layout.log_link[:, None], out=eta)

        return units(self.effect.min(axis=1)), units(self.effect.max(axis=1))

    def value_range(self) -> tuple[float, float]:
        """Crude bounds on the objective that hold for any rungs."""
        n = len(self.sizes)
        ends = np.stack(self.units_range()) * self.weight[:n] + self.direct[:n]
        tables = np.where(self.tables > FORBIDDEN, self.tables, 0.0)
        low = ends.min(axis=(0, 2)).sum() + tables.min(axis=(1, 2)).sum()
        return float(low), float(ends.max(axis=(0, 2)).sum() + tables.max(axis=(1, 2)).sum())

    def row_sizes(self) -> Floats:
        """About how far each row can move: the sum of the ranges of its terms."""
        ends = np.stack(self.units_range())[:, self.layout.term_product] * self.weight + self.direct
        return np.bincount(self.layout.term_row, np.ptp(ends, axis=(0, 2))).astype(float)

    def maximising(self, multipliers: Floats) -> "Problem":
        """The same rules, with Σ multipliers[r] × row r as the objective."""
        layout, n = self.layout, len(self.sizes)
        weight, direct = self.weight.copy(), self.direct.copy()
        for table in (weight, direct):
            scaled = table * multipliers[layout.term_row, None]
            table[:n] = 0
            np.add.at(table, layout.term_product, scaled)
        return replace(self, weight=weight, direct=direct)

    def restricted(self, keep: Bools) -> "Problem | None":
        """The problem on those kept rungs that pair tables can match. None if a ladder empties."""
        keep = self._with_partners(keep & self.valid)
        sizes = keep.sum(axis=1)
        if not sizes.all():
            return None
        rungs = pack(keep)
        layout = self.layout
        first, second = rungs[self.pairs.T]
        pair = np.arange(len(first))[:, None, None]
        return replace(
            self,
            sizes=sizes,
            prices=take(self.prices, rungs),
            own=take(self.own, rungs),
            doubt=take(self.doubt, rungs),
            effect=take(self.effect, rungs[layout.price_of]),
            weight=take(self.weight, rungs[layout.term_product]),
            direct=take(self.direct, rungs[layout.term_product]),
            tables=self.tables[pair, first[:, :, None], second[:, None, :]],
        )

    def _with_partners(self, keep: Bools) -> Bools:
        """Arc consistency. As bands rise together, the top rungs that are left keep every pair."""
        allowed = self.tables > FORBIDDEN
        first, second = self.pairs.T
        stale = np.arange(len(first))
        while len(stale):
            i, j = first[stale], second[stale]
            both = allowed[stale] & keep[i][:, :, None] & keep[j][:, None, :]
            before = keep.sum(axis=1)
            np.logical_and.at(keep, i, both.any(axis=2))
            np.logical_and.at(keep, j, both.any(axis=1))
            shrunk = keep.sum(axis=1) < before
            stale = np.flatnonzero(shrunk[first] | shrunk[second])
        return keep

    def lifted(self, rungs: Ints) -> Ints:
        """The lowest rungs at or above these that keep every pair table."""
        first, second = self.pairs.T
        pair = np.arange(len(first))
        while (self.tables[pair, rungs[first], rungs[second]] == FORBIDDEN).any():
            rungs = rungs.copy()
            np.maximum.at(rungs, first, (self.tables[pair, :, rungs[second]] > FORBIDDEN).argmax(1))
            np.maximum.at(rungs, second, (self.tables[pair, rungs[first]] > FORBIDDEN).argmax(1))
        return rungs


def pick(table: Floats, columns: Ints) -> Floats:
    """One column from each row."""
    return table[np.arange(len(table)), columns]


def take(table: Floats, columns: Ints) -> Floats:
    """Several columns from each row."""
    return table[np.arange(len(table))[:, None], columns]


def pack(keep: Bools) -> Ints:
    """The columns kept in each row, moved to the left and padded with the last of them."""
    sizes = keep.sum(axis=1)
    place = np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)
    return np.nonzero(keep)[1][(np.cumsum(sizes) - sizes)[:, None] + place]
