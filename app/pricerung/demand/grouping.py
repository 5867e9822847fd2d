"""Which products are modelled together: a category, or those that screening ties together."""

import numpy as np
import polars as pl

from pricerung.arrays import Floats, Ints
from pricerung.demand.options import FitOptions
from pricerung.demand.panel import codes
from pricerung.sales.history import Sales

# The work of one fit grows as the fourth power of its products.
LARGEST_GROUP = 160
JOINED_GROUP = 80  # past this a screened group takes in only stragglers
STRAGGLERS = 8
SCREENED_GROUP = 50
LINKS_SCREENED = 4  # for each product
BLOCK = 1000


def group_products(sales: Sales, options: FitOptions) -> list[list[str]]:
    groups: list[list[str]] = []
    still = {entry.product for entry in sales.report.evidence if not entry.enough_evidence}
    by_category = sales.products.sort("category", "product").group_by(
        "category", maintain_order=True
    )
    for _, members in by_category:
        names = members["product"].to_list()
        groups += (
            [names] if len(names) <= LARGEST_GROUP else _screen(sales.select(names).table, still)
        )
    group_of = {name: group for group in groups for name in group}
    for edge in options.required:
        ends = [node.partition(":") for node in edge]
        if all(kind != "factor" for kind, _, _ in ends):
            first, second = (group_of[name] for _, _, name in ends)
            if first is not second:
                group_of |= dict.fromkeys(second, first)
                first += second
                second.clear()
    return [group for group in groups if group]


def _screen(table: pl.DataFrame, still: set[str]) -> list[list[str]]:
    """Join the pairs with the clearest cross effects first, as long as the groups stay small."""
    names, prices, residuals = _own_price_residuals(table)
    prices[[name in still for name in names]] = 0
    count, periods = prices.shape
    links = []
    for start in range(0, count, BLOCK):
        strength = abs(residuals[start : start + BLOCK] @ prices.T) * np.sqrt(periods)
        best = np.argpartition(-strength, LINKS_SCREENED, axis=1)[:, :LINKS_SCREENED]
        rows = np.arange(len(best))[:, None]
        links.append(np.stack(np.broadcast_arrays(strength[rows, best], rows + start, best), -1))
    found = np.concatenate(links).reshape(-1, 3)
    # Among this many candidates, chance alone reaches about √(2 ln count).
    found = found[found[:, 0] > np.sqrt(2 * np.log(count)) + 0.3]
    group_of = [[i] for i in range(count)]
    for a, b in found[np.argsort(-found[:, 0], kind="stable"), 1:].astype(int).tolist():
        first, second = group_of[a], group_of[b]
        limit = 1.4 * JOINED_GROUP if min(len(first), len(second)) <= STRAGGLERS else JOINED_GROUP
        if first is not second and len(first) + len(second) <= limit:
            first += second
            for member in second:
                group_of[member] = first
    # Small groups are packed together, those whose prices moved apart from those that stood still.
    packed: list[list[int]] = [[]]
    distinct = {id(group): group for group in group_of}.values()
    for group in sorted(distinct, key=lambda group: (not prices[group].any(), -len(group))):
        if packed[-1] and len(packed[-1]) + len(group) > SCREENED_GROUP:
            packed.append([])
        packed[-1] += group
    return [[names[i] for i in sorted(group)] for group in packed]


def _own_price_residuals(table: pl.DataFrame) -> tuple[list[str], Floats, Floats]:
    """Products × periods, stores pooled: log prices, and √units less the own price's effect.

    What all products share in a period is taken out of both, and each row has length 1.
    """
    names, product_of = codes(table["product"])
    period_of: Ints = table["date"].rank("dense").to_numpy().astype(np.int64) - 1
    shape = (len(names), period_of.max() + 1)
    cell, kept = product_of * shape[1] + period_of, ~table["stockout"].to_numpy()
    rows = np.bincount(cell, kept, shape[0] * shape[1]).reshape(shape)

    def standard(values: Floats) -> Floats:
        means = np.bincount(cell, values * kept, rows.size).reshape(shape) / rows.clip(min=1)
        centre = (means * rows).sum(axis=1, keepdims=True) / rows.sum(axis=1, keepdims=True).clip(1)
        return _unit((rows > 0) * (means - centre))

    prices = standard(np.log(table["price"].to_numpy()))
    sales = standard(np.sqrt(table["units"].to_numpy().clip(min=0)))
    residuals = _unit(sales - prices * (sales * prices).sum(axis=1, keepdims=True))
    common = _unit(np.array([residuals.mean(axis=0)]))
    # Two spikes on one day would otherwise pass for a clear effect.
    most = 3 / np.sqrt(shape[1])
    residuals = _unit(residuals - (residuals @ common.T) * common)
    return names, _unit(prices.clip(-most, most)), _unit(residuals.clip(-most, most))


def _unit(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.where(lengths > 1e-6, rows / lengths.clip(min=1e-6), 0).astype(np.float32)
