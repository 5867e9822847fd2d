"""Runs of neighbouring rows in sorted arrays. These stand in for slower grouped operations."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def begins(*keys: NDArray[Any]) -> Mask:
    """True on the first row, and on each whose keys differ from the row before."""
    first = np.zeros(len(keys[0]), dtype=bool)
    first[:1] = True
    for key in keys:
        first[1:] |= key[1:] != key[:-1]
    return first


def ends(first: Mask) -> Mask:
    return np.roll(first, -1)


def extents(first: Mask) -> tuple[Ints, Ints]:
    """Where each run starts, and its length."""
    starts = np.flatnonzero(first)
    return starts, np.diff(starts, append=len(first))


def previous(known: Mask, first: Mask) -> Ints:
    """For each row, the last known row of its run up to it; the run's first row if none."""
    return np.maximum.accumulate(np.where(known | first, np.arange(len(known)), 0))


def following(known: Mask, first: Mask) -> Ints:
    """For each row, the first known row of its run from it on; the run's last row if none."""
    return len(known) - 1 - previous(known[::-1], ends(first)[::-1])[::-1]


def nearest(known: Mask, first: Mask) -> Ints:
    """The last known row up to each row, or else the first after it."""
    before = previous(known, first)
    return (
        before if known[first].all() else np.where(known[before], before, following(known, first))
    )


def carried(values: Floats, first: Mask) -> Floats:
    """Each NaN replaced by the nearest value of its run."""
    known = ~np.isnan(values)
    return values if known.all() or not known.any() else values[nearest(known, first)]


def codes(column: pl.Series) -> Ints:
    """An Enum's positions, a date's days since 1970, or whole numbers as they are."""
    return column.to_physical().to_numpy().astype(np.int64)


def sort_key(rows: pl.DataFrame, time: str = "date") -> Ints:
    """One number a row that sorts as product, store and time do."""
    key = np.zeros(rows.height, dtype=np.int64)
    for name in ("product", "store", time):
        column = rows[name].to_physical()
        if name == time and len(column) and column.max() - column.min() > 2**24:  # type: ignore[operator]
            column = column.rank("dense")
        values = column.to_numpy()
        low, high = int(values.min(initial=2**7)), int(values.max(initial=0))
        key *= max(high - low, 0) + 1
        key += values
        key -= low
    return key


def in_order(rows: pl.DataFrame, time: str = "date") -> tuple[pl.DataFrame, Mask]:
    """The rows by product, store and time, ties as they were; and where each such cell begins."""
    key = sort_key(rows, time)
    if (key[1:] >= key[:-1]).all():
        return rows, begins(key)
    bits = len(key).bit_length()
    if int(key.max()).bit_length() + bits < 63:
        # Sorting values is several times quicker than a stable argsort.
        key <<= bits
        key |= np.arange(len(key))
        key.sort()
        order = key & (2**bits - 1)
        key >>= bits
    else:
        order = np.argsort(key, kind="stable")
        key = key[order]
    return rows[order], begins(key)
