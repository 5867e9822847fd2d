"""The states that a page can be in, by HTTP alone."""

import polars as pl
import pytest

import pricerung
from pricerung.console.forms import repeatable
from pricerung.pricing.options import OptimizeOptions

HTML = {"Accept": "text/html"}
DOCUMENT = {
    "products": [{"product": "A", "price": 2.49}],
    "equations": [
        {
            "target": "units:A",
            "intercept": 310.0,
            "terms": [{"source": "price:A", "shape": "log", "coefficient": -220.0}],
        }
    ],
}


def text_of(client, path):
    return client.get(path).raise_for_status().text


def test_the_demo_is_labelled_simulated_on_each_page(service):
    for path in ("/datasets/demo", "/models/demo", "/optimizations/demo", "/schedules?like=demo"):
        assert "(simulated)" in text_of(service.client, path)


@pytest.mark.parametrize(
    "path",
    ["/datasets/x", "/models/%00", "/optimizations/demo/compare", "/schedules?like=<b>"],
)
def test_an_unknown_id_gets_a_page_that_says_so(service, path):
    reply = service.client.get(path, headers=HTML)
    assert reply.status_code == 404
    assert reply.headers["content-type"].startswith("text/html")
    assert "There is no" in reply.text
    assert "<b>" not in reply.text


def test_an_imported_model_with_no_costs_has_its_pages(service):
    client = service.client
    model = client.post("/v1/models/import", json=DOCUMENT).json()["id"]
    request = {"model_id": model, "objective": "revenue"}
    prices = client.post("/v1/optimizations?wait=240", json=request).json()["id"]
    assert '"objective":"revenue"' in text_of(client, f"/models/{model}")
    assert "Expected gain in revenue" in text_of(client, f"/optimizations/{prices}")
    assert "not like for like" in text_of(client, f"/optimizations/{prices}/compare?other=demo")


def test_a_failed_price_list_gives_the_cause_and_the_rules_to_change(service):
    rules = [{"type": "min_revenue", "ratio": 9}]
    job = service.client.post(
        "/v1/optimizations?wait=240", json={"model_id": "demo", "rules": rules}
    )
    assert job.json()["status"] == "failed"
    page = text_of(service.client, f"/optimizations/{job.json()['id']}")
    assert "Finding prices failed" in page
    assert "900%" in page
    assert '"ratio":9' in page


def test_the_outcome_waits_for_later_sales(service):
    client, shop = service.client, pricerung.simulate(products=3, days=100)
    dataset = client.post("/v1/datasets", files={"file": shop.history.write_csv()}).json()["id"]
    model = client.post("/v1/models?wait=240", json={"dataset_id": dataset}).json()["id"]
    prices = client.post("/v1/optimizations?wait=240", json={"model_id": model}).json()["id"]
    assert "12 Apr 2023, which is past" in text_of(client, f"/optimizations/{prices}")
    client.post(f"/v1/optimizations/{prices}/approve").raise_for_status()
    assert "add the newer sales" in text_of(client, f"/optimizations/{prices}/outcome")

    client.post(f"/v1/datasets/{dataset}/records", files={"file": shop.holdout.write_csv()})
    sold = shop.holdout["units"].sum()
    assert f"<dd>{sold:,}</dd>" in text_of(client, f"/optimizations/{prices}/outcome")
    assert "newer sales than this model" in text_of(client, f"/models/{model}")


def test_a_typed_cost_lasts_until_the_sales_give_a_new_one():
    history = pricerung.simulate(products=2, days=100).history
    a, b = history["product"].unique().sort()
    dearer = history.with_columns(pl.col("cost") + 0.1 * (pl.col("product") == b))
    then, now = (pricerung.read_sales(frame).report for frame in (history, dearer))
    options = OptimizeOptions(costs={a: 1.5, b: 1.6}).model_dump(mode="json")
    assert repeatable(options, then, now)["costs"] == {a: 1.5}
