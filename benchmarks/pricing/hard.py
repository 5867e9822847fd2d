"""The lists that take longest or leave a gap, and models fitted to public data.

python -m benchmarks.pricing.hard FOLDER [--seeds 3] [--only PATTERN]
"""

import argparse
import re
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import pricerung
from benchmarks.demand.retail import SETS
from benchmarks.pricing.instances import FIRST_SEED, instance
from pricerung.pricing.optimizer import warm_up


def simulated(products, seed, **kind):
    document, options = instance(products, seed, **kind)
    return pricerung.DemandModel.parse(document), options


def with_indexes(seed):
    model, options = simulated(1000, seed, link="log", aisle=50)
    for first in range(0, 1000, 50):
        products = [f"P{i}" for i in range(first, first + 50)]
        options["rules"] += [
            {"type": "price_index", "min": 0.995, "max": 1.0, "products": products},
            {"type": "min_revenue", "ratio": 1.0, "products": products},
        ]
    return model, options


def with_stock(every, seed):
    """Some products can sell only 2% more than they do now."""
    model, options = simulated(1000, seed, link="log", aisle=50)
    response = model.response()
    units = response.units(response.current_prices)
    options["rules"] += [
        {"type": "stock_limit", "products": [response.products[i]], "units": 1.02 * units[i]}
        for i in range(0, 1000, every)
    ]
    return model, options


def fitted(source, *, zones=False):
    """The log link, a change limit, an index cap and a revenue floor. Unknown margins are 35%."""
    model = pricerung.fit(pricerung.read_sales(source), link="log")
    return model, {
        "costs": {p.product: 0.65 * p.price for p in model.products if p.cost is None},
        "zones": {store: [store] for store in model.stores} if zones else {},
        "rules": [
            {"type": "max_changes", "count": len(model.products) // 2},
            {"type": "price_index", "max": 1.02},
            {"type": "min_revenue", "ratio": 1.0},
        ],
    }


def cases(folder, seeds):
    """Each name with the functions that make its instances."""
    by_seed = {
        "20 dense, log link": partial(simulated, 20, link="log", dense=True),
        "40 dense, log link": partial(simulated, 40, link="log", dense=True),
        "1,000, a narrow index and a revenue floor on each category": with_indexes,
        "1,000, 100 stock limits": partial(with_stock, 10),
        "1,000, 500 stock limits": partial(with_stock, 2),
        "5,000, with intervals": partial(simulated, 5000, aisle=50, error=0.1),
    }
    found = {name: [partial(make, seed) for seed in seeds] for name, make in by_seed.items()}
    found["50,000, with intervals"] = [partial(simulated, 50_000, seeds[0], aisle=50, error=0.1)]
    for name in ("orange-juice", "complete-journey"):
        found[name] = [partial(fitted, SETS[name](folder))]
    found["orange-juice, a zone a store"] = [partial(*found["orange-juice"], zones=True)]
    found["online-retail, all products"] = [partial(fitted, folder / "online_retail/lines.csv.gz")]
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    warm_up()
    print("| Case | Prices | Seconds: median | Gap: median (worst) |\n|---|---|---|---|")
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.seeds)
    for name, makers in cases(arguments.folder, seeds).items():
        if not re.search(arguments.only, name):
            continue
        seconds, gaps = [], []
        for make in makers:
            model, options = make()
            began = perf_counter()
            price_list = pricerung.optimize(model, **options)
            seconds.append(perf_counter() - began)
            gaps.append(price_list.certificate.gap)
        cells = f"{len(price_list.prices):,} | {median(seconds):.2f}"
        print(f"| {name} | {cells} | {median(gaps):.3%} ({max(gaps):.3%}) |", flush=True)


if __name__ == "__main__":
    main()
