"""A shop's rules, in its own words. Each says what it means as limits on prices and totals."""

import json
from collections.abc import Iterator
from itertools import pairwise
from math import inf
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pricerung.errors import InputError
from pricerung.options import Options
from pricerung.pricing.limits import Band, Gap, Limit, Total
from pricerung.pricing.shelf import Shelf, figure, name_some, percent

Price = Annotated[float, Field(ge=1e-6, le=1e9)]
Ratio = Annotated[float, Field(ge=1e-6, le=1e6)]
Amount = Annotated[float, Field(ge=-1e9, le=1e9)]
Quantity = Annotated[float, Field(ge=0, le=1e15)]
Margin = Annotated[float, Field(ge=-1, lt=1)]


class BaseRule(Options):
    name: str | None = Field(None, max_length=200)
    """Your own name for the rule, used in reasons and conflicts."""
    priority: int | None = Field(None, ge=1, le=1000)
    """Makes the rule soft: it is kept as nearly as the rules before it allow. 1 comes first."""

    def limits(self, shelf: Shelf) -> Iterator[Limit]:
        raise NotImplementedError

    def words(self) -> str:
        raise NotImplementedError

    def named_products(self) -> list[str]:
        return []

    def subject(self) -> str:
        """The rule without its numbers: equal for two rules that set the same bounds on the same
        products, under one name, and are both hard or both soft."""
        return json.dumps(_without_numbers(self.model_dump(exclude_none=True)), sort_keys=True)

    def __str__(self) -> str:
        return f"{self.name} ({self.words()})" if self.name else self.words()


def _without_numbers(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_numbers(part) for key, part in value.items()}
    if isinstance(value, list):
        return sorted({str(_without_numbers(part)) for part in value})
    return value if isinstance(value, str) else None


class Scoped(BaseRule):
    products: list[str] | None = Field(None, min_length=1)
    """The products that the rule covers. With neither this nor `category`, it covers all."""
    category: str | None = None
    """A category that the rule covers, besides any `products`."""

    def scope(self, shelf: Shelf) -> list[int]:
        if self.products is None and self.category is None:
            return list(range(len(shelf.current)))
        members = [] if self.category is None else shelf.by_category.get(self.category, [])
        return list(dict.fromkeys(shelf.find(self.products or []) + members))

    def whom(self) -> str:
        category = [] if self.category is None else [f"category {self.category}"]
        return name_some(category + (self.products or [])) or "all products"

    def named_products(self) -> list[str]:
        return self.products or []

    def costs(self, shelf: Shelf) -> np.ndarray:
        scope = self.scope(shelf)
        costs = shelf.response.costs[scope]
        if unknown := [shelf.response.products[scope[i]] for i in np.flatnonzero(np.isnan(costs))]:
            raise InputError(
                f"The rule '{self}' needs the cost of {name_some(unknown)}.",
                "Give it in `costs`, or narrow the rule.",
            )
        return costs


def _check_bounds(**bounds: tuple[float | None, float | None]) -> None:
    """Each keyword is the suffix of a min and a max field. At least one field must be set."""
    if all(bound is None for pair in bounds.values() for bound in pair):
        fields = [f"{end}{suffix.rstrip('_')}" for suffix in bounds for end in ("min", "max")]
        raise ValueError(f"Give at least one of {name_some(fields)}")
    for suffix, (low, high) in bounds.items():
        if low is not None and high is not None and low > high:
            raise ValueError(f"min{suffix.rstrip('_')} is above max{suffix.rstrip('_')}")


def _between(low: float | None, high: float | None) -> str:
    if low is None:
        return "" if high is None else f"at most {figure(high)}"
    return f"at least {figure(low)}" if high is None else f"from {figure(low)} to {figure(high)}"


class Lock(Scoped):
    """Fixes prices."""

    type: Literal["lock"]
    price: Price | None = None
    """The price to fix. By default each product's current price."""

    def limits(self, shelf: Shelf) -> Iterator[Limit]:
        for i in self.scope(shelf):
            price = self.price or shelf.current[i]
            yield Band(i, price, price)

    def words(self) -> str:
        return (
            f"{self.whom()} locked at {figure(self.price) if self.price else 'the current price'}"
        )


