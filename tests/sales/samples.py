"""Small shops for the tests of reading."""

import datetime

import numpy as np
import polars as pl

MONDAY = datetime.date(2024, 1, 1)


def day(number):
    return MONDAY + datetime.timedelta(days=int(number))


def clean(days=40):
    """Three products by day. Codes have leading zeros, and some figures pass a thousand."""
    rng = np.random.default_rng(0)
    rows = [
        {
            "date": day(number),
            "product": product,
            "price": round(base * rng.uniform(0.9, 1.1), 2),
            "units": int(rng.poisson(mean)),
            "cost": round(0.6 * base, 2),
            "temperature": round(number * 0.7 - 5, 1),
        }
        for number in range(days)
        for product, base, mean in [("0017", 2.5, 1000), ("017", 1300, 30), ("Café crème", 4, 60)]
    ]
    return pl.DataFrame(rows)


def history(prices, every=1, units=5, product="A", **columns):
    """One product with the given price in each period."""
    dates = [day(every * number) for number in range(len(prices))]
    frame = pl.DataFrame({"date": dates, "price": pl.Series(prices, dtype=pl.Float64), **columns})
    return frame.with_columns(
        product=pl.lit(product), units=pl.Series(np.broadcast_to(units, len(prices)))
    )


def till(lines):
    """Till lines from (day, product, quantity, revenue)."""
    rows = [
        (f"{day(number)} 09:{at % 60:02}:00", *rest) for at, (number, *rest) in enumerate(lines)
    ]
    schema = {"Date": pl.String, "SKU": pl.String, "Qty": pl.Float64, "Net Sales": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def counted(sales):
    return {count.code: count.rows for count in sales.report.set_aside + sales.report.adjusted}


def of(sales, product):
    return sales.table.filter(pl.col("product") == product)
