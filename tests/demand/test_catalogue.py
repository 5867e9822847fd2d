"""Shops of several categories, and those too large for one fit."""

import numpy as np
import pytest

import pricerung
from pricerung import DemandModel, fit
from pricerung.demand.fitting import fit_part, merge, split
from pricerung.demand.options import FitOptions
from pricerung.sales.history import Sales
from tests.demand.known import Known, elasticities
from tests.demand.test_causes import add_traffic
from tests.demand.test_fitting import units


def categories(count, size):
    return np.repeat(list("abcd"[:count]), size)[None]


@pytest.mark.parametrize(("size", "fits"), [(4, 1), (32, 2)])
def test_a_substitute_in_another_category_is_seen(size, fits):
    shop = Known(2 * size, cross=0)
    shop.elasticities[0, -1] = shop.elasticities[-2, 1] = 0.6
    model = fit(shop.table(category=categories(2, size)), link="log")
    assert len(model.discovery) == fits
    assert elasticities(model) == pytest.approx(shop.elasticities, abs=0.3)
    assert [product.product for product in model.products] == shop.names
    assert sorted(errors.product for errors in model.backtest.products) == shop.names
    assert not model.summary().held


@pytest.mark.parametrize("counted", [True, False])
def test_traffic_that_one_category_draws_lifts_another_once(counted):
    shop = Known(64, cross=0)
    visitors, truth = add_traffic(shop)
    table = shop.table(visitors=visitors, category=categories(2, 32))
    model = fit(table if counted else table.drop("visitors"), link="log")
    assert len(model.discovery) == 2
    for half in (slice(3, 32), slice(32, 64)):
        found = elasticities(model)[half, :3].mean(axis=0)
        assert found == pytest.approx(truth[half, :3].mean(axis=0), abs=0.08)


@pytest.mark.parametrize("hidden", [[], ["heat"]])
def test_weather_that_moves_all_prices_and_sales_brings_no_guests(hidden):
    shop = Known(64, cross=0, spell=7)
    heat = shop.rng.normal(0, 1, 365)
    shop.logs += 0.05 * heat[:, None]
    shop.lift += heat[:, None] * shop.rng.normal(0, 0.1, 64)
    table = shop.table(heat=heat, category=categories(2, 32)).drop(hidden)
    parts = split(pricerung.read_sales(table), FitOptions())
    assert len(parts) == 2
    assert sum(part.products.height for part in parts) <= 65


def test_a_category_of_noise_is_held_beside_one_that_answers_to_prices():
    shop = Known(12, cross=0)
    shop.elasticities[6:] = 0
    held = fit(shop.table(category=categories(2, 6))).summary().held
    assert sorted(held) == shop.names[6:]


def test_parts_travel_as_bytes_and_an_export_imports_to_the_same_forecasts():
    shop = pricerung.simulate("traffic", products=64, categories=2, days=120)
    sales, options = pricerung.read_sales(shop.history), FitOptions(link="identity")
    parts = [fit_part(Sales.from_bytes(part.to_bytes()), options) for part in split(sales, options)]
    joined = merge([DemandModel.model_validate_json(part.model_dump_json()) for part in parts])
    imported = DemandModel.model_validate_json(joined.model_dump_json())
    assert len(parts) == 2
    assert imported.forecast(shop.holdout) == fit(sales, link="identity").forecast(shop.holdout)


def test_one_group_that_misjudges_the_weather_is_outvoted():
    shop = Known(93, days=150, cross=0)
    heat = shop.rng.normal(20, 4, 150)
    shop.lift[:, 80:] += 0.03 * (heat[:, None] - 20)
    sales = pricerung.read_sales(shop.table(heat=heat, category=categories(3, 31)))
    first, *others = split(sales, FitOptions())
    right = [fit_part(part, FitOptions(link="log")) for part in others]
    asked = [{"product": "P090", "price": 2, "heat": value} for value in (15, 25)]
    for role in ("mediator", "result"):
        wrong = fit_part(first, FitOptions(link="log", roles={"heat": role}))
        cool, hot = units(merge([wrong, *right]), asked)
        assert np.log(hot / cool) == pytest.approx(0.3, abs=0.05)


def test_a_catalogue_with_no_categories_is_grouped_by_its_cross_effects():
    shop = Known(170, days=200, cross=0)
    pairs = shop.rng.permutation(170).reshape(-1, 2)
    shop.elasticities[pairs[:, 0], pairs[:, 1]] = 0.8
    parts = split(pricerung.read_sales(shop.table()), FitOptions())
    part_of = {name: k for k, part in enumerate(parts) for name in members(part)}
    assert len(parts) > 1
    assert len(part_of) == 170
    assert all(part_of[shop.names[a]] == part_of[shop.names[b]] for a, b in pairs)


def members(part):
    return [entry.product for entry in part.report.evidence]
