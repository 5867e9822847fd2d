"""Whether a factor is outside our control, moved by prices, or a result of sales.

Holding fixed a column that prices move hides part of their effect, so each is judged first.
"""

from collections.abc import Callable

import numpy as np

from pricerung.causal.learning import learn
from pricerung.causal.variables import Variable
from pricerung.demand.confounding import unexplained
from pricerung.demand.design import Column, calendar_columns, factor_columns
from pricerung.demand.document import DEAL_DEPTH, Factor
from pricerung.demand.options import FitOptions
from pricerung.demand.panel import Panel, mean_of
from pricerung.demand.response import Floats
from pricerung.demand.structure import factor_variables, search_options
from pricerung.demand.timeline import CALENDAR

# The nats by which the data must prefer a factor downstream of prices or of sales.
CLEAR_MARGIN = 6.0
# One year seldom shows the order clearly, and to hold visitors fixed is the costlier mistake.
FOOTFALL_MARGIN = -15.0
# How much of a price's effect on a result of sales may go around sales.
FOLLOWS, ROUGHLY_FOLLOWS = 0.01, 0.2
MAX_FACTOR_COLUMNS = 100

REASONS = {
    "named": "Named in the options.",
    "instrument": "An instrument: it moves prices, and is taken not to move demand.",
    "still": "It never changes within a store.",
    "clock": "It only counts time, which the trend covers.",
    "echo": "It restates the price.",
    "result": "Prices move it only through sales, so it is a result of them.",
    "mediator": "Prices move it, so it is forecast from them and not held fixed.",
    "crowded": f"It is not among the {MAX_FACTOR_COLUMNS} columns most closely tied to sales.",
    "unfit": "Its name is reserved, or its values are too large.",
}


def judge(panel: Panel, options: FitOptions) -> list[Factor]:
    named = dict(options.roles)
    for source, target in options.required:
        for node, role in ((target, "mediator"), (source, "outside")):
            name = node.removeprefix("factor:")
            if name != node and (role == "mediator" or name not in named):
                named[name] = role  # type: ignore[assignment]
    verdicts: dict[str, tuple[str, str | None]] = {}
    for name, series in panel.factors.items():
        if name in options.instruments:
            verdicts[name] = "unused", "instrument"
        elif (why := _useless(panel, name)) and (name not in named or why == "unfit"):
            verdicts[name] = "unused", why
        elif name in named:
            # Leaving out a mediator that has no equation of its own keeps the price's whole effect.
            no_equation = named[name] == "mediator" and (series.per_product or series.levels)
            verdicts[name] = "result" if no_equation else named[name], "named"
    undecided = [name for name in panel.factors if name not in verdicts]
    verdicts |= dict.fromkeys(_least_telling(panel, undecided), ("unused", "crowded"))
    suspects = [
        name
        for name, series in panel.factors.items()
        if name not in verdicts and series.is_continuous and not series.promotion
    ]
    if suspects:
        sure = [n for n in panel.factors if verdicts.get(n, ("outside",))[0] == "outside"]
        verdicts |= _judge_suspects(
            panel, suspects, [n for n in sure if n not in suspects], options
        )
    found = [(name, *verdicts.get(name, ("outside", None))) for name in panel.factors]
    return [Factor(name=n, role=role, reason=REASONS.get(why or "")) for n, role, why in found]  # type: ignore[arg-type]


def _useless(panel: Panel, name: str) -> str | None:
    series = panel.factors[name]
    if name in (*CALENDAR, DEAL_DEPTH) or abs(series.filled).max() > 1e15:
        return "unfit"
    values = panel.within(series.filled if series.levels or series.promotion else series.values)
    if abs(values).max() <= 1e-9 * abs(series.filled).max():
        return "still"
    if not series.is_continuous or series.promotion:
        return None
    if not series.per_product:
        steps = np.diff(series.filled)[np.diff(panel.store_of) == 0]
        if (steps >= 0).all() and _explained(values, panel.within(panel.ticks * 1.0)) > 0.85:
            return "clock"
    if series.per_product or len(panel.products) == 1:
        shapes = (panel.prices, np.log(panel.prices))
        if max(_explained(np.atleast_2d(values), panel.within(p)) for p in shapes) > 0.97:
            return "echo"
    return None


