"""Good and bad spells: the part of the errors that lingers from one period to the next.

Left in, a run of good weeks is put down to whichever price was low at the time.
"""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from pricerung.arrays import Bools, Floats

DECAYS = (0.55, 0.85, 0.97)
SHARES = (0.1, 0.25, 0.45, 0.65, 0.8, 0.9, 0.96)
# The nats by which spells must win, in all and for each row.
CLEAR, CLEAR_PER_ROW = 4, 0.0005


@dataclass(frozen=True)
class Spells:
    """Errors k periods apart in one store correlate by `share` × `decay` ** k."""

    follows: Bools  # by row: whether the row before is of the same store
    share: float = 0
    decay: float = 0

    def __bool__(self) -> bool:
        return self.share > 0

    @cached_property
    def _forecast_variances(self) -> Floats:
        """Of the Kalman filter's forecast of each row's spell, where an error's variance is 1."""
        rows = np.arange(len(self.follows))
        age = (rows - np.maximum.accumulate(rows * ~self.follows)).clip(max=50)
        variances = [self.share]
        for _ in range(age.max()):
            known = variances[-1] * (1 - self.share) / (variances[-1] + 1 - self.share)
            variances.append(self.decay**2 * known + self.share * (1 - self.decay**2))
        return np.take(variances, age)

    @cached_property
    def _surprise_variances(self) -> Floats:
        return self._forecast_variances + 1 - self.share

    @cached_property
    def new_share(self) -> float:
        """The share of an error's variance that the periods before do not foretell."""
        return float(self._surprise_variances.min())

    @cached_property
    def scales(self) -> Floats:
        """What evens out the rows' surprises: a store's first ones are the largest."""
        return np.sqrt(self.new_share / self._surprise_variances)

    def whitened(self, values: Floats) -> Floats:
        """What is new in each period, along the last axis, so that a spell counts once."""
        if not self:
            return values
        gains = self._forecast_variances / self._surprise_variances
        series = np.ascontiguousarray(values).reshape(-1, len(gains))
        fresh = _surprises(series, np.where(self.follows, self.decay, 0.0), gains, self.scales)
        return fresh.reshape(values.shape)


def likeliest(follows: Bools, series: Floats, columns: Floats) -> Spells:
    """The spells under which these series are likeliest, the columns' effects integrated out.

    Residuals would not show them, since slow prices have already been fitted to them. Each column
    is scaled so that its coefficient is expected to be as large as the noise.
    """
    both, count = np.vstack([series, columns]), len(series)

    def evidence(spells: Spells) -> float:
        fresh = spells.whitened(both)
        own, causes = fresh[:count], fresh[count:]
        gram, moments = causes @ causes.T + np.eye(len(causes)), causes @ own.T
        left = (own**2).sum(axis=1) - (moments * np.linalg.solve(gram, moments)).sum(axis=0)
        spread = len(follows) * np.log(left.clip(min=1e-12)).mean() + np.linalg.slogdet(gram)[1]
        return count * float(np.log(spells.scales).sum() - spread / 2)

    best = Spells(follows)
    none = evidence(best)
    most = none + CLEAR + CLEAR_PER_ROW * series.size
    for decay in DECAYS:
        last = none
        for share in SHARES:
            spells = Spells(follows, share, decay)
            if (found := evidence(spells)) < last:
                break
            last = found
            if found > most:
                best, most = spells, found
    return best


@numba.njit(cache=True, nogil=True)
def _surprises(series: Floats, carried: Floats, gains: Floats, scales: Floats) -> Floats:
    """Each value less the spell foretold by those before it, scaled."""
    surprises = np.empty_like(series)
    spells = np.zeros(len(series))
    for t in range(series.shape[1]):
        for k in range(len(series)):
            foretold = carried[t] * spells[k]
            spells[k] = foretold + gains[t] * (series[k, t] - foretold)
            surprises[k, t] = scales[t] * (series[k, t] - foretold)
    return surprises
