"""Numbers as shops write them: `1.234,50 €`, `$1,234.50`, `(3.00)`, `15%`."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from pricerung.errors import InputError
from pricerung.sales.options import DecimalMark

BLANKS = ["", "null", "n/a", "#n/a", "nan", "<na>", "\\n", "(blank)", "(null)"]
# Words that are no number, but could be a code or a level.
BLANK_NUMBERS = [*BLANKS, "na", "n.a.", "none", "nil", "nat", "-", "--", "–", "—", ".", "?"]

_SIGN = (
    r"(?:[A-Z]{0,3}\p{Sc}|(?i:usd|eur|gbp|jpy|chf|cad|aud|nzd|sek|nok|dkk|pln|czk|inr|brl|mxn|zar"
    r"|cny|kr\.?|zł|kč|fr\.|rs\.?|kg|lbs?|pcs|ea)|円|元|\\)"
)
_NUMBER = (
    rf"^'?(?P<before>[(+\-−–]?\s*{_SIGN}?\s*[(\-−–]?)\s*"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’\s]*[0-9.])?(?:[eE][+-]?[0-9]+)?)"
    rf"\s*(?P<after>(?:{_SIGN}|%)?\s*[)\-]?)$"
)
# No shop has such a figure, and sums of squares stay finite below it.
_LARGEST = 1e30
_EITHER = r"^[1-9][0-9]{0,2}[.,][0-9]{3}$"
_WELL_FORMED = {
    ".": r"^(?:[0-9]*|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3})(?:\.[0-9]*)?(?:[eE].*)?$",
    ",": r"^(?:[0-9]*|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]*)?(?:[eE].*)?$",
}


@dataclass(frozen=True)
class NumberStyle:
    """What is known of a file's decimal mark before a column is read."""

    chosen: DecimalMark | None = None
    # Shown by the file's other columns, or by an earlier upload.
    likely: DecimalMark | None = None
    semicolons: bool = False

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        *,
        semicolons: bool,
        chosen: DecimalMark | None = None,
        earlier: DecimalMark | None = None,
    ) -> Self:
        sample = frame.gather_every(frame.height // 2000 + 1)
        texts = [column.drop_nulls() for column in sample if column.dtype == pl.String][:50]
        marks = {_mark_shown(_parts(text.unique())["digits"]) for text in texts} - {None}
        likely = marks.pop() if len(marks) == 1 else None if marks else earlier
        return cls(chosen, likely, semicolons)


def read_numbers(column: pl.Series, style: NumberStyle) -> tuple[pl.Series, pl.Series]:
    """The column as Float64, and the positions of the cells that are neither blank nor numbers."""
    if column.dtype != pl.String:
        if column.dtype == pl.Float64 and column.is_between(-_LARGEST, _LARGEST).all():
            return column, pl.Series(dtype=pl.UInt32)
        numbers = column.cast(pl.String if column.dtype.is_temporal() else pl.Float64)
        return _finite(numbers.cast(pl.Float64, strict=False), column.is_not_null())
    if (style.chosen or style.likely or ("," if style.semicolons else ".")) == ".":
        numbers = column.cast(pl.Float64, strict=False)
        if numbers.null_count() == column.null_count():
            return _finite(numbers, column.is_not_null())
    spellings = column.drop_nulls().unique(maintain_order=True)
    values = _parse(spellings, style)
    numbers = column.replace_strict(spellings, values, default=None, return_dtype=pl.Float64)
    blank = spellings.str.strip_chars().str.to_lowercase().is_in(BLANK_NUMBERS)
    return _finite(numbers, column.is_in(spellings.filter(~blank).implode()).fill_null(False))


def _finite(numbers: pl.Series, written: pl.Series) -> tuple[pl.Series, pl.Series]:
    sound = (numbers.abs() < _LARGEST).fill_null(False)
    unreadable = (written & ~sound & ~numbers.is_nan().fill_null(False)).arg_true()
    if sound.sum() < numbers.count():
        numbers = numbers.set(~sound, None)
    return numbers, unreadable


def _parts(spellings: pl.Series) -> pl.DataFrame:
    parts = (
        spellings.str.normalize("NFKC")
        .str.strip_chars()
        .str.extract_groups(_NUMBER)
        .struct.unnest()
    )
    return parts.with_columns(pl.col("digits").str.replace_all(r"['’\s]", ""))


def _mark_shown(digits: pl.Series) -> DecimalMark | None:
    """The decimal mark under which more of the values are well formed."""
    if digits.null_count() > digits.count():
        return None
    dots, commas = (digits.str.contains(_WELL_FORMED[mark]).sum() for mark in ".,")
    return "." if dots > commas else "," if commas > dots else None


def _parse(spellings: pl.Series, style: NumberStyle) -> pl.Series:
    parts = _parts(spellings)
    digits = parts["digits"]
    mark = style.chosen or _mark_shown(digits.drop_nulls()) or style.likely
    doubtful = digits.str.contains(_EITHER) & (digits.str.contains(",") | style.semicolons)
    if mark is None and doubtful.any():
        example = spellings.filter(doubtful)[0]
        raise InputError(
            f"In column {spellings.name!r}, the mark in {example!r} may stand for thousands "
            "or for decimals.",
            'Set the option `decimal` to the decimal mark: "." or ",".',
            column=spellings.name,
        )
    signs = parts["before"] + parts["after"]
    currencies = signs.str.extract(r"(\p{Sc})").drop_nulls().unique().sort()
    if len(currencies) > 1:
        raise InputError(
            f"Column {spellings.name!r} mixes currencies: {', '.join(currencies)}.",
            "Send one dataset for each currency.",
            column=spellings.name,
        )
    mark = mark or "."
    bare = pl.col("digits").str.replace_all("," if mark == "." else ".", "", literal=True)
    value = bare.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    value = pl.when(signs.str.contains(r"[(\-−–]")).then(-value).otherwise(value)
    value = pl.when(signs.str.contains("%")).then(value / 100).otherwise(value)
    return parts.select(pl.when(digits.str.contains(_WELL_FORMED[mark])).then(value)).to_series()
