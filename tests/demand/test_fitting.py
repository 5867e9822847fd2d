import datetime

import numpy as np
import polars as pl
import pytest

import pricerung
from pricerung import DemandModel, fit
from tests.demand.known import START, Known, elasticities

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def units(model, records):
    return np.array([record.units for record in model.forecast(records).records])


def test_the_backtest_picks_the_link_that_made_the_data():
    shop = Known()
    assert fit(shop.table()).summary().links == {"log": 6}
    straight = 200 + 100 * (shop.prices - 2) @ shop.elasticities.T + 100 * shop.noise
    assert fit(shop.table(units=straight)).summary().links == {"identity": 6}


def test_each_price_shape_is_recovered():
    shop = Known(3)
    p = shop.prices.T
    sold = np.array([700 - 250 * p[0], 550 - 500 * np.log(p[1]), 1000 / p[2] - 300]).T
    model = fit(shop.table(units=sold + 5 * shop.noise), link="identity")
    records = [{"product": name, "price": 2.35} for name in shop.names]
    expected = [700 - 250 * 2.35, 550 - 500 * np.log(2.35), 1000 / 2.35 - 300]
    assert units(model, records) == pytest.approx(expected, abs=1)


def test_counts_with_zeros_give_the_elasticity_and_the_mean():
    shop = Known(8, days=700)
    table = shop.table(units=shop.rng.poisson(shop.mean / 150))
    model = fit(table)
    assert abs(np.diag(elasticities(model) - shop.elasticities).mean()) < 0.25
    assert units(model, table).mean() == pytest.approx(shop.mean.mean() / 150, rel=0.04)


def test_a_product_that_sold_twice_is_not_forecast_to_sell_much():
    shop = Known(12)
    table = shop.table(
        units=shop.rng.poisson(0.01, (365, 12)) + (np.arange(365) % 364 == 0)[:, None]
    )
    response = fit(table).response()
    assert response.units(response.current_prices).max() < 3


def test_skewed_noise_sharpens_slopes_and_forecasts_are_still_means():
    shop = Known(16)
    mean = 200 + 200 * shop.logs @ shop.elasticities.T
    table = shop.table(units=mean + 30 * (shop.rng.exponential(size=mean.shape) - 1))
    model = fit(table)
    assert units(model, table).mean() == pytest.approx(
        mean.mean(), rel=0.01
    )  # the median is 5% less
    errors = (elasticities(model) - shop.elasticities)[shop.elasticities != 0]
    assert np.median(abs(errors)) < 0.035  # least squares has 0.054


def test_intervals_cover_about_nine_times_in_ten():
    own, sold = [], []
    for seed in range(6):
        shop = Known(12, days=300, seed=seed)
        table = shop.table()
        model = fit(table.head(12 * 250), link="log")
        found = [e for e in model.elasticities().items if e.product == e.price_of]
        own += [e.low < t < e.high for e, t in zip(found, np.diag(shop.elasticities), strict=True)]
        later = table.tail(12 * 50)
        forecasts = model.forecast(later).records
        sold += [f.low <= y <= f.high for f, y in zip(forecasts, later["units"], strict=True)]
    assert 0.8 <= np.mean(own) <= 0.97
    assert 0.87 <= np.mean(sold) <= 0.93


def test_the_calendar_and_categorical_factors_need_no_columns_made():
    shop = Known(4, days=730)
    dates = [START + datetime.timedelta(day) for day in range(730)]
    sky = shop.rng.choice(["clear", "rain", "snow"], 730)
    effects = [
        0.3 * (d.weekday() == 5)
        + 0.2 * np.cos(2 * np.pi * d.timetuple().tm_yday / 365.25)
        - 0.7 * ((d.month, d.day) in [(12, 25), (7, 4), (1, 1), (11, 11), (6, 19)])
        for d in dates
    ]
    shop.lift += (effects - 0.4 * (sky == "snow"))[:, None]
    model = fit(shop.table(sky=sky), country="US")

    def log_units(date, sky="clear"):
        return np.log(units(model, [{"date": date, "product": "P000", "price": 2, "sky": sky}])[0])

    wednesday = log_units("2025-01-08")
    assert log_units("2025-01-11") - wednesday == pytest.approx(0.3, abs=0.05)
    assert log_units("2025-07-09") - wednesday == pytest.approx(-0.4, abs=0.08)
    assert log_units("2025-01-08", "snow") - wednesday == pytest.approx(-0.4, abs=0.05)
    assert log_units("2025-12-25") - log_units("2025-12-18") < -0.2


