"""A fitted regression written down as the equations of a document."""

import numpy as np

from pricerung.arrays import Floats
from pricerung.demand.design import SHOCK, Column
from pricerung.demand.document import DEAL_DEPTH, RIVALS, Document, Equation, Factor, Noise, Term
from pricerung.demand.panel import Panel
from pricerung.demand.regression import Regression
from pricerung.demand.scenario import Scenario, Values
from pricerung.demand.stores import add_store_effects
from pricerung.demand.timeline import TREND

# No forecast exceeds this many times the most that a store sold in a period.
CEILING = 10
# Missed effects mostly share a sign, so they add up faster than independent errors would.
# Under a shock they are also hard to tell from it.
SAME_SIGN, UNDER_SHOCK = 2, 4
# All are judged under one prior, so this share of their variance never averages out.
SHARED = 0.02
MOST_LEFT_OUT = 0.3  # as the standard error of an elasticity
MOST_FIT_ERROR = 0.2


def write_down(fit: Regression, factors: list[Factor]) -> Document:
    """The equations and what is needed to evaluate them; not yet a whole document."""
    equations = [_equation(fit, k) for k in range(len(fit.targets))]
    if len(fit.panel.stores) > 1:
        add_store_effects(fit, equations)
    model = Document.model_construct(
        products=[], equations=equations, factors=factors, timeline=fit.panel.timeline
    )
    observed = {target.name: target.values for target in fit.targets}
    scenario = replay(model, fit.panel)
    for equation in model.in_causal_order():
        # The terms give the slopes. The intercept makes the forecast a mean, whatever the noise
        # law, the mediators' own noise and the controls that are not written down.
        eta, values = scenario.solve([equation])[equation.target], observed[equation.target]
        seen = ~np.isnan(values)
        if not seen.any():
            shift = -eta.mean() - 20 * (equation.link == "log")
        elif equation.link == "log":
            shift = np.log(max(values[seen].sum(), 0.1)) - np.logaddexp.reduce(eta[seen])
        else:
            shift = (values - eta)[seen].mean()
        equation.intercept = float(shift)
        eta += shift
        mean = np.exp(eta[seen]) if equation.link == "log" else eta[seen]
        equation.noise = _noise(values[seen], mean, equation.link == "log")
        equation.ceiling = CEILING * float(abs(values[seen]).max(initial=0.1))
    return model


def replay(model: Document, panel: Panel) -> Scenario:
    """The panel's prices and outside factors as a scenario."""
    given: dict[tuple[str, str | None], Values] = {}
    series = {f.name: panel.factors[f.name] for f in model.factors if f.name in panel.factors}
    for name, factor in series.items():
        values = factor.filled
        if factor.levels:
            values = np.array([*factor.levels, " "], object)[values.astype(int)]
        owners = panel.products if factor.per_product else [None]
        given |= {(name, p): v for p, v in zip(owners, np.atleast_2d(values), strict=True)}
    for name, values in ((DEAL_DEPTH, panel.deal_depth), (RIVALS, panel.rivals)):
        given |= {(name, p): v for p, v in zip(panel.products, values, strict=True)}
    prices = dict(zip(panel.products, panel.prices, strict=True))
    return Scenario(model, panel.ticks, panel.stores, panel.store_of, prices.__getitem__, given)


