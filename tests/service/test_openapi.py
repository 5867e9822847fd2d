import re

import pytest

from tests.running import running_service
from tests.service.helpers import fuzz, ok

METHODS = ("get", "post", "patch", "delete")


def operations(client):
    paths = ok(client.get("/openapi.json"))["paths"]
    return [(m, path, paths[path][m]) for m in METHODS for path in paths if m in paths[path]]


def example_of(operation):
    content = operation.get("requestBody", {}).get("content", {}).get("application/json")
    return content and (content.get("example") or content["schema"]["examples"][0])


def test_each_operation_is_described(client):
    for _, path, operation in operations(client):
        assert operation["summary"] and operation["description"], path
        for status, reply in operation["responses"].items():
            if int(status) >= 400:
                assert list(reply["content"]) == ["application/problem+json"], path


def test_the_docs_page_loads_nothing_from_outside(client):
    page = client.get("/docs").text
    for link in re.findall(r'(?:src|href)="([^"]+)"', page):
        assert link.startswith("/") and client.get(link).status_code == 200
    assert '"validatorUrl": null' in page


@pytest.fixture(scope="module")
def disposable(tmp_path_factory):
    """Its own demo, which these tests change."""
    with running_service(tmp_path_factory.mktemp("openapi"), demo=True) as service:
        yield service


def test_the_examples_run_as_they_stand(disposable):
    # These need a state that the demo is not in, and say so.
    conflicts = {"cancel_model", "cancel_optimization", "read_outcome", "reject_prices"}
    for method, path, operation in operations(disposable.client):
        examples = {
            parameter["name"]: parameter.get("examples", {}).get("demo", {}).get("value")
            for parameter in operation.get("parameters", [])
            if parameter["required"]
        }
        if method == "delete" or None in examples.values():
            continue
        query = {name: value for name, value in examples.items() if f"{{{name}}}" not in path}
        reply = disposable.client.request(
            method, path.format(**examples), params=query, json=example_of(operation)
        )
        if operation["operationId"] in conflicts:
            assert reply.status_code == 409, reply.text
        else:
            assert reply.is_success, (method, path, reply.text)
        if operation["operationId"] == "create_webhook":
            ok(disposable.client.delete(f"{path}/{reply.json()['id']}"))


def test_schemathesis_finds_no_server_error_and_no_reply_off_the_schema(database_url, tmp_path):
    # With no worker, the made-up webhook URLs are stored but never called.
    with running_service(tmp_path, worker=False, database_url=database_url) as service:
        result = fuzz(service.url, tmp_path, examples=4)
    assert result.returncode == 0, result.stdout[-6000:]
