"""What-if forecasts: units at the prices and factors that a caller names."""

import datetime
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from pricerung.arrays import Floats, Ints
from pricerung.demand.document import DEAL_DEPTH, UNMARKED_DEAL, Document, Equation, Product
from pricerung.demand.elasticities import Z90
from pricerung.demand.options import ForecastRecord, Horizon
from pricerung.demand.response import SHAPES, price_shapes
from pricerung.demand.scenario import (
    Scenario,
    Values,
    as_values,
    categorical_by_name,
    rival_promotions,
)
from pricerung.demand.zones import MAX_LOG_UNITS, check_size, check_stores, horizon_dates
from pricerung.errors import InputError, TooLarge
from pricerung.options import Result

MAX_CELLS = 50_000_000
# Columns of a sales history that say nothing of the future. A caller may leave them in.
NOT_FACTORS = frozenset({"units", "revenue", "cost", "category", "stock", "stockout"})


class Forecast(Result):
    date: int | datetime.date
    product: str
    price: float
    store: str | None
    units: float
    """The mean."""
    low: float
    """The 90% interval of the units that will be sold."""
    high: float
    extrapolated: bool
    """The price is outside the regular prices seen."""


class Forecasts(Result):
    records: list[Forecast]
    """In the order asked."""
    warnings: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class Rows:
    """The scenarios of a request. Cell k puts record `record[k]` on row `row[k]`."""

    ticks: Ints
    store_of: Ints
    record: Ints
    row: Ints
    cells_of: dict[str, Ints]  # by product

    def spread(self, values: Values, cells: Ints, fill: Values) -> Values:
        """`fill`, with each record's value on its rows among these cells."""
        fill[self.row[cells]] = values[self.record[cells]]
        return fill


def forecast(model: Document, records: Sequence[ForecastRecord]) -> Forecasts:
    products = {product.product: product for product in model.products}
    for name in sorted({record.product for record in records} - products.keys()):
        raise InputError(f"The model has no product {name!r}.")
    check_stores(model, [record.store for record in records if record.store])
    first = horizon_dates(model, Horizon(periods=1))[0]
    dates = [first if record.date is None else record.date for record in records]
    rows = _rows(model, products, records, dates)
    asked = np.array([record.price for record in records])
    regular = {name: _shelf_prices(model, product) for name, product in products.items()}
    prices = {
        name: rows.spread(asked, cells, regular[name][rows.store_of])
        for name, cells in rows.cells_of.items()
    }
    given, warnings = _given(model, records, rows)
    given = rival_promotions(model, given, prices) | given
    for name, price in prices.items():
        if (depth := _deal_depth(model, given, name, regular[name][rows.store_of] / price)).any():
            given.setdefault((DEAL_DEPTH, name), depth)
        # Only deals have gone below the regular prices seen.
        only_deals = (price < (products[name].lowest_seen or 0)) & (depth == 0)
        stated = given.get((UNMARKED_DEAL, name), np.nan)
        given[UNMARKED_DEAL, name] = np.where(np.isnan(stated), only_deals, stated)

    def price_of(name: str) -> Floats:
        return prices[name] if name in prices else regular[name][rows.store_of]

    scenario = Scenario(model, rows.ticks, model.stores, rows.store_of, price_of, given)
    equations = {equation.target: equation for equation in model.in_causal_order(prices)}
    moments = np.zeros((3, len(records)))
    with np.errstate(all="ignore"):
        etas = scenario.solve(equations.values())
        for name, cells in rows.cells_of.items():
            equation, row = equations[f"units:{name}"], rows.row[cells]
            eta = etas[equation.target][row]
            parts = _moments(equation, products[name], eta, prices[name][row])
            np.add.at(moments.T, rows.record[cells], parts.T)
        mean, low, high = _interval(*moments)
    check_size(np.array([mean, low, high]))
    forecasts = []
    for k, record in enumerate(records):
        seen = products[record.product]
        inside = (seen.lowest_seen or 0) <= record.price <= (seen.highest_seen or np.inf)
        figures = {"units": mean[k], "low": low[k], "high": high[k], "extrapolated": not inside}
        where = {"date": dates[k], "product": record.product, "store": record.store}
        forecasts.append(Forecast(price=record.price, **where, **figures))
    return Forecasts(records=forecasts, warnings=warnings)


