"""Whether a factor is outside our control, moved by prices, or a result of sales.

Holding fixed a column that prices move hides part of their effect, so each is judged first.
"""

import numpy as np

from pricerung.causal.learning import learn
from pricerung.causal.variables import Variable
from pricerung.demand.confounding import unexplained
from pricerung.demand.design import Column, calendar_columns, factor_columns
from pricerung.demand.document import DEAL_DEPTH, Factor
from pricerung.demand.options import FitOptions
from pricerung.demand.panel import Panel
from pricerung.demand.response import Floats
from pricerung.demand.structure import factor_variables, price_variable, search_options
from pricerung.demand.timeline import CALENDAR

# The nats by which the data must prefer a factor downstream of prices or of sales.
CLEAR_MARGIN = 6.0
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
        if any(_follows_sales(cases, rows - len(base), series.per_product) for cases in tries):
            verdicts[name] = "result", "result"
    suspects = [n for n in suspects if n not in verdicts and not panel.factors[n].per_product]
    for name in suspects:
        others = [factor_columns(panel, n, "identity")[0] for n in suspects if n != name]
        if _margin_after_prices(panel, name, known, others, options) > CLEAR_MARGIN:
            verdicts[name] = "mediator", "mediator"
    return verdicts


def _follows_sales(cases: list[tuple[Floats, Floats, Floats]], rows: int, own: bool) -> bool:
    """Whether prices move the factor, and no longer do once sales are known.

    For a cause of sales it is the other way round: given sales, a low price speaks of few
    visitors. A case is (the factor, a sum of sales, the prices), with outside factors taken out.
    """
    tie = margin = stray = passed = 0.0
    cases = [case for case in cases if case[0].any() and case[1].any()]
    for values, sales, prices in cases:
        tie += _explained(values, sales) / len(cases)
        count = len(prices)
        if rows < 3 * count + 5:
            continue
        values_left, sales_left = unexplained(np.array([values, sales]), prices)
        rate = values_left @ sales_left / max(sales_left @ sales_left, 1e-300)
        rest = values - rate * sales, values_left - rate * sales_left
        shares = [
            _price_share(*pair, count, rows)
            for pair in ((values, values_left), rest, (rate * sales, rate * sales_left))
        ]
        margin += np.sign(rate) * max(shares[0][0] - shares[1][0], 0)
        stray += shares[1][1] / (values @ values)
        passed += shares[2][1] / (values @ values)
    return tie > (0.9 if own else 0.995) or (
        margin > CLEAR_MARGIN * np.sqrt(len(cases)) and stray < 0.2 * passed
    )


def _price_share(whole: Floats, left: Floats, prices: int, rows: int) -> tuple[float, float]:
    """What the prices explain of `whole`: in nats, and as a sum of squares beyond chance."""
    total, rest = whole @ whole + 1e-300, left @ left + 1e-300
    return rows / 2 * np.log(total / rest), total - rest * rows / (rows - prices)


def _margin_after_prices(
    panel: Panel, name: str, known: list[Column], others: list[Column], options: FitOptions
) -> float:
    """The nats by which the best graph with the factor after prices beats that with it before."""
    search, source = search_options(options), f"factor:{name}"
    values = panel.within(panel.factors[name].values)
    roots = factor_variables(panel, known + others)
    logs = np.log(panel.prices / panel.prices.mean(axis=1, keepdims=True))
    columns = {
        f"price:{product}": Column("cross", f"price:{product}", row)
        for product, row in zip(panel.products, logs, strict=True)
    }
    prices = [price_variable(panel, column, modelled=False) for column in columns.values()]
    # Stores share their prices, and a factor that lingers repeats itself.
    left = unexplained(values, [column for root in roots for column in root.columns.T])
    lingers = np.clip(left[1:] @ left[:-1] / max(left @ left, 1e-300), 0, 0.9)
    size = max(len(panel.periods) * (1 - lingers) / (1 + lingers), 4)
    factor = Variable(source, values, tier=2)
    parents = learn([*roots, *prices, factor], search, sample_size=size).parents[source]
    movers = [name for name in parents if name in columns]
    if not movers:
        return 0.0
    # The two orders differ only in the equations of the factor and of the prices tied to it.
    scores = []
    for tier in (2, 0):
        modelled = [Variable(n, panel.within(columns[n].values), tier=1) for n in movers]
        variables = [*roots, *modelled, Variable(source, values, tier=tier)]
        scores.append(learn(variables, search, sample_size=size).score)
    return scores[1] - scores[0]
