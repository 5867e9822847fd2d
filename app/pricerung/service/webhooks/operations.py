import base64
import secrets

from sqlalchemy.orm import Session

from pricerung.service.database import reading, writing
from pricerung.service.idempotency import NO_CLAIM, Claim
from pricerung.service.rows import PAGE_SIZE, Page, fetch, page
from pricerung.service.settings import settings
from pricerung.service.webhooks.schemas import Delivery, NewWebhook, Webhook, WebhookRequest
from pricerung.service.webhooks.tables import DeliveryRow, WebhookRow
from pricerung.service.webhooks.targets import check_url


def create(request: WebhookRequest, claim: Claim = NO_CLAIM) -> str:
    with writing() as session:
        return claim.record(session, add(session, request))


def add(session: Session, request: WebhookRequest, schedule_id: str | None = None) -> str:
    webhook = WebhookRow(
        id=WebhookRow.new_id(),
        url=str(check_url(request.url, settings().webhook_networks)),
        secret=request.secret or "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode(),
        events=request.events,
        schedule_id=schedule_id,
    )
    session.add(webhook)
    return webhook.id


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
