"""Dates as shops write them. A timestamp counts for the day on the shop's own clock."""

import datetime
import re
from collections.abc import Iterable

import polars as pl

from pricerung.errors import InputError
from pricerung.sales import limits
from pricerung.sales.numbers import BLANK_NUMBERS
from pricerung.sales.options import DateOrder

TIME = r"(?:[T\s,]+|\s+at\s+)[0-9]{1,2}:[0-9]{2}.*$"

_MONTH_NAMES = (
    "jan ene|feb fév fev|mar mär mrz|apr avr abr|may mai|jun juin|jul juil|aug aoû aou ago"
    "|sep set|oct okt out|nov|dec dez déc dic"
)
_MONTHS = {
    name: month for month, names in enumerate(_MONTH_NAMES.split("|"), 1) for name in names.split()
}
_WEEKDAY = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b")
_ISO = re.compile("([0-9]{4})-([0-9]{2})-([0-9]{2})")
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_EXCEL_EPOCH = datetime.date(1899, 12, 30)

Readings = dict[DateOrder, datetime.date]


def read_dates(
    column: pl.Series, chosen: DateOrder | None, earlier: DateOrder | None
) -> tuple[pl.Series, pl.Series, DateOrder | None]:
    """Dates or period numbers; the positions of unreadable cells; the order that was used."""
    if column.dtype in (pl.Date, pl.Datetime):
        dates = column.dt.date()
        return dates, (~dates.dt.year().is_between(1900, 2200)).arg_true(), None
    text = column.cast(pl.String)
    if text.head(1000).str.contains(":").any():
        text = _without_time(text)
    spellings = text.unique().drop_nulls().sort()
    tidy = spellings.str.strip_chars(" \t\u00a0'").str.replace(TIME, "").str.to_lowercase()
    written = ~tidy.is_in(BLANK_NUMBERS)
    spellings, tidy = spellings.filter(written), tidy.filter(written)
    numbers = tidy.str.extract(r"^(?:week|wk|w|period|p|day)?\s*(-?[0-9]{1,13}(?:\.[0-9]+)?)$")
    order = None
    if numbers.count() * 2 > len(numbers):
        values = _from_numbers(numbers.cast(pl.Float64), column.name)
    else:
        limits.check(len(tidy), 5 * limits.MAX_PERIODS, "different dates", "Check the mapping.")
        readings = {spelling: _readings(spelling) for spelling in tidy}
        order = chosen or _order(readings, earlier, column.name)
        values = pl.Series(
            [readings[spelling].get(order or "dmy") for spelling in tidy], dtype=pl.Date
        )
    positions = text.cast(pl.Enum(spellings), strict=False).to_physical()
    return values.gather(positions), values.is_null().gather(positions).arg_true(), order


