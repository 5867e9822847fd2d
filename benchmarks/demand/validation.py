"""Section 5 of Wei, Feng and Liu on orange juice: prices are chosen from the earlier half of the
weeks, and scored by models that were fitted on the later half.

python -m benchmarks.demand.validation FOLDER

Each method's model judges every method's prices, as a judge favours its own kind.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import pricerung
from benchmarks.demand.retail import features, load, split
from benchmarks.demand.scoring import best_prices, ladder
from benchmarks.demand.shops import show

# Rows of price lists -> the units of a week with no promotion, over all stores.
Demand = Callable[[np.ndarray], np.ndarray]


def regression(kind: str, table: pl.DataFrame, products: list[str]) -> Demand:
    """Log-log, with each store's own level taken out."""
    from sklearn.linear_model import LassoCV, LinearRegression, OrthogonalMatchingPursuitCV, RidgeCV

    learner = {
        "own-price": LinearRegression,
        "ridge": RidgeCV,
        "lasso": LassoCV,
        "l0": partial(OrthogonalMatchingPursuitCV, max_iter=len(products)),
    }[kind]
    columns = pl.DataFrame(features(table, table))
    within = columns.select(pl.all() - pl.all().mean().over(table["store"], table["product"]))
    logs = table.select(
        pl.col("units").log() - pl.col("units").log().mean().over("store", "product")
    )
    count = len(products)
    slopes, levels = np.zeros((count, count)), np.zeros(count)
    for index, product in enumerate(products):
        rows = (table["product"] == product).to_numpy()
        used = np.ones(columns.width, bool)
        if kind == "own-price":
            used[:count] = np.arange(count) == index
        effects = np.zeros(columns.width)
        effects[used] = (
            learner().fit(within.to_numpy()[rows][:, used], logs["units"].to_numpy()[rows]).coef_
        )
        slopes[index] = effects[:count]
        lifts = np.exp(columns.to_numpy()[rows] @ effects)
        levels[index] = table["units"].to_numpy()[rows].sum() / lifts.sum()
    usual = table.group_by("product").agg(pl.col("price").log().mean()).sort("product")["price"]
    levels *= table["store"].n_unique()
    return lambda prices: levels * np.exp((np.log(prices) - usual.to_numpy()) @ slopes.T)


def ours(table: pl.DataFrame, products: list[str]) -> Demand:
    from pricerung.demand.options import Horizon

    response = pricerung.fit(table).response(Horizon(periods=1))
    assert response.products == products
    return lambda prices: np.apply_along_axis(response.units, -1, prices)


METHODS = {
    "pricerung": ours,
    **{kind: partial(regression, kind) for kind in ("own-price", "ridge", "lasso", "l0")},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    asked = parser.parse_args()
    earlier, later = split(load("orange-juice", asked.folder), 0.5)
    shelf = (
        later.filter(deal=0, feat=0).group_by("product").agg(pl.col("price", "cost").median())
    ).sort("product")
    products, current, costs = shelf["product"].to_list(), *shelf.drop("product").to_numpy().T

    def profit(demand: Demand, prices: np.ndarray) -> np.ndarray:
        return ((prices - costs) * demand(prices)).sum(axis=-1)

    judges = {name: METHODS[name](later, products) for name in asked.methods}
    rows = []
    for name in asked.methods:
        prices = best_prices(partial(profit, METHODS[name](earlier, products)), ladder(current))
        gains = {f"by {j}": profit(d, prices) / profit(d, current) - 1 for j, d in judges.items()}
        rows.append({"prices of": name, **gains})
    print("Gain in profit over the later weeks' usual regular prices")
    show(pl.DataFrame(rows))


if __name__ == "__main__":
    main()
