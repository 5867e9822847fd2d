"""How long work says where it is."""

from collections.abc import Callable

# Called with the share done, from 0 to 1, and a few words. Raising from it cancels the work.
Progress = Callable[[float, str], None]


def silent(share: float, step: str) -> None:
    """Report nothing."""


def between(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a stage that takes the whole from `start` to `end`."""
    return lambda share, step: progress(start + share * (end - start), step)
