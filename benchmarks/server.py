"""A throwaway server for the benchmarks that go through HTTP."""

import tempfile
from contextlib import contextmanager

from tests.running import running_service


@contextmanager
def running_server(**settings):
    """Yields an httpx.Client, once the server's child processes are warm."""
    with tempfile.TemporaryDirectory() as folder, running_service(folder, **settings) as service:
        service.logged(r'"pool": "numerics"')
        yield service.client
