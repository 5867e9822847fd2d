from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from pricerung.service.jobs.tables import JobRow
from pricerung.service.rows import Resource


class ScheduleRow(Resource):
    __tablename__ = "schedules"
    noun, prefix = "schedule", "sch"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id"), index=True)
    plan: Mapped[dict[str, Any]]
    next_run_at: Mapped[datetime | None] = mapped_column(index=True)  # Null while paused.


class RunRow(JobRow):
    __tablename__ = "runs"
    noun, prefix = "run", "run"

    schedule_id: Mapped[str] = mapped_column(
        ForeignKey("schedules.id", ondelete="CASCADE"), index=True
    )
    due_at: Mapped[datetime | None]
    plan: Mapped[dict[str, Any]] = mapped_column(deferred=True)  # As it stood when the run began.
    model_id: Mapped[str | None] = mapped_column(ForeignKey("models.id"), index=True)
    refitted: Mapped[bool] = mapped_column(default=False)
    optimization_id: Mapped[str | None] = mapped_column(ForeignKey("optimizations.id"), index=True)
    backtest_worse: Mapped[bool] = mapped_column(default=False)
    review: Mapped[str | None]

    def event_data(self) -> dict[str, Any]:
        fields = ("schedule_id", "model_id", "optimization_id", "review")
        return super().event_data() | {field: getattr(self, field) for field in fields}