def _rows(
    model: Document, products: dict[str, Product], records: Sequence[ForecastRecord], dates: list
) -> Rows:
    """A product named again for the same date and store starts a further scenario."""
    place = {store: i for i, store in enumerate(model.stores)}
    repeats: Counter = Counter()
    rows: dict[tuple, int] = {}
    cells: list[tuple[int, int]] = []
    cells_of: dict[str, list[int]] = {}
    for k, (record, date) in enumerate(zip(records, dates, strict=True)):
        for store in [record.store] if record.store else products[record.product].stores or place:
            repeats[date, store, record.product] += 1
            key = (date, place[store], repeats[date, store, record.product])
            cells_of.setdefault(record.product, []).append(len(cells))
            cells.append((k, rows.setdefault(key, len(rows))))
        if len(cells) > MAX_CELLS / 25 or len(rows) * len(cells_of) > MAX_CELLS:
            raise TooLarge("The request has too many scenarios.", "Ask for fewer at a time.")
    timeline = model.timeline
    return Rows(
        np.array([timeline.tick(date) if timeline else 0 for date, *_ in rows]),
        np.array([store for _, store, _ in rows]),
        *np.array(cells).T,  # type: ignore[misc]
        cells_of={name: np.array(found) for name, found in cells_of.items()},
    )


def _shelf_prices(model: Document, product: Product) -> Floats:
    return np.array([product.stores.get(store, product).price for store in model.stores])


def _given(
    model: Document, records: Sequence[ForecastRecord], rows: Rows
) -> tuple[dict[tuple[str, str | None], Values], list[str]]:
    known, factors = categorical_by_name(model), {factor.name: factor for factor in model.factors}
    given: dict[tuple[str, str | None], Values] = {}
    warnings = []
    for name in sorted({name for record in records for name in record.factors}):
        if name in NOT_FACTORS and name not in known:
            continue
        values = as_values(name, [record.factors.get(name) for record in records], known)
        blank = np.full(len(rows.ticks), None if known[name] else np.nan)
        factor = factors.get(name)
        if factor and factor.role in ("mediator", "result"):
            warnings.append(f"The values of {name!r} were not used: it follows from the prices.")
        elif factor and factor.per_product:
            for product, cells in rows.cells_of.items():
                given[name, product] = rows.spread(values, cells, blank.copy())
        else:
            stated = values.astype(bool) if known[name] else ~np.isnan(values)
            given[name, None] = rows.spread(values, np.flatnonzero(stated[rows.record]), blank)
    return given, warnings


def _deal_depth(
    model: Document, given: dict[tuple[str, str | None], Values], product: str, ratio: Floats
) -> Floats:
    """Under a promotion, a price below the current one is a deal and not a new regular price."""
    on_deal = np.zeros(len(ratio), bool)
    for factor in model.factors:
        values = given.get((factor.name, product), given.get((factor.name, None)))
        marks = factor.promotion and factor.levels is None and factor.name != UNMARKED_DEAL
        if marks and values is not None:
            on_deal |= values > 0
    return on_deal * np.log(ratio).clip(min=0)


def _moments(equation: Equation, product: Product, eta: Floats, prices: Floats) -> Floats:
    """The mean, the variance of the noise, and the model's own standard error."""
    log = equation.link == "log"
    mean = (np.exp(eta.clip(max=MAX_LOG_UNITS)) if log else eta).clip(0, equation.ceiling)
    noise = equation.noise
    variance = noise.constant + (noise.linear + noise.square * mean) * mean if noise else 0 * mean
    change = price_shapes(prices) - price_shapes(np.array(product.price))
    own = [term for term in equation.effects if term.source == f"price:{product.product}"]
    weights = np.zeros((len(SHAPES), max((len(term.error) for term in own), default=0)))
    for term in own:
        weights[SHAPES.index(term.shape), : len(term.error)] += term.error
    error = np.linalg.norm(change @ weights, axis=1) * mean**log
    # Once a line has run below zero, doubt of how far below says nothing of sales.
    error = np.where(mean > 0, error, np.minimum(error, np.sqrt(variance)))
    level_error = np.hypot(equation.level_error, equation.fit_error)
    return np.array([mean, variance, np.hypot(error, level_error * mean).clip(0, equation.ceiling)])


def _interval(mean: Floats, variance: Floats, error: Floats) -> tuple[Floats, Floats, Floats]:
    """The 5% and 95% points of a gamma law (Wilson and Hilferty), as sales are never negative."""
    ninth = ((variance + error**2) / (9 * mean**2)).clip(max=0.35)
    low, high = (mean * (1 - ninth + z * np.sqrt(ninth)).clip(min=0) ** 3 for z in (-Z90, Z90))
    # Stores add independent noise but share the model's error. Near zero, sales are 0 or a few.
    rare = ~(ninth < 0.35)
    high = np.where(rare, mean + Z90 * np.sqrt(variance + error**2), high)
    return mean, np.where(rare | (low < 0.5) & (variance >= mean / 2), 0, low), high
