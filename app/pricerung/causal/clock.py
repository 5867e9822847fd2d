"""The clock of one search."""

import time

from pricerung.progress import Progress


class OutOfBudget(Exception):
    """A proof would take more time or memory than it may."""


class Clock:
    """Keeps the time limit and reports progress; the searches consult it between short kernels."""

    def __init__(self, seconds: float, progress: Progress) -> None:
        self.deadline = time.monotonic() + seconds
        self.progress = progress
        self.share = 0.0
        self.step = "Choosing parents"
        self.timed_out = False
        self._reported = -1.0

    def advance(self, share: float, step: str) -> None:
        self.share = max(self.share, share)
        self.step = step

    def running(self) -> bool:
        """Whether there is time left. Reporting gives the caller its chance to cancel."""
        now = time.monotonic()
        if now - self._reported > 0.05:
            self._reported = now
            self.progress(self.share, self.step)
        self.timed_out = now > self.deadline
        return not self.timed_out

    def check(self) -> None:
        if not self.running():
            raise OutOfBudget
