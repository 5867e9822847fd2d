from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, column_property, mapped_column

from pricerung.service.database import Base, now
from pricerung.service.rows import Resource


class DatasetRow(Resource):
    __tablename__ = "datasets"
    noun, prefix = "dataset", "ds"

    name: Mapped[str]
    version: Mapped[int]  # The newest.
    updated_at: Mapped[datetime] = mapped_column(default=now)


class VersionRow(Base):
    """The whole history as it stood after one upload."""

    __tablename__ = "dataset_versions"

    dataset_id: Mapped[str] = mapped_column(
        ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True
    )
    version: Mapped[int] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    # When the next version came, if that one holds all its rows unchanged.
    outgrown_at: Mapped[datetime | None]
    report: Mapped[str] = mapped_column(deferred=True)
    history: Mapped[bytes | None] = mapped_column(deferred=True)  # Dropped once long outgrown.
    has_rows: Mapped[bool] = column_property(history.is_not(None))
