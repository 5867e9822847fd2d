"""The negative log-likelihood of one equation, under each noise law.

`work.columns` lists the equation's `width` parent columns, then its target's.
"""

from math import lgamma, log, pi, sqrt
from typing import NamedTuple

import numpy as np

from pricerung.causal.kernels import inner
from pricerung.causal.problem import DETERMINED, Problem

LAWS = ("gaussian", "laplace", "quartic", "logistic")
GAUSSIAN, LAPLACE, QUARTIC, LOGISTIC = range(4)

_GAUSSIAN_ENTROPY = 0.5 * log(2 * pi) + 0.5
_QUARTIC_ENTROPY = log(2) + lgamma(1.25) + 0.25 * log(4) + 0.25
# A weak prior on logistic slopes, which keeps them finite when a parent separates the classes.
RIDGE = 1e-3
_SETTLED = 0.02  # nats; an iterative fit stops when a step gains less


class Work(NamedTuple):
    """Scratch space."""

    columns: np.ndarray
    square: np.ndarray  # a Cholesky factor; its diagonal holds reciprocals
    short: np.ndarray  # vectors with an entry a coefficient
    long: np.ndarray  # vectors with an entry a row


def scratch(problem: Problem, width: int) -> Work:
    rows = problem.data.shape[1]
    return Work(
        np.zeros(width, np.int64),
        np.zeros((width, width)),
        np.zeros((2, width)),
        np.zeros((4, rows)),
    )


@inner
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inner
def _combine(
    data: np.ndarray, columns: np.ndarray, slopes: np.ndarray, width: int, out: np.ndarray
) -> None:
    """out = Σ slope × column."""
    for r in range(len(out)):
        out[r] = 0.0
    for i in range(width):
        column, slope = data[columns[i]], slopes[i]
        for r in range(len(out)):
            out[r] += slope * column[r]


@inner
def factorise(square: np.ndarray, size: int) -> None:
    """Cholesky in place. A column that earlier ones determine gets 0, which takes it out."""
    for i in range(size):
        for j in range(i + 1):
            rest = square[i, j]
            for k in range(j):
                rest -= square[i, k] * square[j, k]
            if j < i:
                square[i, j] = rest * square[j, j]
            else:
                square[i, i] = 1 / sqrt(rest) if rest > DETERMINED else 0.0


@inner
def _solve(factor: np.ndarray, size: int, vector: np.ndarray) -> float:
    """Replace g by H⁻¹g, given the factor of H. Returns gᵀH⁻¹g."""
    norm = 0.0
    for i in range(size):
        for k in range(i):
            vector[i] -= factor[i, k] * vector[k]
        vector[i] *= factor[i, i]
        norm += vector[i] ** 2
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            vector[i] -= factor[k, i] * vector[k]
        vector[i] *= factor[i, i]
    return norm


@inner
def gaussian_loss(gram: np.ndarray, work: Work, width: int, targets: int) -> float:
    """The loss of a row, from correlations alone. Leaves their factor in `work.square`."""
    for i in range(width + targets):
        for j in range(i + 1):
            work.square[i, j] = gram[work.columns[i], work.columns[j]]
    factorise(work.square, width + targets)
    loss = 0.0
    for i in range(width, width + targets):
        precision = work.square[i, i]
        loss += _GAUSSIAN_ENTROPY + (-log(precision) if precision else 0.5 * log(DETERMINED))
    return loss


@inner
def _moment(residual: np.ndarray, change: np.ndarray, step: float, laplace: np.bool_) -> float:
    """The mean of |r| or r⁴, after a step."""
    total = 0.0
    for r in range(len(residual)):
        moved = residual[r] - step * change[r]
        total += abs(moved) if laplace else (moved * moved) * (moved * moved)
    return total / len(residual)


@inner
def _moment_loss(moment: float, laplace: np.bool_) -> float:
    if laplace:
        return 1 + log(2 * max(moment, sqrt(DETERMINED)))
    return _QUARTIC_ENTROPY + 0.25 * log(max(moment, DETERMINED**2))


@inner
def _least_moment(
    data: np.ndarray, work: Work, width: int, moment: float, laplace: np.bool_
) -> float:
    """Lower the residual's mean |r| or r⁴ from least squares to its minimum.

    Noise is independent of the parents, so the Hessian is near a multiple of their correlations,
    whose factor is at hand: a step costs rows × width, not rows × width².
    """
    residual, change, pull, slopes = work.long[0], work.long[1], work.long[2], work.short[0]
    rows = len(residual)
    step = moment if laplace else 0.1 / sqrt(moment)
    for _ in range(50):
        sharpness, level = 30 / moment, 0.0  # the corner of |r| is rounded, or steps stall on it
        for r in range(rows):
            e = residual[r]
            pull[r] = min(1.0, max(-1.0, e * sharpness)) if laplace else 4 * e * e * e
            level += pull[r] / rows
        for i in range(width):
            slopes[i] = _dot(data[work.columns[i]], pull) / rows
        descent = _solve(work.square, width, slopes) + level**2
        _combine(data, work.columns, slopes, width, change)
        for r in range(rows):
            change[r] += level
        after = _moment(residual, change, step, laplace)
        for _ in range(8):  # move the step to the low point of a parabola, until it gains
            bend = max(after - moment + descent * step, 1e-300)
            step *= min(4.0, max(0.1, 0.5 * descent * step / bend))
            after = _moment(residual, change, step, laplace)
            if after < moment:
                break
        if not after < moment:
            break
        for r in range(rows):
            residual[r] -= step * change[r]
        gain, moment = rows * (1 - after / moment), after
        if gain < _SETTLED:
            break
    return moment


