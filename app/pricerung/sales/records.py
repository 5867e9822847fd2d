"""From a sheet's cells to typed records, with each column in its role."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from pricerung.errors import InputError
from pricerung.sales import limits
from pricerung.sales.blocks import each
from pricerung.sales.cells import (
    bad_cell,
    levels,
    read_codes,
    read_factor,
    read_flag,
    read_void,
    refuse_rounded_codes,
)
from pricerung.sales.dates import read_dates
from pricerung.sales.headers import Roles, plain
from pricerung.sales.history import COLUMNS, Uploads
from pricerung.sales.layout import Layout
from pricerung.sales.numbers import NumberStyle, read_numbers
from pricerung.sales.options import DateOrder, ReadOptions
from pricerung.sales.report import ColumnUse

AMOUNTS = ("units", "price", "regular_price", "revenue", "gross_revenue", "cost")
# What tells a till line from an equal one of the same day.
LINE_MARKS = ("line_minute", "line_receipt")
# Every name that a column of records may have, other than a factor's.
RESERVED = {
    *(*COLUMNS, *AMOUNTS, *LINE_MARKS),
    *("row", "name", "category", "void", "t", "series", "slot", "listed"),
}
MAX_LEVELS = 60
_EMPTY = "It is empty."
_NO_STOCK = r"(?i)out|^no(ne|t)?\b"
ONE_STORE = "all"
# In a larger upload the goods alone tell lines that are sent again from new ones.
_MOST_MARKED_LINES = 500_000

_BOOKKEEPING = re.compile(
    r"(?i:(^|[ _])(id|no|number|code|zip|phone|email|notes?|comments?|sku)$"
    r"|^(year|week|time|time ?zone|index|currency|column \d+|unnamed.*)$)|[a-z]I[Dd]$"
)


@dataclass
class Records:
    """One table, typed. `frame` has `row`, a column for each role found, and the factors."""

    frame: pl.DataFrame
    roles: Roles
    uses: dict[str, ColumnUse]
    # The header of each factor, promotions included, by its name in `frame`.
    factors: dict[str, str]
    promotions: list[str]
    date_order: DateOrder | None
    style: NumberStyle
    # A sample of times and receipts as written, which tell till lines from totals.
    stamps: pl.DataFrame

    def noted_in(self, uploads: Uploads) -> Uploads:
        """`uploads`, with this table's factors among those that it knows."""
        wanted = uploads.wanted_factors + self.roles.many["factors"]
        known = {
            "promotions": list(dict.fromkeys(uploads.promotions + self.promotions)),
            "wanted_factors": list(dict.fromkeys(wanted)),
            "factor_names": self.factors | uploads.factor_names,
        }
        return uploads.model_copy(update=known)

    def ignore(self, factor: str, note: str) -> None:
        use = self.uses[self.factors.pop(factor)]
        use.role, use.note = "ignored", note
        self.frame = self.frame.drop(factor)


