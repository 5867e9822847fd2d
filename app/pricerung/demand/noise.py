"""Each equation's noise law, folded into a working response that least squares can fit.

For any law, one step toward the likelihood's maximum is a weighted least-squares fit of
η + residual, with the right weights and the right function of the error as the residual.
"""

import numpy as np

from pricerung.arrays import Bools, Floats

GRID = np.linspace(-6, 6, 241)
# A count is taken to be at most this many times its mean, so that no bulk order sets a slope.
MAX_SURPRISE = 8
FEWEST_FOR_A_LAW = 300


def counts_matter(units: Floats) -> bool:
    """Whether sales come so near to zero that their logarithm would mislead."""
    sold = units[~np.isnan(units)]
    return bool(not len(sold) or sold.min() <= 0 or np.mean(sold <= 5) > 0.05)


def count_residuals(units: Floats, seen: Bools, mean: Floats) -> tuple[Floats, Floats]:
    """Residuals and weights of the negative binomial quasi-likelihood: variance m + αm²."""
    residuals = seen * (np.minimum(units, MAX_SURPRISE * (mean + 0.5)) - mean) / mean
    weights = seen * mean / (mean + 5)
    excess = (weights**2 * (residuals**2 - 1 / mean)).sum(axis=1)
    alpha = (excess / (weights**2).sum(axis=1).clip(min=1e-300)).clip(0.005, 20)[:, None]
    return residuals, seen * mean / (1 + alpha * mean)


def efficient_residuals(residuals: Floats, seen: Bools, fitted: Floats) -> Floats:
    """Residuals under the noise law that the equations show, if that beats the normal law.

    Skewed, two-humped or long-tailed noise leaves far less doubt about a slope than least
    squares assumes. The law is a kernel density of all the equations' standardised residuals,
    and its score function ψ gives the residual ψ ÷ E[ψ′].
    """
    rows = seen.sum(axis=1, keepdims=True).clip(min=1)
    if rows.sum() < FEWEST_FOR_A_LAW:
        return residuals
    spread = np.sqrt((residuals**2).sum(axis=1, keepdims=True) / rows).clip(min=1e-12)
    standard = residuals / spread
    # Where noise changes with sales there is no one law. The efficient fit would then follow the
    # commonest outcome, and profit needs the mean.
    if any(_depends_on_fit(values, seen, fitted) for values in (standard, abs(standard) - 0.8)):
        return residuals
    place = np.rint((standard - GRID[0]) / (GRID[1] - GRID[0])).clip(0, len(GRID) - 1).astype(int)
    score, slope = _score_function(np.bincount(place[seen], minlength=len(GRID)))
    scores = score[place] + slope[place] * (standard.clip(GRID[0], GRID[-1]) - GRID[place])
    scores = seen * (scores - (seen * scores).sum(axis=1, keepdims=True) / rows)
    information = (seen * slope[place]).sum(axis=1, keepdims=True) / rows
    # Its own estimate is noisy where ψ is steep, and E[ψ′] = E[ψ²] under the law.
    power = (scores**2).sum(axis=1, keepdims=True) / rows
    information = np.minimum(np.maximum(information, 0.5 * power), 1.5 * power).clip(min=1e-9)
    better = (power / information**2 < 0.9) & (rows >= 60)
    return np.where(better, spread * scores / information, residuals)


def _score_function(counts: np.ndarray) -> tuple[Floats, Floats]:
    """ψ = −f′/f and ψ′ on the grid. Kernels widen in the tails, where points are few."""
    width = max(0.12, 1.1 * counts.sum() ** -0.2) * np.maximum(1, abs(GRID) - 1)
    distance = (GRID[:, None] - GRID) / width
    # A long-tailed kernel keeps ψ bounded, so that no outlier has much pull.
    density = ((1 + distance**2 / 8) ** -4.5 / width) @ counts
    score = -np.gradient(np.log(density), GRID)
    return score, np.gradient(score, GRID)


def _depends_on_fit(values: Floats, seen: Bools, fitted: Floats) -> bool:
    rows = seen.sum(axis=1, keepdims=True).clip(min=1)
    fitted = seen * (fitted - (seen * fitted).sum(axis=1, keepdims=True) / rows)
    products = values * fitted / np.sqrt((fitted**2).sum(axis=1, keepdims=True) / rows + 1e-300)
    return bool(abs(products.sum()) > 3.5 * np.sqrt((products**2).sum()))
