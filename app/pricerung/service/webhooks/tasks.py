"""Deliver one message once, log the attempt, and queue the next if it failed."""

import asyncio
import json

import httpx
from standardwebhooks import Webhook

from pricerung.errors import InputError
from pricerung.service.database import now, reading, writing
from pricerung.service.jobs.queue import Task, enqueue
from pricerung.service.settings import settings
from pricerung.service.webhooks.schemas import Attempt
from pricerung.service.webhooks.tables import DeliveryRow, WebhookRow
from pricerung.service.webhooks.targets import resolve

RETRY_SECONDS = (1, 5, 30, 120, 600, 3600, 3 * 3600, 8 * 3600, 12 * 3600)
CONNECT_SECONDS, TOTAL_SECONDS = 5, 15


def deliver(delivery_id: str, earlier_attempts: int) -> None:
    with reading() as session:
        delivery = session.get(DeliveryRow, delivery_id)
        webhook = delivery and session.get(WebhookRow, delivery.webhook_id)
    if not delivery or not webhook or len(delivery.attempts) != earlier_attempts:
        return
    attempt = _attempt(webhook, delivery)
    with writing() as session:
        delivery = session.get(DeliveryRow, delivery_id, with_for_update=True)
        if not delivery or len(delivery.attempts) != earlier_attempts:
            return
        delivery.attempts = [*delivery.attempts, attempt.model_dump(mode="json")]
        if attempt.error is None:
            delivery.status = "delivered"
        elif earlier_attempts < len(RETRY_SECONDS):
            delay = RETRY_SECONDS[earlier_attempts]
            enqueue(session, Task.DELIVER, delivery_id, earlier_attempts + 1, delay=delay)
        else:
            delivery.status = "failed"


def _attempt(webhook: WebhookRow, delivery: DeliveryRow) -> Attempt:
    at, body, url = now(), json.dumps(delivery.payload), httpx.URL(webhook.url)
    headers = {
        "host": url.netloc.decode(),
        "content-type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": Webhook(webhook.secret).sign(delivery.id, at, body),
    }
    try:
        addresses = resolve(url, settings().webhook_networks)
        # httpx's time-outs are for each read; a receiver that drips bytes needs an overall one.
        status = asyncio.run(asyncio.wait_for(_post(url, addresses, headers, body), TOTAL_SECONDS))
    except InputError as refusal:
        return Attempt(at=at, error=str(refusal))
    except Exception as error:  # Whatever went wrong, the message must be tried again.
        return Attempt(at=at, error=f"No answer from the receiver ({type(error).__name__}).")
    if httpx.codes.is_success(status):
        return Attempt(at=at, status_code=status)
    note = " Redirects are not followed." if httpx.codes.is_redirect(status) else ""
    return Attempt(at=at, status_code=status, error=f"The receiver answered {status}.{note}")


async def _post(url: httpx.URL, addresses: list[str], headers: dict[str, str], body: str) -> int:
    """The status from the first address that connects. The reply's body is never read."""
    timeout = httpx.Timeout(TOTAL_SECONDS, connect=CONNECT_SECONDS)
    # An explicit transport ignores proxy variables, which would go round the address check.
    async with httpx.AsyncClient(timeout=timeout, transport=httpx.AsyncHTTPTransport()) as client:
        for address in addresses:
            try:
                async with client.stream(
                    "POST",
                    url.copy_with(host=address),
                    headers=headers,
                    content=body,
                    extensions={"sni_hostname": url.raw_host.decode()},
                ) as reply:
                    return reply.status_code
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
    raise httpx.ConnectError("no address took the connection")
