from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from pricerung.demand.options import FitOptions
from pricerung.options import Options
from pricerung.pricing.options import OptimizeOptions
from pricerung.service.jobs.schemas import Job
from pricerung.service.rows import Name, Stored
from pricerung.service.schedules.cron import check_cron, check_timezone
from pricerung.service.webhooks.schemas import Url, WebhookRequest


class Plan(Options):
    """When a schedule runs, and what each run does."""

    name: Name | None = None
    cron: Annotated[str, Field(max_length=200), AfterValidator(check_cron)]
    """Minute, hour, day of month, month and weekday: `0 5 * * MON` is Mondays at 05:00."""
    timezone: Annotated[str, Field(max_length=100), AfterValidator(check_timezone)] = "UTC"
    """An IANA name, such as Europe/Paris."""
    model: FitOptions = Field(default_factory=FitOptions)
    optimization: OptimizeOptions = Field(default_factory=OptimizeOptions)
    max_drift: float | None = Field(None, ge=0, le=10)
    """How far a price may get from any that it had within `drift_days`, as a share of that one.
    By default the ladder's own limit, so that runs do not compound it."""
    drift_days: float = Field(28, gt=0, le=366)
    max_data_age_days: float | None = Field(None, gt=0, le=36500)
    """Older data holds the result for review. By default 7 days more than one period."""
    auto_approve: bool = False
    """Approve each list that is not held for review. Needs a key with the approve scope."""


class ScheduleRequest(Plan):
    dataset_id: Name
    paused: bool = False
    webhook: Url | WebhookRequest | None = None
    """Hears of this schedule's runs, price lists and approvals."""


class ScheduleChange(Options):
    """Each field that is sent replaces the schedule's own, whole."""

    name: Name | None = None
    cron: str | None = None
    timezone: str | None = None
    model: FitOptions | None = None
    optimization: OptimizeOptions | None = None
    max_drift: float | None = None
    drift_days: float | None = None
    max_data_age_days: float | None = None
    auto_approve: bool | None = None
    paused: bool | None = None
    webhook: Url | WebhookRequest | None = None
    """Null removes it."""

    def of_plan(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set & {*Plan.model_fields}}


class Schedule(Plan, Stored):
    dataset_id: str
    paused: bool
    next_run_at: datetime | None
    """Null while paused."""
    webhook_id: str | None
    webhook_secret: str | None = None
    """The signing secret, in the reply to the request that had pricerung make it."""


class Run(Job):
    schedule_id: str
    due_at: datetime | None
    """The tick that it ran for; null if it was run by hand."""
    model_id: str | None
    refitted: bool
    """False if neither the data nor the options had changed, and an earlier model served."""
    optimization_id: str | None
    review: str | None
    """Why a ready result is held for a person, or null."""
