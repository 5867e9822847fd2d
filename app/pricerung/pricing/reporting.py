"""From each zone's prices to one price list."""

from dataclasses import dataclass, field

import numpy as np

from pricerung.arrays import Floats
from pricerung.demand.model import DemandModel
from pricerung.pricing.checks import zones_of
from pricerung.pricing.guards import Guard
from pricerung.pricing.market import Market, earnings
from pricerung.pricing.obstacles import find_breaches, find_obstacles
from pricerung.pricing.options import OptimizeOptions, Zone
from pricerung.pricing.price_list import (
    Certificate,
    Forecast,
    FrontierPoint,
    PriceLine,
    PriceList,
    RuleOutcome,
    Step,
)
from pricerung.pricing.reasons import Explainer
from pricerung.pricing.shelf import name_some
from pricerung.pricing.uncertainty import drawn_gains, profit_and_revenue

ROUNDING = 2e-9
MOST_OPTIMISM = 2.0


@dataclass
class Proof:
    """What the solvers found, in one zone or over all."""

    upper_bound: float
    sdp_bound: float | None
    prices_from: str
    bound_from: str
    steps: list[Step]

    @staticmethod
    def joined(proofs: list["Proof"]) -> "Proof":
        sdp = [proof.sdp_bound for proof in proofs if proof.sdp_bound is not None]
        return Proof(
            upper_bound=sum(proof.upper_bound for proof in proofs),
            sdp_bound=sum(sdp) if len(sdp) == len(proofs) else None,
            prices_from=", ".join(dict.fromkeys(proof.prices_from for proof in proofs)),
            bound_from=", ".join(dict.fromkeys(proof.bound_from for proof in proofs)),
            steps=[step for proof in proofs for step in proof.steps],
        )


