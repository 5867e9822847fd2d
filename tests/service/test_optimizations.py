import io
import itertools
import math

import polars as pl
import pytest

from pricerung.service.models.routes import EXAMPLE_DOCUMENT
from tests.service.helpers import WAIT, fit, ok, optimize, problem, send, shop, upload

CHIPS = "Tortilla Chips"


def line_of(optimization, product):
    return next(line for line in optimization["prices"] if line["product"] == product)


def test_the_served_prices_and_bounds_agree_with_enumeration(client):
    def units(a, b):
        return 310 - 220 * math.log(a) + 12 * b, 200 - 40 * b + 9 * a

    def terms(*entries):
        return [{"source": f"price:{p}", "shape": s, "coefficient": c} for p, s, c in entries]

    document = {
        "format": 1,
        "products": [{"product": p, "price": 2.49, "cost": 1.4} for p in "AB"],
        "equations": [
            {
                "target": "units:A",
                "link": "identity",
                "intercept": 310,
                "terms": terms(("A", "log", -220), ("B", "linear", 12)),
            },
            {
                "target": "units:B",
                "link": "identity",
                "intercept": 200,
                "terms": terms(("B", "linear", -40), ("A", "linear", 9)),
            },
        ],
    }
    rungs = [2.29, 2.49, 2.79, 3.09, 3.49]
    best, prices = max(
        (sum((p - 1.4) * q for p, q in zip(pair, units(*pair), strict=True)), pair)
        for pair in itertools.product(rungs, repeat=2)
    )
    model = ok(client.post("/v1/models/import", json=document), 201)["id"]
    result = optimize(client, model, ladder={"prices": {"A": rungs, "B": rungs}})
    assert tuple(line["price"] for line in result["prices"]) == prices
    certificate = result["certificate"]
    assert certificate["objective"] == pytest.approx(best)
    assert certificate["sdp_bound"] >= certificate["upper_bound"] >= best - 1e-9


def test_profit_without_costs_names_both_ways_out(client):
    document = EXAMPLE_DOCUMENT | {"products": [{"product": "A", "price": 2.49}]}
    model = ok(client.post("/v1/models/import", json=document))["id"]
    detail = problem(client.post("/v1/optimizations", json={"model_id": model}), 422)
    assert "costs" in detail and "revenue" in detail
    assert optimize(client, model, objective="revenue")["profit"] is None


def test_a_failed_job_says_which_rules_conflict(client):
    rules = [
        {"type": "price_gap", "product": CHIPS, "other": "Cola 1.5L", "min_ratio": 1.3},
        {"type": "price_gap", "product": CHIPS, "other": "Cola 1.5L", "max_ratio": 1.2},
    ]
    job = ok(
        client.post("/v1/optimizations", json={"model_id": "demo", "rules": rules}, params=WAIT)
    )
    assert (job["status"], job["prices"]) == ("failed", None)
    assert job["error"]["type"] == "urn:pricerung:rules-conflict"
    assert CHIPS in problem(client.get(f"/v1/optimizations/{job['id']}/prices"), 409)


def test_overrides_are_rescored_rechecked_and_can_be_taken_back(client):
    first = optimize(client, rules=[{"type": "lock", "products": [CHIPS]}])
    path = f"/v1/optimizations/{first['id']}"
    changed = ok(
        client.post(f"{path}/overrides", json={"prices": [{"product": CHIPS, "price": 1.99}]})
    )
    assert (line_of(changed, CHIPS)["price"], changed["revision"]) == (1.99, 2)
    assert line_of(changed, CHIPS)["expected_units"] > line_of(first, CHIPS)["expected_units"]
    assert "hard rules" in problem(client.post(f"{path}/approve"), 409)
    assert ",1.99," in client.get(f"{path}/prices?format=csv").text

    restored = ok(client.delete(f"{path}/overrides"))
    assert (restored["prices"], restored["broken_hard_rules"]) == (first["prices"], [])
    assert "revision 3" in problem(client.post(f"{path}/approve", json={"revision": 1}), 409)