def _explained(values: Floats, cause: Floats) -> float:
    """The squared correlation along the last axis, averaged over the series that vary."""
    own, other = (values**2).sum(axis=-1), (cause**2).sum(axis=-1)
    shares = (values * cause).sum(axis=-1) ** 2 / (own * other).clip(min=1e-300)
    varies = own > 1e-18 * own.max()
    return float((shares * varies).sum() / max(varies.sum(), 1))


def _least_telling(panel: Panel, names: list[str]) -> list[str]:
    sizes = [len(panel.factors[name].levels or "x") for name in names]
    if sum(sizes) <= MAX_FACTOR_COLUMNS:
        return []
    sales = panel.within(panel.units)
    ties = [
        max(
            _explained(sales, panel.within(column.values))
            for column in factor_columns(panel, name, "identity")
        )
        for name in names
    ]
    order = np.argsort(ties)[::-1]
    return [names[i] for i in order[np.cumsum(np.take(sizes, order)) > MAX_FACTOR_COLUMNS]]


def _judge_suspects(
    panel: Panel, suspects: list[str], outside: list[str], options: FitOptions
) -> dict[str, tuple[str, str | None]]:
    known = calendar_columns(panel)
    known += [
        c for n in outside for c in factor_columns(panel, n, "identity") if c.values.ndim == 1
    ]
    rows = len(panel.ticks) - len(panel.stores)
    base = panel.within(np.array([c.values for c in known])) if 0 < len(known) < rows / 4 else []

    def left(values: Floats) -> Floats:
        return unexplained(panel.within(values), base)

    prices, units = left(np.log(panel.prices)), left(panel.units)
    sums = [units, left(panel.units * panel.prices)]
    if not np.isnan(panel.costs).all():
        sums.append(left(panel.units * (panel.prices - panel.costs)))
    verdicts: dict[str, tuple[str, str | None]] = {}
    strays: dict[str, float] = {}
    for name in suspects:
        series = panel.factors[name]
        values = left(series.values)
        if series.per_product:
            tries = [list(zip(values, sales, prices[:, None], strict=True)) for sales in sums]
        else:
            totals = [sales.sum(axis=0) for sales in sums]
            if rows > 10 * len(units):
                # Any weighted sum, with the weights that chance variation in sales shows.
                weights = np.linalg.lstsq(unexplained(units, prices).T, values)[0]
                totals.append(weights @ units)
            tries = [[(values, total, prices)] for total in totals]
        strays[name] = min(_stray(cases, rows - len(base), series.per_product) for cases in tries)
        if strays[name] < ROUGHLY_FOLLOWS:
            verdicts[name] = "result", "result"
    # Visitors too pass for a rough sum of sales. Only the graph's score tells them apart.
    suspects = [n for n in suspects if strays[n] > FOLLOWS and not panel.factors[n].per_product]
    for name in suspects:
        others = [
            factor_columns(panel, n, "identity")[0] for n in suspects if n not in (name, *verdicts)
        ]
        footfall = _is_like_footfall(panel, name, left, prices, units)
        margin = _margin_after_prices(panel, name, known, others, options)
        if margin > (FOOTFALL_MARGIN if footfall else CLEAR_MARGIN):
            verdicts[name] = "mediator", "mediator"
    return verdicts


