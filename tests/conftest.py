import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.running import running_service, scratch_database

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which may not be redistributed with the project."""
    folder = os.environ.get("PRICERUNG_TEST_DATA")
    if not folder:
        pytest.skip("PRICERUNG_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def postgres(request):
    """None for SQLite, then the URL of a PostgreSQL server on which tests may make databases."""
    if request.param == "sqlite":
        return None
    return os.environ.get("PRICERUNG_TEST_POSTGRES") or pytest.skip(
        "PRICERUNG_TEST_POSTGRES is not set"
    )


@pytest.fixture
def database_url(postgres, tmp_path):
    with scratch_database(tmp_path, postgres) as url:
        yield url


@pytest.fixture(scope="session")
def service(postgres, tmp_path_factory):
    """One `pricerung serve --demo` for all tests, on each database."""
    folder = tmp_path_factory.mktemp("service")
    with (
        scratch_database(folder, postgres) as url,
        running_service(folder, demo=True, database_url=url, webhook_networks="127.0.0.1") as up,
    ):
        yield up
