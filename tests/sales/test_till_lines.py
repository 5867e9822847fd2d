"""Till lines become a shelf price and the units sold in each period."""

import numpy as np
import polars as pl
import pytest

from pricerung import InputError, read_sales
from tests.sales.samples import clean, counted, day, of, till


def steady(days=28, price=2.5, product="A"):
    return [(number, product, qty, qty * price) for number in range(days) for qty in (1, 1, 2)]


def test_lines_are_summed_and_equal_lines_are_real_sales():
    sales = read_sales(till(steady()))
    assert sales.report.grain == "lines"
    assert sales.table.select("units", "price").unique().rows() == [(4, 2.5)]


def test_lines_with_no_times_are_told_by_their_repeats():
    sales = read_sales(till(steady()).with_columns(pl.col("Date").str.slice(0, 10)))
    assert (sales.report.grain, sales.table["units"].sum()) == ("lines", 4 * 28)


def test_a_quiet_shops_lines_with_no_times_are_not_taken_for_duplicates():
    days = np.repeat(np.arange(200), np.random.default_rng(0).poisson(0.5, 200))
    frame = till([(n, "A", 1, 2.5) for n in days]).with_columns(pl.col("Date").str.slice(0, 10))
    with pytest.raises(InputError, match="`grain` to lines"):
        read_sales(frame)
    assert read_sales(frame, grain="lines").table["units"].sum() == len(days)


def test_weeks_leave_out_a_week_that_is_not_whole():
    sales = read_sales(till(steady(8 * 7 + 3)), period="week")
    assert sales.table["units"].to_list() == [28] * 8
    assert sales.table["date"][1] == day(7)
    assert counted(sales) == {"part-period": 9}


def test_returns_voids_and_gifts_are_separated_and_the_totals_reconcile():
    odd = [
        (3, "A", -1, -2.0),
        (4, "A", 0, 0),
        (5, "A", 1, 0),
        (6, "A", 500, 1250),
        (6, "A", -500, -1250),
        (7, "A", 3, 6),
    ]
    frame = till(steady() + odd).with_columns(Voided=pl.col("Qty") == 3)
    sales = read_sales(frame)
    assert sales.table.select("units", "price").unique().rows() == [(4, 2.5)]
    assert counted(sales) == {"return": 2, "zero-units": 1, "free": 1, "reversed": 1, "void": 1}
    totals = sales.report.totals
    assert (totals.read.rows, totals.read.units) == (frame.height, frame["Qty"].sum())
    assert (totals.read.revenue, totals.used.revenue) == (frame["Net Sales"].sum(), 28 * 10)


@pytest.mark.parametrize(("lines_a_day", "bulk_share"), [(1.5, 0.3), (8, 0.3), (8, 0.6)])
def test_a_quantity_discount_is_no_change_of_shelf_price(lines_a_day, bulk_share):
    rng = np.random.default_rng(1)
    lines = []
    for product in "ABCDE":
        for number in np.repeat(np.arange(200), rng.poisson(lines_a_day, 200)):
            qty = rng.choice([12, 24, 48]) if rng.random() < bulk_share else rng.integers(1, 5)
            lines.append(
                (number, product, qty, qty * (2.95 if qty < 12 else 2.55 if qty < 48 else 2.1))
            )
    sales = read_sales(till(lines))
    assert sales.table["price"].unique().to_list() == [2.95]
    assert {product.reason for product in sales.report.evidence} == {"Its shelf price never moved."}


@pytest.mark.parametrize("lines_a_day", [2, 20])
def test_coupons_are_ignored_and_real_changes_kept(lines_a_day):
    rng = np.random.default_rng(2)
    shelf = np.repeat([3.0, 2.7, 3.0, 3.3, 2.7], 40)
    days = np.repeat(np.arange(200), rng.poisson(lines_a_day, 200))
    paid = shelf[days] * rng.choice([1, 0.9, 0.5], len(days), p=[0.85, 0.1, 0.05])
    sales = read_sales(
        till([(number, "A", 1, round(price, 2)) for number, price in zip(days, paid, strict=True)])
    )
    truth = shelf[[(date - day(0)).days for date in sales.table["date"]]]
    assert (sales.table["price"].to_numpy() == truth).mean() > 0.95
    assert sales.shelf.select("current_price", "lowest_seen", "highest_seen").row(0) == (
        2.7,
        2.7,
        3.3,
    )


@pytest.mark.parametrize("coupons", [0, 0.1])
def test_a_price_that_differs_every_day_is_kept(coupons):
    rng = np.random.default_rng(3)
    shelf = rng.uniform(2, 3, 100).round(2)
    days = np.repeat(np.arange(100), 1 + rng.poisson(6 if coupons else 1, 100))
    paid = shelf[days] - 0.5 * (rng.random(len(days)) < coupons)
    sales = read_sales(
        till([(number, "A", 1, price) for number, price in zip(days, paid, strict=True)])
    )
    assert np.isclose(sales.table["price"], shelf).mean() >= (0.98 if coupons else 1)


