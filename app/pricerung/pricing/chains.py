"""Rungs for products that gaps chain together: a family, or good, better and best, 0.50 apart.

Rungs that match pair by pair need not make one whole list. But gaps rise with both their prices,
so pushing each price up to the least that its gaps allow ends at the lowest list that keeps them
all, if any does. The same holds downward.
"""

import numpy as np

from pricerung.arrays import Floats, Ints
from pricerung.pricing.ladder import Ladders
from pricerung.pricing.limits import Gap, Limits
from pricerung.pricing.solver.layout import groups

LISTS = 11
# A gap narrower than this share of the price can fall between two rungs of a ladder.
NARROW_GAP = 0.05
# Gaps that contradict each other would creep on, a cent a round.
MOST_ROUNDS = 100


def add_chained_rungs(ladders: Ladders, limits: Limits) -> None:
    """Adds lists that keep the bands and gaps: from the lowest to the highest, and near today's."""
    if not len(limits.gaps) or not len(rows := _in_need(ladders, limits)):
        return
    bands, current = limits.bands, ladders.shelf.current
    today = current[bands.product]
    low, high = np.zeros(len(current)), np.full(len(current), np.inf)
    np.maximum.at(low, bands.product, bands.low.clip(max=np.where(bands.may_stay, today, np.inf)))
    np.minimum.at(high, bands.product, bands.high.clip(min=today * bands.may_stay))

    chains = _Chains(ladders, limits, rows)
    lowest, highest = chains.pushed(low[rows, None], 1), chains.pushed(high[rows, None], -1)
    spread = lowest + (highest - lowest) * np.linspace(0, 1, LISTS)
    near = current[rows, None].clip(lowest, highest)
    lists = np.hstack([chains.pushed(np.hstack([spread, near]), 1), chains.pushed(near, -1)])
    for i, prices in zip(rows.tolist(), lists.tolist(), strict=True):
        ladders.rungs[i].update(prices)


def _in_need(ladders: Ladders, limits: Limits) -> Ints:
    """The groups joined by gaps in which a gap is narrow, or current prices break a limit."""
    gaps, today = limits.gaps, ladders.shelf.current[:, None]
    low, high = limits.gap_range(today)
    narrow = high - low < NARROW_GAP * today[gaps.product]
    seeds = [
        gaps.product[narrow.ravel() | (limits.gap_excess(today).ravel() > 0)],
        limits.bands.product[limits.band_excess(ladders.shelf, today).ravel() > 0],
    ]
    group = groups(np.stack([gaps.product, gaps.other], axis=1), len(today))
    needy = np.isin(group, group[np.concatenate(seeds)])
    return np.flatnonzero(needy & (np.bincount(group)[group] > 1))


class _Chains:
    """Prices are [place in `rows`, list]. A `sign` of 1 is up, and −1 down."""

    def __init__(self, ladders: Ladders, limits: Limits, rows: Ints) -> None:
        self.ladders, self.rows, self.rungs = ladders, rows, ladders.table()[0][rows]
        given = [Gap(*gap[1:]) for gap in limits.gaps[np.isin(limits.gaps.product, rows)].tolist()]
        both_ways = np.array([*given, *(gap.reversed() for gap in given)])
        self.gaps = Gap(*both_ways.T)
        self.mover, self.other = np.searchsorted(rows, both_ways.T[:2])

    def pushed(self, prices: Floats, sign: int) -> Floats:
        """The nearest lists at or beyond these that keep the gaps, as far as the ladders reach."""
        prices = self._rounded(prices, sign)
        for _ in range(MOST_ROUNDS):
            low, high = self.gaps.allows(prices[self.other].T)
            needed = sign * prices
            np.maximum.at(needed, self.mover, low.T if sign > 0 else -high.T)
            moved = sign * np.maximum(sign * self._rounded(sign * needed, sign), sign * prices)
            if (moved == prices).all():
                break
            prices = moved
        return prices

    def _rounded(self, prices: Floats, sign: int) -> Floats:
        """The next price that is printable or already a rung; failing that, the last rung."""
        ladders, rows = self.ladders, self.rows
        first, last = ladders.numbers_within(rows, prices, prices)
        lowest, highest = ladders.lowest[rows, None], ladders.highest[rows, None]
        number = np.maximum(first, lowest) if sign > 0 else np.minimum(last, highest)
        allowed = (lowest <= number) & (number <= highest) & ~ladders.given[rows, None]
        allowed &= (number <= ladders.below[rows, None]) | (number >= ladders.above[rows, None])
        printable = np.where(allowed, sign * ladders.grid.price(number), np.inf)
        rungs = sign * self.rungs[:, None, :]
        beyond = rungs >= (prices * (sign - 1e-12))[:, :, None]
        nearest = np.minimum(printable, np.where(beyond, rungs, np.inf).min(axis=2))
        return sign * np.where(nearest < np.inf, nearest, rungs.max(axis=2))
