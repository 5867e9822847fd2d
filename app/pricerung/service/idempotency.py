"""Idempotency-Key: a request's key is committed with its effect, so the effect happens once."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Session, mapped_column

from pricerung.errors import InputError, PricerungError
from pricerung.service.database import Base, now, reading, writing

KEPT_FOR = timedelta(days=7)


class ClaimRow(Base):
    __tablename__ = "idempotency_keys"

    key: Mapped[str] = mapped_column(primary_key=True)
    fingerprint: Mapped[str]
    outcome: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)


@dataclass(frozen=True)
class Claim:
    """A request's key, if it has one, and a hash of what it asks for."""

    key: str | None = None
    fingerprint: str = ""

    def including(self, content: bytes) -> "Claim":
        digest = hashlib.sha256(self.fingerprint.encode() + content).hexdigest()
        return replace(self, fingerprint=digest)

    def including_file(self, path: Path) -> "Claim":
        if not self.key:
            return self
        with path.open("rb") as file:
            return self.including(hashlib.file_digest(file, "sha256").digest())

    def record(self, session: Session, outcome: str) -> str:
        """An operation calls this inside its transaction, with the id of what it made."""
        if self.key:
            session.add(ClaimRow(key=self.key, fingerprint=self.fingerprint, outcome=outcome))
        return outcome

    def once(self, operation: Callable[..., str], *args: Any) -> str:
        """The outcome of `operation(*args, claim=self)`, or of the request that came first."""
        if earlier := self._earlier():
            return earlier
        try:
            return operation(*args, claim=self)
        except (sa.exc.IntegrityError, PricerungError):
            # A twin that committed meanwhile holds the key, and this effect was rolled back.
            if earlier := self._earlier():
                return earlier
            raise

    def _earlier(self) -> str | None:
        if not self.key:
            return None
        with reading() as session:
            row = session.get(ClaimRow, self.key)
        if row and row.fingerprint != self.fingerprint:
            raise InputError(
                "This Idempotency-Key was already used for a different request.",
                "Send a new key with each new request.",
            )
        return row.outcome if row else None


NO_CLAIM = Claim()


def forget_old_claims() -> None:
    with writing() as session:
        session.execute(sa.delete(ClaimRow).where(ClaimRow.created_at < now() - KEPT_FOR))
