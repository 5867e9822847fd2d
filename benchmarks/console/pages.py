"""How long each page takes to be usable in Chromium, with an empty browser cache.

python -m benchmarks.console.pages FOLDER [--products 5000]

The first run fits and prices a simulated shop, and keeps it in FOLDER for the next.
"""

import argparse
import shutil
import time
from pathlib import Path

import httpx
from playwright.sync_api import Browser, sync_playwright

import pricerung
from tests.console.conftest import QUIET
from tests.running import running_service

# What must be on the page before a person can work with it.
USABLE = {
    "optimizations": "[data-table] tbody tr",
    "models": "#demand-curve .js-line",
    "datasets": "[data-history] .js-line",
}


def priced_shop(client: httpx.Client, products: int) -> dict[str, str]:
    def made(kind: str, **request) -> str:
        job = client.post(f"/v1/{kind}", **request).raise_for_status().json()
        while job.get("status") in ("queued", "running"):
            job = client.get(f"/v1/{kind}/{job['id']}?wait=60").json()
        return job["id"]

    if not client.get("/v1/optimizations").json()["items"]:
        shop = pricerung.simulate(products=products, categories=max(1, products // 50), days=180)
        dataset = made("datasets", files={"file": shop.history.write_csv()})
        made("optimizations", json={"model_id": made("models", json={"dataset_id": dataset})})
    return {kind: client.get(f"/v1/{kind}").json()["items"][0]["id"] for kind in USABLE}


def seconds_until(browser: Browser, url: str, selector: str) -> float:
    page = browser.new_page()
    start = time.perf_counter()
    page.goto(url, wait_until="commit", timeout=120_000)
    page.wait_for_function("(s) => document.querySelector(s)", arg=selector, timeout=120_000)
    seconds = time.perf_counter() - start
    page.close()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--products", type=int, default=5000)
    asked = parser.parse_args()
    folder = (asked.folder / str(asked.products)).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    with running_service(folder) as service:
        ids = priced_shop(service.client, asked.products)
    # A new process with no worker: nothing is cached, and nothing else is running.
    with running_service(folder, worker=False) as service, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        seconds_until(browser, service.url, "main")
        print("| Page | First visit, s | Second, s | The API's reply, s |\n|---|---|---|---|")
        for kind, selector in USABLE.items():
            url = f"{service.url}/{kind}/{ids[kind]}"
            first, second = (seconds_until(browser, url, selector) for _ in range(2))
            path = f"/v1/{kind}/{ids[kind]}" + "/elasticities" * (kind == "models")
            reply = service.client.get(path).elapsed.total_seconds()
            print(f"| {kind} | {first:.2f} | {second:.2f} | {reply:.2f} |")


if __name__ == "__main__":
    main()
