"""DBOS does not notice a dead worker, so the workers watch each other."""

import secrets
import socket

import sqlalchemy as sa
from dbos import DBOS

from pricerung.service.database import writing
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
        self._last_change: dict[tuple[str, int | None], int] = {}

    def beat(self) -> list[str]:
        """Say that this worker lives, and return the ids of those that do not."""
        with writing() as session:
            session.merge(WorkerRow(id=self.worker_id, beats=self._beats + 1))
            workers = [(row.id, row.beats) for row in session.scalars(sa.select(WorkerRow))]
        self._beats += 1
        self._last_change = {seen: self._last_change.get(seen, self._beats) for seen in workers}
        return [
            id
            for (id, beats), since in self._last_change.items()
            if beats is None or self._beats - since >= SILENT_BEATS
        ]

    def beat_and_take_over(self) -> None:
        if dead := self.beat():
            recovered = DBOS.recover_workflows(dead)
            log.info("took over from other workers", workers=dead, jobs=len(recovered))
            with writing() as session:
                session.execute(sa.delete(WorkerRow).where(WorkerRow.id.in_(dead)))

    def leave(self) -> None:
        """Let the others take this worker's jobs without waiting for its silence."""
        with writing() as session:
            session.merge(WorkerRow(id=self.worker_id, beats=None))
