"""Whatever mix of gaps, repeats and faults a shop has, the history is sound and adds up."""

import numpy as np
import polars as pl
import pytest

from pricerung import InputError, Sales, read_sales
from pricerung.sales import blocks
from pricerung.sales.reading import extend_sales
from tests.sales.samples import day


def ragged_shop(rng):
    rows, span = rng.choice([15, 100, 600]), rng.choice([12, 90, 400])

    def column(*values):
        shares = rng.dirichlet([8] + [rng.choice([0.03, 0.5])] * (len(values) - 1))
        return [values[at] for at in rng.choice(len(values), rows, p=shares)]

    frame = pl.DataFrame(
        {
            "date": [day(number) for number in rng.integers(0, span, rows) * rng.choice([1, 7])],
            "product": column("A", "B", "C", "a", None),
            "units": column(float(rng.choice([1, 40])), 2.0, 0.0, -1.0, 0.35, 24.0, -24.0, None),
            rng.choice(["price", "revenue"]): column(2.5, 2.0, 2.7, 0.0, 250.0, None),
            "store": column("N", "S", "W", None),
            "cost": column(1.0, 1.1, 0.0, None),
            "promo": column(0.0, 1.0, None),
            "stock": column(5.0, 0.0, None),
            "base_price": column(2.5, 0.0, None),
            "void": column("no", "yes"),
            "weather": column("dry", "wet", None),
        }
    )
    return frame.drop(name for name in frame.columns[4:] if rng.random() < 0.5)


def check(sales):
    table, shelf, totals = sales.table, sales.shelf, sales.report.totals
    keys = ["product", "store", "date"]
    assert table.equals(table.sort(keys)) and table.n_unique(keys) == table.height
    assert (
        table.select("units", "price", "regular_price", "promo", "stockout")
        .null_count()
        .sum_horizontal()[0]
        == 0
    )
    assert (
        (table["price"] > 0) & (table["price"] <= table["regular_price"]) & (table["units"] >= 0)
    ).all()
    assert shelf["current_price"].is_between(shelf["lowest_seen"], shelf["highest_seen"]).all()
    assert totals.used.units == pytest.approx(table["units"].sum(), abs=0.01)
    if (
        sales.report.grain == "periods"
        and not sales.report.pooled_stores
        and not sales.ledger.uploads.options.period
    ):
        assert totals.used.rows == table["recorded"].sum()
    assert Sales.from_bytes(sales.to_bytes()).ledger.records.equals(sales.ledger.records)


def try_shop(seed):
    rng = np.random.default_rng(seed)
    frame = ragged_shop(rng)
    options = {
        "grain": rng.choice(["lines", "periods"]).item(),
        "period": rng.choice([None, None, "week"]),
    }
    side = [ragged_shop(rng).select("date", "product", rival=pl.col("units"))] * (seed % 3 == 0)
    try:
        sales = read_sales(frame[::2], side=side, **options)
        check(sales)
        check(extend_sales(sales, frame[1::2], restate=seed % 4 == 0, add=seed % 4 > 0))
    except InputError:
        return False
    return True


def test_ragged_shops(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 100)
    assert sum(try_shop(seed) for seed in range(50)) >= 20
