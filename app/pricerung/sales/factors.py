"""Which columns are factors, and of what kind."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from pricerung.arrays import Bools, Floats, Ints
from pricerung.sales.history import Uploads
from pricerung.sales.report import Factor
from pricerung.sales.runs import following, series_begin

FEWEST_SWITCHES = 16


@dataclass(frozen=True)
class Survey:
    """What one pass over all blocks shows of a column."""

    factor: Factor
    # False for a brand or a pack size, which never changes for a product in a store.
    changes: bool
    blank_is_zero: bool
    highest: float
    # For a shop-wide factor, its value by `slot`: store and period.
    by_slot: pl.Series | None


def survey(
    blocks: list[pl.DataFrame], name: str, uploads: Uploads, own: bool, slots: int
) -> Survey:
    """`own` is true of the sales' own columns, which say nothing on the zeros that were added."""
    promotion = name in uploads.promotions
    column = pl.concat([block[name] for block in blocks])
    words = column.drop_nulls().unique().sort() if column.dtype == pl.String else None
    low, high = (0, 0) if words is not None else (column.min(), column.max())
    blank_is_zero = promotion or (column.has_nulls() and low == high == 1)
    # A column that is blank but for its events does change.
    events = column.null_count() > len(column) / 2
    changes = column.count() > 0 and (low == high if words is None else events and len(words) < 20)
    binary, by_slot = words is None, np.full(slots, np.nan)
    per_product = False
    for block in blocks:
        values = _numbers(block[name].fill_null(0.0) if blank_is_zero else block[name], words)
        binary = binary and bool(((values == 0) | (values == 1) | np.isnan(values)).all())
        changes = changes or _changes(values, series_begin(block))
        if not per_product:
            known = ~np.isnan(values) & (block["recorded"].to_numpy() | (not own))
            per_product = not _agrees(by_slot, block["slot"].to_numpy()[known], values[known])
    shared = pl.Series(by_slot, nan_to_null=True)
    shared = shared if words is None else words.gather(shared.cast(pl.UInt32))
    if binary and per_product and not promotion and uploads.options.columns.promo is None:
        declared = uploads.factor_names[name] in uploads.wanted_factors
        promotion = not declared and _marks_cuts(blocks, name)
        blank_is_zero |= promotion
    kind: Literal["categorical", "binary", "continuous"]
    kind = "categorical" if words is not None else "binary" if binary else "continuous"
    factor = Factor(
        name=uploads.factor_names[name],
        column=name,
        kind=kind,
        per_product=per_product,
        promotion=promotion,
    )
    highest = high if isinstance(high, float) else 0.0
    return Survey(factor, changes, blank_is_zero, highest, None if per_product else shared)


def _marks_cuts(blocks: list[pl.DataFrame], name: str) -> bool:
    """Whether the price mostly falls as the flag goes on, and rises as it goes off."""
    agree = against = switches = 0
    for block in blocks:
        switch = np.diff(block[name].fill_null(0.0).to_numpy()) * ~series_begin(block)[1:]
        moves = (switch * np.diff(np.log(block["price"].to_numpy())))[switch != 0]
        agree, against = agree + (moves < -0.03).sum(), against + (moves > 0.03).sum()
        switches += len(moves)
    return bool(agree >= max(FEWEST_SWITCHES, 0.7 * switches, 5 * against))


def _numbers(column: pl.Series, words: pl.Series | None) -> Floats:
    if words is not None:
        column = column.cast(pl.Enum(words)).to_physical()
    return column.cast(pl.Float64).to_numpy()


def _changes(values: Floats, first: Bools) -> bool:
    starts = np.flatnonzero(first)
    return bool((np.fmax.reduceat(values, starts) > np.fmin.reduceat(values, starts)).any())


def _agrees(by_slot: Floats, slot: Ints, values: Floats) -> bool:
    """Whether the values fit those seen in their slots so far, which they then join."""
    new = np.isnan(by_slot[slot])
    by_slot[slot[new]] = values[new]
    return bool((by_slot[slot] == values).all())


def with_factors(block: pl.DataFrame, surveys: list[Survey], own: list[str]) -> pl.DataFrame:
    """The factors' values on added zeros, and `promo`: the highest promotion, from 0 to 1."""
    recorded = block["recorded"].to_numpy()
    after = None if recorded.all() else following(recorded, series_begin(block))
    columns, promo = [], np.zeros(block.height)
    for found in surveys:
        name = found.factor.column
        column = block[name].fill_null(0.0) if found.blank_is_zero else block[name]
        if after is not None and name in own:
            if found.factor.promotion:
                # A promotion covers a gap only if it was on at both ends.
                values = column.to_numpy()
                column = pl.Series(name, np.minimum(values, values[after]))
            elif found.by_slot is not None:
                column = found.by_slot.gather(block["slot"]).alias(name)
                column = column.fill_null(0.0) if found.blank_is_zero else column
        if found.factor.promotion:
            np.maximum(promo, column.to_numpy() / max(found.highest, 1), out=promo)
        columns.append(column)
    return block.with_columns(*columns, promo=promo)
