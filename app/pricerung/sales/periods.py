"""The calendar of a history: what one period is, and which period a date falls in."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from pricerung.arrays import Ints
from pricerung.errors import InputError
from pricerung.sales.options import Grain, Period
from pricerung.sales.runs import codes

# Numbered periods are taken for weeks wherever a length of time matters.
DAYS = {"day": 1, "week": 7, "month": 30, "number": 7}
_MONDAY = 4  # In days since 1970, modulo 7.


def spacing(dates: pl.Series) -> Period:
    """The period that the distinct dates are apart."""
    if dates.dtype != pl.Date:
        return "number"
    gaps = np.diff(codes(dates.unique().sort()))
    gap = np.quantile(gaps, 0.25, method="lower") if len(gaps) else 1
    return "day" if gap < 6 else "week" if gap < 28 or (gaps % 7 == 0).all() else "month"


def stride(periods: Ints) -> int:
    """How far apart the sorted, distinct periods all are: 2 for fortnights, 3 for quarters."""
    return int(np.gcd.reduce(np.diff(periods))) or 1


@dataclass(frozen=True)
class Calendar:
    period: Period
    # The weekday that dates a week, in days since 1970 modulo 7.
    anchor: int = _MONDAY
    # Whether days are summed to longer periods.
    sums: bool = False

    @classmethod
    def of(cls, dates: pl.Series, grain: Grain, wanted: Period | None) -> Self:
        dates = dates.unique()
        found = spacing(dates)
        if found == "number" and wanted:
            raise InputError(
                f"Period numbers cannot be summed to a {wanted}.", "Leave out the option `period`."
            )
        if wanted and grain == "lines":
            found = "day"
        if wanted and wanted != found and found != "day":
            raise InputError(
                f"The rows are a {found} apart, so they cannot be made into {wanted}s.",
                "Leave out the option `period`.",
            )
        anchor = int(np.bincount(codes(dates) % 7).argmax()) if found == "week" else _MONDAY
        return cls(wanted or found, anchor, sums=(wanted or found) != found)

    def periods(self, days: float) -> int:
        """How many periods make that many days; at least one."""
        return max(1, round(days / DAYS[self.period]))

    def index(self, dates: pl.Series) -> Ints:
        """The number of each date's period."""
        if self.period == "month":
            return dates.to_numpy().astype("datetime64[M]").astype(np.int64)
        if self.period == "week":
            # A weekly date that slipped by a day for a holiday still belongs to its week.
            return (codes(dates) - self.anchor + (0 if self.sums else 1)) // 7
        return codes(dates)

    def containing(self, dates: pl.Series, weeks_end: bool) -> pl.Series:
        """The date of the period that each date of a side table falls in."""
        if self.period == "week" and not self.sums and spacing(dates) == "day":
            return self.dates((codes(dates) - self.anchor + (6 if weeks_end else 0)) // 7)
        return self.dates(self.index(dates))

    def dates(self, index: Ints) -> pl.Series:
        if self.period == "number":
            return pl.Series("date", index, pl.Int64)
        if self.period == "month":
            return pl.Series("date", index.astype("datetime64[M]").astype("datetime64[D]"))
        days = index * 7 + self.anchor if self.period == "week" else index
        return pl.Series("date", days.astype(np.int32)).cast(pl.Date)

    def partly_covered(self, dates: pl.Series) -> list[int]:
        """The first and last periods, if the data lacks days of them on which the shop trades."""
        if not self.sums:
            return []
        days = codes(dates.unique().sort())
        trading = np.unique(days % 7)
        outside = np.concatenate([days[0] - np.arange(1, 8), days[-1] + np.arange(1, 8)])
        missed = self.index(pl.Series(outside[np.isin(outside % 7, trading)]).cast(pl.Date))
        return np.intersect1d(missed, self.index(pl.Series(days[[0, -1]]).cast(pl.Date))).tolist()
