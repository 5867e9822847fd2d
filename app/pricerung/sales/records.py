"""From a sheet's cells to typed records, with each column in its role."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from pricerung.errors import InputError
from pricerung.sales import limits, wide
from pricerung.sales.blocks import each
from pricerung.sales.cells import (
    levels,
    read_codes,
    read_factor,
    read_flag,
    read_void,
    refuse_rounded_codes,
)
from pricerung.sales.dates import looks_like_dates, read_dates
from pricerung.sales.headers import Roles, assign_roles, listing, plain, role_of
from pricerung.sales.history import COLUMNS, Uploads
from pricerung.sales.numbers import NumberStyle, read_numbers
from pricerung.sales.options import Columns, DateOrder, ReadOptions
from pricerung.sales.report import ColumnUse
from pricerung.sales.sheets import Sheet
from pricerung.sales.tally import Tally

AMOUNTS = ("units", "price", "regular_price", "revenue", "gross_revenue", "cost")
# Every name that a column of records may have, other than a factor's.
RESERVED = {*COLUMNS, *AMOUNTS, "row", "name", "category", "void", "t", "series", "slot", "listed"}
MAX_LEVELS = 60
ONE_STORE = "all"

_TOTAL = r"(?i)^\W*((grand|sub)[\s-]*)?(totals?|totale|sum|summe|gesamt|gesamtsumme|合計)\b"
_BOOKKEEPING = re.compile(
    r"(^|[ _])(id|no|number|code|zip|phone|email|notes?|comments?|sku)$"
    r"|^(year|week|time|time ?zone|index|currency|column \d+|unnamed.*)$",
    re.I,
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

    def ignore(self, factor: str, note: str) -> None:
        use = self.uses[self.factors.pop(factor)]
        use.role, use.note = "ignored", note
        self.frame = self.frame.drop(factor)


class RecordReader:
    """Reads one sheet, of sales or of a side table."""

    def __init__(self, sheet: Sheet, options: ReadOptions, earlier: Uploads, tally: Tally) -> None:
        self.cells = sheet.frame
        self.rows = pl.int_range(sheet.frame.height, dtype=pl.UInt32, eager=True) + sheet.first_row
        self.semicolons = sheet.semicolons
        self.options, self.earlier, self.tally = options, earlier, tally
        self.roles = Roles()
        self.uses: dict[str, ColumnUse] = {}

    def read_sales(self) -> Records:
        mapping, inherited = self.options.columns, self.earlier.options.columns
        self.roles = assign_roles(self.cells.columns, mapping, inherited)
        if "product" not in self.roles and (products := wide.product_columns(self.cells.columns)):
            self._lengthen(products)
            self.roles = assign_roles(self.cells.columns, Columns(), mapping.over(inherited))
        self._prefer_real_dates()
        self._require_roles()
        return self._read()

    def read_side(self, mapping: Columns) -> Records:
        inherited = self.earlier.options.columns.model_dump(exclude_defaults=True)
        same_headers = {
            role: given for role, given in inherited.items() if not isinstance(given, dict)
        }
        self.roles = assign_roles(self.cells.columns, mapping, Columns.parse(same_headers))
        self._prefer_real_dates()
        if "date" in self.roles:
            # In a calendar, Volume is the traffic's and Description the holiday's.
            for role, header in list(self.roles.single.items()):
                of_sales = role in ("units", "price", "revenue") or plain(header) == "description"
                if of_sales and role not in self.roles.mapped:
                    del self.roles.single[role]
        if not any(key in self.roles for key in ("date", "store", "product")):
            raise InputError(
                "It has no date, store or product to join on; "
                f"its columns are {listing(self.cells.columns)}.",
                "Name the key in its mapping.",
            )
        return self._read()

    def _lengthen(self, products: dict[str, dict[str, str]]) -> None:
        for product, columns in products.items():
            for measure, header in columns.items():
                self.uses[header] = ColumnUse(column=header, role=measure, note=f"Of {product}.")
        self._prefer_real_dates()
        if "date" not in self.roles:
            self.cells = self.cells.with_columns(date=pl.int_range(1, pl.len() + 1))
            self.tally.warnings.append(
                "There is no date column, so each row was taken as a period."
            )
        if lone := wide.unpaired(self.cells.columns, products):
            self.tally.warnings.append(
                f"No product was made of {listing(lone)}: each needs a price and a sales column."
            )
        self.cells = wide.lengthen(self.cells, products)
        self.rows = pl.concat([self.rows] * len(products))

    def _prefer_real_dates(self) -> None:
        """A column of dates under any header beats a Day that holds Monday, or a week's number."""
        named = self.roles.single.get("date")
        if "date" in self.roles.mapped or (named and looks_like_dates(self.cells[named])):
            return
        free = [header for header in self.cells.columns if header not in self.roles.by_header()]
        # In a table of products, a date is more likely a launch than a key.
        any_header = named is None and ("units" in self.roles or "product" not in self.roles)
        for header in free[:50]:
            if (any_header or role_of(header) == "date") and looks_like_dates(self.cells[header]):
                self.roles.single["date"] = header
                return

    def _require_roles(self) -> None:
        for role in ("date", "product", "units", "price"):
            if role not in self.roles and not (role == "price" and "revenue" in self.roles):
                remedy = f'Name it in the column mapping, as in {{"{role}": "its header"}}.'
                if role == "product":
                    remedy += ' For a file of one product, give {"product": {"value": "its name"}}.'
                raise InputError(
                    f"There is no {'price or revenue' if role == 'price' else role} column; "
                    f"the columns are {listing(self.cells.columns)}.",
                    remedy,
                    column=role,
                )

    def _read(self) -> Records:
        headers = self.cells.columns
        self._drop_empty_rows()
        self._continue_orders()
        keys, order = self._keys()
        single = self.roles.single
        amounts = [single[role] for role in AMOUNTS if role in single]
        self.style = NumberStyle.of(
            self.cells.select(amounts or self.cells.columns),
            semicolons=self.semicolons,
            chosen=self.options.decimal,
            earlier=self.earlier.decimal,
        )
        stamps = self.cells.select(single[role] for role in ("date", "receipt") if role in single)
        stamps = stamps.gather_every(stamps.height // 10_000 + 1)
        columns = {role: self._amount(role) for role in AMOUNTS if role in single}
        frame = keys.with_columns(**columns, **self._marks())
        by_header = self.roles.by_header()
        for header in headers:
            role = by_header.get(header, "factors")
            role = {"factors": "factor", "ignore": "ignored"}.get(role, role)
            self.uses.setdefault(header, ColumnUse(column=header, role=role))
        records = Records(frame, self.roles, self.uses, {}, [], order, self.style, stamps)
        for header in self.cells.columns:
            if self.uses[header].role in ("factor", "promo"):
                self._add_factor(records, header)
        return records

    def _take(self, role: str) -> pl.Series:
        """A role's cells, which are let go of: as text they take most of the memory."""
        return self.cells.drop_in_place(self.roles.single[role])

    def _set_aside(self, code: str, mask: pl.Series) -> None:
        self.tally.count(code, self.rows.filter(mask).to_frame("row"))
        self.cells, self.rows = self.cells.filter(~mask), self.rows.filter(~mask)

    def _drop_empty_rows(self) -> None:
        self.cells = self.cells.clone()
        if all(column.has_nulls() for column in self.cells):
            blank = pl.all().cast(pl.String).str.strip_chars().fill_null("") == ""
            self._set_aside("empty", self.cells.select(pl.all_horizontal(blank)).to_series())
        if self.cells.is_empty():
            raise InputError("The file has a header but no rows.", "Send one with rows of sales.")

    def _continue_orders(self) -> None:
        """An order's later lines leave its date, store and status blank."""
        single = self.roles.single
        fields = [single[role] for role in ("date", "store") if role in single] + self.roles.many[
            "void"
        ]
        if "date" not in single or "product" not in single:
            return
        if "receipt" in single:
            receipt = pl.col(single["receipt"])
            later = (receipt == receipt.shift()) | (
                receipt.is_null() & pl.col(single["date"]).is_null()
            )
        elif plain(single["product"]).startswith("lineitem"):
            later = pl.col(single["date"]).is_null()
        else:
            return
        if not any(self.cells[name].has_nulls() for name in fields):
            return
        order_fields = [*fields, *([single["receipt"]] if "receipt" in single else [])]
        first = pl.when(~later.fill_null(False)).then(pl.int_range(pl.len())).forward_fill()
        before = self.cells.select(fields[: len(fields) - len(self.roles.many["void"])])
        self.cells = self.cells.with_columns(
            pl.col(name).fill_null(pl.col(name).gather(first)) for name in order_fields
        )
        changed = [column.is_null() & self.cells[column.name].is_not_null() for column in before]
        self.tally.count("continued", self.rows.to_frame("row"), pl.any_horizontal(changed))

    def _keys(self) -> tuple[pl.DataFrame, DateOrder | None]:
        """Row, date, store, product, name and category, with the totals rows taken out."""
        single = self.roles.single
        readers: dict[str, Callable[[], Any]] = {
            role: partial(read_codes, self._take(role))
            for role in ("product", "store", "name", "category")
            if role in single
        }
        if "date" in single:
            orders = self.options.date_order, self.earlier.date_order
            readers = {"date": partial(read_dates, self.cells[single["date"]], *orders), **readers}
        columns = dict(zip(readers, each(lambda read: read(), readers.values()), strict=True))
        del readers
        order, unreadable = None, pl.Series(dtype=pl.UInt32)
        if "date" in single:
            columns["date"], unreadable, order = columns["date"]
        for role, value in self.roles.constants.items():
            columns[role] = read_codes(pl.Series([value])).new_from_index(0, len(self.rows))
        if "product" in columns:
            refuse_rounded_codes(columns["product"])
            limits.check(len(levels(columns["product"])), limits.MAX_PRODUCTS, "products")
        keys = pl.DataFrame({"row": self.rows, **columns})
        furniture = self._furniture(keys)
        if len(unreadable := unreadable.filter(~furniture.gather(unreadable))):
            remedy = "Write dates as 2024-01-31, or set the option `date_order`."
            raise self._bad_cell(self.cells[single["date"]], unreadable, "is not a date", remedy)
        if furniture.any():
            self._set_aside("total", furniture)
            keys = keys.filter(~furniture)
        return keys, order

    def _furniture(self, keys: pl.DataFrame) -> pl.Series:
        """Totals, footnotes and repeated headers: rows with no date that are no sale either."""
        if "date" not in keys or not keys["date"].has_nulls():
            return pl.repeat(False, keys.height, eager=True)
        header = self.roles.single["date"]
        undated = keys["date"].is_null()
        rows = pl.concat(
            [
                self.cells.filter(undated),
                keys.drop("row", "date").filter(undated).rename(lambda name: f"^{name}"),
            ],
            how="horizontal",
        )
        texts = [column.cast(pl.String) for column in rows]
        date = rows[header].cast(pl.String)
        found = pl.select(
            pl.any_horizontal(text.str.contains(_TOTAL) for text in texts).fill_null(False)
            | (date.str.strip_chars("\ufeff ") == header).fill_null(False)
            | (pl.sum_horizontal(text.is_not_null() for text in texts) <= 2)
            | ~pl.any_horizontal(
                text.str.contains("[0-9]").fill_null(False) for text in texts[: self.cells.width]
            )
            | (rows["^product"].is_null() if "product" in keys else False)
        ).to_series()
        return undated.scatter(undated.arg_true(), found)

    def _bad_cell(self, column: pl.Series, at: pl.Series, fault: str, remedy: str) -> InputError:
        row, value = self.rows[at[0]], str(column[at[0]])[:60]
        others = f" So it is in {len(at) - 1:,} more rows." if len(at) > 1 else ""
        cause = f"Row {row}, column {column.name!r}: {value!r} {fault}.{others}"
        return InputError(cause, remedy, row=row, column=column.name)

    def _amount(self, role: str) -> pl.Series:
        column = self._take(role)
        numbers, unreadable = read_numbers(column, self.style)
        if len(unreadable):
            remedy = f"Correct it, or map another column as {role}."
            raise self._bad_cell(column, unreadable, "is not a number", remedy)
        if role in ("cost", "regular_price") and "units" not in self.roles and (numbers < 0).any():
            raise self._bad_cell(column, (numbers < 0).arg_true(), "is negative", "Correct it.")
        return numbers

    def _marks(self) -> dict[str, pl.Expr]:
        marks, empty = {}, []
        if voids := self.roles.many["void"]:
            marks["void"] = pl.any_horizontal(read_void(self.cells[header]) for header in voids)
        if "stock" in self.roles:
            stock = read_factor(self._take("stock"), self.style)[0]
            none_left = (
                stock.str.contains("(?i)out|^no") if stock.dtype == pl.String else stock <= 0
            )
            empty.append(none_left)
        if "stockout" in self.roles:
            empty.append(read_flag(self._take("stockout"), self.style) > 0)
        if empty:
            marks["stockout"] = pl.any_horizontal(empty).fill_null(False)
        return marks

    def _add_factor(self, records: Records, header: str) -> None:
        use, column = self.uses[header], self.cells[header]
        wanted = use.role == "promo" or header in self.roles.many["factors"]
        name = header
        while (
            name in RESERVED or name in records.factors or (name != header and name in self.cells)
        ):
            name += "_"
        if not wanted and (_BOOKKEEPING.search(header) or re.search("[a-z]I[Dd]$", header)):
            use.role, use.note = "ignored", "Its header suggests bookkeeping, not a cause of sales."
            return
        if use.role == "promo":
            values = read_flag(column, self.style)
            records.promotions.append(name)
        else:
            values, junk = read_factor(column, self.style)
            self.tally.count("junk-factor", self.rows.gather(junk).to_frame("row"))
        if values.count() == 0:
            use.role, use.note = "ignored", "It is empty."
        elif values.dtype == pl.String and values.n_unique() > (1000 if wanted else MAX_LEVELS):
            use.role, use.note = "ignored", "It is text with too many different values."
        else:
            records.factors[name] = header
            records.frame = records.frame.with_columns(values.alias(name))

            limits.check(len(records.factors), limits.MAX_FACTORS, "factors", "Ignore some.")
