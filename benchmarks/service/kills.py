"""Kill the API and the workers at random under load, then audit what was acknowledged."""

import argparse
import random
import secrets
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx

from tests.running import eventually, running_service, running_worker, scratch_database
from tests.service.helpers import items, ok, send, shop

NOUNS = ("datasets", "models", "optimizations")


def until_answered(call):
    """Retry as a retail system would, for at most five minutes."""

    def answer():
        try:
            reply = call()
        except httpx.TransportError:
            return None
        return None if reply.status_code in (429, 503) else ok(reply)

    return eventually(answer, 300)


def price_shops(client, stop, acknowledged):
    """Upload, fit and optimize, each under an Idempotency-Key, until told to stop."""

    def job(noun, **body):
        key = {"Idempotency-Key": secrets.token_hex(8)}
        id = until_answered(lambda: client.post(f"/v1/{noun}", json=body, headers=key))["id"]
        acknowledged[noun].append(id)
        path = f"/v1/{noun}/{id}?wait=2"
        eventually(lambda: until_answered(lambda: client.get(path))["ended_at"], 300)
        return id

    while not stop.is_set():
        key = {"Idempotency-Key": secrets.token_hex(8)}
        seed = len(acknowledged["datasets"]) % 5
        history = shop(products=64, categories=2, days=90, seed=seed).history  # Two child jobs.
        dataset = until_answered(lambda: send(client, history, headers=key))["id"]  # noqa: B023
        acknowledged["datasets"].append(dataset)
        job("optimizations", model_id=job("models", dataset_id=dataset))


def run(url, folder, kills, restart_database, seed):
    rng, stop = random.Random(seed), threading.Event()
    acknowledged = {noun: [] for noun in NOUNS}
    with ExitStack() as stack, ThreadPoolExecutor(3) as pool:
        api = stack.enter_context(running_service(folder, worker=False, database_url=url))
        workers = [stack.enter_context(running_worker(folder, database_url=url)) for _ in "ab"]
        shops = [pool.submit(price_shops, api.client, stop, acknowledged) for _ in range(3)]
        try:
            for kill in range(kills):
                time.sleep(rng.uniform(0.5, 4))
                victim = rng.choice([api, *workers])
                victim.kill()
                victim.start()
                if restart_database and kill == kills // 2:
                    subprocess.run(restart_database, shell=True, check=True)
        finally:
            stop.set()
        calm = time.monotonic()
        for done in shops:
            done.result()
        print(f"{kills} kills; all work had ended {time.monotonic() - calm:.0f} s after the last")
        for noun in NOUNS:
            stored = items(api.client, f"/v1/{noun}")
            ids, told = {row["id"] for row in stored}, set(acknowledged[noun])
            unready = [row for row in stored if row.get("status", "ready") != "ready"]
            print(
                f"{noun}: {len(told)} acknowledged, {len(told - ids)} lost, "
                f"{len(ids - told)} doubled, {len(unready)} not ready",
                *(row["error"] for row in unready),
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", help="the URL of a server on this machine; default: SQLite")
    parser.add_argument("--restart-database", help="a shell command that restarts that server")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, scratch_database(folder, args.postgres) as url:
        run(url, folder, args.kills, args.restart_database, args.seed)
