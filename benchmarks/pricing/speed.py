"""Time and gap of the default solver, through the library and through HTTP.

python -m benchmarks.pricing.speed [--seeds 5]
"""

import argparse
import resource
from statistics import median
from time import perf_counter

from benchmarks.pricing.instances import FIRST_SEED, instance
from benchmarks.server import running_server
from pricerung import DemandModel, optimize

CASES = [
    *[(products, 11, "identity") for products in (40, 200, 500, 1000, 5000)],
    *[(products, 41, "identity") for products in (40, 200, 1000, 5000)],
    *[(products, 11, "log") for products in (12, 40, 200, 1000)],
]


def through_library(document, options):
    model = DemandModel.parse(document)
    began = perf_counter()
    gap = optimize(model, **options).certificate.gap
    return perf_counter() - began, gap


def through_http(client, document, options):
    model = client.post("/v1/models/import", json=document).raise_for_status().json()
    began = perf_counter()
    reply = client.post("/v1/optimizations?wait=60", json={"model_id": model["id"], **options})
    gap = reply.raise_for_status().json()["certificate"]["gap"]
    return perf_counter() - began, gap


def summary(runs):
    seconds, gaps = zip(*runs, strict=True)
    return f"{median(seconds):.2f} ({max(seconds):.2f}) | {max(gaps):.4%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().seeds)
    print(
        "| Products | Rungs | Link | Library, s: median (worst) | Worst gap | HTTP, s | Gap | GB |"
    )
    print("|---" * 8 + "|")
    with running_server() as client:
        through_library(*instance(40, 0))
        through_http(client, *instance(40, 0))
        for products, rungs, link in CASES:
            library, http = [], []
            for seed in seeds:
                case = instance(products, seed, rungs=rungs, link=link)
                library.append(through_library(*case))
                if rungs == 11:
                    http.append(through_http(client, *case))
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            cells = products, rungs, link, summary(library), summary(http) if http else "|"
            print("|", " | ".join(map(str, cells)), f"| {peak:.2f} |", flush=True)


if __name__ == "__main__":
    main()
