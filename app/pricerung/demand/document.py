"""The fields of a model document, and what makes one sound."""

from collections import Counter
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pricerung.demand.backtest import Backtest
from pricerung.demand.options import Name, Number, Price, Source
from pricerung.demand.timeline import CALENDAR, LEVELS, TREND, Timeline
from pricerung.options import Options
from pricerung.sales.currency import unit_of

Link = Literal["identity", "log"]
Shape = Literal["linear", "log", "inverse"]
Amount = Annotated[float, Field(ge=0, le=1e30)]
Coefficient = Annotated[float, Field(ge=-1e30, le=1e30)]

MAX_PRODUCTS = 200_000
MAX_LAG = 28
# How far a deal's price is under the regular price, as ln(regular ÷ price).
DEAL_DEPTH = "promotion.depth"
# How much of the rest of a product's category is on a marked promotion, from 0 to 1.
RIVALS = "promotion.rivals"
# 1 on a deal that no column marks, as the sales history tells from the shape of its price.
UNMARKED_DEAL = "promotion.unmarked"
MADE_FROM_PROMOTIONS = (DEAL_DEPTH, RIVALS, UNMARKED_DEAL)
SHAPE_OF_LINK: dict[Link, Shape] = {"identity": "linear", "log": "log"}


def _is_empty(value: object) -> bool:
    return not value


class Term(Options):
    """coefficient × shape(source)."""

    source: Source
    """`price:NAME`, `units:NAME` or `factor:NAME`."""
    shape: Shape = "linear"
    """x, ln x or 1/x."""
    coefficient: Coefficient
    level: Name | None = Field(None, exclude_if=_is_empty)
    """For a categorical factor, the value at which x is 1."""
    lag: int = Field(0, ge=0, le=MAX_LAG, exclude_if=_is_empty)
    """For a promotion, how many periods earlier it ran."""
    error: list[Coefficient] = Field(default_factory=list, max_length=10_000, exclude_if=_is_empty)
    """The coefficient's sampling error, as weights on its equation's independent standard normal
    errors: a row of the root of the covariance matrix."""
    shared_error: Coefficient = Field(0, exclude_if=_is_empty)
    """Its weight on one more such error, which all equations share."""


class Noise(Options):
    """The variance of one store's period around its forecast m: constant + linear·m + square·m²."""

    constant: Amount = 0
    linear: Amount = 0
    square: Amount = 0


class Equation(Options):
    """link(mean of target) = intercept + terms + remainder + the store's level and slope."""

    target: Source
    """`units:NAME`, or `factor:NAME` for a mediator such as visitors."""
    link: Link = "identity"
    intercept: Coefficient
    terms: list[Term] = Field(default_factory=list)
    """The edges of the causal graph."""
    remainder: list[Term] = Field(default_factory=list)
    """Effects too faint for an edge. They are shrunk toward zero rather than set to it."""
    store_levels: dict[Name, Coefficient] = Field(default_factory=dict)
    store_slopes: dict[Name, Coefficient] = Field(default_factory=dict)
    """For a product, each store's further coefficient on the logarithm of its own price."""
    noise: Noise | None = None
    level_error: float = Field(0, ge=0, le=10)
    """The relative standard error of the general level of a forecast."""
    fit_error: float = Field(0, ge=0, le=1)
    """The relative standard error of this equation's own fitted mean, which no other shares."""
    ceiling: Amount | None = None
    """No what-if forecast for one store and period exceeds this, whatever the price."""

    @property
    def effects(self) -> list[Term]:
        return self.terms + self.remainder


class Shelf(Options):
    """A product in one store."""

    price: Price
    cost: Amount | None = None
    units: Amount = 1
    """Its weight in a zone's price and cost."""


class Caution(Options):
    max_change: float = Field(gt=0, le=1)
    reason: str = Field(max_length=1000)


class Product(Options):
    product: Name
    price: Price
    """The current regular price."""
    cost: Amount | None = None
    category: Name | None = None
    lowest_seen: Price | None = None
    highest_seen: Price | None = None
    listed: bool = True
    """False for a product that is no longer sold, and so is not priced."""
    held: str | None = Field(None, max_length=1000)
    """Why the evidence does not allow the price to move."""
    cautious: Caution | None = None
    """A tighter limit on the move, where the evidence is weak."""
    stores: dict[Name, Shelf] = Field(default_factory=dict)
    """The stores that list it. Empty: all of them, at `price`."""


class Usual(Options):
    """What a factor is taken to be when it is not given: the value plus the shifts that apply."""

    value: Number = 0
    by_weekday: Annotated[list[Number], Field(min_length=7, max_length=7)] | None = None
    by_month: Annotated[list[Number], Field(min_length=12, max_length=12)] | None = None
    by_store: dict[Name, Number] = Field(default_factory=dict)
    by_product: dict[Name, Number] = Field(default_factory=dict)


class Factor(Options):
    name: Name
    role: Literal["outside", "mediator", "result", "unused"] = "outside"
    """`outside` our control, a `mediator` that prices move, a `result` of sales, or `unused`."""
    reason: str | None = Field(None, max_length=1000)
    """Why it has that role."""
    per_product: bool = False
    promotion: bool = False
    usual: Usual = Field(default_factory=Usual)
    levels: dict[Name, Usual] | None = None
    """For a categorical factor, the usual share of each value."""
    lowest: Number | None = None
    """Values are kept inside the range seen."""
    highest: Number | None = None
    recent: dict[Name, list[Number]] = Field(default_factory=dict)
    """For a promotion, its values in the data's last periods, latest first: by product, or under
    `*` if it is shop-wide."""


