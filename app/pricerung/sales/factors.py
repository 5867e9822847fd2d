"""Which columns are factors, and of what kind."""

import numpy as np
import polars as pl

from pricerung.sales.report import Factor
from pricerung.sales.runs import Mask, codes, following


def _numbers(column: pl.Series) -> np.ndarray:
    if column.dtype == pl.String:
        column = column.cast(pl.Enum(column.drop_nulls().unique())).to_physical()
    return column.cast(pl.Float64).to_numpy()


def is_attribute(column: pl.Series, first: Mask) -> bool:
    """Whether it never changes for a product in a store, as a brand or a pack size."""
    values, starts = _numbers(column), np.flatnonzero(first)
    if (np.fmax.reduceat(values, starts) > np.fmin.reduceat(values, starts)).any():
        return False
    # A column that is blank but for its events does change.
    blank = np.isnan(values)
    if (
        np.logical_or.reduceat(blank, starts) & ~np.logical_and.reduceat(blank, starts)
    ).any() and blank.mean() > 0.5:
        return False
    return column.dtype == pl.String or column.drop_nulls().n_unique() != 1


def settle_factors(
    table: pl.DataFrame, names: list[str], own: list[str], promotions: list[str], first: Mask
) -> tuple[pl.DataFrame, list[Factor]]:
    """Describe each factor, and give the sales' `own` their values on the zeros that were added."""
    t, recorded = table["t"].to_numpy(), table["recorded"].to_numpy()
    slot = codes(table["store"]) * (t.max() + 1) + t
    factors = []
    for name in names:
        column = table[name]
        if name in promotions or _marks_only_events(column):
            column = column.fill_null(0.0)
        values = _numbers(column)
        known = np.flatnonzero((recorded | (name not in own)) & ~np.isnan(values))
        witness = np.full(slot.max() + 1, -1)
        witness[slot[known]] = known
        per_product = bool((values[witness[slot[known]]] != values[known]).any())
        if name in own and not recorded.all():
            if name in promotions:
                # A promotion covers a gap only if it was on at both ends.
                column = pl.Series(name, np.minimum(values, values[following(recorded, first)]))
            elif not per_product:
                source = pl.Series(witness[slot])
                column = column.gather(source.set(source < 0, None))
        table = table.with_columns(column)
        factors.append(
            Factor(
                name=name, kind=_kind(column), per_product=per_product, promotion=name in promotions
            )
        )
    return table, factors


def _marks_only_events(column: pl.Series) -> bool:
    return column.dtype == pl.Float64 and column.has_nulls() and column.min() == column.max() == 1


def _kind(column: pl.Series) -> str:
    if column.dtype == pl.String:
        return "categorical"
    return "binary" if ((column == 0) | (column == 1)).all() else "continuous"


def promotion_level(table: pl.DataFrame, promotions: list[str]) -> pl.Series:
    """From 0 to 1: the highest of the promotion columns, each scaled down if it goes past 1."""
    scaled = (pl.col(name) / pl.col(name).max().clip(1) for name in promotions)
    zero = pl.repeat(0.0, pl.len())
    return table.select(promo=pl.max_horizontal(scaled) if promotions else zero).to_series()
