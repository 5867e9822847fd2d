"""One zone as the rules see it: its products by name, their prices and costs, and their demand."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pricerung.arrays import Floats, Ints
from pricerung.demand.response import Response


@dataclass(frozen=True)
class Shelf:
    zone: str
    response: Response
    unit: float  # the currency's smallest

    @property
    def current(self) -> Floats:
        return self.response.current_prices

    @cached_property
    def current_units(self) -> Floats:
        return self.response.units(self.current)

    @cached_property
    def likely_costs(self) -> Floats:
        """The costs, with the category's median margin, or else the shop's, where none is known.

        If such a product counted for nothing, taking its sales would look free.
        """
        shares = self.response.costs / self.current
        known = ~np.isnan(shares)
        usual = np.full(len(shares), np.median(shares[known]) if known.any() else 0.0)
        for members in self.by_category.values():
            if known[members].any():
                usual[members] = np.nanmedian(shares[members])
        return np.where(known, self.response.costs, usual * self.current)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.response.products)}

    @cached_property
    def by_category(self) -> dict[str | None, list[int]]:
        members: dict[str | None, list[int]] = {}
        for i, category in enumerate(self.response.categories):
            members.setdefault(category, []).append(i)
        return members

    def find(self, names: Iterable[str]) -> list[int]:
        """The indices of those named products that this zone sells, each once."""
        return [self.index[name] for name in dict.fromkeys(names) if name in self.index]

    def changed(self, prices: Floats, products: list[int] | Ints | slice = slice(None)) -> Floats:
        """1 where a price differs from the current one. `prices` has a row a product."""
        current = self.current[products, None]
        return (np.abs(prices - current) > 1e-9 * current).astype(float)


def name_some(names: Iterable[str], most: int = 4) -> str:
    """'A, B and C', or the first few and how many more."""
    listed = list(names)
    if len(listed) > most:
        listed = [*listed[: most - 1], f"{len(listed) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(listed[:-1]), *listed[-1:]]))


def figure(value: float) -> str:
    """A number as people write it, with no exponent and no noise in the last digits."""
    return f"{value:,.4f}".rstrip("0").rstrip(".")


def decimals(unit: float) -> int:
    """The places after the point that prices in steps of `unit` need."""
    return len(f"{unit:.9f}".rstrip("0").partition(".")[2])


def percent(share: float) -> str:
    return f"{figure(round(100 * share, 2))}%"
