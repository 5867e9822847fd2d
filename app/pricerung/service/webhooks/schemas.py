from datetime import datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, field_validator

from pricerung.options import Options, Result
from pricerung.service.rows import Stored

Event = Literal["model.ended", "optimization.ended", "run.ended", "optimization.approved"]
Url = Annotated[str, Field(max_length=2000)]
_BASE64 = "[A-Za-z0-9+/]"


class WebhookRequest(Options):
    url: Url
    """Where to POST each event. Private addresses are refused unless the operator allows them."""
    events: list[Event] = Field(list(get_args(Event)), min_length=1, max_length=4)
    """Change shelves on `optimization.approved` only."""
    secret: str | None = Field(
        None, pattern=rf"^whsec_({_BASE64}{{4}}){{8,22}}({_BASE64}{{2}}==|{_BASE64}{{3}}=)?$"
    )
    """`whsec_` and the base64 of 24 to 64 random bytes. Left out, one is made and shown once."""


class Webhook(Stored):
    url: str
    """Without its query string, which can hold a token."""
    events: list[Event]
    schedule_id: str | None
    """Set if it hears of one schedule's runs and price lists only."""

    @field_validator("url")
    @classmethod
    def _drop_query(cls, url: str) -> str:
        return url.partition("?")[0]


class NewWebhook(Webhook):
    secret: str | None = None
    """The signing secret, if pricerung made it. No later request shows it."""


class Attempt(Result):
    at: datetime
    status_code: int | None = None
    error: str | None = None


class Delivery(Stored):
    """Its id is the message's `webhook-id` header, the same on every attempt."""

    status: Literal["pending", "delivered", "failed"]
    payload: dict[str, Any]
    attempts: list[Attempt]
