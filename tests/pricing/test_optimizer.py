import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from pricerung import DemandModel, InputError, PriceList, RulesConflict, optimize
from pricerung.pricing.optimizer import rescore
from tests.pricing.reference import SmallShop, prices_of, simple_model

RISES, FALLS = {"elasticity": -0.5}, {"elasticity": -6.0}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": {"Z": 1}}, "costs: the model has no product 'Z'"),
        ({"ladder": {"prices": {"Z": [1]}}}, "ladder.prices: the model has no product 'Z'"),
        ({"rules": [{"type": "lock", "products": ["Z"]}]}, r"rules.0 \(lock\).*no product 'Z'"),
        ({"rules": [{"type": "lock", "category": "tea"}]}, "no category 'tea'"),
        ({"rules": [{"type": "lock", "prodcts": ["A"]}]}, "prodcts: Unknown field"),
        ({"rules": [{"type": "price_range"}]}, "at least one of min and max"),
        ({"rules": [{"type": "price_range", "min": 3, "max": 2}]}, "min is above max"),
        ({"rules": [{"type": "min_units"}]}, "either amount or ratio"),
        ({"zones": {"north": ["9"]}}, "no store '9'"),
        ({"zones": {"north": ["all"], "south": ["all"]}}, "in two zones"),
        ({"horizon": {"factors": {"rain": 1}}}, "rain"),
        ({"current_prices": {"A": -1}}, "current_prices.A"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        optimize(simple_model({}, {}), **options)


def test_with_no_costs_profit_is_refused_and_both_ways_out_work():
    model = simple_model({"cost": None} | FALLS)
    with pytest.raises(InputError, match=r"`costs`.*'revenue'"):
        optimize(model)
    assert optimize(model, objective="revenue").profit is None
    with pytest.raises(InputError, match="frontier"):
        optimize(model, objective="revenue", frontier=3)
    assert optimize(model, costs={"A": 1.0}).profit.uplift > 0


def test_a_product_with_no_cost_is_held_and_counts_at_its_categorys_margin():
    tea = {"category": "tea", "price": 2.0}
    model = simple_model(tea | {"cost": None} | FALLS, tea | RISES, {"cost": 0.49}, {"cost": 0.49})
    result = optimize(model)
    assert prices_of(result)[:2] == [2.0, 2.3]
    assert (result.prices[0].held, result.prices[0].expected_profit) == (True, None)
    assert result.profit.current == pytest.approx(100 + 100 + 200 + 200)
    assert any("No cost is known for A" in warning for warning in result.warnings)


def test_sales_taken_from_a_product_with_no_cost_are_not_free():
    document = simple_model({"elasticity": -2.5}, {"cost": None}).model_dump()
    document["equations"][1]["terms"].append(
        {"source": "price:A", "shape": "log", "coefficient": 2}
    )
    document["equations"][1]["intercept"] -= 2 * np.log(2.49)
    model = DemandModel.parse(document)
    assert optimize(model).prices[0].price == optimize(model, costs={"B": 1}).prices[0].price > 2.49


def test_absurd_sales_are_refused():
    with pytest.raises(InputError, match="impossibly large"):
        optimize(simple_model({"elasticity": -500.0, "cost": 0}), ladder={"max_change": 0.9})


def test_a_conflict_names_a_smallest_set_in_the_users_words():
    rules = [
        {"type": "max_changes", "count": 2},
        {"type": "price_range", "products": ["A"], "min": 2.7, "name": "supplier's floor"},
        {"type": "min_margin", "margin": 0.1},
        {"type": "same_price", "products": ["A", "B"]},
        {"type": "lock", "products": ["B"]},
    ]
    with pytest.raises(RulesConflict) as conflict:
        optimize(simple_model({}, {}, {}), rules=rules)
    assert conflict.value.cause.endswith(
        "rules.1: supplier's floor (A priced at least 2.7); rules.3: one price for A and B; "
        "rules.4: B locked at the current price."
    )


def test_soft_rules_give_way_in_order_of_priority():
    floor, ceiling = {"type": "price_range", "min": 2.7}, {"type": "price_range", "max": 2.5}
    for first, second, price in ((floor, ceiling, 2.7), (ceiling, floor, 2.5)):
        result = optimize(
            simple_model({}), rules=[second | {"priority": 2}, first | {"priority": 1}]
        )
        assert prices_of(result) == [price]
        assert (result.rules[0].status, result.rules[0].detail) == ("broken", "A by 0.2")


def test_only_the_rules_in_the_way_are_named_as_binding():
    rules = [
        {"type": "price_index", "max": 1.14},
        {"type": "max_changes", "count": 1},
        {"type": "price_range", "min": 2.2},
    ]
    result = optimize(simple_model(RISES, {}), rules=rules)
    assert [rule.index for rule in result.rules] == [1]
    assert result.prices[0].reason.endswith("it stops at the 15% limit on a rise.")
    assert "at most 1 change" in result.prices[1].reason


def test_a_reason_tells_own_effect_from_the_effect_on_others():
    terms = (
        [{"source": "price:A", "coefficient": -50.0}],
        [{"source": "price:A", "coefficient": 60.0}],
    )
    model = DemandModel.parse({
        "products": [{"product": name, "price": 2.0, "cost": 1.0} for name in "AB"],
        "equations": [
            {"target": "units:A", "intercept": 150.0, "terms": terms[0]},
            {"target": "units:B", "intercept": 0.0, "terms": terms[1]},
        ],
    })  # fmt: skip
    result = optimize(model, ladder={"prices": {"A": [2.0, 2.2], "B": [2.0]}})
    assert result.prices[0].reason.startswith(
        "Raise 10.0%: −2.00 profit on its own sales, +12.00 on other"
    )


def test_held_cautious_and_tied_prices_stay_where_the_evidence_is():
    weak = {"cautious": {"max_change": 0.05, "reason": "The model is no better than naive."}}
    model = simple_model(
        RISES | {"held": "Its price never moved."},
        RISES | weak,
        RISES,
        FALLS | {"price": 4.0},
        tied=[["C", "D"]],
    )
    held, cautious, first, second = optimize(model).prices
    assert (held.price, held.held, held.reason) == (2.49, True, "Held. Its price never moved.")
    assert cautious.price == 2.61
    assert "no better than naive" in cautious.reason
    assert second.change < -0.1
    assert first.change == pytest.approx(second.change, abs=0.012)


def test_a_soft_rule_does_not_move_a_held_price():
    rule = {"type": "price_index", "min": 1.1, "priority": 1}
    result = optimize(simple_model({"held": "No evidence."}, {}), rules=[rule])
    assert prices_of(result) == [2.49, 2.86]


def test_drift_caps_a_move_and_never_forces_one():
    anchors = [
        {"product": "A", "price": 2.2},
        {"product": "B", "price": 1.0},
        {"product": "gone", "price": 1},
    ]
    rule = {"type": "max_drift", "max_change": 0.2, "anchors": anchors}
    assert prices_of(optimize(simple_model(RISES, FALLS), rules=[rule])) == [2.64, 2.49]


def test_each_zone_has_its_own_prices_costs_and_rules():
    stores = {"1": {"price": 2.0, "cost": 1.0}, "2": {"price": 3.0, "cost": 1.0}}
    model = simple_model(
        RISES | {"stores": stores}, RISES | {"stores": {"2": stores["2"]}}, stores=["1", "2", "3"]
    )
    south = {"stores": ["2"], "costs": {"B": 2.0}, "rules": [{"type": "lock", "products": ["A"]}]}
    south["inherit_rules"] = False
    rules = [{"type": "price_range", "products": ["A", "B"], "max": 2.1}]
    result = optimize(model, zones={"north": ["1"], "south": south}, rules=rules)
    lines = [(line.zone, line.product, line.price, line.cost) for line in result.prices]
    assert lines == [("north", "A", 2.1, 1), ("south", "A", 3, 1), ("south", "B", 3.45, 2)]
    assert result.certificate.upper_bound == pytest.approx(
        sum(x.expected_profit for x in result.prices)
    )
    assert any("no zone" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("own", "prices"),
    [
        ({"type": "lock", "products": ["B"]}, [2.4, 2.49]),
        ({"type": "price_range", "products": ["B", "A"], "min": 2.2}, [2.2, 2.2]),
        ({"type": "price_range", "products": ["A"], "min": 2.2}, [2.4, 2.4]),
        ({"type": "price_range", "products": ["A", "B"], "max": 2.7}, [2.4, 2.4]),
        ({"type": "price_range", "products": ["A", "B"], "min": 2.2, "priority": 1}, [2.4, 2.4]),
        ({"type": "price_range", "products": ["A", "B"], "min": 2.2, "name": "ours"}, [2.4, 2.4]),
    ],
)
def test_a_zones_rule_replaces_only_one_that_differs_in_its_numbers(own, prices):
    floor = {"type": "price_range", "products": ["A", "B"], "min": 2.4}
    zones = {"north": {"stores": ["1"], "rules": [own]}, "south": ["2"]}
    result = optimize(simple_model(FALLS, FALLS, stores=["1", "2"]), rules=[floor], zones=zones)
    assert prices_of(result) == [*prices, 2.4, 2.4]


def test_a_total_says_nothing_in_a_zone_without_its_products():
    model = simple_model({"stores": {"1": {"price": 2.0, "cost": 1.0}}}, {}, stores=["1", "2"])
    rules = [{"type": "min_units", "products": ["A"], "amount": 100}]
    assert prices_of(optimize(model, zones={"a": ["1"], "b": ["2"]}, rules=rules))[1:] == [2.86] * 2


def test_stores_that_charge_other_than_their_zone_are_pointed_out():
    stores = {"1": {"price": 2.0, "cost": 1.0, "units": 9}, "2": {"price": 3.0, "cost": 1.0}}
    model = simple_model({"stores": stores}, stores=["1", "2"])
    assert optimize(model).warnings[0].startswith("1 of 2 store prices differ")
    assert not optimize(model, zones={"a": ["1"], "b": ["2"]}).warnings


def test_each_point_of_the_frontier_is_best_for_its_weight():
    shop = SmallShop(4, "mixed", products=5)
    frontier = optimize(shop.model(), ladder=shop.ladder(), frontier=4).frontier
    assert len({point.profit for point in frontier}) > 1
    for point in frontier:
        w = point.revenue_weight
        best = ((1 - w) * shop.values() + w * shop.values("revenue"))[shop.feasible([])].max()
        assert (1 - w) * point.profit + w * point.revenue == pytest.approx(best)


def test_the_uplift_is_unbiased_where_the_fitted_gain_is_not(monkeypatch):
    """Current prices are nearly the best, so most of what a noisy fit promises is not there."""
    respond = DemandModel.response
    monkeypatch.setattr(
        DemandModel, "response", lambda *a: replace(respond(*a), optimism_share=1.0)
    )
    rng, n = np.random.default_rng(0), 150
    products = [
        {
            "product": str(i),
            "price": 2.0,
            "cost": 1.2,
            "error": 0.25,
            "elasticity": -2.5 + 0.25 * rng.standard_normal(),
        }
        for i in range(n)
    ]
    result = optimize(simple_model(*products), time_limit=0.9)
    prices = np.array(prices_of(result))
    true = ((prices - 1.2) * 100 * (prices / 2) ** -2.5).sum() - n * 80
    fitted = result.certificate.objective - result.certificate.current
    assert fitted > 0 > true
    assert abs(result.profit.uplift - true) < 0.25 * (fitted - true)


def test_prices_that_stay_carry_no_optimism():
    best = [{"price": 2.0, "cost": 1.2, "elasticity": -2.5, "error": 0.4}] * 20
    profit = optimize(simple_model(*best)).profit
    assert (profit.uplift, profit.uplift_interval) == (0, (0, 0))
    sure = best[0] | {"elasticity": -2.2, "error": 0.02}
    assert optimize(simple_model(sure, *best)).profit.uplift_interval[0] > 0


def test_an_overall_margin_that_is_met_exactly_holds():
    rules = [{"type": "min_overall_margin", "margin": 0.5613}, {"type": "lock"}]
    assert prices_of(optimize(simple_model({"price": 9000, "cost": 3948.3}), rules=rules)) == [9000]


@pytest.mark.parametrize(
    ("product", "ladder", "why"),
    [
        ({"lowest_seen": 3.0}, {}, "all prices seen lie past"),
        ({}, {"endings": [0.99]}, "has the endings"),
        ({"price": 0.004, "cost": 0}, {"unit": 0.01}, "in steps of 0.01"),
    ],
)
def test_a_price_that_cannot_move_says_why(product, ladder, why):
    assert why in optimize(simple_model(product), ladder=ladder).prices[0].reason


@pytest.mark.parametrize(("price", "slip"), [(24.9, True), (0.25, True), (2.99, False)])
def test_a_slipped_decimal_counts_as_a_broken_rule(price, slip):
    model = simple_model({})
    result = rescore(model, optimize(model), [{"product": "A", "price": price}])
    assert bool(result.broken_hard_rules) == slip
    assert "These overrides go past the largest change: A." in result.warnings


def test_the_interval_is_that_of_the_gain_under_the_models_errors():
    model = simple_model(RISES | {"error": 0.1})
    intervals = [optimize(model, seed=seed).profit.uplift_interval for seed in range(8)]
    gains = [1.86 * 100 * (2.86 / 2.49) ** (-0.5 + 0.1 * z) - 149 for z in (-1.645, 1.645)]
    assert np.mean(intervals, axis=0) == pytest.approx(gains, abs=0.5)
    assert optimize(simple_model(RISES)).profit.uplift_interval is None


def test_caution_keeps_the_sure_move_and_drops_the_doubtful_one():
    model = simple_model({"elasticity": -1.4, "error": 0.01}, {"elasticity": -1.4, "error": 0.8})
    bold, careful = optimize(model), optimize(model, caution=1.64)
    assert min(prices_of(bold)) > 2.7
    assert prices_of(careful)[0] > 2.7
    assert prices_of(careful)[1] < 2.6
    assert careful.profit.uplift_interval[0] > bold.profit.uplift_interval[0]
    assert careful.certificate.upper_bound == pytest.approx(bold.certificate.upper_bound)


def test_overrides_are_rescored_and_rechecked():
    model, rules = simple_model(RISES, FALLS), [{"type": "price_range", "max": 2.7}]
    original = optimize(model, rules=rules)
    result = rescore(
        model, original, [{"product": "B", "price": 3.0, "reason": "Supplier"}], rules=rules
    )
    assert prices_of(result) == [2.7, 3.0]
    assert result.prices[1].reason.startswith("Set by hand: Supplier.")
    profit = 1.7 * 100 * (2.7 / 2.49) ** -0.5 + 2 * 100 * (3 / 2.49) ** -6
    assert result.profit.expected == result.certificate.objective == pytest.approx(profit)
    assert result.certificate.upper_bound == original.certificate.upper_bound
    assert result.broken_hard_rules == [
        "The rule 'all products priced at most 2.7' is broken: B by 0.3."
    ]
    assert rescore(model, original, [], rules=rules) == original


@pytest.mark.parametrize("options", [{"rules": [{"type": "lock"}]}, {"costs": {"A": 2}}])
def test_overrides_are_not_rescored_without_the_lists_options(options):
    model = simple_model({})
    with pytest.raises(InputError, match="with these options"):
        rescore(model, optimize(model, **options), [{"product": "A", "price": 2.5}])


@pytest.mark.parametrize("override", [{"product": "Z"}, {"zone": "north"}, {"price": 2.495}])
def test_an_override_must_fit_the_list(override):
    model = simple_model({})
    with pytest.raises(InputError):
        rescore(model, optimize(model), [{"product": "A", "price": 2.5} | override])


def test_a_price_list_survives_json_and_becomes_a_frame():
    result = optimize(simple_model({"error": 0.1}), horizon={"start": "2024-06-03"}, frontier=2)
    assert PriceList.model_validate_json(result.model_dump_json()) == result
    assert result.to_frame()["price"].to_list() == prices_of(result)


def test_the_light_modules_import_no_solver():
    code = (
        "import sys; from pricerung.pricing import checks, export, options, price_list;"
        "sys.exit(bool({'numba', 'cvxpy', 'highspy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
