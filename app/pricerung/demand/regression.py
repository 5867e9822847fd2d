"""The equations of one group, fitted side by side on one panel."""

from itertools import combinations_with_replacement

import numpy as np

from pricerung.arrays import Floats
from pricerung.demand.design import ANSWERED, PRIORS, Column, Target, bend, draw_prior
from pricerung.demand.noise import count_residuals, counts_matter, efficient_residuals
from pricerung.demand.panel import Panel
from pricerung.demand.shrinkage import PINNED, Posterior, Priors
from pricerung.demand.spells import Spells, likeliest
from pricerung.demand.timeline import TREND

Edge = tuple[str, str]

# The blocks of time within which errors may hang together.
BLOCKS = 26
# The design effect up to which rows pass for independent draws from one noise law.
INDEPENDENT = 2.0
# The trend has been fitted to the spells too, so only this share of it is expected beside them.
TREND_SHARE = 0.3
FEWEST_FOR_SPELLS = 30  # periods


class Regression:
    """Arrays are (targets, rows) or (targets, columns): the shared columns, then a target's own.

    The first targets are the products, and the first columns their log prices in the same order.
    """

    def __init__(
        self, panel: Panel, targets: list[Target], shared: list[Column], forbidden: set[Edge]
    ) -> None:
        self.panel, self.targets, self.shared = panel, targets, shared
        self.products = len(panel.products)
        # A mediator may follow only those before it.
        mediators = [target.name for target in targets[self.products :]]
        self.forbidden = forbidden | {
            (b, a) for a, b in combinations_with_replacement(mediators, 2)
        }
        self._matrix = np.array([column.values for column in shared])
        self._scaled = np.zeros((0, 0, 0)), np.zeros((0, 0))  # X'X and X'z over σ²
        self._weighted: tuple[Floats, Floats, Floats] | None = None
        self.spells = Spells(follows=np.diff(panel.store_of, prepend=-1) == 0)
        self.priors, self.posterior = Priors(), Posterior.empty(len(targets))
        self.kinds = np.zeros((len(targets), 0), np.int64)
        self.allowed, self.edges = np.zeros((2, len(targets), 0), bool)
        self._entered = [0] * len(targets)
        self.design_effects = np.ones(len(targets))
        self.parameters = np.zeros(len(targets))

        values = np.array([target.values / target.scale for target in targets])
        self.seen = ~np.isnan(values)
        self._values = np.nan_to_num(values)
        logs = np.array([target.link == "log" for target in targets])
        self.counts = logs & [counts_matter(target.values) for target in targets]
        self.linked = self._values.copy()
        self.linked[logs] = np.log(np.where(values > 0, values, 1)[logs])
        self.weights = self.seen * 1.0
        self._rows = self.seen.sum(axis=1) - (panel.store_sums(self.weights) > 0).sum(axis=1)
        usual = panel.on_rows(panel.store_means(self._values, self.weights))
        self._floor = np.log(usual.clip(min=1e-3) / 1000)
        start = np.log((self._values + usual).clip(min=2e-3) / 2)
        self.eta = np.where(self.counts[:, None], start, self.linked)
        self.levels = np.zeros((len(targets), len(panel.stores)))
        self.response, self.residuals = self.eta, np.zeros_like(values)
        self.variance = np.zeros(len(targets))
        # Counts are at least as noisy as Poisson's. Sparse ones would otherwise seem the more
        # certain, the more closely their few sales were fitted.
        whole = (self._values == np.rint(self._values)).all(axis=1)
        smallest = np.where(self._values > 0, self._values, 1).min(axis=1)
        self._least_variance = self.counts * np.where(whole, 1, smallest.clip(max=1))

    def columns(self, target: int) -> list[Column]:
        return self.shared + self.targets[target].own

    def step(self, sweeps: int, efficient: bool = False, pooled: bool = True) -> None:
        """Take the noise law from the present residuals, and refit.

        Unless `pooled`, the priors stay as they are, and the products tell each other nothing.
        """
        self.enter_columns()
        self.response, posterior = self.working_response(efficient), self.posterior
        gram, moment, energy = self._moments(self.response)
        for _ in range(sweeps):
            self.variance = self._noise_variance(gram, moment, energy)
            scale = 1 / (self.variance * self.design_effects)
            self._scaled = gram * scale[:, None, None], moment * scale[:, None]
            posterior.solve(*self._scaled)
            self.parameters = (1 - posterior.precision * posterior.variance).sum(axis=1)
            units = self._units()
            if pooled:
                self.priors.learn(posterior, self.kinds, units, self.allowed)
            self.priors.move_sites(posterior, self.kinds, units, self.allowed, self.edges)
        self.settle()

    def measure_spells(self) -> None:
        count, width = self.products, len(self.shared)
        used = self.seen[:count].mean(axis=1) > 0.5
        if len(self.panel.periods) < FEWEST_FOR_SPELLS or not used.any():
            return
        # Each product's own price and own columns stay as fitted, and the other effects go back.
        others = ~np.eye(count, width, dtype=bool)
        means = self.posterior.mean[:count, :width] * others
        weights = self.weights[:count] / self.weights[:count].mean(axis=1, keepdims=True).clip(1e-9)
        errors = np.sqrt(weights) * (self.response - self.eta)[:count]
        sizes = means**2 + self.posterior.variance[:count, :width] * others
        sizes = (sizes / (errors**2).mean(axis=1, keepdims=True).clip(1e-9))[used].mean(axis=0)
        sizes *= [TREND_SHARE if c.source == f"factor:{TREND}" else 1 for c in self.shared]
        columns = self.panel.within(self._matrix)
        series = (errors + means @ columns)[used]
        self.spells = likeliest(self.spells.follows, series, columns * np.sqrt(sizes)[:, None])
        self._weighted = None

    def _noise_variance(self, gram: Floats, moment: Floats, energy: Floats) -> Floats:
        mean = self.posterior.mean
        left = energy + (mean * ((gram @ mean[..., None])[..., 0] - 2 * moment)).sum(axis=1)
        for k, target in enumerate(self.targets):
            for j, column in enumerate(target.own, len(self.shared)):
                # As in two-stage least squares, the noise that this control explains still counts.
                if column.source == ANSWERED:
                    left[k] += mean[k, j] ** 2 * gram[k, j, j]
        # A few rows can fit well by luck, so a short series is given some of the usual noise.
        spare = (self._rows - self.parameters).clip(min=1)
        usual = np.where(self.counts, 4, 1) / (1 + (spare / 8) ** 3)
        return np.maximum((left.clip(min=0) + usual) / spare, self._least_variance)

    def settle(self) -> None:
        """Bring the coefficients, store levels and residuals into line with the sites."""
        self.posterior.solve_mean(*self._scaled)
        fitted = self.posterior.mean[:, : len(self.shared)] @ self._matrix + self.own_part()
        self.levels = self.panel.store_means(self.response - fitted, self.weights)
        self.eta = fitted + self.panel.on_rows(self.levels)
        self.residuals = self.seen * (self.linked - self.eta)
        if self.counts.any():
            self.residuals[self.counts] = self._count_residuals()[0]
        self.design_effects = self._design_effects(self.response - self.eta)

    def own_part(self) -> Floats:
        """What the targets' own columns add to η."""
        part = np.zeros_like(self.eta)
        for k, target in enumerate(self.targets):
            means = self.posterior.mean[k, len(self.shared) :]
            for column, coefficient in zip(target.own, means, strict=False):
                part[k] += coefficient * column.values
        return part

    def working_response(self, efficient: bool) -> Floats:
        residuals, plain = self.residuals.copy(), ~self.counts
        independent = self.design_effects[0] < INDEPENDENT and not self.spells
        if efficient and plain.any() and independent:
            fitted = self.eta - self.panel.on_rows(self.levels)
            residuals[plain] = efficient_residuals(
                residuals[plain], self.seen[plain], fitted[plain]
            )
        if self.counts.any():
            residuals[self.counts], self.weights[self.counts] = self._count_residuals()
        return self.eta + residuals

    def _count_residuals(self) -> tuple[Floats, Floats]:
        counts = self.counts
        units = self._values[counts]
        ceiling = np.log(units.max(axis=1, keepdims=True) + 1) + 1
        self.eta[counts] = np.minimum(np.maximum(self.eta[counts], self._floor[counts]), ceiling)
        return count_residuals(units, self.seen[counts], np.exp(self.eta[counts]))

    def enter_columns(self) -> None:
        """Give the columns added since the last step their priors."""
        posterior = self.posterior
        width = len(self.shared) + max(len(target.own) for target in self.targets)
        if more := width - self.kinds.shape[1]:
            pad = ((0, 0), (0, more))
            self.kinds = np.pad(self.kinds, pad)
            self.allowed, self.edges = np.pad(self.allowed, pad), np.pad(self.edges, pad)
            posterior.pull = np.pad(posterior.pull, pad)
            posterior.mean = np.pad(posterior.mean, pad)
            posterior.precision = np.pad(posterior.precision, pad, constant_values=PINNED)
        for k, target in enumerate(self.targets):
            columns, first = self.columns(k), self._entered[k]
            if first == len(columns):
                continue
            new = slice(first, len(columns))
            kinds = [self._kind(k, j, columns[j]) for j in range(first, len(columns))]
            allowed = np.array(
                [(c.source, target.name) not in self.forbidden for c in columns[new]]
            )
            share, mean, spread, _ = self.priors.first[:, kinds]
            self.kinds[k, new], self.allowed[k, new] = kinds, allowed
            posterior.precision[k, new] = np.where(
                allowed, 1 / (spread**2 + (share < 1) * mean**2), PINNED
            )
            posterior.pull[k, new] = allowed * (share == 1) * mean / spread**2
            self._entered[k] = len(columns)

    def _kind(self, k: int, j: int, column: Column) -> int:
        """The place of the prior that this coefficient shares with others."""
        place, target = self.priors.place, self.targets[k]
        if k >= self.products:
            if j < self.products:
                return place((k, "price"), draw_prior(self.products))
            return place((k, column.family), target.prior(column))
        if j == k:
            return place(("own", self.panel.categories[k]), PRIORS["own"])
        if j < self.products and not (column.broad or self.panel.same_category[k, j]):
            return place("other category", PRIORS["other category"])
        return place(column.family, target.prior(column))

    def pin(self, which: np.ndarray) -> None:
        """Hold these coefficients at zero from now on."""
        self.allowed &= ~which
        self.posterior.precision[which], self.posterior.pull[which] = PINNED, 0

    def bends(self) -> list[tuple[int, int, int]]:
        """(target, the bend's column, its price's column)."""
        prices = {column.source: j for j, column in enumerate(self.shared[: self.products])}
        return [
            (k, len(self.shared) + j, prices[column.source])
            for k, target in enumerate(self.targets)
            for j, column in enumerate(target.own)
            if column.kind == "bend"
        ]

    def turn_bends(self) -> None:
        """Point each bend toward p or 1/p, whichever it leans to."""
        for k, j, price in self.bends():
            leans = self.posterior.mean[k, j] * self.posterior.mean[k, price] > 0
            column = bend(self.shared[price], "linear" if leans else "inverse")
            self.targets[k].own[j - len(self.shared)] = column

    def _units(self) -> Floats:
        units = np.ones(self.kinds.shape)
        for k, j, price in self.bends():
            slope = self.posterior.mean[k, price]
            units[k, j] = np.copysign(max(abs(slope), 0.01), slope)
        return units

    def _moments(self, response: Floats) -> tuple[Floats, Floats, Floats]:
        """X'WX, X'Wz and z'Wz of each target, with the stores' own levels taken out."""
        shared, width = len(self.shared), self.kinds.shape[1]
        full = np.zeros((len(self.targets), width + 1, width + 1))
        for k, target in enumerate(self.targets):
            weights = self.weights[k]
            own = np.array([*(column.values for column in target.own), response[k]])
            own = self._as_evidence(own, weights)
            if self._weighted is None or not np.array_equal(weights, self._weighted[0]):
                common = self._as_evidence(self._matrix, weights)
                self._weighted = weights.copy(), common, common @ common.T
            places = np.array([*range(shared, shared + len(target.own)), width])
            full[k, :shared, :shared] = self._weighted[2]
            full[k, places, :shared] = across = own @ self._weighted[1].T
            full[k][:shared, places] = across.T
            full[k][places[:, None], places] = own @ own.T
        return full[:, :-1, :-1], full[:, :-1, -1], full[:, -1, -1]

    def _as_evidence(self, values: Floats, weights: Floats) -> Floats:
        """Less the store's mean, weighted and whitened: as plain least squares may take them."""
        values = values - self.panel.on_rows(self.panel.store_means(values, weights))
        values *= np.sqrt(weights)
        return self.spells.whitened(values) * (weights > 0) if self.spells else values

    def _design_effects(self, residuals: Floats) -> Floats:
        """How many rows are worth one independent row, as evidence of a price effect.

        The products share one figure, from their own prices. A mediator's is from all prices.
        """
        count = self.products
        prices = self.spells.whitened(self.panel.within(self._matrix[:count]))
        residuals = self.spells.whitened(self.seen * residuals)
        products = _clustering(self.panel, prices, residuals[:count], self.weights[:count])
        mediators = [
            _clustering(self.panel, prices, own[None], weights[None])
            for own, weights in zip(residuals[count:], self.weights[count:], strict=True)
        ]
        return np.array([products] * count + mediators)


def _clustering(panel: Panel, prices: Floats, residuals: Floats, weights: Floats) -> float:
    """The variance of the slopes on these prices by blocks of time, over the naive one.

    The stores of a chain move their prices together and share their good weeks, and so do
    neighbouring days.
    """
    blocks = min(BLOCKS, len(panel.periods))
    block_of = np.searchsorted(panel.periods, panel.ticks) * blocks // len(panel.periods)
    prices = prices - panel.on_rows(panel.store_means(prices, weights))
    noise = (weights * residuals**2).sum(axis=1) / (weights > 0).sum(axis=1).clip(min=1)
    naive = noise * (weights * prices**2).sum(axis=1)
    moved = naive > 1e-12
    if not moved.any():
        return 1.0
    sums = (weights * prices * residuals)[moved] @ (block_of[:, None] == np.arange(blocks))
    ratios = sums.var(axis=1) * blocks**2 / max(blocks - 1, 1) / naive[moved]
    return max(1.0, float(ratios.mean()))