def test_a_factor_not_given_is_as_usual_for_the_season():
    shop = Known(3, days=730)
    heat = 15 - 10 * np.cos(2 * np.pi * np.arange(730) / 365) + shop.rng.normal(0, 3, 730)
    shop.lift += 0.03 * (heat[:, None] - 15)
    model = fit(shop.table(heat=heat))
    july = {"date": "2025-07-02", "product": "P000", "price": 2}
    usual, stated = (units(model, [july | more])[0] for more in ({}, {"heat": 25}))
    assert usual == pytest.approx(stated, rel=0.06)
    assert units(model, [july | {"heat": 1000}]) == units(model, [july | {"heat": heat.max()}])


def test_stores_keep_their_own_levels_and_price_sensitivity():
    shop, tables = Known(4), []
    for store, size, slope in (("x", 0.3, 0.6), ("y", 1, 0), ("z", 3, -0.6)):
        shop.noise = shop.rng.normal(0, 0.12, (365, 4))
        shop.lift = np.log(size) + slope * shop.logs
        tables.append(shop.table(store=store))
    model = fit(pl.concat(tables))
    asked = [{"product": name, "price": 2} for name in shop.names]
    by_store = [units(model, [r | {"store": store} for r in asked]) for store in "xyz"]
    assert np.mean(by_store, axis=1) == pytest.approx([60, 200, 600], rel=0.04)
    assert units(model, asked) == pytest.approx(np.sum(by_store, axis=0))
    gap = np.diag(elasticities(model, ["x"]) - elasticities(model, ["z"]))
    assert gap == pytest.approx([1.2] * 4, abs=0.3)


def test_stores_that_share_prices_and_luck_are_not_more_evidence():
    shop = Known(3)
    chain = pl.concat([shop.table(store=f"s{n}") for n in range(16)])
    one, many = (
        np.mean(
            [
                e.high - e.low
                for e in fit(t, link="log").elasticities().items
                if e.product == e.price_of
            ]
        )
        for t in (shop.table(), chain)
    )
    assert many > 0.65 * one  # and not a quarter


def test_thin_evidence_holds_ties_or_shrinks():
    shop = Known(10, cross=0)
    shop.logs[:, 0] = 0
    shop.elasticities[1, 1] = 1
    shop.logs[:, 3] = shop.logs[:, 2]
    shop.logs[:, 4] = np.where(np.arange(365) % 90 == 7, 0.04, 0)
    model = fit(shop.table())
    held = model.summary().held
    assert "never" in held["P000"]
    assert "more when dearer" in held["P001"]
    assert model.tied == [["P002", "P003"]]
    assert elasticities(model)[4, 4] == pytest.approx(-2.4, abs=1)
    assert [e.product for e in model.elasticities().items if not e.measured] == ["P000"]
    prices = {line.product: line for line in pricerung.optimize(model).prices}
    assert prices["P000"].change == prices["P001"].change == 0


def test_prices_that_changed_a_few_times_together_are_not_set_against_each_other():
    shop = Known(3, days=720, cross=0)
    shop.logs = np.repeat(shop.logs[:8, :1] + 0.3 * shop.logs[8:16], 90, axis=0)
    shop.lift += np.repeat(shop.rng.normal(0, 0.05, (8, 3)), 90, axis=0)
    found = elasticities(fit(shop.table()))
    assert found == pytest.approx(shop.elasticities, abs=0.6)
    assert np.count_nonzero(found) == 3


def test_a_model_no_better_than_naive_says_so_and_is_cautious():
    shop = Known(4, days=200, cross=0)
    shop.elasticities *= 0.8
    shop.lift[-40:] -= 2 * shop.logs[-40:] @ shop.elasticities  # what was learnt stops holding
    model = fit(shop.table())
    assert not model.backtest.beats_naive
    assert "naive" in model.warnings[0]
    assert max(abs(line.change) for line in pricerung.optimize(model).prices) <= 0.05


def test_the_backtest_sees_nothing_of_its_own_periods():
    shop = Known(3)
    first = fit(shop.table(), link="log").backtest
    shop.lift[-10:] += 0.7
    second = fit(shop.table(), link="log").backtest
    assert second.series[-1].actual > 1.5 * first.series[-1].actual
    assert second.series[-1].forecast == pytest.approx(first.series[-1].forecast, rel=0.02)
    sold = shop.units[-len(second.series) :].sum()
    assert second.units == sum(point.actual for point in second.series) == sold


