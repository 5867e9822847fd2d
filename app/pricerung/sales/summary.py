"""The quality report of a finished history."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pricerung.arrays import Bools
from pricerung.sales.headers import listing
from pricerung.sales.history import Uploads
from pricerung.sales.options import Period
from pricerung.sales.report import (
    ColumnUse,
    Factor,
    ProductEvidence,
    QualityReport,
    Reconciliation,
)
from pricerung.sales.runs import begins, extents
from pricerung.sales.tally import ADJUSTED, SET_ASIDE, SUSPECT, Tally, add, in_words

# What a product needs before its own history can say how it answers to price.
ENOUGH_PERIODS = 24
ENOUGH_SELLING_PERIODS = 12
ENOUGH_VARIATION = 0.01


@dataclass(frozen=True)
class Findings:
    """What was settled on the way to the table."""

    uploads: Uploads
    period: Period
    step: int
    currency_unit: float
    columns: list[ColumnUse]
    factors: list[Factor]
    pooled_stores: list[str]
    tally: Tally


def quality_report(
    dates: pl.Series, shelf: pl.DataFrame, products: pl.DataFrame, findings: Findings
) -> QualityReport:
    """`dates` is the table's column; `shelf` has the columns of `movement` too."""
    tally, read = findings.tally, findings.uploads.read
    set_aside = tally.total_set_aside()
    evidence = _evidence(shelf).join(products, on="product", maintain_order="left")
    rows, dates = len(dates), dates.unique().sort()
    return QualityReport(
        grain=findings.uploads.grain,
        period=findings.period,
        step=findings.step,
        start=dates[0],
        end=dates[-1],
        periods=len(dates),
        rows=rows,
        products=products.height,
        stores=shelf["store"].unique().sort().to_list(),
        pooled_stores=findings.pooled_stores,
        categories=products["category"].drop_nulls().n_unique(),
        has_costs=shelf["cost"].count() > 0,
        currency_unit=findings.currency_unit,
        columns=findings.columns,
        factors=findings.factors,
        totals=Reconciliation(read=read, used=add(read, set_aside, -1), set_aside=set_aside),
        set_aside=tally.among(SET_ASIDE),
        adjusted=tally.among(ADJUSTED),
        evidence=[ProductEvidence(**row) for row in evidence.iter_rows(named=True)],
        warnings=list(dict.fromkeys([*_row_warnings(findings), *_product_warnings(evidence)])),
    )


def movement(table: pl.DataFrame, first: Bools) -> pl.DataFrame:
    """By product and store, how much the price moved while the product was in stock."""
    starts, sizes = extents(first)
    last = starts + sizes - 1
    price, in_stock = table["price"].to_numpy(), ~table["stockout"].to_numpy()

    def count(mask: Bools) -> np.ndarray:
        return np.add.reduceat(mask, starts, dtype=np.int64)

    periods = count(in_stock)
    logs = np.log(price)
    logs *= in_stock
    mean = np.add.reduceat(logs, starts) / np.maximum(periods, 1)
    logs *= logs
    return pl.DataFrame(
        {
            "periods": periods,
            "selling": count(in_stock & (table["units"].to_numpy() > 0)),
            "price_changes": count(begins(price) & ~first),
            "squares": np.maximum(np.add.reduceat(logs, starts) - periods * mean**2, 0),
            "unmarked_deal": (price[last] < 0.97 * table["regular_price"].to_numpy()[last])
            & (table["promo"].to_numpy()[last] == 0),
        }
    )


def _evidence(series: pl.DataFrame) -> pl.DataFrame:
    weight = pl.col("units") * (pl.col("listed") + 1e-9)
    median = (weight.cum_sum() >= weight.sum() / 2).arg_max()
    by_product = (
        series.sort("product", "current_price", "store")
        .group_by("product", maintain_order=True)
        .agg(
            pl.col("periods", "price_changes", "highest_seen").max(),
            pl.col("units", "selling").sum(),
            pl.col("listed", "unmarked_deal").any(),
            pl.col("lowest_seen").min(),
            pl.col("current_price").get(median),
            pl.col("cost").get(median).fill_null(pl.col("cost").mean()),
            price_variation=(pl.col("squares").sum() / pl.col("periods").sum().clip(1))
            .sqrt()
            .round(4),
        )
    )
    reason = (
        pl.when(~pl.col("listed"))
        .then(pl.lit("It is no longer on sale."))
        .when(pl.col("price_changes") == 0)
        .then(pl.lit("Its shelf price never moved."))
        .when(pl.col("periods") < ENOUGH_PERIODS)
        .then(pl.format(f"It has only {{}} periods, and it takes {ENOUGH_PERIODS}.", "periods"))
        .when(pl.col("selling") < ENOUGH_SELLING_PERIODS)
        .then(pl.format("It sold in only {} periods.", "selling"))
        .when(pl.col("price_variation") < ENOUGH_VARIATION)
        .then(pl.lit(f"Its shelf price varied by less than {ENOUGH_VARIATION:.0%}."))
    )
    return by_product.with_columns(reason=reason, enough_evidence=reason.is_null())


def _row_warnings(findings: Findings) -> list[str]:
    warnings = list(findings.tally.warnings)
    for count in findings.tally.counts.values():
        many = count.code in SET_ASIDE and count.rows > 0.1 * findings.uploads.read.rows
        if count.code in SUSPECT or many:
            warnings.append(in_words(count))
    if "conflict" in findings.tally.counts:
        warnings.append(
            "If the rows that disagree are till lines, set the option `grain` to lines."
        )
    if pooled := findings.pooled_stores:
        warnings.append(f"{len(pooled)} stores sell too seldom to model alone, and were pooled.")
    return warnings


def _product_warnings(evidence: pl.DataFrame) -> list[str]:
    listed, cost = pl.col("listed"), pl.col("cost")
    costed = evidence["cost"].count() > 0
    concerns = {
        "Not enough evidence to learn how sales answer to price for {}.": listed
        & ~pl.col("enough_evidence"),
        "No longer on sale: {}.": ~listed,
        "No cost for {}.": listed & cost.is_null() & costed,
        "The cost is at or above the current price for {}.": listed
        & (cost >= pl.col("current_price")),
        "The last price of {} looks like a deal, though none is marked, so the current price is "
        "the one before it. If the cut is to stay, give `current_prices`.": listed
        & pl.col("unmarked_deal"),
    }
    warnings = [
        text.format(listing(names, 5))
        for text, concern in concerns.items()
        if (names := evidence.filter(concern)["product"].to_list())
    ]
    if not costed:
        warnings.append("There are no costs. Add them to price for profit, or price for revenue.")
    return warnings
