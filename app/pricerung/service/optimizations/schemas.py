from datetime import date, datetime
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, create_model

from pricerung.options import Options, Result
from pricerung.pricing.options import OptimizeOptions, Override
from pricerung.pricing.price_list import Forecast, PriceList
from pricerung.service.jobs.schemas import Job
from pricerung.service.rows import Name, Note


class OptimizationRequest(OptimizeOptions):
    model_id: Name
    name: Name | None = None


class OverridesRequest(Options):
    prices: list[Override] = Field(min_length=1, max_length=100_000)
    """Added to the earlier overrides; a later one of the same product and zone wins."""


class DecisionRequest(Options):
    by: Name | None = None
    """Who decides. The key's name is kept beside it, and stands in for it."""
    note: Note | None = None
    revision: int | None = None
    """The revision that you read. If the list has changed since, the decision is refused.
    Needed to approve overrides that were made with another key."""


class ApprovalRequest(DecisionRequest):
    accept_broken_rules: bool = False
    """Approve although an override breaks a hard rule."""


class Decision(Result):
    status: Literal["approved", "rejected"]
    by: str
    key: str | None
    """The name of the API key that was used."""
    at: datetime
    note: str | None


class TakenBack(Result):
    """A price that an earlier approved list moved, and that this one leaves as it was before."""

    product: str
    zone: str
    price: float
    """As the earlier list set it."""
    optimization_id: str
    """The earlier list."""


class Headline(Result):
    objective: Literal["profit", "revenue"]
    prices: int
    changes: int
    forecast: Forecast
    """Of the objective."""

    @classmethod
    def of(cls, price_list: PriceList) -> "Headline":
        profit = price_list.profit if price_list.objective == "profit" else None
        return cls(
            objective=price_list.objective,
            prices=len(price_list.prices),
            changes=price_list.changes,
            forecast=profit or price_list.revenue,
        )


class OptimizationSummary(Job):
    name: str | None
    model_id: str
    schedule_id: str | None
    """The schedule that made it."""
    revision: int
    """Counts from 1. Each change of the overrides adds one."""
    decision: Decision | None
    """Null until it is approved or rejected."""
    replaced_by: str | None
    """The list that was approved after this approved one, for some of the same stores."""
    summary: Headline | None


if TYPE_CHECKING:
    PendingPriceList = PriceList
else:
    # The fields of a price list, each null until the job is ready.
    PendingPriceList = create_model(
        "PendingPriceList",
        __base__=Result,
        **{
            name: (field.annotation | None, Field(None, description=field.description))
            for name, field in PriceList.model_fields.items()
        },
    )


class Optimization(PendingPriceList, OptimizationSummary):
    """A job and, once it is ready, its price list. Figures are totals over the horizon."""

    stores: dict[str, list[str]]
    """The stores of each zone, once it is ready."""
    overrides: list[Override]
    options: dict[str, Any]
    """The request's options, with the defaults filled in."""


class ExpectedAndActual(Result):
    expected_units: float
    actual_units: float
    expected_revenue: float
    actual_revenue: float
    expected_profit: float | None
    actual_profit: float | None
    """At the list's costs."""


class OutcomeLine(ExpectedAndActual):
    product: str
    zone: str
    price: float
    """As approved."""
    price_charged: float | None
    """The mean shelf price, weighted by units, deals included."""


class Outcome(ExpectedAndActual):
    """Forecast against actual, over those periods of the horizon and stores that have sales."""

    dataset_version: int
    start: date | int
    end: date | int
    periods: int
    complete: bool
    """Whether every store has sales in every period of the horizon."""
    wape: float | None
    """Σ |expected − actual| ÷ Σ actual, of the lines' units."""
    lines: list[OutcomeLine]