@pytest.mark.parametrize(("days", "periods"), [(14, 2), (28, 1)])
def test_rows_several_weeks_apart_get_a_horizon_of_about_four_weeks(days, periods):
    dates = np.datetime64(START) + days * np.arange(60)
    ahead = fit(Known(3, days=60).table(date=dates)).horizon_dates()
    assert ahead == [START + datetime.timedelta(days * (60 + k)) for k in range(periods)]


def awkward(kind):
    shop = Known(*{"short": (3, 8), "wide": (40, 14), "single": (1, 40)}.get(kind, (3, 90)))
    shape = shop.logs.shape
    if kind == "still":
        shop.logs[:] = 0
    if kind == "barely moved":
        shop.logs[:] = 0
        shop.logs[::9] = 0.005
    table = shop.table(
        **{
            "constant": {"units": 5},
            "exact": {"units": 500 - 100 * shop.prices},
            "huge": {
                "units": shop.units * 1e6,
                "price": shop.prices * 1e5,
                "x": shop.noise[::-1] * 1e12,
            },
            "tiny": {"units": shop.units / 1e4},
            "one sale": {"units": (np.arange(shape[0]) == 88)[:, None] * np.array([1, 0, 7])},
            "spike": {"units": np.where(shop.noise > 0.3, 1e6, shop.units)},
            "twin factors": {
                "x": shop.noise[::-1, 0],
                "y": shop.noise[::-1, 0],
                "z": shop.logs[:, -1],
            },
            "many factors": {f"x{n}": shop.rng.normal(size=shape[0]) for n in range(105)},
        }.get(kind, {})
    )
    late = (pl.col("product") != "P001") | (pl.col("date") > START + datetime.timedelta(86))
    return table.filter(late) if kind == "new product" else table


@pytest.mark.parametrize("link", ["identity", "log"])
@pytest.mark.parametrize(
    "kind",
    [
        *("short", "wide", "single", "still", "barely moved", "constant", "exact", "huge", "tiny"),
        *("one sale", "spike", "twin factors", "many factors", "new product"),
    ],
)
def test_an_awkward_history_gives_a_model_that_does_not_explode(kind, link):
    table = awkward(kind)
    model = DemandModel.model_validate_json(fit(table, link=link).model_dump_json())
    for rate in (0.01, 1, 100):
        records = [{"product": p.product, "price": p.price * rate} for p in model.products]
        assert (units(model, records) <= 10 * max(table["units"].max(), 0.1)).all()
    assert all(e.low <= e.elasticity <= e.high for e in model.elasticities().items)


def test_numbers_past_what_a_model_holds_are_refused():
    shop = Known(2, days=40)
    with pytest.raises(pricerung.InputError, match="past what a model can hold"):
        fit(shop.table(price=shop.prices * 1e13))


def test_orange_juice(public_data):
    sales = pricerung.read_sales(public_data / "orange_juice/all_stores.csv.gz")
    model = fit(sales)
    own = [e.elasticity for e in model.elasticities().items if e.product == e.price_of]
    assert -3.6 < np.mean(own) < -2
    assert model.summary().links == {"log": 11}
    assert model.backtest.wape < 0.7 * model.backtest.naive_wape


@pytest.mark.parametrize("spell", [1, 14])
def test_sales_that_are_pure_noise_move_no_price(spell):
    shop = Known(12, spell=spell)
    shop.elasticities *= 0
    assert len(fit(shop.table()).summary().held) == 12


def test_under_the_identity_link_an_elasticity_has_the_doubt_of_the_level_too():
    model = fit(Known(1, days=100).table(), link="identity")
    equation = model.equations[0]
    assert 0.012 < equation.fit_error < 0.04  # noise of 12%, over 100 rows and a few terms
    for term in equation.effects:
        term.error = [1e-9]
    own = model.elasticities().items[0]
    assert own.low / own.elasticity - 1 == pytest.approx(1.645 * equation.fit_error, rel=0.2)


def test_a_line_far_below_zero_has_no_wide_interval():
    model = fit(Known(3).table(), link="identity")
    far = model.forecast([{"product": "P000", "price": 20_000}]).records[0]
    assert far.units == 0
    assert far.high < 100
