"""What the templates and charts draw, shaped from a history, a model or a price list."""

from typing import Any

import polars as pl

from pricerung.console import tables, wording
from pricerung.demand.document import Product
from pricerung.demand.elasticities import Elasticities, Elasticity
from pricerung.demand.graph import Edge, Node
from pricerung.demand.model import DemandModel
from pricerung.errors import InputError
from pricerung.pricing.options import OptimizeOptions
from pricerung.pricing.price_list import Forecast, PriceList
from pricerung.sales.history import Sales
from pricerung.sales.report import QualityReport

_MOST_BARS = 8


def history(sales: Sales, product: str) -> dict[str, list]:
    """One product by period: mean prices and total units over the stores."""
    rows = sales.table.filter(product=product).group_by("date")
    series = rows.agg(pl.col("price", "regular_price").mean(), pl.col("units").sum())
    return series.sort("date").to_dict(as_series=False)


class ModelView:
    """What `static/model.js` draws, but the curves: of the whole model, or around one product."""

    def __init__(self, model: DemandModel, elasticities: Elasticities) -> None:
        self._model, self._items = model, elasticities.items
        self._graph, self._formulas = model.graph(), model.formulas()
        # Rivals mostly share a category, so this order keeps the graph's lines short.
        in_order = sorted(model.products, key=lambda product: product.category or "")
        self._place = {product.product: number for number, product in enumerate(in_order)}
        self._products = {product.product: product for product in in_order if product.listed}
        self.names = list(self._products)

    def heading(self) -> dict[str, Any]:
        horizon = wording.span(len(self._model.horizon_dates()), self._model.timeline)
        return {"horizon": horizon, "names": self.names}

    def whole(self) -> dict[str, Any]:
        return self._part(self.names, self._graph.nodes, self._graph.edges, self._items)

    def around(self, name: str) -> dict[str, Any]:
        """Enough for any neighbourhood of the product that the script may choose to show."""
        if name not in self._products:
            raise InputError(f"The model has no product {name!r} on sale.")
        at, ends = self.names.index(name), {f"price:{name}", f"units:{name}"}
        near = set(self.names[max(0, at - 2) : at + 6])
        for item in self._items:
            if name in (item.product, item.price_of):
                near |= {item.product, item.price_of}
        edges = [
            edge
            for edge in self._graph.edges
            if edge.source in ends or edge.target in ends or edge.target.startswith("factor:")
        ]
        ends |= {end for edge in edges for end in (edge.source, edge.target)}
        nodes = [node for node in self._graph.nodes if node.id in ends]
        items = [item for item in self._items if item.product in near and item.price_of in near]
        return self._part([name], nodes, edges, items)

    def _part(
        self, names: list[str], nodes: list[Node], edges: list[Edge], items: list[Elasticity]
    ) -> dict[str, Any]:
        own = {item.product: item for item in items if item.product == item.price_of}
        strength = {(f"price:{e.price_of}", f"units:{e.product}"): abs(e.elasticity) for e in items}
        upstream: dict[str, list[str]] = {}
        for edge in edges:
            if edge.source in self._formulas:
                upstream.setdefault(edge.target, []).append(edge.source)

        def describe(name: str) -> dict[str, Any]:
            product, target = self._products[name], f"units:{name}"
            return {
                "name": name,
                "facts": _product_facts(product, own[name], self._model.currency_unit),
                "note": _product_note(product),
                "formulas": [self._formulas[node] for node in [target, *upstream.get(target, [])]],
            }

        return {
            "products": [describe(name) for name in names],
            "nodes": [
                {
                    **dict(n),
                    "label": n.name if n.kind in ("price", "units") else wording.factor(n.name),
                }
                for n in sorted(
                    nodes, key=lambda node: self._place.get(node.name, len(self._place))
                )
            ],
            "edges": [
                {**dict(edge), "strength": round(strength.get((edge.source, edge.target), 0), 2)}
                for edge in edges
            ],
            "elasticities": [
                {
                    "product": item.product,
                    "price_of": item.price_of,
                    "value": round(item.elasticity, 3),
                    "text": wording.signed(item.elasticity, 1 if abs(item.elasticity) >= 1 else 2),
                    "interval": _interval(item),
                }
                for item in items
            ],
        }


def _interval(item: Elasticity) -> str:
    if not item.measured:
        return "not measured, as the price never moved"
    return f"{wording.signed(item.low, 2)} to {wording.signed(item.high, 2)}"


def _product_note(product: Product) -> str:
    if product.held:
        return f"Its price is held. {product.held}"
    return f"Its price moves only a little. {product.cautious.reason}" if product.cautious else ""


def _product_facts(product: Product, own: Elasticity, unit: float) -> str:
    facts = [f"Price {wording.price(product.price, unit)}"]
    if product.cost is not None:
        facts.append(f"cost {wording.cost(product.cost, unit)}")
    interval = f" ({_interval(own)})" if own.low < own.high or not own.measured else ""
    return " · ".join([*facts, f"own elasticity {wording.signed(own.elasticity, 2)}{interval}"])


def price_list_view(
    price_list: PriceList,
    options: OptimizeOptions,
    report: QualityReport | None,
    can_override: bool,
) -> dict[str, Any]:
    """`report` is that of the sales behind the list; an imported model has none."""
    names = {p.product: p.name for p in report.evidence if p.name} if report else {}
    lines, forecast = price_list.prices, wording.aim(price_list)
    return {
        "list": price_list,
        "forecast": forecast,
        "horizon": wording.horizon(price_list, report),
        "scale": _interval_scale(forecast),
        "rises": sum(line.change > 0 for line in lines),
        "zoned": len({line.zone for line in lines}) > 1,
        "filters": tables.price_filters(price_list),
        "gains": [(names.get(product, product), gain) for product, gain in _gains(price_list)],
        "settings": wording.settings(options),
        "rules": wording.rule_outcomes(price_list),
        "table": tables.prices(price_list, names, can_override),
    }


def _interval_scale(forecast: Forecast) -> dict[str, float] | None:
    """Where no gain, the forecast and the ends of its interval lie on a line from 0 to 100."""
    if not forecast.uplift_interval or forecast.uplift_interval[0] == forecast.uplift_interval[1]:
        return None
    low, high = forecast.uplift_interval
    marks = {"zero": 0, "low": low, "expected": forecast.uplift, "high": high}
    least, most = min(marks.values()), max(marks.values())
    return {name: round(2 + 90 * (x - least) / (most - least), 1) for name, x in marks.items()}


def _gains(price_list: PriceList) -> list[tuple[str, float]]:
    """The products that add or cost most, over all zones, and the rest as one."""
    gains: dict[str, float] = {}
    for line in price_list.prices:
        if line.change:
            gains[line.product] = gains.get(line.product, 0) + line.gain
    ranked = sorted(gains.items(), key=lambda pair: -abs(pair[1]))
    top, rest = ranked[:_MOST_BARS], [gain for _, gain in ranked[_MOST_BARS:]]
    top.sort(key=lambda pair: -pair[1])
    return top + ([(wording.count(len(rest), "other"), sum(rest))] if rest else [])