def _equation(fit: Regression, k: int) -> Equation:
    target, panel, posterior = fit.targets[k], fit.panel, fit.posterior
    columns = fit.columns(k)
    used = [j for j in np.flatnonzero(fit.allowed[k]).tolist() if columns[j].kind != "control"]
    levers = [j for j in used if columns[j].kind in ("cross", "bend", "mediator")]
    # Each row holds a coefficient, then its error.
    rows = {j: posterior.mean[k, j : j + 1] for j in used}
    left_out = _left_out(fit, k)
    root = _root(posterior.covariance[k][np.ix_(levers, levers)] + np.diag(left_out[levers]))
    shared = np.sqrt(SHARED * left_out / max(int((left_out > 0).sum()), 1))
    rows |= {j: np.append(rows[j], error) for j, error in zip(levers, root, strict=True)}
    edges, scale = fit.edges[k].copy(), target.scale
    scales = {j: scale / columns[j].scale for j in used}
    prices = {columns[j].source: j for j in used if columns[j].kind == "cross"}
    for j in (j for j in used if columns[j].kind == "bend"):
        price = prices[columns[j].source]
        sign = 1 if columns[j].shape == "linear" else -1
        # Between ln p and the bend's own shape, sales never turn around as the price rises.
        rows[j][0] = (
            sign * np.clip(sign * rows[j][0] / (rows[price][0] or 1), 0, 1) * rows[price][0]
        )
        rows[price] = rows[price] - sign * rows[j]
        scales[j] *= np.exp(-sign * np.log(panel.prices[price]).mean())
        edges[j] = edges[price]
    terms = {j: _term(columns[j], rows[j] * scales[j], shared[j] * scales[j]) for j in used}
    order = sorted(used, key=lambda j: (columns[j].source != columns[k].source, j not in levers))

    return Equation(
        target=target.name,
        link=target.link,
        intercept=0,
        fit_error=_fit_error(fit, k),
        terms=[terms[j] for j in order if edges[j]],
        remainder=[terms[j] for j in order if not edges[j]],
    )


def _fit_error(fit: Regression, k: int) -> float:
    """On average, a fitted mean has one row's share of the noise for each parameter."""
    variance = fit.variance[k] * (fit.parameters[k] + 1) / max(fit.weights[k].sum(), 1e-9)
    variance /= fit.spells.new_share
    return float(np.sqrt(variance.clip(0, MOST_FIT_ERROR**2)))


def _left_out(fit: Regression, k: int) -> Floats:
    """The variance of the price effects that were dropped, shared among the remainder's.

    A gain adds up many small effects, so its interval needs them all, wherever they stand.
    """
    count, variance = fit.products, fit.posterior.variance[k]
    faint = np.zeros(len(variance), bool)
    faint[:count] = fit.allowed[k, :count] & ~fit.edges[k, :count] & (np.arange(count) != k)
    dropped = SAME_SIGN * variance[:count][~fit.allowed[k, :count]].sum()
    if any(column.source.startswith(SHOCK) for column in fit.targets[k].own):
        dropped *= UNDER_SHOCK
    return faint * min(dropped / max(faint.sum(), 1), MOST_LEFT_OUT**2)


def _root(covariance: Floats) -> Floats:
    ridge = np.diag(1e-9 * np.diag(covariance))
    return np.asarray(np.linalg.cholesky((covariance + covariance.T) / 2 + ridge), float)


def _term(column: Column, row: Floats, shared_error: float) -> Term:
    coefficient, *error = row.tolist()
    while error and not error[-1]:
        error.pop()
    return Term(
        source=column.source,
        shape=column.shape,
        coefficient=coefficient,
        level=column.level,
        lag=column.lag,
        error=[float(f"{weight:.5g}") for weight in error],
        shared_error=float(f"{shared_error:.5g}"),
    )


def _noise(values: Floats, mean: Floats, grows: bool) -> Noise:
    if not len(values):
        return Noise()
    squares = (values - mean) ** 2
    if not grows:
        return Noise(constant=squares.mean())
    # Counting noise first, and what it leaves as noise in proportion to sales.
    linear = min(1.0, squares.sum() / mean.sum())
    weights = 1 / (mean + 5) ** 2
    square = (weights * (squares - linear * mean)).sum() / max((weights * mean**2).sum(), 1e-300)
    return Noise(linear=linear, square=min(max(square, 0), 100))


def with_reversion(model: Document, panel: Panel, share: float, periods: int) -> Document:
    """The model, with this share of its latest trend fading over the next periods."""
    timeline, source = panel.timeline, f"factor:{TREND}"
    last = timeline.tick(timeline.last)
    ramp = timeline.ramp(last, int(timeline.shift(last, periods)))
    ahead: dict[str | None, float] = {}
    equations = []
    for equation in model.equations:
        lead = 0.0
        for term in (term for term in equation.effects if term.source == source):
            if term.level not in ahead:
                ahead[term.level] = 1 - timeline.column(TREND, term.level, panel.ticks).mean()
            lead += term.coefficient * ahead[term.level]
        fading = (
            [Term(source=source, coefficient=-share * lead, level=ramp)] if share * lead else []
        )
        equations.append(equation.model_copy(update={"remainder": equation.remainder + fading}))
    return model.model_copy(update={"equations": equations})
