"""Whether a factor is outside our control, moved by prices, or a result of sales.

Holding fixed a column that prices move hides part of their effect, so each is judged first.
"""

import re
from typing import Literal

import numpy as np

from pricerung.arrays import Floats
from pricerung.causal.learning import learn
from pricerung.causal.variables import Variable
from pricerung.demand.design import Column, calendar_columns, factor_columns
from pricerung.demand.document import DEAL_DEPTH, RIVALS, Factor
from pricerung.demand.options import FitOptions, Role
from pricerung.demand.panel import Panel
from pricerung.demand.signatures import Net, explained
from pricerung.demand.structure import factor_variables, search_options
from pricerung.demand.timeline import CALENDAR

# The nats by which the score must prefer a factor after prices, for it to be a mediator.
CLEAR_MARGIN = 6.0
# One year seldom shows the order clearly, and to hold visitors fixed is the costlier mistake. So a
# factor that behaves like footfall or like a result is taken for one unless it is this far behind.
OPEN_QUESTION = -15.0
FOOTFALL = re.compile("visit|footfall|traffic|session|shopper", re.IGNORECASE)
CROWD = 120  # a mean that whole degrees and percentages do not reach
CLEAR_ODDS, DOUBTFUL_ODDS = 3.0, -0.7  # as logarithms
FEWEST_TO_JUDGE = 30  # periods
MAX_FACTOR_COLUMNS = 100

REASONS = {
    "named": "Named in the options.",
    "instrument": "An instrument: it moves prices, and is taken not to move demand.",
    "still": "It never changes within a store.",
    "clock": "It only counts time, which the trend covers.",
    "echo": "It restates the price.",
    "result": "Prices move it only through sales, so it is a result of them.",
    "mediator": "Prices move it, so it is forecast from them and not held fixed.",
    "footfall": "It behaves like a count of visitors, which prices draw, so it is not held fixed.",
    "doubted": "It rises and falls with sales, and the history is too short to show it a cause.",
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
    verdicts: dict[str, tuple[Role | Literal["unused"], str | None]] = {}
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
    return [Factor(name=n, role=role, reason=REASONS.get(why or "")) for n, role, why in found]


def _useless(panel: Panel, name: str) -> str | None:
    series = panel.factors[name]
    if name in (*CALENDAR, DEAL_DEPTH, RIVALS) or abs(series.filled).max() > 1e15:
        return "unfit"
    values = panel.within(series.filled if series.levels or series.promotion else series.values)
    if abs(values).max() <= 1e-9 * abs(series.filled).max():
        return "still"
    if not series.is_continuous or series.promotion:
        return None
    if not series.per_product:
        steps = np.diff(series.filled)[np.diff(panel.store_of) == 0]
        if (steps >= 0).all() and explained(values, panel.within(panel.ticks.astype(float))) > 0.85:
            return "clock"
    if series.per_product or len(panel.products) == 1:
        shapes = (panel.prices, np.log(panel.prices))
        if max(explained(np.atleast_2d(values), panel.within(p)) for p in shapes) > 0.97:
            return "echo"
    return None


def _least_telling(panel: Panel, names: list[str]) -> list[str]:
    sizes = [len(panel.factors[name].levels or "x") for name in names]
    if sum(sizes) <= MAX_FACTOR_COLUMNS:
        return []
    sales = panel.within(panel.units)
    ties = [
        max(
            explained(sales, panel.within(column.values))
            for column in factor_columns(panel, name, "identity")
        )
        for name in names
    ]
    order = np.argsort(ties)[::-1]
    return [names[i] for i in order[np.cumsum(np.take(sizes, order)) > MAX_FACTOR_COLUMNS]]


def _judge_suspects(
    panel: Panel, suspects: list[str], outside: list[str], options: FitOptions
) -> dict[str, tuple[Role, str]]:
    known = calendar_columns(panel.timeline, panel.ticks)
    known += [
        c for n in outside for c in factor_columns(panel, n, "identity") if c.values.ndim == 1
    ]
    net = Net(panel, [column.values for column in known])
    verdicts: dict[str, tuple[Role, str]] = {}
    verdicts |= {name: ("result", "result") for name in suspects if net.restates_sales(name)}
    if len(panel.periods) < FEWEST_TO_JUDGE:
        doubted = [name for name in suspects if name not in verdicts and net.goes_with_sales(name)]
        return verdicts | dict.fromkeys(doubted, ("result", "doubted"))
    follows = {name for name in suspects if name not in verdicts and net.follows_sales(name)}
    causes = [
        n for n in suspects if n not in (*verdicts, *follows) and not panel.factors[n].per_product
    ]
    for name in (name for name in suspects if name not in verdicts):
        margin = None
        if not panel.factors[name].per_product:
            others = [factor_columns(panel, n, "identity")[0] for n in causes if n != name]
            margin = _margin_after_prices(panel, name, known + others, options)
        if name in follows:
            if margin is None or margin > OPEN_QUESTION:
                verdicts[name] = "result", "result"
        elif margin is not None and margin > CLEAR_MARGIN:
            verdicts[name] = "mediator", "mediator"
        elif (margin or 0) > OPEN_QUESTION and _is_footfall(net, name):
            verdicts[name] = "mediator", "footfall"
    return verdicts


def _is_footfall(net: Net, name: str) -> bool:
    """A count of people is taken to be drawn by prices, unless the data speaks against it."""
    series = net.panel.factors[name]
    if series.per_product or not net.is_like_footfall(name):
        return False
    values = series.values[~np.isnan(series.values)]
    people = FOOTFALL.search(name) or (values.mean() > CROWD and (values % 1 == 0).all())
    return net.odds_of_drawing(name) > (DOUBTFUL_ODDS if people else CLEAR_ODDS)


def _margin_after_prices(
    panel: Panel, name: str, known: list[Column], options: FitOptions
) -> float | None:
    """The nats by which the best graph with the factor after prices beats that with it before.

    None if no price is tied to it. Each variable's own past is a root: weather that lingers is
    then seen to come first.
    """
    search, source = search_options(options), f"factor:{name}"
    size = len(panel.periods)  # stores share their prices and their weather

    def past(name: str, values: Floats) -> Variable:
        return Variable(f"earlier {name}", panel.earlier(values, 1), modelled=False)

    values = panel.within(panel.factors[name].values)
    roots = [*factor_variables(panel, known), past(source, values)]
    logs = dict(
        zip((f"price:{p}" for p in panel.products), panel.within(np.log(panel.prices)), strict=True)
    )
    prices = [Variable(price, row, modelled=False) for price, row in logs.items()]
    graph = learn([*roots, *prices, Variable(source, values, tier=2)], search, sample_size=size)
    movers = [parent for parent in graph.parents[source] if parent in logs]
    if not movers:
        return None
    # The two orders differ only in the equations of the factor and of the prices tied to it.
    roots += [past(price, logs[price]) for price in movers]
    prices = [Variable(price, logs[price], tier=2) for price in movers]
    before, after = (
        learn([*roots, *prices, Variable(source, values, tier=tier)], search, sample_size=size)
        for tier in (1, 3)
    )
    return before.score - after.score
