"""`Sales` in, a `DemandModel` out: each group of products is its own fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from pricerung.demand import evidence, roles
from pricerung.demand.checks import check
from pricerung.demand.design import slow_sellers
from pricerung.demand.document import (
    MADE_FROM_PROMOTIONS,
    Discovery,
    Document,
    Factor,
    Link,
)
from pricerung.demand.equations import with_reversion, write_down
from pricerung.demand.estimation import estimate
from pricerung.demand.factors import describe
from pricerung.demand.grouping import Group, group_products
from pricerung.demand.merging import merge
from pricerung.demand.model import DemandModel
from pricerung.demand.options import FitOptions
from pricerung.demand.panel import Panel, lay_out
from pricerung.demand.products import caveats, describe_products, unproven_categories
from pricerung.demand.selection import Choice, choose
from pricerung.demand.structure import price_setting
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
    unproven = unproven_categories(panel, choice.backtest)
    products = describe_products(sales, found.fit, unproven)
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
        warnings=caveats(group, products, choice.backtest, unproven) + found.warnings,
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
    names -= {*MADE_FROM_PROMOTIONS, *(factor.name for factor in sales.factors)}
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
    return "the shop" if whole else f"the group of {panel.products[members[0]]:.900}"
