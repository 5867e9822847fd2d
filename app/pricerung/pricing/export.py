"""The price file that a retail system loads, and the file that undoes it."""

import csv
import io
import json
from datetime import date
from typing import Any, Literal

from pricerung.errors import InputError
from pricerung.pricing.price_list import PriceLine, PriceList
from pricerung.pricing.shelf import decimals

Format = Literal["csv", "xlsx", "json"]

COLUMNS = [
    "product",
    "zone",
    "current_price",
    "price",
    "effective_date",
    "reason",
    "cost",
    "expected_units",
    "expected_profit",
]
# What a spreadsheet takes for the start of a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def price_file(
    price_list: PriceList, format: Format = "csv", changed: bool = False, rollback: bool = False
) -> bytes:
    """A row a product and zone, or only those that change. A rollback swaps old and new."""
    writers = {"csv": _csv, "xlsx": _xlsx, "json": _json}
    if format not in writers:
        raise InputError(f"There is no price file format {format!r}.", "Use csv, xlsx or json.")
    lines = [line for line in price_list.prices if not changed or line.price != line.current_price]
    rows = [_row(line, price_list.effective_date, rollback) for line in lines]
    return writers[format](rows, decimals(price_list.currency_unit))


def _row(line: PriceLine, effective_date: date | int | None, rollback: bool) -> dict[str, Any]:
    row: dict[str, Any] = dict(line) | {"effective_date": effective_date}
    if rollback:
        margin = None if line.cost is None else line.current_price - line.cost
        row |= {
            "current_price": line.price,
            "price": line.current_price,
            "reason": "Rollback to the earlier price.",
            "expected_units": line.current_units,
            "expected_profit": None if margin is None else margin * line.current_units,
        }
    for forecast in ("expected_units", "expected_profit"):
        row[forecast] = row[forecast] and round(row[forecast], 2)
    return {column: row[column] for column in COLUMNS}


def _json(rows: list[dict[str, Any]], places: int) -> bytes:
    return json.dumps(rows, default=date.isoformat, ensure_ascii=False).encode()


def _csv(rows: list[dict[str, Any]], places: int) -> bytes:
    def cell(column: str, value: Any) -> Any:
        if isinstance(value, str) and value.startswith(FORMULA_STARTS):
            return f"'{value}"
        if column.endswith("price") and round(value, places) == value:
            return f"{value:.{places}f}"
        return value

    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    writer.writerows([cell(*item) for item in row.items()] for row in rows)
    return text.getvalue().encode()


def _xlsx(rows: list[dict[str, Any]], places: int) -> bytes:
    import xlsxwriter

    file = io.BytesIO()
    with xlsxwriter.Workbook(
        file, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}
    ) as book:
        sheet = book.add_worksheet("Prices")
        # Text is always written as text, never taken for a formula, a link or a number.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.write_row(0, 0, COLUMNS, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(COLUMNS) - 1, 15)
        sheet.set_column(2, 3, 15, book.add_format({"num_format": f"{0:.{places}f}"}))
        sheet.set_column(5, 5, 90)
        for place, row in enumerate(rows, start=1):
            sheet.write_row(place, 0, list(row.values()))
    return file.getvalue()
