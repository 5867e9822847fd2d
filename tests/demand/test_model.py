import contextlib
import copy
import json
import math

import networkx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pricerung import DemandModel, InputError

SHAPES = {"linear": lambda x: x, "log": math.log, "inverse": lambda x: 1 / x}


def term(source, coefficient, shape="linear", **more):
    return {"source": source, "shape": shape, "coefficient": coefficient, **more}


def document():
    """A's price draws visitors, who buy B; and B sells with A."""
    return {
        "products": [
            {"product": "A", "price": 2.0, "cost": 1.0},
            {"product": "B", "price": 4.0},
        ],
        "equations": [
            {
                "target": "units:B",
                "intercept": 20,
                "terms": [
                    term("price:B", 80, "inverse"),
                    term("factor:visitors", 0.1),
                    term("units:A", 0.5),
                ],
            },
            {
                "target": "units:A",
                "intercept": 300,
                "terms": [term("price:A", -100, error=[10]), term("factor:rain", -30)],
            },
            {"target": "factor:visitors", "intercept": 700, "terms": [term("price:A", -50)]},
        ],
    }


def test_effects_pass_through_traffic_and_other_sales():
    response = DemandModel.parse(document()).response(
        {"periods": 3, "factors": {"rain": [0, 1, 1]}}
    )
    a = 3 * (300 - 250) - 60
    assert response.units(np.array([2.5, 5.0])) == pytest.approx([a, 3 * (20 + 16 + 57.5) + a / 2])


@given(st.integers(0, 10**6), st.sampled_from(["identity", "log", "mixed"]))
def test_the_reduced_form_equals_the_equations_solved_one_by_one(seed, links):
    rng = np.random.default_rng(seed)
    names, equations = list("ABCDE"), []
    for name in names:
        terms = [
            term(f"price:{other}", rng.normal(0, 0.2), rng.choice(list(SHAPES)))
            for other in rng.choice(names, 3)
        ]
        terms += [
            term(eq["target"], rng.normal(0, 0.3), "log" if eq["link"] == "log" else "linear")
            for eq in equations
            if rng.random() < 0.5
        ]
        link = rng.choice(["identity", "log"]) if links == "mixed" else links
        equations.append({"target": f"units:{name}", "link": link, "intercept": 2, "terms": terms})
    prices = rng.uniform(1, 3, 5)
    values = {f"price:{name}": price for name, price in zip(names, prices, strict=True)}
    for eq in equations:
        eta = 2 + sum(
            t["coefficient"] * SHAPES[t["shape"]](values[t["source"]]) for t in eq["terms"]
        )
        values[eq["target"]] = math.exp(eta) if eq["link"] == "log" else eta
    expected = np.array([values[f"units:{name}"] for name in names])

    products = [{"product": name, "price": 2} for name in names]
    model = DemandModel.parse({"products": products, "equations": equations[::-1]})
    assert model.response().units(prices) == pytest.approx(expected)
    records = [{"product": name, "price": price} for name, price in zip(names, prices, strict=True)]
    assert [r.units for r in model.forecast(records).records] == pytest.approx(expected.clip(0))


def test_elasticities_are_total_effects_with_the_stated_error():
    found = {(e.product, e.price_of): e for e in DemandModel.parse(document()).elasticities().items}
    assert {pair: e.elasticity for pair, e in found.items()} == pytest.approx(
        {("A", "A"): -2, ("B", "A"): -110 / 150, ("B", "B"): -20 / 150}
    )
    assert found["A", "A"].high == pytest.approx(-2 + 1.645 * 0.2, abs=0.04)


def test_a_product_named_twice_for_one_date_is_two_scenarios():
    records = [{"product": "A", "price": price} for price in (2, 2.5, 3.5)]
    records.append({"product": "B", "price": 4, "visitors": 1})
    forecasts = DemandModel.parse(document()).forecast(records)
    assert [r.units for r in forecasts.records] == pytest.approx([100, 50, 0, 150])


def test_a_zone_has_the_weighted_median_price_and_only_its_own_products():
    doc = document() | {"stores": ["x", "y", "z"]}
    shelves = {"x": {"price": 1.5, "units": 1}, "y": {"price": 2.2, "units": 5}}
    doc["products"][0]["stores"] = shelves
    doc["equations"][1] |= {"store_levels": {"y": 40}, "store_slopes": {"y": -10}}
    model = DemandModel.parse(doc)
    response = model.response()
    assert response.current_prices.tolist() == [2.2, 4]
    assert response.units(np.array([2.5, 4]))[0] == pytest.approx(140 - 10 * math.log(2.5))
    assert model.response(stores=["z"]).products == ["B"]


