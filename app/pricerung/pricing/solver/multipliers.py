"""The price of each row: multipliers at which the rows just hold.

Each product is taken to pick a rung by soft maximum of its beliefs. The temperature smooths the
dual, which would otherwise stall wherever two rungs tie.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from pricerung.arrays import Floats, Ints
from pricerung.pricing.solver.expansion import move_effects
from pricerung.pricing.solver.problem import FORBIDDEN, Problem


class _Soft(NamedTuple):
    beliefs: Floats
    sizes: Ints
    temperature: float


def balanced(problem: Problem, beliefs: Floats, multipliers: Floats, temperature: float) -> Floats:
    """Two turns over the rows, then a search along the second turn's step.

    Rows that pull nearly the same way, as revenue and margin do, make a narrow valley that one row
    at a time would cross and recross.
    """
    layout, rungs = problem.layout, beliefs.argmax(axis=1)
    slack = problem.slack(rungs)
    rows = layout.entry_start, layout.entry_product, move_effects(problem, rungs), slack
    soft, multipliers = _Soft(beliefs.copy(), problem.sizes, temperature), multipliers.copy()
    _balance_each(soft, *rows, multipliers)
    if np.count_nonzero(multipliers) <= 2:
        return multipliers
    before, earlier = soft.beliefs.copy(), multipliers.copy()
    _balance_each(soft, *rows, multipliers)
    step = multipliers - earlier
    most = np.min(multipliers[step < 0] / -step[step < 0], initial=np.inf)
    effects = soft.beliefs - before
    length = _shift_to_hold(soft, np.arange(len(rungs)), effects, float(step @ slack), 0.0, most)
    return np.maximum(multipliers + length * step, 0)


@njit(cache=True, nogil=True)
def _balance_each(
    soft: _Soft,
    start: Ints,
    product: Ints,
    effects: Floats,
    slack: Floats,
    multipliers: Floats,
) -> None:
    for r in range(1, len(slack)):
        own = slice(start[r], start[r + 1])
        shift = _shift_to_hold(soft, product[own], effects[own], slack[r], -multipliers[r], np.inf)
        multipliers[r] += shift


@njit(cache=True, nogil=True, error_model="numpy")
def _shift_to_hold(
    soft: _Soft, product: Ints, effects: Floats, slack: float, least: float, most: float
) -> float:
    """Add to the beliefs the multiple of one row that leaves it no slack: a bracketed Newton."""
    beliefs, sizes, temperature = soft
    largest = 0.0
    for e in range(len(product)):
        for k in range(sizes[product[e]]):
            largest = max(largest, abs(effects[e, k]))
    if largest <= 1e-100:  # no rung moves the row: it costs nothing, or it sinks the bound
        return least if slack >= 0 else min(most, 1e6 * temperature / -slack)
    shift, low, high, stride = 0.0, -np.inf, np.inf, 4 * temperature / largest
    for _ in range(8):
        mean, variance = _moments(soft, product, effects, shift)
        spare = slack + mean
        low, high = (low, shift) if spare > 0 else (shift, high)
        step = min(max(-spare * temperature / (variance + 1e-300), -stride), stride)
        target = shift + step if low <= shift + step <= high else 0.5 * (low + high)
        target = min(max(target, least), most)
        step, shift, stride = target - shift, target, 2 * stride
        if abs(step) * largest < 0.1 * temperature:
            break
    for e in range(len(product)):
        for k in range(sizes[product[e]]):
            beliefs[product[e], k] += shift * effects[e, k]
    return shift


@njit(cache=True, nogil=True, error_model="numpy")
def _moments(soft: _Soft, product: Ints, effects: Floats, shift: float) -> tuple[float, float]:
    """The mean and variance of a row's change, once its multiplier has moved by `shift`."""
    beliefs, sizes, temperature = soft
    mean = variance = 0.0
    for e in range(len(product)):
        i, top = product[e], FORBIDDEN
        for k in range(sizes[i]):
            top = max(top, beliefs[i, k] + shift * effects[e, k])
        mass = first = second = 0.0
        for k in range(sizes[i]):
            below = top - (beliefs[i, k] + shift * effects[e, k])
            if below < 12 * temperature:
                chance = np.exp(-below / temperature) if below > 0 else 1.0
                mass += chance
                first += chance * effects[e, k]
                second += chance * effects[e, k] ** 2
        mean += first / mass
        variance += max(second / mass - (first / mass) ** 2, 0.0)
    return mean, variance
