import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which may not be redistributed with the project."""
    folder = os.environ.get("PRICERUNG_TEST_DATA")
    if not folder:
        pytest.skip("PRICERUNG_TEST_DATA is not set")
    return Path(folder)
