"""From records to one row a product, store and period."""

import numpy as np
import polars as pl

from pricerung.arrays import Bools
from pricerung.sales.blocks import each
from pricerung.sales.cells import levels, read_codes
from pricerung.sales.options import Grain
from pricerung.sales.records import ONE_STORE
from pricerung.sales.runs import begins, extents, in_order, series_begin
from pricerung.sales.tally import Tally
from pricerung.sales.till_prices import shelf_prices

POOL = "other stores"


def store_pools(blocks: list[pl.DataFrame], width: int) -> dict[str, str]:
    """The pool of each store whose ten best sellers sell in under half of the periods."""
    if len(levels(blocks[0]["store"])) < 2:
        return {}
    by_series, periods = zip(*each(lambda rows: _selling(rows, width), blocks), strict=True)
    traded = np.flatnonzero(np.any(periods, axis=0))
    stores = (
        pl.concat(by_series)
        .group_by("store")
        .agg(pl.col("selling").top_k(10).mean(), pl.col("start").min(), pl.col("end").max())
    )
    span = np.searchsorted(traded, stores["end"], "right") - np.searchsorted(
        traded, stores["start"]
    )
    # A store seen on one day only has sold in all of its periods, and is thin all the same.
    span = np.maximum(span, min(8, len(traded)))
    thin = sorted(stores.filter(pl.col("selling") < 0.5 * pl.Series(span))["store"])
    return (
        dict.fromkeys(thin, ONE_STORE if len(thin) == stores.height else POOL)
        if len(thin) > 1
        else {}
    )


def _selling(rows: pl.DataFrame, width: int) -> tuple[pl.DataFrame, Bools]:
    """By product and store, the periods with a sale; and which periods have any row."""
    first, t = series_begin(rows), rows["t"].to_numpy()
    selling = (first | begins(t)) & (rows["units"].to_numpy() > 0)
    starts, sizes = extents(first)
    by_series = {
        "store": rows["store"].gather(starts),
        "selling": np.add.reduceat(selling, starts, dtype=np.int64),
        "start": t[starts],
        "end": t[starts + sizes - 1],
    }
    return pl.DataFrame(by_series), np.bincount(t, minlength=width) > 0


def pooled(stores: pl.Series, pools: dict[str, str]) -> pl.Series:
    return read_codes(levels(stores).replace(pools)).gather(stores.to_physical()).alias("store")


def typical(rows: pl.DataFrame, name: str) -> pl.Expr:
    """What stands for several rows: the mean of numbers, the first of words."""
    column = pl.col(name)
    if rows[name].dtype == pl.Boolean:
        return column.any()
    if not rows[name].dtype.is_numeric():
        return column.drop_nulls().first()
    # The mean of equal floats need not equal them.
    return pl.when(column.min() == column.max()).then(column.min()).otherwise(column.mean())


def sum_to_periods(rows: pl.DataFrame, grain: Grain, unit: float, tally: Tally) -> pl.DataFrame:
    rows = rows.drop("date")
    first = in_order(rows, "t")
    if rows["units"].has_nulls():
        unknown = pl.col("units").has_nulls().over("product", "store", "t")
        tally.count("unknown-day", rows, unknown & pl.col("units").is_not_null())
    rows = rows.drop("revenue", strict=False)
    if first.all() and grain == "periods":
        return rows
    keys = ["product", "store", "t"]
    others = [name for name in rows.columns if name not in (*keys, "units", "price")]
    units = pl.col("units")
    cell = pl.Series("series", np.cumsum(first, dtype=np.uint32)).set_sorted()
    sums = rows.group_by(cell, maintain_order=True).agg(
        # A week with an unknown day is unknown.
        pl.when(~units.has_nulls()).then(units.sum()),
        *(typical(rows, name) for name in (others if grain == "lines" else ["price", *others])),
    )
    cells = rows.select(keys).filter(first).hstack(sums.drop("series"))
    if grain == "periods":
        return cells
    prices, off_shelf = shelf_prices(rows, first, unit)
    tally.count("off-shelf-price", rows, pl.Series(off_shelf))
    return cells.with_columns(price=pl.Series(prices, nan_to_null=True))
