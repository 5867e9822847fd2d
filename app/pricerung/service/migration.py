"""Bring the database to this version's schema, or refuse it untouched."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from dbos import DBOS

from pricerung.service.database import database_url, engine, writing
from pricerung.service.problems import Conflict, Unavailable

# A checkout keeps the migrations at its root; the wheel carries them inside the package.
_PACKAGE = Path(__file__).parents[1]
MIGRATIONS = (_PACKAGE.parents[1] if _PACKAGE.parent.name == "app" else _PACKAGE) / "migrations"
_MIGRATION_LOCK = 0x7072_6963


def migrate() -> None:
    url = database_url()
    on_sqlite = url.get_backend_name() == "sqlite"
    if on_sqlite:
        Path(str(url.database)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        Path(str(url.database)).touch(mode=0o600)
    try:
        with engine().connect() as connection:
            _refuse_newer(connection)
            if on_sqlite:
                connection.execute(sa.text("PRAGMA journal_mode=WAL"))
    except sa.exc.DBAPIError as error:
        raise Unavailable(
            f"The database {url.set(query={})} cannot be opened: {str(error.orig).strip()}",
            "Check PRICERUNG_DATABASE_URL, and that the database is running.",
        ) from None
    with writing() as session:
        if not on_sqlite:  # Replicas that start together take turns.
            session.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config = Config(attributes={"connection": session.connection()})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
    DBOS.migrate(url.render_as_string(hide_password=False))


def _refuse_newer(connection: sa.Connection) -> None:
    revision = MigrationContext.configure(connection).get_current_revision()
    known = {script.revision for script in ScriptDirectory(str(MIGRATIONS)).walk_revisions()}
    if revision is not None and revision not in known:
        raise Conflict(
            f"The database was written by a newer version of pricerung (schema {revision}), "
            "and has been left untouched.",
            "Upgrade pricerung, or restore a backup made with this version.",
        )
