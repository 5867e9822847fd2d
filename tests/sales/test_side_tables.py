import polars as pl
import pytest

from pricerung import InputError, read_sales
from pricerung.sales.options import SideTable
from tests.sales.samples import clean, counted, day, history, of

BARE = clean().drop("cost", "temperature")
PRODUCTS = b"Code,Category,Unit Cost,Brand\n0017,Tea,1.5,X\n017,Machines,800,Y\n999,Other,1,Z\n"


def test_products_with_category_and_cost():
    sales = read_sales(BARE, side=[SideTable(PRODUCTS, {"product": "code"})])
    assert sales.products["category"].to_list() == ["Tea", "Machines", None]
    assert sales.shelf["cost"].to_list() == [1.5, 800, None]
    assert "No cost for Café crème." in sales.report.warnings
    assert sales.factors == []


def test_costs_that_differ_from_the_sales_own_are_refused_until_one_is_ignored():
    same, dearer = ([{"sku": "0017", "cost": cost}] for cost in (1.5, 1.8))
    assert read_sales(clean(), side=[same]).shelf["cost"][0] == 1.5
    with pytest.raises(InputError, match=r"0017 a cost of 1.8, and the sales give 1.5"):
        read_sales(clean(), side=[dearer])
    assert read_sales(clean(), columns={"ignore": "cost"}, side=[dearer]).shelf["cost"][0] == 1.8


def test_factors_by_date_with_a_day_given_twice():
    rows = [f"{day(n).month}/{day(n).day}/24,{'Fair' if n == 3 else 'NULL'},{n}" for n in range(60)]
    text = "\n".join(["CALENDAR_DATE,HOLIDAY,TEMP", *rows, "1/6/24,NULL,99"]).encode()
    sales = read_sales(BARE, side=[text])
    assert of(sales, "017").select("HOLIDAY", "TEMP")[3:6].rows() == [
        ("Fair", 3),
        (None, 4),
        (None, None),
    ]
    assert (sales.table.height, counted(sales)) == (BARE.height, {"side-conflict": 2})


def test_daily_factors_are_averaged_over_weekly_sales():
    weather = pl.DataFrame({"date": [day(n) for n in range(70)], "warmth": range(70)})
    sales = read_sales(history([2.0] * 10, every=7), side=[weather])
    assert sales.table["warmth"][:3].to_list() == [3, 10, 17]
    ending = history([2.0] * 10, every=7).rename({"date": "Week ending"})
    assert read_sales(ending, side=[weather]).table["warmth"][:3].to_list() == [0, 4, 11]


def test_a_calendar_may_use_the_headers_of_sales():
    days = [
        {"date": day(n), "Description": "Fair" if n == 3 else None, "Volume": n} for n in range(40)
    ]
    assert [factor.name for factor in read_sales(BARE, side=[days]).factors] == [
        "Description",
        "Volume",
    ]


def test_a_promotion_calendar_marks_deals():
    deals = [{"date": day(19), "product": "A", "promo": "yes"}]
    sales = read_sales(history([2.49] * 19 + [2.39]), side=[deals])
    assert (sales.shelf["current_price"][0], sales.table["promo"].sum()) == (2.49, 1)


def test_a_dated_cost_holds_until_the_next():
    costs = [
        {"date": day(-30), "sku": "A", "cost": 1.0},
        {"date": day(10), "sku": "A", "cost": 1.2},
    ]
    sales = read_sales(history([2.0] * 6 + [2.1] * 4, every=7), side=[costs])
    assert sales.table["cost"].to_list() == [1.0] + [1.2] * 9


@pytest.mark.parametrize(
    ("side", "cause"),
    [
        (PRODUCTS, "no date, store or product"),
        (b"sku,cost\n17,1.5\n", "None of its products"),
        (b"week,rain\n1,0\n2,1\n", "period numbers"),
        (b"sku,cost\n0017,-1.5\n", "Row 2.*negative"),
    ],
)
def test_a_side_table_that_does_not_fit_is_named(side, cause):
    with pytest.raises(InputError, match=f"Side table 1: .*{cause}"):
        read_sales(BARE, side=[side])
