from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pricerung import InputError, RulesConflict, optimize
from pricerung.pricing.market import Market, earnings
from pricerung.pricing.options import LadderOptions
from pricerung.pricing.shelf import Shelf
from tests.pricing.reference import prices_of, simple_model

RISES, FALLS = {"elasticity": -0.5}, {"elasticity": -30.0, "cost": 0.1}


def ladder_of(product, unit=0.01, **options):
    shelf = Shelf("all", simple_model(product).response(), unit)
    market = Market(shelf, [], LadderOptions.parse(options))
    return market.problem(market.limits, earnings(shelf, 0)).prices[0].tolist()


def test_the_default_ladder_is_even_steps_to_fifteen_percent():
    assert ladder_of({"price": 2.0}) == [round(1.7 + 0.06 * k, 2) for k in range(11)]


@settings(max_examples=150)
@given(
    cents=st.integers(1, 5000),
    cost=st.integers(0, 120),
    seen=st.tuples(st.integers(60, 130), st.integers(0, 50)),
    endings=st.sampled_from([[], [0.99], [0.49, 0.99], [0.0, 0.5]]),
    limits=st.tuples(st.sampled_from([0.05, 0.3]), st.sampled_from([0, 0.1, 0.9])),
    least=st.sampled_from([0, 0.04]),
)
def test_every_new_price_keeps_every_limit(cents, cost, seen, endings, limits, least):
    price = cents / 100
    cost, low, high = price * cost / 100, price * seen[0] / 100, price * sum(seen) / 100
    product = {"price": price, "cost": cost, "lowest_seen": low, "highest_seen": high}
    rise, cut = limits
    options = {"endings": endings, "max_increase": rise, "max_decrease": cut, "min_change": least}

    def is_step(new):
        inside = price * (1 - cut) - 1e-9 <= new <= price * (1 + rise) + 1e-9
        ends = not endings or round(new % 1, 2) in endings
        return inside and ends and abs(new / price - 1) >= max(least, 1e-6) - 1e-9

    def allowed(new):
        return is_step(new) and max(low, cost) - 1e-9 <= new <= high + 1e-9

    printable = [c / 100 for c in range(cents, 2 * cents) if is_step(c / 100)]
    everything = [c / 100 for c in range(1, 2 * cents) if allowed(c / 100)]
    ladder = ladder_of(product, **options)
    if price < cost and printable:
        # The way out of a loss is open wherever the prices seen lie.
        way_out = next((new for new in printable if new >= cost - 1e-9), printable[-1])
        assert way_out in ladder
        low, cost, high = min(low, way_out), min(cost, way_out), max(high, way_out)
        everything = [new for new in printable if allowed(new)]
    assert price in ladder
    assert all(Decimal(str(rung)) % Decimal("0.01") == 0 for rung in ladder)
    assert set(ladder) - {price} <= set(everything)
    assert {*everything[:1], *everything[-1:]} <= set(ladder)


def test_yen_have_no_cents_and_their_own_endings():
    assert ladder_of({"price": 1200, "cost": 500}, unit=1, endings=[80, 98]) == [
        1080, 1098, 1180, 1198, 1200, 1280, 1298, 1380,
    ]  # fmt: skip


def test_endings_can_repeat_every_ten_cents():
    assert ladder_of({"price": 2.0}, endings=[0.09], endings_every=0.1, max_change=0.1) == [
        1.89, 1.99, 2.0, 2.09, 2.19,
    ]  # fmt: skip


def test_endings_finer_than_the_currency_are_refused():
    with pytest.raises(InputError, match="smallest unit"):
        optimize(simple_model({"price": 200}, currency_unit=1), ladder={"endings": [0.99]})


def test_a_current_price_outside_the_prices_seen_stays_or_moves_inside():
    seen = {"lowest_seen": 2.0, "highest_seen": 2.3}
    result = optimize(simple_model(seen | RISES, seen | FALLS))
    assert prices_of(result) == [2.49, 2.12]
    assert [line.outside_seen for line in result.prices] == [True, False]


def test_the_only_price_seen_is_no_reason_to_leave_the_endings():
    product = {"lowest_seen": 2.35, "highest_seen": 2.35}
    assert ladder_of(product, endings=[0.49, 0.99]) == [2.49]


