"""Shops in which plain regression gives the wrong price effects."""

import numpy as np
import pytest
from scipy.signal import lfilter

from pricerung import InputError, fit
from pricerung.demand.spells import Spells
from tests.demand.known import Known, elasticities


def edges(model):
    return {(edge.source, edge.target) for edge in model.graph().edges}


def add_traffic(shop):
    """The first three prices draw visitors, whom all sales follow. Returns them and the truth."""
    draws = np.where(np.arange(len(shop.names)) < 3, -0.4, 0)
    crowd = np.log(shop.prices / 2) @ draws + shop.rng.normal(0, 0.06, shop.days)
    shop.lift += 0.8 * crowd[:, None]
    return np.rint(1500 * np.exp(crowd)), shop.elasticities + 0.8 * draws


def summed_error(model, truth):
    """The worst error in what one price does to all products together."""
    return abs((elasticities(model) - truth).sum(axis=0)).max()


@pytest.mark.parametrize(
    "options", [{}, {"score": "bic"}, {"search": "triplet"}, {"search": "local"}]
)
def test_the_graph_and_the_elasticities_are_recovered(options):
    shop = Known()
    model = fit(shop.table(), **options)
    pairs = zip(*np.nonzero(shop.elasticities), strict=True)
    true = {(f"price:{shop.names[j]}", f"units:{shop.names[i]}") for i, j in pairs}
    assert true <= edges(model)
    assert len(edges(model) - true) <= 2
    assert elasticities(model) == pytest.approx(shop.elasticities, abs=0.22)


def test_traffic_is_an_effect_of_prices():
    shop = Known(10)
    crowd, truth = add_traffic(shop)
    model = fit(shop.table(crowd=crowd))
    assert model.summary().roles == {"crowd": "mediator"}
    assert summed_error(model, truth) < 0.8
    assert summed_error(fit(shop.table(crowd=crowd), roles={"crowd": "outside"}), truth) > 2.5


def test_traffic_that_nobody_counted_is_still_a_price_effect():
    shop = Known(12)
    assert summed_error(fit(shop.table()), shop.elasticities) < 0.5
    truth = add_traffic(shop)[1]
    assert summed_error(fit(shop.table()), truth) < 1.3  # of 3.8


def test_a_noisy_count_of_visitors_is_not_held_fixed():
    roles = []
    for seed in range(6):
        shop = Known(12, days=104, seed=seed)
        crowd = -0.35 * shop.logs[:, :3].sum(axis=1) + shop.rng.normal(0, 0.2, 104)
        shop.lift += 0.8 * crowd[:, None]
        roles.append(fit(shop.table(door=np.rint(1500 * np.exp(crowd)))).summary().roles["door"])
    assert roles.count("mediator") >= 5


def test_visitors_whom_no_price_draws_stay_outside():
    shop = Known(12)
    crowd = shop.rng.normal(0, 0.08, 365)
    shop.lift += 0.8 * crowd[:, None]
    model = fit(shop.table(visitors=np.rint(1500 * np.exp(crowd))))
    assert model.summary().roles == {"visitors": "outside"}


@pytest.mark.parametrize("sign", [1, -1])
def test_weather_that_moves_prices_and_sales_stays_a_cause(sign):
    shop = Known(10)
    heat = np.convolve(shop.rng.normal(size=400), 0.6 * 0.8 ** np.arange(20))[30:395]
    shop.logs[:, :5] += sign * 0.05 * heat[:, None]
    shop.lift += 0.12 * heat[:, None]
    model = fit(shop.table(heat=20 + 4 * heat))
    assert model.summary().roles == {"heat": "outside"}
    assert summed_error(model, shop.elasticities) < 0.5


