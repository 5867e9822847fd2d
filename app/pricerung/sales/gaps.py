"""What a period with no sale means: no demand, no stock, not listed or a closed store."""

import numpy as np
import polars as pl

from pricerung.sales import limits
from pricerung.sales.cells import levels
from pricerung.sales.periods import Calendar
from pricerung.sales.runs import Floats, Ints, Mask, begins, codes, ends, extents
from pricerung.sales.tally import Tally

# A store that sells this many units a period is closed when it sells none.
_BUSY_STORE = 10
# A product that sells this many units nearly every period is off the shelf when it sells none.
_BRISK_PRODUCT = 20
_CHANCE = 1e-4


def open_periods(cells: pl.DataFrame, calendar: Calendar) -> Mask:
    """By store and period `t`, whether the store traded."""
    store, t = codes(cells["store"]), cells["t"].to_numpy()
    shape = (len(levels(cells["store"])), int(t.max()) + 1)
    limits.check(shape[0] * shape[1], limits.MAX_ROWS, "store periods", "Sum it to weeks.")
    slot = store * shape[1] + t
    # An unknown quantity is some quantity.
    sold = np.bincount(slot, cells["units"].fill_null(1).to_numpy(), shape[0] * shape[1]).reshape(
        shape
    )
    selling = sold > 0
    quiet = sold.sum(axis=1) < _BUSY_STORE * np.maximum(selling.sum(axis=1), 1)
    if not quiet.any():
        return selling
    written = np.bincount(slot, minlength=sold.size).reshape(shape) > 0
    trading = (
        np.logical_or.accumulate(written, axis=1)
        & np.logical_or.accumulate(written[:, ::-1], axis=1)[:, ::-1]
    )
    if calendar.period == "day":
        for weekday in range(7):
            trading[:, weekday::7] &= written[:, weekday::7].any(axis=1, keepdims=True)
    return np.where(quiet[:, None], trading, selling)


def fill_gaps(cells: pl.DataFrame, calendar: Calendar, tally: Tally) -> tuple[pl.DataFrame, Mask]:
    """The cells with zeros added, and for each product and store whether it is still listed.

    An added zero is a copy of the row before it with `recorded` false.
    """
    is_open = open_periods(cells, calendar)
    width = is_open.shape[1]
    slot = codes(cells["store"]) * width + cells["t"].to_numpy()
    if not (in_open := is_open.ravel()[slot]).all():
        cells, slot = tally.set_aside("closed", cells, pl.Series(~in_open)), slot[in_open]
    rank = np.cumsum(is_open)[slot]
    first = begins(
        cells["product"].to_physical().to_numpy(), cells["store"].to_physical().to_numpy()
    )
    last = ends(first)
    store = slot[last] // width
    # The open periods between each row and the next, or the store's last.
    gap = np.roll(rank, -1) - rank - 1
    gap[last] = np.cumsum(is_open.sum(axis=1))[store] - rank[last]
    units = cells["units"].to_numpy()
    unlisted, brisk = _judge_gaps(gap, units, first, calendar)
    last_open = width - 1 - is_open[:, ::-1].argmax(axis=1)
    listed = ~unlisted[last] & (last_open[store] >= width - calendar.periods(91))
    # An export that writes its zeros leaves a row out only when it has nothing to say.
    writes_zeros = (units == 0).sum() > 0.1 * gap[~unlisted].sum()
    gap[unlisted | writes_zeros] = 0
    cells = cells.with_columns(recorded=pl.lit(True))
    if not gap.any():
        return cells, listed
    limits.check(
        len(gap) + gap.sum(), limits.MAX_ROWS, "rows once zeros are filled in", "Sum it to weeks."
    )
    source = np.repeat(np.arange(len(gap)), gap + 1)
    step = np.arange(len(source)) - (np.cumsum(gap + 1) - gap - 1)[source]
    recorded = pl.Series(step == 0)
    filled = cells[source].with_columns(
        t=np.flatnonzero(is_open)[rank[source] - 1 + step] % width,
        units=pl.when(recorded).then("units").otherwise(0.0),
        recorded=recorded,
    )
    tally.count("zero-filled", filled, ~recorded)
    suspect = ~recorded & pl.Series(brisk[source]) & ~filled["stockout"]
    tally.count("likely-stockout", filled, suspect)
    return filled.with_columns(pl.col("stockout") | suspect), listed


def _judge_gaps(gap: Ints, units: Floats, first: Mask, calendar: Calendar) -> tuple[Mask, Mask]:
    """By row: whether the gap after it is too long for chance, and whether any gap would be."""
    unlisted, brisk = np.zeros((2, len(gap)), dtype=bool)
    if not gap.any():
        return unlisted, brisk
    starts, sizes = extents(first)
    at = np.flatnonzero(gap)
    series = np.searchsorted(starts, at, "right") - 1
    missing = np.add.reduceat(gap, starts)
    empty, periods = (
        (missing + np.add.reduceat(units == 0, starts, dtype=np.int64))[series],
        (missing + sizes)[series],
    )
    unlisted[at] = _too_long(gap[at], empty, periods, calendar) | (gap[at] > calendar.periods(365))
    mean = np.add.reduceat(np.nan_to_num(units), starts) / sizes
    brisk[at] = (mean[series] >= _BRISK_PRODUCT) & (empty - gap[at] < 0.1 * periods)
    return unlisted, brisk


def _too_long(run: Ints, empty: Ints, periods: Ints, calendar: Calendar) -> Mask:
    """Whether a run with no sale is beyond chance, judging by the product's other periods."""
    chance_of_none = (empty - run + 1) / (periods - run + 2)
    long = run >= max(3, calendar.periods(14))
    return long & (run * np.log(chance_of_none) < np.log(_CHANCE))


def mark_stockouts(table: pl.DataFrame, first: Mask, calendar: Calendar, tally: Tally) -> pl.Series:
    """Periods marked out of stock, and long runs of written zeros from a product that sells."""
    none = table["units"].to_numpy() == 0
    out = table["stockout"].to_numpy()
    starts, sizes = extents(first)
    if out.any():
        # Stock that reads zero while the product keeps selling is stock that nobody counts.
        selling, selling_out = (
            np.add.reduceat(mask, starts, dtype=np.int64) for mask in (~none, ~none & out)
        )
        out = out & ~np.repeat(selling_out > 0.5 * selling, sizes)
        tally.count("stockout", table, pl.Series(out) & table["recorded"])
    if none.any():
        runs, lengths = extents(begins(none) | first)
        series = np.cumsum(first[runs]) - 1
        empty = np.add.reduceat(none, starts, dtype=np.int64)[series]
        zeros = np.where(none[runs], lengths, 0)
        suspect = np.repeat(_too_long(zeros, empty, sizes[series], calendar), lengths) & ~out
        tally.count("likely-stockout", table, pl.Series(suspect))
        out = out | suspect
    return pl.Series("stockout", out)
