"""An event is committed with the change that it tells of, so none is lost and none is false."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from pricerung.service.database import now
from pricerung.service.jobs.queue import Task, enqueue
from pricerung.service.webhooks.tables import DeliveryRow, WebhookRow


def announce(session: Session, event: str, data: dict[str, Any]) -> None:
    payload = {"type": event, "timestamp": now().isoformat(), "data": data}
    concerned = WebhookRow.schedule_id.is_(None) | (
        WebhookRow.schedule_id == data.get("schedule_id")
    )
    # The shared lock keeps a webhook from being deleted under its new delivery.
    query = sa.select(WebhookRow).where(concerned).with_for_update(read=True)
    for webhook in session.scalars(query).all():
        if event in webhook.events:
            delivery = DeliveryRow(id=DeliveryRow.new_id(), webhook_id=webhook.id, payload=payload)
            session.add(delivery)
            enqueue(session, Task.DELIVER, delivery.id, 0)