class Discovery(Options):
    """How the graph of one group of products was found."""

    products: Name
    """The group: its category, or its first product."""
    score: Name
    search: Name
    optimal: bool
    proof: str = Field(max_length=2000)
    shocks: int = Field(0, ge=0)
    """How many hidden common shocks were found and allowed for."""


class Habit(Options):
    """What a price has followed in the past. To set the price cuts this edge."""

    source: Source
    target: Source
    sign: Literal[-1, 0, 1]


class Document(Options):
    """Only `products` and `equations` are needed; a fitted model carries the rest."""

    format: Literal[1] = 1
    products: list[Product] = Field(min_length=1, max_length=MAX_PRODUCTS)
    equations: list[Equation] = Field(min_length=1, max_length=2 * MAX_PRODUCTS)
    factors: list[Factor] = Field(default_factory=list)
    stores: list[Name] = Field(default_factory=lambda: ["all"], min_length=1, max_length=100_000)
    tied: list[list[Name]] = Field(default_factory=list)
    """Groups of products whose prices always moved together."""
    currency_unit: float = Field(0.01, ge=1e-6, le=1e6)
    """The smallest step of a price. By default as the prices show: 1 for whole prices of yen."""
    optimism_share: float = Field(1, ge=0, le=1)
    """The share of an optimizer's usual optimism that shrinkage has not already removed."""
    timeline: Timeline | None = None
    price_setting: list[Habit] = Field(default_factory=list)
    discovery: list[Discovery] = Field(default_factory=list)
    backtest: Backtest | None = None
    """Null for an imported model, or a history too short to hold any of it out."""
    warnings: list[str] = Field(default_factory=list)

    def in_causal_order(self, products: Iterable[str] | None = None) -> list[Equation]:
        """The equations that these products need (default: all), each after its mediators'."""
        by_target = {equation.target: equation for equation in self.equations}
        wanted = list(by_target) if products is None else [f"units:{name}" for name in products]
        mediators: dict[str, list[str]] = {}
        for target in wanted:  # grows as mediators are met
            if target not in mediators:
                sources = [term.source for term in by_target[target].effects]
                mediators[target] = [source for source in sources if source in by_target]
                wanted += mediators[target]
        return [by_target[target] for target in TopologicalSorter(mediators).static_order()]

    @model_validator(mode="after")
    def _has_a_unit(self) -> Self:
        if "currency_unit" not in self.model_fields_set:
            self.currency_unit = unit_of(np.array([product.price for product in self.products]))
        return self

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        names = _distinct([product.product for product in self.products], "product")
        targets = _distinct([equation.target for equation in self.equations], "equation for")
        _distinct([factor.name for factor in self.factors], "factor")
        stores = _distinct(self.stores, "store")
        for product in self.products:
            _check_product(product, targets, stores)
        for name in {name for group in self.tied for name in group} - names:
            raise ValueError(f"The tied product {name!r} is not among the products")
        links = {equation.target: equation.link for equation in self.equations}
        for equation in self.equations:
            kind, _, name = equation.target.partition(":")
            if kind == "price" or name in CALENDAR or (kind == "units" and name not in names):
                raise ValueError(f"{equation.target} is neither a product's units nor a mediator")
            if equation.store_slopes and kind != "units":
                raise ValueError(f"{equation.target} has no price, so it can have no store slopes")
            for term in equation.effects:
                self._check_term(term, names, links)
        try:
            self.in_causal_order()
        except CycleError as error:
            cycle = " → ".join(error.args[1][:10])
            raise ValueError(f"The equations form a cycle: {cycle}") from None
        return self

    def _check_term(self, term: Term, products: set[str], links: dict[str, Link]) -> None:
        kind, _, name = term.source.partition(":")
        if kind != "factor" and name not in products:
            raise ValueError(f"The source {term.source} is not among the products")
        link = links.get(term.source)
        if (link or kind == "price") and (term.lag or term.level):
            raise ValueError(f"{term.source} can have neither a lag nor a level")
        if link and term.shape != SHAPE_OF_LINK[link]:
            raise ValueError(
                f"{term.source} has the {link} link, so it must enter other equations with the "
                f"shape {SHAPE_OF_LINK[link]!r}"
            )
        made_by_us = kind == "factor" and name in CALENDAR
        if (made_by_us or term.level or term.lag) and term.shape != "linear":
            raise ValueError(f"{term.source} can only have the shape 'linear' here")
        if not made_by_us:
            return
        if self.timeline is None:
            raise ValueError(f"{term.source} needs a timeline")
        if name == TREND:
            self.timeline.ramp_ends(str(term.level))
        elif term.level not in LEVELS[name]:
            raise ValueError(f"{term.source} has no level {term.level!r}")


def _distinct(names: list[str], noun: str) -> set[str]:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ValueError(f"The {noun} {name!r} stands more than once")
    return set(names)


def _check_product(product: Product, targets: set[str], stores: set[str]) -> None:
    name = product.product
    if f"units:{name}" not in targets:
        raise ValueError(f"The product {name!r} has no equation with the target units:{name}")
    if (product.lowest_seen or 0) > (product.highest_seen or float("inf")):
        raise ValueError(f"The lowest price seen of {name!r} is above the highest")
    for store in product.stores.keys() - stores:
        raise ValueError(f"The store {store!r} of {name!r} is not among the stores")
