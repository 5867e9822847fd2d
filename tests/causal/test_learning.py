"""The entry on arrays, as demand models use it."""

import numpy as np
import pytest

from pricerung import InputError
from pricerung.causal.learning import learn
from pricerung.causal.options import SearchOptions
from pricerung.causal.variables import Variable


def shop():
    rng = np.random.default_rng(0)
    weekday = np.arange(1400)[:, None] % 7 == np.arange(1, 7)
    a, b = rng.uniform(1, 4, (2, 1400))
    sales_a = 30 / a + 4 * b + weekday @ np.arange(6) + 0.5 * rng.laplace(size=1400)
    sales_b = -20 * np.log(b) + 0.5 * sales_a + 0.5 * rng.laplace(size=1400)
    return [
        Variable("weekday", weekday, "categorical", modelled=False),
        Variable("still", np.ones(1400), modelled=False),
        Variable("a", np.c_[a, 1 / a, np.log(a)], tier=1),
        Variable("b", np.c_[b, 1 / b, np.log(b)], tier=1),
        Variable("sales a", sales_a, tier=2),
        Variable("sales b", sales_b, tier=2),
    ]


@pytest.mark.parametrize("search", ["auto", "astar", "local", "triplet"])
def test_each_price_enters_in_its_true_shape(search):
    found = learn(shop(), SearchOptions(search=search), closed_tiers=[1])
    assert found.parents["sales a"] == {"weekday": (0, 1, 2, 3, 4, 5), "a": (1,), "b": (0,)}
    assert found.parents["sales b"] == {"b": (2,), "sales a": (0,)}
    assert (found.laws["sales a"], found.laws["weekday"]) == ("laplace", "none")
    assert found.scores["weekday"] == 0
    assert found.order.index("sales a") < found.order.index("sales b")


def test_a_closed_tier_has_no_edges_inside():
    assert set(learn(shop(), closed_tiers=[2]).parents["sales b"]) == {"weekday", "a", "b"}


def test_allowed_parents_and_a_target_of_its_own():
    variables = shop()
    sales = variables[4].columns
    variables[4] = Variable("sales a", np.exp(sales / 10), target=sales, tier=2, allowed={"a"})
    assert learn(variables).parents["sales a"] == {"a": (1,)}


def test_a_required_parent_takes_its_best_shape():
    assert learn(shop(), required=[("a", "sales a")]).parents["sales a"]["a"] == (1,)


def test_the_parent_limit_counts_variables():
    found = learn(shop(), SearchOptions(max_parents=1))
    assert max(map(len, found.parents.values())) == 1


def test_at_the_parent_limit_a_greedy_first_pick_is_swapped_out():
    a, b, blur, noise = np.random.default_rng(0).normal(size=(4, 1000))
    causes = {"a": a, "b": b, "proxy": a + b + blur}
    variables = [Variable(name, values, modelled=False) for name, values in causes.items()]
    found = learn(
        [*variables, Variable("y", a + b + noise)], SearchOptions(max_parents=2, search="local")
    )
    assert set(found.parents["y"]) == {"a", "b"}


def test_repeated_rows_are_not_more_evidence():
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    once = [Variable("x", x), Variable("y", 0.2 * x + noise, tier=1)]
    repeated = [Variable(v.name, np.tile(v.columns, 30), tier=v.tier) for v in once]
    assert learn(repeated).edges == [("x", "y")]
    found = learn(repeated, sample_size=200)
    assert found.edges == []
    assert found.score == pytest.approx(learn(once).score)


def test_an_effect_on_sales_that_are_mostly_zero():
    rng = np.random.default_rng(0)
    price = rng.uniform(1, 2, 2000)
    units = rng.poisson(0.4 / price**2)
    assert learn([Variable("p", price), Variable("q", units, tier=1)]).edges == [("p", "q")]


def test_missing_values_are_refused():
    with pytest.raises(InputError, match="'x' has missing"):
        learn([Variable("x", np.array([1, 2, np.nan]))])
