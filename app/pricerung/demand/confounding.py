"""What would pass for a price effect if it were not allowed for: shocks, halos, answered prices."""

import numpy as np

from pricerung.arrays import Floats
from pricerung.demand.design import ANSWERED, SHOCK, Column, Target
from pricerung.demand.regression import Regression

MAX_SHOCKS = 2
MAX_HALOS = 2
FEWEST_FOR_BROAD = 6
# The usual bar for an instrument: the F statistic of its effect on the price.
STRONG_INSTRUMENT = 10


def _standardised(fit: Regression, residuals: Floats) -> tuple[Floats, Floats]:
    """The products' residuals with unit variance, and their correlations."""
    count = fit.products
    scaled = fit.panel.within(np.where(fit.seen, residuals, np.nan)[:count])
    scaled *= np.sqrt(fit.weights[:count])
    scaled /= np.sqrt((scaled**2).mean(axis=1, keepdims=True)).clip(min=1e-12)
    scaled = scaled.clip(-5, 5)
    fresh = fit.spells.whitened(scaled)
    return scaled, fresh @ fresh.T / scaled.shape[1] / fit.spells.new_share


def broad_prices(fit: Regression) -> list[int]:
    """The prices whose cuts lift most other products, as through traffic that nobody counts.

    A shock's column would otherwise take that effect for part of the shock.
    """
    count, posterior = fit.products, fit.posterior
    if count < FEWEST_FOR_BROAD:
        return []
    others = ~np.eye(count, dtype=bool)
    shared = max(float(_standardised(fit, fit.residuals)[1][others].mean()), 0)
    statistics = (posterior.estimate / posterior.error)[:count, :count].T[others].reshape(count, -1)
    # The median's variance: what the products' errors share, and what averages out.
    typical = np.median(statistics, axis=1) / np.sqrt(shared + np.pi / 2 / (count - 1))
    return np.flatnonzero(typical < -3.3).tolist()


def control_shocks(fit: Regression, shocks: int) -> None:
    """Give each product a column for each unseen shock, made from the others' residuals."""
    count = fit.products
    shared = np.zeros_like(fit.residuals)
    present = [[j for j, c in enumerate(t.own) if c.source.startswith(SHOCK)] for t in fit.targets]
    for k, places in enumerate(present):
        for j in places:
            shared[k] += fit.posterior.mean[k, len(fit.shared) + j] * fit.targets[k].own[j].values
    scaled, correlations = _standardised(fit, fit.residuals + shared)
    loadings = np.linalg.eigh(correlations)[1][:, ::-1].T[:shocks]
    for number, loading in enumerate(loadings):
        loading = loading * np.sign(loading[abs(loading).argmax()] if number else loading.sum())
        others = (loading @ scaled - loading[:, None] * scaled) / np.sqrt(count) / 10
        for target, places, values in zip(fit.targets, present, others, strict=False):
            column = Column("control", f"{SHOCK} {number}", values)
            if places:
                target.own[places[number]] = column
            else:
                target.own.append(column)


def count_shocks(fit: Regression) -> int:
    """The eigenvalues above what noise would give (Marchenko and Pastur).

    Each product's closest tie is left out first: what joins only two is a halo, not a shock.
    """
    (count, rows), correlations = fit.panel.units.shape, _standardised(fit, fit.residuals)[1]
    edge = (1 + np.sqrt(count / rows)) ** 2 - 1
    for found in range(MAX_SHOCKS):
        ties = correlations - np.diag(np.diag(correlations))
        values, vectors = np.linalg.eigh(ties)
        closest = abs(ties).argmax(axis=1)
        ties[np.arange(count), closest] = ties[closest, np.arange(count)] = 0
        if np.linalg.eigvalsh(ties)[-1] < 1.3 * edge + 0.1:
            return found
        shock = values[-1] * count / (count - 1) * np.outer(vectors[:, -1], vectors[:, -1])
        spread = np.sqrt(np.diag(correlations - shock).clip(min=0.05))
        correlations = (correlations - shock) / np.outer(spread, spread)
    return MAX_SHOCKS


def halo_candidates(fit: Regression) -> list[tuple[int, int]]:
    """(source, target) pairs of products in which the first's sales may cause the second's.

    Sales that merely share a hidden cause move together too. The source's own price tells them
    apart: if its sales are the cause, what its price adds to them passes on at the same rate as
    what chance adds.
    """
    count, posterior = fit.products, fit.posterior
    rows = len(fit.panel.ticks) / fit.design_effects[0]
    _, correlations = _standardised(fit, fit.residuals)
    spread = np.sqrt((fit.residuals[:count] ** 2).mean(axis=1)).clip(min=1e-12)
    expected = correlations * spread[:, None] / spread * np.diag(posterior.mean)[:count]
    found, error = posterior.estimate[:count, :count], posterior.error[:count, :count]
    passes = abs(found - expected) < np.maximum(3 * error, 0.35 * abs(expected))
    passes &= (abs(correlations) * np.sqrt(rows) > 4) & (found * np.sign(expected) > 3 * error)
    passes &= np.array([can_cause(target) for target in fit.targets[:count]])
    np.fill_diagonal(passes, False)
    strongest = np.argsort(-abs(correlations) * passes, axis=1)[:, :MAX_HALOS]
    return [(int(k), m) for m in range(count) for k in strongest[m] if passes[m, k]]


def can_cause(target: Target) -> bool:
    return target.link == "identity" or not (target.values <= 0).any()


def control_answered_prices(fit: Regression, instruments: list[str]) -> list[str]:
    """Add each price's unexplained part as a control, so that only instruments set its slope.

    Returns a warning if the instruments are too weak to use for some products.
    """
    panel, weak = fit.panel, []
    outside = [c.values for c in fit.shared[fit.products :] if c.kind != "mediator"]
    named = [
        np.log(np.where(panel.costs > 0, panel.costs, np.nan))
        if name == "cost"
        else np.broadcast_to(panel.factors[name].values, panel.units.shape)
        for name in instruments
    ]
    for k, target in enumerate(fit.targets[: fit.products]):
        known = outside + [c.values for c in target.own if c.kind not in ("depth", "control")]
        columns = np.array([fit.shared[k].values, *known, *(values[k] for values in named)])
        price, *causes = panel.within(np.where(fit.seen[k], columns, np.nan))
        without, with_them = unexplained(price, causes[: len(known)]), unexplained(price, causes)
        spare = fit.seen[k].sum() - len(causes) - len(panel.stores)
        gain = (without @ without - with_them @ with_them) / len(named) * spare
        if gain <= STRONG_INSTRUMENT * (with_them @ with_them):
            weak.append(panel.products[k])
        else:
            target.own.append(Column("control", ANSWERED, with_them))
    names = ", ".join(weak[:5]) + " and others" * (len(weak) > 5)
    warning = f"The instruments barely move the price of {names}, so they were not used there."
    return [warning] if weak else []


def unexplained(values: Floats, causes: list[Floats] | Floats) -> Floats:
    """What least squares on the rows of `causes` leaves of `values`, along the last axis."""
    if not len(causes):
        return values
    causes = np.asarray(causes)
    causes = causes / np.linalg.norm(causes, axis=1, keepdims=True).clip(min=1e-9)
    gram = causes @ causes.T + 1e-9 * np.eye(len(causes))
    return values - np.linalg.solve(gram, causes @ values.T).T @ causes
