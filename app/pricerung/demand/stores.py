"""What sets a store apart from its chain: its level, and how price-sensitive its shoppers are."""

import numpy as np

from pricerung.arrays import Floats
from pricerung.demand.document import Equation
from pricerung.demand.panel import mean_of
from pricerung.demand.regression import Regression

# A store's own errors linger, so its slope is taken to be this many times less certain.
LINGERING = 2.0
FEWEST_STORES = 2
# The correlation from one period to the next at which a store's good spell is taken to last.
LASTING = 0.1


def add_store_effects(fit: Regression, equations: list[Equation]) -> None:
    panel, count = fit.panel, fit.products
    slopes = np.zeros_like(fit.levels)
    slopes[:count] = _slopes(fit)
    levels = fit.levels + _lately(fit)
    levels[:count] -= slopes[:count] * panel.store_means(np.log(panel.prices), fit.weights[:count])
    seen = panel.store_sums(fit.seen * 1.0) > 0
    levels = seen * (levels - mean_of(np.where(seen, levels, np.nan))[:, None])
    for target, equation, level, slope in zip(fit.targets, equations, levels, slopes, strict=True):
        equation.store_levels = dict(
            zip(panel.stores, (level * target.scale).tolist(), strict=True)
        )
        if slope.any():
            equation.store_slopes = dict(
                zip(panel.stores, (slope * target.scale).tolist(), strict=True)
            )


def _lately(fit: Regression) -> Floats:
    """How each store has lately done against its chain, if such differences tend to last."""
    panel = fit.panel
    period = np.searchsorted(panel.periods, panel.ticks)
    residuals = fit.seen * (fit.response - fit.eta).clip(-2, 2)
    for own, seen in zip(residuals, fit.seen, strict=True):
        own -= seen * (np.bincount(period, own) / np.bincount(period, seen).clip(min=1))[period]
    if (residuals[:, 1:] * residuals[:, :-1]).sum() <= LASTING * (residuals**2).sum():
        return np.zeros_like(fit.levels)
    weights = fit.seen * np.exp((period - period.max()) / (2 * panel.timeline.four_weeks))
    weights /= panel.timeline.four_weeks
    return panel.store_sums(weights * residuals) / (panel.store_sums(weights) + 1.5)


def _slopes(fit: Regression) -> Floats:
    """Each store's own-price slope less the chain's, shrunk by how much stores truly differ."""
    panel, count = fit.panel, fit.products
    weights, logs = fit.weights[:count], np.log(panel.prices)
    logs -= panel.on_rows(panel.store_means(logs, weights))
    moves = panel.store_sums(weights * logs**2)
    pulls = panel.store_sums(weights * logs * (fit.response - fit.eta)[:count])
    pulls -= (
        moves * pulls.sum(axis=1, keepdims=True) / moves.sum(axis=1, keepdims=True).clip(min=1e-12)
    )
    noise = LINGERING * fit.variance[:count, None] / fit.spells.new_share
    evidence = moves / noise
    told = evidence > 1e-3
    surprise = (pulls**2 / (moves * noise).clip(min=1e-300))[told]
    if told.sum(axis=1).max() < FEWEST_STORES or (surprise - 1).sum() < 2 * np.sqrt(len(surprise)):
        return np.zeros_like(moves)
    spread = (surprise - 1).sum() / evidence[told].sum()
    own = np.diag(fit.posterior.mean)[:count, None]
    # No store's sales are made to rise with the price.
    return (
        np.minimum(pulls / (moves + noise / spread), 0.75 * abs(own))
        * np.diag(fit.allowed)[:count, None]
    )
