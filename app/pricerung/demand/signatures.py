"""The marks by which a result of sales, and footfall, are known among the factors."""

import numpy as np

from pricerung.arrays import Floats
from pricerung.demand.confounding import unexplained
from pricerung.demand.design import draw_prior
from pricerung.demand.panel import Panel, mean_of

# The χ² at which prices are seen to move a factor, or at which they could not have been missed.
MOVED, PLAIN_TO_SEE = 12, 100
# How much of their effect on a result may seem to go around sales, as a share of its variance.
STRAY, STRAY_BY_CHANCE = 0.05, 0.5


class Net:
    """Prices, sales and factors net of the store, the calendar and the known outside factors."""

    def __init__(self, panel: Panel, known: list[Floats]) -> None:
        self.panel, rows = panel, len(panel.ticks) - len(panel.stores)
        self._known = list(panel.within(np.array(known))) if 0 < len(known) < rows / 4 else []
        self.rows = rows - len(self._known)
        self.prices, self.units = self.of(np.log(panel.prices)), self.of(panel.units)
        # What a column may be a sum of: units, revenue or profit.
        self.sales = [self.units, self.of(panel.units * panel.prices)]
        if not np.isnan(panel.costs).all():
            self.sales.append(self.of(panel.units * (panel.prices - panel.costs)))

    def of(self, values: Floats) -> Floats:
        return unexplained(self.panel.within(values), self._known)

    def restates_sales(self, name: str) -> bool:
        values = self.of(self.panel.factors[name].values)
        if values.ndim == 2:
            return max(explained(values, sales) for sales in self.sales) > 0.9
        return max(explained(values, sales.sum(axis=0)) for sales in self.sales) > 0.995

    def goes_with_sales(self, name: str) -> bool:
        values = self.of(self.panel.factors[name].values)
        sales = self.units if values.ndim == 2 else self.units.sum(axis=0)
        bar = 0.3 if values.ndim == 2 else 0.7
        return bool((values * sales).sum() > 0 and explained(values, sales) > bar)

    def follows_sales(self, name: str) -> bool:
        """Whether prices move the factor, and no longer do once sales are known.

        For a cause of sales it is the other way round: given sales, a low price speaks of few
        visitors, or of bad weather.
        """
        values = self.of(self.panel.factors[name].values)
        if values.ndim == 2:
            return any(
                self._only_through(
                    list(zip(values, sales[:, None], self.prices[:, None], strict=True))
                )
                for sales in self.sales
            )
        if any(self._only_through([(values, sales, self.prices)]) for sales in self.sales):
            return True
        if self.rows < 5 * len(self.units):
            return False
        # Any weighted sum, with the weights that chance variation in sales shows.
        weights = np.linalg.lstsq(unexplained(self.units, self.prices).T, values)[0]
        return self._only_through([(values, weights[:, None] * self.units, self.prices)], True)

    def _only_through(
        self, cases: list[tuple[Floats, Floats, Floats]], weighted: bool = False
    ) -> bool:
        """A case is a factor, and the products' sales and prices that it may follow."""
        tests = [
            self._test(values, sales, prices, weighted)
            for values, sales, prices in cases
            if self.rows >= 3 * len(prices) + 5 and values.any()
        ]
        if not tests:
            return False
        moved, passed, stray, direct, freedom, tie = np.sum(tests, axis=0)
        clearly_moved = moved > MOVED * np.sqrt(len(tests))
        plain = passed > PLAIN_TO_SEE and tie > 0.5 * len(tests)
        chance = 3.5 * np.sqrt(2 * freedom)
        if direct < freedom + chance:
            most = min(STRAY_BY_CHANCE * passed, STRAY * passed + chance)
            return bool((clearly_moved or plain) and stray < most)
        return bool(clearly_moved and stray < STRAY * passed)

    def _test(self, values: Floats, sales: Floats, prices: Floats, weighted: bool) -> list[float]:
        """What prices do to the factor.

        As χ² statistics: their effect, less that given sales; what would pass through each
        product's own sales; what is left given sales, beyond chance; and the test that nothing is
        left. Then that test's degrees of freedom, and the factor's tie to sales given prices.
        """
        total, count = sales.sum(axis=0), len(prices)
        values_left, total_left = unexplained(np.array([values, total]), prices)
        rate = max(_dot(values_left, total_left) / (_dot(total_left) + 1e-300), 0)
        rest, rest_left = values - rate * total, values_left - rate * total_left
        noise = _dot(rest_left) / (self.rows - count) + 1e-12 * _dot(values) / self.rows
        slopes = (sales * prices).sum(axis=1) / (prices**2).sum(axis=1).clip(min=1e-12)
        given = sales if weighted else np.array([total])
        left = unexplained(values, given)
        tested = unexplained(left, unexplained(prices, given))
        return [
            self.rows * max(_log_ratio(values, values_left) - _log_ratio(rest, rest_left), 0),
            _dot(rate * slopes @ prices) / noise,
            (_dot(rest) - _dot(rest_left)) / noise - count,
            (self.rows - count - len(given)) * _log_ratio(left, tested),
            count,
            explained(values_left, total_left),
        ]

    def is_like_footfall(self, name: str) -> bool:
        """Whether nearly all sales follow it closely."""
        series = self.panel.factors[name].values
        if np.nanmin(series) < 0:
            return False
        values = self.of(series)
        surprise = unexplained(values, self.prices if self.rows > 2 * len(self.prices) else [])
        follows = self.units @ surprise / (surprise @ surprise + 1e-300)
        follows *= mean_of(series) / mean_of(self.panel.units).clip(min=1e-9)
        return bool(np.quantile(follows, 0.25) > 0.2 and np.median(follows) < 2)

    def odds_of_drawing(self, name: str) -> float:
        """The log odds that some low prices raise it, against none. Near 0 if data cannot tell."""
        values = self.of(self.panel.factors[name].values) / mean_of(self.panel.factors[name].values)
        moves = (self.prices**2).sum(axis=1).clip(min=1e-12)
        slopes, noise = self.prices @ values / moves, _dot(values) / self.rows / moves
        share, mean, spread, _ = draw_prior(len(slopes))
        wide = noise + spread**2
        ratios = (slopes**2 / noise - (slopes - mean) ** 2 / wide + np.log(noise / wide)) / 2
        return float(np.logaddexp(np.log(1 - share), np.log(share) + ratios).sum())


def _dot(values: Floats, other: Floats | None = None) -> float:
    return float(values @ (values if other is None else other))


def _log_ratio(before: Floats, after: Floats) -> float:
    return float(np.log((_dot(before) + 1e-300) / (_dot(after) + 1e-300)))


def explained(values: Floats, cause: Floats) -> float:
    """The squared correlation along the last axis, averaged over the series that vary."""
    own, other = (values**2).sum(axis=-1), (cause**2).sum(axis=-1)
    shares = (values * cause).sum(axis=-1) ** 2 / (own * other).clip(min=1e-300)
    varies = own > 1e-18 * own.max()
    return float((shares * varies).sum() / max(varies.sum(), 1))