@inner
def other_law_loss(data: np.ndarray, work: Work, width: int, gaussian: float) -> tuple[float, int]:
    """A row's loss under the likelier of the Laplace and the quartic law, exp(−r⁴).

    Follows `gaussian_loss`. The fit is skipped where the Gaussian law is far ahead.
    """
    residual, slopes = work.long[0], work.short[0]
    for i in range(width):
        slopes[i] = _dot(data[work.columns[i]], data[work.columns[width]]) / -len(residual)
    _solve(work.square, width, slopes)
    slopes[width] = 1.0
    _combine(data, work.columns, slopes, width + 1, residual)
    best, moment = np.inf, 0.0
    laplace: np.bool_ = np.bool_(True)
    for law in range(LAPLACE, QUARTIC + 1):
        is_laplace = np.bool_(law == LAPLACE)
        start = _moment(residual, residual, 0.0, is_laplace)
        loss = _moment_loss(start, is_laplace)
        if loss < best:
            best, moment, laplace = loss, start, is_laplace
    if best < gaussian + 0.01 + width / len(residual) and work.square[width, width] > 0:
        best = _moment_loss(_least_moment(data, work, width, moment, laplace), laplace)
    return best, LAPLACE if laplace else QUARTIC


@inner
def _decay(x: float) -> float:
    """exp(−x) for x ≥ 0, to nine digits. Unlike a call of exp, this runs as vector code."""
    y = min(x, 40.0) / -128
    y = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720))))))
    for _ in range(7):
        y *= y
    return y


@inner
def _log_odds_loss(codes: np.ndarray, level: int, work: Work) -> float:
    """Σ log(1 + e^η) − xη over the rows at or past `level`; also each row's pull and weight."""
    odds, weight, pull, factor = work.long[0], work.long[1], work.long[2], work.long[3]
    loss = 0.0
    for r in range(len(odds)):
        counted, hit = np.float64(codes[r] >= level), np.float64(codes[r] == level)
        small = _decay(abs(odds[r]))
        share = counted / (1 + small)
        pull[r] = hit - (share if odds[r] > 0 else small * share)
        weight[r] = small * share * share
        factor[r] = 1 + counted * small
        loss += counted * max(odds[r], 0.0) - hit * odds[r]
    for start in range(0, len(odds), 1000):  # one logarithm for many rows; 2¹⁰⁰⁰ is finite
        product, part = 1.0, factor[start : start + 1000]
        for r in range(len(part)):
            product *= part[r]
        loss += log(product)
    return loss


@inner
def logistic_loss(data: np.ndarray, codes: np.ndarray, level: int, work: Work, width: int) -> float:
    """The total loss of "this level, or a later one?", by Newton's method with step halving."""
    slopes, step, hessian = work.short[0], work.short[1], work.square
    odds, weight, pull, weighted = work.long[0], work.long[1], work.long[2], work.long[3]
    work.columns[width] = len(data) - 1
    hits = later = 0
    for r in range(len(codes)):
        hits += codes[r] == level
        later += codes[r] > level
    for i in range(width + 1):
        slopes[i] = step[i] = 0.0
    slopes[width] = log(hits / later)
    best = np.inf
    for _ in range(60):
        _combine(data, work.columns, slopes, width + 1, odds)
        loss = _log_odds_loss(codes, level, work) + RIDGE / 2 * _dot(slopes[:width], slopes)
        if loss > best:
            for i in range(width + 1):
                step[i] /= 2
                slopes[i] -= step[i]
            continue
        best = loss
        for i in range(width + 1):
            column, ridge = data[work.columns[i]], RIDGE * (i < width)
            step[i] = _dot(column, pull) - ridge * slopes[i]
            for r in range(len(column)):
                weighted[r] = weight[r] * column[r]
            for j in range(i + 1):
                hessian[i, j] = _dot(weighted, data[work.columns[j]])
            hessian[i, i] += ridge
        factorise(hessian, width + 1)
        gain = _solve(hessian, width + 1, step) / 2
        if gain < _SETTLED:
            return loss - gain
        for i in range(width + 1):
            slopes[i] += step[i]
    return best