def read_records(layout: Layout, options: ReadOptions, earlier: Uploads) -> Records:
    single = layout.roles.single
    keys, order = _keys(layout, options.date_order, earlier.date_order)
    amounts = [role for role in AMOUNTS if role in single]
    style = NumberStyle.of(
        layout.cells.select([single[role] for role in amounts] or layout.cells.columns),
        semicolons=layout.semicolons,
        chosen=options.decimal,
        earlier=earlier.decimal,
    )
    stamps = layout.cells.select(single[role] for role in ("date", "receipt") if role in single)
    stamps = stamps.gather_every(stamps.height // 10_000 + 1)
    columns = {role: _amount(layout, role, style) for role in amounts}
    frame = keys.with_columns(**columns, **_flags(layout, style), **_line_marks(layout))
    records = Records(frame, layout.roles, layout.uses, {}, [], order, style, stamps)
    # A short later upload shows too little to overturn what a long one showed.
    unusable = {
        use.column: use.note
        for use in earlier.columns
        if use.note not in (None, _EMPTY) and use.role == "ignored" and use.table == "sales"
    }
    for column in layout.cells:
        if layout.uses[column.name].role in ("factor", "promo"):
            _add_factor(
                records, layout, column, unusable.get(column.name) if "units" in single else None
            )
    return records


def _keys(
    layout: Layout, chosen: DateOrder | None, earlier: DateOrder | None
) -> tuple[pl.DataFrame, DateOrder | None]:
    """Row, date, store, product, name and category, with the totals rows taken out."""
    single = layout.roles.single
    readers: dict[str, Callable[[], Any]] = {}
    if "date" in single:
        readers["date"] = partial(read_dates, layout.cells[single["date"]], chosen, earlier)
    for role in ("product", "store", "name", "category"):
        if role in single:
            readers[role] = partial(read_codes, layout.take(role))
    columns = dict(zip(readers, each(lambda read: read(), readers.values()), strict=True))
    order, unreadable = None, pl.Series(dtype=pl.UInt32)
    if "date" in single:
        columns["date"], unreadable, order = columns["date"]
    for role, value in layout.roles.constants.items():
        columns[role] = read_codes(pl.Series([value])).new_from_index(0, len(layout.rows))
    if "product" in columns:
        refuse_rounded_codes(columns["product"])
        limits.check(len(levels(columns["product"])), limits.MAX_PRODUCTS, "products")
    keys = pl.DataFrame({"row": layout.rows, **columns})
    furniture = layout.furniture(keys)
    if len(unreadable := unreadable.filter(~furniture.gather(unreadable))):
        remedy = "Write dates as 2024-01-31, or set the option `date_order`."
        raise bad_cell(layout.cells[single["date"]], unreadable, layout.rows, "not a date", remedy)
    if furniture.any():
        layout.set_aside("total", furniture)
        keys = keys.filter(~furniture)
    return keys, order


def _amount(layout: Layout, role: str, style: NumberStyle) -> pl.Series:
    column = layout.take(role)
    numbers, unreadable = read_numbers(column, style)
    if len(unreadable):
        remedy = f"Correct it, or map another column as {role}."
        raise bad_cell(column, unreadable, layout.rows, "not a number", remedy)
    if column.dtype == pl.String and column.head(1000).str.contains("%", literal=True).any():
        raise InputError(
            f"Column {column.name!r} holds percentages, and {role} is an amount.",
            f"Work out the amounts, or map another column as {role}.",
            column=column.name,
        )
    # Among sales, a negative amount may be a return's; that is judged later.
    if role in ("cost", "regular_price") and "units" not in layout.roles and (numbers < 0).any():
        raise bad_cell(column, (numbers < 0).arg_true(), layout.rows, "negative", "Correct it.")
    return numbers


def _flags(layout: Layout, style: NumberStyle) -> dict[str, pl.Expr]:
    marks, out = {}, []
    if voids := layout.roles.many["void"]:
        marks["void"] = pl.any_horizontal(read_void(layout.cells[header]) for header in voids)
    if "stock" in layout.roles:
        stock = read_factor(layout.take("stock"), style)[0]
        out.append(stock.str.contains(_NO_STOCK) if stock.dtype == pl.String else stock <= 0)
    if "stockout" in layout.roles:
        out.append(read_flag(layout.take("stockout"), style) > 0)
    if out:
        marks["stockout"] = pl.any_horizontal(out).fill_null(False)
    return marks


def _line_marks(layout: Layout) -> dict[str, pl.Series]:
    """The minute on a 12-hour dial, and the receipt's last digits: both survive a respelling."""
    single, cells, marks = layout.roles.single, layout.cells, {}
    if "units" not in layout.roles or cells.height > _MOST_MARKED_LINES:
        return {}
    for header in [single["date"], *(name for name in cells.columns if plain(name) == "time")]:
        text = cells[header].cast(pl.String)
        if text.head(1000).str.contains(":").any():
            clock = text.str.extract_groups("([0-9]{1,2}):([0-9]{2})").struct.unnest()
            hour, minute = clock.cast(pl.Int16)
            marks["line_minute"] = hour % 12 * 60 + minute
    if "receipt" in single:
        digits = cells[single["receipt"]].cast(pl.String).str.extract(r"([0-9]{1,4})(?:\.0)?\D*$")
        marks["line_receipt"] = digits.cast(pl.Int16)
    return marks


def _add_factor(records: Records, layout: Layout, column: pl.Series, verdict: str | None) -> None:
    """`verdict` is why an earlier upload's column of this header was of no use."""
    header = name = column.name
    use = records.uses[header]
    wanted = use.role == "promo" or header in records.roles.many["factors"]
    if not wanted and (verdict or _BOOKKEEPING.search(header)):
        use.role = "ignored"
        use.note = verdict or "Its header suggests bookkeeping, not a cause of sales."
        return
    while name in RESERVED or name in records.factors or (name != header and name in layout.cells):
        name += "_"
    if use.role == "promo":
        values = read_flag(column, records.style)
        records.promotions.append(name)
    else:
        values, junk = read_factor(column, records.style)
        layout.tally.count("junk-factor", layout.rows.gather(junk).to_frame("row"))
    records.factors[name] = header
    records.frame = records.frame.with_columns(values.alias(name))
    if values.count() == 0:
        records.ignore(name, _EMPTY)
    elif values.dtype == pl.String and values.n_unique() > (1000 if wanted else MAX_LEVELS):
        records.ignore(name, "It is text with too many different values.")
    limits.check(len(records.factors), limits.MAX_FACTORS, "factors", "Ignore some.")
