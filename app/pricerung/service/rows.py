"""What every stored resource shares: its id, and how it is fetched, listed and deleted."""

import secrets
import time
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, ClassVar, Generic, TypeVar

import sqlalchemy as sa
from pydantic import ConfigDict, Field
from sqlalchemy.orm import Mapped, Session, mapped_column, undefer

from pricerung.options import Result
from pricerung.service.database import Base, now, reading, writing
from pricerung.service.problems import Conflict, NotFound

DEMO_ID = "demo"
PAGE_SIZE = 50

# PostgreSQL cannot store a NUL, and a name has no use for other control characters.
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Note = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]


class Resource(Base):
    __abstract__ = True
    noun: ClassVar[str]
    prefix: ClassVar[str]  # Of its ids; each sorts after the demo's id.

    id: Mapped[str] = mapped_column(primary_key=True, sort_order=-2)
    created_at: Mapped[datetime] = mapped_column(default=now, sort_order=-1)

    @classmethod
    def new_id(cls) -> str:
        """Ids sort by age, so an id is also the cursor of a list."""
        return f"{cls.prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(4)}"


class Stored(Result):
    """The reply's side of a `Resource`."""

    model_config = ConfigDict(from_attributes=True)

    id: str
    created_at: datetime


Row = TypeVar("Row", bound=Resource)
Item = TypeVar("Item")


class Page(Result, Generic[Item]):
    items: list[Item]
    """Newest first."""
    next: str | None = None
    """Send it as `cursor` to get the next page; null on the last one."""


def joined(head: str, tail: str) -> str:
    """Two JSON objects as one, so that a large stored result is sent without being parsed."""
    return f"{head[:-1]},{tail[1:]}"


def fetch(
    session: Session, table: type[Row], id: str, *, lock: bool = False, whole: bool = False
) -> Row:
    """`whole` reads the large columns too, in the same instant as the others."""
    row = None
    if id.isprintable():
        options = [undefer("*")] if whole else []
        row = session.get(
            table, id, with_for_update=lock or None, populate_existing=lock, options=options
        )
    if row is None:
        remedy = (
            "The examples use the simulated shop of `pricerung serve --demo`."
            if id == DEMO_ID
            else f"Check the id against the list of {table.noun}s."
        )
        raise NotFound(f"There is no {table.noun} with the id {id[:80]!r}.", remedy)
    return row


def page(
    table: type[Row],
    present: Callable[[Row], Item],
    cursor: str | None,
    limit: int,
    **equal_to: str | None,
) -> Page[Item]:
    """The newest rows before `cursor` whose columns equal the filters that are not None."""
    filters = {column: value for column, value in equal_to.items() if value is not None}
    query = sa.select(table).filter_by(**filters).order_by(table.id.desc()).limit(limit + 1)
    with reading() as session:
        rows = session.scalars(query.where(table.id < cursor) if cursor else query).all()
        items = [present(row) for row in rows[:limit]]
        return Page(items=items, next=rows[limit - 1].id if len(rows) > limit else None)


def delete(table: type[Row], id: str, check: Callable[[Row], None] = lambda row: None) -> None:
    with writing() as session:
        row = fetch(session, table, id, lock=True)
        check(row)
        if users := _users_of(session, row):
            raise Conflict(
                f"The {table.noun} {id} is in use by {', '.join(users)}.", "Delete those first."
            )
        session.delete(row)


def _users_of(session: Session, row: Resource) -> list[str]:
    """The first few resources whose foreign keys forbid deleting the row."""
    users: list[str] = []
    for mapper in sorted(Base.registry.mappers, key=lambda mapper: mapper.class_.__name__):
        for key in mapper.local_table.foreign_keys:
            if key.ondelete is None and key.column.table.name == row.__tablename__:
                query = sa.select(mapper.class_.id).where(key.parent == row.id).limit(10)
                users += [f"{mapper.class_.noun} {id}" for id in session.scalars(query)]
    return users
