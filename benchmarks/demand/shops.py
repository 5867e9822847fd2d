"""The share of the attainable gain, and the measures of Wei, Feng and Liu, on simulated shops.

python -m benchmarks.demand.shops [SHOP...] [--methods pricerung lasso ...] [--seeds 10]
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import pricerung
from benchmarks.demand.baselines import BASELINES
from benchmarks.demand.scoring import Answer, ladder, measures
from pricerung.simulation.shops import WEI_SETTINGS, Shop

SHOPS = {
    "wei-{noise}-{structure}-{days}-{horizon}".format(**setting): {"shop": "wei", **setting}
    for setting in WEI_SETTINGS
} | {kind: {"shop": kind} for kind in ("traffic", "halo", "leak", "shock", "counts")}

# Shops whose file hides something: the shop, and what is done to its history. Only the lasso runs
# beside ours on these.
_AISLE = (pl.col("product").rank("dense") % 4).cast(pl.String).alias("category")
HIDDEN = {
    "uncounted-visitors": ({"shop": "traffic"}, lambda history: history.drop("visitors")),
    "mixed-categories": ({"products": 40}, lambda history: history.with_columns(_AISLE)),
    "mixed-catalogue": ({"products": 160}, lambda history: history.with_columns(_AISLE)),
}


def draw(name: str, seed: int) -> Shop:
    if name in SHOPS:
        return pricerung.simulate(**SHOPS[name], seed=seed)
    options, hide = HIDDEN[name]
    shop = pricerung.simulate(**options, seed=seed)
    return replace(shop, history=hide(shop.history), holdout=hide(shop.holdout))


def ours(shop: Shop, **fit_options) -> Answer:
    """Default settings and no column declared, on the ladder that every method gets."""
    truth = shop.truth
    model = pricerung.fit(shop.history, **fit_options)
    rungs = dict(zip(truth.products, ladder(truth.current_prices).tolist(), strict=True))
    price_list = pricerung.optimize(model, horizon=shop.horizon, ladder={"prices": rungs})
    chosen = {row.product: row.price for row in price_list.prices}
    known = ["date", "product", "price", "promo", *shop.future.columns]
    records = shop.holdout.select(name for name in shop.holdout.columns if name in known)
    return Answer(
        prices=np.array([chosen[product] for product in truth.products]),
        edges={(edge.source, edge.target) for edge in [*model.graph().edges, *model.price_setting]},
        forecast=np.array([row.units for row in model.forecast(records).records]),
        uplift=price_list.profit.uplift,
        uplift_interval=price_list.profit.uplift_interval,
        elasticity_intervals={
            (e.product, e.price_of): (e.low, e.high) for e in model.elasticities(shop.horizon).items
        },
    )


METHODS = {"pricerung": ours, **BASELINES}


def run(shop: str, method: str, seed: int, cache: Path | None) -> dict:
    saved = cache / f"{shop}.{method}.{seed}.json" if cache and method in BASELINES else None
    if saved and saved.exists():
        return json.loads(saved.read_text())
    simulated = draw(shop, seed)
    start = time.process_time()
    answer = METHODS[method](simulated)
    row = {"shop": shop, "method": method, "CPU s": time.process_time() - start}
    row |= measures(simulated, answer)
    if saved:
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(json.dumps(row))
    return row


def show(table: pl.DataFrame) -> None:
    with pl.Config(
        tbl_formatting="MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=-1,
        fmt_str_lengths=60,
        float_precision=3,
    ):
        print(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shops", nargs="*", default=[""], help="any part of a shop's name")
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the baselines' figures")
    asked = parser.parse_args()
    rows = [
        run(shop, method, seed, asked.cache)
        for seed in range(asked.first_seed, asked.first_seed + asked.seeds)
        for shop in SHOPS | HIDDEN
        if any(part in shop for part in asked.shops)
        for method in asked.methods
        if shop in SHOPS or method in ("pricerung", "lasso")
    ]
    means = (
        pl.DataFrame(rows, infer_schema_length=None)
        .group_by("shop", "method", maintain_order=True)
        .mean()
    )
    show(
        means.with_columns(claimed=pl.col("claimed") / pl.col("true"))
        .drop("true")
        .rename({"claimed": "claimed ÷ true"})
    )


if __name__ == "__main__":
    main()
