"""The prices that a shop can print: whole currency units, with its endings."""

from math import floor, log10

import numpy as np

from pricerung.arrays import Floats, Ints
from pricerung.errors import InputError
from pricerung.pricing.options import LadderOptions
from pricerung.pricing.shelf import decimals, figure


def is_whole(amount: Floats | float, unit: float) -> np.ndarray:
    ticks = np.asarray(amount) / unit
    return np.abs(ticks - np.rint(ticks)) <= 1e-13 * ticks


class Grid:
    """Numbers the printable prices in rising order, so that ladders are built on whole numbers."""

    def __init__(self, unit: float, options: LadderOptions) -> None:
        self.unit = unit
        endings, every = options.endings or [0.0], unit
        if options.endings:
            every = options.endings_every or 10.0 ** (floor(log10(max(*endings, 0.1))) + 1)
        for amount in [*endings, every]:
            if not is_whole(amount, unit):
                raise InputError(
                    f"The ending or step {figure(amount)} is not a whole number of the currency's "
                    f"smallest unit, {figure(unit)}.",
                    "Change `ladder.endings`, or set `ladder.unit`.",
                )
        self.period = max(round(every / unit), 1)
        self.endings = np.unique([round(ending / unit) for ending in endings])

    def price(self, numbers: Ints) -> Floats:
        laps, place = np.divmod(numbers, len(self.endings))
        return self.exact((laps * self.period + self.endings[place]) * self.unit)

    def exact(self, prices: Floats) -> Floats:
        """The floats that print as these prices: 2.49, never 2.4899999."""
        return np.round(prices, decimals(self.unit))

    def at_most(self, prices: Floats) -> Ints:
        return self._number(np.floor(self._ticks(prices) * (1 + 1e-12)))

    def at_least(self, prices: Floats) -> Ints:
        """Never a price of 0."""
        return self._number(np.maximum(np.ceil(self._ticks(prices) * (1 - 1e-12)), 1) - 1) + 1

    def _ticks(self, prices: Floats) -> Floats:
        return np.clip(prices / self.unit, 0, 2.0**53)

    def _number(self, ticks: Floats) -> Ints:
        laps, rest = np.divmod(ticks.astype(np.int64), self.period)
        return laps * len(self.endings) + np.searchsorted(self.endings, rest, side="right") - 1
