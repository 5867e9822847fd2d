"""What the forms offer, taken from the API's own option models."""

from typing import Any

from pydantic import TypeAdapter

from pricerung.console import wording
from pricerung.demand.document import MADE_FROM_PROMOTIONS
from pricerung.demand.model import DemandModel
from pricerung.pricing.options import OptimizeOptions
from pricerung.pricing.rules import Rule
from pricerung.sales.options import Columns
from pricerung.sales.report import QualityReport

# Each role of a column mapping, and whether several columns can have it.
COLUMN_ROLES = {
    role: schema.get("anyOf", [schema])[0].get("type") == "array"
    for role, schema in Columns.model_json_schema()["properties"].items()
}
_RULE_SCHEMA = TypeAdapter(Rule).json_schema()


def options_editor(
    options: dict[str, Any], shop: DemandModel | QualityReport | None
) -> dict[str, Any]:
    """What `static/rules.js` builds its form from: the options set, and names to suggest."""
    every = shop.products if isinstance(shop, DemandModel) else shop.evidence if shop else []
    products = [product for product in every if product.listed]
    costs = {p.product: wording.cost(p.cost, 0.01) for p in products if p.cost is not None}
    objective = options.get("objective", "profit" if costs or not shop else "revenue")
    chosen = OptimizeOptions.parse(options).model_dump(mode="json", exclude_defaults=True)
    calendar = shop.timeline if isinstance(shop, DemandModel) else shop
    return {
        "options": chosen | {"objective": objective},
        "rule_schema": _RULE_SCHEMA,
        "numbered": bool(calendar and calendar.period == "number"),
        "costs": costs,
        "promotions": [
            {"name": factor.name, "per_product": factor.per_product}
            for factor in (shop.factors if shop else [])
            if factor.promotion and factor.name not in MADE_FROM_PROMOTIONS
        ],
        "names": {
            "products": [product.product for product in products],
            "categories": sorted({product.category for product in products if product.category}),
            "stores": sorted(shop.stores, key=_numbers_in_order) if shop else [],
        },
    }


def _numbers_in_order(name: str) -> str:
    return name.zfill(20) if name.isdigit() else name


def repeatable(
    options: dict[str, Any], then: QualityReport | None, now: QualityReport | None
) -> dict[str, Any]:
    """A price list's options without those that were true only on its day.

    A typed cost was news that the sales `then` lacked. It lasts until they give a new one.
    """
    old, new = (
        {p.product: p.cost for p in sales.evidence} if sales else {} for sales in (then, now)
    )
    costed = {name for name, cost in new.items() if cost not in (None, old.get(name))}

    def lasting(scope: dict[str, Any]) -> dict[str, Any]:
        return scope | {
            "current_prices": {},
            "costs": {name: cost for name, cost in scope["costs"].items() if name not in costed},
            "rules": [rule for rule in scope["rules"] if rule["type"] != "max_drift"],
        }

    zones = {name: z if isinstance(z, list) else lasting(z) for name, z in options["zones"].items()}
    return lasting(options) | {
        "zones": zones,
        "horizon": {"periods": options["horizon"]["periods"]},
    }
