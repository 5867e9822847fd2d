"""The equations evaluated on rows of dates, stores, prices and factors."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pricerung.arrays import Floats, Ints
from pricerung.demand.document import (
    MADE_FROM_PROMOTIONS,
    RIVALS,
    UNMARKED_DEAL,
    Document,
    Equation,
    Factor,
    Term,
    Usual,
)
from pricerung.demand.timeline import CALENDAR, Timeline
from pricerung.errors import InputError

# A factor's values on the rows: numbers (NaN where not given) or text (None where not given).
Values = NDArray[Any]
# What stands in for the timeline of a model that came without one.
UNDATED = Timeline(period="number", first=0, last=0)


@dataclass
class Scenario:
    """`given` is keyed by (factor, product), with None for all products."""

    model: Document
    ticks: Ints
    stores: list[str]
    store_of: Ints  # each row's place in `stores`
    price: Callable[[str], Floats | float]
    given: dict[tuple[str, str | None], Values] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._timeline = self.model.timeline or UNDATED
        self._factors = {factor.name: factor for factor in self.model.factors}
        self._etas: dict[str, Floats] = {}
        self._columns: dict[tuple[Any, ...], Floats] = {}
        self._earlier_rows: dict[int, tuple[Ints, Ints]] = {}

    def solve(self, equations: Iterable[Equation]) -> dict[str, Floats]:
        """η of each target on each row. The equations come in causal order."""
        for equation in equations:
            kind, _, name = equation.target.partition(":")
            eta = equation.intercept + self._by_store(equation.store_levels)
            if equation.store_slopes:
                eta += self._by_store(equation.store_slopes) * np.log(self.price(name))
            for term in equation.effects:
                eta += term.coefficient * self._column(term, name if kind == "units" else None)
            self._etas[equation.target] = eta
        return self._etas

    def _by_store(self, values: dict[str, float]) -> Floats:
        return np.array([values.get(store, 0.0) for store in self.stores])[self.store_of]

    def _column(self, term: Term, product: str | None) -> Floats | float:
        if term.source in self._etas:
            return self._etas[term.source]
        kind, _, name = term.source.partition(":")
        if kind == "price":
            return _shaped(self.price(name), term)
        factor = self._factors.get(name)
        if (name, product) not in self.given and not (factor and factor.per_product):
            product = None
        key = (name, product, term.shape, term.level, term.lag)
        if key in self._columns:
            return self._columns[key]
        if name in CALENDAR:
            column = self._timeline.column(name, term.level, self.ticks)
        else:
            # A factor that an imported model does not describe adds nothing until it is given.
            neutral = Usual(value=float(term.shape != "linear"))
            factor = factor or Factor(name=name, usual=neutral)
            column = self._values(factor, term.level, product)
            if term.lag:
                column = self._lagged(column, term.lag, factor.recent.get(product or "*", []))
            if term.shape != "linear" and (column <= 0).any():
                raise InputError(f"The factor {name!r} must be above zero.")
            column = np.asarray(_shaped(column, term))
        if product is None:
            self._columns[key] = column
        return column

    def _values(self, factor: Factor, level: str | None, product: str | None) -> Floats:
        usual = factor.usual if level is None else (factor.levels or {}).get(level, Usual())
        values = self._usual(usual, product)
        for key in dict.fromkeys([(factor.name, None), (factor.name, product)]):
            if (given := self.given.get(key)) is None:
                continue
            if level is None:
                values = np.where(np.isnan(given), values, given)
            else:
                values = np.where(given.astype(bool), given == level, values)
        if level is None and (factor.lowest is not None or factor.highest is not None):
            return np.clip(values, factor.lowest, factor.highest)
        return values

    def _usual(self, usual: Usual, product: str | None) -> Floats:
        values = np.full(len(self.ticks), usual.value + usual.by_product.get(product or "", 0))
        if usual.by_store:
            values += self._by_store(usual.by_store)
        if usual.by_weekday:
            values += np.take(usual.by_weekday, self._timeline.weekdays(self.ticks))
        if usual.by_month:
            values += np.take(usual.by_month, self._timeline.months(self.ticks))
        return values

    def _lagged(self, values: Floats, lag: int, recent: list[float]) -> Floats:
        """The value `lag` periods earlier: from an earlier row, or from the end of the data."""
        if lag not in self._earlier_rows:
            timeline, stores = self._timeline, self.store_of.tolist()
            keys = list(zip(self.ticks.tolist(), stores, strict=True))
            rows = {key: row for row, key in reversed(list(enumerate(keys)))}
            earlier = timeline.shift(self.ticks, -lag).tolist()
            last = timeline.shift(timeline.tick(timeline.last), -np.arange(lag)).tolist()
            ago = {tick: periods for periods, tick in enumerate(last)}
            self._earlier_rows[lag] = (
                np.array([rows.get(key, -1) for key in zip(earlier, stores, strict=True)]),
                np.array([ago.get(tick, lag) for tick in earlier]),
            )
        row, periods_ago = self._earlier_rows[lag]
        past = np.zeros(lag + 1)
        past[: min(lag, len(recent))] = recent[:lag]
        return np.where(row >= 0, values[row], past[periods_ago])


def rival_promotions(
    model: Document, given: dict[tuple[str, str | None], Values], products: Collection[str]
) -> dict[tuple[str, str | None], Values]:
    """`promotion.rivals` of these products, from the promotions that are given."""
    marks = [f.name for f in model.factors if f.promotion and f.per_product]
    marks = [name for name in marks if name != UNMARKED_DEAL]
    if not any(name in marks for name, _ in given):
        return {}
    sizes: Counter[str | None] = Counter()
    totals: dict[str | None, Any] = defaultdict(float)
    asked = []
    for product in model.products:
        flags = [given.get((name, product.product), given.get((name, None), 0)) for name in marks]
        on = sum(flag > 0 for flag in flags) / len(marks)
        sizes[product.category] += 1
        totals[product.category] = totals[product.category] + on
        if product.product in products:
            asked.append((product.product, product.category, on))
    return {
        (RIVALS, name): np.atleast_1d((totals[category] - on) / max(sizes[category] - 1, 1))
        for name, category, on in asked
    }


def _shaped(values: Floats | float, term: Term) -> Floats | float:
    if term.shape == "linear":
        return values
    return np.log(values) if term.shape == "log" else 1 / values


def categorical_by_name(model: Document) -> dict[str, bool]:
    """Every factor that a caller may give, and whether its values are text."""
    known = {
        term.source.removeprefix("factor:"): term.level is not None
        for equation in model.equations
        for term in equation.effects
        if term.source.startswith("factor:")
    }
    known |= {factor.name: factor.levels is not None for factor in model.factors}
    return {name: text for name, text in known.items() if name not in CALENDAR}


def as_values(name: str, values: list[Any], known: dict[str, bool]) -> Values:
    """A caller's values of one factor, checked. None stands for not given."""
    if name not in known:
        names = (
            ", ".join([name for name in known if name not in MADE_FROM_PROMOTIONS][:20]) or "none"
        )
        raise InputError(f"The model has no factor {name!r}.", f"Its factors are: {names}.")
    if known[name]:
        return np.array([_as_text(value) for value in values], dtype=object)
    try:
        numbers = np.array([np.nan if value is None else float(value) for value in values])
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"The factor {name!r} takes numbers.") from None
    if (np.abs(numbers) > 1e15).any():
        raise InputError(f"A value of the factor {name!r} is too large.")
    return numbers


def _as_text(value: Any) -> str | None:
    if isinstance(value, float):
        return None if np.isnan(value) else f"{value:.15g}"
    return None if value is None else str(value)