class PriceRange(Scoped):
    """min ≤ price ≤ max."""

    type: Literal["price_range"]
    min: Price | None = None
    """The floor."""
    max: Price | None = None
    """The ceiling."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_bounds(_=(self.min, self.max))
        return self

    def limits(self, shelf: Shelf) -> Iterator[Limit]:
        return (Band(i, self.min or 0.0, self.max or inf) for i in self.scope(shelf))

    def words(self) -> str:
        return f"{self.whom()} priced {_between(self.min, self.max)}"


class MinMargin(Scoped):
    """(price − cost) ÷ price ≥ margin, for each product."""

    type: Literal["min_margin"]
    margin: Margin
    """A share of the price: 0.25 is 25%."""

    def limits(self, shelf: Shelf) -> Iterator[Limit]:
        return map(Band, self.scope(shelf), self.costs(shelf) / (1 - self.margin))

    def words(self) -> str:
        return f"a margin of at least {percent(self.margin)} on {self.whom()}"


class Distance(BaseRule):
    min_ratio: Ratio | None = None
    """The least of this price ÷ the other."""
    max_ratio: Ratio | None = None
    """The most of this price ÷ the other."""
    min_amount: Amount | None = None
    """The least of this price − the other."""
    max_amount: Amount | None = None
    """The most of this price − the other."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_bounds(
            _ratio=(self.min_ratio, self.max_ratio), _amount=(self.min_amount, self.max_amount)
        )
        return self

    def bounds(self) -> tuple[float, float, float, float]:
        least = -inf if self.min_amount is None else self.min_amount
        most = inf if self.max_amount is None else self.max_amount
        return self.min_ratio or 0.0, self.max_ratio or inf, least, most

    def distance(self) -> str:
        ratio = _between(self.min_ratio, self.max_ratio)
        amount = _between(self.min_amount, self.max_amount)
        return name_some(filter(None, [ratio and f"{ratio} times", amount and f"{amount} above"]))


class Competitor(Distance):
    """Keeps each price within a ratio or an amount of a competitor's."""

    type: Literal["competitor"]
    prices: dict[str, Price] = Field(min_length=1)
    """The competitor's price, by product."""

    def limits(self, shelf: Shelf) -> Iterator[Limit]:
        for i in shelf.find(self.prices):
            rival = np.array(self.prices[shelf.response.products[i]])
            low, high = Gap(i, i, *self.bounds()).allows(rival)
            yield Band(i, float(low), float(high))

    def words(self) -> str:
        return f"{name_some(self.prices)} priced {self.distance()} the competitor"

    def named_products(self) -> list[str]:
        return list(self.prices)


class Anchor(Options):
    product: str
    zone: str | None = None
    """By default every zone."""
    price: Price


class MaxDrift(BaseRule):
    """Keeps a new price near every earlier price given. It never forces a price to move."""

    type: Literal["max_drift"]
    max_change: float = Field(ge=0, le=10)
    """The furthest that a new price may lie from an anchor, as a share of the anchor."""
    max_decrease: float | None = Field(None, ge=0, le=10)
    """The furthest below an anchor, in place of `max_change`."""
    anchors: list[Anchor]
    """Earlier prices. Those of products or zones that are not being priced are passed over."""

    def limits(self, shelf: Shelf) -> Iterator[Limit]:
        earlier: dict[int, list[float]] = {}
        for anchor in self.anchors:
            if anchor.product in shelf.index and anchor.zone in (None, shelf.zone):
                earlier.setdefault(shelf.index[anchor.product], []).append(anchor.price)
        cut = self.max_change if self.max_decrease is None else self.max_decrease
        for i, prices in earlier.items():
            low, high = max(prices) * (1 - cut), min(prices) * (1 + self.max_change)
            yield Band(i, low, high, may_stay=True)

    def words(self) -> str:
        drift = percent(self.max_change)
        if self.max_decrease not in (None, self.max_change):
            drift += f" up and {percent(self.max_decrease or 0)} down"
        return f"a drift of at most {drift} from earlier prices"


class SamePrice(Scoped):
    """A family: all its products have one price."""

    type: Literal["same_price"]

    def limits(self, shelf: Shelf) -> Iterator[Limit]:
        family = self.scope(shelf)
        return (Gap(i, family[0], 1.0, 1.0) for i in family[1:])

    def words(self) -> str:
        return f"one price for {self.whom()}"


class PriceGap(Distance):
    """Bounds the price of `product` against the price of `other`."""

    type: Literal["price_gap"]
    product: str
    other: str

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        if self.product == self.other:
            raise ValueError("A price gap needs two different products")
        return self

    def limits(self, shelf: Shelf) -> Iterator[Limit]:
        if len(pair := shelf.find([self.product, self.other])) == 2:
            yield Gap(pair[0], pair[1], *self.bounds())

    def words(self) -> str:
        return f"{self.product} priced {self.distance()} {self.other}"

    def named_products(self) -> list[str]:
        return [self.product, self.other]


