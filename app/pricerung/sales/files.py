"""Any source as a table of cells. A file's form is told from its content, not its name."""

import gzip
import io
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import fastexcel
import numpy as np
import polars as pl

from pricerung.errors import InputError
from pricerung.sales import frames, limits
from pricerung.sales.cells import bad_cell, read_factor
from pricerung.sales.dates import looks_like_dates, read_dates
from pricerung.sales.numbers import NumberStyle
from pricerung.sales.options import Encoding, ReadOptions
from pricerung.sales.sheets import LONGEST_ROW, Sheet, from_delimited, from_grid, known_headers

FORMS = "Send CSV, TSV, xlsx, Parquet, JSON or JSON Lines; text may be gzipped or zipped."

_JSON = re.compile(rb'[\s\0\xef\xbb\xbf\xff\xfe]*(\{|\[[\s\0]*[]{["])')
_DAMAGED = (
    *(EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, NotImplementedError),
    *(fastexcel.FastExcelError, pl.exceptions.PolarsError, pl.exceptions.PanicException),
)


def read_table(source: Any) -> pl.DataFrame:
    """Any table with no retail meaning put on it: numbers as Float64, dates, and text."""
    sheet = open_sheet(source, ReadOptions())
    style = NumberStyle.of(sheet.frame, semicolons=sheet.semicolons)
    columns = []
    for column in sheet.frame:
        if looks_like_dates(column):
            values = read_dates(column, None, "dmy")[0]
        else:
            values, junk = read_factor(column, style)
            if len(junk):
                raise bad_cell(column, junk, sheet.rows, "not a number", "Correct or empty it.")
        columns.append(values.alias(column.name))
    return pl.DataFrame(columns).filter(pl.any_horizontal(pl.all().is_not_null()))


def open_sheet(source: Any, options: ReadOptions, codes: Collection[str] = ()) -> Sheet:
    """A path, bytes, a frame or a list of records. The columns in `codes` keep their spelling."""
    if not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview):
        return Sheet(frames.from_object(source))
    try:
        with _unpacked(source) as stream:
            return _read(stream, options, codes)
    except _DAMAGED as error:
        detail = str(error).partition("\n")[0][:200]
        raise InputError(f"The file is damaged or cut short ({detail}).", FORMS) from None
    except OSError as error:
        raise InputError(f"The file cannot be read: {error}.") from None


@contextmanager
def _unpacked(source: Any) -> Iterator[IO[bytes]]:
    """The content, unpacked to disk so that a limit is met before memory is spent."""
    with ExitStack() as stack:
        named = isinstance(source, str | os.PathLike)
        stream: Any = stack.enter_context(Path(source).open("rb")) if named else io.BytesIO(source)
        limits.check(_size(stream), limits.MAX_BYTES, "bytes", "Send it gzipped or as Parquet.")
        if packed := _packed_content(stream):
            stream = stack.enter_context(tempfile.TemporaryFile())
            _count_lines(packed, copy_to=stream)
        yield stream


def _size(stream: IO[bytes]) -> int:
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    return size


def _head(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    head = stream.read(1024)
    stream.seek(0)
    return head


def _packed_content(stream: IO[bytes]) -> Any:
    head = _head(stream)
    if head.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=stream)
    if not head.startswith(b"PK\x03\x04"):
        return None
    archive = zipfile.ZipFile(stream)
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise InputError("The zip file has a password.", "Send it without one.")
    names = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
    if any(name.startswith("xl/") for name in names):
        return None
    if len(names) != 1:
        raise InputError(f"The zip file holds {len(names)} files, not one table.", FORMS)
    return archive.open(names[0])


