"""Later uploads: two give what one would have, and a retry counts nothing twice."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from pricerung import InputError, Sales, read_sales
from pricerung.sales.reading import extend_sales
from tests.sales.samples import clean, counted, day, history, of, till

CLEAN = clean()
EARLY, LATE = CLEAN.head(90), CLEAN.tail(30)
LINES = till([(number, sku, 1, 2.5) for number in range(20) for sku in "AAB"])


def stored(source, **options):
    return Sales.from_bytes(read_sales(source, **options).to_bytes())


@pytest.mark.parametrize(("frame", "cut"), [(CLEAN, 91), (CLEAN.sort("product"), 40), (LINES, 46)])
def test_two_uploads_give_what_one_would_have_and_a_retry_changes_nothing(frame, cut):
    first = stored(frame[:cut])
    both, whole = extend_sales(first, frame[cut:]), read_sales(frame)
    assert_frame_equal(both.table, whole.table)
    assert both.report.totals == whole.report.totals
    assert first.report.totals.read.rows == cut
    both = Sales.from_bytes(both.to_bytes())
    assert extend_sales(both, frame[cut:]) is both
    assert extend_sales(both, frame[:cut]) is both


def test_a_version_contains_an_earlier_one_unless_a_row_was_replaced():
    costs = [{"sku": "0017", "cost": 1.5}]
    first = stored(EARLY, side=[costs])
    new_product = LATE.with_columns(pl.col("product").replace("017", "000"), rain=1)
    grown = extend_sales(first, new_product, side=[[{"sku": "017", "cost": 780.0}]])
    assert grown.contains(first) and not first.contains(grown)
    assert not extend_sales(first, EARLY.tail(1).with_columns(units=7)).contains(first)
    assert not stored(CLEAN).contains(first)
    twins = LINES.with_columns(pl.col("Date").str.head(10))  # Its first two lines are equal.
    assert not stored(twins[1:]).contains(stored(twins))
    assert extend_sales(stored(LINES), till([(19, "A", 3, 7.5)])).contains(stored(LINES))


def test_a_restated_period_replaces_the_earlier():
    sales = extend_sales(stored(CLEAN), CLEAN.tail(1).with_columns(units=7))
    assert (sales.table.height, sales.table["units"][-1], counted(sales)) == (
        120,
        7,
        {"replaced": 1},
    )
    assert sales.report.totals.used.units == sales.table["units"].sum()


def test_scattered_days_may_be_restated():
    mondays = CLEAN.filter(pl.col("date").dt.weekday() == 1).with_columns(units=7)
    assert counted(extend_sales(stored(CLEAN), mondays)) == {"replaced": 18}


def test_a_retry_is_known_though_the_history_has_changed_how_it_reads():
    first = till([(n, "A", 1, price) for n in range(10) for price in (1.0, 1.0, 7.0)])
    dearer = till([(n, "A", 1, 0.8) for n in range(10, 60)])
    sales = extend_sales(stored(first), dearer)
    assert extend_sales(sales, first) is sales


def test_later_lines_add_unless_they_restate():
    more = till([(19, "A", 3, 7.5)])
    added, restated = (
        extend_sales(stored(LINES), more, restate=restate) for restate in (False, True)
    )
    assert (of(added, "A")["units"][-1], of(added, "B")["units"][-1]) == (5, 1)
    assert (of(restated, "A")["units"][-1], of(restated, "B")["units"][-1]) == (3, 0)
    assert extend_sales(restated, more, restate=True) is restated


def trading(products, seed=0):
    """Twenty days of a till, with times and receipts."""
    rng = np.random.default_rng(seed)
    minutes = np.sort(rng.integers(0, 20 * 600, 1200))
    return pl.DataFrame(
        {
            "Date": [f"{day(m // 600)} {8 + m % 600 // 60:02}:{m % 60:02}:00" for m in minutes],
            "Receipt": [f"#{5000 * seed + at // 2}" for at in range(len(minutes))],
            "SKU": rng.integers(0, products, len(minutes)).astype(str),
            "Qty": rng.geometric(0.7, len(minutes)),
            "Price": 2.5,
        }
    )


WHEN = pl.col("Date")
EXPORTS = {
    "times": lambda rows: rows.drop("Receipt"),
    "a time column": lambda rows: rows.drop("Receipt").with_columns(
        WHEN.str.head(10), Time=WHEN.str.tail(8)
    ),
    "receipts": lambda rows: rows.with_columns(WHEN.str.head(10)),
    "dates alone": lambda rows: rows.drop("Receipt").with_columns(WHEN.str.head(10)),
}
OVERLAPS = {
    "whole days": ("2024-01-18", WHEN >= "2024-01-16"),
    "a day that was cut short": ("2024-01-17 12", WHEN >= "2024-01-17"),
    "days well within": ("2024-01-21", WHEN.is_between(pl.lit("2024-01-03"), pl.lit("2024-01-06"))),
    "some products": ("2024-01-18", (WHEN >= "2024-01-16") & (pl.col("SKU") < "2")),
}


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
@pytest.mark.parametrize(("until", "again"), OVERLAPS.values(), ids=OVERLAPS)
def test_exports_that_overlap_are_refused(export, until, again):
    lines = trading(products=4)
    first = stored(export(lines.filter(until > WHEN)), grain="lines")
    with pytest.raises(InputError, match=r"overlap.*`restate`.*`add`"):
        extend_sales(first, export(lines.filter(again)))


def test_an_overlap_is_settled_either_way_and_once():
    lines = trading(products=4)
    early, late = lines.filter(WHEN < "2024-01-18"), lines.filter(WHEN >= "2024-01-16")
    first = stored(early)
    assert_frame_equal(extend_sales(first, late, restate=True).table, read_sales(lines).table)
    added = extend_sales(first, late, add=True)
    assert added.table["units"].sum() == early["Qty"].sum() + late["Qty"].sum()
    assert extend_sales(added, late, add=True) is added
    assert extend_sales(added, late) is added
    with pytest.raises(InputError, match="overlap"):
        extend_sales(added, lines.filter(WHEN >= "2024-01-19"))
    with pytest.raises(InputError, match="only one"):
        extend_sales(first, late, add=True, restate=True)


def test_an_overlap_is_known_in_another_order_spelling_and_price():
    lines = trading(products=4).drop("Receipt")
    saved = lines.filter(WHEN >= "2024-01-16").with_columns(
        WHEN.str.to_datetime().dt.strftime("%-m/%-d/%Y %-I:%M %p"), Price=2.6
    )
    with pytest.raises(InputError, match="overlap"):
        extend_sales(stored(lines.filter(WHEN < "2024-01-18")), saved.reverse())


@pytest.mark.parametrize(
    ("export", "products"),
    [("times", 2), ("a time column", 2), ("receipts", 2), ("dates alone", 40)],
)
def test_the_afternoon_and_a_second_till_add_to_their_days(export, products):
    lines, other, export = trading(products), trading(products, seed=1), EXPORTS[export]
    sales = stored(export(lines.filter(WHEN < "2024-01-20 12")), grain="lines")
    for more in (lines.filter(WHEN >= "2024-01-20 12"), other):
        sales = extend_sales(sales, export(more))
    assert sales.table["units"].sum() == lines["Qty"].sum() + other["Qty"].sum()


def test_the_same_goods_at_another_time_are_no_retry():
    once = extend_sales(stored(LINES), till([(19, "A", 1, 2.5)]))
    twice = extend_sales(
        once, till([(19, "A", 1, 2.5)]).with_columns(pl.col("Date").str.replace("09:", "10:"))
    )
    assert of(twice, "A")["units"][-1] == 4


def test_the_mapping_the_date_order_and_the_side_tables_are_inherited():
    def export(rows):
        return (
            rows.drop("cost")
            .with_columns(pl.col("date").dt.strftime("%d/%m/%Y"))
            .rename({"price": "VK"})
        )

    costs = [{"sku": "0017", "cost": 1.1, "category": "tea"}]
    sales = extend_sales(
        stored(export(EARLY), columns={"price": "VK"}, side=[costs]), export(CLEAN[93:96])
    )
    assert (sales.report.end, sales.shelf["cost"][0], sales.products["category"][0]) == (
        day(31),
        1.1,
        "tea",
    )
    dearer = extend_sales(sales, export(CLEAN[93:96]), side=[[{"sku": "0017", "cost": 1.3}]])
    assert (dearer.shelf["cost"][0], dearer.table.height) == (1.3, sales.table.height)


def test_a_short_upload_is_read_as_the_long_one_was():
    frame = history([2.0] * 71, units=[3, 4, 5, 6, 7] * 14 + [4]).with_columns(
        COGS=pl.col("units") * 1.2, remark=pl.format("note {}", "date")
    )
    sales = extend_sales(stored(frame.head(70)), frame.tail(1))
    assert (sales.shelf["cost"][0], "remark" in sales.ledger.records) == (1.2, False)


def test_codes_that_lost_their_zeros_are_no_new_products():
    first, later = stored(history([2.0] * 20, product="0017")), history([2.0] * 27, product="17")
    with pytest.raises(InputError, match="17 where the history has 0017"):
        extend_sales(first, later.tail(7))
    both = pl.concat([later.tail(7), history([2.0] * 27, product="0017").tail(7)])
    assert extend_sales(first, both).products.height == 2


def test_an_upload_in_cents_is_caught_against_the_history():
    with pytest.raises(InputError, match="usual price"):
        extend_sales(stored(EARLY), LATE.with_columns(pl.col("price") * 100))
    with pytest.raises(InputError, match="usual price"):
        extend_sales(stored(CLEAN.head(30)), CLEAN.tail(90).with_columns(pl.col("price") * 100))


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        (history([2.0] * 90).tail(10), "a row a week"),
        (history([2.0] * 3).with_columns(date=pl.Series([11, 12, 13])), "another kind"),
        (history([2.0] * 12, every=7).with_columns(store=pl.lit("x")), "names stores"),
    ],
)
def test_an_upload_of_another_shape_is_refused(later, cause):
    with pytest.raises(InputError, match=cause):
        extend_sales(stored(history([2.0] * 10, every=7)), later)
