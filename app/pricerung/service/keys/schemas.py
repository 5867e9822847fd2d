from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from pydantic import Field

from pricerung.options import Options
from pricerung.service.problems import Forbidden
from pricerung.service.rows import Name, Stored

Scope = Literal["read", "write", "approve"]
SCOPES: tuple[Scope, ...] = get_args(Scope)


class KeyRequest(Options):
    name: Name
    scopes: list[Scope] = Field(min_length=1)


class Key(Stored):
    name: str
    scopes: list[Scope]
    revoked_at: datetime | None


class SignIn(Options):
    key: str = Field(max_length=500)


@dataclass(frozen=True)
class Caller:
    """Whose request this is. With no key in the service, it has no name and every scope."""

    key_id: str | None = None
    name: str | None = None
    scopes: tuple[str, ...] = SCOPES

    def require(self, scope: Scope) -> None:
        if scope != "read" and scope not in self.scopes:  # Every key may read.
            raise Forbidden(
                f"The key {self.name!r} lacks the {scope} scope.",
                "Use a key that has it; `pricerung keys list` shows each key's scopes.",
            )
