"""From records to one row a product, store and period."""

import numpy as np
import polars as pl

from pricerung.sales.cells import levels, read_codes
from pricerung.sales.options import Grain
from pricerung.sales.records import ONE_STORE
from pricerung.sales.runs import begins, codes, extents, in_order
from pricerung.sales.shelf_price import shelf_prices
from pricerung.sales.tally import Tally

POOL = "other stores"


def thin_stores(rows: pl.DataFrame) -> list[str]:
    """Stores where even the ten best sellers sell in under half of the periods."""
    stores = levels(rows["store"])
    if len(stores) < 2:
        return []
    series, t = codes(rows["product"]) * len(stores) + codes(rows["store"]), rows["t"].to_numpy()
    selling = begins(series, t) & (rows["units"].to_numpy() > 0)
    starts, sizes = extents(begins(series))
    by_series = pl.DataFrame(
        {
            "store": rows["store"].gather(starts),
            "selling": np.add.reduceat(selling, starts, dtype=np.int64),
            "start": t[starts],
            "end": t[starts + sizes - 1],
        }
    )
    traded = (
        np.unique(t) if np.ptp(t) > 10**6 else np.flatnonzero(np.bincount(t - t.min())) + t.min()
    )
    by_store = by_series.group_by("store").agg(
        pl.col("selling").top_k(10).mean(), pl.col("start").min(), pl.col("end").max()
    )
    span = np.searchsorted(traded, by_store["end"], "right") - np.searchsorted(
        traded, by_store["start"]
    )
    # A store seen on one day only has sold in all of its periods, and is thin all the same.
    span = np.maximum(span, min(8, len(traded)))
    thin = by_store.filter(pl.col("selling") < 0.5 * pl.Series(span))["store"].cast(pl.String)
    return sorted(thin) if len(thin) > 1 else []


def pooled(stores: pl.Series, thin: list[str], pool: str) -> pl.Series:
    names = levels(stores)
    return (
        read_codes(names.set(names.is_in(thin), pool)).gather(stores.to_physical()).alias("store")
    )


def pool_name(rows: pl.DataFrame, thin: list[str]) -> str:
    return ONE_STORE if len(thin) == rows["store"].n_unique() else POOL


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
    rows, first = in_order(rows.drop("date", "revenue"), "t")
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
