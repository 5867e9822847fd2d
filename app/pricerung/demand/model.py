"""The demand model: a document of structural equations that answers questions."""

import datetime
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pricerung.demand import zones
from pricerung.demand.document import Discovery, Document
from pricerung.demand.elasticities import Curve, Elasticities, curves, elasticities
from pricerung.demand.forecasts import Forecasts, forecast
from pricerung.demand.graph import DemandGraph, demand_graph, formula
from pricerung.demand.options import ForecastRequest, Horizon
from pricerung.demand.response import Response
from pricerung.errors import InputError
from pricerung.options import Result

HorizonLike = Horizon | Mapping[str, Any] | None


class Summary(Result):
    products: int
    stores: int
    edges: int
    links: dict[str, int]
    """How many products have each link."""
    discovery: list[Discovery]
    """The search used for each group of products, and what it proved."""
    roles: dict[str, str]
    """Each factor's role: outside, mediator, result or unused."""
    held: dict[str, str]
    """The products whose price will not be moved, and why."""
    cautious: dict[str, str]
    """The products whose price will be moved only a little, and why."""
    tied: list[list[str]]
    wape: float | None
    """The backtest's error, as a share of units sold."""
    naive_wape: float | None
    warnings: list[str]


class DemandModel(Document):
    """Structural equations of demand. Only `products` and `equations` are needed to import one."""

    def response(
        self, horizon: HorizonLike = None, stores: Sequence[str] | None = None
    ) -> Response:
        """How the listed products of these stores (default: all) answer to one price list."""
        zone = list(dict.fromkeys(self.stores if stores is None else stores))
        return zones.zone_response(self, _horizon(horizon), zone)

    def check(self, horizon: HorizonLike = None, stores: Sequence[str] = ()) -> None:
        """Quickly refuse the unknown stores, factors and dates that `response` would."""
        zones.check_stores(self, stores)
        zones.horizon_ticks(self, _horizon(horizon))
        zones.horizon_factors(self, _horizon(horizon))

    def horizon_dates(self, horizon: HorizonLike = None) -> list[datetime.date | int]:
        return zones.horizon_dates(self, _horizon(horizon))

    def forecast(self, records: Any) -> Forecasts:
        """Units for records of date, product, price, store and factors: a list or a frame."""
        if hasattr(records, "to_dicts"):
            records = records.to_dicts()
        elif hasattr(records, "to_dict"):
            records = records.to_dict("records")
        return forecast(self, ForecastRequest.parse({"records": records}).records)

    def elasticities(self, horizon: HorizonLike = None) -> Elasticities:
        return elasticities(self.response(horizon))

    def curve(self, product: str) -> Curve:
        return self.curves([product])[0]

    def curves(self, products: Sequence[str]) -> list[Curve]:
        """Units and profit over each product's own prices seen."""
        for name in sorted(set(products) - {p.product for p in self.products if p.listed}):
            raise InputError(f"The model has no listed product {name!r}.")
        return curves(zones.zone_response(self, Horizon(), self.stores, set(products)), products)

    def graph(self) -> DemandGraph:
        return demand_graph(self)

    def formulas(self) -> dict[str, str]:
        """Each equation as people write it, by target."""
        return {equation.target: formula(equation) for equation in self.equations}

    def summary(self) -> Summary:
        listed = [product for product in self.products if product.listed]
        return Summary(
            products=len(listed),
            stores=len(self.stores),
            edges=sum(len({term.source for term in eq.terms}) for eq in self.equations),
            links=Counter(eq.link for eq in self.equations if eq.target.startswith("units:")),
            discovery=self.discovery,
            roles={factor.name: factor.role for factor in self.factors},
            held={p.product: p.held for p in listed if p.held},
            cautious={p.product: p.cautious.reason for p in listed if p.cautious},
            tied=self.tied,
            wape=self.backtest and self.backtest.wape,
            naive_wape=self.backtest and self.backtest.naive_wape,
            warnings=self.warnings,
        )


def _horizon(horizon: HorizonLike) -> Horizon:
    return horizon if isinstance(horizon, Horizon) else Horizon.parse(horizon or {})
