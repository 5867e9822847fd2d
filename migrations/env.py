"""Alembic's entry. The service runs it at start; `alembic revision --autogenerate` does too."""

from alembic import context

from pricerung.service.database import engine
from pricerung.service.tables import metadata


def is_ours(name: str | None, kind: str, parents: object) -> bool:
    """On SQLite, DBOS's tables sit beside ours, and autogenerate would drop them."""
    return kind != "table" or name in metadata.tables


def run(connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=metadata,
        include_name=is_ours,
        render_as_batch=True,
    )
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with engine().begin() as connection:
        run(connection)
