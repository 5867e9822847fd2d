"""Put work on DBOS's queues, in the same transaction as the rows that it belongs to."""

from enum import StrEnum
from functools import cache

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from sqlalchemy.orm import Session

from pricerung.service.database import engine

APPLICATION = "pricerung"
# DBOS's default is a hash of the code, with which an upgrade would strand running jobs.
WORKFLOW_VERSION = "1"


class Task(StrEnum):
    """Each names a workflow and its own queue, so that no kind of work waits behind another."""

    FIT = "fit"
    FIT_PART = "fit-part"
    MERGE = "merge"
    OPTIMIZE = "optimize"
    REPRICE = "reprice"
    DELIVER = "deliver"


# The queues that this process works on.
listening: set[Task] = set()


@cache
def client() -> DBOSClient:
    return DBOSClient(
        system_database_engine=engine(),
        serializer=DBOSPortableJSONSerializer(),
        application_name=APPLICATION,
        lazy=True,
    )


def enqueue(session: Session, task: Task, id: str, *args: int, delay: float = 0) -> None:
    options: EnqueueOptions = {
        "workflow_name": task.value,
        "queue_name": task.value,
        "app_version": WORKFLOW_VERSION,
    }
    if delay:
        options["delay_seconds"] = delay
    client().enqueue_in_transaction(session, options, id, *args)
    sa.event.listen(session, "after_commit", lambda _: wake(task), once=True)


def wake(task: Task) -> None:
    """Save the wait for the next poll, if this process is a worker."""
    if task in listening:
        DBOS.wake_queue(task.value)
