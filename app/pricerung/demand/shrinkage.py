"""Regression in which the products of a group lend each other strength.

Coefficients of one kind (own prices, cross prices, Saturdays…) share a prior that is learnt from
them all: a spike at zero, a normal slab, and a rare wide tail for a product unlike the others.
Expectation propagation approximates each prior by a normal *site*, so a step is a ridge solve.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pricerung.arrays import Bools, Floats, Ints

PINNED = 1e14  # the precision of a site that holds its coefficient at zero
TAIL_SHARE = 0.02
EM_STEPS = 5
DAMPING = 0.8


class Prior(NamedTuple):
    """What is believed of a kind of coefficient before any data: worth about two products."""

    share: float  # of coefficients that are not zero
    mean: float
    spread: float
    tail: float


@dataclass
class Posterior:
    """Arrays are (targets, columns). `estimate` and `error` are what the data alone says of each
    coefficient, the others being shrunk."""

    precision: Floats  # of the sites
    pull: Floats  # precision × mean of the sites
    mean: Floats
    covariance: Floats
    estimate: Floats
    error: Floats

    @classmethod
    def empty(cls, targets: int) -> "Posterior":
        return cls(*(np.zeros((targets, 0)) for _ in range(6)))

    @property
    def variance(self) -> Floats:
        return np.einsum("kii->ki", self.covariance)

    def alone(self, unit: Floats, which: Bools) -> tuple[Floats, Floats]:
        """The data's own estimates and their variances, in these units."""
        return (self.estimate / unit)[which], (self.error / unit)[which] ** 2

    def solve(self, gram: Floats, moment: Floats) -> None:
        """The normal posterior under the current sites. `gram` and `moment` are X'X, X'y ÷ σ²."""
        self.covariance = np.asarray(np.linalg.inv(self._with_sites(gram)), float)
        self.mean = (self.covariance @ (moment + self.pull)[..., None])[..., 0]
        # Written so that a pinned site does not drown the data's part in rounding error.
        evidence = np.einsum("kij,kij->ki", gram, self.covariance) / self.variance
        evidence = evidence.clip(min=1e-9)
        gradient = moment - (gram @ self.mean[..., None])[..., 0]
        self.estimate = np.where(evidence > 1e-8, self.mean + gradient / evidence, 0)
        self.error = evidence**-0.5

    def solve_mean(self, gram: Floats, moment: Floats) -> None:
        """The mean alone, which is quicker."""
        means = np.linalg.solve(self._with_sites(gram), (moment + self.pull)[..., None])
        self.mean = np.asarray(means[..., 0], float)

    def _with_sites(self, gram: Floats) -> Floats:
        total = gram.copy()
        np.einsum("kii->ki", total)[:] += self.precision
        return total


class Priors:
    """The learnt prior of each kind, kept from step to step."""

    def __init__(self) -> None:
        self.places: dict[object, int] = {}
        self.first = np.zeros((len(Prior._fields), 0))
        self.learnt = self.first.copy()

    def place(self, kind: object, prior: Prior) -> int:
        if kind not in self.places:
            self.places[kind] = len(self.places)
            self.first = np.column_stack([self.first, prior])
            self.learnt = np.column_stack([self.learnt, prior])
        return self.places[kind]

    def learn(self, posterior: Posterior, kinds: Ints, unit: Floats, allowed: Bools) -> None:
        """Learn the priors of coefficient ÷ `unit`."""
        kind, (estimate, variance) = kinds[allowed], posterior.alone(unit, allowed)
        for _ in range(EM_STEPS):
            self._learn(kind, estimate, variance)

    def move_sites(
        self, posterior: Posterior, kinds: Ints, unit: Floats, allowed: Bools, edges: Bools
    ) -> None:
        """Match each site to the mean and variance that its prior gives. An edge has no spike."""
        estimate, variance = posterior.alone(unit, allowed)
        kind, unit = kinds[allowed], unit[allowed]
        shares, means, variances = self._parts(kind, estimate, variance, edges[allowed])
        mean = (shares * means).sum(axis=0)
        spread = (shares * (means**2 + variances)).sum(axis=0) - mean**2
        # A site may not widen what the data says, nor be so narrow that it cannot reopen.
        slab = self.learnt[2, kind] ** 2
        spread = spread.clip(min=1e-4 * np.minimum(variance, slab))
        precision = np.maximum(1 / spread - 1 / variance, 0.05 / self.learnt[3, kind] ** 2)
        pull = mean * (precision + 1 / variance) - estimate / variance
        for sites, new in (
            (posterior.precision, precision / unit**2),
            (posterior.pull, pull / unit),
        ):
            sites[allowed] += DAMPING * (new - sites[allowed])

    def _parts(
        self, kind: Ints, estimate: Floats, variance: Floats, edges: Bools | bool = False
    ) -> tuple[Floats, Floats, Floats]:
        """The posterior share, mean and variance in the slab and in the tail, as (2, n)."""
        share, centre, spread, tail = self.learnt.take(kind, axis=1)
        widths = np.array([spread**2, spread**2 + tail**2])
        total = widths + variance
        misses = (estimate - centre) ** 2 / total

        def density(miss: Floats, variance: Floats) -> Floats:
            # Relative to the tail's, so that the three never all underflow.
            return np.exp((misses[1] - miss).clip(-600, 600) / 2) / np.sqrt(variance)

        shares = share * np.array([[1 - TAIL_SHARE], [TAIL_SHARE]]) * density(misses, total)
        spike = (1 - share) * density(estimate**2 / variance, variance) * np.logical_not(edges)
        gain = widths / total
        shares /= shares.sum(axis=0) + spike
        return shares, centre + gain * (estimate - centre), gain * variance

    def _learn(self, kind: Ints, estimate: Floats, variance: Floats) -> None:
        """One step toward the most probable prior. Each estimate counts as much as it tells."""
        (slab, tail), _, _ = self._parts(kind, estimate, variance)
        share0, centre0, spread0, _ = self.first
        width = self.learnt[2, kind] ** 2

        def total(values: Floats) -> Floats:
            return np.asarray(np.bincount(kind, values, len(share0)), float)

        tells = width / (width + variance)
        counts = tells > 0.01
        share = (total((slab + tail) * counts) + 2 * share0) / (total(counts) + 2)
        weight = slab * tells / width
        centre = (total(weight * estimate) + centre0 / spread0**2) / (total(weight) + spread0**-2)
        excess = total(slab * tells**2 * ((estimate - centre[kind]) ** 2 - variance))
        width = (excess + 2 * spread0**2) / (total(slab * tells**2) + 2)
        spread = np.sqrt(width.clip(min=spread0**2 / 25))
        self.learnt[:3] = np.where(share0 == 1, 1, share), centre, spread
