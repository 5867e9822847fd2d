"""A job's way from queued to its end. A task may run twice, so each move checks the status."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import Session

from pricerung.errors import PricerungError
from pricerung.progress import Progress
from pricerung.service.database import PASSING_FAULTS, now, reading, writing
from pricerung.service.idempotency import NO_CLAIM, Claim
from pricerung.service.jobs.tables import UNFINISHED, JobRow, Status
from pricerung.service.logs import log
from pricerung.service.problems import Conflict, Problem, QueueFull
from pricerung.service.rows import fetch
from pricerung.service.settings import settings
from pricerung.service.webhooks.events import announce

Row = TypeVar("Row", bound=JobRow)
SECONDS_BETWEEN_REPORTS = 0.2


class Abandoned(BaseException):
    """The job was cancelled, deleted or finished elsewhere.

    Not an `Exception`, so that a solver's own error handling lets it through.
    """


def admit(session: Session, table: type[JobRow]) -> None:
    # Running ones count: a fit is running as soon as it has queued its categories.
    waiting = session.scalar(sa.select(sa.func.count()).where(table.status.in_(UNFINISHED))) or 0
    if waiting >= settings().queue_limit:
        raise QueueFull(
            f"{waiting} {table.noun}s are already waiting or running.",
            "Send this again after the seconds in Retry-After, or add workers.",
        )


def is_unfinished(table: type[JobRow], id: str) -> bool:
    with reading() as session:
        return session.scalar(sa.select(table.status).where(table.id == id)) in UNFINISHED


def size_of(table: type[JobRow], id: str) -> int:
    with reading() as session:
        return fetch(session, table, id).size


@contextmanager
def advancing(table: type[Row], id: str) -> Iterator[tuple[Session, Row]]:
    """A transaction on a job that is still wanted, which is running from then on."""
    with writing() as session:
        job = session.get(table, id, with_for_update=True)
        if job is None or job.status not in UNFINISHED:
            raise Abandoned
        job.status = "running"
        yield session, job


def reporter(table: type[JobRow], id: str) -> Progress:
    """Writes progress a few times a second, and stops the work once nobody wants it."""
    last = time.monotonic()

    def report(share: float, step: str) -> None:
        nonlocal last
        if time.monotonic() - last >= SECONDS_BETWEEN_REPORTS:
            with suppress(*PASSING_FAULTS), advancing(table, id) as (_, job):
                job.progress, job.step = max(job.progress, float(share)), step
            last = time.monotonic()

    return report


def end(session: Session, job: JobRow, status: Status) -> None:
    job.status, job.step, job.ended_at = status, status.capitalize(), now()
    if status == "ready":
        job.progress = 1.0
    job.drop_scratch(session)
    announce(session, f"{job.noun}.ended", job.event_data())
    log.info("job ended", job_id=job.id, status=status)


def fail(table: type[JobRow], id: str, error: PricerungError) -> None:
    with suppress(Abandoned), advancing(table, id) as (session, job):
        job.error = Problem.of(error).model_dump()
        end(session, job, "failed")


def cancel(table: type[JobRow], id: str, claim: Claim = NO_CLAIM) -> str:
    with writing() as session:
        job = fetch(session, table, id, lock=True)
        if job.status in UNFINISHED:
            end(session, job, "cancelled")
        elif job.status != "cancelled":
            raise Conflict(f"The {job.noun} {id} has already ended: it is {job.status}.")
        return claim.record(session, id)


def require_ready(job: Row) -> Row:
    if job.status in UNFINISHED:
        raise Conflict(
            f"The {job.noun} {job.id} is still {job.status}.",
            "Read it with ?wait=SECONDS until it is ready.",
        )
    if job.status != "ready":
        why = f" {job.error['detail']}" if job.error else ""
        raise Conflict(f"The {job.noun} {job.id} has no result: it is {job.status}.{why}")
    return job
