"""Which prices the data gives no leave to move, or to move far."""

import numpy as np

from pricerung.demand.document import Caution
from pricerung.demand.elasticities import Z90
from pricerung.demand.panel import Panel
from pricerung.demand.regression import Regression

FEWEST_PERIODS = 12
FEWEST_SALES = 30
STILL_PRICE = 0.002  # the standard deviation of a log price that counts as none
TIED, ENTANGLED = 0.98, 0.65  # correlations
FEWEST_CHANGES, FEW_CHANGES = 4, 20
CAUTIOUS_CHANGE = 0.05
# The t statistics at which a category's prices, or one price among many, are seen to matter.
CLEAR_TOGETHER, CLEAR_ALONE = 2.5, 3.3


def price_moves(panel: Panel) -> np.ndarray:
    return panel.within(np.where(np.isnan(panel.units), np.nan, np.log(panel.prices)))


def is_short(units: np.ndarray) -> np.ndarray:
    """With this few sales, one of many candidate causes always fits by chance."""
    return (units > 0).sum(axis=-1) < FEWEST_SALES


def has_moved(panel: Panel) -> np.ndarray:
    rows = (~np.isnan(panel.units)).sum(axis=1)
    return (price_moves(panel) ** 2).sum(axis=1) > STILL_PRICE**2 * rows


def _correlations(panel: Panel) -> np.ndarray:
    """Of the log prices, and 0 for one that never moved."""
    moves = price_moves(panel) * has_moved(panel)[:, None]
    moves /= np.linalg.norm(moves, axis=1, keepdims=True).clip(min=1e-12)
    return moves @ moves.T


def entangled(panel: Panel) -> np.ndarray:
    """[a, b]: price a changed only a few times, and mostly with price b.

    Any slow drift in sales can then be fitted by setting the two against each other.
    """
    return (panel.price_changes < FEW_CHANGES)[:, None] & (_correlations(panel) > ENTANGLED)


def seldom_changed(panel: Panel) -> np.ndarray:
    """A step or two in a price fits any other product's good or bad season."""
    return panel.price_changes < FEWEST_CHANGES


def tied_prices(panel: Panel) -> list[list[str]]:
    """Groups whose log prices are all but perfectly correlated."""
    close = _correlations(panel) > TIED
    group = np.arange(len(close))
    for a, b in zip(*np.nonzero(np.triu(close, 1)), strict=True):
        group[group == group[b]] = group[a]
    members = [np.flatnonzero(group == first) for first in np.unique(group)]
    return [[panel.products[i] for i in found] for found in members if len(found) > 1]


def _shows_signal(fit: Regression) -> np.ndarray:
    """Whether sales fall with the price beyond chance, in the category or in the product alone.

    In a category of pure noise half the slopes are negative, and a few of them look clear.
    """
    falls = -np.diag(fit.posterior.estimate / fit.posterior.error)[: fit.products]
    moved = has_moved(fit.panel) & np.diag(fit.allowed)[: fit.products]
    # Slopes that say little would otherwise drown the few that say much.
    weights = moved / (np.diag(fit.posterior.error)[: fit.products] + 0.3)
    weights = fit.panel.same_category * weights
    together = weights @ falls > CLEAR_TOGETHER * np.linalg.norm(weights, axis=1)
    return np.asarray(together | (falls > CLEAR_ALONE))


def weigh(fit: Regression) -> list[tuple[str | None, Caution | None]]:
    """For each product, why it is held, or why it may move only a little."""
    panel, posterior = fit.panel, fit.posterior
    verdicts: list[tuple[str | None, Caution | None]] = []
    signal = _shows_signal(fit)
    for k, moved in enumerate(has_moved(panel)):
        periods = len(np.unique(panel.ticks[fit.seen[k]]))
        alone, error = posterior.estimate[k, k], posterior.error[k, k]
        shrunk, doubt = posterior.mean[k, k], np.sqrt(posterior.variance[k, k])
        held = caution = None
        if periods < FEWEST_PERIODS:
            held = f"Not enough evidence: it was on sale in only {periods} periods."
        elif not np.nansum(panel.units[k]):
            held = "Not enough evidence: it never sold."
        elif not moved:
            held = "Its price never moved, so the data cannot show how sales answer to it."
        elif not fit.allowed[k, k]:
            held = "The options forbid an edge from its price to its sales."
        elif error > 2 and abs(alone) < 2 * error:
            held = "Not enough evidence: its price moved too little for the noise in its sales."
        elif max(alone, shrunk) >= 0:
            held = "Its data says that it sells more when dearer, which a price cannot rest on."
        elif not signal[k] or (doubt > 0.5 and alone + Z90 * error > 0):
            held = "Not enough evidence: its price's effect on its sales cannot be told from none."
        elif doubt > 0.6 or alone + Z90 * error > 0:
            reason = f"Its own elasticity is uncertain ({shrunk:.1f} ± {Z90 * doubt:.1f})."
            caution = Caution(max_change=CAUTIOUS_CHANGE, reason=reason.replace("-", "−"))
        verdicts.append((held, caution))
    return verdicts
