import socket
from ipaddress import ip_network

import httpx
import pytest
from standardwebhooks import Webhook

from pricerung.errors import InputError
from pricerung.service.webhooks import targets
from tests.running import eventually
from tests.service.helpers import items, ok, optimize, receiver


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.1", "localhost", "shop.localhost.", "2130706433", "0x7f.1", "0.0.0.0"),
        *("10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"),
        *("[::1]", "[::]", "[fe80::1]", "[fd00::1]", "[fec0::1]", "[::ffff:10.0.0.1]"),
        *("[64:ff9b::a00:1]", "[2002:a00:1::]"),
    ],
)
def test_the_guard_refuses_private_targets(host):
    """`check_url` only parses: nothing is looked up, and no connection is made."""
    with pytest.raises(InputError, match="PRICERUNG_WEBHOOK_NETWORKS"):
        targets.check_url(f"http://{host}/hook", [])


@pytest.mark.parametrize("url", ["ftp://shop.example", "http://a:b@shop.example", "http://", "x"])
def test_the_guard_refuses_other_kinds_of_url(url):
    with pytest.raises(InputError):
        targets.check_url(url, [])


def test_the_operator_allows_only_the_networks_listed():
    allowed = [ip_network("10.1.0.0/16")]
    assert targets.check_url("http://10.1.2.3/hook", allowed).host == "10.1.2.3"
    with pytest.raises(InputError):
        targets.check_url("http://10.2.2.3/hook", allowed)


def test_a_name_is_reached_only_at_its_allowed_addresses(monkeypatch):
    answers = [(0, 0, 0, "", (address, 0)) for address in ("10.1.2.3", "10.2.2.3")]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: answers)
    url = httpx.URL("https://shop.example")
    assert targets.resolve(url, [ip_network("10.2.0.0/16")]) == ["10.2.2.3"]
    with pytest.raises(InputError, match=r"10\.1\.2\.3"):
        targets.resolve(url, [])


def test_a_message_is_signed_retried_logged_and_never_redirected(service, client):
    price_list = optimize(client)["id"]
    with receiver(307) as (url, received):
        body = {"url": f"{url}?token=hush", "events": ["optimization.approved"]}
        webhook = ok(client.post("/v1/webhooks", json=body), 201)
        path = f"/v1/webhooks/{webhook['id']}"
        ok(client.post(f"/v1/optimizations/{price_list}/approve"))
        eventually(lambda: items(client, f"{path}/deliveries")[0]["status"] == "delivered")
    [delivery] = items(client, f"{path}/deliveries")
    assert [attempt["status_code"] for attempt in delivery["attempts"]] == [307, 204]
    assert [target for target, _, _ in received] == ["/hook?token=hush"] * 2
    for _, headers, content in received:
        assert headers["webhook-id"] == delivery["id"]
        assert Webhook(webhook["secret"]).verify(content, headers)["data"]["id"] == price_list
    shown = client.get(path).text + client.get("/v1/webhooks").text + service.log.read_text()
    assert webhook["secret"] not in shown and "hush" not in shown
    ok(client.delete(path), 204)
