import base64
import secrets
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from pricerung.service.database import now, reading, writing
from pricerung.service.idempotency import NO_CLAIM, Claim
from pricerung.service.rows import PAGE_SIZE, Page, fetch, page
from pricerung.service.settings import settings
from pricerung.service.webhooks.schemas import Delivery, NewWebhook, Webhook, WebhookRequest
from pricerung.service.webhooks.tables import DeliveryRow, WebhookRow
from pricerung.service.webhooks.targets import check_url

LOG_KEPT_FOR = timedelta(days=90)


def create(request: WebhookRequest, claim: Claim = NO_CLAIM) -> str:
    with writing() as session:
        return claim.record(session, add(session, request))


def add(session: Session, request: WebhookRequest, schedule_id: str | None = None) -> str:
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    webhook = WebhookRow(id=WebhookRow.new_id(), secret=secret, schedule_id=schedule_id)
    point(webhook, request)
    session.add(webhook)
    return webhook.id


def point(webhook: WebhookRow, request: WebhookRequest) -> None:
    webhook.url = str(check_url(request.url, settings().webhook_networks))
    webhook.secret, webhook.events = request.secret or webhook.secret, request.events


def forget_old_deliveries() -> None:
    old = (DeliveryRow.created_at < now() - LOG_KEPT_FOR) & (DeliveryRow.status != "pending")
    with writing() as session:
        session.execute(sa.delete(DeliveryRow).where(old))


def read(id: str) -> Webhook:
    with reading() as session:
        return Webhook.model_validate(fetch(session, WebhookRow, id))


def read_new(id: str, request: WebhookRequest) -> NewWebhook:
    """For the request that made the webhook: with the secret, unless it brought its own."""
    with reading() as session:
        webhook = NewWebhook.model_validate(fetch(session, WebhookRow, id))
    return webhook.model_copy(update={"secret": None}) if request.secret else webhook


def listing(cursor: str | None = None, limit: int = PAGE_SIZE) -> Page[Webhook]:
    return page(WebhookRow, Webhook.model_validate, cursor, limit)


def deliveries(id: str, cursor: str | None = None, limit: int = PAGE_SIZE) -> Page[Delivery]:
    return page(DeliveryRow, Delivery.model_validate, cursor, limit, webhook_id=read(id).id)
