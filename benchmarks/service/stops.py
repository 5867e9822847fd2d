"""How soon work stops or moves: a cancel, a SIGTERM, a kill, and uploads past the limits."""

import gzip
import tempfile
import time
from contextlib import suppress

import httpx
import psutil

from tests.running import eventually, running_service, running_worker
from tests.service.helpers import ok, send, shop, upload


def children_cpu(process):
    total = 0
    for child in psutil.Process(process.process.pid).children():
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:2])
    return total


def seconds_until(check):
    started = time.perf_counter()
    eventually(check)
    return time.perf_counter() - started


def is_idle(worker):
    before = children_cpu(worker)
    time.sleep(0.1)
    return children_cpu(worker) - before < 0.02


def stop_jobs(folder, client, settings):
    dataset = upload(client, shop(days=1095, products=900, categories=6).history)
    with running_worker(folder, **settings) as worker:
        worker.logged('"pool": "numerics"')
        job = ok(client.post("/v1/models", json={"dataset_id": dataset}))["id"]
        time.sleep(2)
        ok(client.post(f"/v1/models/{job}/cancel"))
        print(f"cancel: the CPU is free after {seconds_until(lambda: is_idle(worker)):.2f} s")
    for stop in ("stop", "kill"):
        with running_worker(folder, **settings) as doomed:
            job = ok(client.post("/v1/models", json={"dataset_id": dataset}))["id"]
            eventually(lambda job=job: "Fitted" in ok(client.get(f"/v1/models/{job}"))["step"])
            time.sleep(0.5)
            with running_worker(folder, **settings) as heir:
                started = time.perf_counter()
                getattr(doomed, stop)()
                heir.logged("took over jobs")
                waited = time.perf_counter() - started
                print(f"{stop}: another worker has the job after {waited:.1f} s")
                ok(client.post(f"/v1/models/{job}/cancel"))


def refuse_uploads(service):
    def endless():
        yield b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
        for _ in range(2100):
            yield b"1,A,2.49,10\n" * 87_400

    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    bomb = gzip.compress(b"1,A,2.49,10\n" * 10**6) * 700
    for name, call in {
        "2.2 GB with no Content-Length": lambda: service.client.post(
            "/v1/datasets", content=endless(), headers=headers
        ),
        "a gzip of 8.4 GB": lambda: send(service.client, bomb),
    }.items():
        started, outcome = time.perf_counter(), "the connection was closed"
        with suppress(httpx.TransportError):
            outcome = call().json()["detail"]
        print(f"{name}: refused after {time.perf_counter() - started:.1f} s: {outcome}")
    ok(service.client.get("/readyz"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        settings = {"database_url": f"sqlite:///{folder}/pricerung.db"}
        with running_service(folder, worker=False, job_memory_mb=1024, **settings) as service:
            stop_jobs(folder, service.client, settings)
            api = psutil.Process(service.process.pid)
            api.rlimit(psutil.RLIMIT_DATA, (api.memory_info().data + (128 << 20),) * 2)
            refuse_uploads(service)
