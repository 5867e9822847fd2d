"""Totals by period: repeats, outliers, zeros, stock-outs, factors and wide tables."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from pricerung import InputError, Sales, read_sales
from pricerung.sales import blocks
from tests.sales.samples import clean, counted, day, history, of

CLEAN = clean()


def at(number, product="0017"):
    return (pl.col("date") == day(number)) & (pl.col("product") == product)


def changed(where, **values):
    return CLEAN.with_columns(
        pl.when(where).then(value).otherwise(name).alias(name) for name, value in values.items()
    )


def test_a_day_entered_four_times_is_not_summed():
    once = CLEAN.filter(pl.col("date") == day(5))
    other = once.with_columns(pl.when(at(5)).then(7).otherwise("units").alias("units"))
    sales = read_sales(pl.concat([CLEAN, once, other, other]))
    assert sales.report.grain == "periods"
    assert counted(sales) == {"duplicate": 8, "conflict": 2}
    assert_frame_equal(sales.table, read_sales(CLEAN).table.filter(~at(5)))


def test_one_repeat_among_slow_sellers_is_a_conflict():
    sales = read_sales(pl.concat([history([2.0] * 30, units=2), history([2.0], units=3)]))
    assert (sales.report.grain, counted(sales)) == ("periods", {"conflict": 2})


def test_rows_that_disagree_on_many_dates_are_not_dropped_unasked():
    frame = pl.concat([CLEAN, CLEAN.gather_every(7).with_columns(units=pl.lit(12, pl.Int64))])
    with pytest.raises(InputError, match="`grain` to lines"):
        read_sales(frame)
    assert counted(read_sales(frame, grain="periods")) == {"conflict": 36}
    assert read_sales(frame, grain="lines").table["units"].sum() == frame["units"].sum()


@pytest.mark.parametrize("grain", ["periods", "lines"])
@pytest.mark.parametrize(("days", "listed"), [(2, True), (16, False)])
def test_a_price_from_before_weeks_of_unusable_rows_is_not_taken_for_todays(grain, days, listed):
    late = (pl.col("date") > day(39 - days)) & (pl.col("product") == "0017")
    sales = read_sales(changed(late, price=25.0), grain=grain)
    assert sales.shelf["listed"].to_list() == [listed, True, True]


def test_a_product_whose_quantities_stop_is_no_longer_on_sale():
    sales = read_sales(
        changed((pl.col("date") > day(20)) & (pl.col("product") == "017"), units=None)
    )
    assert sales.shelf["listed"].to_list() == [True, False, True]


def test_a_file_pasted_twice_counts_once():
    assert_frame_equal(read_sales(pl.concat([CLEAN, CLEAN])).table, read_sales(CLEAN).table)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ({"price": 250.0}, "price-outlier"),
        ({"price": 0.025}, "price-outlier"),
        ({"price": 0.0}, "free"),
        ({"price": None}, "no-price"),
        ({"units": None}, "no-units"),
        ({"units": -4}, "return"),
    ],
)
def test_a_row_set_aside_is_unknown_and_not_a_zero(values, code):
    sales = read_sales(changed(at(39), **values))
    assert [(count.code, count.examples) for count in sales.report.set_aside] == [(code, [118])]
    assert of(sales, "0017")["date"].max() == day(38)
    assert sales.shelf["current_price"][0] == CLEAN.filter(at(38))["price"][0]
    assert sales.report.totals.used.units == sales.table["units"].sum()


def test_planned_prices_with_no_sales_yet_do_not_prolong_the_history():
    plans = history([2.9] * 45, product="0017").tail(5).drop("units")
    sales = read_sales(pl.concat([CLEAN, plans], how="diagonal"))
    assert_frame_equal(sales.table, read_sales(CLEAN).table)


def test_a_mistyped_year_does_not_move_the_end():
    sales = read_sales(changed(at(9), date=day(9).replace(year=2042)))
    assert (sales.report.end, counted(sales)["stray-date"]) == (day(39), 1)


def test_a_mistyped_month_does_not_move_the_end_but_a_reopening_does():
    shop = pl.concat(history([2.0] * 40, product=name) for name in "ABCDEFGH")
    late = shop.filter(pl.col("date") == day(39)).with_columns(date=day(99))
    sales = read_sales(pl.concat([shop, late.head(1)]))
    assert (sales.report.end, counted(sales)["stray-date"]) == (day(39), 1)
    assert sales.shelf["listed"].all()
    assert read_sales(pl.concat([shop, late])).report.end == day(99)


def test_a_cost_in_percent_is_refused():
    with pytest.raises(InputError, match="'cost' holds percentages"):
        read_sales(CLEAN.with_columns(cost=pl.lit("60%")))


def test_subtotals_go_but_a_product_named_total_stays():
    sums = CLEAN.group_by("date").agg(pl.col("units").sum(), product=pl.lit("Total"))
    assert counted(read_sales(pl.concat([CLEAN, sums], how="diagonal"))) == {"total": 40}
    assert (
        read_sales(changed(pl.col("product") == "017", product=pl.lit("Total"))).products.height
        == 3
    )


def test_spellings_of_one_name_are_unified():
    store = pl.when(at(3)).then(pl.lit("NORTH.")).otherwise(pl.lit("North"))
    frame = changed(at(5, "Café crème"), product=pl.lit("cafe\u0301\u00a0crème")).with_columns(
        store=store
    )
    sales = read_sales(frame)
    assert (sales.shelf["store"].to_list(), counted(sales)) == (["North"] * 3, {"respelt": 2})


def test_codes_that_differ_in_case_and_sell_side_by_side_stay_apart():
    frame = pl.concat(history([2.0] * 10, product=code) for code in ("aB", "Ab"))
    assert read_sales(frame).products.height == 2


def test_odd_costs_are_not_the_current_cost():
    for cost in (0.0, 150.0):
        sales = read_sales(changed(at(39), cost=cost))
        assert (sales.shelf["cost"][0], counted(sales)) == (1.5, {"cost-outlier": 1})


def test_a_cost_of_the_whole_row_is_divided_by_its_units():
    frame = history([2.0] * 20, units=np.arange(20) + 3).with_columns(COGS=pl.col("units") * 1.2)
    assert read_sales(frame).table["cost"].unique().to_list() == [1.2]


def test_a_cost_of_the_whole_row_is_seen_where_few_rows_have_several_units():
    frame = history([2.0] * 400, units=([1] * 99 + [2]) * 4)
    assert read_sales(frame.with_columns(COGS=pl.col("units") * 1.2)).shelf["cost"][0] == 1.2


def test_zeros_are_filled_only_while_listed_and_open():
    number = (pl.col("date") - day(0)).dt.total_days()
    busy = history([1.0] * 120, units=50, product="busy", rain=np.arange(120) % 5)
    slow = history([2.0] * 60 + [2.1] * 60, units=1, product="slow", rain=np.arange(120) % 5)
    frame = pl.concat(
        [
            busy,
            slow.filter(number % 3 == 0),
            slow.filter(number >= 50).with_columns(product=pl.lit("new")),
            slow.filter(number < 50).with_columns(product=pl.lit("gone")),
            slow.filter(~number.is_between(30, 79)).with_columns(product=pl.lit("seasonal")),
        ]
    ).filter(pl.col("date").dt.weekday() < 7, number != 100)
    sales = read_sales(frame)
    filled, open_days = of(sales, "slow"), of(sales, "busy")
    assert filled.select("date", "rain").equals(open_days.select("date", "rain"))
    assert filled.filter(~pl.col("recorded")).select("units", "stockout").unique().rows() == [
        (0, False)
    ]
    assert filled["price"].is_sorted() and set(filled["price"]) == {2.0, 2.1}
    assert counted(sales) == {"zero-filled": open_days.height - filled["recorded"].sum()}
    assert sales.shelf.filter(~pl.col("listed"))["product"].to_list() == ["gone"]


def test_a_quiet_shop_is_open_on_days_with_no_sale():
    sales = read_sales(history([2.0] * 31, every=1, units=1).gather_every(2))
    assert sales.table["units"].to_list() == [1, 0] * 15 + [1]


def test_missing_store_weeks_are_not_zeros():
    stores = [
        history([2.0] * 30, every=7, units=80).with_columns(store=pl.lit(name)) for name in "ab"
    ]
    sales = read_sales(pl.concat([stores[0], stores[1].filter(pl.col("date") != day(70))]))
    assert (sales.table.height, counted(sales)) == (59, {})


def test_written_zeros_of_a_closed_day_are_set_aside():
    assert counted(read_sales(changed(pl.col("date") == day(9), units=0))) == {"closed": 3}


def test_stock_outs_are_marked():
    sales = read_sales(CLEAN.with_columns(Stock=pl.when(at(7)).then(0).otherwise(50)))
    assert sales.table.filter("stockout").select("date", "product").rows() == [(day(7), "0017")]
    assert not read_sales(CLEAN.with_columns(Stock=0)).table["stockout"].any()


def test_stock_in_words():
    stock = pl.when(at(7)).then(pl.lit("Sold out")).otherwise(pl.lit("Normal"))
    assert counted(read_sales(CLEAN.with_columns(Stock=stock))) == {"stockout": 1}


def test_no_sales_of_a_best_seller_is_a_stock_out_but_of_a_slow_seller_is_demand():
    slow = history([2.0] * 200, units=np.random.default_rng(0).poisson(0.3, 200), product="slow")
    fast = history([2.0] * 200, units=[30] * 100 + [0] * 15 + [30] * 85, product="fast")
    sales = read_sales(pl.concat([slow, fast, history([1.0] * 200, units=40)]))
    assert sales.table.filter("stockout")["product"].to_list() == ["fast"] * 15
    assert read_sales(CLEAN.filter(~at(7))).table.filter("stockout")["date"].to_list() == [day(7)]


def test_factors_get_their_kind_and_reach():
    number = pl.int_range(pl.len()) // 3
    frame = CLEAN.with_columns(
        rival=pl.col("price") + 1,
        rainy=pl.when(number % 4 == 0).then(pl.lit("Yes")).otherwise(pl.lit("no")),
        holiday=pl.when(number == 5).then(pl.lit("Epiphany")).otherwise(pl.lit("NULL")),
        fair=pl.when(number == 9).then(1),
        brand=pl.col("product") + " Ltd",
        promo=pl.when(at(3)).then(pl.lit("2 for 1")),
        feat=pl.when(at(4)).then(0.25).otherwise(0),
    )
    sales = read_sales(frame)
    assert [(f.name, f.kind, f.per_product, f.promotion) for f in sales.factors] == [
        ("temperature", "continuous", False, False),
        ("rival", "continuous", True, False),
        ("rainy", "binary", False, False),
        ("holiday", "categorical", False, False),
        ("fair", "binary", False, False),
        ("promo", "binary", True, True),
        ("feat", "continuous", True, True),
    ]
    assert of(sales, "0017")["promo"][2:6].to_list() == [0, 1, 0.25, 0]


@pytest.mark.parametrize(
    "form", ["{measure}_{product}", "{product} {measure}", "{measure} ({product})"]
)
def test_a_wide_table(form):
    wide = CLEAN.select("date", "temperature").unique(maintain_order=True)
    for (product,), rows in CLEAN.group_by("product"):
        for measure, name in [("Price", "price"), ("sales", "units"), ("cost", "cost")]:
            wide = wide.with_columns(
                rows[name].alias(form.format(measure=measure, product=product))
            )
    assert_frame_equal(read_sales(wide.write_csv().encode()).table, read_sales(CLEAN).table)


def test_a_wide_table_with_no_dates_is_numbered():
    sales = read_sales(pl.DataFrame({"p1": [2.0] * 9, "q1": 5, "p2": 3.0, "q2": 6, "x": range(9)}))
    assert (sales.period, sales.shelf["units"].to_list()) == ("number", [45, 54])


def test_one_product_with_commas_in_its_stores_names():
    rows = [
        f'"LEEDS, {name}",{week},100,2.5' for name in ("NORTH", "SOUTH") for week in range(1, 11)
    ]
    text = "\n".join(["RETAILER,obs,VOLUME,PRICE", *rows]).encode()
    sales = read_sales(text, columns={"date": "obs", "product": {"value": "cheese"}})
    assert sales.shelf.select("product", "store").rows() == [
        ("cheese", "LEEDS, NORTH"),
        ("cheese", "LEEDS, SOUTH"),
    ]


def test_days_are_summed_to_weeks_and_months():
    frame = history([2.0] * 280)
    assert read_sales(frame, period="week").table["units"].to_list() == [35] * 40
    assert read_sales(frame, period="month").table["units"][:3].to_list() == [155, 145, 155]


def test_the_report_says_which_products_lack_evidence():
    rng = np.random.default_rng(0)
    frame = pl.concat(
        [
            history(rng.uniform(2, 3, 60), product="moves"),
            history([2.0] * 60, product="still"),
            history(rng.uniform(2, 2.002, 60), product="tremor"),
            history(rng.uniform(2, 3, 60), product="young").tail(12),
        ]
    )
    assert [product.reason for product in read_sales(frame).report.evidence] == [
        None,
        "Its shelf price never moved.",
        "Its shelf price varied by less than 1%.",
        "It has only 12 periods, and it takes 24.",
    ]


@pytest.mark.parametrize(
    ("prices", "unit"),
    [([2.49, 3], 0.01), ([3, 4], 0.01), ([198, 248], 1), ([1.459, 1.479], 0.001)],
)
def test_the_currency_unit(prices, unit):
    assert read_sales(history(prices * 5)).currency_unit == unit


def test_the_size_of_blocks_changes_nothing(monkeypatch):
    frame = CLEAN.filter(pl.int_range(pl.len()) % 11 != 5).with_columns(
        rival=pl.col("product").str.len_chars() * pl.col("temperature")
    )
    whole = read_sales(frame)
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 10)
    cut = read_sales(frame)
    assert_frame_equal(cut.table, whole.table)
    assert cut.report == whole.report


@pytest.mark.parametrize("frame", [CLEAN, CLEAN.filter(~at(7)), changed(at(7), units=None)])
def test_a_stored_history_comes_back_whole(frame):
    sales = read_sales(frame)
    back = Sales.from_bytes(sales.to_bytes())
    for name in ("table", "shelf", "products"):
        assert_frame_equal(getattr(back, name), getattr(sales, name))
    assert_frame_equal(back.ledger.records, sales.ledger.records)
    assert (back.report, back.ledger.uploads) == (sales.report, sales.ledger.uploads)
    part = Sales.from_bytes(sales.select(["017"]).to_bytes())
    assert (part.table.height, part.shelf.height) == (40, 1)


def test_the_whole_days_revenue_on_each_row_is_not_counted_once_a_product():
    frame = pl.concat(history([2.0, 2.5] * 10, product=name) for name in "ABC")
    takings = pl.col("price") * pl.col("units")
    report = read_sales(frame.with_columns(revenue=takings.sum().over("date"))).report
    assert report.totals.used.revenue == pytest.approx(frame.select(takings.sum()).item())
    assert [use.column for use in report.columns if use.role == "ignored"] == ["revenue"]
