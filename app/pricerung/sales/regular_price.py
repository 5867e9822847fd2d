"""The regular price: what the shelf would say with no deal.

Promotion columns mark most deals. The rest are found by their shape, a short dip from a price
that holds, and only for products whose history shows that their cuts do pass. Where prices
simply move, every price is a regular one.
"""

from dataclasses import dataclass

import numpy as np

from pricerung.arrays import Bools, Floats, Ints
from pricerung.sales.periods import Calendar
from pricerung.sales.runs import begins, ends, extents, nearest

LONGEST_DEAL_DAYS = 28
# A marked price that lasts longer than this has become the regular one.
LONGEST_PROMOTION_DAYS = 120
# A cut that has not come back to the same price must be this deep to pass for a deal.
DEEP_CUT = 0.08
# Where deals are marked, it takes more to believe in an unmarked one that has not ended.
DEEP_UNMARKED_CUT = 0.15
# There, a short cut this deep is a deal whatever the product's other cuts did.
PLAIN_DEAL = 0.3
# In a product that has never had a dip, a cut that has not ended is a new price up to this depth.
FIRST_DEAL = 0.18
_MOST_STEPS = 5


def on_promotion(promo: Floats, first: Bools) -> Bools:
    """Above zero; or above its mean for a measure, such as display space, that is seldom zero."""
    starts, sizes = extents(first)
    seldom_off = np.add.reduceat(promo == 0, starts, dtype=np.int64) < 0.1 * sizes
    if not seldom_off.any():
        return promo > 0
    return promo > np.repeat(
        np.where(seldom_off, np.add.reduceat(promo, starts) / sizes + 1e-9, 0), sizes
    )


def regular_rows(price: Floats, marked: Bools, t: Ints, first: Bools, calendar: Calendar) -> Bools:
    """The rows whose price is a regular one. Each product and store has at least one."""
    regular = ~marked
    if marked.any():
        starts, sizes = extents(begins(price, marked) | first)
        lasting = t[starts + sizes - 1] - t[starts] >= calendar.periods(LONGEST_PROMOTION_DAYS)
        regular |= np.repeat(lasting, sizes)
        if calendar.period != "day":
            regular &= ~_part_weeks(price, marked, first)
    rows = np.flatnonzero(regular)
    starts, sizes = extents(first)
    series = np.repeat(np.arange(len(starts)), sizes)[rows]
    has_marks, longest = np.logical_or.reduceat(marked, starts), calendar.periods(LONGEST_DEAL_DAYS)
    if len(rows):
        last_t = t[starts + sizes - 1]
        regular[rows] = ~_unmarked_deals(price[rows], t[rows], series, last_t, has_marks, longest)
    if not (some := np.logical_or.reduceat(regular, starts)).all():
        regular |= np.repeat(~some, sizes)
    return regular


def regular_prices(
    price: Floats, regular: Bools, recorded: Bools, first: Bools
) -> tuple[Floats, Bools]:
    """The regular price of every row, and the rows that set it.

    A promotion at more than the last regular price shows that the regular price has risen.
    """
    if regular.all():
        return price, regular
    carried = price[nearest(regular, first)]
    if (risen := recorded & (price > carried)).any():
        regular = regular | risen
        carried = price[nearest(regular, first)]
    return np.maximum(carried, price), regular


def _part_weeks(price: Floats, marked: Bools, first: Bools) -> Bools:
    """A week's mean price between a deal's and the shelf's, as when a deal starts midweek."""
    before, after = np.roll(price, 1), np.roll(price, -1)
    into = np.roll(marked, -1) & (before > price) & (price > after)
    out_of = np.roll(marked, 1) & (before < price) & (price < after)
    between = (into | out_of) & ~marked & ~first & ~ends(first)
    if not between.any():
        return between
    # Only where regular prices hold, and only a price that never did.
    rows = np.flatnonzero(~marked)
    series = np.cumsum(first)
    held = rows[~begins(series[rows], price[rows])]
    count = series[-1] + 1
    steady = np.bincount(series[held], minlength=count) > 0.2 * np.bincount(
        series[rows], minlength=count
    )
    at = np.flatnonzero(between & steady[series])
    between[:] = False
    between[at] = ~np.isin(series[at] * 1e9 + price[at], series[held] * 1e9 + price[held])
    return between


@dataclass(frozen=True)
class _Spells:
    """Runs of one price, in order, within each product and store."""

    price: Floats
    periods: Ints
    series: Ints

    def total(self, values: Bools | Ints) -> Floats:
        """The sum over each series."""
        return np.bincount(self.series, values).astype(float)

    def mean_length(self, chosen: Bools) -> Floats:
        return self.total(self.periods * chosen) / np.maximum(self.total(chosen), 1)


