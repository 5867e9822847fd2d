"""100 categories on one worker and on two, a core each; and readers' latency during the fit."""

import argparse
import asyncio
import os
import statistics
import tempfile
import time
from contextlib import ExitStack

import psutil

from tests.running import running_service, running_worker, scratch_database
from tests.service.helpers import fit, ok, optimize, shop, upload

READERS = 50


def start_worker(stack, folder, url, core):
    worker = stack.enter_context(running_worker(folder, database_url=url, concurrency=1))
    worker.logged('"pool": "numerics"')
    parent = psutil.Process(worker.process.pid)
    for process in (parent, *parent.children()):
        for thread in process.threads():
            os.sched_setaffinity(thread.id, {core})


def timed_fit(client, dataset):
    started = time.perf_counter()
    fit(client, dataset)
    return time.perf_counter() - started


async def read_for(seconds, address, paths):
    """Each client asks again as soon as it is answered. Raw sockets keep the clients cheap."""
    waits, statuses, deadline = [], [], time.perf_counter() + seconds

    async def client(number):
        reader, writer = await asyncio.open_connection(address.host, address.port)
        while (started := time.perf_counter()) < deadline:
            number += 1
            path = paths[number % len(paths)]
            writer.write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
            waits.append(time.perf_counter() - started)
            statuses.append(int(head.split()[1]))
        writer.close()

    await asyncio.gather(*map(client, range(READERS)))
    cuts = statistics.quantiles(waits, n=100)
    errors = sum(status != 200 for status in statuses)
    return f"{len(waits)} reads, {errors} errors, p50 {cuts[49]:.3f} s, p99 {cuts[98]:.3f} s"


def run(url, folder, products):
    cores = sorted(os.sched_getaffinity(0))
    with ExitStack() as stack:
        client = stack.enter_context(running_service(folder, worker=False, database_url=url)).client
        dataset = upload(client, shop(days=730, products=products, categories=100).history)
        start_worker(stack, folder, url, cores[0])
        one = timed_fit(client, dataset)
        start_worker(stack, folder, url, cores[1])
        two = timed_fit(client, dataset)
        print(f"one worker {one:.1f} s, two {two:.1f} s: {one / two:.2f}×", flush=True)

        small = upload(client, shop(products=40).history)
        model = fit(client, small)
        price_list = optimize(client, model)["id"]
        paths = ["/v1/models", f"/v1/datasets/{small}", f"/v1/models/{model}"]
        paths += [f"/v1/optimizations/{price_list}", f"/v1/models/{model}/elasticities"]
        ok(client.get(paths[-1]))  # Worked out once, then kept.
        print(f"{READERS} readers, idle:", asyncio.run(read_for(5, client.base_url, paths)))
        fits = [ok(client.post("/v1/models", json={"dataset_id": dataset})) for _ in range(3)]
        time.sleep(2)
        print(f"{READERS} readers, fitting:", asyncio.run(read_for(10, client.base_url, paths)))
        assert ok(client.get(f"/v1/models/{fits[-1]['id']}"))["status"] != "ready"
        started = time.perf_counter()
        optimize(client, model)
        print(f"an optimization during those fits: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", help="the URL of a server on this machine; default: SQLite")
    parser.add_argument("--products", type=int, default=2000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, scratch_database(folder, args.postgres) as url:
        run(url, folder, args.products)
