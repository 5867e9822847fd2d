"""What a document says of each product: its shelf, and how far its price may move."""

from itertools import compress

from pricerung.demand import evidence
from pricerung.demand.backtest import Backtest, ProductErrors, pooled
from pricerung.demand.document import Caution, Product, Shelf
from pricerung.demand.merging import GUEST
from pricerung.demand.panel import Panel
from pricerung.demand.regression import Regression
from pricerung.demand.zones import zone_shelf
from pricerung.sales.history import Sales


def unproven_categories(panel: Panel, backtest: Backtest | None) -> set[str | None]:
    """The categories whose forecasts have not beaten a naive one."""
    category_of = dict(zip(panel.products, panel.categories, strict=True))
    errors: dict[str | None, list[ProductErrors]] = {
        category: [] for category in compress(panel.categories, ~panel.guests)
    }
    for found in backtest.products if backtest else []:
        errors[category_of[found.product]].append(found)
    return {category for category, its in errors.items() if not pooled(its, [], []).beats_naive}


def describe_products(sales: Sales, fit: Regression, unproven: set[str | None]) -> list[Product]:
    panel = fit.panel
    lacking = {e.product: e.reason for e in sales.report.evidence if not e.enough_evidence}
    lacking |= dict.fromkeys(compress(panel.products, panel.guests), GUEST)
    shelves = sales.shelf.rows_by_key("product", named=True)
    untested = Caution(
        max_change=evidence.CAUTIOUS_CHANGE,
        reason="The model has not beaten a naive forecast on periods that it had not seen.",
    )
    products = []
    for name, category, (held, caution) in zip(
        panel.products, panel.categories, evidence.weigh(fit), strict=True
    ):
        rows = [row for row in shelves[name] if row["listed"]] or shelves[name]
        stores = {
            row["store"]: Shelf(
                price=row["current_price"], cost=row["cost"], units=max(row["units"], 0)
            )
            for row in rows
        }
        shelf, held = zone_shelf(list(stores.values())), lacking.get(name) or held
        products.append(
            Product(
                product=name,
                price=shelf.price,
                cost=shelf.cost,
                category=category,
                lowest_seen=min(row["lowest_seen"] for row in shelves[name]),
                highest_seen=max(row["highest_seen"] for row in shelves[name]),
                listed=rows[0]["listed"],
                held=held,
                cautious=None if held else untested if category in unproven else caution,
                stores=stores if len(sales.report.stores) > 1 else {},
            )
        )
    return products


def caveats(
    group: str, products: list[Product], backtest: Backtest | None, unproven: set[str | None]
) -> list[str]:
    if all(product.held for product in products):
        where = "a group of products" if group.startswith("the group") else group
        return [f"Not enough evidence to move any price of {where}."]
    if backtest is None:
        return [f"The history of {group} is too short for a backtest."]
    return sorted(
        f"The model of {category or group} did not beat a naive forecast, so prices move by at "
        f"most {evidence.CAUTIOUS_CHANGE:.0%}."
        for category in unproven
    )
