"""Each call on a very large model, and the longest that a health check waits meanwhile."""

import argparse
import json
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

import pricerung
from benchmarks.server import running_server
from benchmarks.service.interfaces import RULES

JSON = {"Content-Type": "application/json"}


def document(products):
    """A fitted model of 500 products, repeated under other names, so that no long fit is needed."""
    shop = pricerung.simulate("counts", products=500, categories=10, days=730, seed=4711)
    fitted = pricerung.fit(pricerung.read_sales(shop.history)).model_dump(mode="json")
    names = {product["product"] for product in fitted["products"]}

    def renamed(value, copy):
        if isinstance(value, dict):
            return {renamed(key, copy): renamed(inner, copy) for key, inner in value.items()}
        if isinstance(value, list):
            return [renamed(inner, copy) for inner in value]
        is_name = isinstance(value, str) and names & {value, value.partition(":")[2]}
        return f"{value} {copy}" if is_name else value

    copies = [renamed(fitted, copy) for copy in range(products // 500)]
    fields = ("products", "equations", "price_setting")
    whole = {field: [entry for copy in copies for entry in copy[field]] for field in fields}
    return json.dumps(copies[0] | whole).encode()


def run(client, text):
    probe = httpx.Client(base_url=client.base_url, timeout=300, trust_env=False)

    def timed(name, method, path, **request):
        with ThreadPoolExecutor(1) as pool:
            call, longest = pool.submit(client.request, method, path, **request), 0
            while not call.done():
                longest = max(longest, probe.get("/healthz").elapsed.total_seconds())
                time.sleep(0.02)
        reply = call.result().raise_for_status()
        print(f"| {name} | {reply.elapsed.total_seconds():.2f} | {longest:.3f} |", flush=True)
        return reply

    pieces = (text[start : start + 65536] for start in range(0, len(text), 65536))
    id = timed("import", "POST", "/v1/models/import", content=pieces, headers=JSON).json()["id"]
    request = {"model_id": id, "rules": RULES}
    price_list = timed("optimize", "POST", "/v1/optimizations?wait=280", json=request).json()
    records = [{key: line[key] for key in ("product", "price")} for line in price_list["prices"]]
    body = json.dumps({"records": records})
    timed("forecast", "POST", f"/v1/models/{id}/forecasts", content=body, headers=JSON)
    timed("elasticities", "GET", f"/v1/models/{id}/elasticities")
    timed("model page", "GET", f"/models/{id}")
    path = f"/optimizations/{price_list['id']}"
    timed("price list page", "GET", path)
    timed("approve", "POST", f"/v1{path}/approve")
    timed("export csv", "GET", f"/v1{path}/prices?format=csv")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--products", type=int, default=50_000)
    text = document(parser.parse_args().products)
    print("| Call | Seconds | Longest health check, s |\n|---|---|---|")
    with running_server() as client:
        run(client, text)
    model = pricerung.DemandModel.model_validate_json(text)
    pricerung.optimize(pricerung.fit(pricerung.read_sales(pricerung.simulate().history)))
    started = time.perf_counter()
    pricerung.optimize(model, rules=RULES)
    print(f"optimize through the library: {time.perf_counter() - started:.2f} s")
