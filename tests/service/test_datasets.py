import http.client
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import polars as pl
import pytest
import sqlalchemy as sa

from pricerung.service.datasets.tables import VersionRow
from tests.service.helpers import fit, items, ok, optimize, problem, send, shop, upload


def halves():
    history = shop().history
    early = pl.col("date") < history["date"].unique().sort()[150]
    return history.filter(early), history.filter(~early)


def test_csv_and_json_records_are_read_alike(client):
    history = shop().history
    records = history.with_columns(pl.col("date").cast(pl.String)).to_dicts()
    from_csv = ok(send(client, history), 201)
    from_json = ok(client.post("/v1/datasets", json={"records": records, "name": "Mine"}), 201)
    assert (from_csv["name"], from_json["name"]) == ("sales.csv", "Mine")
    assert from_csv["totals"]["used"]["units"] == history["units"].sum()
    assert from_csv["evidence"] == from_json["evidence"]
    assert ok(client.get(f"/v1/datasets/{from_csv['id']}")) == from_csv


def test_a_mapping_and_a_side_table_are_used(client):
    history = shop().history
    costs = history.group_by("product").agg(paid=pl.col("cost").last())
    files = [
        ("file", ("sales.csv", history.drop("cost").rename({"units": "moved"}).write_csv())),
        ("side", ("costs.csv", costs.write_csv())),
    ]
    data = {"columns": '{"units": "moved"}', "side_columns": '{"cost": "paid"}'}
    dataset = ok(client.post("/v1/datasets", files=files, data=data), 201)
    read = {entry["product"]: entry["cost"] for entry in dataset["evidence"]}
    assert read == pytest.approx(dict(costs.iter_rows()))


def negative_price():
    price = pl.when(pl.int_range(pl.len()) == 5).then(-1).otherwise("price")
    return shop().history.with_columns(price=price)


@pytest.mark.parametrize(
    ("content", "word"),
    [
        (lambda: b"", "empty"),
        (lambda: bytes(range(256)) * 20, "file"),
        (lambda: shop().history.drop("units"), "units"),
        (negative_price, "price"),
        (lambda: shop().history.sort("date").head(12), "periods"),
    ],
)
def test_bad_input_names_its_cause_and_stores_nothing(client, content, word):
    before = items(client, "/v1/datasets")
    assert word in problem(send(client, content()), 422)
    assert items(client, "/v1/datasets") == before


def test_a_bad_cell_is_located(client):
    reply = send(client, negative_price()).json()
    assert (reply["row"], reply["column"]) == (7, "price")


def test_malformed_requests_are_explained(client):
    assert "colums" in problem(send(client, shop().history, colums="{}"), 422)
    assert "`columns`" in problem(send(client, shop().history, columns="date=week"), 422)
    assert "dryrun" in problem(send(client, shop().history, "/v1/datasets?dryrun=true"), 422)
    assert "curl -F" in problem(client.post("/v1/datasets", content=b"a,b"), 415)
    assert "ds_0" in problem(client.get("/v1/datasets/ds_0"), 404)
    nested = {"content": b"[" * 100_000, "headers": {"content-type": "application/json"}}
    assert "JSON" in problem(client.post("/v1/datasets", **nested), 422)
    assert "JSON" in problem(client.post("/v1/models", **nested), 422)


def test_an_oversized_upload_is_refused_before_its_body_is_sent(client):
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=30)
    headers = {"Content-Type": "multipart/form-data; boundary=x", "Content-Length": str(10**11)}
    connection.request("POST", "/v1/datasets", headers=headers)
    assert connection.getresponse().status == 413
    connection.close()


def test_a_dry_run_reports_and_stores_nothing(client):
    before = items(client, "/v1/datasets")
    report = ok(send(client, shop().history, "/v1/datasets?dry_run=true"), 200)
    assert report["products"] == 4
    assert items(client, "/v1/datasets") == before


