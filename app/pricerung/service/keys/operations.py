import hashlib
import secrets
from contextlib import suppress
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from pricerung.service.database import now, reading, writing
from pricerung.service.keys.schemas import SCOPES, Caller, Key, KeyRequest
from pricerung.service.keys.tables import KeyRow, SessionRow
from pricerung.service.problems import Conflict, NotFound, Unauthorized

SESSION_LENGTH = timedelta(hours=12)
ENVIRONMENT_KEY = "PRICERUNG_API_KEY"

_ALL = sa.select(KeyRow.__table__)
_LIVE = sa.select(KeyRow).where(KeyRow.revoked_at.is_(None))


def _digest(secret: str) -> str:
    """Keys are long and random, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _add(session: Session, name: str, secret: str, scopes: list[str]) -> None:
    session.add(KeyRow(id=KeyRow.new_id(), name=name, digest=_digest(secret), scopes=scopes))


def create(request: KeyRequest) -> str:
    secret = f"prk_{secrets.token_urlsafe(32)}"
    with writing() as session:
        if session.scalar(_LIVE.where(KeyRow.name == request.name)):
            raise Conflict(
                f"A key named {request.name!r} exists.", "Choose another name, or revoke that key."
            )
        _add(session, request.name, secret, list(request.scopes))
    return secret


def adopt(secret: str) -> None:
    """Take the environment's key in place of its last one. A revoked key stays revoked."""
    # The integrity error is another replica adopting the same key.
    with suppress(sa.exc.IntegrityError), writing() as session:
        if not session.scalar(sa.select(KeyRow).where(KeyRow.digest == _digest(secret))):
            for earlier in session.scalars(_LIVE.where(KeyRow.name == ENVIRONMENT_KEY)):
                earlier.revoked_at = now()
            _add(session, ENVIRONMENT_KEY, secret, list(SCOPES))


def listing() -> list[Key]:
    with reading() as session:
        keys = session.scalars(sa.select(KeyRow).order_by(KeyRow.id))
        return [Key.model_validate(key) for key in keys]


def revoke(name_or_id: str) -> None:
    with writing() as session:
        named = (KeyRow.name == name_or_id) | (KeyRow.id == name_or_id)
        keys = session.scalars(_LIVE.where(named)).all()
        if not keys:
            raise NotFound("No key in use has that name or id.", "See `pricerung keys list`.")
        for key in keys:
            key.revoked_at = now()


def holders() -> dict[str, Caller | None]:
    """Every key that was ever made, by its digest. A revoked one has no holder."""
    with reading() as session:
        return {
            key.digest: None if key.revoked_at else Caller(key.id, key.name, tuple(key.scopes))
            for key in session.connection().execute(_ALL)
        }


def identify(key: str, known: dict[str, Caller | None]) -> Caller:
    """`known` is from `holders`."""
    if caller := known.get(_digest(key)):
        return caller
    raise Unauthorized(
        "The API key is unknown or revoked." if key else "This service needs an API key.",
        "Send `Authorization: Bearer KEY`; `pricerung keys create NAME` makes a key.",
    )


def identify_session(token: str) -> Caller:
    current = (SessionRow.digest == _digest(token)) & (SessionRow.expires_at > now())
    with reading() as session:
        key = session.scalar(_LIVE.join(SessionRow).where(current))
    if key is None:
        raise Unauthorized("The session has ended.", "Sign in again.")
    return Caller(key.id, key.name, tuple(key.scopes))


def sign_in(key: str) -> str:
    key_id, token = identify(key, holders()).key_id, secrets.token_urlsafe(32)
    with writing() as session:
        session.execute(sa.delete(SessionRow).where(SessionRow.expires_at < now()))
        expires_at = now() + SESSION_LENGTH
        session.add(SessionRow(digest=_digest(token), key_id=key_id, expires_at=expires_at))
    return token


def sign_out(token: str) -> None:
    with writing() as session:
        session.execute(sa.delete(SessionRow).where(SessionRow.digest == _digest(token)))
