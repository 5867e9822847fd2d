"""Warm child processes, so that heavy work can be stopped, and crashes alone."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import Any, TypeVar

import psutil

import pricerung.service.tables  # noqa: F401  A child imports only this and its task.
from pricerung.errors import PricerungError, TooLarge
from pricerung.service.jobs.lifecycle import Abandoned
from pricerung.service.logs import configure_logs, log
from pricerung.service.settings import settings

T = TypeVar("T")
WATCH_SECONDS = 0.2
# Work that reports progress notices a cancel by itself, and its process stays warm.
GRACE_SECONDS = 0.4
# Pydantic holds the GIL while it parses, about 40 ms a megabyte, so a thread would not help.
LARGE_BYTES = 500_000


class Crashed(PricerungError):
    code = "crashed"


def _prepare_child() -> None:
    configure_logs()
    gc.set_threshold(100_000)  # At the default, collections are a third of a model's parsing.
    # Ctrl-C and service managers signal the whole group; the parent decides what ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(5)  # Requests come before numerics.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _warm(warm_up: Callable[[], None]) -> None:
    warm_up()
    gc.freeze()  # Later collections need not walk the libraries that it loaded.


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


class _Child:
    """An executor of one process, because an executor breaks whole when any of its own dies."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.executor = ProcessPoolExecutor(1, context, initializer=_prepare_child)
        self.pid = self.executor.submit(os.getpid)
        self.alive = True

    def run(self, call: Callable[..., T], args: tuple[Any, ...], wanted: Callable[[], bool]) -> T:
        future = self.executor.submit(call, *args)
        process = psutil.Process(self.pid.result())
        while not wait([future], WATCH_SECONDS).done:
            if process.memory_info().rss >> 20 > settings().job_memory_mb:
                self.kill()
                raise MemoryError
            if not wanted() and not wait([future], GRACE_SECONDS).done:
                self.kill()
                raise Abandoned
        return future.result()

    def kill(self) -> None:
        self.alive = False
        with suppress(psutil.NoSuchProcess):
            psutil.Process(self.pid.result()).kill()
        self.executor.shutdown(wait=False)


class Pool:
    """Starts a child whenever all are busy. The callers limit how many run at once."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.warming = self.is_warm = False
        self._idle: list[_Child] = []

    def warm(self, warm_up: Callable[[], None], count: int) -> None:
        """Start children one after another, so that kernels are compiled only once."""

        def start() -> None:
            for _ in range(count):
                child = _Child()
                warming = child.executor.submit(_warm, warm_up)
                self._idle.insert(0, child)
                if error := warming.exception():
                    log.warning("warm-up failed", error=repr(error))
                self.warming, self.is_warm = False, True
            log.info("warm", pool=self.name)

        self.warming = True
        threading.Thread(target=start, daemon=True).start()

    def run(
        self, call: Callable[..., T], *args: Any, wanted: Callable[[], bool] = lambda: True
    ) -> T:
        """`call(*args)` in a child. A first crash may be no fault of the work, so it is retried."""
        for attempt in range(2):
            child = _Child() if attempt else self._take()
            try:
                return child.run(call, args, wanted)
            except (BrokenProcessPool, psutil.NoSuchProcess):
                child.alive = False
                log.warning("a child process died")
            except MemoryError:
                raise TooLarge(
                    f"The work needed more than the {settings().job_memory_mb:,} MB of memory "
                    "that one job may use.",
                    "Send fewer products or periods, or raise PRICERUNG_JOB_MEMORY_MB.",
                ) from None
            finally:
                self._give_back(child)
        raise Crashed(
            "The process that did this work died twice, most likely for lack of memory.",
            "Send fewer products or periods, or give the service more memory.",
        )

    def _give_back(self, child: _Child) -> None:
        if child.alive and len(self._idle) <= settings().concurrency:
            self._idle.append(child)
        else:  # After a burst, spare children would hold their memory for good.
            child.executor.shutdown(wait=False)

    def _take(self) -> _Child:
        try:
            return self._idle.pop()
        except IndexError:
            return _Child()


# Readers are apart so that an upload never waits for kernels to load or compile.
readers = Pool("readers")
numerics = Pool("numerics")


def pool_for_large() -> Pool:
    """Where jobs run, if any do here: those children already hold the models."""
    return numerics if numerics.is_warm else readers


def run_by_size(size: int, call: Callable[..., T], *args: Any) -> T:
    """`call(*args)`, in a child if it works on so much JSON that it would stall this process."""
    return pool_for_large().run(call, *args) if size > LARGE_BYTES else call(*args)
