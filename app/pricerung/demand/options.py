"""What a user can ask of a fit and of a forecast."""

import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, StrictInt, field_validator, model_validator

from pricerung.options import Options

MAX_PERIODS = 400
MAX_FORECAST_RECORDS = 200_000

Name = Annotated[str, Field(min_length=1, max_length=1000)]
Number = Annotated[float, Field(ge=-1e15, le=1e15)]
Price = Annotated[float, Field(ge=1e-6, le=1e12)]
Day = Annotated[datetime.date, Field(ge=datetime.date(1000, 1, 1), le=datetime.date(9000, 1, 1))]
When = Annotated[StrictInt, Field(ge=-(10**12), le=10**12)] | Day
Source = Annotated[str, Field(pattern=r"^(price|units|factor):[\s\S]", max_length=1010)]
Edge = tuple[Source, Source]
Role = Literal["outside", "mediator", "result"]
FactorValue = Number | Name
FactorPath = FactorValue | Annotated[list[FactorValue], Field(min_length=1, max_length=MAX_PERIODS)]


class FitOptions(Options):
    """How to learn a demand model. The defaults need nothing declared."""

    link: Literal["auto", "identity", "log"] = "auto"
    """Whether effects add units (identity) or multiply them (log). `auto` asks the backtest."""
    score: Literal["mic", "bic"] = "mic"
    """How graphs are scored: the mixed information criterion, or the Gaussian BIC."""
    search: Literal["auto", "astar", "triplet", "local"] = "auto"
    """How the graph is searched. `auto` is exact A* wherever that fits its budget."""
    seed: int = Field(0, ge=0, le=2**31 - 1)
    """Seeds the search. The same data and seed give the same model."""
    country: str | None = Field(None, pattern=r"^[A-Z]{2}(-[A-Z0-9]{1,3})?$")
    """Adds public holidays as a factor: an ISO 3166 code such as `US`, or `DE-BY` for a region."""
    roles: dict[Name, Role] = Field(default_factory=dict, max_length=1000)
    """Prior knowledge of factors: `outside` our control, a `mediator` that prices move (visitors),
    or a `result` of sales that is never a cause (baskets). Others are judged from the data."""
    required: list[Edge] = Field(default_factory=list, max_length=100_000)
    """Edges that the graph must have, such as `["price:A", "units:B"]`."""
    forbidden: list[Edge] = Field(default_factory=list, max_length=100_000)
    """Edges that the graph must not have, such as `["factor:rain", "units:B"]`."""
    instruments: list[Name] = Field(default_factory=list, max_length=20)
    """`cost`, or factors that move prices but not demand. They correct the bias of a price that
    was set in answer to demand."""

    @field_validator("country")
    @classmethod
    def _has_holidays(cls, country: str | None) -> str | None:
        if country is not None:
            from pricerung.demand.timeline import public_holidays

            public_holidays(country, [])
        return country

    @model_validator(mode="after")
    def _edges_make_sense(self) -> "FitOptions":
        for parent, child in self.required + self.forbidden:
            if parent == child or child.startswith("price:"):
                raise ValueError(
                    f"The edge {parent} → {child} cannot be in a demand model: prices are set, "
                    "and nothing causes itself"
                )
        for parent, child in self.required:
            if child.startswith("factor:") and parent.startswith("units:"):
                raise ValueError(f"To say that {child} follows sales, give it the role 'result'")
        for parent, child in set(self.required) & set(self.forbidden):
            raise ValueError(f"The edge {parent} → {child} is both required and forbidden")
        return self


class Horizon(Options):
    """The periods to price for, and what is expected of them."""

    start: When | None = None
    """A date or a period number, as the data's is. Default: the period after the data's last."""
    periods: int | None = Field(None, ge=1, le=MAX_PERIODS)
    """Default: about four weeks; one period for a model with no timeline."""
    factors: dict[Name, FactorPath | dict[Name, FactorPath]] = Field(default_factory=dict)
    """A value, or one a period, or an object of those by product. For factors not given, the
    calendar is known, promotions are off, and the rest is as usual for the season."""


class ForecastRecord(Options):
    """A product at a price on a date. Further fields are factors."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    date: When | None = None
    """Default: the period after the data's last."""
    product: Name
    price: Price
    store: Name | None = None
    """Default: all stores together."""

    @property
    def factors(self) -> dict[str, Any]:
        return self.model_extra or {}


class ForecastRequest(Options):
    """Records of one date and store are one scenario; other products keep their current price."""

    records: list[ForecastRecord] = Field(min_length=1, max_length=MAX_FORECAST_RECORDS)