def _stray(cases: list[tuple[Floats, Floats, Floats]], rows: int, per_product: bool) -> float:
    """The prices' effect on a factor once sales are known, over their effect through sales.

    It is 0 for a result of sales and large for a cause: given sales, a low price speaks of few
    visitors. It is infinite where prices do not clearly move the factor. A case is (the factor, a
    sum of sales, the prices), with outside factors taken out.
    """
    cases = [case for case in cases if case[0].any() and case[1].any()]
    if cases and np.mean([_explained(*case[:2]) for case in cases]) > (
        0.9 if per_product else 0.995
    ):
        return 0.0
    margin = stray = chance = passed = 0.0
    for values, sales, prices in cases:
        count, size = len(prices), values @ values
        if rows < 3 * count + 5:
            continue
        values_left, sales_left = unexplained(np.array([values, sales]), prices)
        rate = values_left @ sales_left / max(sales_left @ sales_left, 1e-300)
        rest = values_left - rate * sales_left
        alone = _price_share(values, values_left, count, rows)
        given_sales = _price_share(values - rate * sales, rest, count, rows)
        margin += np.sign(rate) * max(alone[0] - given_sales[0], 0)
        stray += given_sales[1] / size
        # The error of `rate` adds to what chance gives.
        spread = np.sqrt(2 * count) + (sales @ sales) / max(sales_left @ sales_left, 1e-300)
        chance += (spread * (rest @ rest) / rows / size) ** 2
        passed += _price_share(rate * sales, rate * sales_left, count, rows)[1] / size
    if margin <= CLEAR_MARGIN * np.sqrt(len(cases)) or passed <= 0 or stray > 0.5 * passed:
        return np.inf
    return (stray - 2 * np.sqrt(chance)) / passed


def _price_share(whole: Floats, left: Floats, prices: int, rows: int) -> tuple[float, float]:
    """What the prices explain of `whole`: in nats, and as a sum of squares beyond chance."""
    total, rest = whole @ whole + 1e-300, left @ left + 1e-300
    return rows / 2 * np.log(total / rest), total - rest * rows / (rows - prices)


def _is_like_footfall(
    panel: Panel, name: str, left: Callable[[Floats], Floats], prices: Floats, units: Floats
) -> bool:
    """Whether low prices go with more of it, and nearly all sales follow it about in proportion."""
    series = panel.factors[name].values
    values = left(series)
    if np.nanmin(series) < 0 or len(values) < 3 * len(prices) + 5:
        return False
    surprise = unexplained(values, prices)
    follows = units @ surprise / max(surprise @ surprise, 1e-300)
    follows *= mean_of(series) / mean_of(panel.units).clip(min=1e-9)
    ties = prices @ values / np.linalg.norm(prices, axis=1).clip(min=1e-9)
    return bool(np.quantile(follows, 0.25) > 0.2 and np.median(follows) < 2 and (ties**3).sum() < 0)


def _margin_after_prices(
    panel: Panel, name: str, known: list[Column], others: list[Column], options: FitOptions
) -> float:
    """The nats by which the best graph with the factor after prices beats that with it before.

    Each variable's own past is a root: weather that lingers is then seen to come first.
    """
    search, source = search_options(options), f"factor:{name}"
    size = len(panel.periods)  # stores share their prices and their weather

    def past(name: str, values: Floats) -> Variable:
        return Variable(f"earlier {name}", panel.earlier(values, 1), modelled=False)

    values = panel.within(panel.factors[name].values)
    roots = [*factor_variables(panel, known + others), past(source, values)]
    logs = dict(
        zip((f"price:{p}" for p in panel.products), panel.within(np.log(panel.prices)), strict=True)
    )
    prices = [Variable(price, row, modelled=False) for price, row in logs.items()]
    graph = learn([*roots, *prices, Variable(source, values, tier=2)], search, sample_size=size)
    movers = [parent for parent in graph.parents[source] if parent in logs]
    if not movers:
        return -np.inf
    # The two orders differ only in the equations of the factor and of the prices tied to it.
    roots += [past(price, logs[price]) for price in movers]
    prices = [Variable(price, logs[price], tier=2) for price in movers]
    before, after = (
        learn([*roots, *prices, Variable(source, values, tier=tier)], search, sample_size=size)
        for tier in (1, 3)
    )
    return before.score - after.score
