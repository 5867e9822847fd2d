"""Connections and transactions, alike on SQLite and PostgreSQL."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any, ClassVar

import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Session

from pricerung.errors import InputError
from pricerung.service.settings import settings

# The database is restarting, locked or out of connections: the same call can succeed later.
PASSING_FAULTS = (sa.exc.OperationalError, sa.exc.TimeoutError)
CONNECTIONS = 8


def now() -> datetime:
    return datetime.now(UTC)


class Moment(sa.TypeDecorator[datetime]):
    """A time stored as UTC, because SQLite drops time zones."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    # SQLite can alter only those constraints that have names.
    metadata = sa.MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        datetime: Moment,
        str: sa.Text,
        dict[str, Any]: sa.JSON(none_as_null=True),
        list[Any]: sa.JSON(none_as_null=True),
    }


def database_url() -> sa.URL:
    try:
        url = sa.make_url(settings().database_url.get_secret_value())
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise InputError(
        "PRICERUNG_DATABASE_URL names neither a SQLite file nor a PostgreSQL database.",
        "Write sqlite:///path/to/file.db or postgresql://user:password@host/database.",
    )


@cache
def engine() -> sa.Engine:
    return _connect()


def _connect(**options: Any) -> sa.Engine:
    url = database_url()
    # Parameters are hidden so that no secret or sales figure reaches the log in an error.
    options |= {"hide_parameters": True, "pool_size": CONNECTIONS, "max_overflow": 4}
    if url.get_backend_name() == "postgresql":
        postgres = sa.create_engine(url, connect_args={"connect_timeout": 5}, **options)
        sa.event.listen(postgres, "checkout", partial(_ping_if_idle, postgres.dialect))
        return postgres
    sqlite = sa.create_engine(url, connect_args={"timeout": 30}, **options)
    sa.event.listen(sqlite, "connect", lambda dbapi, _: dbapi.execute("PRAGMA foreign_keys=ON"))
    return sqlite


def _ping_if_idle(dialect: sa.Dialect, connection: Any, record: Any, _: Any) -> None:
    """Replace a connection that a restart has cut. One in constant use is spared the trip."""
    last_used, record.info["used"] = record.info.get("used"), time.monotonic()
    if last_used and time.monotonic() - last_used > 0.2:
        try:
            dialect.do_ping(connection)
        except dialect.loaded_dbapi.Error as error:
            raise sa.exc.InvalidatePoolError from error


@cache
def _reader() -> sa.Engine:
    """A read needs no transaction, and going without saves two round trips."""
    return _connect(isolation_level="AUTOCOMMIT", pool_reset_on_return=None)


def reading() -> Session:
    return Session(_reader())


@contextmanager
def writing() -> Iterator[Session]:
    """One transaction. Read what you will change `with_for_update`, so that writers take turns."""
    with Session(engine(), expire_on_commit=False) as session, session.begin():
        if engine().dialect.name == "sqlite":
            # SQLite ignores FOR UPDATE; taking its one write lock first has the same effect.
            session.execute(sa.text("BEGIN IMMEDIATE"))
        yield session
