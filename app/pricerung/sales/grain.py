"""Whether rows are totals of periods or till lines."""

import re

import numpy as np
import polars as pl

from pricerung.arrays import Bools
from pricerung.errors import InputError
from pricerung.sales.headers import plain
from pricerung.sales.options import Grain
from pricerung.sales.records import Records
from pricerung.sales.runs import extents

_OF_THE_SALE = re.compile(
    "disc|coupon|tax|vat$|total|amount|profit|margin|refund|shipping|billing|payment|paid|tender"
    "|card|customer(?!s)|cashier|employee|device|fulfil|lineitem|modifier|gross|netsales",
    re.I,
)


def infer_grain(records: Records, first: Bools) -> Grain:
    """`first` marks the first row of each date, store and product."""
    rows = records.frame
    if "receipt" in records.roles or plain(records.roles.single["units"]) == "lineitemquantity":
        return "lines"
    if _times_differ(records):
        return "lines"
    if first.all():
        return "periods"
    if any(plain(use.column) == "time" and use.role != "date" for use in records.uses.values()):
        return "lines"
    _, sizes = extents(first)
    units = rows["units"].to_numpy()
    small = (units <= 3).mean() > 0.6 and (units == 0).mean() < 0.02
    # Till lines repeat on most dates. Totals repeat on a few, or by being pasted twice.
    if (repeating := rows["date"].filter(~first).n_unique()) < 0.35 * rows["date"].n_unique():
        if small and repeating > 3 and (sizes > 1).mean() > 0.02:
            raise InputError(
                f"On {repeating:,} dates a product has several rows of a few units each. They may "
                "be the till lines of a quiet shop, or totals that were entered twice.",
                "Set the option `grain` to lines to sum them, or to periods to count them once.",
            )
        return "periods"
    if not (small and (sizes > 1).mean() > 0.02) and _changes_within(rows["units"], first) < 0.25:
        return "periods"
    if (sizes == sizes.max()).mean() > 0.9 or not small:
        _refuse_unmapped_store(records, first)
    if (
        (sizes == sizes.max()).mean() > 0.9
        and "price" in records.roles
        and _changes_within(rows["price"], first) > 0.8
    ):
        raise InputError(
            f"Nearly every date and product has {sizes.max()} rows, at different prices.",
            "If they are different stores, map that column as store. "
            "If they are to be summed, set the option `grain` to lines.",
        )
    return "lines"


def _changes_within(column: pl.Series, first: Bools) -> float:
    """How often the value changes within one date, store and product, on average."""
    changes = (column != column.shift()).fill_null(False).to_numpy() & ~first
    return float(changes.sum() / first.sum())


def _times_differ(records: Records) -> bool:
    sample = records.stamps.to_series().cast(pl.String)
    # A few different times are only midnight in another zone, summer and winter.
    return sample.str.extract("([0-9]{1,2}:[0-9]{2})").drop_nulls().n_unique() > 3


def _refuse_unmapped_store(records: Records, first: Bools) -> None:
    cell = pl.Series("cell", np.cumsum(first))
    for name, header in records.factors.items():
        column = records.frame[name].alias("value")
        few = column.n_unique() <= 2 * np.bincount(cell).max()
        if few and pl.DataFrame([cell, column]).n_unique() == len(cell):
            raise InputError(
                f"Each date and product has one row for each value of {header!r}.",
                f'Map it as {{"store": "{header}"}}, or set the option `grain` to lines.',
                column=header,
            )


def drop_line_details(records: Records, first: Bools) -> None:
    """A factor describes the day. What differs from line to line describes the sale."""
    same_cell = pl.Series(~first)
    for name, header in list(records.factors.items()):
        if name in records.promotions or header in records.roles.many["factors"]:
            continue
        column = records.frame[name]
        usual = column.gather_every(len(column) // 1000 + 1).mode().sort()[:1]
        differs = (same_cell & column.ne_missing(column.shift())).sum()
        unusual = (same_cell & column.ne_missing(usual)).sum()
        if _OF_THE_SALE.search(plain(header)) or differs > unusual / 5:
            records.ignore(name, "It describes the single sale, not the day.")
