from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from pricerung.service.database import Base
from pricerung.service.rows import Resource


class KeyRow(Resource):
    """Never deleted: that a key once existed is what keeps the service closed."""

    __tablename__ = "api_keys"
    noun, prefix = "key", "key"

    name: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    scopes: Mapped[list[Any]]
    revoked_at: Mapped[datetime | None]


class SessionRow(Base):
    """A browser signed in with a key. It holds a token, so the key is in no cookie."""

    __tablename__ = "console_sessions"

    digest: Mapped[str] = mapped_column(primary_key=True)
    key_id: Mapped[str] = mapped_column(ForeignKey("api_keys.id", ondelete="CASCADE"))
    expires_at: Mapped[datetime]
