"""Codes, flags and factors from the cells that hold them."""

import polars as pl

from pricerung.errors import InputError
from pricerung.sales.numbers import BLANK_NUMBERS, BLANKS, NumberStyle, read_numbers

_YES = ["1", "1.0", "true", "t", "yes", "y", "on", "ja", "wahr", "oui", "vrai", "si", "sí"]
_NO = ["0", "0.0", "false", "f", "no", "n", "off", "nein", "falsch", "non", "faux"]
_NO_PROMOTION = [*_NO, *BLANK_NUMBERS, "regular", "normal", "base", "no promo", "no promotion"]
_VOID = r"^(void|cancel|refunded$|return|refund$|failed|declined|expired)|^[0-9]+[-/.][0-9]+[-/.]"


def bad_cell(
    column: pl.Series, at: pl.Series, rows: pl.Series, fault: str, remedy: str
) -> InputError:
    """`at` has the positions of the bad cells, and `rows` the number of every row."""
    row, value = rows[at[0]], str(column[at[0]])[:60]
    others = f" The same goes for {len(at) - 1:,} more rows." if len(at) > 1 else ""
    cause = f"Row {row}, column {column.name!r}: {value!r} is {fault}.{others}"
    return InputError(cause, remedy, row=row, column=column.name)


def read_codes(column: pl.Series) -> pl.Series:
    """Trimmed text as an Enum in sorted order, so that 0017 stays 0017 and sorting is cheap."""
    text = column.cast(pl.String)
    spellings = text.unique().drop_nulls()
    tidy = spellings.str.normalize("NFC").str.replace_all("\0", "").str.strip_chars()
    tidy = tidy.str.replace(r"""^(?:="(.*)"|'([0-9]+))$""", "${1}${2}")
    if column.dtype.is_float():
        tidy = tidy.str.strip_suffix(".0")
    tidy = tidy.set(tidy.str.to_lowercase().is_in(BLANKS), None)
    codes = pl.Enum(tidy.drop_nulls().unique().sort())
    positions = text.cast(pl.Enum(spellings)).to_physical()
    return tidy.cast(codes).gather(positions).alias(column.name)


def levels(codes: pl.Series) -> pl.Series:
    assert isinstance(codes.dtype, pl.Enum)
    return codes.dtype.categories


def refuse_rounded_codes(codes: pl.Series) -> None:
    rounded = levels(codes).filter(levels(codes).str.contains(r"^[0-9][.,][0-9]{1,6}E\+[0-9]+$"))
    if len(rounded):
        raise InputError(
            f"A spreadsheet has rounded the codes in column {codes.name!r}, as in {rounded[0]}, "
            "so products can no longer be told apart.",
            "Export the file again with that column as text.",
            column=codes.name,
        )


def _among(column: pl.Series, words: list[str], pattern: str | None = None) -> pl.Series:
    """Whether each cell is one of the words or fits the pattern, in any case; null if blank."""
    codes = read_codes(column)
    lower = levels(codes).str.to_lowercase()
    fits = lower.is_in(words) | (lower.str.contains(pattern) if pattern else False)
    return fits.gather(codes.to_physical()).alias(column.name)


def read_factor(column: pl.Series, style: NumberStyle) -> tuple[pl.Series, pl.Series]:
    """Numbers, yes and no as 1 and 0, or else text; and the positions of junk among numbers."""
    none = pl.Series(dtype=pl.UInt32)
    if column.dtype.is_temporal():
        return column.cast(pl.String), none
    if column.dtype != pl.String:
        return read_numbers(column, style)
    sample = column.drop_nulls()
    sample = sample.gather_every(len(sample) // 1000 + 1).str.strip_chars().str.to_lowercase()
    sample = sample.filter(~sample.is_in(BLANK_NUMBERS))
    if sample.str.contains("[0-9]").sum() >= 0.9 * len(sample):
        numbers, junk = read_numbers(column, style)
        if len(junk) <= 0.1 * numbers.count():
            return numbers, junk
    if sample.is_in(_YES + _NO).all() and _among(column, _YES + _NO + BLANK_NUMBERS).all():
        unknown = _among(column, BLANK_NUMBERS).fill_null(True)
        return _among(column, _YES).cast(pl.Float64).set(unknown, None), none
    return read_codes(column).cast(pl.String), none


def read_flag(column: pl.Series, style: NumberStyle) -> pl.Series:
    """A number as it is, a campaign's name as 1 and a blank as 0."""
    values, junk = read_factor(column, style)
    if values.dtype == pl.String:
        values = (~_among(values, _NO_PROMOTION)).cast(pl.Float64)
    elif len(junk):
        values = values.scatter(
            junk, (~_among(column.gather(junk), _NO_PROMOTION)).cast(pl.Float64)
        )
    values = values.fill_null(0.0)
    return values.abs() if (values < 0).any() else values


def read_void(column: pl.Series) -> pl.Series:
    """A flag, a time of cancellation or a status. In a status, 1 and yes may well mean paid."""
    status = any(word in column.name.lower() for word in ("status", "type"))
    return _among(column, [] if status else [*_YES, "x"], _VOID).fill_null(False)
