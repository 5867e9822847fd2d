"""The rules that nobody has to ask for: they keep prices where the evidence is.

A guard gives way to a hard rule, by as little as it can, and comes before every soft rule.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pricerung.pricing.limits import Band, Gap, Limit
from pricerung.pricing.options import LadderOptions
from pricerung.pricing.shelf import Shelf

# How far the ratio of two tied prices may move, besides what rounding needs.
TIE_TOLERANCE = 0.01
CAUTIOUS = "the smaller step for weak evidence"


@dataclass(frozen=True)
class Guard:
    words: str
    priority: int | None
    limits: list[Limit]

    def __str__(self) -> str:
        return self.words


def guards(shelf: Shelf, options: LadderOptions, toward_cost: dict[int, float]) -> list[Guard]:
    """An explicit ladder is taken as given, except that a held price stays if it is on it.

    It takes no evidence to know that a price below cost loses money. So every guard lets such a
    price rise to its rung in `toward_cost`.
    """
    response, current = shelf.response, shelf.current.tolist()
    explicit = {i: options.prices[response.products[i]] for i in shelf.find(options.prices)}
    generated = [i for i in range(len(current)) if i not in explicit]
    costs = np.nan_to_num(response.costs).tolist()
    lowest, highest = response.lowest_seen.tolist(), response.highest_seen.tolist()

    def band(i: int, low: float, high: float) -> Band:
        if i in toward_cost:
            low, high = min(low, toward_cost[i]), max(high, toward_cost[i])
        return Band(i, low, high, may_stay=True)

    def above_cost() -> Iterator[Limit]:
        if not options.below_cost:
            yield from (band(i, costs[i], np.inf) for i in generated if costs[i] > 0)

    def held() -> Iterator[Limit]:
        for i in response.held:
            if current[i] in explicit.get(i, [current[i]]):
                yield band(i, current[i], current[i])

    def seen() -> Iterator[Limit]:
        for i in [] if options.outside_seen else generated:
            if lowest[i] > 0 or highest[i] < np.inf:
                yield band(i, lowest[i], highest[i])

    def cautious() -> Iterator[Limit]:
        for i, (most, _) in response.cautious.items():
            if i not in explicit:
                yield band(i, current[i] * (1 - most), current[i] * (1 + most))

    def tied() -> Iterator[Limit]:
        for group in response.tied:
            members = [i for i in group if i not in explicit and i not in toward_cost]
            for i in members[1:]:
                ratio = current[i] / current[members[0]]
                room = 0.0 if ratio == 1 else TIE_TOLERANCE + shelf.unit / 2 / current[i]
                yield Gap(i, members[0], ratio / (1 + room), ratio * (1 + room))

    in_order = {
        "the floor at cost": above_cost,
        "the hold on prices that lack evidence": held,
        "the range of prices seen": seen,
        CAUTIOUS: cautious,
        "the tie between prices that always moved together": tied,
    }
    return [
        Guard(words, place - len(in_order), list(limits()))
        for place, (words, limits) in enumerate(in_order.items())
    ]
