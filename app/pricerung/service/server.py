"""Start and stop the service's processes."""

import gc
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import uvicorn
from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI

from pricerung.errors import InputError
from pricerung.service import demo as demo_shop
from pricerung.service.api import create_app
from pricerung.service.database import CONNECTIONS
from pricerung.service.jobs.processes import numerics, readers
from pricerung.service.keys import operations as keys
from pricerung.service.logs import configure_logs
from pricerung.service.migration import migrate
from pricerung.service.problems import Forbidden
from pricerung.service.settings import settings
from pricerung.service.web.bodies import sweep_leftovers
from pricerung.service.web.guard import is_loopback
from pricerung.service.web.waiting import closing
from pricerung.service.worker import Worker


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # More threads than connections only fight over the GIL, and are served out of turn.
        current_default_thread_limiter().total_tokens = CONNECTIONS
        gc.freeze()  # Or each full collection walks all the modules, and stalls every request.
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        closing.set()
        await super().shutdown(sockets)


def serve(
    host: str,
    port: int,
    *,
    demo: bool = False,
    worker: bool = True,
    extend: Callable[[FastAPI], None] = lambda app: None,
) -> NoReturn:
    """Answer HTTP until SIGINT or SIGTERM. `extend` adds routes, such as the console's."""
    if demo and not worker:
        raise InputError("--demo needs the worker to price its shop.", "Leave out --no-worker.")
    _prepare()
    listener = _listen(host, port)
    sweep_leftovers()
    readers.warm(demo_shop.rehearse_reading, 1)
    app = create_app()
    extend(app)
    config = uvicorn.Config(
        app, lifespan="off", log_config=None, access_log=False, timeout_graceful_shutdown=5
    )
    with _until_signalled(worker) as signalled:
        if demo:
            print("Pricing a simulated shop. The first start also compiles kernels.", flush=True)
            demo_shop.install(signalled)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"pricerung is at {url}, and its API docs at {url}/docs", flush=True)
        if not signalled.is_set():
            _Server(config).run([listener])
    _exit()


def work() -> NoReturn:
    """Run jobs until SIGINT or SIGTERM."""
    _prepare()
    with _until_signalled(worker=True) as signalled:
        signalled.wait()
    _exit()


def _prepare() -> None:
    configure_logs()
    # Child processes inherit this: jobs run side by side, so BLAS threads would only collide.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # multiprocessing frees the children's semaphores after `_exit`, and need not say so.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    migrate()
    if key := settings().api_key:
        keys.adopt(key.get_secret_value())


def _listen(host: str, port: int) -> socket.socket:
    if not is_loopback(host) and not keys.holders():
        raise Forbidden(
            f"With no API key, pricerung will not listen on {host}.",
            "Make a key with `pricerung keys create NAME`, or set PRICERUNG_API_KEY.",
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host} port {port}: {error}.", "Choose another --host or --port."
        ) from None


@contextmanager
def _until_signalled(worker: bool) -> Iterator[threading.Event]:
    signalled = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: signalled.set())
    running = Worker() if worker else None
    if running:
        numerics.warm(demo_shop.rehearse, 2)
        running.start()
    yield signalled
    if running:
        running.stop()


def _exit() -> NoReturn:
    """A normal exit would wait for the jobs under way, which other workers now own."""
    sys.stdout.flush()
    os._exit(0)
