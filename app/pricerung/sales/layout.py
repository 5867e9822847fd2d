"""How a sheet is laid out: its roles, whether it is wide, and rows that are not records."""

import polars as pl

from pricerung.errors import InputError
from pricerung.sales import wide
from pricerung.sales.cells import levels, read_codes
from pricerung.sales.dates import looks_like_dates
from pricerung.sales.headers import Roles, assign_roles, listing, plain, role_of
from pricerung.sales.options import Columns
from pricerung.sales.report import ColumnUse
from pricerung.sales.sheets import Sheet
from pricerung.sales.tally import Tally

_CURRENCY = ("currency", "currencycode", "wahrung", "devise", "moneda")
_TOTAL = r"(?i)^\W*((grand|sub)[\s-]*)?(totals?|totale|sum|summe|gesamt|gesamtsumme|合計)\b"


class Layout:
    """A long table of cells, with each row's number and each column's role."""

    def __init__(self, sheet: Sheet, tally: Tally) -> None:
        self.cells = sheet.frame.clone()
        self.rows = sheet.rows
        self.semicolons = sheet.semicolons
        self.tally = tally
        self.roles = Roles()
        self.uses: dict[str, ColumnUse] = {}
        self._drop_empty_rows()

    def as_sales(self, mapping: Columns, inherited: Columns) -> "Layout":
        self._assign(mapping, inherited)
        if "product" not in self.roles and (products := wide.product_columns(self.cells.columns)):
            self._lengthen(products)
            self._assign(Columns(), mapping.over(inherited))
        self._require_roles()
        self._refuse_doubles("units", "price", "revenue", "gross_revenue")
        self._join_year()
        self._continue_orders()
        self._refuse_mixed_currencies()
        return self._with_uses()

    def as_side(self, mapping: Columns, of_sales: Columns) -> "Layout":
        """The sales' mapping applies to the headers that the two share, but ignores none."""
        given = of_sales.model_dump(exclude_defaults=True, exclude={"ignore"}).items()
        headers = {role: header for role, header in given if not isinstance(header, dict)}
        self._assign(mapping, Columns.parse(headers))
        if "date" in self.roles:
            self._join_year()
            # In a calendar, Volume is the traffic's and Description the holiday's.
            for role, header in list(self.roles.single.items()):
                misread = role in ("units", "price", "revenue") or plain(header) == "description"
                if misread and role not in self.roles.mapped:
                    del self.roles.single[role]
        if not any(key in self.roles for key in ("date", "store", "product")):
            raise InputError(
                "It has no date, store or product to join on; "
                f"its columns are {listing(self.cells.columns)}.",
                "Name the key in its mapping.",
            )
        self._refuse_doubles()
        return self._with_uses()

    def take(self, role: str) -> pl.Series:
        """A role's cells, which are let go of: as text they take most of the memory."""
        return self.cells.drop_in_place(self.roles.single[role])

    def set_aside(self, code: str, mask: pl.Series) -> None:
        self.tally.count(code, self.rows.filter(mask).to_frame("row"))
        self.cells, self.rows = self.cells.filter(~mask), self.rows.filter(~mask)

    def furniture(self, keys: pl.DataFrame) -> pl.Series:
        """Totals, footnotes and repeated headers: rows with no date that are no sale either."""
        if "date" not in keys or not keys["date"].has_nulls():
            return pl.repeat(False, keys.height, eager=True)
        undated, header = keys["date"].is_null(), self.roles.single["date"]
        cells = self.cells.filter(undated).cast(pl.String)
        codes = keys.drop("row", "date").filter(undated).cast(pl.String)
        signs = [
            *(text.str.contains(_TOTAL) for text in (*cells, *codes)),
            cells[header].str.strip_chars("\ufeff ") == header,
            pl.sum_horizontal(text.is_not_null() for text in (*cells, *codes)) <= 2,
            ~pl.any_horizontal(text.str.contains("[0-9]").fill_null(False) for text in cells),
            codes["product"].is_null() if "product" in codes else False,
        ]
        found = pl.select(pl.any_horizontal(*signs).fill_null(False)).to_series()
        return undated.scatter(undated.arg_true(), found)

    def _drop_empty_rows(self) -> None:
        if all(column.has_nulls() for column in self.cells):
            blank = pl.all().cast(pl.String).str.strip_chars().fill_null("") == ""
            self.set_aside("empty", self.cells.select(pl.all_horizontal(blank)).to_series())
        if self.cells.is_empty():
            raise InputError("The file has a header but no rows.", "Send one with rows of sales.")

    def _assign(self, mapping: Columns, inherited: Columns) -> None:
        """A column of dates under any header beats a Day that holds Monday, or a week's number."""
        roles = self.roles = assign_roles(self.cells.columns, mapping, inherited)
        named = roles.single.get("date")
        if "date" in roles.mapped or (named and looks_like_dates(self.cells[named])):
            return
        taken = roles.by_header()
        # In a table of products, a date is more likely a launch than a key.
        any_header = named is None and ("units" in roles or "product" not in roles)
        for header in [header for header in self.cells.columns if header not in taken][:50]:
            if (any_header or role_of(header) == "date") and looks_like_dates(self.cells[header]):
                roles.single["date"] = header
                return

    def _lengthen(self, products: dict[str, dict[str, str]]) -> None:
        warnings = self.tally.warnings
        for product, columns in products.items():
            for measure, header in columns.items():
                self.uses[header] = ColumnUse(column=header, role=measure, note=f"Of {product}.")
        if lone := listing(wide.unpaired(self.cells.columns, products)):
            warnings.append(f"No product was made of {lone}: each needs a price and its sales.")
        if "date" not in self.roles:
            self.cells = self.cells.with_columns(date=pl.int_range(1, pl.len() + 1))
            warnings.append("There is no date column, so each row was taken as a period.")
        self.cells = wide.lengthen(self.cells, products)
        self.rows = pl.concat([self.rows] * len(products))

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

    def _join_year(self) -> None:
        """A week, month or day that starts again each year is read with the Year column."""
        header = self.roles.single["date"]
        named = {plain(name): name for name in self.cells.columns}
        unit = plain(header).removesuffix("number")
        parts = {"week": ["year"], "month": ["year"], "day": ["year", "month"]}.get(unit)
        if not parts or not all(part in named for part in parts):
            return
        columns = pl.col(*(named[part] for part in parts), header)
        numbers = self.cells.select(
            columns.cast(pl.Float64, strict=False).cast(pl.Int32, strict=False)
        )
        steps = numbers.drop_nulls().unique().sort(numbers.columns)
        new_year = (steps.to_series().diff() > 0).any()
        runs_on = (steps[header] > 53).any() or (new_year and steps[header].is_sorted())
        if steps.is_empty() or runs_on or not steps.to_series().is_between(1900, 2200).all():
            return
        date = pl.concat_str(pl.all(), separator="-W" if unit == "week" else "-")
        self.cells = self.cells.with_columns(numbers.select(date.alias(header)))
        self.uses[header] = ColumnUse(column=header, role="date", note="Read with the year.")

    def _refuse_doubles(self, *amounts: str) -> None:
        """Only the user knows whether `Price (net)` or `Price (gross)` is the one."""
        roles, taken = self.roles, self.roles.by_header()
        weighty = {"date", "store", "product", "cost", "regular_price", *amounts} - roles.mapped
        guessed = {plain(header): role for role, header in roles.single.items() if role in weighty}
        for header in self.cells.columns:
            if header in taken or not (role := guessed.get(plain(header))):
                continue
            first, second = self.cells[roles.single[role]], self.cells[header]
            if second.count() and not second.equals(first):
                raise InputError(
                    f"Both {first.name!r} and {header!r} may be the {role}, and they differ.",
                    f'Name one in the column mapping, as in {{"{role}": "{first.name}"}}.',
                    column=header,
                )
            roles.many["ignore"].append(header)

    def _refuse_mixed_currencies(self) -> None:
        for column in self.cells:
            if plain(column.name) in _CURRENCY and column.name not in self.roles.by_header():
                words = levels(read_codes(column)).str.to_uppercase()
                found = words.filter(words.str.contains("^[A-Z]{3}$")).unique().sort().to_list()
                if len(found) > 1:
                    raise InputError(
                        f"Column {column.name!r} shows several currencies: {listing(found)}.",
                        "Send one dataset for each, or ignore it if all amounts are in one.",
                        column=column.name,
                    )

    def _continue_orders(self) -> None:
        """An order's later lines leave its date, store and status blank."""
        single = self.roles.single
        later = pl.col(single["date"]).is_null()
        if "receipt" in single:
            receipt = pl.col(single["receipt"])
            later = pl.when(receipt.is_null()).then(later).otherwise(receipt == receipt.shift())
        elif not plain(single["units"]).startswith("lineitem"):
            return
        keys = [single[role] for role in ("date", "store") if role in single]
        fields = [name for name in keys + self.roles.many["void"] if self.cells[name].has_nulls()]
        if not fields:
            return
        first = pl.when(~later.fill_null(False)).then(pl.int_range(pl.len())).forward_fill()
        filled = self.cells.with_columns(
            pl.coalesce(name, pl.col(name).gather(first)) for name in fields
        )
        changed = (self.cells[key].is_null() & filled[key].is_not_null() for key in keys)
        self.tally.count("continued", self.rows.to_frame("row"), pl.any_horizontal(changed))
        self.cells = filled

    def _with_uses(self) -> "Layout":
        by_header = self.roles.by_header()
        for header in self.cells.columns:
            role = by_header.get(header, "factors")
            role = {"factors": "factor", "ignore": "ignored"}.get(role, role)
            self.uses.setdefault(header, ColumnUse(column=header, role=role))
        return self
