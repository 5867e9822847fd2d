"""The time limit."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from math import inf
from threading import Event
from time import monotonic
from typing import TypeVar

T = TypeVar("T")

# How long past its limit an outside solver may take to hand back what it has.
GRACE_SECONDS = 0.25
NO_TIME = "the time ran out"


class SolverFailure(Exception):
    """An outside solver gave nothing to use. The search goes on without it."""


@dataclass(frozen=True)
class Clock:
    deadline: float
    tick: Callable[[], None] = lambda: None  # called often; raising from it cancels the work

    def left(self) -> float:
        self.tick()
        return max(self.deadline - monotonic(), 0.0)

    def out(self) -> bool:
        return self.left() == 0

    def unlimited(self) -> "Clock":
        return replace(self, deadline=inf)

    def share(self, share: float, at_least: float = 0.0) -> "Clock":
        """A clock with a share of the time that is left."""
        return replace(self, deadline=monotonic() + max(share * self.left(), at_least))

    def run(self, solver: Callable[[Event], T]) -> T:
        """Call a solver that was told the time left, and stop waiting for it if it overruns.

        Its event is set once nobody waits for it, as after a cancel, so that it can end early.
        """
        pool, abandoned = ThreadPoolExecutor(1), Event()
        future = pool.submit(solver, abandoned)
        pool.shutdown(wait=False)
        try:
            while not wait([future], timeout=0.05).done:
                self.tick()
                if monotonic() > self.deadline + GRACE_SECONDS:
                    raise SolverFailure(NO_TIME)
        finally:
            abandoned.set()
        if error := future.exception():
            raise SolverFailure(str(error) or type(error).__name__) from error
        return future.result()
