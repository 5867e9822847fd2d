"""Bad input gets an error that names the cause, and limits are met before the work is done."""

import gzip
import io
import subprocess
import sys

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from pricerung import InputError, NotEnoughEvidence, Sales, read_sales
from pricerung.errors import TooLarge
from pricerung.sales import limits
from tests.sales.samples import clean, history

CLEAN = clean(12)
TEXT = CLEAN.write_csv()


def with_cell(row, column, value):
    """`row` is numbered as a spreadsheet shows it."""
    frame = CLEAN.cast(pl.String)
    frame[row - 2, column] = value
    return frame.write_csv().encode()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "empty"),
        (b"\n \n", "empty"),
        (b"date,product,price,units\n", "no rows"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, "binary"),
        (bytes(5000), "binary"),
        (TEXT.encode("utf-16-le"), "Save text as UTF-8"),
        (gzip.compress(TEXT.encode())[:-20], "damaged"),
        (b"PAR1" + bytes(50), "damaged"),
        (b"PK\x03\x04" + bytes(50), "damaged"),
        (b'[{"date": 1,', "JSON"),
        (b"[" * 100_000, "JSON"),
        ([], "no rows"),
        ([1, 2], "not an object"),
        (42, "cannot be read"),
        ("no/such/file.csv", "cannot be read"),
        (CLEAN.drop("units"), "no units column"),
        (CLEAN.drop("price"), "no price or revenue column"),
        (CLEAN.drop("product"), '"value"'),
        (CLEAN.with_columns(units=-pl.col("units")), "No row is a sale"),
        (CLEAN.with_columns(product=pl.lit("5.01E+12")), "rounded the codes"),
        (
            CLEAN.with_columns(units=pl.col("units") * pl.col("price")).rename({"units": "Sales"}),
            "looks like revenue",
        ),
        (history([1] * 10).with_columns(price=pl.Series(["$2", "€2"] * 5)), "mixes currencies"),
        (CLEAN.with_columns(Currency=pl.Series(["EUR", "USD"] * 18)), "several currencies: EUR"),
        (CLEAN.with_columns((pl.col("price") / 1.2).alias("Price (net)")), "may be the price"),
        (CLEAN.with_columns(revenue=pl.col("price") * pl.col("units") / 100), "same unit of money"),
        (CLEAN.with_columns(price=2.5 * pl.col("units")), "in step with the quantity"),
        (CLEAN.with_columns(pl.col("cost") * 12), "several times their price"),
        (
            CLEAN.with_columns(pl.when(pl.col("date").is_first_distinct()).then("date")),
            "date on every row",
        ),
        (
            CLEAN.with_columns(pl.col("price") * pl.Series([1] * 21 + [100] * 15)),
            "one unit and currency",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_error_names_the_cause(source, cause):
    with pytest.raises(InputError, match=cause):
        read_sales(source)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("price", "-2.5"),
        ("price", "cheap"),
        ("price", "inf"),
        ("cost", "-1"),
        ("units", "1.2.3"),
        ("date", "2024-02-30"),
    ],
)
def test_a_bad_cell_is_named_by_row_and_column(column, value):
    with pytest.raises(InputError) as raised:
        read_sales(b"A title\n\n" + with_cell(9, column, value).replace(b"\n", b"\n\n", 1))
    assert (raised.value.row, raised.value.column) == (12, column)


def test_a_column_given_twice_is_read_once_or_as_mapped():
    assert read_sales(CLEAN.with_columns(Price="price")).table.equals(read_sales(CLEAN).table)
    both = CLEAN.with_columns((pl.col("price") * 2).alias("Price (gross)"))
    gross = read_sales(both, columns={"price": "Price (gross)"})
    assert gross.table["price"].sum() == pytest.approx(2 * CLEAN["price"].sum())


def test_a_row_with_too_many_cells_is_named():
    with pytest.raises(InputError) as raised:
        read_sales(TEXT.replace("Café crème", "Café, crème", 1).encode())
    assert raised.value.row == 4


def test_a_mapping_to_a_missing_column_lists_the_columns():
    with pytest.raises(InputError, match=r"'wk'.*date, product"):
        read_sales(CLEAN, columns={"date": "wk"})


def test_too_few_periods():
    with pytest.raises(NotEnoughEvidence, match="too few periods"):
        read_sales(clean(limits.MIN_PERIODS - 1))