def test_one_override_is_taken_back_alone(client):
    chain = shop(stores=3)
    (a, b, *_), stores = chain.truth.products, sorted(chain.history["store"].unique())
    zones = {"north": stores[:1], "south": stores[1:]}
    first = optimize(client, fit(client, upload(client, chain.history)), zones=zones)
    path = f"/v1/optimizations/{first['id']}/overrides"
    ok(client.post(path, json={"prices": [{"product": name, "price": 9} for name in (a, b)]}))

    def left_after(**which):
        lines = ok(client.delete(path, params=which))["prices"]
        return {(line["product"], line["zone"]) for line in lines if line["price"] == 9}

    assert left_after(product=a, zone="north") == {(a, "south"), (b, "north"), (b, "south")}
    assert "override" in problem(client.delete(path, params={"product": a, "zone": "north"}), 404)
    assert left_after(zone="south") == {(b, "north")}
    assert ok(client.delete(path, params={"product": b}))["prices"] == first["prices"]


def test_a_decision_is_kept_and_final(client):
    path = f"/v1/optimizations/{optimize(client)['id']}"
    decision = ok(client.post(f"{path}/approve", json={"by": "Pricing desk"}))["decision"]
    assert (decision["status"], decision["by"]) == ("approved", "Pricing desk")
    assert "Pricing desk" in problem(client.post(f"{path}/reject"), 409)
    problem(
        client.post(f"{path}/overrides", json={"prices": [{"product": CHIPS, "price": 2}]}), 409
    )
    assert ok(client.get(path))["decision"] == decision


def test_the_rollback_file_undoes_the_changes(client):
    price_list = optimize(client, fit(client, upload(client)))
    path = f"/v1/optimizations/{price_list['id']}/prices"

    def read(query):
        return pl.read_csv(io.BytesIO(client.get(f"{path}?{query}").content))

    changes, rollback = (
        read("format=csv&changed=true"),
        read("format=csv&changed=true&rollback=true"),
    )
    assert changes.height == price_list["changes"] > 0
    assert rollback["price"].to_list() == changes["current_price"].to_list()
    workbook = client.get(f"{path}?format=xlsx&changed=true").content
    assert pl.read_excel(workbook)["price"].to_list() == changes["price"].to_list()


def test_later_sales_are_set_against_the_forecast(client):
    dataset = upload(client)
    price_list = optimize(client, fit(client, dataset), horizon={"periods": 28})
    path = f"/v1/optimizations/{price_list['id']}"
    assert "approved" in problem(client.get(f"{path}/outcome"), 409)
    ok(client.post(f"{path}/approve"))
    assert "no sales" in problem(client.get(f"{path}/outcome"), 409)

    later = shop().holdout.sort("date")
    for days, complete in ((7, False), (28, True)):
        sold = later.head(4 * days)
        ok(send(client, sold, f"/v1/datasets/{dataset}/records"))
        outcome = ok(client.get(f"{path}/outcome"))
        assert (outcome["periods"], outcome["complete"]) == (days, complete)
        assert outcome["actual_units"] == sold["units"].sum()
    assert outcome["expected_profit"] == pytest.approx(price_list["profit"]["expected"], rel=0.02)


def test_stores_that_have_not_reported_are_left_out_of_the_outcome(client):
    chain = shop(stores=3)
    dataset = upload(client, chain.history)
    unchanged = optimize(client, fit(client, dataset), ladder={"max_change": 0})
    path = f"/v1/optimizations/{unchanged['id']}"
    ok(client.post(f"{path}/approve"))
    sold = chain.holdout.filter(pl.col("store") == chain.holdout["store"][0])
    ok(send(client, sold, f"/v1/datasets/{dataset}/records"))
    outcome = ok(client.get(f"{path}/outcome"))
    assert not outcome["complete"]
    assert outcome["expected_units"] == pytest.approx(sold["units"].sum(), rel=0.3)


def test_a_list_from_older_sales_cannot_follow_an_approved_one(client):
    dataset = upload(client)
    old = optimize(client, fit(client, dataset))["id"]
    ok(send(client, shop().holdout, f"/v1/datasets/{dataset}/records"))
    new = optimize(client, fit(client, dataset))["id"]
    ok(client.post(f"/v1/optimizations/{new}/approve"))
    assert new in problem(client.post(f"/v1/optimizations/{old}/approve"), 409)
