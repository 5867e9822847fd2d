"""Every form of the same table gives the same history."""

import gzip
import io
import json
import zipfile

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from pricerung import InputError, read_sales
from pricerung.sales.files import read_table
from pricerung.sales.reading import extend_sales
from tests.sales.samples import clean, counted, day, history

CLEAN = clean()
TEXT = CLEAN.write_csv()
RECORDS = json.loads(CLEAN.write_json())


def respelt(separator=",", **spellings):
    columns = {
        name: pl.Series([spell(value) for value in CLEAN[name]])
        for name, spell in spellings.items()
    }
    return CLEAN.with_columns(**columns).write_csv(separator=separator)


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def workbook(buffer):
    with xlsxwriter.Workbook(buffer, {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Figures are provisional")
        sheet = book.add_worksheet("Sales")
        sheet.write(0, 1, "Sales by day")
        for number, row in enumerate([CLEAN.columns, *CLEAN.rows(), ["Total", None, None, 9]], 2):
            sheet.write_row(number, 1, row)


def zipped(buffer):
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export.csv", TEXT)


def dated(spelling):
    return respelt(date=lambda date: date.strftime(spelling))


HEADER, _, BODY = TEXT.partition("\n")
FORMS = {
    "csv": TEXT,
    "tsv": CLEAN.write_csv(separator="\t"),
    "pipes": CLEAN.write_csv(separator="|"),
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "quoted": CLEAN.write_csv(quote_style="always"),
    "spaces": TEXT.replace(",", " , "),
    "trailing commas": HEADER + "\n" + BODY.replace("\n", ",,\n"),
    "gzip": gzip.compress(TEXT.encode()),
    "zip": written(zipped),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "symbols in utf-8": "Umsätze März €\n" + TEXT,
    "json with a mark": json.dumps(RECORDS).encode("utf-8-sig"),
    "cp1252": TEXT.encode("cp1252"),
    "xlsx": written(workbook),
    "parquet": written(CLEAN.write_parquet),
    "json": json.dumps(RECORDS),
    "json object": json.dumps({"records": RECORDS}, indent=2),
    "json lines": CLEAN.write_ndjson(),
    "records": RECORDS,
    "python records": CLEAN.to_dicts(),
    "float32": CLEAN.cast({"price": pl.Float32, "product": pl.Categorical, "date": pl.Datetime}),
    "lazy": CLEAN.lazy(),
    "pandas": pd.DataFrame(RECORDS),
    "pandas index": pd.DataFrame(RECORDS)
    .astype({"date": "datetime64[s]", "product": "category"})
    .set_index("date"),
    "german": respelt(";", price=german, units=german, cost=german, temperature=german),
    "euros": respelt(";", price=lambda price: f"{german(price)}\u00a0€"),
    "dollars": respelt(price="${:,.2f}".format, units="{:,}".format),
    "swiss": respelt(price=lambda price: f"CHF {price:,.2f}".replace(",", "'")),
    "formula codes": respelt(product='="{}"'.format),
    "title": "Sales report\nFrom 1 Jan, all stores\n\n" + TEXT,
    "title with an inch mark": 'Sales of 12" pizzas\n\n' + TEXT,
    "title on two lines": '"Sales\nreport",,\n' + TEXT,
    "title and doubled returns": ("Sales report\n" + TEXT).replace("\n", "\r\r\n"),
    "symbols in cp1252": ("© Café™ — “report”\n" + TEXT + "\n").encode("cp1252"),
    "padded title": "Sales report,,,,,\n,,,,,\n" + TEXT,
    "separator hint": "sep=;\n" + CLEAN.write_csv(separator=";"),
    "empty rows": TEXT.replace("\n2024-01-05", "\n\n,,,,,\n2024-01-05") + "\n\n",
    "totals row": TEXT + "Total,,,43600,,\nPrinted on 10 February\n",
    "totals under product": TEXT + ",Grand total,,43600,,\n",
    "header twice": TEXT.replace("\n2024-01-05", f"\n{HEADER}\n2024-01-05", 1),
    "usual headers": "DAY,Sku,Unit Price (EUR),QTY,unit-cost,temperature\n" + BODY,
    "shuffled": CLEAN.sample(fraction=1, shuffle=True, seed=1),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "dots": dated("%d.%m.%Y"),
    "compact": dated("%Y%m%d"),
    "month name": dated("%d-%b-%y"),
    "long date": dated("%A, %B %d, %Y"),
    "midnight": dated("%Y-%m-%dT00:00:00+09:00"),
    "serial": respelt(date=lambda date: 45292 + (date - day(0)).days),
    "two spellings": respelt(
        date=lambda d: f"{d:%m/%d/%y}" if d.day < 13 else f"{d.month}/{d.day}/{d.year}"
    ),
    "iso and slashes": respelt(date=lambda d: str(d) if d.day % 2 else f"{d:%d/%m/%Y}"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_frame(form):
    source = FORMS[form]
    sales = read_sales(source.encode() if isinstance(source, str) else source)
    assert_frame_equal(
        sales.table.select(CLEAN.columns), CLEAN.sort("product", "date").cast({"units": pl.Float64})
    )
    assert [factor.name for factor in sales.factors] == ["temperature"]
    assert sales.report.totals.used.units == CLEAN["units"].sum()


def test_a_path_is_read_by_its_content(tmp_path):
    path = tmp_path / "upload[1].bin"
    path.write_bytes(FORMS["xlsx"])
    assert read_sales(path).table.height == read_sales(str(path)).table.height == CLEAN.height


def test_empty_and_totals_rows_are_counted():
    sales = read_sales((TEXT + ",,,,,\nTotal,,,43600,,\n").encode())
    assert counted(sales) == {"empty": 1, "total": 1}
    assert sales.report.totals.read.rows == CLEAN.height + 2


def test_words_for_nothing_are_blanks():
    words = ["NULL", "n/a", "#N/A", "-", *map(str, range(8))]
    sales = read_sales(
        history([2.0] * 12, rain=words, cost=["NULL"] + ["1.5"] * 11).write_csv().encode()
    )
    assert sales.table["rain"].to_list() == [None] * 4 + list(range(8))
    assert sales.table["cost"].to_list() == [1.5] * 12


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Zoë Vävé-Goçlîlî", "utf-8"),
        ("Käse", "cp1252"),
        ("Crème brûlée", "cp1252"),
        ("Men’s tee™", "utf-8"),
        ("Men’s tee™", "cp1252"),
        ("コーヒー", "utf-8"),
        ("コーヒー", "cp932"),
        ("牛乳 お茶 おにぎり", "cp932"),
        ("Käsespätzle Säfte " * 3 + "x", "cp1252"),
        ("コーヒー", "utf-16"),
    ],
)
def test_names_keep_their_letters(name, encoding):
    assert (
        read_sales(TEXT.replace("Café crème", name).encode(encoding)).products["product"][2] == name
    )


@pytest.mark.parametrize(("name", "encoding"), [("ﾐﾙｸ", "cp932"), ("Żółty ser", "cp1250")])
def test_other_code_pages_are_named_and_do_not_spoil_a_later_utf8_file(name, encoding):
    frame = CLEAN.with_columns(pl.col("product").replace("Café crème", name))
    first = read_sales(frame.head(90).write_csv().encode(encoding), encoding=encoding)
    both = extend_sales(first, frame.tail(30).write_csv().encode())
    assert both.products["product"].to_list() == ["0017", "017", name]


def test_text_in_no_known_encoding_names_the_option():
    with pytest.raises(InputError, match="`encoding`"):
        read_sales(TEXT.replace("Café crème", "Ť").encode("cp1250"))


def test_an_inch_mark_is_no_quote():
    text = TEXT.replace("Café crème", '12" pizza')
    assert read_sales(text.encode()).products["product"].to_list() == ["0017", "017", '12" pizza']


def test_ambiguous_dates_name_the_option_that_settles_them():
    frame = history([2.0] * 10).with_columns(pl.col("date").dt.strftime("%d/%m/%Y"))
    with pytest.raises(InputError, match="date_order"):
        read_sales(frame)
    assert read_sales(frame, date_order="dmy").period == "day"
    assert read_sales(frame, date_order="mdy").period == "month"


@pytest.mark.parametrize(("mark", "separator", "thousands"), [(",", ",", "."), (".", ";", ",")])
def test_ambiguous_numbers_name_the_option_that_settles_them(mark, separator, thousands):
    text = (
        history([1] * 10)
        .with_columns(price=pl.lit(f"1{mark}234"))
        .write_csv(separator=separator)
        .encode()
    )
    with pytest.raises(InputError, match="`decimal`"):
        read_sales(text)
    assert read_sales(text, decimal=thousands).table["price"][0] == 1234
    assert read_sales(text, decimal=mark).table["price"][0] == 1.234


@pytest.mark.parametrize(
    ("dates", "period", "start"),
    [
        ([f"2024-W{week:02}" for week in range(1, 21)], "week", day(0)),
        ([202401 + week for week in range(20)], "week", day(0)),
        ([f"2024-{month:02}" for month in range(1, 13)], "month", day(0)),
        ([f"{day(31 * month):%b %Y}" for month in range(12)], "month", day(0)),
        ([f"{day(number):%y-%m-%d}" for number in range(60)], "day", day(0)),
        ([day(5 + 7 * week) for week in range(20)], "week", day(5)),
        ([f"{day(7 * week)} - {day(7 * week + 6)}" for week in range(20)], "week", day(0)),
        ([day(14 * fortnight) for fortnight in range(20)], "week", day(0)),
        ([f"Week {week}" for week in range(40, 60)], "number", 40),
        (list(range(40, 60)), "number", 40),
    ],
)
def test_the_period_is_read_from_the_dates(dates, period, start):
    sales = read_sales(history([2.0] * len(dates)).with_columns(date=pl.Series(dates)))
    assert (sales.period, sales.report.start, sales.report.periods) == (period, start, len(dates))


@pytest.mark.parametrize(
    ("every", "parts", "period"),
    [
        (7, {"Year": "%G", "Week": "%V"}, "week"),
        (1, {"year": "%Y", "month": "%m", "day": "%d"}, "day"),
    ],
)
def test_a_date_in_parts(every, parts, period):
    frame = history([2.0] * 70, every)
    apart = frame.with_columns(
        **{name: pl.col("date").dt.strftime(form) for name, form in parts.items()}
    )
    sales = read_sales(apart.drop("date").write_csv().encode())
    assert (sales.period, sales.table["date"].to_list()) == (period, frame["date"].to_list())


@pytest.mark.parametrize(("every", "step"), [(1, 1), (7, 1), (14, 2), (28, 4)])
def test_the_step_between_rows(every, step):
    sales = read_sales(history([2.0] * 20, every))
    assert (sales.report.step, sales.table.height) == (step, 20)


def test_a_thousands_dot_far_down_a_file_with_decimal_commas():
    frame = history([0] * 100).with_columns(
        price=pl.lit("2,50"), units=pl.Series(["999"] * 99 + ["1.234"])
    )
    assert read_sales(frame.write_csv(separator="\t").encode()).table["units"][-1] == 1234


def test_a_column_of_dates_beats_a_weekday_or_a_week_number():
    frame = CLEAN.rename({"date": "t"}).with_columns(
        week=pl.col("t").dt.week(), day=pl.col("t").dt.strftime("%a")
    )
    assert read_sales(frame).report.end == day(39)


def test_a_mapping_overrides_the_usual_headers():
    frame = CLEAN.with_columns(Paid=pl.col("price") * 2, memo=pl.col("temperature"))
    sales = read_sales(
        frame, columns={"price": "paid", "ignore": ["memo", "price"], "category": {"value": "tea"}}
    )
    assert sales.table["price"].sum() == pytest.approx(2 * CLEAN["price"].sum())
    assert sales.products["category"].to_list() == ["tea"] * 3
    uses = {use.column: use.role for use in sales.report.columns}
    assert (uses["Paid"], uses["memo"], uses["temperature"]) == ("price", "ignored", "factor")


def test_any_table_is_read_with_its_types():
    table = read_table(b"a;b;c;d\n1,5;yes;x;3\n2,5;no;y;4\n\n")
    assert table.rows() == [(1.5, 1.0, "x", 3.0), (2.5, 0.0, "y", 4.0)]
    assert read_table(b"0.5,-1.5\n2.5,3.5\n").to_dict(as_series=False) == {
        "column 1": [0.5, 2.5],
        "column 2": [-1.5, 3.5],
    }


def test_a_word_among_any_tables_numbers_is_named():
    with pytest.raises(InputError, match="Row 22, column 'b': 'oops'"):
        read_table(b"a,b\n" + b"1,2\n" * 20 + b"1,oops\n")