@pytest.mark.parametrize("shock", [0, 0.13])
def test_results_of_sales_are_never_causes(shock):
    shop = Known(10)
    shop.lift += shop.rng.normal(0, shock, (365, 1))
    table = shop.table(
        a=shop.units @ shop.rng.uniform(0.2, 0.6, 10) * shop.rng.normal(1, 0.03, 365),
        b=(shop.units * shop.prices).sum(axis=1),
        c=shop.units * shop.rng.normal(0.6, 0.1, (365, 10)),
        d=shop.prices / 0.75,
    )
    model = fit(table)
    assert model.summary().roles == {"a": "result", "b": "result", "c": "result", "d": "unused"}
    assert elasticities(model) == pytest.approx(shop.elasticities, abs=0.25)


def test_a_hidden_shock_makes_no_edges_between_sales():
    shop = Known(12)
    shop.lift += shop.rng.normal(0, 0.25, (365, 1))
    model = fit(shop.table())
    assert model.discovery[0].shocks == 1
    assert not [edge for edge in edges(model) if edge[0].startswith("units:")]
    # With the shock left in the noise the standard error would be 0.15.
    assert (elasticities(model) - shop.elasticities)[shop.elasticities != 0].std() < 0.1


def test_a_halo_has_its_direction_and_a_shared_cause_is_no_halo():
    shop = Known(8)
    truth = shop.elasticities.copy()
    shop.lift[:, 3] += 0.6 * np.log(shop.units[:, 2] / 200)
    truth[3] += 0.6 * truth[2]
    shop.lift[:, 5:7] += shop.rng.normal(0, 0.12, (365, 1))
    model = fit(shop.table())
    assert [e for e in edges(model) if e[0].startswith("units:")] == [("units:P002", "units:P003")]
    assert elasticities(model) == pytest.approx(truth, abs=0.3)


def test_an_instrument_corrects_a_price_set_in_answer_to_demand():
    shop = Known()
    costs = 1.2 * np.exp(shop.logs)
    shop.logs = 0.8 * shop.logs + 0.4 * shop.noise + shop.rng.normal(0, 0.02, (365, 6))
    table = shop.table(cost=costs)
    plain, corrected = (
        np.diag(elasticities(fit(table, instruments=named)) - shop.elasticities).mean()
        for named in ([], ["cost"])
    )
    assert plain > 0.5
    assert abs(corrected) < 0.1
    assert fit(table, instruments=["cost"]).backtest == fit(table).backtest
    assert "barely move" in fit(shop.table(), instruments=["cost"]).warnings[0]


def test_a_promotion_is_told_from_its_price_cut_and_from_its_wake():
    shop = Known(spell=21, days=500)
    deal = shop.rng.random((500, 6)) < 0.1
    deal[-10:] = False
    shop.logs += deal * np.log(shop.rng.choice([0.7, 0.8, 0.9], deal.shape))
    shop.lift += 0.4 * deal - 0.25 * np.roll(deal, 1, axis=0)
    model = fit(shop.table(promo=deal * 1))
    assert np.diag(elasticities(model)) == pytest.approx(np.diag(shop.elasticities), abs=0.2)
    price = model.products[0].price
    records = [
        {"date": f"2024-06-0{day}", "product": "P000", "price": price, "promo": day == 2}
        for day in (1, 2, 3, 4)
    ]
    units = np.log([record.units for record in model.forecast(records).records])
    assert units[1:] - units[0] == pytest.approx([0.4, -0.25, 0], abs=0.07)


@pytest.mark.parametrize("lift", [0.3, 0])
def test_a_deal_that_no_column_marks_is_told_from_its_price_cut(lift):
    shop = Known(8, days=728, spell=56, cross=0)
    deals = (shop.rng.random((104, 8)) < 0.12).repeat(7, axis=0)
    shop.logs += np.log(0.75) * deals
    shop.lift += lift * deals
    model = fit(shop.table(), link="log")
    assert np.diag(elasticities(model) - shop.elasticities).mean() == pytest.approx(0, abs=0.08)
    deal = {"product": "P000", "price": 1.4}
    as_deal, as_regular = model.forecast([deal, deal | {"promotion.unmarked": 0}]).records
    assert np.log(as_deal.units / as_regular.units) == pytest.approx(lift, abs=0.06)


