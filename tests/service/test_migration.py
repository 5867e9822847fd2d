import subprocess
import sys

import sqlalchemy as sa

from tests.running import running_service


def alembic(process, *arguments):
    command = [sys.executable, "-m", "alembic", *arguments]
    return subprocess.run(command, env=process.env, capture_output=True, text=True)


def test_the_migrations_equal_the_tables(service):
    result = alembic(service, "check")
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_database_from_a_newer_version_is_refused_untouched(database_url, tmp_path):
    engine = sa.create_engine(database_url, poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.execute(sa.text("CREATE TABLE alembic_version (version_num VARCHAR(32))"))
        connection.execute(sa.text("INSERT INTO alembic_version VALUES ('9999')"))
    result = running_service(tmp_path, database_url=database_url).command("serve", "--port", "0")
    assert result.returncode and "newer version" in result.stderr
    assert sa.inspect(engine).get_table_names() == ["alembic_version"]
    assert "dbos" not in sa.inspect(engine).get_schema_names()
