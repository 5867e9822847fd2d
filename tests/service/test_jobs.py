"""Jobs on real processes: what a kill, a cancel or a full queue does to them."""

import json

import psutil

from tests.running import eventually, running_service, running_worker
from tests.service.helpers import WAIT, fit, items, ok, optimize, problem, shop, upload


def long_history():
    return shop(days=730, products=120, categories=12).history


def under_way(client, dataset):
    path = f"/v1/models/{ok(client.post('/v1/models', json={'dataset_id': dataset}))['id']}"
    eventually(lambda: 0 < ok(client.get(path))["progress"] < 1)
    return path


def test_work_survives_kills_and_moves_to_a_live_worker(database_url, tmp_path):
    settings = {"database_url": database_url, "queue_limit": 2}
    with running_service(tmp_path, worker=False, **settings) as service:
        small, large = upload(service.client), upload(service.client, long_history())
        queued = [ok(service.client.post("/v1/models", json={"dataset_id": small})) for _ in "ab"]
        full = service.client.post("/v1/models", json={"dataset_id": small})
        assert "waiting" in problem(full, 429) and int(full.headers["Retry-After"]) > 0
        cancelled = ok(service.client.post(f"/v1/models/{queued[1]['id']}/cancel"))
        assert cancelled["status"] == "cancelled"

        with running_worker(tmp_path, **settings) as doomed:
            assert ok(service.client.get(f"/v1/models/{queued[0]['id']}", params=WAIT))["summary"]
            price_list = optimize(service.client, queued[0]["id"])
            path = under_way(service.client, large)
            children = psutil.Process(doomed.process.pid).children()
            doomed.kill()
            service.kill()
        eventually(lambda: not any(c.is_running() and c.status() != "zombie" for c in children), 20)

        client = service.start().client
        assert ok(client.get(path))["status"] == "running"
        with running_worker(tmp_path, **settings) as heir:
            assert ok(client.get(path, params=WAIT))["summary"]["products"] == 120
            assert heir.stop() == 0
        assert ok(client.get(f"/v1/optimizations/{price_list['id']}")) == price_list
        statuses = [model["status"] for model in items(client, "/v1/models")]
        assert statuses == ["ready", "cancelled", "ready"]
        assert service.stop() == 0


def test_a_running_fit_is_cancelled_and_the_service_carries_on(client):
    path = under_way(client, upload(client, long_history()))
    assert ok(client.post(f"{path}/cancel"))["status"] == "cancelled"
    fit(client, upload(client))
    assert ok(client.get(path))["status"] == "cancelled"
    assert "cancelled" in problem(client.get(f"{path}/equations"), 409)


def test_logs_and_metrics_name_requests_and_jobs(service, client):
    job = optimize(client)["id"]
    request = client.get("/v1/models").headers["X-Request-ID"]
    service.logged(request)
    lines = [json.loads(line) for line in service.log.read_text().splitlines() if line[:1] == "{"]
    assert any(line.get("request_id") == request and line["status"] == 200 for line in lines)
    assert any(line.get("job_id") == job and line["status"] == "ready" for line in lines)
    metrics = client.get("/metrics").text
    assert "pricerung_workers 1.0" in metrics
    assert 'pricerung_request_seconds_count{operation="list_models",status="200"}' in metrics
