"""One model of one group on one stretch of history: the graph, then its coefficients."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from pricerung.causal.variables import Structure
from pricerung.demand import design
from pricerung.demand.confounding import (
    broad_prices,
    control_answered_prices,
    control_shocks,
    count_shocks,
)
from pricerung.demand.document import Factor, Link
from pricerung.demand.evidence import entangled, has_moved, is_short, seldom_changed
from pricerung.demand.options import FitOptions
from pricerung.demand.panel import Panel
from pricerung.demand.regression import Regression
from pricerung.demand.structure import find_graph

# A remainder term is dropped if it is a smaller elasticity than this, or past this many.
FAINTEST_PRICE = 0.03
MOST_FAINT_PRICES = 12
# Other remainder terms are dropped if they move sales by less than this share of the noise.
FAINTEST_FACTOR = 0.02


@dataclass(frozen=True)
class Estimate:
    fit: Regression
    graph: Structure
    shocks: int
    warnings: list[str]


def estimate(
    panel: Panel, link: Link, factors: list[Factor], tied: list[list[str]], options: FitOptions
) -> Estimate:
    outside, mediators = ([f.name for f in factors if f.role == r] for r in ("outside", "mediator"))
    targets, shared = design.lay_out(panel, link, outside, mediators, options.link == link)
    forbidden = _unknowable(panel, tied) - set(options.required) | set(options.forbidden)
    # A guest's sales, and the traffic that it draws, are modelled in its own group.
    for guest in compress(panel.products, panel.guests):
        forbidden |= {(f"units:{guest}", target.name) for target in targets}
        forbidden |= {(f"price:{guest}", f"factor:{name}") for name in mediators}
    fit = Regression(panel, targets, shared, forbidden)
    warnings = control_answered_prices(fit, options.instruments) if options.instruments else []

    fit.step(sweeps=3)
    for _ in range(2):
        fit.measure_spells()
        if not fit.spells:
            break
        fit.step(sweeps=2)
    shocks, broad = count_shocks(fit), broad_prices(fit)
    for price in broad:
        shared[price].broad = True
    if shocks or broad:
        # Products that share a shock share its accidents too, such as a run of good Mondays.
        # Their agreement is no evidence until the shock has a column of its own.
        first, fit = fit, Regression(panel, targets, shared, forbidden)
        fit.spells = first.spells
        fit.step(sweeps=3, pooled=not shocks)
        control_shocks(fit, shocks)
    for k in range(fit.products):
        targets[k].own.append(design.bend(shared[k], "linear"))
    for efficient in (not shocks, True):
        fit.step(sweeps=1, efficient=efficient)
        if shocks:
            control_shocks(fit, shocks)
    graph = find_graph(fit, options)
    for _ in range(3):
        fit.turn_bends()
        if shocks:
            control_shocks(fit, shocks)
        fit.step(sweeps=1, efficient=True)
    _drop_faint_terms(fit)
    return Estimate(fit, graph, shocks, warnings)


def _unknowable(panel: Panel, tied: list[list[str]]) -> set[tuple[str, str]]:
    """The cross effects of which the data can say nothing."""
    names = np.array(panel.products, object)
    short = names[is_short(panel.units)]
    # Prices that moved as one cannot be told apart, so each product answers to its own.
    blocks = [
        (names[~has_moved(panel) | seldom_changed(panel)], names),
        (names, short),
        *zip(tied, tied, strict=True),
    ]
    blocks += [
        ([name], names[others]) for name, others in zip(names, entangled(panel), strict=True)
    ]
    return {
        (f"price:{a}", f"units:{b}")
        for prices, sales in blocks
        for a in prices
        for b in sales
        if a != b
    }


def _drop_faint_terms(fit: Regression) -> None:
    """The others take over what they explained, but keep the doubt that they added."""
    count, mean = fit.products, fit.posterior.mean
    shared = [column.values.std() for column in fit.shared]
    faint = np.zeros(mean.shape, bool)
    noise = np.sqrt(fit.variance / fit.weights.mean(axis=1).clip(min=1e-12))
    for k, target in enumerate(fit.targets):
        moves = shared + [np.inf if c.kind == "control" else c.values.std() for c in target.own]
        with np.errstate(invalid="ignore"):
            faint[k, : len(moves)] = abs(mean[k, : len(moves)]) * moves < FAINTEST_FACTOR * noise[k]
    prices = abs(mean[:, :count]) * (fit.allowed & ~fit.edges)[:, :count]
    np.fill_diagonal(prices, 0)
    rank = np.argsort(np.argsort(-prices, axis=1), axis=1)
    faint[:, :count] = (rank > 0) & (prices < FAINTEST_PRICE) | (rank >= MOST_FAINT_PRICES)
    faint[np.arange(count), np.arange(count)] = False
    for k, j, price in fit.bends():
        faint[k, j] = not fit.edges[k, price]
    fit.pin(faint & ~fit.edges)
    own = np.arange(count), np.arange(count)
    if not fit.edges[own].any():
        # No price of the group moved. The prior keeps its doubt, but its mean is no finding.
        fit.posterior.pull[own] = 0
    fit.settle()
