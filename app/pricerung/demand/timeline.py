"""Dates as whole numbers, and the calendar factors that are made from them."""

import datetime
from collections.abc import Iterable
from typing import Literal

import numpy as np
from pydantic import Field, model_validator

from pricerung.arrays import Floats, Ints
from pricerung.demand.options import When
from pricerung.errors import InputError
from pricerung.options import Options

WEEKDAY, SEASON, TREND, HOLIDAY = CALENDAR = tuple(
    f"calendar.{name}" for name in ("weekday", "season", "trend", "holiday")
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
WAVES = ("sin 1", "cos 1", "sin 2", "cos 2", "sin 3", "cos 3")
LEVELS = {WEEKDAY: WEEKDAYS, SEASON: WAVES, HOLIDAY: (None,)}

EPOCH = datetime.date(1970, 1, 1)


class Timeline(Options):
    """The dates that a model was fitted on. A tick is a day since 1970, or a period number."""

    period: Literal["day", "week", "month", "number"]
    step: int = Field(1, ge=1, le=10**6)
    """How many of those one row covers: 2 for fortnights, 3 for quarters."""
    first: When
    last: When
    country: str | None = Field(None, max_length=6)
    """Whose public holidays are a factor."""

    @model_validator(mode="after")
    def _is_sound(self) -> "Timeline":
        if self.tick(self.first) > self.tick(self.last):
            raise ValueError("The timeline ends before it starts")
        if self.country:
            public_holidays(self.country, [])
        return self

    @property
    def dated(self) -> bool:
        return self.period != "number"

    @property
    def four_weeks(self) -> int:
        return max(round({"day": 28, "month": 1}.get(self.period, 4) / self.step), 1)

    @property
    def year(self) -> float:
        """Ticks a year. Numbered periods are taken for weeks, unless there are too many."""
        many = self.tick(self.last) - self.tick(self.first) > 350
        return 365.25 if self.dated or many else 365.25 / 7

    def tick(self, when: datetime.date | int) -> int:
        if isinstance(when, datetime.date) != self.dated:
            kind = "dates" if self.dated else "period numbers"
            raise InputError(f"The data has {kind}, and {when} is not one.", f"Use {kind}.")
        return (when - EPOCH).days if isinstance(when, datetime.date) else when

    def when(self, tick: int) -> datetime.date | int:
        return EPOCH + datetime.timedelta(int(tick)) if self.dated else int(tick)

    def shift(self, ticks: Ints | int, periods: Ints | int) -> Ints:
        periods = periods * self.step
        if self.period == "month":
            months = np.asarray(ticks).astype("datetime64[D]").astype("datetime64[M]") + periods
            return months.astype("datetime64[D]").astype(np.int64)
        return np.asarray(ticks) + np.asarray(periods) * (7 if self.period == "week" else 1)

    def weekdays(self, ticks: Ints) -> Ints:
        return (ticks + EPOCH.weekday()) % 7

    def months(self, ticks: Ints) -> Ints:
        if self.dated:
            return ticks.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
        return (ticks % self.year / self.year * 12).astype(np.int64)

    def column(self, factor: str, level: str | None, ticks: Ints) -> Floats:
        """One column of a calendar factor."""
        if factor == WEEKDAY:
            return (self.weekdays(ticks) == WEEKDAYS.index(str(level))).astype(float)
        if factor == SEASON:
            harmonic, cosine = divmod(WAVES.index(str(level)), 2)
            return np.sin(2 * np.pi * ((harmonic + 1) * ticks / self.year + cosine / 4))
        if factor == TREND:
            # A ramp that ends with the data: a forecast stays at the latest level.
            start, end = self.ramp_ends(str(level))
            return np.clip((ticks - start) / (end - start), 0, 1)
        return self._holidays(ticks)

    def ramp(self, start: int, end: int) -> str:
        return f"{self.when(start)} to {self.when(end)}"

    def ramp_ends(self, level: str) -> tuple[int, int]:
        read = datetime.date.fromisoformat if self.dated else int
        start, end = (self.tick(read(part)) for part in level.split(" to "))
        if not -(10**13) < start < end < 10**13:
            raise ValueError(f"The trend {level!r} must end after it starts")
        return start, end

    def _holidays(self, ticks: Ints) -> Floats:
        """How many public holidays each period holds."""
        if not (self.country and self.dated):
            return np.zeros(len(ticks))
        ends = self.shift(ticks, 1)
        years = np.r_[ticks, ends].astype("datetime64[D]").astype("datetime64[Y]").astype(int)
        days = public_holidays(self.country, (np.unique(years) + EPOCH.year).tolist())
        return (np.searchsorted(days, ends) - np.searchsorted(days, ticks)).astype(float)


def public_holidays(country: str, years: Iterable[int]) -> Ints:
    import holidays  # slow to import, and seldom needed

    code, _, region = country.partition("-")
    try:
        days = holidays.country_holidays(code, subdiv=region or None, years=years)
    except NotImplementedError:
        raise ValueError(f"No public holidays are known for {country!r}") from None
    return np.array(sorted((day - EPOCH).days for day in days), dtype=np.int64)