class PackSize(BaseRule):
    """A larger pack is no dearer by the litre or kilo than the next smaller one."""

    type: Literal["pack_size"]
    sizes: dict[str, Ratio] = Field(min_length=2)
    """Each product's size, all in one unit. Packs of equal size are not compared."""
    min_saving: float = Field(0.0, ge=0, lt=1)
    """The least share by which the larger pack is cheaper by measure."""
    max_saving: float = Field(1.0, ge=0, le=1)
    """The most."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_bounds(_saving=(self.min_saving, self.max_saving))
        return self

    def limits(self, shelf: Shelf) -> Iterator[Limit]:
        packs: dict[float, list[int]] = {}
        for i in shelf.find(self.sizes):
            packs.setdefault(self.sizes[shelf.response.products[i]], []).append(i)
        for small, large in pairwise(sorted(packs)):
            low, high = (large / small * (1 - s) for s in (self.max_saving, self.min_saving))
            yield from (Gap(i, j, low, high) for i in packs[large] for j in packs[small])

    def words(self) -> str:
        return f"pack-size parity of {name_some(self.sizes)}"

    def named_products(self) -> list[str]:
        return list(self.sizes)


class MaxChanges(Scoped):
    """At most `count` prices change."""

    type: Literal["max_changes"]
    count: int = Field(ge=0, le=1_000_000)

    def limits(self, shelf: Shelf) -> Iterator[Limit]:
        yield Total(self.scope(shelf), -self.count, "changes", per_change=-1.0)

    def words(self) -> str:
        return f"at most {self.count:,} change{'s' * (self.count != 1)} among {self.whom()}"


class PriceIndex(Scoped):
    """Bounds the weighted mean of new price ÷ current price."""

    type: Literal["price_index"]
    min: Ratio | None = None
    max: Ratio | None = None
    weights: dict[str, Quantity] | None = Field(None, min_length=1)
    """By product; one left out weighs nothing. By default, revenue at current prices."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_bounds(_=(self.min, self.max))
        if self.weights and not any(self.weights.values()):
            raise ValueError("At least one weight must be above 0")
        return self

    def limits(self, shelf: Shelf) -> Iterator[Limit]:
        scope = self.scope(shelf)
        weights = np.maximum(shelf.current * shelf.current_units, 0)[scope]
        if self.weights:
            weights = np.array([self.weights.get(shelf.response.products[i], 0.0) for i in scope])
        if weights.any():
            per_price = weights / weights.sum() / shelf.current[scope]
            for sign, bound in ((1, self.min), (-1, self.max)):
                if bound is not None:
                    yield Total(scope, sign * bound, "in the index", per_price=sign * per_price)

    def words(self) -> str:
        whom = name_some(self.weights) if self.weights else self.whom()
        return f"a price index {_between(self.min, self.max)} over {whom}"

    def named_products(self) -> list[str]:
        return [*(self.products or []), *(self.weights or {})]


class Target(Scoped):
    amount: Quantity | None = None
    """The least total over the horizon, in each zone."""
    ratio: Ratio | None = None
    """The least total as a multiple of that at current prices: 0.98 allows a fall of 2%."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.amount is None) == (self.ratio is None):
            raise ValueError("Give either amount or ratio")
        return self

    def least(self, at_current_prices: np.ndarray) -> float:
        return self.ratio * at_current_prices.sum() if self.ratio else self.amount or 0.0

    def target(self) -> str:
        least = f"{percent(self.ratio)} of today's" if self.ratio else figure(self.amount or 0)
        return f"of at least {least} from {self.whom()}"


class MinRevenue(Target):
    """Σ price × units is at least a target."""

    type: Literal["min_revenue"]

    def limits(self, shelf: Shelf) -> Iterator[Limit]:
        scope = self.scope(shelf)
        least = self.least(shelf.current[scope] * shelf.current_units[scope])
        yield Total(scope, least, "in revenue", per_revenue=1.0)

    def words(self) -> str:
        return f"revenue {self.target()}"


class MinUnits(Target):
    """Σ units is at least a target."""

    type: Literal["min_units"]

    def limits(self, shelf: Shelf) -> Iterator[Limit]:
        scope = self.scope(shelf)
        yield Total(scope, self.least(shelf.current_units[scope]), "units", per_unit=1.0)

    def words(self) -> str:
        return f"unit sales {self.target()}"


class MinOverallMargin(Scoped):
    """Σ profit ÷ Σ revenue ≥ margin."""

    type: Literal["min_overall_margin"]
    margin: Margin
    """A share of revenue: 0.3 is 30%."""

    def limits(self, shelf: Shelf) -> Iterator[Limit]:
        scope, costs = self.scope(shelf), self.costs(shelf)
        yield Total(scope, 0.0, "in profit", per_revenue=1 - self.margin, per_unit=-costs)

    def words(self) -> str:
        return f"an overall margin of at least {percent(self.margin)} on {self.whom()}"


class StockLimit(Scoped):
    """The products covered together sell at most `units` over the horizon, in each zone."""

    type: Literal["stock_limit"]
    units: Quantity

    def limits(self, shelf: Shelf) -> Iterator[Limit]:
        yield Total(self.scope(shelf), -self.units, "units", per_unit=-1.0)

    def words(self) -> str:
        return f"a stock of {figure(self.units)} for {self.whom()}"


Rule = Annotated[
    Lock
    | PriceRange
    | MinMargin
    | Competitor
    | MaxDrift
    | SamePrice
    | PriceGap
    | PackSize
    | MaxChanges
    | PriceIndex
    | MinRevenue
    | MinUnits
    | MinOverallMargin
    | StockLimit,
    Field(discriminator="type"),
]
