"""Whether each product's history can show how its sales answer to its price."""

import numpy as np
import polars as pl

from pricerung.arrays import Bools
from pricerung.sales.headers import listing
from pricerung.sales.runs import begins, extents

# What a product needs before its own history can say how it answers to price.
ENOUGH_PERIODS = 24
ENOUGH_SELLING_PERIODS = 12
ENOUGH_VARIATION = 0.01


def movement(table: pl.DataFrame, first: Bools) -> pl.DataFrame:
    """By product and store, how much the price moved while the product was in stock."""
    starts, sizes = extents(first)
    last = starts + sizes - 1
    price, in_stock = table["price"].to_numpy(), ~table["stockout"].to_numpy()

    def count(mask: Bools) -> np.ndarray:
        return np.add.reduceat(mask, starts, dtype=np.int64)

    periods = count(in_stock)
    logs = np.log(price)
    logs *= in_stock
    mean = np.add.reduceat(logs, starts) / np.maximum(periods, 1)
    logs *= logs
    return pl.DataFrame(
        {
            "periods": periods,
            "selling": count(in_stock & (table["units"].to_numpy() > 0)),
            "price_changes": count(begins(price) & ~first),
            "squares": np.maximum(np.add.reduceat(logs, starts) - periods * mean**2, 0),
            "unmarked_deal": (price[last] < 0.97 * table["regular_price"].to_numpy()[last])
            & (table["promo"].to_numpy()[last] == 0),
        }
    )


def product_evidence(series: pl.DataFrame) -> pl.DataFrame:
    """A row a product, from the shelf with the columns of `movement` beside it."""
    cost, weight = pl.col("cost"), (pl.col("units") + 1e-9) * (pl.col("listed") + 1e-9)
    median = (weight.cum_sum() >= weight.sum() / 2).arg_max()
    by_product = (
        series.sort("product", "current_price")
        .group_by("product", maintain_order=True)
        .agg(
            pl.col("periods", "price_changes", "highest_seen").max(),
            pl.col("units", "selling").sum(),
            pl.col("listed", "unmarked_deal").any(),
            pl.col("lowest_seen").min(),
            pl.col("current_price").get(median),
            cost=(cost.dot(weight) / weight.filter(cost.is_not_null()).sum())
            .round(8)
            .fill_nan(None),
            price_variation=(pl.col("squares").sum() / pl.col("periods").sum().clip(1))
            .sqrt()
            .round(4),
        )
    )
    reason = (
        pl.when(~pl.col("listed"))
        .then(pl.lit("It is no longer on sale."))
        .when(pl.col("price_changes") == 0)
        .then(pl.lit("Its shelf price never moved."))
        .when(pl.col("periods") < ENOUGH_PERIODS)
        .then(pl.format(f"It has only {{}} periods, and it takes {ENOUGH_PERIODS}.", "periods"))
        .when(pl.col("selling") < ENOUGH_SELLING_PERIODS)
        .then(pl.format("It sold in only {} periods.", "selling"))
        .when(pl.col("price_variation") < ENOUGH_VARIATION)
        .then(pl.lit(f"Its shelf price varied by less than {ENOUGH_VARIATION:.0%}."))
    )
    return by_product.with_columns(reason=reason, enough_evidence=reason.is_null())


def product_warnings(evidence: pl.DataFrame) -> list[str]:
    listed, cost = pl.col("listed"), pl.col("cost")
    costed = evidence["cost"].count() > 0
    concerns = {
        "Not enough evidence to learn how sales answer to price for {}.": listed
        & ~pl.col("enough_evidence"),
        "No longer on sale: {}.": ~listed,
        "No cost for {}.": listed & cost.is_null() & costed,
        "The cost is at or above the current price for {}.": listed
        & (cost >= pl.col("current_price")),
        "The last price of {} looks like a deal, though none is marked, so the current price is "
        "the one before it. If the cut is to stay, give `current_prices`.": listed
        & pl.col("unmarked_deal"),
    }
    warnings = [
        text.format(listing(names, 5))
        for text, concern in concerns.items()
        if (names := evidence.filter(concern)["product"].to_list())
    ]
    if not costed:
        warnings.append("There are no costs. Add them to price for profit, or price for revenue.")
    return warnings
