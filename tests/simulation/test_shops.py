import numpy as np
import polars as pl
import pytest

from pricerung import InputError, simulate
from pricerung.simulation.shops import WEI_SETTINGS


def wide(table, column, count):
    return table[column].to_numpy().reshape(-1, count).astype(float)


@pytest.mark.parametrize("kind", ["wei", "traffic", "shock", "halo", "counts", "leak", "demo"])
def test_a_long_history_shows_the_true_total_elasticities(kind):
    shop = simulate(kind, products=12, days=30_000, noise="gaussian", seed=3)
    truth, history = shop.truth, shop.history
    relative = wide(history, "price", 12) / truth.current_prices
    units = wide(history, "units", 12)
    controls = [wide(history, name, 12)[:, :1] for name in shop.future.columns[1:]]
    if "promo" in history.columns:
        controls.append(wide(history, "promo", 12))
    curves = [np.log(relative)] + ([] if truth.log_link else [np.log(relative) ** 2])
    design = np.hstack([*curves, *controls, np.ones((len(units), 1))])
    usual = truth.current_units / shop.future.height
    target = np.log(units + 0.5) if truth.log_link else units / usual
    slopes = np.linalg.lstsq(design, target)[0][:12].T

    stated = truth.elasticities
    expected = [[stated.get((a, b), 0) for b in truth.products] for a in truth.products]
    assert slopes == pytest.approx(np.array(expected), abs=0.09)


@pytest.mark.parametrize("kind", ["wei", "traffic", "shock", "halo", "counts", "demo"])
def test_the_truth_is_the_mean_of_what_the_stores_sell(kind):
    shops = (simulate(kind, products=12, stores=4000, days=2, horizon=1, seed=s) for s in range(99))
    shop = next(s for s in shops if "promo" not in s.holdout or s.holdout["promo"].sum() == 0)
    sold = wide(shop.holdout, "units", 12).sum(axis=0)
    prices = shop.holdout["price"][:12].to_numpy()
    assert sold == pytest.approx(shop.truth.units(prices), rel=0.025)


def test_the_history_ends_at_the_current_prices():
    shop = simulate("counts", products=7, categories=3, stores=2, days=50)
    last = shop.history.filter(pl.col("date") == pl.col("date").max(), store="Store 1")
    assert shop.history.height == 7 * 2 * 50
    assert last["price"].to_list() == shop.truth.current_prices.tolist()
    assert last["promo"].sum() == 0
    assert shop.future["date"].min() > shop.history["date"].max()


def test_names_are_unique_and_cross_effects_stay_in_their_category():
    shop = simulate(products=900, categories=20, days=2)
    category = dict(shop.history.select("product", "category").iter_rows())
    assert len(category) == 900
    assert len(set(category.values())) == 20
    assert all(category[a] == category[b] for a, b in shop.truth.elasticities)


def test_a_seed_fixes_the_shop():
    assert simulate(seed=1).history.equals(simulate(seed=1).history)
    assert not simulate(seed=1).history.equals(simulate(seed=2).history)


def test_only_weis_complex_settings_have_prices_that_follow_prices():
    assert len(WEI_SETTINGS) == 16
    for setting in WEI_SETTINGS:
        edges = simulate("wei", **setting).truth.edges
        follow = any(a.startswith("price:") and b.startswith("price:") for a, b in edges)
        assert follow == (setting["structure"] == "complex")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shop": "mall"}, "shop"),
        ({"products": 3, "categories": 4}, "more categories"),
        ({"shop": "demo", "products": 50}, "own 12"),
        ({"products": 100_000, "stores": 100}, "limit"),
    ],
)
def test_impossible_shops_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        simulate(**options)
