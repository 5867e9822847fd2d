"""What a period with no sale means: no demand, no stock, not listed or a closed store."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from pricerung.arrays import Bools, Floats, Ints
from pricerung.sales import limits
from pricerung.sales.cells import levels
from pricerung.sales.headers import listing
from pricerung.sales.periods import Calendar, stride
from pricerung.sales.runs import begins, codes, ends, extents, previous, series_begin
from pricerung.sales.tally import Tally

# A store that sells this many units a period is closed when it sells none.
_BUSY_STORE = 10
# A product that sells this many units nearly every period is off the shelf when it sells none.
_BRISK_PRODUCT = 20
_CHANCE = 1e-4
TO_WEEKS = "Set the option `period` to week, or split it."


@dataclass(frozen=True)
class Openings:
    """When each store traded. A `slot` is a store and period: a position in the flat `is_open`."""

    is_open: Bools
    # The open slots in order, and for every slot how many of them come up to it.
    slots: Ints
    rank: Ints
    # By store: whether it was open in the last quarter.
    still_open: Bools

    @classmethod
    def of(cls, blocks: list[pl.DataFrame], width: int, calendar: Calendar) -> Self:
        stores = len(levels(blocks[0]["store"]))
        limits.check(stores * width, limits.MAX_ROWS, "store periods", TO_WEEKS)
        sold, written = np.zeros(stores * width), np.zeros(stores * width, dtype=bool)
        for cells in blocks:
            slot = _slots(cells, width)
            # An unknown quantity is some quantity.
            np.add.at(sold, slot, cells["units"].fill_null(1).to_numpy())
            written[slot] = True
        is_open = _traded(sold.reshape(stores, width), written.reshape(stores, width), calendar)
        recent = is_open[:, -calendar.periods(91) :].sum(axis=1) > 0
        return cls(is_open, np.flatnonzero(is_open), np.cumsum(is_open), recent)


def _slots(cells: pl.DataFrame, width: int) -> Ints:
    return codes(cells["store"]) * width + cells["t"].to_numpy()


def _traded(sold: Floats, written: Bools, calendar: Calendar) -> Bools:
    """A busy store is open when it sells. A quiet one also between, on weekdays that it keeps."""
    selling = sold > 0
    quiet = sold.sum(axis=1) < _BUSY_STORE * np.maximum(selling.sum(axis=1), 1)
    trading = np.logical_or.accumulate(written, axis=1)
    trading &= np.logical_or.accumulate(written[:, ::-1], axis=1)[:, ::-1]
    if calendar.period == "day":
        for weekday in range(7):
            trading[:, weekday::7] &= written[:, weekday::7].any(axis=1, keepdims=True)
    else:
        trading[:, np.arange(sold.shape[1]) % stride(np.flatnonzero(written.any(axis=0))) > 0] = (
            False
        )
    return np.where(quiet[:, None], trading, selling)


def fill_gaps(
    cells: pl.DataFrame,
    openings: Openings,
    calendar: Calendar,
    tally: Tally,
    make_room: Callable[[int], None],
) -> pl.DataFrame:
    """The cells with zeros added, and with `slot`, `stockout`, `listed` and `recorded`.

    An added zero is a copy of the row before it, with `recorded` false. `make_room` is told
    how many rows there will be, before they are made.
    """
    width = openings.is_open.shape[1]
    slot = _slots(cells, width)
    if not (is_open := openings.is_open.ravel()[slot]).all():
        tally.count("closed", cells, pl.Series(~is_open))
        cells, slot = cells.filter(is_open), slot[is_open]
    first, rank, units = series_begin(cells), openings.rank[slot], cells["units"].to_numpy()
    last = ends(first)
    store = slot[last] // width
    # The open periods between each row and the next, or the store's last.
    gap = np.roll(rank, -1) - rank - 1
    gap[last] = openings.rank[(store + 1) * width - 1] - rank[last]
    unlisted, brisk = _judge_gaps(gap, units, first, calendar)
    listed = ~unlisted[last] & openings.still_open[store] & ~_stale(cells, first, calendar, tally)
    cells = cells.with_columns(
        slot=slot.astype(np.uint32),
        stockout=pl.col("stockout").fill_null(False)
        if "stockout" in cells
        else pl.Series(first & False),
        listed=np.repeat(listed, extents(first)[1]),
        recorded=np.ones(len(first), dtype=bool),
    )
    gap[unlisted] = 0
    # An export that writes its zeros leaves a row out only when it has nothing to say.
    if (units == 0).sum() >= 0.1 * gap.sum():
        return cells
    make_room(len(gap) + int(gap.sum()))
    source = np.repeat(np.arange(len(gap), dtype=np.uint32), gap + 1)
    step = np.arange(len(source)) - (np.cumsum(gap + 1) - gap - 1)[source]
    slot, added = openings.slots[rank[source] - 1 + step].astype(np.uint32), step > 0
    filled = cells.drop("slot", "t", "units")[source]
    suspect = pl.Series(added & brisk[source]) & ~filled["stockout"]
    filled = filled.with_columns(
        slot=slot,
        t=(slot % width).astype(np.int32),
        units=pl.Series(np.where(added, 0, units[source]), nan_to_null=True),
        stockout=filled["stockout"] | suspect,
        recorded=~added,
    )
    tally.count("zero-filled", filled, pl.Series(added))
    tally.count("likely-stockout", filled, suspect)
    return filled.select(cells.columns)


def _stale(cells: pl.DataFrame, first: Bools, calendar: Calendar, tally: Tally) -> Bools:
    """By product and store: whether its last weeks are all unknown, and so its price today is."""
    last = np.flatnonzero(ends(first))
    if not (cells["units"].has_nulls() or cells["price"].has_nulls()):
        return np.zeros(len(last), dtype=bool)
    known = (cells["price"].is_not_null() | (cells["units"] == 0)).fill_null(False).to_numpy()
    seen, t = previous(known, first)[last], cells["t"].to_numpy()
    stale = (last - seen >= 3) & (t[last] - t[seen] >= calendar.periods(14))
    if names := cells["product"].gather(last[stale]).unique(maintain_order=True).to_list():
        tally.warnings.append(
            f"The last weeks of {listing(names, 5)} have no quantity or price that can be used, "
            "so there they count as no longer on sale."
        )
    return stale


def _judge_gaps(gap: Ints, units: Floats, first: Bools, calendar: Calendar) -> tuple[Bools, Bools]:
    """By row: whether the gap after it is too long for chance, and whether any gap would be."""
    unlisted, brisk = np.zeros((2, len(gap)), dtype=bool)
    if not gap.any():
        return unlisted, brisk
    starts, sizes = extents(first)
    at = np.flatnonzero(gap)
    series = np.repeat(np.arange(len(starts)), sizes)[at]
    missing = np.add.reduceat(gap, starts)
    empty, periods = (
        (missing + np.add.reduceat(units == 0, starts, dtype=np.int64))[series],
        (missing + sizes)[series],
    )
    unlisted[at] = _too_long(gap[at], empty, periods, calendar) | (gap[at] > calendar.periods(365))
    mean = np.add.reduceat(np.nan_to_num(units), starts) / sizes
    brisk[at] = (mean[series] >= _BRISK_PRODUCT) & (empty - gap[at] < 0.1 * periods)
    return unlisted, brisk


def _too_long(run: Ints, empty: Ints, periods: Ints, calendar: Calendar) -> Bools:
    """Whether a run with no sale is beyond chance, judging by the product's other periods."""
    chance_of_none = (empty - run + 1) / (periods - run + 2)
    long = run >= max(3, calendar.periods(14))
    return long & (run * np.log(chance_of_none) < np.log(_CHANCE))


def mark_stockouts(
    table: pl.DataFrame, first: Bools, calendar: Calendar, tally: Tally
) -> pl.Series:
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