def test_records_make_a_version_once_and_models_keep_theirs(client):
    early, late = halves()
    id = upload(client, early)
    model = fit(client, id)
    for _ in range(2):
        dataset = ok(send(client, late, f"/v1/datasets/{id}/records"))
        assert (dataset["version"], dataset["periods"]) == (2, 200)
    assert ok(client.get(f"/v1/datasets/{id}?version=1"))["periods"] == 150
    assert ok(client.get(f"/v1/models/{model}"))["dataset_version"] == 1
    replaced = ok(send(client, late, f"/v1/datasets/{id}/records?replace=true"))
    assert (replaced["version"], replaced["periods"]) == (3, 50)
    assert model in problem(client.delete(f"/v1/datasets/{id}/versions/1"), 409)
    ok(client.delete(f"/v1/datasets/{id}/versions/2"), 204)
    assert [
        entry["version"] for entry in ok(client.get(f"/v1/datasets/{id}/versions"))["items"]
    ] == [3, 1]


def test_rows_that_the_next_version_holds_are_dropped_in_time(client, database):
    early, late = halves()
    id = upload(client, early)
    model, path = fit(client, id), f"/v1/datasets/{id}"

    def with_rows():
        versions = ok(client.get(f"{path}/versions"))["items"]
        return [version["version"] for version in versions if version["has_rows"]]

    ok(send(client, late, f"{path}/records"))
    restated = late.head(1).with_columns(pl.col("units") + 1)
    ok(send(client, restated, f"{path}/records"))  # Only version 2 has that row as it first was.
    assert with_rows() == [3, 2, 1]
    outgrown = sa.update(VersionRow).where(VersionRow.outgrown_at.is_not(None))
    with database.connect() as connection:
        long_ago = datetime(2020, 1, 1, tzinfo=UTC)
        connection.execute(outgrown.filter_by(dataset_id=id).values(outgrown_at=long_ago))
    ok(send(client, shop().holdout, f"{path}/records"))
    assert with_rows() == [4, 3, 2]
    assert ok(client.get(f"{path}?version=1"))["periods"] == 150
    assert optimize(client, model)["changes"]
    refit = client.post("/v1/models", json={"dataset_id": id, "dataset_version": 1})
    assert "later version" in problem(refit, 409)


def test_a_form_that_is_cut_short_is_refused(client):
    files = {"file": ("a.csv", shop().history.write_csv()), "side": ("b.csv", "product,cost")}
    whole = client.build_request("POST", "/v1/datasets", files=files)
    headers = {"Content-Type": whole.headers["Content-Type"]}
    reply = client.post("/v1/datasets", content=whole.read()[:-45], headers=headers)
    assert "closing boundary" in problem(reply, 400)


def test_uploads_to_one_dataset_at_once_lose_no_row(client):
    early, late = halves()
    id = upload(client, early)
    parts = late.partition_by("product")
    with ThreadPoolExecutor() as pool:
        for reply in pool.map(lambda part: send(client, part, f"/v1/datasets/{id}/records"), parts):
            ok(reply)
    dataset = ok(client.get(f"/v1/datasets/{id}"))
    assert dataset["version"] == 1 + len(parts)
    assert dataset["totals"]["used"]["units"] == shop().history["units"].sum()


def test_pages_cover_the_list_once(client):
    for _ in range(3):
        upload(client)
    seen, params = [], {"limit": 2}
    while True:
        page = ok(client.get("/v1/datasets", params=params))
        seen += page["items"]
        if not page["next"]:
            break
        params["cursor"] = page["next"]
    assert seen == items(client, "/v1/datasets")
    assert [item["created_at"] for item in seen] == sorted(
        (item["created_at"] for item in seen), reverse=True
    )


def test_deleting_what_is_in_use_names_the_user(client):
    id = upload(client)
    model = fit(client, id)
    assert model in problem(client.delete(f"/v1/datasets/{id}"), 409)
    ok(client.delete(f"/v1/models/{model}"), 204)
    ok(client.delete(f"/v1/datasets/{id}"), 204)
    problem(client.get(f"/v1/datasets/{id}"), 404)
