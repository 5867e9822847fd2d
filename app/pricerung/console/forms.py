"""What the forms offer, taken from the API's own option models."""

from typing import Any

from pydantic import TypeAdapter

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
    has_costs = shop is None or any(product.cost is not None for product in products)
    objective = options.get("objective", "profit" if has_costs else "revenue")
    chosen = OptimizeOptions.parse(options).model_dump(mode="json", exclude_defaults=True)
    return {
        "options": chosen | {"objective": objective},
        "rule_schema": _RULE_SCHEMA,
        "products": [product.product for product in products],
        "categories": sorted({product.category for product in products if product.category}),
        "stores": shop.stores if shop else [],
    }


def repeatable(options: dict[str, Any]) -> dict[str, Any]:
    """A price list's options without those that were true only on its day."""
    return options | {
        "current_prices": {},
        "horizon": {"periods": options["horizon"]["periods"]},
        "rules": [rule for rule in options["rules"] if rule["type"] != "max_drift"],
    }
