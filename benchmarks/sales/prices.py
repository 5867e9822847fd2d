"""How often the current price and the shelf price are right, in shops with a known truth.

python -m benchmarks.sales.prices [--seed 0]
"""

import argparse

import numpy as np
import polars as pl

from pricerung import read_sales

PRODUCTS, WEEKS = 500, 104


def _stepped(rng: np.random.Generator, periods: int, changes: float) -> np.ndarray:
    """By product and period: a price that rises or falls by 3-12%, that many times on average."""
    shape = (PRODUCTS, periods)
    steps = rng.uniform(0.03, 0.12, shape) * rng.choice([-1, 1], shape, p=[0.35, 0.65])
    walk = np.cumsum(steps * (rng.random(shape) < changes / periods), axis=1)
    return (rng.uniform(1, 9, (PRODUCTS, 1)) * np.exp(walk)).round(2)


def _frame(days: int, **columns: np.ndarray) -> pl.DataFrame:
    product, period = np.indices(columns["price"].shape).reshape(2, -1)
    flat = {name: values.ravel() for name, values in columns.items()}
    date = pl.Series(19000 + days * period).cast(pl.Date)
    return pl.DataFrame({"date": date, "product": (1000 + product).astype(str), **flat, "units": 5})


def current_prices(rng: np.random.Generator) -> None:
    print(
        "| Shop | Ours | Last price | Last unmarked price | Mode of 13 weeks |\n" + "|---" * 5 + "|"
    )
    shops = {
        "Deals in 15% of weeks, all marked": (_stepped(rng, WEEKS, 3), 0.15, 1.0),
        "Deals in 30% of weeks, 4 in 5 marked": (_stepped(rng, WEEKS, 3), 0.3, 0.8),
        "Deals in 15% of weeks, none marked": (_stepped(rng, WEEKS, 3), 0.15, 0.0),
        "Deals in 30% of weeks, none marked": (_stepped(rng, WEEKS, 3), 0.3, 0.0),
        "No deals, 8 changes a year": (_stepped(rng, WEEKS, 16), 0.0, 0.0),
        "No deals, one of 5 prices each week": (
            rng.integers(8, 13, (PRODUCTS, WEEKS)) / 4,
            0.0,
            0.0,
        ),
        "A new price each week, deals marked": (
            rng.uniform(2.7, 3.3, (PRODUCTS, WEEKS)).round(2),
            0.15,
            1.0,
        ),
    }
    for name, (regular, deal_share, marked_share) in shops.items():
        deal = rng.random(regular.shape) < deal_share
        marked = deal & (rng.random(regular.shape) < marked_share)
        price = (regular * np.where(deal, rng.uniform(0.6, 0.9, regular.shape), 1)).round(2)
        frame = _frame(7, price=price, promo=marked, regular=regular, real_deal=deal)
        paid = pl.col("price")
        rivals = frame.group_by("product", maintain_order=True).agg(
            truth=paid.filter(~pl.col("real_deal")).last(),
            last=paid.last(),
            unmarked=paid.filter(~pl.col("promo")).last(),
            mode=paid.tail(13).mode().max(),
        )
        ours = read_sales(frame.drop("regular", "real_deal")).shelf["current_price"]
        shares = [
            (found == rivals["truth"]).mean() for found in (ours, *rivals.drop("product", "truth"))
        ]
        print(f"| {name} | " + " | ".join(f"{share:.1%}" for share in shares) + " |")


def shelf_prices(rng: np.random.Generator) -> None:
    print("| Till lines | Ours | Revenue ÷ units | Median | Highest |\n" + "|---" * 5 + "|")
    for lines_a_day in (1, 3, 15):
        deal = (rng.random((PRODUCTS, 26)) < 0.15).repeat(7, axis=1)
        shelf = (_stepped(rng, 182, 1) * np.where(deal, 0.8, 1)).round(2)
        days = _frame(1, price=shelf)
        lines = days[np.repeat(np.arange(days.height), rng.poisson(lines_a_day, days.height))]
        bulk, coupon, other_channel = rng.random((3, lines.height)) < [[0.15], [0.1], [0.03]]
        rate = np.select(
            [bulk, coupon, other_channel], [0.88, rng.uniform(0.5, 0.9, lines.height), 1.25], 1
        )
        units = np.where(bulk, rng.choice([12, 24], lines.height), rng.geometric(0.6, lines.height))
        lines = lines.with_columns(units=units, price=(pl.col("price") * rate).round(2))
        paid = pl.col("price")
        rivals = lines.group_by("product", "date").agg(
            mean=(paid * pl.col("units")).sum() / pl.col("units").sum(),
            median=paid.median(),
            highest=paid.max(),
        )
        ours = read_sales(lines, grain="lines").table.select("product", "date", ours="price")
        scored = rivals.join(ours, on=["product", "date"]).join(days, on=["product", "date"])
        shares = [
            ((scored[name] - scored["price"]).abs() < 0.005).mean()
            for name in ("ours", "mean", "median", "highest")
        ]
        print(
            f"| {lines_a_day} a product and day | " + " | ".join(f"{s:.1%}" for s in shares) + " |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    generator = np.random.default_rng(parser.parse_args().seed)
    current_prices(generator)
    print()
    shelf_prices(generator)