def test_no_price_is_cut_to_below_cost():
    elastic = {"elasticity": -3.0}
    model = simple_model({"cost": 5.0} | elastic, {"cost": 2.4} | elastic)
    result = optimize(model, objective="revenue")
    assert prices_of(result) == [2.49, 2.4]
    assert "below cost" in result.prices[0].reason
    assert "the floor at cost" in result.prices[1].reason


@pytest.mark.parametrize(
    "guard",
    [
        {"highest_seen": 2.49},
        {"held": "Its price never moved."},
        {"cautious": {"max_change": 0.02, "reason": "Weak."}},
    ],
)
def test_no_guard_keeps_a_price_from_rising_toward_its_cost(guard):
    model = simple_model({"cost": 5.0} | guard, {"cost": 2.6} | guard, guard, tied=[["A", "C"]])
    far, near, _ = (result := optimize(model)).prices
    assert (far.price, near.price) == (2.86, 2.6)
    assert "the 15% limit on a rise. It is below cost." in far.reason
    assert "the current price is below cost" in near.reason
    assert not any("go past" in warning for warning in result.warnings)


def test_an_explicit_ladder_is_taken_as_given_and_flagged():
    model = simple_model({"highest_seen": 2.6} | RISES)
    (line,) = optimize(model, ladder={"prices": {"A": [2.29, 4.0]}}).prices
    assert (line.price, line.outside_seen) == (4.0, True)
    assert line.expected_units == pytest.approx(100 * (4 / 2.49) ** -0.5)


def test_a_price_reaches_its_ceiling_exactly():
    result = optimize(simple_model(RISES), rules=[{"type": "price_range", "max": 2.61}])
    assert prices_of(result) == [2.61]
    assert [(rule.index, rule.status) for rule in result.rules] == [(0, "binding")]


def test_a_lock_may_lie_anywhere():
    rules = [{"type": "lock", "price": 3.33}]
    assert prices_of(optimize(simple_model({}), rules=rules, ladder={"endings": [0.99]})) == [3.33]


def test_a_family_with_different_prices_meets_on_one():
    model = simple_model({"price": 2.0}, {"price": 2.13}, {"price": 2.21, "highest_seen": 2.27})
    assert prices_of(optimize(model, rules=[{"type": "same_price"}])) == [2.27] * 3


def test_an_exact_gap_still_lets_both_prices_move():
    rule = {"type": "price_gap", "product": "B", "other": "A", "min_amount": 1, "max_amount": 1}
    result = optimize(simple_model({"price": 2.0}, {"price": 3.07}), rules=[rule])
    assert prices_of(result) == [2.3, 3.3]


def test_after_a_cost_rise_a_hard_margin_beats_the_range_seen_by_the_least_it_can():
    model = simple_model({"highest_seen": 2.49, "lowest_seen": 2.49, "held": "It never moved."})
    result = optimize(model, costs={"A": 2.0}, rules=[{"type": "min_margin", "margin": 0.25}])
    assert prices_of(result) == [2.67]
    assert "the current price breaks the rule" in result.prices[0].reason
    assert any("range of prices seen" in warning for warning in result.warnings)


def test_no_rule_but_a_lock_moves_a_price_past_the_largest_change():
    rule = {"type": "competitor", "prices": {"A": 249}, "min_ratio": 1, "max_ratio": 1}
    with pytest.raises(RulesConflict, match=r"No rung is left for A.*ladder.max_change"):
        optimize(simple_model({}), rules=[rule])


@pytest.mark.parametrize("seed", range(12))
def test_a_chain_of_gaps_holds_whenever_printable_prices_can(seed):
    """Each price is within 12% of a hidden list that keeps every rule."""
    rng, names = np.random.default_rng(seed), "ABCDE"
    step = 0.5 * (seed % 2)
    hidden = 3 + step * np.arange(5)
    current = (hidden * rng.uniform(0.9, 1.12, 5)).round(2)
    rules = [{"type": "lock", "products": ["C"], "price": hidden[2]}] * (seed % 3 == 0)
    for i in range(4):
        a, b = rng.permutation([i, i + 1])
        apart = dict.fromkeys(["min_amount", "max_amount"], hidden[a] - hidden[b])
        rules.append({"type": "price_gap", "product": names[a], "other": names[b], **apart})
    result = optimize(simple_model(*({"price": price} for price in current)), rules=rules)
    assert np.diff(prices_of(result)) == pytest.approx([step] * 4)
    if seed % 3:  # profit rises with every price, so one of them reaches its limit
        assert 0.145 < max(line.change for line in result.prices) <= 0.15 + 1e-9
