"""How long a warm fit takes.

python -m benchmarks.demand.timing wei | orange-juice FOLDER | catalogue [--products 5000]
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pricerung
from benchmarks.demand.baselines import Table


def timed(label: str, work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    print(f"{label}: {seconds:.2f} s", flush=True)
    return result, seconds


def wei() -> None:
    import andrey
    import lingam

    shop = pricerung.simulate("wei", days=1095, seed=2000)
    values = Table(shop).matrix()[1]
    sales = pricerung.read_sales(shop.history)
    ours = timed("pricerung, 40 products, three years", lambda: pricerung.fit(sales))[1]
    andrey.direct_lingam(values[:200, :5])  # warm, as ours is
    peers = {
        "andrey-core": lambda: andrey.direct_lingam(values),
        "lingam": lambda: lingam.DirectLiNGAM().fit(values),
    }
    for name, peer in peers.items():
        print(f"  {timed(f'DirectLiNGAM of {name}', peer)[1] / ours:.1f} times ours")


def orange_juice(folder: Path) -> None:
    columns = {"date": "week", "cost": "unit_cost", "promo": ["deal", "feat"]}
    for file in ("store54.csv", "all_stores.csv.gz"):
        sales = timed(
            f"read {file}", partial(pricerung.read_sales, folder / file, columns=columns)
        )[0]
        model = timed("fit", partial(pricerung.fit, sales))[0]
        timed("optimize", partial(pricerung.optimize, model))


def catalogue(products: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "sales.csv")
        pricerung.simulate(
            products=products, categories=max(1, products // 50), days=730, seed=2000
        ).history.write_csv(file)
        sales = timed(f"read {products} products", lambda: pricerung.read_sales(file))[0]
    model = timed("fit", lambda: pricerung.fit(sales))[0]
    timed("optimize", lambda: pricerung.optimize(model))
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["wei", "orange-juice", "catalogue"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--products", type=int, default=5000)
    asked = parser.parse_args()
    for kind in ("wei", "counts"):  # loads the compiled kernels of both links
        pricerung.optimize(pricerung.fit(pricerung.simulate(kind, products=5).history))
    if asked.work == "wei":
        wei()
    elif asked.work == "catalogue":
        catalogue(asked.products)
    else:
        orange_juice(asked.folder / "orange_juice")


if __name__ == "__main__":
    main()
