from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from pricerung.service.database import Base, now
from pricerung.service.rows import Resource


class DatasetRow(Resource):
    __tablename__ = "datasets"
    noun, prefix = "dataset", "ds"

    name: Mapped[str]
    version: Mapped[int]  # The newest.
    updated_at: Mapped[datetime] = mapped_column(default=now)


class VersionRow(Base):
    """The whole history as it stood after one upload. Never changed."""

    __tablename__ = "dataset_versions"

    dataset_id: Mapped[str] = mapped_column(
        ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True
    )
    version: Mapped[int] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    report: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    history: Mapped[bytes] = mapped_column(deferred=True)
