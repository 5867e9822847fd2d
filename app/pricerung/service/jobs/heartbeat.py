"""DBOS does not notice a dead worker, so the workers watch each other."""

import secrets
import socket

import sqlalchemy as sa
from dbos import DBOS

from pricerung.service.database import now, reading, writing
from pricerung.service.jobs.tables import WorkerRow
from pricerung.service.logs import log

# A worker is dead after this many of our beats with none of its own. Beats that we miss, as
# while the database restarts, do not count against it.
SILENT_BEATS = 8


class Heartbeat:
    def __init__(self) -> None:
        # Unique to the process: two workers with one id would both run its jobs.
        self.worker_id = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._beats = 0
        self._last_change: dict[tuple[str, int], int] = {}

    def beat(self) -> None:
        """Say that this worker lives, and strike off those that have fallen silent."""
        with writing() as session:
            session.merge(WorkerRow(id=self.worker_id, beats=self._beats + 1, seen_at=now()))
            workers = [(row.id, row.beats) for row in session.scalars(sa.select(WorkerRow))]
        self._beats += 1
        self._last_change = {seen: self._last_change.get(seen, self._beats) for seen in workers}
        for (id, _), since in self._last_change.items():
            if self._beats - since >= SILENT_BEATS:
                _strike_off(id)

    def leave(self) -> None:
        """Let the others take this worker's jobs without waiting for its silence."""
        _strike_off(self.worker_id)


def _strike_off(worker_id: str) -> None:
    with writing() as session:
        session.execute(sa.delete(WorkerRow).filter_by(id=worker_id))


def take_over_orphans() -> None:
    """Queue again the jobs of workers with no row. One that is missed is found the next time."""
    # Jobs first: a worker has its row before it takes any, so a new one is never mistaken.
    running = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
    with reading() as session:
        live = set(session.scalars(sa.select(WorkerRow.id)))
    if dead := sorted({str(workflow.executor_id) for workflow in running} - live):
        log.info("took over jobs", workers=dead, jobs=len(DBOS.recover_workflows(dead)))