def looks_like_dates(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.dtype in (pl.Date, pl.Datetime)
    sample = column.head(200).drop_nulls().head(10).str.replace(TIME, "").str.to_lowercase()
    return 2 * sum(bool(_readings(text)) for text in sample) > len(sample)


def _without_time(text: pl.Series) -> pl.Series:
    """Timestamps are nearly all different, and their days are few."""
    if text.str.slice(0, 11).unique().str.contains("^[0-9]{4}-[0-9-]{5}[T ]$").all():
        return text.str.slice(0, 10)
    return text.str.replace(TIME, "")


def _from_numbers(numbers: pl.Series, header: str) -> pl.Series:
    """Period numbers, unless they are plainly dates written as numbers."""
    whole = numbers.floor().cast(pl.Int64)
    middle = whole.sort().drop_nulls()[whole.count() // 2]
    if 19000101 <= middle <= 22001231:
        return whole.cast(pl.String).str.to_date("%Y%m%d", strict=False)
    if 190001 <= middle <= 220053 and (whole % 100).is_between(1, 53).all():
        weeks = (whole % 100 > 12).any() or re.search("week|wk", header, re.I)
        form = "{}-w{}" if weeks else "{}-{}"
        spelt = [form.format(*divmod(number or 0, 100)) for number in whole]
        return pl.Series([_readings(text).get("ymd") for text in spelt], dtype=pl.Date)
    if middle > 3e8:
        seconds = whole // 1000 if middle > 3e11 else whole
        return (seconds // 86400).set(~seconds.is_between(0, 7e9), None).cast(pl.Date)
    if 32874 <= middle <= 60000:
        days = whole + (_EXCEL_EPOCH - datetime.date(1970, 1, 1)).days
        return days.set(~whole.is_between(2, 109000), None).cast(pl.Date)
    return whole.set(whole != numbers, None)


def _readings(text: str) -> Readings:
    """The date that the text is under each order of day, month and year that it allows."""
    if iso := _ISO.fullmatch(text):
        return _always(_date(iso[1], int(iso[2]), iso[3]))
    # A range of dates counts as its first.
    text = _WEEKDAY.sub("", re.split(r" (?:-|–|to) |(?<=-\d\d)/", text[:60])[0])
    fields = re.findall("[0-9]+", text)
    words = [
        word
        for word in re.findall(r"[^\W\d_]+", text)
        if word not in ("年", "月", "日", "de", "of")
    ]
    lengths = [len(field) for field in fields]
    if words == ["w"] and lengths in ([4, 1], [4, 2]):
        try:
            return _always(datetime.date.fromisocalendar(int(fields[0]), int(fields[1]), 1))
        except ValueError:
            return {}
    if words:
        month = _MONTHS.get(words[0][:4]) or _MONTHS.get(words[0][:3])
        if month is None or len(words) > 1 or len(fields) not in (1, 2):
            return {}
        day, year = ["1", *fields][-2:]
        return _always(_date(day, month, year) if len(day) == 4 else _date(year, month, day))
    if len(fields) == 2 and 4 in lengths:
        year, number = sorted(fields, key=len, reverse=True)
        return _always(_date(year, int(number), "1"))
    if len(fields) != 3:
        return {}
    first, second, third = fields
    if len(first) == 4:
        return _always(_date(first, int(second), third))
    dates = (
        _date(third, int(second), first),
        # Nobody who writes dots puts the month first.
        None if "." in text and int(second) <= 12 else _date(third, int(first), second),
        _date(first, int(second), third) if lengths == [2, 2, 2] else None,
    )
    return {order: date for order, date in zip(_ORDERS, dates, strict=True) if date}


def _always(date: datetime.date | None) -> Readings:
    return dict.fromkeys(_ORDERS, date) if date else {}


def _date(year: str, month: int, day: str) -> datetime.date | None:
    number = int(year)
    if len(year) == 2:
        number += 2000 if number < 69 else 1900
    try:
        return datetime.date(number, month, int(day)) if 1900 <= number <= 2200 else None
    except (ValueError, OverflowError):
        return None


def _order(readings: dict[str, Readings], earlier: DateOrder | None, name: str) -> DateOrder | None:
    """The order that reads most of the column. None if the order makes no difference."""
    open_to_doubt = {
        text: found
        for text, found in readings.items()
        if found and found != _always(found.get("dmy"))
    }
    if not open_to_doubt:
        return None
    fits = {
        order: [found[order] for found in open_to_doubt.values() if order in found]
        for order in _ORDERS
    }
    most = max(map(len, fits.values()))
    orders = [order for order in _ORDERS if len(fits[order]) == most]
    if earlier in orders:
        return earlier
    if "ymd" in orders:
        # Taking days for years scatters a history over decades.
        tightest = min(_years(fits[order]) for order in orders)
        orders = [order for order in orders if _years(fits[order]) <= tightest + 2]
    if all(fits[order] == fits[orders[0]] for order in orders):
        return orders[0]
    example, found = max(
        open_to_doubt.items(), key=lambda item: len({item[1].get(o) for o in orders})
    )
    meanings = " or ".join(f"{found[o]:%d %B %Y} ({o})" for o in orders if o in found)
    raise InputError(
        f"The dates in column {name!r} are ambiguous: {example} may be {meanings}.",
        f"Set the option `date_order` to {' or '.join(orders)}.",
        column=name,
    )


def _years(dates: Iterable[datetime.date]) -> int:
    years = [date.year for date in dates]
    return max(years) - min(years)