def _unmarked_deals(
    price: Floats, t: Ints, series: Ints, last_t: Ints, has_marks: Bools, longest: int
) -> Bools:
    """Over the rows with no mark. `last_t` and `has_marks` are by series."""
    starts, sizes = extents(begins(price, series))
    series = series[starts]
    # A price that is new in nearly every period has no level to dip from.
    holds = (np.bincount(series) < 0.8 * np.bincount(series, sizes))[series]
    deal = np.zeros(len(starts), dtype=bool)
    if holds.any():
        at, length, series = starts[holds], sizes[holds], series[holds]
        # A last price that held still stands behind any marked deals after it.
        standing = ends(begins(series)) & (length > 1)
        until = np.where(standing, last_t[series], t[at + length - 1])
        deal[holds] = _deal_spells(
            _Spells(price[at], until - t[at] + 1, series), has_marks, longest
        )
    return np.repeat(deal, sizes)


def _deal_spells(spells: _Spells, has_marks: Bools, longest: int) -> Bools:
    price, series = spells.price, spells.series
    dip, came_back = _dips(spells, longest)
    edge_cut = np.maximum(_edge_cuts(spells, longest, 1), _edge_cuts(spells, longest, -1))
    # The product runs deals if its cuts mostly came back, and its dips are few and brief.
    step = np.where(begins(series) | (np.roll(dip, 1) > 0), 0, 1 - price / np.roll(price, 1))
    lasted = (step >= DEEP_CUT) & (dip == 0) & (edge_cut == 0)
    passing = spells.total((step >= 0.03) & came_back) + 1 >= 1.5 * spells.total(lasted)
    seldom = spells.total(spells.periods * (dip > 0)) <= 0.42 * spells.total(spells.periods)
    low = (dip > 0) | (edge_cut > 0)
    briefer = spells.mean_length(~low) >= 1.7 * spells.mean_length(low)
    runs_deals = (passing & seldom & briefer)[series]
    enough = np.where(
        (spells.total(dip > 0) > 0)[series],
        np.where(has_marks, DEEP_UNMARKED_CUT, DEEP_CUT)[series],
        np.where(has_marks, PLAIN_DEAL, FIRST_DEAL)[series],
    )
    plain_to_see = has_marks[series] & (np.maximum(dip, edge_cut) >= PLAIN_DEAL)
    return runs_deals & ((dip > 0) | (edge_cut >= enough)) | plain_to_see


def _dips(spells: _Spells, longest: int) -> tuple[Floats, Bools]:
    """The depth of the short dip that a spell is in, or 0; and whether it ends where it began."""
    price, series, last = spells.price, spells.series, len(spells.price) - 1
    dip, came_back = np.zeros(len(price)), np.zeros(len(price), dtype=bool)
    edge = np.flatnonzero((price[1:] < price[:-1]) & (series[1:] == series[:-1]))
    top, length = np.zeros((2, len(edge)))
    for steps in range(1, _MOST_STEPS + 1):
        inner, end = np.minimum(edge + steps, last), np.minimum(edge + steps + 1, last)
        top, length = np.maximum(top, price[inner]), length + spells.periods[inner]
        alive = (
            (end > inner)
            & (series[end] == series[edge])
            & (length <= longest)
            & (top < price[edge])
        )
        depth = 1 - top / np.minimum(price[edge], price[end])
        same = alive & (price[end] == price[edge])
        closed = same | (alive & (depth >= DEEP_CUT))
        for inside in range(1, steps + 1):
            at = edge[closed] + inside
            dip[at] = np.maximum(dip[at], depth[closed])
            came_back[edge[same] + inside] = True
        edge, top, length = (values[alive & ~same] for values in (edge, top, length))
    return dip, came_back


def _edge_cuts(spells: _Spells, longest: int, step: int) -> Floats:
    """The depth of a short cut at the start (step 1) or the end (step -1) of a series, or 0.

    Only one side of it is seen, so the price on that side must have held for longer than it.
    """
    price, series = spells.price, spells.series
    first = begins(series)
    edge, of_series = np.flatnonzero(first if step == 1 else ends(first)), np.cumsum(first) - 1
    found = np.zeros(len(price))
    top, length = np.zeros((2, len(edge)))
    alive = np.ones(len(edge), dtype=bool)
    for steps in range(1, _MOST_STEPS + 1):
        inner, rim = (np.clip(edge + step * far, 0, len(price) - 1) for far in (steps - 1, steps))
        top, length = np.maximum(top, price[inner]), length + spells.periods[inner]
        alive &= (rim != inner) & (series[rim] == series[edge]) & (length <= longest)
        held = np.bincount(of_series, spells.periods * (price == price[rim][of_series]))
        depth = 1 - price[edge] / price[rim]
        cut = alive & (depth >= DEEP_CUT) & (top < price[rim]) & (held > length)
        for inside in range(steps):
            found[edge[cut] + step * inside] = depth[cut]
        alive &= ~cut
    return found
