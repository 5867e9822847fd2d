"""Each public retail set, from its files as they are to prices or to "not enough evidence"."""

import polars as pl
import pytest

from pricerung import NotEnoughEvidence, fit, optimize, read_sales

SETS = {
    "orange_juice/store54.csv": (
        {"date": "week", "cost": "unit_cost", "promo": ["deal", "feat"]},
        [],
    ),
    "orange_juice/all_stores.csv.gz": ({}, []),
    "complete_journey/transactions.csv.gz": ({}, ["complete_journey/products.csv"]),
    "complete_journey/top10_daily.csv": ({}, []),
    "online_retail/lines.csv.gz": ({}, []),
    "cafe/sales.csv": ({"product": "SELL_ID"}, ["cafe/calendar.csv"]),
    "cheese/cheese.csv": ({"date": "obs", "product": {"value": "cheese"}}, []),
    "olist/retail_price.csv": ({}, []),
}


@pytest.fixture
def read(public_data):
    def read(name):
        columns, sides = SETS[name]
        return read_sales(
            public_data / name, columns=columns, side=[public_data / s for s in sides]
        )

    return read


def price_rows(sales):
    objective = "profit" if sales.report.has_costs else "revenue"
    return optimize(fit(sales), objective=objective).prices


@pytest.mark.parametrize("name", [name for name in SETS if "olist" not in name])
def test_from_files_to_prices(read, public_data, name):
    sales = read(name)
    totals = sales.report.totals
    assert totals.read.rows == pl.read_csv(public_data / name, infer_schema=False).height
    assert totals.used.units == pytest.approx(sales.table["units"].sum())
    # The best sellers stand for a large catalogue, to keep the test short.
    best = sorted((e for e in sales.report.evidence if e.listed), key=lambda e: -e.units)
    evidence = {e.product: e for e in best[:15] + [e for e in best if e.enough_evidence][:15]}
    rows = price_rows(sales.select(evidence))
    assert {row.product for row in rows} == set(evidence)
    assert any(not row.held for row in rows)
    for row in rows:
        seen = evidence[row.product]
        assert seen.lowest_seen <= row.price <= seen.highest_seen
        assert abs(row.price / row.current_price - 1) <= 0.15 + 1e-9
        assert seen.price_changes > 0 or row.held


def test_olist_is_too_short(read):
    sales = read("olist/retail_price.csv")
    assert not any(product.enough_evidence for product in sales.report.evidence)
    try:
        rows = price_rows(sales)
    except NotEnoughEvidence:
        return
    assert sum(row.held for row in rows) > 0.8 * len(rows)


def test_online_retail_shows_its_list_prices(read):
    evidence = {e.product: e for e in read("online_retail/lines.csv.gz").report.evidence}
    assert (evidence["85123A"].current_price, evidence["85123A"].price_changes) == (2.95, 0)
    assert (evidence["85099B"].lowest_seen, evidence["85099B"].current_price) == (1.95, 2.08)
    assert sum(e.price_changes == 0 for e in evidence.values()) > 0.8 * len(evidence)


def test_orange_juice_is_not_priced_from_its_last_deals(read):
    shelf = dict(read("orange_juice/store54.csv").shelf.select("product", "current_price").rows())
    assert (shelf["Tropicana Premium 96oz"], shelf["Tropicana 64oz"]) == (4.42, 2.89)
