import re
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from pricerung import RulesConflict, optimize
from pricerung.pricing.rules import Rule
from tests.pricing.reference import RULE_TYPES, SmallShop

seeds = st.integers(0, 10**6)
links = st.sampled_from(["identity", "log", "mixed"])
kinds = st.sampled_from(RULE_TYPES)


def check_against_enumeration(shop, rules, objective="profit"):
    feasible, values = shop.feasible(rules), shop.values(objective)
    options = {"ladder": shop.ladder(), "rules": rules, "objective": objective}
    if not feasible.any():
        with pytest.raises(RulesConflict) as conflict:
            optimize(shop.model(), **options)
        named = [rules[int(r)] for r in re.findall(r"rules\.(\d+)", conflict.value.cause)]
        assert not shop.feasible(named).any()
        if "negative sales" not in conflict.value.cause:
            smaller = combinations(rules, len(named) - 1)
            assert all(
                np.all([shop.breach(r) <= 1e-9 for r in some], axis=0).any() for some in smaller
            )
        return
    result = optimize(shop.model(), **options)
    certificate, best = result.certificate, values[feasible].max()
    assert feasible[shop.row_of(result)]
    assert certificate.objective == pytest.approx(values[shop.row_of(result)])
    assert certificate.objective == pytest.approx(best, rel=1e-8)
    assert certificate.gap == 0
    assert certificate.sdp_bound >= best - 1e-8 * abs(best)
    assert all(step.note is None for step in certificate.steps)
    assert not result.broken_hard_rules
    assert sum(line.gain for line in result.prices) == pytest.approx(
        best - certificate.current, abs=1e-6
    )


def test_the_reference_knows_every_rule():
    assert set(RULE_TYPES) == set(TypeAdapter(Rule).json_schema()["discriminator"]["mapping"])


@pytest.mark.parametrize("link", ["identity", "log"])
@pytest.mark.parametrize("kind", RULE_TYPES)
@settings(max_examples=3)
@given(seed=seeds)
def test_each_rule_alone(kind, link, seed):
    shop = SmallShop(seed, link)
    check_against_enumeration(shop, [shop.random_rule(kind)])


@settings(max_examples=100)
@given(seeds, links, st.lists(kinds, max_size=4), st.sampled_from(["profit", "revenue"]))
def test_rules_together(seed, link, chosen, objective):
    shop = SmallShop(seed, link)
    check_against_enumeration(shop, [shop.random_rule(kind) for kind in chosen], objective)


def check_soft_rule(shop, hard, soft):
    feasible, breach = shop.feasible(hard), np.maximum(shop.breach(soft), 0)
    if not feasible.any():
        return
    result = optimize(shop.model(), ladder=shop.ladder(), rules=[soft | {"priority": 1}, *hard])
    row = shop.row_of(result)
    broken = [rule for rule in result.rules if rule.status == "broken"]
    assert feasible[row]
    if (breach[feasible] <= 1e-9).any():
        assert not broken
        assert result.certificate.objective == pytest.approx(
            shop.values()[feasible & (breach <= 1e-9)].max()
        )
        return
    assert [(rule.index, rule.hard) for rule in broken] == [(0, False)]
    assert broken[0].broken_by == pytest.approx(breach[row])
    if soft["type"] in RULE_TYPES[8:] and soft.get("min") is None:
        assert breach[row] == pytest.approx(breach[feasible].min())


@settings(max_examples=60)
@given(seeds, links, st.lists(kinds, min_size=1, max_size=3), kinds)
def test_a_soft_rule_is_kept_if_it_can_be_and_else_reported(seed, link, hard, soft):
    shop = SmallShop(seed, link)
    check_soft_rule(shop, [shop.random_rule(kind) for kind in hard], shop.random_rule(soft))


def test_a_conflict_that_only_whole_rungs_cause_is_proven_under_the_log_link():
    shop = SmallShop(3100, "log", products=8, rungs=3)
    index = {"type": "price_index", "min": 0.97, "max": 0.98, "weights": {"P7": 3, "P5": 1}}
    with pytest.raises(RulesConflict, match=r"this rule: rules\.1"):
        optimize(
            shop.model(), ladder=shop.ladder(), rules=[{"type": "lock", "products": ["P2"]}, index]
        )


@pytest.mark.parametrize("link", ["identity", "log"])
def test_twelve_products_are_proven_optimal(link):
    shop = SmallShop(7, link, products=12, rungs=2)
    check_against_enumeration(shop, [shop.random_rule(k) for k in ("price_index", "min_revenue")])
