"""The current price is the latest regular one, and the current cost goes with it."""

import numpy as np
import polars as pl
import pytest

from pricerung import read_sales
from tests.sales.samples import history

# Weekly: a rise from 2.49 to 2.69, and a deal every sixth week, the last week among them.
REGULAR = np.repeat([2.49, 2.69], [26, 22])
DEAL = np.arange(48) % 6 == 5


def shelf(frame, **options):
    sales = read_sales(frame, **options)
    return sales.shelf.select("current_price", "lowest_seen", "highest_seen").row(0)


@pytest.mark.parametrize("marked", [True, False])
def test_last_weeks_deal_is_not_the_current_price_nor_its_cost_the_current_cost(marked):
    cost = np.where(DEAL, 1.0, 1.4 + np.arange(48) / 1000)
    frame = history(np.where(DEAL, 1.99, REGULAR), every=7, cost=cost, deal=DEAL & marked)
    sales = read_sales(frame)
    assert sales.table["regular_price"].to_list() == REGULAR.tolist()
    assert sales.shelf.row(0)[2:6] == (2.69, 1.446, 2.49, 2.69)
    assert any("looks like a deal" in warning for warning in sales.report.warnings) != marked


@pytest.mark.parametrize(
    ("prices", "expected"),
    [
        ([2.49] * 30 + [1.99], (2.49, 2.49, 2.49)),
        ([1.99] * 2 + [2.49] * 30, (2.49, 2.49, 2.49)),
        ([2.49] * 30 + [1.99] * 6, (1.99, 1.99, 2.49)),
        ([2.49] * 30 + [2.39], (2.39, 2.39, 2.49)),
        ([2.49] * 30 + [2.19], (2.19, 2.19, 2.49)),
        (([2.49] * 9 + [2.19]) * 4, (2.49, 2.49, 2.49)),
        ([2.49] * 30 + [2.99], (2.99, 2.49, 2.99)),
        ([2.49] * 20 + [1.99, 1.79] + [2.39] * 10, (2.39, 2.39, 2.49)),
        ([4.0] * 9 + [3.5] * 9 + [3.0] * 9 + [2.5] * 2, (2.5, 2.5, 4.0)),
    ],
    ids=[
        "first deal",
        "opens on a deal",
        "lasting cut",
        "small cut",
        "first cut",
        "cut like earlier deals",
        "rise",
        "deal then cut",
        "markdowns",
    ],
)
def test_with_no_marks_a_deal_is_told_by_its_shape(prices, expected):
    assert shelf(history(prices, every=7)) == expected


@pytest.mark.parametrize("hold", [1, 7, 14])
@pytest.mark.parametrize("rungs", [5, 9, 60])
def test_prices_that_simply_move_are_all_regular(hold, rungs):
    rng = np.random.default_rng(hold * rungs)
    ladder = np.linspace(2.0, 3.0, rungs).round(2)
    frame = pl.concat(
        history(np.repeat(rng.choice(ladder, 728 // hold), hold), product=f"{number:02}")
        for number in range(40)
    )
    seen = frame.group_by("product", maintain_order=True).agg(
        last=pl.col("price").last(), low=pl.col("price").min()
    )
    found = read_sales(frame).shelf
    assert (found["current_price"] == seen["last"]).mean() >= 0.95
    assert (found["lowest_seen"] == seen["low"]).mean() >= 0.95


def test_daily_prices_with_marked_deals():
    regular = np.random.default_rng(0).uniform(2.7, 3.3, 100).round(2)
    deal = np.arange(100) % 7 < 2
    frame = history(np.where(deal, regular * 0.8, regular), promo=deal)
    assert shelf(frame) == (regular[97], regular[~deal].min(), regular[~deal].max())


def test_a_week_that_is_part_deal_is_no_regular_price():
    frame = history([2.69] * 20 + [2.3927, 2.19], every=7, deal=[0] * 21 + [1])
    assert shelf(frame) == (2.69, 2.69, 2.69)


def test_a_deal_that_was_not_marked_among_those_that_were():
    frame = history(
        [2.89] * 20 + [1.99, 2.89, 2.89, 1.67, 1.55, 1.97],
        every=7,
        deal=[0] * 20 + [1, 0, 0, 0, 0, 1],
    )
    assert shelf(frame)[0] == 2.89


def test_a_cut_that_held_stands_behind_later_deals():
    frame = history([4.55] * 20 + [3.79] * 3 + [3.49] * 2, every=7, deal=[0] * 23 + [1] * 2)
    assert shelf(frame)[0] == 3.79


def test_a_display_at_a_higher_price_shows_a_rise():
    assert shelf(history([2.49] * 20 + [2.79] * 2, every=7, display=[0] * 20 + [1] * 2))[0] == 2.79


def test_a_promotion_that_never_ends_is_the_regular_price():
    assert shelf(history([2.49] * 20 + [1.99] * 26, every=7, promo=[0] * 20 + [1] * 26))[0] == 1.99
    assert shelf(history([2.49] * 5 + [1.99] * 5, every=7, promo=[1] * 10))[0] == 1.99


def test_a_column_of_regular_prices_is_believed():
    assert shelf(history([1.99] * 20, base_price=[2.49] * 10 + [2.59] * 10)) == (2.59, 2.49, 2.59)


def test_the_current_price_is_in_the_currencys_unit():
    assert shelf(history(np.linspace(2.50123, 2.57846, 20))) == (2.58, 2.5, 2.58)


def test_a_zero_after_a_deal_is_at_the_regular_price():
    frame = history(
        [2.49] * 10 + [1.99] * 3 + [2.49] * 10, units=1, promo=[0] * 10 + [1] * 3 + [0] * 10
    )
    sales = read_sales(frame.filter(~pl.int_range(pl.len()).is_in([11, 13])))
    assert sales.table.select("units", "price", "promo")[11:14].rows() == [
        (0, 1.99, 1),
        (1, 1.99, 1),
        (0, 2.49, 0),
    ]


def test_a_flag_under_any_header_is_a_promotion_if_it_marks_price_cuts():
    rng = np.random.default_rng(0)
    deals, others = rng.random((2, 3, 80)) < 0.2
    deals[:, -1] = True
    frame = pl.concat(
        history(np.where(deal, 2.29, 2.49), product=name, leaflet=deal, sampled=other)
        for name, deal, other in zip("ABC", deals, others, strict=True)
    )
    sales = read_sales(frame)
    assert [factor.name for factor in sales.factors if factor.promotion] == ["leaflet"]
    assert [use.column for use in sales.report.columns if use.role == "promo"] == ["leaflet"]
    assert sales.shelf["current_price"].to_list() == [2.49] * 3
    declared = read_sales(frame, columns={"factors": ["leaflet"]})
    assert not any(factor.promotion for factor in declared.factors)
