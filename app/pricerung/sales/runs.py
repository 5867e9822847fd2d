"""Runs of neighbouring rows in sorted arrays. These stand in for slower grouped operations."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pricerung.arrays import Bools, Floats, Ints
from pricerung.sales.blocks import each


def begins(*keys: NDArray[Any]) -> Bools:
    """True on the first row, and on each whose keys differ from the row before."""
    first = np.zeros(len(keys[0]), dtype=bool)
    first[:1] = True
    for key in keys:
        first[1:] |= key[1:] != key[:-1]
    return first


def ends(first: Bools) -> Bools:
    return np.roll(first, -1)


def extents(first: Bools) -> tuple[Ints, Ints]:
    """Where each run starts, and its length."""
    starts = np.flatnonzero(first)
    return starts, np.diff(starts, append=len(first))


def previous(known: Bools, first: Bools) -> Ints:
    """For each row, the last known row of its run up to it; the run's first row if none."""
    rows = np.arange(len(known))
    rows *= known | first
    return np.maximum.accumulate(rows, out=rows)


def following(known: Bools, first: Bools) -> Ints:
    """For each row, the first known row of its run from it on; the run's last row if none."""
    return len(known) - 1 - previous(known[::-1], ends(first)[::-1])[::-1]


def nearest(known: Bools, first: Bools) -> Ints:
    """The last known row up to each row, or else the first after it."""
    before = previous(known, first)
    return (
        before if known[first].all() else np.where(known[before], before, following(known, first))
    )


def carried(values: Floats, first: Bools) -> Floats:
    """Each NaN replaced by the nearest value of its run."""
    known = ~np.isnan(values)
    return values if known.all() or not known.any() else values[nearest(known, first)]


def codes(column: pl.Series) -> Ints:
    """An Enum's positions, a date's days since 1970, or whole numbers as they are."""
    return column.to_physical().to_numpy().astype(np.int64)


def series_begin(rows: pl.DataFrame) -> Bools:
    """True on the first row of each product and store."""
    return begins(*(rows[key].to_physical().to_numpy() for key in ("product", "store")))


def _sort_key(rows: pl.DataFrame, time: str) -> Ints:
    """One number a row that sorts as product, store and time do."""
    product, store, t = (rows[name].to_physical().to_numpy() for name in ("product", "store", time))
    if np.ptp(t) > 2**24:  # Period numbers this far apart would overflow it.
        t = np.unique(t, return_inverse=True)[1]
    key = product.astype(np.int64)
    for part in (store, t - t.min()):
        key *= int(part.max()) + 1
        key += part
    return key


def in_order(rows: pl.DataFrame, time: str = "date") -> Bools:
    """Sort in place by product, store and time, ties as they were; mark where each cell begins."""
    key = _sort_key(rows, time)
    if (key[1:] >= key[:-1]).all():
        return begins(key)
    bits = len(key).bit_length()
    order = np.arange(len(key), dtype=np.uint32)
    if int(key.max()).bit_length() + bits < 63:
        # Sorting values is several times quicker than a stable argsort.
        key <<= bits
        key |= order
        key.sort()
        np.bitwise_and(key, 2**bits - 1, out=order, casting="unsafe")
        key >>= bits
    else:
        order = order[np.argsort(key, kind="stable")]
        key = key[order]
    first, positions = begins(key), pl.Series(order)
    del key
    # Two columns at a time, so that each new one takes the memory of an old one.
    for start in range(0, rows.width, 2):
        places = range(start, min(start + 2, rows.width))
        columns = each(
            lambda column: column.rechunk().gather(positions), map(rows.to_series, places)
        )
        for place, column in zip(places, columns, strict=True):
            rows.replace_column(place, column)
    return first
