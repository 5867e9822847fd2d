"""One zone, ready to solve: its rules as limits, its ladders, and its demand on every rung."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pricerung.arrays import Floats, Ints
from pricerung.demand.model import DemandModel
from pricerung.demand.response import Response, price_shapes
from pricerung.errors import InputError, TooLarge
from pricerung.pricing.chains import add_chained_rungs
from pricerung.pricing.checks import no_costs
from pricerung.pricing.guards import Guard, guards
from pricerung.pricing.ladder import Ladders
from pricerung.pricing.limits import Limits, Total
from pricerung.pricing.options import LadderOptions, OptimizeOptions, Zone
from pricerung.pricing.rules import BaseRule, Lock
from pricerung.pricing.shelf import Shelf
from pricerung.pricing.solver.layout import lay_out, unite
from pricerung.pricing.solver.problem import FORBIDDEN, Problem

MAX_UNITS = 1e18
MAX_LOG_RANGE = 100
MAX_CELLS = 60_000_000  # numbers in one problem's tables; a solve keeps about ten such arrays
NO_COST = "No cost is known for it."


def open_shelf(model: DemandModel, name: str, zone: Zone, options: OptimizeOptions) -> Shelf:
    response = model.response(options.horizon, zone.stores)

    def overridden(values: Floats, given: dict[str, float]) -> Floats:
        return np.array([given.get(p, v) for p, v in zip(response.products, values, strict=True)])

    costs, held = overridden(response.costs, zone.costs), response.held
    if options.needs_costs and np.isnan(costs).all():
        raise no_costs()
    if options.objective == "profit":
        held = held | dict.fromkeys(np.flatnonzero(np.isnan(costs)).tolist(), NO_COST)
    current = overridden(response.current_prices, zone.current_prices)
    response = replace(response, costs=costs, current_prices=current, held=held)
    return Shelf(name, response, options.ladder.unit or model.currency_unit)


def earnings(shelf: Shelf, revenue_weight: float) -> Total:
    """Profit at weight 0, revenue at 1."""
    per_unit = (revenue_weight - 1) * shelf.likely_costs
    return Total(list(range(len(per_unit))), 0.0, "", per_revenue=1.0, per_unit=per_unit)


class Market:
    """`rules` has the shop's own first, then the guards. `limits` refers to them by place."""

    def __init__(
        self,
        shelf: Shelf,
        rules: Sequence[BaseRule],
        ladder: LadderOptions,
        extra_rungs: Floats | None = None,
    ) -> None:
        self.shelf, self.ladder = shelf, ladder
        ladders = Ladders(shelf, ladder)
        guarded = guards(shelf, ladder, ladders.toward_cost())
        self.rules: list[BaseRule | Guard] = [*rules, *guarded]
        by_rule = [*(rule.limits(shelf) for rule in rules), *(guard.limits for guard in guarded)]
        self.limits = Limits.gather(by_rule)

        locks = self.limits.only([r for r, rule in enumerate(rules) if isinstance(rule, Lock)])
        for i, price in locks.bands[["product", "low"]].tolist():
            if not ladders.given[i]:
                ladders.add_exact(i, price)
        ladders.add_edges(self.limits.bands)
        # The hard rules get lists of their own, in case the guards and soft rules cannot hold.
        hard = self.limits.only([r for r, rule in enumerate(rules) if rule.priority is None])
        for limits in (self.limits, hard):
            add_chained_rungs(ladders, limits)
        for i, price in enumerate([] if extra_rungs is None else extra_rungs.tolist()):
            ladders.add_exact(i, price)
        self.prices, self.sizes = ladders.table()

        response = shelf.response
        crosses = np.flatnonzero(response.units_of != response.price_of)
        self.links = crosses[np.argsort(response.units_of[crosses], kind="stable")]
        self._check_size()
        self._check_units()
        self.own, self.effect = self._tabulate(response, self.prices)
        bare = self.unrestricted(self.limits.only([]), earnings(shelf, 1))
        self.fewest, self.most = bare.units_range()
        self._forbid_negative_sales(bare)

    def under(self, response: Response, problem: Problem) -> Problem:
        """One of this market's problems, with another response over the same links."""
        own, effect = self._tabulate(response, problem.prices)
        return replace(problem, own=own, effect=effect)

    def _tabulate(self, response: Response, prices: Floats) -> tuple[Floats, Floats]:
        """A problem's `own` and `effect` at these rungs."""
        shapes = price_shapes(prices)
        coefficients = np.zeros((len(prices), 3))
        is_own = response.units_of == response.price_of
        coefficients[response.units_of[is_own]] = response.coefficients[is_own]
        own = response.level[:, None] + np.einsum("nks,ns->nk", shapes, coefficients)
        linked = shapes[response.price_of[self.links]]
        return own, np.einsum("lks,ls->lk", linked, response.coefficients[self.links])

    def problem(
        self, limits: Limits, objective: Total, wishes: Limits | None = None
    ) -> Problem | None:
        """The problem on the rungs that `limits` allow; None if they allow some product none.

        The objective loses each breach of the bands and gaps of `wishes`, as a share of the price.
        """
        keep = limits.within_bands(self.shelf, self.prices)
        totals = [(r, total) for r, total in limits.totals if self._may_break(total, keep)]
        return self.unrestricted(replace(limits, totals=totals), objective, wishes).restricted(keep)

    def unrestricted(
        self, limits: Limits, objective: Total, wishes: Limits | None = None
    ) -> Problem:
        """The problem on whole ladders: a row for each total, a table for each gap, no bands."""
        shelf, response, n = self.shelf, self.shelf.response, len(self.prices)
        wishes = wishes or limits.only([])
        totals = [total for _, total in limits.totals]
        weights, directs = zip(
            *(t.tabulate(shelf, self.prices) for t in [objective, *totals]), strict=True
        )
        weight, direct = np.zeros((2, *self.prices.shape))
        weight[objective.products], direct[objective.products] = weights[0], directs[0]
        wished = wishes.bands.product
        np.subtract.at(
            direct, wished, wishes.band_excess(shelf, self.prices) / shelf.current[wished, None]
        )

        gaps = (limits + wishes).gaps
        pairs, pair = unite(np.stack([gaps.product, gaps.other], axis=1), n)
        breach = wishes.gap_excess(self.prices) / shelf.current[wishes.gaps.product, None, None]
        values = np.concatenate([FORBIDDEN * (limits.gap_excess(self.prices) > 0), -breach])
        values = np.where((gaps.product < gaps.other)[:, None, None], values, values.swapaxes(1, 2))
        tables = np.zeros((len(pairs), *values.shape[1:]))
        np.add.at(tables, pair, values)

        rows = [(np.arange(n), True)]
        rows += [
            (np.array(t.products, int), bool(w.any()))
            for t, w in zip(totals, weights[1:], strict=True)
        ]
        links = response.units_of[self.links], response.price_of[self.links]
        return Problem(
            layout=lay_out(response.log_link, *links, rows, pairs),
            prices=self.prices,
            sizes=self.sizes,
            weight=np.concatenate([weight, *weights[1:]]),
            direct=np.concatenate([direct, *directs[1:]]),
            least=np.array([0.0, *(total.threshold(shelf) for total in totals)]),
            tables=np.maximum(tables, FORBIDDEN),
            doubt=np.ones(self.prices.shape),
            own=self.own,
            effect=self.effect,
        )

    def _may_break(self, total: Total, keep: np.ndarray) -> bool:
        """Whether the total needs a row. Clears from `keep` the rungs that surely break it."""
        products, least = total.products, total.threshold(self.shelf)
        weight, direct = total.tabulate(self.shelf, self.prices)
        ends = np.stack([self.fewest[products], self.most[products]]) * weight + direct
        best = ends.max(axis=0)
        keep[products] &= best - best.max(axis=1, keepdims=True) + best.max(axis=1).sum() >= least
        return bool(np.where(keep[products], ends.min(axis=0), np.inf).min(axis=1).sum() < least)

    def _forbid_negative_sales(self, bare: Problem) -> None:
        """Where not even its own best rung gives a product sales, they may at least not fall."""
        at_risk: Ints = np.flatnonzero(self.fewest.min(axis=1) < 0)
        today = bare.cross_effects(bare.nearest(self.shelf.current))
        hopeless = bare.own.max(axis=1) + today < 0
        hopeless[list(self.shelf.response.held)] = True
        least = np.where(hopeless, np.minimum(self.shelf.current_units, 0), 0)
        totals = [Total([i], least[i], "units", per_unit=1.0) for i in at_risk.tolist()]
        self.limits.totals.extend((len(self.rules), total) for total in totals)
        self.rules.append(
            Guard("the ban on prices at which the model expects negative sales", None, [])
        )

    def _check_units(self) -> None:
        """Refuses a model that leaves all sense between current prices and the ladders."""
        response = self.shelf.response
        own, effect = self._tabulate(response, np.column_stack([self.prices, self.shelf.current]))
        units_of = response.units_of[self.links]
        low, high = (
            end(own, 1) + np.bincount(units_of, end(effect, 1), len(own))
            for end in (np.min, np.max)
        )
        curved = (high < np.log(MAX_UNITS)) & (high - low < MAX_LOG_RANGE)
        sane = np.where(response.log_link, curved, np.maximum(-low, high) < MAX_UNITS)
        if not sane.all():
            raise InputError(
                f"The model gives {response.products[sane.argmin()]!r} impossibly large or small "
                "sales at some prices on the ladders.",
                "Narrow the ladders, or check its equation and the current prices.",
            )

    def _check_size(self) -> None:
        (n, width), limits = self.prices.shape, self.limits
        terms = n + sum(len(total.products) for _, total in limits.totals)
        cells = width * (
            terms * (1 + len(self.links) / n) + len(limits.bands) + len(limits.gaps) * width
        )
        if cells > MAX_CELLS:
            raise TooLarge(
                f"The ladders and rules need tables of {cells:,.0f} numbers; the limit is "
                f"{MAX_CELLS:,}.",
                "Use fewer rungs or rules, or price some categories apart.",
            )
