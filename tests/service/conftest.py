import pytest
import sqlalchemy as sa


@pytest.fixture
def client(service):
    return service.client


@pytest.fixture
def database(service):
    """The service's own database, to move its clocks."""
    url = service.env["PRICERUNG_DATABASE_URL"]
    return sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
