"""The long tables, as cells of ready text that `static/table.js` sorts, filters and pages."""

from collections import defaultdict
from typing import Any

from pricerung.console import wording
from pricerung.pricing.price_list import PriceLine, PriceList
from pricerung.sales.report import QualityReport

Cell = dict[str, Any]
Table = dict[str, Any]


def _text(text: str | None) -> Cell:
    return {"text": text or ""}


def _product(code: str, name: str | None) -> Cell:
    return {"text": code, "note": name} if name and name != code else _text(code)


def _amount(value: float | None, plus: bool = False, beside: float = 0) -> Cell:
    return {"text": wording.amount(value, plus, beside), "value": value}


def _price(value: float | None, unit: float) -> Cell:
    return {"text": wording.price(value, unit), "value": value}


def _cost(value: float | None, unit: float) -> Cell:
    return {"text": wording.cost(value, unit), "value": value}


def _change(share: float | None) -> Cell:
    if not share:
        return {"text": wording.MISSING, "value": share}
    badge, arrow = ("up", "▲") if share > 0 else ("down", "▼")
    return {"text": f"{arrow} {wording.percent(abs(share))}", "value": share, "badge": badge}


def _table(
    columns: dict[str, str], rows: list[tuple[dict[str, Cell], list[str]]], sorted_by: str
) -> Table:
    """`columns` maps labels to styles. A row is its cells by label, and its tags to filter by."""
    return {
        "columns": [{"label": label, "style": style} for label, style in columns.items()],
        "rows": [{"cells": [cells[c] for c in columns], "tags": tags} for cells, tags in rows],
        "sorted_by": list(columns).index(sorted_by),
    }


def _name_columns(lines: list[PriceLine]) -> dict[str, str]:
    return {"Product": ""} | ({"Zone": ""} if len({line.zone for line in lines}) > 1 else {})


def _tags(line: PriceLine) -> list[str]:
    states = {
        "changed": line.change != 0,
        "up": line.change > 0,
        "down": line.change < 0,
        "held": line.held,
        "overridden": line.overridden,
    }
    groups = [f"zone:{line.zone}", f"category:{line.category}"]
    return groups + [state for state, holds in states.items() if holds]


def price_filters(price_list: PriceList) -> list[tuple[str, list[tuple[str, str]]]]:
    """Each filter's label, and its choices as (tag, words)."""
    states = {"": "All prices", "changed": "Changed", "up": "Up", "down": "Down"}
    filters = [("Show", [*states.items(), ("held", "Held"), ("overridden", "Overridden")])]
    for field, everything in (("zone", "All zones"), ("category", "All categories")):
        names = sorted({getattr(line, field) for line in price_list.prices} - {None})
        if len(names) > 1:
            choices = [(f"{field}:{name}", name) for name in names]
            filters.append((field.capitalize(), [("", everything), *choices]))
    return filters


def prices(price_list: PriceList, names: dict[str, str], can_override: bool) -> Table:
    unit, largest = price_list.currency_unit, wording.largest_gain(price_list)

    def cells(line: PriceLine) -> dict[str, Cell]:
        margin = None if line.cost is None else 1 - line.cost / line.price
        facts = f"Now {wording.price(line.current_price, unit)}"
        facts += f", at a cost of {wording.cost(line.cost, unit)}" * (line.cost is not None)
        values = {"product": line.product, "zone": line.zone, "price": line.price, "facts": facts}
        override: Cell = {"text": "Override", "opens": "override", "values": values}
        return {
            "Product": _product(line.product, names.get(line.product)),
            "Zone": _text(line.zone),
            "Now": _price(line.current_price, unit),
            "New": _price(line.price, unit),
            "Change": _change(line.change),
            "Margin": {"text": wording.percent(margin), "value": margin},
            "Gain": _amount(line.gain if line.change else None, plus=True, beside=largest),
            "Reason": _text(line.reason),
            "": override | {"undo": True} if line.overridden else override,
        }

    columns = _name_columns(price_list.prices)
    columns |= {"Now": "figure soft", "New": "figure strong", "Change": "figure"}
    columns |= {"Margin": "figure"} if price_list.profit else {}
    columns |= {"Gain": "figure", "Reason": "words"} | ({"": "figure"} if can_override else {})
    return _table(columns, [(cells(line), _tags(line)) for line in price_list.prices], "Gain")


def comparison(first: PriceList, second: PriceList, zones: list[tuple[str, str]]) -> Table:
    """A row for each product and pair of `zones`, which are those that share a store.

    An empty name stands for a list that does not price the other zone's stores.
    """
    a, b = _by_zone(first), _by_zone(second)
    unit, rows = first.currency_unit, []
    for zone_a, zone_b in zones:
        for product, line in (b[zone_b] | a[zone_a]).items():
            in_a, in_b = a[zone_a].get(product), b[zone_b].get(product)
            price_a, price_b = (side.price if side else None for side in (in_a, in_b))
            cells = {
                "Product": _text(product),
                "Zone": _text(" / ".join(dict.fromkeys(filter(None, (zone_a, zone_b))))),
                "Now": _price(line.current_price, unit),
                "List A": _price(price_a, unit),
                "List B": _price(price_b, unit),
                "B against A": _change(price_b / price_a - 1 if price_a and price_b else None),
                "Reason in B": _text(in_b.reason if in_b else "Not in list B."),
            }
            rows.append((cells, ["differs"] * (price_a != price_b)))
    columns = _name_columns(first.prices + second.prices) | {"Now": "figure soft"}
    columns |= {"List A": "figure strong", "List B": "figure strong", "B against A": "figure"}
    return _table(columns | {"Reason in B": "words"}, rows, "Product")


def _by_zone(price_list: PriceList) -> dict[str, dict[str, PriceLine]]:
    lines: dict[str, dict[str, PriceLine]] = defaultdict(dict)
    for line in price_list.prices:
        lines[line.zone][line.product] = line
    return lines


def evidence(report: QualityReport) -> Table:
    unit, rows = report.currency_unit, []
    for product in report.evidence:
        seen = (wording.price(end, unit) for end in (product.lowest_seen, product.highest_seen))
        cells = {
            "Product": _product(product.product, product.name),
            "Price": _price(product.current_price, unit),
            "Cost": _cost(product.cost, unit),
            "Regular prices seen": {"text": " – ".join(seen), "value": product.lowest_seen},
            "Price changes": _amount(product.price_changes),
            "Units": _amount(product.units),
            "Evidence": _text(product.reason or "Enough to learn from."),
        }
        rows.append((cells, ["enough" if product.enough_evidence else "thin"]))
    columns = {"Product": ""}
    figures = ("Price", "Cost", "Regular prices seen", "Price changes", "Units")
    return _table(columns | dict.fromkeys(figures, "figure") | {"Evidence": "words"}, rows, "Units")


def outcome(lines: list[Any], unit: float) -> Table:
    """Forecast against actual, from the lines of an approved list's outcome."""
    rows = [
        {
            "Product": _text(line.product),
            "Zone": _text(line.zone),
            "Approved": _price(line.price, unit),
            "Charged": _cost(line.price_charged, unit),
            "Units expected": _amount(line.expected_units),
            "Units sold": _amount(line.actual_units),
        }
        for line in lines
    ]
    figures = dict.fromkeys(("Approved", "Charged", "Units expected", "Units sold"), "figure")
    return _table(_name_columns(lines) | figures, [(row, []) for row in rows], "Units sold")
