"""A retail system that loads each approved list's changes ends up with that list's prices."""

import random
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from tests.service.helpers import fit, ok, optimize, problem, send, shop, upload

PRODUCTS = shop(stores=3).truth.products
STORES = sorted(shop(stores=3).history["store"].unique())
NOW = dict.fromkeys(PRODUCTS, 2.0)


@pytest.fixture
def dataset(client):
    return upload(client, shop(stores=3).history)


def list_of(client, model, moves, zones=None, now=NOW):
    ladder = {"prices": {name: [moves.get(name, now[name])] for name in PRODUCTS}}
    zones = zones or {"all": STORES}
    return optimize(client, model, current_prices=now, ladder=ladder, zones=zones)


def approve(client, price_list):
    return ok(client.post(f"/v1/optimizations/{price_list['id']}/approve"))


def changes(client, price_list, **params):
    path = f"/v1/optimizations/{price_list['id']}/prices"
    return ok(client.get(path, params={"changed": True} | params))


def on_shelves(price_list, rows):
    zones = price_list["options"]["zones"]
    return {(row["product"], store): row["price"] for row in rows for store in zones[row["zone"]]}


def test_the_changes_lead_to_the_approved_prices_whatever_came_before(client, dataset):
    rng, model = random.Random(1), fit(client, dataset)
    zonings = [None, {"a": STORES[:1], "b": STORES[1:]}, {"b": STORES[:2]}, {"c": STORES[2:]}]
    start = {(name, store): 2.0 for name in PRODUCTS for store in STORES}
    shelf, wanted = dict(start), dict(start)
    for turn in range(10):
        if turn in (4, 7):  # Newer sales, which do not show the approved prices yet.
            later = shop(stores=3).holdout.sort("date").head(12 * turn)
            ok(send(client, later, f"/v1/datasets/{dataset}/records"))
            model = fit(client, dataset)
        moves = {name: rng.choice([1.9, 2.1]) for name in rng.sample(PRODUCTS, 2)}
        price_list = approve(client, list_of(client, model, moves, rng.choice(zonings)))
        shelf |= on_shelves(price_list, changes(client, price_list))
        wanted |= on_shelves(price_list, price_list["prices"])
        assert shelf == wanted
        undone = shelf | on_shelves(price_list, changes(client, price_list, rollback=True))
        assert {undone[key] for key in on_shelves(price_list, price_list["prices"])} == {2.0}


def test_a_replaced_list_has_no_changes_file_and_its_heir_outlasts_it(client, dataset):
    model, (a, b, *_) = fit(client, dataset), PRODUCTS
    first = approve(client, list_of(client, model, {a: 2.2}))
    second = list_of(client, model, {b: 2.3})
    draft = changes(client, second)
    assert {row["product"]: (row["current_price"], row["price"]) for row in draft} == {
        a: (2.2, 2.0),
        b: (2.0, 2.3),
    }
    approve(client, second)
    path = f"/v1/optimizations/{first['id']}"
    assert ok(client.get(path))["replaced_by"] == second["id"]
    assert second["id"] in problem(client.get(f"{path}/prices?changed=true&rollback=true"), 409)
    assert "replaced" in client.get(f"{path}/prices").headers["Content-Disposition"]
    ok(client.delete(path))
    assert changes(client, second) == draft


def test_nothing_is_taken_back_once_the_sales_show_another_price(client, dataset):
    a, b, *_ = PRODUCTS
    approve(client, list_of(client, fit(client, dataset), {a: 2.2, b: 2.2}))

    def taken_back_after(sales):
        ok(send(client, sales, f"/v1/datasets/{dataset}/records"))
        second = list_of(client, fit(client, dataset), {}, now=NOW | {a: 2.2, b: 2.5})
        return [row["product"] for row in changes(client, second)]

    restated = shop(stores=3).history.head(1).with_columns(pl.col("units") + 1)
    assert taken_back_after(restated) == [b]  # These sales end before the first list began.
    assert taken_back_after(shop(stores=3).holdout) == []


def test_of_lists_approved_at_once_one_stands(client, dataset):
    model = fit(client, dataset)
    lists = [list_of(client, model, {name: 2.1}) for name in PRODUCTS]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda price_list: approve(client, price_list), lists))
    lists = [ok(client.get(f"/v1/optimizations/{price_list['id']}")) for price_list in lists]
    [standing] = [price_list for price_list in lists if not price_list["replaced_by"]]
    assert len(changes(client, standing)) == 4
