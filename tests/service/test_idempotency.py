import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from pricerung.service.models.routes import EXAMPLE_DOCUMENT
from tests.service.helpers import items, ok, optimize, problem, send, shop


def new_key():
    return {"Idempotency-Key": secrets.token_hex(8)}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/datasets", None),
        ("/v1/models", {"dataset_id": "demo"}),
        ("/v1/models/import", EXAMPLE_DOCUMENT),
        ("/v1/optimizations", {"model_id": "demo"}),
        ("/v1/schedules", {"dataset_id": "demo", "cron": "0 5 * * 1", "paused": True}),
    ],
)
def test_requests_at_once_with_one_key_make_one_resource(client, path, body):
    headers, listing = new_key(), path.removesuffix("/import")

    def post(_):
        if body is None:
            return send(client, shop().history, headers=headers)
        return client.post(path, json=body, headers=headers)

    before = len(items(client, listing))
    with ThreadPoolExecutor(6) as pool:
        assert len({ok(reply)["id"] for reply in pool.map(post, range(6))}) == 1
    assert len(items(client, listing)) == before + 1


def test_a_repeated_approval_succeeds_with_its_key_only(client):
    path, headers = f"/v1/optimizations/{optimize(client)['id']}/approve", new_key()
    assert ok(client.post(path, headers=headers)) == ok(client.post(path, headers=headers))
    problem(client.post(path, headers=new_key()), 409)


def test_a_key_cannot_serve_another_request(client):
    headers = new_key()
    ok(send(client, shop().history, headers=headers))
    assert "Idempotency-Key" in problem(send(client, shop(seed=4).history, headers=headers), 422)


def test_a_refused_request_does_not_use_up_its_key(client):
    headers = new_key()
    problem(client.post("/v1/optimizations", json={"model_id": "none"}, headers=headers), 404)
    ok(client.post("/v1/optimizations", json={"model_id": "demo"}, headers=headers))
