"""What a method's answer is worth in a shop whose truth is known."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pricerung.simulation.shops import Shop
from pricerung.simulation.truth import Truth


@dataclass
class Answer:
    prices: np.ndarray
    edges: set[tuple[str, str]]
    forecast: np.ndarray  # units for each row of the holdout
    uplift: float
    uplift_interval: tuple[float, float] | None = None
    elasticity_intervals: dict[tuple[str, str], tuple[float, float]] | None = None


def ladder(current_prices: np.ndarray) -> np.ndarray:
    """Products × nine rungs over ±20%. The middle rung is the current price."""
    return np.round(np.outer(current_prices, np.linspace(0.8, 1.2, 9)), 2)


def best_prices(profit: Callable, rungs: np.ndarray, restarts: int = 12) -> np.ndarray:
    """Coordinate ascent from several starts, which shares no code with pricerung's optimizer.

    `profit` takes rows of price lists.
    """
    rng = np.random.default_rng(0)
    count, height = rungs.shape
    lists = rungs[np.arange(count), rng.integers(height, size=(restarts, count))]
    lists[0] = rungs[:, height // 2]
    while True:
        before = lists.copy()
        for product in range(count):
            tries = np.repeat(lists, height, axis=0)
            tries[:, product] = np.tile(rungs[product], restarts)
            lists[:, product] = rungs[product, profit(tries).reshape(restarts, -1).argmax(axis=1)]
        if (lists == before).all():
            return lists[profit(lists).argmax()]


def measures(shop: Shop, answer: Answer) -> dict[str, float]:
    truth = shop.truth
    today, earned = truth.profit(truth.current_prices), truth.profit(answer.prices)
    best = max(truth.profit(best_prices(truth.profit, ladder(truth.current_prices))), earned)
    errors = (answer.forecast - shop.holdout["units"].to_numpy()).reshape(-1, len(truth.products))
    found, real = answer.edges, set(truth.edges)
    figures = {
        "share": (earned - today) / (best - today),
        "profit ratio": earned / best,
        "link precision": _hit_rate(_price_links(found), real),
        "link recall": _hit_rate(_price_links(real), found),
        "precision": _hit_rate(found, real),
        "recall": _hit_rate(real, found),
        "RMSE": np.sqrt((errors**2).mean(axis=0)).mean(),
        "claimed": answer.uplift,
        "true": earned - today,
    }
    if answer.uplift_interval:
        low, high = answer.uplift_interval
        figures["uplift covered"] = low <= earned - today <= high
    if answer.elasticity_intervals:
        figures["elasticity covered"] = _covered(answer.elasticity_intervals, truth)
    return {name: float(value) for name, value in figures.items()}


def _price_links(edges: set[tuple[str, str]]) -> set[tuple[str, str]]:
    return {(a, b) for a, b in edges if a.startswith("price:") and b.startswith("units:")}


def _hit_rate(these: set, among: set) -> float:
    return len(these & among) / len(these) if these else 0.0


def _covered(intervals: dict[tuple[str, str], tuple[float, float]], truth: Truth) -> float:
    real = truth.elasticities
    return np.mean([low <= real.get(pair, 0) <= high for pair, (low, high) in intervals.items()])
