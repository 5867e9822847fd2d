"""Which records are sales: returns, voids, gifts and repeats are set aside.

A row of period totals that is set aside leaves a blank behind, with null units. That period is
unknown, and must not later be filled in as a zero.
"""

import numpy as np
import polars as pl

from pricerung.arrays import Bools
from pricerung.errors import InputError
from pricerung.sales.history import KEYS
from pricerung.sales.records import Records
from pricerung.sales.runs import begins, codes
from pricerung.sales.tally import Tally

units, price = pl.col("units"), pl.col("price")


def screen_lines(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    rows = tally.set_aside("no-units", rows, units.is_null())
    rows = tally.set_aside("reversed", rows, _reversed(rows))
    rows = tally.set_aside("return", rows, (units < 0) | (price < 0))
    if "void" in rows:
        rows = tally.set_aside("void", rows, pl.col("void"))
    rows = tally.set_aside("zero-units", rows, units == 0)
    rows = tally.set_aside("no-price", rows, price.is_null())
    return tally.set_aside("free", rows, price == 0)


def _reversed(rows: pl.DataFrame) -> pl.Series:
    """Keying errors, such as 500 for 5, that were undone at once. An ordinary return was a sale."""
    found = pl.repeat(False, rows.height, eager=True)
    taken_back = rows["product"].filter(rows["units"] <= -10).unique()
    if taken_back.is_empty():
        return found
    match = [*KEYS, "units", "price"]
    lines = (
        rows.select(match).with_row_index().filter(pl.col("product").is_in(taken_back.implode()))
    )
    lines = lines.filter(units.abs() >= 10 * units.abs().median().over("product"))
    lines = lines.with_columns(units.abs(), price.abs(), back=units < 0)
    lines = lines.with_columns(nth=pl.int_range(pl.len()).over(*match, "back"))
    pairs = lines.filter(~pl.col("back")).join(lines.filter("back"), on=[*match, "nth"], how="semi")
    return found.scatter(pairs["index"], True)


def screen_periods(records: Records, first: Bools, chosen: bool, tally: Tally) -> pl.DataFrame:
    """`chosen` is whether the user said that the rows are totals of periods."""
    rows = records.frame
    for role in ("price", "cost"):
        if role in rows and len(negative := rows.filter(pl.col(role) < 0, units >= 0)["row"]):
            header = records.roles.single.get(role) or records.roles.single["revenue"]
            row = negative.sort()[0]
            raise InputError(
                f"Row {row}, column {header!r}: the {role} is negative.",
                "Correct it. A return is written as a negative quantity.",
                row=row,
                column=header,
            )
    voided = pl.col("void") if "void" in rows else pl.lit(False)
    tally.count("no-units", rows, units.is_null())
    if not first.all():
        # A return or a void beside the period's sales is no second opinion on them.
        beside = pl.Series(~(first & np.roll(first, -1)))
        rows = tally.set_aside("return", rows.with_columns(t=beside), pl.col("t") & (units < 0))
        rows = tally.set_aside("void", rows, pl.col("t") & voided & (units >= 0)).drop("t")
        rows = _without_repeats(rows, chosen, tally)
    if rows["units"].has_nulls():
        rows = _blanked(rows, units.is_null())
    rows = blank_out("return", rows, units < 0, tally)
    rows = blank_out("void", rows, voided, tally)
    rows = blank_out("no-price", rows, price.is_null() & (units > 0), tally)
    rows = blank_out("free", rows, (price == 0) & (units > 0), tally)
    return rows.with_columns(price.replace(0, None)) if (rows["price"] == 0).any() else rows


def blank_out(
    code: str, rows: pl.DataFrame, where: pl.Expr | pl.Series, tally: Tally
) -> pl.DataFrame:
    mask = rows.select(units.is_not_null() & where).to_series().fill_null(False)
    if not mask.any():
        return rows
    tally.count(code, rows, mask)
    return _blanked(rows, pl.lit(mask))


def _blanked(rows: pl.DataFrame, where: pl.Expr) -> pl.DataFrame:
    amounts = [name for name in ("units", "price", "revenue") if name in rows]
    return rows.with_columns(pl.when(~where).then(name).alias(name) for name in amounts)


def _without_repeats(rows: pl.DataFrame, chosen: bool, tally: Tally) -> pl.DataFrame:
    """One row a date, store and product. Which of two different rows is right cannot be known."""
    rows = rows.filter(units.is_not_null() | _alone(rows))
    repeated = ~_alone(rows)
    repeats = rows.with_row_index("t").filter(repeated)
    copies = repeats.filter(~pl.struct(pl.exclude("row", "t")).is_first_distinct())["t"]
    rows = tally.set_aside(
        "duplicate", rows, pl.repeat(False, rows.height, eager=True).scatter(copies, True)
    )
    conflict = ~_alone(rows)
    dates = rows["date"].filter(conflict).n_unique()
    if not chosen and dates > 3 and conflict.sum() > 0.05 * rows.height:
        row = rows["row"].filter(conflict).sort()[0]
        raise InputError(
            f"On {dates:,} dates, {conflict.sum():,} rows have the date, store and product of "
            f"another row but other figures, such as row {row}.",
            "Map the column that tells them apart as store or product; or set the option `grain` "
            "to lines to sum them, or to periods to leave them out.",
            row=row,
        )
    first = pl.Series(_cell_begins(rows))
    return blank_out("conflict", rows, conflict, tally).filter(first)


def _cell_begins(rows: pl.DataFrame) -> Bools:
    return begins(*(codes(rows[key]) for key in KEYS))


def _alone(rows: pl.DataFrame) -> pl.Series:
    first = _cell_begins(rows)
    return pl.Series(first & np.roll(first, -1))