def test_weighed_goods_keep_their_fractions_and_their_price():
    weights = np.random.default_rng(4).uniform(0.15, 1.5, 90).round(3)
    sales = read_sales(
        till([(at // 3, "ham", kg, round(kg * 12.99, 2)) for at, kg in enumerate(weights)])
    )
    assert sales.table["units"].sum() == pytest.approx(weights.sum())
    assert sales.table["price"].unique().to_list() == [12.99]


def test_a_square_export():
    rows = [
        "Date,Time,Category,Item,Qty,SKU,Gross Sales,Discounts,Net Sales,Tax,Location,Event Type"
    ]
    for number in range(20):
        date = f"{day(number):%m/%d/%Y}"
        rows += [
            f"{date},09:15:00,Coffee,Latte,2.0,0017,$9.00,-$1.00,$8.00,$0.64,Main St,Payment",
            f"{date},10:20:00,Coffee,Latte,1.0,,$4.50,-$0.50,$4.00,$0.32,Main St,Payment",
            f"{date},11:05:00,Food,Scone,1.0,,$3.00,$0.00,$3.00,$0.24,Main St,Payment",
        ]
    rows.append(f"{date},12:00:00,Food,Scone,-1.0,,($3.00),$0.00,($3.00),($0.24),Main St,Refund")
    sales = read_sales("\n".join(rows).encode())
    assert sales.shelf.select("product", "store", "current_price", "units").rows() == [
        ("0017", "Main St", 4.5, 60),
        ("Scone", "Main St", 3.0, 20),
    ]
    assert sales.products.rows() == [("0017", "Coffee", "Latte"), ("Scone", "Food", "Scone")]
    assert (sales.factors, sales.report.totals.read.revenue) == ([], 20 * 15 - 3)


@pytest.mark.parametrize("repeats_order", [True, False])
def test_a_shopify_export(repeats_order):
    rows = [
        "Name,Financial Status,Total,Created at,"
        "Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Billing City"
    ]
    for number in range(21):
        status, at = "voided" if number == 20 else "paid", f"{day(number)} 23:30:00 -0500"
        again = f"#{number},,,{at}" if repeats_order else ",,,"
        rows += [
            f"#{number},{status},55.00,{at},1,Mug,15.00,MUG,Town {number % 3}",
            f"{again},2,Tee,20.00,TEE,",
        ]
    sales = read_sales("\n".join(rows).encode())
    assert sales.shelf.select("product", "current_price", "units").rows() == [
        ("MUG", 15, 20),
        ("TEE", 20, 40),
    ]
    assert (sales.report.end, counted(sales)["void"], sales.factors) == (day(19), 2, [])


def test_a_factor_of_the_day_is_kept_and_a_detail_of_the_sale_is_not():
    frame = till(steady()).with_columns(
        rain=pl.int_range(pl.len()) // 3 % 2, age=pl.int_range(pl.len()) % 7, household_id=1
    )
    assert [(factor.name, factor.kind) for factor in read_sales(frame).factors] == [
        ("rain", "binary")
    ]


def test_thin_stores_are_pooled_and_a_busy_one_is_not():
    busy = till(steady(60)).with_columns(Store=pl.lit("big"))
    thin = till(steady(60)).with_columns(Store=pl.format("s{}", pl.int_range(pl.len()) % 12))
    sales = read_sales(pl.concat([busy, thin]))
    assert sales.shelf.select("store", "units").rows() == [("big", 240), ("other stores", 240)]
    assert (len(sales.report.pooled_stores), counted(sales)["pooled"]) == (12, 180)


def test_a_slipped_decimal_point_on_a_line_keeps_its_units():
    sales = read_sales(till([*steady(), (28, "A", 1, 250)]))
    assert of(sales, "A").select("units", "price").row(-1) == (1, 2.5)
    assert counted(sales)["line-price-outlier"] == 1


def test_a_lines_total_under_the_header_price_is_refused():
    frame = till(steady()).rename({"Net Sales": "Price"})
    with pytest.raises(InputError, match='"revenue": "Price"'):
        read_sales(frame)
    assert read_sales(frame, columns={"revenue": "Price"}).table["price"].max() == 2.5


def test_a_store_column_under_another_name_is_not_summed_away():
    both = pl.concat(
        [
            clean().with_columns(pl.col("units") + more, Region=pl.lit(region))
            for more, region in enumerate("NS")
        ]
    )
    with pytest.raises(InputError, match='"store": "Region"'):
        read_sales(both)
    assert read_sales(both, columns={"store": "Region"}).report.stores == ["N", "S"]
