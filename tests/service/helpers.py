"""Short ways to drive the API, for tests that are about something else."""

import io
import json
import subprocess
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pricerung
from tests.running import COMMAND

WAIT = {"wait": 240}


@cache
def shop(days=200, seed=3, **options):
    return pricerung.simulate("counts", days=days, seed=seed, **{"products": 4} | options)


def ok(reply, status=None):
    assert reply.status_code == status if status else reply.is_success, reply.text
    return reply.json() if reply.content else None


def problem(reply, status):
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    assert reply.json()["status"] == status
    return reply.json()["detail"]


def send(client, frame, path="/v1/datasets", headers=None, **fields):
    data = {name: json.dumps(v) if isinstance(v, dict) else v for name, v in fields.items()}
    content = frame if isinstance(frame, bytes) else frame.write_csv().encode()
    files = {"file": ("sales.csv", io.BytesIO(content))}  # httpx is slow on one huge chunk.
    return client.post(path, files=files, data=data, headers=headers)


def upload(client, frame=None, **fields):
    return ok(send(client, shop().history if frame is None else frame, **fields), 201)["id"]


def finished(client, path, **body):
    job = ok(client.post(path, json=body or None, params=WAIT), 202)
    assert job["status"] == "ready", job["error"]
    return job


def fit(client, dataset_id, **options):
    return finished(client, "/v1/models", dataset_id=dataset_id, **options)["id"]


def optimize(client, model_id="demo", **options):
    return finished(client, "/v1/optimizations", model_id=model_id, **options)


def items(client, path, **params):
    return ok(client.get(path, params={"limit": 500} | params))["items"]


@contextmanager
def receiver(*statuses):
    """A webhook receiver on loopback: its URL and what it got. It answers `statuses`, then 204."""
    received, answers = [], list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            received.append((self.path, dict(self.headers), body))
            self.send_response(answers.pop(0) if answers else 204)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/hook", received
        finally:
            server.shutdown()


def fuzz(url, folder, examples, seed=1, phases="examples,fuzzing"):
    """Run Schemathesis. Give it a server with no worker, so that no made-up webhook is called."""
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    command = [COMMAND.with_name("schemathesis"), "run", f"{url}/openapi.json"]
    command += ["--checks", f"{checks},response_schema_conformance", "--phases", phases]
    command += ["--seed", str(seed), "--max-examples", str(examples), "--request-timeout", "120"]
    command += ["--suppress-health-check", "all", "--generation-database", "none"]
    (folder / "schemathesis.toml").write_text("[parameters]\nwait = 0\n")
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)
