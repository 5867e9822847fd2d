import json

import networkx as nx
import pytest

import pricerung
from pricerung.service.jobs.processes import LARGE_BYTES
from tests.service.helpers import fit, ok, optimize, problem, shop, upload


def test_categories_fitted_as_separate_jobs_give_the_library_s_model(client):
    history = shop(products=64, categories=2, days=90).history
    id = fit(client, upload(client, history))
    served = ok(client.get(f"/v1/models/{id}/elasticities"))["items"]
    local = pricerung.fit(pricerung.read_sales(history.write_csv().encode())).elasticities().items
    assert {(e["product"], e["price_of"]): e["elasticity"] for e in served} == pytest.approx(
        {(e.product, e.price_of): e.elasticity for e in local}, abs=1e-6
    )


def test_the_demo_model_finds_the_true_own_elasticities(client):
    truth = pricerung.simulate("demo").truth.elasticities
    found = ok(client.get("/v1/models/demo/elasticities"))["items"]
    own = [e for e in found if e["product"] == e["price_of"]]
    errors = [abs(e["elasticity"] - truth[e["product"], e["product"]]) for e in own]
    assert len(own) == 12
    assert sum(errors) / len(own) < 0.3


def test_the_graph_is_the_same_in_each_format(client):
    edges = {(e["source"], e["target"]) for e in ok(client.get("/v1/models/demo/graph"))["edges"]}
    assert ("price:Tortilla Chips", "units:Tortilla Chips") in edges
    assert client.get("/v1/models/demo/graph?format=dot").text.count("->") == len(edges)
    graphml = nx.parse_graphml(client.get("/v1/models/demo/graph?format=graphml").text)
    assert graphml.number_of_edges() == len(edges)


def test_an_exported_model_imports_to_the_same_forecasts(client):
    document = ok(client.get("/v1/models/demo/equations"))
    imported = ok(client.post("/v1/models/import", json=document), 201)
    assert imported["status"] == "ready"
    body = {"records": [{"product": "Tortilla Chips", "price": 2.29}]}
    theirs, ours = (
        ok(client.post(f"/v1/models/{id}/forecasts", json=body)) for id in (imported["id"], "demo")
    )
    assert theirs == ours
    assert ours["records"][0]["low"] < ours["records"][0]["units"] < ours["records"][0]["high"]


def test_a_model_too_large_for_the_api_process_is_served_all_the_same(client):
    names = [f"Product number {number}" for number in range(3000)]
    document = {
        "products": [{"product": name, "price": 2, "cost": 1} for name in names],
        "equations": [
            {
                "target": f"units:{name}",
                "intercept": 90,
                "terms": [{"source": f"price:{name}", "coefficient": -20}],
            }
            for name in names
        ],
    }
    assert len(json.dumps(document)) > LARGE_BYTES
    id = ok(client.post("/v1/models/import", json=document), 201)["id"]
    body = {"records": [{"product": names[7], "price": 3}]}
    assert ok(client.post(f"/v1/models/{id}/forecasts", json=body))["records"][0]["units"] == 30
    assert "nothing" in problem(client.get(f"/v1/models/{id}/curve?product=nothing"), 422)
    path = f"/v1/optimizations/{optimize(client, id)['id']}"
    assert {line["price"] for line in ok(client.post(f"{path}/approve"))["prices"]} == {2.3}
    assert len(ok(client.get(f"{path}/prices?changed=true"))) == 3000
    assert "3,000 of 3,000" in client.get(path.removeprefix("/v1")).text
    document["equations"][5]["intercept"] = "many"
    assert "equations.5" in problem(client.post("/v1/models/import", json=document), 422)


def test_bad_requests_are_refused_before_a_job_is_made(client):
    assert "nowhere" in problem(client.post("/v1/models", json={"dataset_id": "nowhere"}), 404)
    misspelt = {"dataset_id": "demo", "lnk": "log"}
    assert "lnk: Unknown field" in problem(client.post("/v1/models", json=misspelt), 422)
    assert "--json" in problem(client.post("/v1/models", data={"dataset_id": "demo"}), 415)
    assert "ready" in problem(client.post("/v1/models/demo/cancel"), 409)