@dataclass
class Report:
    """Gathers the zones one by one. Pairs of figures are (profit, revenue)."""

    model: DemandModel
    options: OptimizeOptions
    lines: list[PriceLine] = field(default_factory=list)
    rules: list[RuleOutcome] = field(default_factory=list)
    broken_hard_rules: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    current: list[Floats] = field(default_factory=list)
    fitted: list[Floats] = field(default_factory=list)
    gains: list[Floats] = field(default_factory=list)

    @property
    def changes(self) -> int:
        return sum(abs(line.change) > 1e-9 for line in self.lines)

    def add_zone(self, market: Market, prices: Floats, overrides: dict[int, str | None]) -> None:
        shelf = market.shelf
        objective = earnings(shelf, self.options.measure)
        obstacles = find_obstacles(market, objective, prices)
        explainer = Explainer(market, objective, self.options.objective, prices, obstacles)
        self.lines += explainer.lines(overrides)
        self.current.append(profit_and_revenue(shelf, shelf.current)(shelf.response))
        self.fitted.append(profit_and_revenue(shelf, prices)(shelf.response))
        self.gains.append(drawn_gains(shelf, prices, self.options.seed))

        breaches = find_breaches(market, market.limits, prices)
        where = self._where(shelf.zone)
        for index in sorted(obstacles.binding | breaches.keys()):
            rule = market.rules[index]
            by, detail = breaches.get(index, (None, None))
            if isinstance(rule, Guard):
                self.warnings += [f"Prices{where} go past {rule}: {detail}."] if detail else []
                continue
            hard = rule.priority is None
            self.rules.append(
                RuleOutcome(
                    index=index,
                    zone=shelf.zone,
                    rule=str(rule),
                    hard=hard,
                    status="broken" if detail else "binding",
                    broken_by=by,
                    detail=detail,
                )
            )
            if detail and hard:
                self.broken_hard_rules.append(f"The rule '{rule}' is broken{where}: {detail}.")

    def price_list(
        self, proof: Proof, optimism: Floats, frontier: list[FrontierPoint]
    ) -> PriceList:
        options, dates = self.options, self.model.horizon_dates(self.options.horizon)
        dated = self.model.timeline is not None or options.horizon.start is not None
        zones = zones_of(self.model, options)
        has_costs = any(line.cost is not None for line in self.lines)
        return PriceList(
            objective=options.objective,
            effective_date=dates[0] if dated else None,
            periods=options.horizon.periods or len(dates),
            currency_unit=options.ladder.unit or self.model.currency_unit,
            prices=self.lines,
            changes=self.changes,
            profit=self._forecast(0, optimism[0]) if has_costs else None,
            revenue=self._forecast(1, optimism[1]),
            certificate=self._certificate(proof),
            rules=self.rules,
            rules_checked=sum(len(zone.rules) for zone in zones.values()),
            broken_hard_rules=self.broken_hard_rules,
            frontier=frontier,
            warnings=[
                *self.warnings,
                *self._soft_breaches(),
                *self._cautions(has_costs),
                *self._stores_left_out(zones),
                *self._uneven_stores(zones),
            ],
        )

    def _forecast(self, measure: int, optimism: float) -> Forecast:
        current = np.sum(self.current, axis=0)[measure]
        gains = np.sum(self.gains, axis=0)[:, measure]
        if len(gains):
            # Only a change can be overrated, and only by so many of its standard errors.
            most = MOST_OPTIMISM * np.sqrt(self.changes) * gains.std()
            optimism = float(np.clip(optimism, -most, most))
        uplift = np.sum(self.fitted, axis=0)[measure] - current - optimism
        interval = None
        if len(gains):
            low, high = uplift + np.quantile(gains - np.median(gains), [0.05, 0.95])
            interval = low, high
        return Forecast(
            current=current,
            expected=current + uplift,
            uplift=uplift,
            uplift_interval=interval,
            optimism=optimism,
        )

    def _certificate(self, proof: Proof) -> Certificate:
        current, value = (
            np.sum(part, axis=0)[self.options.measure] for part in (self.current, self.fitted)
        )
        noise = ROUNDING * np.abs(self.fitted)[:, self.options.measure].sum()

        def snapped(bound: float) -> float:
            return value if abs(bound - value) <= noise else bound

        bound = snapped(proof.upper_bound)
        gain = value - current if value - current > noise else abs(value)
        if bound < value:
            self.warnings.append(
                "The bound does not cover these prices: they are off the ladders or break a rule."
            )
        return Certificate(
            objective=value,
            current=current,
            upper_bound=bound,
            sdp_bound=None if proof.sdp_bound is None else max(snapped(proof.sdp_bound), bound),
            gap=max(bound - value, 0) / (gain or abs(bound) or 1.0),
            prices_from=proof.prices_from,
            bound_from=proof.bound_from,
            steps=proof.steps,
        )

    def _soft_breaches(self) -> list[str]:
        broken = [rule for rule in self.rules if rule.detail and not rule.hard]
        sentences = [
            f"The soft rule '{x.rule}' is broken{self._where(x.zone)}: {x.detail}."
            for x in broken[:5]
        ]
        if len(broken) > 5:
            sentences.append(f"{len(broken) - 5:,} more are listed under `rules`.")
        return sentences

    def _stores_left_out(self, zones: dict[str, Zone]) -> list[str]:
        priced = {store for zone in zones.values() for store in zone.stores}
        left_out = [store for store in self.model.stores if store not in priced]
        return [f"These stores are in no zone: {name_some(left_out)}."] if left_out else []

    def _uneven_stores(self, zones: dict[str, Zone]) -> list[str]:
        """A zone has one current price, which not every store of it need charge today."""
        shelves = {product.product: product.stores for product in self.model.products}
        differs = [
            shelves[line.product][store].price != line.current_price
            for line in self.lines
            if line.product not in zones[line.zone].current_prices
            for store in zones[line.zone].stores
            if store in shelves[line.product]
        ]
        if not any(differs):
            return []
        return [
            f"{sum(differs):,} of {len(differs):,} store prices differ from their zone's current "
            "price. There, a line that keeps its price is still a change, and a rollback restores "
            "the zone's price and not the store's. Give `zones` of stores that charge alike."
        ]

    def _where(self, zone: str) -> str:
        return f" in zone {zone}" if self.options.zones else ""

    def _cautions(self, has_costs: bool) -> list[str]:
        lines = self.lines
        affected = {
            "No cost is known for {}. Total profit takes the usual margin of their category.": [
                x for x in lines if has_costs and x.cost is None
            ],
            "These prices are below cost: {}.": [x for x in lines if x.price < (x.cost or 0)],
            "These prices are outside those seen, where the model is a guess: {}.": [
                x for x in lines if x.outside_seen
            ],
            "The model expects negative sales of {}; check the horizon's factors and the current "
            "prices.": [x for x in lines if min(x.expected_units, x.current_units) < -1e-6],
        }
        return [
            words.format(name_some(dict.fromkeys(line.product for line in found)))
            for words, found in affected.items()
            if found
        ]
