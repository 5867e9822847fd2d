"""Each feature through the library and through HTTP, in one run: what the service adds."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import pricerung
from benchmarks.server import running_server
from pricerung.pricing.export import price_file
from pricerung.pricing.optimizer import rescore
from pricerung.pricing.options import Override
from tests.running import running_service
from tests.service.helpers import fit, ok, optimize, send

RULES = [{"type": "price_index", "max": 1.01}]


def timed(call, repeats):
    """The median time, after one untimed call if there are several, and the last result."""
    times = []
    for _ in range(repeats + (repeats > 1)):
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return statistics.median(times[-repeats:]), result


def compare(name, client, content, repeats, **reading):
    def both(feature, library, http):
        (ours, result), (served, reply) = timed(library, repeats), timed(http, repeats)
        print(
            f"| {name} | {feature} | {ours:.3f} | {served:.3f} | {served - ours:+.3f} |", flush=True
        )
        return result, reply

    sales, dataset = both(
        "upload",
        lambda: pricerung.read_sales(content, **reading),
        lambda: ok(send(client, content, **reading))["id"],
    )
    model, model_id = both("fit", lambda: pricerung.fit(sales), lambda: fit(client, dataset))
    price_list, served = both(
        "optimize",
        lambda: pricerung.optimize(model, rules=RULES),
        lambda: optimize(client, model_id, rules=RULES),
    )
    of_model, of_list = f"/v1/models/{model_id}", f"/v1/optimizations/{served['id']}"
    records = [{"product": line.product, "price": line.price} for line in price_list.prices]
    both("elasticities", model.elasticities, lambda: ok(client.get(f"{of_model}/elasticities")))
    both(
        "forecast",
        lambda: model.forecast(records),
        lambda: ok(client.post(f"{of_model}/forecasts", json={"records": records})),
    )
    both(
        "override",
        lambda: rescore(model, price_list, [Override(**records[0])], rules=RULES),
        lambda: ok(client.post(f"{of_list}/overrides", json={"prices": records[:1]})),
    )
    both(
        "xlsx",
        lambda: price_file(price_list, "xlsx"),
        lambda: client.get(f"{of_list}/prices?format=xlsx").raise_for_status(),
    )


def time_to_ready():
    with tempfile.TemporaryDirectory() as folder:
        for start in ("an empty", "an existing"):
            started = time.perf_counter()
            with running_service(folder):
                print(f"ready on {start} database: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--products", type=int, nargs="*", default=[500, 5000])
    args = parser.parse_args()
    time_to_ready()
    with running_server() as client:
        print("| Input | Feature | Library, s | HTTP, s | Added |\n|---|---|---|---|---|")
        juice = {"date": "week", "cost": "unit_cost", "promo": ["deal", "feat"]}
        store = (args.data / "orange_juice" / "store54.csv").read_bytes()
        compare("one store", client, store, 5, columns=juice)
        for products in args.products:
            shop = pricerung.simulate(
                "counts", products=products, categories=products // 50, days=730, seed=4711
            )
            compare(f"{products:,} products", client, shop.history.write_csv().encode(), 1)
