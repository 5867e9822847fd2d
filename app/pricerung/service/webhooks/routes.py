from typing import Annotated

from fastapi import Body

from pricerung.service import rows
from pricerung.service.rows import PAGE_SIZE, Page
from pricerung.service.web.replies import problems
from pricerung.service.web.routing import Claimed, Cursor, Limit, router_for
from pricerung.service.webhooks import operations
from pricerung.service.webhooks.schemas import Delivery, NewWebhook, Webhook, WebhookRequest
from pricerung.service.webhooks.tables import WebhookRow

router = router_for("webhooks")
EXAMPLE = {"url": "https://shop.example/pricerung", "events": ["optimization.approved"]}


@router.post("", status_code=201, responses=problems(404))
def create_webhook(
    body: Annotated[WebhookRequest, Body(examples=[EXAMPLE])], claim: Claimed
) -> NewWebhook:
    """Have events sent to a URL, signed as Standard Webhooks and retried for about a day."""
    return operations.read_new(claim.once(operations.create, body), body)


@router.get("")
def list_webhooks(cursor: Cursor = None, limit: Limit = PAGE_SIZE) -> Page[Webhook]:
    """The webhooks of the whole service and those of single schedules."""
    return operations.listing(cursor, limit)


@router.get("/{id}", responses=problems(404))
def read_webhook(id: str) -> Webhook:
    """Its URL and events, never its secret."""
    return operations.read(id)


@router.delete("/{id}", status_code=204, responses=problems(404))
def delete_webhook(id: str) -> None:
    """Its log goes with it, and messages not yet delivered are dropped."""
    rows.delete(WebhookRow, id)


@router.get("/{id}/deliveries", responses=problems(404))
def list_deliveries(id: str, cursor: Cursor = None, limit: Limit = PAGE_SIZE) -> Page[Delivery]:
    """Each message, with every attempt and what the receiver answered."""
    return operations.deliveries(id, cursor, limit)