def _count_lines(stream: IO[bytes], copy_to: IO[bytes] | None = None) -> int:
    """Reads a piece at a time, and stops at the first limit that is passed."""
    size = lines = unbroken = 0
    while chunk := stream.read(2**16):
        size += len(chunk)
        lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
        limits.check(size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")
        limits.check(lines - 1, limits.MAX_ROWS, "rows")
        unbroken = 0 if re.search(b"[\n\r}]", chunk) else unbroken + len(chunk)
        limits.check(unbroken, LONGEST_ROW, "bytes in one row", FORMS)
        if copy_to:
            copy_to.write(chunk)
    stream.seek(0)
    return lines


def _read(stream: IO[bytes], options: ReadOptions, codes: Collection[str]) -> Sheet:
    head = _head(stream)
    if head.startswith(b"PAR1"):
        return _read_parquet(stream)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _read_workbook(stream, options.sheet)
    is_json = _JSON.match(head)
    if is_json:
        _check_document(_size(stream))
    lines = _count_lines(stream)
    text = _as_utf8(stream.read(), options.encoding)
    return Sheet(frames.from_json(text)) if is_json else from_delimited(text, lines, codes)


def _check_document(size: int) -> None:
    limit = limits.MAX_DOCUMENT_BYTES
    limits.check(size, limit, "bytes of JSON or unpacked xlsx", "Send it as CSV or Parquet.")


def _as_utf8(data: bytes, encoding: Encoding | None) -> bytes:
    """The first of the encodings that fits.

    The library gets next to no sample to rate: by its ranking, UTF-8 that is full of € loses to
    cp1252, and Käse in cp1252 is Japanese.
    """
    order = ["utf_8", "utf_16", *([encoding] if encoding else ["cp1252", "cp932"])]
    fits = charset_normalizer.from_bytes(
        data, cp_isolation=order, steps=1, chunk_size=1, threshold=10, preemptive_behaviour=False
    )
    text = str(min(fits, key=lambda fit: order.index(fit.encoding))) if fits else None
    if text is None or len(re.findall("[\0-\x08]", text[:1000])) > 3:
        raise InputError(
            "The file is binary, or text in an encoding that is not known.",
            f"{FORMS} Save text as UTF-8, or set the option `encoding`.",
        )
    return text.encode()


def _read_parquet(stream: IO[bytes]) -> Sheet:
    data = stream.read()
    scan = pl.scan_parquet(data)
    limits.check_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
    return Sheet(frames.from_object(scan.collect()))


def _read_workbook(stream: IO[bytes], name: str | None) -> Sheet:
    _check_document(_size(stream))
    if zipfile.is_zipfile(stream):
        _check_workbook(zipfile.ZipFile(stream))
    stream.seek(0)
    book = fastexcel.read_excel(stream.read())
    if name is not None and name not in book.sheet_names:
        sheets = ", ".join(book.sheet_names)
        raise InputError(f"The workbook has no sheet {name!r}.", f"Its sheets are {sheets}.")
    grids = {
        title: book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
        for title in ([name] if name else book.sheet_names)
    }
    sheets_read = {title: from_grid(grid) for title, grid in grids.items() if grid.height}
    if not sheets_read:
        raise InputError("The workbook is empty.", "Send one with a header and rows of sales.")
    title = max(sheets_read, key=lambda title: known_headers(sheets_read[title].frame.columns))
    sheet = sheets_read.pop(title)
    if twins := [t for t, other in sheets_read.items() if other.frame.schema == sheet.frame.schema]:
        raise InputError(
            f"The sheets {title!r} and {twins[0]!r} have the same columns.",
            "Name one with the option `sheet`, and add the others as later uploads.",
        )
    return sheet


def _check_workbook(archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full grid, so one far cell in a tiny file could take all memory."""
    _check_document(sum(member.file_size for member in archive.infolist()))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            xml = archive.read(name)
            rows = max(map(int, re.findall(rb'row r="(\d{1,9})"', xml)), default=0)
            far = max(
                re.findall(rb' r="([A-Z]{2,3})\d', xml), key=lambda c: (len(c), c), default=b"Z"
            )
            columns = sum((letter - 64) * 26**place for place, letter in enumerate(far[::-1]))
            limits.check(rows * columns, limits.MAX_CELLS // 10, "cells in a sheet", "Send CSV.")
