"""How a request waits for a job or a child process without holding one of the few threads."""

import asyncio
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool

from pricerung.service.jobs.lifecycle import is_unfinished, size_of
from pricerung.service.jobs.processes import LARGE_BYTES, Pool, numerics, pool_for_large, readers
from pricerung.service.jobs.tables import JobRow

T = TypeVar("T")
# Set at shutdown, so that a waiting request is answered with its job and not cut off.
closing = threading.Event()
# Each can take gigabytes, so the others wait their turn.
_TURNS = {readers: asyncio.Semaphore(2), numerics: asyncio.Semaphore(2)}


async def after_wait(table: type[JobRow], id: str, seconds: float, read: Callable[[str], T]) -> T:
    """`read(id)`, once the job has ended or the time is up."""
    started = time.monotonic()
    while (waited := time.monotonic() - started) < seconds and not closing.is_set():
        if not id.isprintable() or not await run_in_threadpool(is_unfinished, table, id):
            break
        await asyncio.sleep(min(0.015 + waited / 200, 0.5))
    return await run_in_threadpool(read, id)


async def in_child(pool: Pool, call: Callable[..., T], *args: Any) -> T:
    async with _TURNS[pool]:
        return await asyncio.to_thread(pool.run, call, *args)


async def by_size(size: int, call: Callable[..., T], *args: Any) -> T:
    """`call(*args)`, in a child if it works on so much JSON that it would stall this process."""
    if size > LARGE_BYTES:
        return await in_child(pool_for_large(), call, *args)
    return await run_in_threadpool(call, *args)


async def by_size_of(table: type[JobRow], id: str, call: Callable[..., T], *args: Any) -> T:
    """The same, for work on the result of a job."""

    def if_small() -> list[T]:  # A change of thread costs as much as a query.
        return [call(*args)] if size_of(table, id) <= LARGE_BYTES else []

    done = await run_in_threadpool(if_small)
    return done[0] if done else await in_child(pool_for_large(), call, *args)
