from datetime import datetime
from typing import Any, Literal, get_args

from sqlalchemy.orm import Mapped, Session, mapped_column

from pricerung.service.database import Base
from pricerung.service.rows import Resource

Status = Literal["queued", "running", "ready", "failed", "cancelled"]
STATUSES = get_args(Status)
UNFINISHED = ("queued", "running")


class JobRow(Resource):
    """A resource that background work fills in. This row, not DBOS's, is the truth about it."""

    __abstract__ = True

    status: Mapped[str] = mapped_column(default="queued", index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    step: Mapped[str] = mapped_column(default="Waiting for a worker")
    error: Mapped[dict[str, Any] | None]
    ended_at: Mapped[datetime | None]
    size: Mapped[int] = mapped_column(default=0)  # Of its result as JSON, in bytes.

    def drop_scratch(self, session: Session) -> None:
        """Delete what the job kept only while it ran."""

    def event_data(self) -> dict[str, Any]:
        """What a webhook says about the job."""
        return {"id": self.id, "status": self.status, "error": self.error}


class WorkerRow(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    # A count, not a time, so that machines need not agree on the clock.
    beats: Mapped[int]
    seen_at: Mapped[datetime]  # Only for the metrics, which must also miss the last worker.
