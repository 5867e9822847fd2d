"""`Sales` in, a `DemandModel` out: each group of products is its own fit."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from pricerung.demand import evidence, roles
from pricerung.demand.backtest import Backtest, ProductErrors, pooled
from pricerung.demand.checks import check
from pricerung.demand.design import slow_sellers
from pricerung.demand.document import (
    DEAL_DEPTH,
    Caution,
    Discovery,
    Document,
    Factor,
    Link,
    Product,
    Shelf,
)
from pricerung.demand.equations import with_reversion, write_down
from pricerung.demand.estimation import Estimate, estimate
from pricerung.demand.factors import describe
from pricerung.demand.grouping import Group, group_products
from pricerung.demand.merging import GUEST, merge
from pricerung.demand.model import DemandModel
from pricerung.demand.options import FitOptions
from pricerung.demand.panel import Panel, lay_out
from pricerung.demand.selection import Choice, choose
from pricerung.demand.structure import price_setting
from pricerung.demand.zones import zone_shelf
from pricerung.errors import TooLarge
from pricerung.options import describe_invalid
from pricerung.progress import Progress, between, silent
from pricerung.sales.history import Ledger, Sales
from pricerung.sales.reading import read_sales

__all__ = ["check", "fit", "fit_part", "merge", "split"]

# Posterior means under the true prior would leave no optimism. The priors are learnt, and the
# graph's edges are chosen on the same data, which leaves about this share in simulated shops.
OPTIMISM_SHARE = 0.2


def fit(sales: Any, *, progress: Progress = silent, **options: Any) -> DemandModel:
    """Learn a causal demand model from `Sales`, or from anything that `read_sales` takes.

    The options are those of `FitOptions`.
    """
    asked = FitOptions.parse(options)
    parts = split(sales if isinstance(sales, Sales) else read_sales(sales), asked)
    share = 1 / len(parts)
    stages = [between(progress, k * share, (k + 1) * share) for k in range(len(parts))]
    return merge([fit_part(part, asked, stage) for part, stage in zip(parts, stages, strict=True)])


def split(sales: Sales, options: FitOptions) -> list[Sales]:
    """The groups of products that can be fitted apart, each with its guests."""
    check(sales.report, options)
    groups = group_products(sales, options)
    if len(groups) == 1:
        return [sales]
    # The table is ordered by product, so a part is a few slices of it and copies nothing.
    runs = sales.table["product"].rle().struct.unnest()
    starts = runs["len"].cum_sum() - runs["len"]
    spans = dict(zip(runs["value"], zip(starts, runs["len"], strict=True), strict=True))
    found = {entry.product: entry for entry in sales.report.evidence}

    def part(group: Group) -> Sales:
        names = sorted(group.members + group.guests)
        evidence = [found[name] for name in group.members]
        return replace(
            sales,
            table=pl.concat([sales.table.slice(*spans[name]) for name in names]),
            products=sales.products.filter(pl.col("product").is_in(names)),
            shelf=sales.shelf.filter(pl.col("product").is_in(names)),
            report=sales.report.model_copy(update={"evidence": evidence}),
            ledger=Ledger(),
        )

    return [part(group) for group in groups]


def fit_part(sales: Sales, options: FitOptions, progress: Progress = silent) -> DemandModel:
    """The model of one of the groups that `split` gave."""
    try:
        # The matrices are small: more threads would only wait for each other.
        with threadpool_limits(1, "blas"):
            return _fit_group(sales, options, progress)
    except ValidationError as error:
        raise TooLarge(
            f"The data is past what a model can hold. {describe_invalid(error.errors()[:1])}",
            "Shorten names of more than 1,000 characters, and check the scale of the numbers.",
        ) from None


def _fit_group(sales: Sales, options: FitOptions, progress: Progress) -> DemandModel:
    progress(0, "Judging the factors")
    panel = lay_out(sales, options.country)
    factors, tied = roles.judge(panel, options), evidence.tied_prices(panel)

    # The held-out prices answered demand too, so a corrected slope would lose for being right.
    uncorrected = options.model_copy(update={"instruments": []})

    def fit_fold(train: Panel, link: Link) -> Document:
        found = estimate(train, link, factors, tied, uncorrected)
        return write_down(found.fit, describe(train, factors, usual=False))

    links, group = _links(panel, options), _group_name(panel, sales.report.products)
    if _is_a_still_part(sales):
        choice = Choice(links[0])
    else:
        choice = choose(panel, links, fit_fold, group, between(progress, 0.1, 0.8))
    progress(0.8, "Learning the causal graph")
    found = estimate(panel, choice.link, factors, tied, options)
    model = write_down(found.fit, describe(panel, factors))
    habits = price_setting(found.fit, options)
    model = with_reversion(model, panel, choice.reversion, choice.periods)
    for equation in model.equations:
        equation.level_error = choice.level_error
    graph = found.graph
    discovery = Discovery(
        products=group,
        score=options.score,
        search=graph.search,
        optimal=graph.optimal,
        proof=graph.proof,
        shocks=found.shocks,
    )
    unproven = _unproven(panel, choice.backtest)
    products = _products(sales, found, unproven)
    progress(1, "Model fitted")
    return DemandModel(
        products=products,
        equations=model.equations,
        factors=model.factors + _ignored(sales),
        stores=panel.stores,
        tied=tied,
        currency_unit=sales.currency_unit,
        optimism_share=OPTIMISM_SHARE,
        timeline=panel.timeline,
        price_setting=habits,
        discovery=[discovery],
        backtest=choice.backtest,
        warnings=_warnings(group, found, choice, products, unproven),
    )


def _links(panel: Panel, options: FitOptions) -> list[Link]:
    if options.link != "auto":
        return [options.link]
    return ["log"] if slow_sellers(panel).mean() > 0.5 else ["log", "identity"]


def _is_a_still_part(sales: Sales) -> bool:
    """Whether this part of a catalogue has no price to move, so that a backtest decides nothing."""
    part = sales.products.height < sales.report.products
    return part and not any(entry.enough_evidence for entry in sales.report.evidence)


def _ignored(sales: Sales) -> list[Factor]:
    """Columns that were left out on reading. A forecast or a horizon may still name them."""
    names = {use.column for use in sales.report.columns if use.role == "ignored"}
    names -= {DEAL_DEPTH, *(factor.name for factor in sales.factors)}
    reason = "It was left out when the data was read."
    return [
        Factor(name=n, role="unused", reason=reason, levels={})
        for n in sorted(names)
        if 0 < len(n) <= 1000
    ]


def _group_name(panel: Panel, catalogue: int) -> str:
    members = np.flatnonzero(~panel.guests).tolist()
    categories = {panel.categories[k] for k in members}
    if len(categories) == 1 and (only := categories.pop()):
        return only
    whole = len(members) == catalogue
    return "all products" if whole else f"the group of {panel.products[members[0]]:.900}"


def _unproven(panel: Panel, backtest: Backtest | None) -> set[str | None]:
    """The categories whose forecasts have not beaten a naive one."""
    category_of = dict(zip(panel.products, panel.categories, strict=True))
    errors: dict[str | None, list[ProductErrors]] = {
        category: [] for category in compress(panel.categories, ~panel.guests)
    }
    for found in backtest.products if backtest else []:
        errors[category_of[found.product]].append(found)
    return {category for category, its in errors.items() if not pooled(its, [], []).beats_naive}


def _products(sales: Sales, found: Estimate, unproven: set[str | None]) -> list[Product]:
    panel = found.fit.panel
    lacking = {e.product: e.reason for e in sales.report.evidence if not e.enough_evidence}
    lacking |= dict.fromkeys(compress(panel.products, panel.guests), GUEST)
    shelves = sales.shelf.rows_by_key("product", named=True)
    untested = Caution(
        max_change=evidence.CAUTIOUS_CHANGE,
        reason="The model has not beaten a naive forecast on periods that it had not seen.",
    )
    products = []
    for name, category, (held, caution) in zip(
        panel.products, panel.categories, evidence.weigh(found.fit), strict=True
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


def _warnings(
    group: str, found: Estimate, choice: Choice, products: list[Product], unproven: set[str | None]
) -> list[str]:
    warnings = []
    if all(product.held for product in products):
        where = "a group of products" if group.startswith("the group") else group
        warnings.append(f"Not enough evidence to move any price of {where}.")
    elif choice.backtest is None:
        warnings.append(f"The history of {group} is too short for a backtest.")
    else:
        warnings += sorted(
            f"The model of {category or group} did not beat a naive forecast, so prices move by "
            f"at most {evidence.CAUTIOUS_CHANGE:.0%}."
            for category in unproven
        )
    if weak := found.weakly_instrumented:
        warnings.append(
            f"The instruments barely move the price of {', '.join(weak[:5])}"
            f"{' and others' * (len(weak) > 5)}, so they were not used there."
        )
    return warnings
