"""Time and memory of an upload, against Polars reading the file as text and writing Parquet.

    python -m benchmarks.sales.upload [--rows 5000000] [--repeats 3] [SHAPE...]

Polars and the library, `read_sales(path).to_bytes()`, each run in a fresh process, imports left
out. HTTP is a POST to a running server on SQLite, until its reply.
"""

import argparse
import io
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

DAYS, STORES = 1000, 10


def _keys(day: np.ndarray, store: np.ndarray, product: np.ndarray) -> dict[str, pl.Series]:
    return {
        "date": pl.Series(day + 19000).cast(pl.Date),
        "store": pl.Series([f"S{k}" for k in range(STORES)]).gather(store),
        "product": pl.Series([f"{k * 7919:08}" for k in range(product.max() + 1)]).gather(product),
    }


def _shelf(rng: np.random.Generator, products: int) -> tuple[np.ndarray, np.ndarray]:
    """By day and product: a price that changes each quarter, with a deal in one week of seven."""
    quarters = rng.uniform(1, 9, products) * rng.uniform(0.9, 1.1, (DAYS // 91 + 1, products))
    deal = (rng.random((DAYS // 7 + 1, products)) < 0.15)[np.arange(DAYS) // 7]
    return (quarters[np.arange(DAYS) // 91] * np.where(deal, 0.8, 1)).round(2), deal


def periods(rows: int, rng: np.random.Generator, slow_sellers: bool = False) -> pl.DataFrame:
    products = max(1, round(rows * (1.25 if slow_sellers else 1)) // (DAYS * STORES))
    day, store, product = np.indices((DAYS, STORES, products)).reshape(3, -1)
    price, deal = _shelf(rng, products)
    frame = pl.DataFrame(_keys(day, store, product)).with_columns(
        price=price[day, product],
        units=rng.poisson(1.61 if slow_sellers else 20, len(day)),
        cost=(0.6 * price[0]).round(2)[product],
        promo=deal[day, product].astype(int),
        temperature=rng.normal(15, 8, DAYS).round(1)[day],
    )
    return frame.filter(pl.col("units") > 0)


def sparse(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    """A fifth of the days have no sale and no row."""
    return periods(rows, rng, slow_sellers=True)


def lines(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    """Till lines with times and revenue; 5% have a coupon and 1% are returns."""
    products = max(1, rows // (5 * DAYS * STORES))
    second = np.sort(rng.integers(0, DAYS * 43200, rows))
    day, product = second // 43200, rng.integers(0, products, rows)
    units = rng.geometric(0.7, rows) * np.where(rng.random(rows) < 0.01, -1, 1)
    paid = _shelf(rng, products)[0][day, product] * np.where(rng.random(rows) < 0.05, 0.9, 1)
    frame = pl.DataFrame(_keys(day, rng.integers(0, STORES, rows), product))
    return frame.with_columns(
        date=pl.col("date").cast(pl.Datetime) + pl.duration(seconds=pl.Series(second % 43200)),
        receipt=np.arange(rows) // 3,
        qty=units,
        revenue=(units * paid.round(2)).round(2),
    )


SHAPES = {"periods": periods, "sparse": sparse, "lines": lines}


def _run(who: str, path: str) -> None:
    from pricerung.sales.reading import read_sales

    start, cpu = time.perf_counter(), time.process_time()
    if who == "ours":
        read_sales(path).to_bytes()
    else:
        pl.read_csv(path, infer_schema=False).write_parquet(io.BytesIO())
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    status = Path("/proc/self/status").read_text()
    print(json.dumps([seconds, cpu, int(status.split("VmHWM:")[1].split()[0]) / 2**20]))


def _measure(who: str, path: Path) -> list[float]:
    command = [sys.executable, "-m", __spec__.name, "--run", who, str(path)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def _post(client, path: Path) -> float:
    start = time.perf_counter()
    with path.open("rb") as file:
        client.post("/v1/datasets", files={"file": file}, timeout=600).raise_for_status()
    return time.perf_counter() - start


def _row(shape: str, rows: int, repeats: int, client) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sales.csv"
        frame = SHAPES[shape](rows, np.random.default_rng(0))
        frame.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
        del frame
        runs = [[_measure(who, path) for who in ("polars", "ours")] for _ in range(repeats)]
        peer, ours = np.median(runs, axis=0)
        posted = np.median([_post(client, path) for _ in range(repeats)])
        return (
            f"| {shape} | {path.stat().st_size / 1e6:.0f} MB | {peer[0]:.2f} s "
            f"| {ours[0]:.2f} s, {ours[0] / peer[0]:.1f}× "
            f"| {posted:.2f} s, {posted / peer[0]:.1f}× "
            f"| {ours[1] / peer[1]:.1f}× | {ours[2]:.2f} GiB |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--run", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.run:
        _run(*arguments.run)
        return
    from benchmarks.server import running_server

    print("| Shape | File | Polars | Library | HTTP | CPU time | Memory |\n" + "|---" * 7 + "|")
    with running_server() as client:
        for shape in arguments.shapes:
            print(_row(shape, arguments.rows, arguments.repeats, client), flush=True)


if __name__ == "__main__":
    main()