def test_other_bytes_are_no_stored_history():
    with pytest.raises(InputError, match="format 1"):
        Sales.from_bytes(b"PK")


@pytest.mark.parametrize(
    ("limit", "value", "what"),
    [
        ("MAX_BYTES", 100, "bytes"),
        ("MAX_UNPACKED_BYTES", 1000, "unpacked"),
        ("MAX_ROWS", 35, "rows"),
        ("MAX_COLUMNS", 5, "columns"),
        ("MAX_CELLS", 200, "cells"),
        ("MAX_PRODUCTS", 2, "products"),
        ("MAX_PERIODS", 11, "periods"),
    ],
)
def test_each_limit_is_held(monkeypatch, limit, value, what):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(TooLarge, match=what):
        read_sales(gzip.compress(TEXT.encode()))


def test_zeros_count_against_the_limit_of_rows(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 100)
    with pytest.raises(TooLarge, match="zeros"):
        read_sales(pl.concat(history([2.0] * 60, units=1, product=p) for p in "AB").gather_every(2))


def test_one_far_cell_in_a_workbook_is_refused():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "date")
        sheet.write("XFD1048576", 1)
    with pytest.raises(TooLarge):
        read_sales(buffer.getvalue())


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with setrlimit")
def test_a_gzip_bomb_is_refused_under_a_memory_cap(tmp_path):
    path = tmp_path / "bomb.gz"
    path.write_bytes(gzip.compress(b"1,A,2,3\n" * 2**20) * 1000)  # 8 GB
    script = f"""
import resource, pricerung.errors, pricerung.sales.reading as reading
used = int(open("/proc/self/status").read().split("VmData:")[1].split()[0]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 2**27,) * 2)
try:
    reading.read_sales({str(path)!r})
except pricerung.errors.TooLarge as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "50,000,000 rows" in done.stdout, done.stderr


HEADERS = [
    *CLEAN.columns,
    "store",
    "promo",
    "stock",
    "revenue",
    "receipt",
    "void",
    "category",
    "item",
    "t",
    "row",
    "*",
    "^a$",
    "",
]
CELLS = st.sampled_from(
    [
        None,
        "",
        0,
        1,
        -1,
        2.5,
        1e29,
        1e-300,
        10**40,
        float("nan"),
        True,
        "x",
        "Total",
        "1,234",
        "2024-01-03",
        "1/2/3",
        "9999-12-31",
        [1],
        {},
        "\ud800",
        "\0",
    ]
)


def reads_or_refuses(source, **options):
    try:
        sales = read_sales(source, **options)
    except InputError:
        return
    assert sales.report.totals.used.units == pytest.approx(
        sales.table["units"].sum(), rel=1e-6, abs=1e-3
    ) or (sales.report.totals.read.units > 1e20)
    assert (sales.table["price"] > 0).all() and not sales.table["price"].has_nulls()
    assert Sales.from_bytes(sales.to_bytes()).report == sales.report


@settings(max_examples=150)
@given(
    st.dictionaries(st.sampled_from(HEADERS), st.lists(CELLS, min_size=1, max_size=3), max_size=3),
    st.lists(st.tuples(st.integers(0, 35), st.sampled_from(HEADERS), CELLS), max_size=4),
    st.sampled_from(
        [{}, {"grain": "lines"}, {"grain": "periods"}, {"period": "day"}, {"decimal": ","}]
    ),
    st.booleans(),
)
def test_odd_records_are_read_or_refused(columns, cells, options, as_side):
    records = CLEAN.to_dicts()
    for header, values in columns.items():
        for number, record in enumerate(records):
            record[header] = values[number % len(values)]
    for number, header, value in cells:
        records[number][header] = value
    reads_or_refuses(CLEAN if as_side else records, side=[records] * as_side, **options)


@settings(max_examples=100)
@given(
    st.lists(
        st.tuples(
            st.integers(0, len(TEXT)),
            st.integers(0, 60),
            st.sampled_from([b"", b'"', b",", b"\n", b"\r", b";", b"\xff", b"-", b"9"])
            | st.binary(max_size=4),
        ),
        max_size=4,
    )
)
def test_damaged_text_is_read_or_refused(edits):
    text = TEXT.encode()
    for at, length, insert in edits:
        text = text[:at] + insert + text[at + length :]
    reads_or_refuses(text)
