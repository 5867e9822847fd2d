"""A second BQP above the log link's rows, for products that many prices move.

The expansion shares exp(c), for c the sum of a product's cross effects, among its links, and so
grows looser with their number. Here c is kept whole. As (exp(c) − 1 − c) ÷ c² rises with c,

    1 + c + κ(lowest c)·c²  ≤  exp(c)  ≤  1 + c + κ(highest c)·c²,  with κ that ratio.

The square links every pair of prices with a sign of its own, which only the SDP bounds well.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pricerung.arrays import Floats, Ints
from pricerung.pricing.solver.problem import Problem, pick


class Curvature(NamedTuple):
    """Row r is at most its tangent + Σ weights[r, m]·c[m]², with c[m] = Σ effects[m, j, rung]."""

    weights: Floats  # [row, product]
    effects: Floats  # [product, the product whose price moves it, that one's rung]


def paired_squares(weights: Floats, effects: Floats, pairs: Ints) -> Floats:
    """[pair, k, l]: the part of Σ weights[m]·c[m]² that two prices make together."""
    n, _, width = effects.shape
    flat = effects[weights != 0].reshape(-1, n * width)
    gram = (flat.T * weights[weights != 0]) @ flat
    return 2 * gram.reshape(n, width, n, width)[pairs[:, 0], :, pairs[:, 1]]


def tangent_and_curvature(problem: Problem, centre: Ints) -> tuple[Problem, Curvature]:
    """The problem with exp(c) as 1 + c, c being 0 at the centre; and what that leaves out."""
    layout, n = problem.layout, len(centre)
    curved, products = layout.log_link, layout.term_product
    at_centre = pick(problem.effect, centre[layout.price_of])
    effect = problem.effect - (at_centre * curved[layout.units_of])[:, None]
    eta = problem.own + problem.cross_effects(centre)[:, None]
    weight = problem.weight * np.exp(eta * curved[:, None])[products]
    tangent = replace(
        problem,
        layout=layout._replace(log_link=np.zeros(n, bool)),
        own=np.where(curved[:, None], 1.0, problem.own),
        effect=effect,
        weight=weight,
    )
    effects = np.zeros((n, *problem.prices.shape))
    effects[layout.units_of, layout.price_of] = effect * curved[layout.units_of, None]
    ratios = _ratio(-_highest(problem, -effects)), _ratio(_highest(problem, effects))
    weights = np.zeros((len(problem.least), n))
    weights[layout.term_row, products] = np.max([weight.T * r[products] for r in ratios], (0, 1))
    return tangent, Curvature(weights * curved, effects)


def _highest(problem: Problem, effects: Floats) -> Floats:
    """A bound on each c. A row on prices alone, such as a limit on changes, keeps it lower."""
    layout, highest = problem.layout, effects.max(axis=2).sum(axis=1)
    for row in range(1, len(problem.least)):
        terms = layout.term_row == row
        direct = np.zeros(problem.prices.shape)
        direct[layout.term_product[terms]] = problem.direct[terms]
        if problem.weight[terms].any() or not np.ptp(direct, axis=1).any():
            continue
        rates = np.ptp(effects, axis=2).sum(axis=1) / np.ptp(direct, axis=1).sum()
        for rate in np.geomspace(0.1, 2, 12)[:, None] * rates:
            relaxed = (effects + rate[:, None, None] * direct).max(axis=2).sum(axis=1)
            highest = np.minimum(highest, relaxed - rate * problem.least[row])
    return highest


def _ratio(c: Floats) -> Floats:
    """κ(c) = (exp(c) − 1 − c) ÷ c²."""
    small = np.abs(c) < 1e-4
    safe = np.where(small, 1.0, c)
    return np.where(small, 0.5 + c / 6, (np.expm1(safe) - safe) / safe**2)