def test_a_rivals_display_is_not_credited_to_its_price_cut():
    shop = Known(4, days=730, cross=0)
    deals = shop.rng.random(shop.logs.shape) < 0.2
    shop.logs += np.log(0.75) * deals
    shop.lift += 0.3 * deals - 0.15 * (deals.sum(axis=1, keepdims=True) - deals)
    model = fit(shop.table(promo=deals * 1), link="log")
    assert abs(elasticities(model) - shop.elasticities).max() < 0.15

    records = [{"product": name, "price": 2} for name in ("P000", "P001")]
    plain, beside = (model.forecast([records[0], records[1] | {"promo": on}]) for on in (0, 1))
    lost = np.log(beside.records[0].units / plain.records[0].units)
    assert lost == pytest.approx(-0.15, abs=0.03)
    plain, beside = (model.response({"factors": {"promo": {"P001": on}}}) for on in (0, 1))
    assert (beside.level - plain.level)[0] == pytest.approx(lost, abs=0.01)


def test_prior_knowledge_is_kept():
    shop = Known(cross=0.6)
    required = [("price:P004", "units:P000"), ("units:P001", "units:P005")]
    table = shop.table(category=np.array([list("aaabbb")]))
    model = fit(table, required=required, forbidden=[("price:P001", "units:P000")])
    assert set(required) <= edges(model)
    assert elasticities(model)[0, 1] == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"required": [("price:Z", "units:P000")]}, "product 'Z'"),
        ({"required": [("units:P000", "price:P001")]}, "prices are set"),
        ({"required": [("units:P000", "units:P001"), ("units:P001", "units:P000")]}, "cycle"),
        ({"roles": {"snow": "result"}}, "no factor 'snow'"),
        ({"country": "XX"}, "No public holidays"),
    ],
)
def test_options_that_do_not_fit_the_data_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        fit(Known(2, days=60).table(), **options)


def test_a_run_of_good_weeks_is_not_put_down_to_the_prices_of_the_time():
    errors = []
    for seed in range(3):
        shop = Known(12, spell=7, seed=seed)
        own, shared = shop.noise, shop.rng.normal(0, 0.12, (365, 1))
        shop.noise = lfilter([0.6], [1, -0.8], own + shared, axis=0)
        errors.append(elasticities(fit(shop.table(), link="log")) - shop.elasticities)
    # With the periods taken as independent, the errors are 0.08.
    assert np.std(errors) < 0.05


def test_wandering_sales_make_no_cross_effects_of_slow_prices():
    shop = Known(20, spell=21, cross=0)
    shop.lift += shop.rng.normal(0, 0.025, shop.lift.shape).cumsum(axis=0)
    found = fit(shop.table(), link="log").elasticities().items
    assert len([e for e in found if e.product != e.price_of]) <= 4


def test_a_price_that_changed_once_is_not_blamed_for_another_products_season():
    shop = Known(4, cross=0)
    shop.logs[:, 0] = np.where(np.arange(365) < 200, 0, 0.1)
    shop.lift[200:, 1] -= 0.5
    assert elasticities(fit(shop.table()))[1, 0] == 0


@pytest.mark.parametrize(("share", "decay"), [(0.4, 0.9), (0.96, 0.55)])
def test_whitening_is_that_of_the_covariance_matrix(share, decay):
    spells = Spells(np.arange(80) % 40 > 0, share, decay)
    apart = abs(np.arange(40)[:, None] - np.arange(40))
    root = np.linalg.cholesky(np.where(apart, share * decay**apart, 1))
    values = np.random.default_rng(0).normal(size=(2, 40))
    expected = np.linalg.solve(root, values.T).T.ravel() * root[-1, -1]
    assert spells.whitened(values.ravel()) == pytest.approx(expected)
