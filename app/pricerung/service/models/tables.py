from typing import Any

from sqlalchemy import ForeignKey, delete
from sqlalchemy.orm import Mapped, Session, mapped_column

from pricerung.service.database import Base
from pricerung.service.jobs.tables import JobRow


class ModelRow(JobRow):
    __tablename__ = "models"
    noun, prefix = "model", "mod"

    name: Mapped[str | None]
    dataset_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id"), index=True)
    dataset_version: Mapped[int | None]
    options: Mapped[dict[str, Any] | None]
    summary: Mapped[dict[str, Any] | None]
    document: Mapped[str | None] = mapped_column(deferred=True)
    elasticities: Mapped[str | None] = mapped_column(deferred=True)

    def drop_scratch(self, session: Session) -> None:
        session.execute(delete(PartRow).filter_by(model_id=self.id))


class PartRow(Base):
    """One category of a fit that is under way, for any worker to take."""

    __tablename__ = "model_parts"

    model_id: Mapped[str] = mapped_column(
        ForeignKey("models.id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    fitted: Mapped[bool] = mapped_column(default=False)
    document: Mapped[str | None] = mapped_column(deferred=True)
    history: Mapped[bytes] = mapped_column(deferred=True)
