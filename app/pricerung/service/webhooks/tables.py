from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from pricerung.service.rows import Resource


class WebhookRow(Resource):
    __tablename__ = "webhooks"
    noun, prefix = "webhook", "hook"

    url: Mapped[str]
    secret: Mapped[str]  # Signing needs the secret itself, so it cannot be hashed.
    events: Mapped[list[Any]]
    schedule_id: Mapped[str | None] = mapped_column(
        ForeignKey("schedules.id", ondelete="CASCADE"), index=True
    )


class DeliveryRow(Resource):
    __tablename__ = "deliveries"
    noun, prefix = "delivery", "msg"

    webhook_id: Mapped[str] = mapped_column(
        ForeignKey("webhooks.id", ondelete="CASCADE"), index=True
    )
    payload: Mapped[dict[str, Any]]
    status: Mapped[str] = mapped_column(default="pending")
    attempts: Mapped[list[Any]] = mapped_column(default=list)
