"""The prices and costs of a block: on every row, and as they stand today."""

import numpy as np
import polars as pl

from pricerung.arrays import Bools, Floats
from pricerung.sales.periods import Calendar
from pricerung.sales.regular_price import on_promotion, regular_prices, regular_rows
from pricerung.sales.runs import carried, extents, following, series_begin
from pricerung.sales.tally import Tally


def without_blanks(block: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """Without the unknown periods, and with a price on every row."""
    if not (block["units"].has_nulls() or block["price"].has_nulls()):
        return block
    price = carried(block["price"].to_numpy(), series_begin(block))
    in_other_stores = pl.col("price").median().over("product")
    filled = block.select(
        pl.lit(pl.Series("price", price, nan_to_null=True)).fill_null(in_other_stores)
    ).to_series()
    known = block["units"].is_not_null()
    lacked = known & block["recorded"] & block["price"].is_null()
    tally.count("carried-price", block, lacked & filled.is_not_null())
    tally.count("no-price", block, lacked & filled.is_null())
    return block.with_columns(filled).filter(known & filled.is_not_null())


def with_regular_price(
    block: pl.DataFrame, first: Bools, calendar: Calendar, tally: Tally
) -> tuple[pl.DataFrame, Bools]:
    """The block with a regular price and a cost on every row; and the rows that were no deal."""
    price, recorded, promo = (block[name].to_numpy() for name in ("price", "recorded", "promo"))
    marked = on_promotion(promo, first)
    # An added zero shows no price of its own.
    seen: Bools | slice = slice(None) if recorded.all() else recorded
    begin = (
        first if recorded.all() else series_begin(block.select("product", "store").filter(recorded))
    )
    sets_price = np.zeros(len(price), dtype=bool)
    sets_price[seen] = regular_rows(
        price[seen], marked[seen], block["t"].to_numpy()[seen], begin, calendar
    )
    tally.count("unmarked-deal", block, pl.Series(~sets_price & ~marked & recorded))
    regular, sets_price = regular_prices(price, sets_price, recorded, first)
    if "regular_price" in block:
        given = block["regular_price"].to_numpy()
        regular = np.where(given > 0, np.maximum(given, price), regular)
        sets_price = np.where(given > 0, recorded & (given <= price), sets_price)
    if not recorded.all():
        # A deal covers added zeros only if it is seen again after them.
        after = following(recorded, first)
        price = np.where(marked | (recorded[after] & (price[after] == price)), price, regular)
    cost = block.get_column(
        "cost", default=pl.repeat(None, block.height, dtype=pl.Float64, eager=True)
    )
    if 0 < cost.null_count() < len(cost):
        cost = pl.Series(carried(cost.to_numpy(), first), nan_to_null=True)
    return block.with_columns(price=price, regular_price=regular, cost=cost), sets_price


def shelf_of(block: pl.DataFrame, first: Bools, sets_price: Bools, unit: float) -> pl.DataFrame:
    """A row a product and store."""
    starts, sizes = extents(first)
    last = starts + sizes - 1
    regular = block["regular_price"].to_numpy()
    # A deal is often funded by the supplier, so its cost is no guide to the regular margin.
    latest = np.maximum.reduceat(np.where(sets_price, np.arange(len(first)), -1), starts)

    def rounded(prices: Floats) -> Floats:
        return np.round(np.maximum(np.round(prices / unit), 1) * unit, 6)

    return pl.DataFrame(
        {
            "product": block["product"].gather(starts).cast(pl.String),
            "store": block["store"].gather(starts).cast(pl.String),
            "current_price": rounded(regular[last]),
            "cost": block["cost"].gather(np.where(latest < 0, last, latest)),
            "lowest_seen": rounded(np.minimum.reduceat(regular, starts)),
            "highest_seen": rounded(np.maximum.reduceat(regular, starts)),
            "units": np.add.reduceat(block["units"].to_numpy(), starts),
            "listed": block["listed"].gather(last),
        }
    )
