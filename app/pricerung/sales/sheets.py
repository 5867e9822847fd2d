"""Finding the table in delimited text or a worksheet: its separator, header and rows."""

import csv
import io
import re
import statistics
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import polars as pl

from pricerung.errors import InputError
from pricerung.sales import limits
from pricerung.sales.headers import CODES, plain, role_of

LONGEST_ROW = 2**21
_TOP_ROWS = 50
_COMMA = re.compile("[0-9],[0-9]")
# With three decimals, it might be thousands.
_PLAIN = re.compile(r"(?![1-9][0-9]{0,2}\.[0-9]{3}$)-?[0-9]*\.?[0-9]*")


@dataclass(frozen=True)
class Sheet:
    frame: pl.DataFrame
    # The number that a spreadsheet shows beside the frame's first row.
    first_row: int = 1
    # Semicolons go with decimal commas, so there 1.234 may be a thousand and more.
    semicolons: bool = False

    @property
    def rows(self) -> pl.Series:
        return pl.int_range(self.frame.height, dtype=pl.UInt32, eager=True) + self.first_row


def from_grid(grid: pl.DataFrame) -> Sheet:
    limits.check_shape(*grid.shape)
    top = grid.head(_TOP_ROWS).rows()
    at = _header_row(top)
    frame = grid.slice(at + 1)
    frame.columns = distinct_headers(top[at])
    return Sheet(frame, first_row=at + 2)


def from_delimited(text: bytes, lines: int, codes: Collection[str]) -> Sheet:
    tops = {mark: list(islice(_rows(text[:LONGEST_ROW], mark), _TOP_ROWS)) for mark in "\t;|,"}
    separator = max(tops, key=lambda mark: _regularity(tops[mark]))
    top = tops[separator]
    if not any(cell.strip() for row in top for cell in row):
        raise InputError("The file is empty.", "Send one with a header and rows of sales.")
    at = _header_row(top)
    header = distinct_headers(top[at])
    if at == 0 and all(re.fullmatch(r"-?[0-9]*\.[0-9]+(e.[0-9]+)?", cell) for cell in header):
        at, header = -1, distinct_headers([None] * len(header))  # Bare numbers have no header.
    limits.check_shape(lines - at - 1, len(header))

    # Polars is told lines, since it would skip rows to the end of a title's lone inch mark.
    above, line_end = _through_row(text[:LONGEST_ROW], separator, at), "\n" if lines else "\r"

    # The quickest way that works: plain numbers as numbers, all as text, or row by row.
    schemas: list[dict[str, Any]] = [dict.fromkeys(header, pl.String)]
    commas = separator == ";" or any(_COMMA.search(cell) for row in top[at + 1 :] for cell in row)
    if not commas and (numbers := _plain_numbers(header, top[at + 1 :], codes)):
        schemas.insert(0, schemas[0] | dict.fromkeys(numbers, pl.Float64))
    for schema in schemas:
        with suppress(pl.exceptions.PolarsError, OSError):  # Polars takes "x^2" for zlib.
            frame = pl.read_csv(
                text,
                has_header=False,
                skip_lines=above.count(line_end),
                separator=separator,
                eol_char=line_end,
                schema=schema,
                missing_columns="insert",
            )
            break
    else:
        frame = _read_loosely(text, separator, header, at)
    return Sheet(frame, first_row=at + 2, semicolons=separator == ";")


def _plain_numbers(header: list[str], rows: list[list[str]], codes: Collection[str]) -> list[str]:
    """Columns to try as numbers at once, which halves their time and memory."""
    spelt = {plain(name) for name in codes}
    columns = zip(header, zip(*rows, strict=False), strict=False)
    return [
        name
        for name, cells in columns
        if role_of(name) not in CODES
        and plain(name) not in spelt
        and all(map(_PLAIN.fullmatch, cells))
    ]


def _lines(text: bytes) -> Iterator[str]:
    # The top of a file may end within a character.
    return io.TextIOWrapper(io.BytesIO(text), "utf-8", errors="replace", newline="")


def _through_row(text: bytes, separator: str, at: int) -> str:
    """The text up to the end of a row, which may take several lines."""
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
    list(islice(reader, at + 1))
    return "".join(islice(_lines(text), reader.line_num))


def _rows(text: bytes, separator: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
    except csv.Error:
        yield ["?"] * (limits.MAX_COLUMNS + 1)  # A cell with no end: no header is this wide.


def _read_loosely(text: bytes, separator: str, header: list[str], at: int) -> pl.DataFrame:
    """Slower, but takes an inch mark in a name and empty cells past the last column."""
    width = len(header)

    def padded() -> Iterator[list[str | None]]:
        for number, row in islice(enumerate(_rows(text, separator), 1), at + 1, None):
            if any(cell.strip() for cell in row[width:]) or any("\n" in c for c in row[-1:]):
                raise InputError(
                    f"Row {number} does not fit the header's {width} columns.",
                    f"Put quotes round a value that holds {separator!r}, and close every quote.",
                    row=number,
                )
            yield [cell or None for cell in row[:width]] + [None] * (width - len(row))

    return pl.DataFrame(padded(), schema=dict.fromkeys(header, pl.String), orient="row")


def _regularity(rows: list[list[str]]) -> tuple[int, int, int]:
    """The right separator shows known headers, and cuts most rows into equally many cells."""
    widths = Counter(len(row) for row in rows if 1 < len(row) <= limits.MAX_COLUMNS)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    return max(map(known_headers, rows), default=0), count, width


def known_headers(row: Sequence[str | None]) -> int:
    """How many different roles the cells name; one alone may be chance."""
    count = len({role_of(cell) for cell in row[:200] if cell} - {None})
    return count if count > 1 else 0


def _header_row(rows: Sequence[Sequence[str | None]]) -> int:
    """The row with most known headers; failing that, the first that is nearly full."""
    filled = [sum(bool(cell and cell.strip()) for cell in row) for row in rows]
    full = 0.7 * statistics.median_high([count for count in filled if count] or [0])
    return max(range(len(rows)), key=lambda at: (filled[at] >= full, known_headers(rows[at]), -at))


def distinct_headers(cells: Iterable[Any]) -> list[str]:
    """Tidy names that differ from each other, and that Polars takes for no pattern."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        text = "" if cell is None else str(cell).encode(errors="replace").decode()
        name = " ".join(text.replace("\ufeff", "").split()).lstrip("^*") or f"column {position}"
        while name in names:
            name = f"{name} ({position})"
        names[name] = None
    return list(names)
