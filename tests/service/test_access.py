import httpx
import pytest
import sqlalchemy as sa

from pricerung.service.models.routes import EXAMPLE_DOCUMENT
from tests.running import running_service
from tests.service.helpers import ok, problem


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.mark.parametrize(
    "headers",
    [{"Host": "shop.example"}, {"X-Forwarded-For": "127.0.0.1"}, {"Forwarded": "for=203.0.113.9"}],
)
def test_with_no_key_only_local_requests_are_answered(client, headers):
    problem(client.get("/v1/datasets", headers=headers), 403)
    ok(client.get("/healthz", headers=headers))


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://shop.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_site_cannot_write(client, headers):
    problem(client.post("/v1/models/import", json=EXAMPLE_DOCUMENT, headers=headers), 403)


def test_keys_from_first_to_last(database_url, tmp_path):
    with running_service(tmp_path, worker=False, database_url=database_url) as service:
        client = service.client
        refused = service.command("serve", "--host", "0.0.0.0", "--port", "0")
        assert refused.returncode and "API key" in refused.stderr
        ok(client.get("/v1/models", headers={"Origin": service.url}))

        writer = service.command("keys", "create", "till", "--scope", "write").stdout.strip()
        reader = service.command("keys", "create", "board", "--scope", "read").stdout.strip()
        for headers in ({}, bearer("wrong")):
            reply = client.get("/v1/models", headers=headers)
            assert "key" in problem(reply, 401) and reply.headers["WWW-Authenticate"] == "Bearer"
        problem(client.get("/metrics"), 401)
        ok(client.get("/readyz"))

        def post(path, key, body=None):
            return client.post(f"/v1/{path}", json=body, headers=bearer(key))

        model = ok(post("models/import", writer, EXAMPLE_DOCUMENT))["id"]
        ok(post(f"models/{model}/forecasts", reader, {"records": [{"product": "A", "price": 2}]}))
        assert "write" in problem(post("models/import", reader, EXAMPLE_DOCUMENT), 403)
        assert "approve" in problem(post("optimizations/any/approve", writer), 403)
        records = [{"date": n, "product": "A", "price": 2 + n % 3, "units": 9} for n in range(20)]
        dataset = ok(post("datasets", writer, {"records": records}))["id"]
        signing = {"dataset_id": dataset, "cron": "0 5 * * 1", "auto_approve": True}
        assert "approve" in problem(post("schedules", writer, signing), 403)

        with httpx.Client(base_url=service.url, trust_env=False) as browser:
            page = browser.get("/models/x", headers={"Accept": "text/html"})
            assert page.headers["Location"].startswith("/sign-in")
            assert (
                writer
                not in browser.post("/v1/sessions", json={"key": writer}).headers["Set-Cookie"]
            )
            ok(browser.get("/v1/models"))
            foreign = {"Origin": "https://shop.example"}
            problem(browser.delete(f"/v1/models/{model}", headers=foreign), 403)
            for name in ("till", "board"):
                assert service.command("keys", "revoke", name).returncode == 0
            problem(browser.get("/v1/models"), 401)
        problem(client.get("/v1/models", headers=bearer(writer)), 401)
        problem(client.get("/v1/models"), 401)

        with sa.create_engine(database_url, poolclass=sa.NullPool).connect() as connection:
            stored = str(connection.execute(sa.text("SELECT * FROM api_keys")).all())
        assert "till" in stored and writer not in stored + service.log.read_text()
