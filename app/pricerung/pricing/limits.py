"""The three forms that every rule takes: a band on one price, a gap between two, a total.

Ladders, solvers, reasons and the recheck of overrides know only these forms.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple, Self

import numpy as np

from pricerung.arrays import Bools, Floats
from pricerung.pricing.shelf import Shelf

# Relative room for rounding error: 1.1 × 2.00 must count as 2.20.
TOLERANCE = 1e-11


class Band(NamedTuple):
    """low ≤ price ≤ high. With `may_stay`, the current price passes wherever it is."""

    product: int
    low: float = 0.0
    high: float = inf
    may_stay: bool = False


class Gap(NamedTuple):
    """Bounds on the price of `product` ÷ that of `other`, and on the first − the second."""

    product: int
    other: int
    min_ratio: float = 0.0
    max_ratio: float = inf
    min_amount: float = -inf
    max_amount: float = inf

    def allows(self, other: Floats) -> tuple[Floats, Floats]:
        """The lowest and the highest price of `product`, at each of these prices of `other`."""
        low = np.maximum(self.min_ratio * other, other + self.min_amount)
        return low, np.minimum(self.max_ratio * other, other + self.max_amount)

    def reversed(self) -> "Gap":
        """The same gap, seen from the other product."""
        ratios = 1 / self.max_ratio, 1 / self.min_ratio if self.min_ratio else inf
        return Gap(self.other, self.product, *ratios, -self.max_amount, -self.min_amount)


@dataclass(frozen=True)
class Total:
    """Σ (per_revenue·price + per_unit)·units + per_price·price + per_change·changed ≥ least."""

    products: list[int]
    least: float
    measure: str  # what a shortfall is counted in
    per_revenue: Floats | float = 0.0
    per_unit: Floats | float = 0.0
    per_price: Floats | float = 0.0
    per_change: float = 0.0

    def tabulate(self, shelf: Shelf, prices: Floats) -> tuple[Floats, Floats]:
        """Each product's weight on its units, and its direct part, at each price in its row."""
        own = prices[self.products]
        weight = (self.per_revenue * own.T + self.per_unit).T
        direct = (self.per_price * own.T).T + self.per_change * shelf.changed(own, self.products)
        return weight, direct

    def value(self, shelf: Shelf, prices: Floats, units: Floats) -> float:
        weight, direct = self.tabulate(shelf, prices[:, None])
        return float(weight[:, 0] @ units[self.products] + direct.sum())

    def threshold(self, shelf: Shelf) -> float:
        """`least`, less the room for rounding error in a sum of this size."""
        # Sizes are taken before they cancel, as price and cost do at a margin that is met exactly.
        prices, units = shelf.current[self.products], shelf.current_units[self.products]
        weight = np.abs(self.per_revenue * prices) + np.abs(self.per_unit)
        size = weight @ np.abs(units) + np.abs(self.per_price * prices).sum()
        return self.least - TOLERANCE * float(size + abs(self.least) + 1)


Limit = Band | Gap | Total


@dataclass(frozen=True)
class Limits:
    """The limits of many rules. Bands and gaps are record arrays with a further field, `rule`."""

    bands: np.recarray
    gaps: np.recarray
    totals: list[tuple[int, Total]]

    @classmethod
    def gather(cls, by_rule: Iterable[Iterable[Limit]]) -> Self:
        found = [(rule, limit) for rule, limits in enumerate(by_rule) for limit in limits]

        def records(form: type[Band] | type[Gap]) -> np.recarray:
            rows = [(rule, *limit) for rule, limit in found if isinstance(limit, form)]
            return np.array(rows, [("rule", int), *form.__annotations__.items()]).view(np.recarray)

        # A rule says nothing in a zone that sells none of its products.
        totals = [(rule, x) for rule, x in found if isinstance(x, Total) and x.products]
        return cls(records(Band), records(Gap), totals)

    def only(self, rules: Collection[int]) -> "Limits":
        chosen = set(rules)
        return Limits(
            self.bands[np.isin(self.bands.rule, list(chosen))].view(np.recarray),
            self.gaps[np.isin(self.gaps.rule, list(chosen))].view(np.recarray),
            [(rule, total) for rule, total in self.totals if rule in chosen],
        )

    def __add__(self, other: "Limits") -> "Limits":
        return Limits(
            np.concatenate([self.bands, other.bands]).view(np.recarray),
            np.concatenate([self.gaps, other.gaps]).view(np.recarray),
            self.totals + other.totals,
        )

    def band_excess(self, shelf: Shelf, prices: Floats) -> Floats:
        """How far each price in its product's row lies outside each band, in money; 0 inside."""
        bands, own = self.bands, prices[self.bands.product]
        excess = _outside(own, bands.low[:, None], bands.high[:, None])
        stays = bands.may_stay[:, None] & (shelf.changed(own, bands.product) == 0)
        return np.where(stays, 0.0, excess)

    def within_bands(self, shelf: Shelf, prices: Floats) -> Bools:
        """Whether each price in its product's row keeps all that product's bands."""
        within = np.ones(prices.shape, bool)
        np.logical_and.at(within, self.bands.product, self.band_excess(shelf, prices) == 0)
        return within

    def gap_excess(self, prices: Floats) -> Floats:
        """The same for each gap, by [gap, product's price, other's price]."""
        low, high = self.gap_range(prices)
        return _outside(prices[self.gaps.product][:, :, None], low[:, None], high[:, None])

    def gap_range(self, others: Floats) -> tuple[Floats, Floats]:
        """The lowest and highest price that each gap allows at each price of its other product."""
        stacked = Gap(*(self.gaps[field] for field in Gap._fields))  # type: ignore[arg-type]
        low, high = stacked.allows(others[self.gaps.other].T)
        return low.T, high.T

    def breaches(self, shelf: Shelf, prices: Floats) -> tuple[Floats, Floats, Floats]:
        """How far one price list breaks each band, gap and total; 0 where it does not."""
        column, units = prices[:, None], shelf.response.units(prices)
        values = [(total, total.value(shelf, prices, units)) for _, total in self.totals]
        short = [
            total.least - value if value < total.threshold(shelf) else 0 for total, value in values
        ]
        bands, gaps = self.band_excess(shelf, column), self.gap_excess(column)
        return bands.ravel(), gaps.ravel(), np.array(short, float)

    def eased(self, shelf: Shelf, prices: Floats) -> "Limits":
        """These limits, widened just enough to let `prices` pass."""
        outside, apart, short = self.breaches(shelf, prices)
        bands, gaps = self.bands.copy(), self.gaps.copy()
        _widen(bands.low, bands.high, prices[bands.product], outside > 0)
        own, other = prices[gaps.product], prices[gaps.other]
        _widen(gaps.min_ratio, gaps.max_ratio, own / other, apart > 0)
        _widen(gaps.min_amount, gaps.max_amount, own - other, apart > 0)
        units = shelf.response.units(prices)
        totals = [
            (rule, replace(total, least=total.value(shelf, prices, units)) if by else total)
            for (rule, total), by in zip(self.totals, short, strict=True)
        ]
        return Limits(bands, gaps, totals)


def _outside(prices: Floats, low: Floats, high: Floats) -> Floats:
    excess = np.maximum(low - prices, prices - high)
    return np.where(excess > TOLERANCE * prices, excess, 0.0)


def _widen(low: Floats, high: Floats, values: Floats, where: np.ndarray) -> None:
    np.minimum(low, values, out=low, where=where)
    np.maximum(high, values, out=high, where=where)
