"""A quick look over a whole catalogue for the prices that move other products' sales."""

from statistics import NormalDist

import numpy as np
import polars as pl

from pricerung.arrays import Bools, Floats, Ints
from pricerung.demand.confounding import unexplained
from pricerung.demand.design import calendar_columns
from pricerung.demand.evidence import FEWEST_CHANGES
from pricerung.demand.panel import codes, timeline_of
from pricerung.sales.history import Sales

LINKS_SCREENED = 4  # for each product
BLOCK = 1000
# How many outside prices may pass by chance, for each group.
FALSE_ALARMS = 0.1
# An amount this closely tied to total sales may be their result, and would hide what moves them.
LIKE_SALES = 0.8
MOST_SHARED_MOVES = 12


class Screen:
    """Log prices, and what a product's own price leaves of √units, as products × periods.

    Stores are pooled. The calendar, the shop-wide factors, what many prices do together and
    lingering errors are taken out. Each row has length 1, so a dot product is a correlation.
    """

    def __init__(self, sales: Sales, country: str | None) -> None:
        table = sales.table
        self.products, product_of = codes(table["product"])
        ticks = table["date"].to_physical().unique().sort().to_numpy().astype(np.int64)
        period_of = np.searchsorted(ticks, table["date"].to_physical().to_numpy())
        shape = (len(self.products), len(ticks))
        cell, kept = product_of * len(ticks) + period_of, ~table["stockout"].to_numpy()
        rows = np.bincount(cell, kept, shape[0] * shape[1]).reshape(shape)

        def by_period(values: Floats) -> Floats:
            sums = np.bincount(cell, values * kept, rows.size).reshape(shape)
            usual = sums.sum(axis=1, keepdims=True) / rows.sum(axis=1, keepdims=True).clip(min=1)
            return _unit((rows > 0) * (sums / rows.clip(min=1) - usual))

        prices = by_period(np.log(table["price"].to_numpy()))
        units = by_period(np.sqrt(table["units"].to_numpy().clip(min=0)))
        still = {entry.product for entry in sales.report.evidence if not entry.enough_evidence}
        prices[[name in still for name in self.products]] = 0
        self.moved: Bools = np.asarray(prices.any(axis=1))
        changes = ((abs(np.diff(prices)) > 1e-9) & (rows[:, 1:] * rows[:, :-1] > 0)).sum(axis=1)
        known = [column.values for column in calendar_columns(timeline_of(sales, country), ticks)]
        known = [np.ones(len(ticks)), *known, *_outside_factors(sales, units)][: len(ticks) // 3]
        known += _shared_moves(_unit(unexplained(prices, known)))
        prices, units = (_unit(unexplained(values, known)) for values in (prices, units))
        left = _unit(units - prices * (units * prices).sum(axis=1, keepdims=True))
        lingers = (left[:, 1:] * left[:, :-1]).sum(axis=1, keepdims=True).clip(min=0)
        self._prices, self._left = _fresh(prices, lingers.mean()), _fresh(left, lingers)
        self._freedom = len(ticks) - len(known) - 1
        self._prices[changes < FEWEST_CHANGES] = 0

    def links(self, members: Ints) -> list[list[int]]:
        """Pairs of these products in which one's price seems to move the other, clearest first."""
        prices, left = self._prices[members], self._shared_and_own(members)[1:]
        found = []
        for start in range(0, len(members), BLOCK):
            strength = self._strength(left[start : start + BLOCK], prices)
            best = np.argpartition(-strength, LINKS_SCREENED, axis=1)[:, :LINKS_SCREENED]
            rows = np.arange(len(best))[:, None]
            found.append(
                np.stack(np.broadcast_arrays(strength[rows, best], rows + start, best), -1)
            )
        links = np.concatenate(found).reshape(-1, 3)
        # Among this many candidates, chance alone reaches about √(2 ln count).
        links = links[links[:, 0] > np.sqrt(2 * np.log(len(members))) + 0.3]
        return members[links[np.argsort(-links[:, 0], kind="stable"), 1:].astype(int)].tolist()

    def movers(self, members: Ints) -> list[int]:
        """The other products whose prices move one of these or all of them, clearest first."""
        strength = self._strength(self._shared_and_own(members), self._prices).max(axis=0)
        strength[members] = 0
        tests = (len(members) + 1) * len(self.products)
        clear = np.flatnonzero(strength > -NormalDist().inv_cdf(FALSE_ALARMS / tests / 2))
        return clear[np.argsort(-strength[clear], kind="stable")].tolist()

    def _shared_and_own(self, members: Ints) -> Floats:
        """A row for what these products' sales share, then a row for the rest of each."""
        left = self._left[members]
        shared = _unit(left.mean(axis=0, keepdims=True))
        return np.vstack([shared, _unit(left - (left @ shared.T) * shared)])

    def _strength(self, sales: Floats, prices: Floats) -> Floats:
        return abs(sales @ prices.T) * self._freedom**0.5


def _outside_factors(sales: Sales, units: Floats) -> list[Floats]:
    names = [f.column for f in sales.factors if not f.per_product and f.kind != "categorical"]
    means = sales.table.group_by("date").agg(pl.mean(name) for name in names).sort("date")
    values = means.drop("date").fill_null(strategy="mean").fill_null(0).to_numpy().T
    if not len(values):
        return []
    amounts = (values >= 0).all(axis=1) & (values > 1).any(axis=1)
    values, total = _unit(values - values.mean(axis=1, keepdims=True)), units.sum(axis=0)
    return list(values[~amounts | (values @ total <= LIKE_SALES * np.linalg.norm(total))])


def _shared_moves(prices: Floats) -> list[Floats]:
    """The leading principal components of the prices, by subspace iteration.

    What moves many prices and is in no column may move sales too. Each of those prices would then
    pass for a cause.
    """
    count = min(MOST_SHARED_MOVES, min(prices.shape) // 20)
    moves = np.random.default_rng(0).normal(size=(prices.shape[1], count))
    for _ in range(8):
        moves = np.linalg.qr(prices.T @ (prices @ moves))[0]
    return list(moves.T)


def _fresh(rows: Floats, lingers: Floats | float) -> Floats:
    """What is new in each period, capped: two spikes on one day would pass for an effect."""
    most = 3 / np.sqrt(rows.shape[1])
    fresh = _unit(rows[:, 1:] - lingers * rows[:, :-1]).clip(-most, most)
    return _unit(fresh).astype(np.float32)


def _unit(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows * ((lengths > 1e-6) / lengths.clip(min=1e-6))
