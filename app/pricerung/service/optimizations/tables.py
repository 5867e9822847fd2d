from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from pricerung.service.jobs.tables import JobRow


class OptimizationRow(JobRow):
    __tablename__ = "optimizations"
    noun, prefix = "optimization", "opt"

    name: Mapped[str | None]
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)
    schedule_id: Mapped[str | None] = mapped_column(
        ForeignKey("schedules.id", ondelete="SET NULL"), index=True
    )
    revision: Mapped[int] = mapped_column(default=1)
    revised_by: Mapped[str | None]  # The id of the key that last changed the overrides.
    decision: Mapped[dict[str, Any] | None]
    approved_at: Mapped[datetime | None] = mapped_column(index=True)
    replaced_by: Mapped[str | None]  # No foreign key: it stays replaced if that list is deleted.
    summary: Mapped[dict[str, Any] | None]
    options: Mapped[dict[str, Any]] = mapped_column(deferred=True, deferred_group="whole")
    overrides: Mapped[list[Any]] = mapped_column(
        default=list, deferred=True, deferred_group="whole"
    )
    stores: Mapped[dict[str, Any]] = mapped_column(default=dict, deferred=True)  # Of each zone.
    taken_back: Mapped[list[Any] | None] = mapped_column(deferred=True)  # Fixed at approval.
    # The optimizer's own list is kept, so that overrides can be taken back.
    recommended: Mapped[str | None] = mapped_column(deferred=True, deferred_group="whole")
    overridden: Mapped[str | None] = mapped_column(deferred=True, deferred_group="whole")

    @property
    def price_list(self) -> str | None:
        """As it stands, in JSON."""
        return self.overridden or self.recommended

    def event_data(self) -> dict[str, Any]:
        return super().event_data() | {"model_id": self.model_id, "schedule_id": self.schedule_id}