def test_the_curve_follows_the_equation():
    points = DemandModel.parse(document()).curve("A").points
    assert [p.profit for p in points] == pytest.approx(
        [(p.price - 1) * (300 - 100 * p.price) for p in points]
    )
    assert points[0].units_low < points[0].units < points[0].units_high


def test_the_graph_has_signs_and_keeps_names_as_text():
    model = DemandModel.model_validate_json(
        DemandModel.parse(document()).model_dump_json().replace("rain", "<rain>&")
    )
    signs = {(edge.source, edge.target): edge.sign for edge in model.graph().edges}
    assert (signs["price:B", "units:B"], signs["units:A", "units:B"]) == (-1, 1)
    graph = networkx.parse_graphml(model.graph().to_graphml())
    assert graph.edges["factor:<rain>&", "units:A"]["sign"] == -1
    assert model.formulas()["units:A"] == "units(A) = 300 − 100 price(A) − 30 <rain>&"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda d: d["equations"][1]["terms"].append(term("units:B", 1)), "cycle"),
        (lambda d: d["equations"][1]["terms"].append(term("price:Z", 1)), "price:Z is not among"),
        (lambda d: d["equations"][2].update(link="log"), "with the shape 'log'"),
        (lambda d: d["equations"].pop(0), "'B' has no equation"),
        (lambda d: d["equations"].append(copy.copy(d["equations"][0])), "more than once"),
        (lambda d: d["equations"][2].update(target="price:A"), "neither"),
        (lambda d: d["products"][0].update(price=0), "products.0.price"),
        (lambda d: d["equations"][0].update(intercept=math.nan), "intercept"),
        (lambda d: d["equations"][0]["terms"].append(term("factor:calendar.trend", 1)), "timeline"),
        (lambda d: d.update(format=2), "format"),
    ],
)
def test_an_unsound_document_is_refused(spoil, cause):
    doc = document()
    spoil(doc)
    with pytest.raises(InputError, match=cause):
        DemandModel.parse(doc)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda m: m.response({"factors": {"snow": 1}}), "no factor 'snow'"),
        (lambda m: m.response({"periods": 3, "factors": {"rain": [1, 0]}}), "2 values for 3"),
        (lambda m: m.response({"factors": {"rain": "heavy"}}), "takes numbers"),
        (lambda m: m.response({"factors": {"rain": {"Z": 1}}}), "unknown product"),
        (lambda m: m.response(stores=["9"]), "no store '9'"),
        (lambda m: m.forecast([{"product": "Z", "price": 1}]), "no product 'Z'"),
        (lambda m: m.forecast([{"product": "A", "price": 1, "rain": [1]}]), "takes numbers"),
        (lambda m: m.curve("Z"), "no listed product"),
    ],
)
def test_a_question_that_the_model_cannot_answer_names_the_cause(ask, cause):
    with pytest.raises(InputError, match=cause):
        ask(DemandModel.parse(document()))


EXTREME = st.sampled_from([0, 1e-30, -1, 50, 1e30, -1e30])


@given(
    st.lists(EXTREME, min_size=5, max_size=5),
    st.sampled_from(["identity", "log"]),
    st.sampled_from([1e-6, 2, 1e12]),
)
def test_extreme_equations_give_finite_replies_or_a_refusal(numbers, link, price):
    a, b, c, d, e = numbers
    shape = "log" if link == "log" else "linear"
    terms = [term("price:A", b, "inverse", error=[c]), term("factor:x", d, "log")]
    equations = [
        {"target": "units:A", "link": link, "intercept": a, "terms": terms},
        {"target": "units:B", "link": "log", "intercept": 1, "terms": [term("units:A", e, shape)]},
    ]
    products = [{"product": name, "price": price, "cost": 1} for name in "AB"]
    model = DemandModel.parse({"products": products, "equations": equations})
    records = [{"product": name, "price": 3, "x": 2} for name in "AB"]
    for ask in (model.elasticities, lambda: model.curve("A"), lambda: model.forecast(records)):
        with contextlib.suppress(InputError):
            assert json.dumps(ask().model_dump(), allow_nan=False)


@pytest.mark.parametrize(
    ("prices", "unit"),
    [((198, 450), 1), ((2, 4), 0.01), ((198.5, 450), 0.01), ((1.459, 1.619), 0.001)],
)
def test_an_imported_model_takes_its_currency_unit_from_its_prices(prices, unit):
    products = [{"product": name, "price": price} for name, price in zip("AB", prices, strict=True)]
    assert DemandModel.parse(document() | {"products": products}).currency_unit == unit
    stated = document() | {"products": products, "currency_unit": 0.05}
    assert DemandModel.parse(stated).currency_unit == 0.05
