"""A worker: takes jobs from DBOS's queues, fires schedules, and takes over from dead workers."""

import itertools
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import cache

import structlog
from dbos import DBOS, DBOSPortableJSONSerializer

from pricerung.errors import PricerungError
from pricerung.service.database import PASSING_FAULTS, database_url, now
from pricerung.service.idempotency import forget_old_claims
from pricerung.service.jobs import lifecycle, queue
from pricerung.service.jobs.heartbeat import Heartbeat, take_over_orphans
from pricerung.service.jobs.processes import Crashed, numerics
from pricerung.service.jobs.queue import Task
from pricerung.service.jobs.tables import JobRow
from pricerung.service.logs import log
from pricerung.service.models import tasks as models
from pricerung.service.models.tables import ModelRow
from pricerung.service.optimizations import tasks as optimizations
from pricerung.service.optimizations.tables import OptimizationRow
from pricerung.service.problems import Unexpected
from pricerung.service.schedules import operations as schedules
from pricerung.service.schedules import tasks as runs
from pricerung.service.schedules.tables import RunRow
from pricerung.service.settings import settings
from pricerung.service.webhooks import tasks as webhooks
from pricerung.service.webhooks.operations import forget_old_deliveries

# Numerics run in a child process. The others only wait on the database or the network.
NUMERIC_TASKS = (Task.FIT, Task.FIT_PART, Task.MERGE, Task.OPTIMIZE)
TASKS: dict[Task, tuple[Callable[..., None], type[JobRow] | None]] = {
    Task.FIT: (models.fit, ModelRow),
    Task.FIT_PART: (models.fit_part, ModelRow),
    Task.MERGE: (models.merge, ModelRow),
    Task.OPTIMIZE: (optimizations.optimize, OptimizationRow),
    Task.REPRICE: (runs.reprice, RunRow),
    Task.DELIVER: (webhooks.deliver, None),
}
WAITING_TASKS_AT_ONCE = 16
MAX_TAKEOVERS = 10


@cache
def _slots(task: Task) -> threading.Semaphore:
    """DBOS stores one limit for all workers, which a larger machine may have set."""
    return threading.Semaphore(settings().concurrency)


def _attempt(task: Task, id: str, *args: int) -> None:
    """Do a task. Whatever stops it, short of a passing fault, ends its job with a reason."""
    work, table = TASKS[task]

    def wanted() -> bool:
        with suppress(*PASSING_FAULTS):
            return table is None or lifecycle.is_unfinished(table, id)
        return True

    try:
        if task not in NUMERIC_TASKS:
            work(id, *args)
        elif table and wanted():
            if numerics.warming:
                with lifecycle.advancing(table, id) as (_, job):
                    job.step = "Loading the numeric kernels; the first start also compiles them"
            with _slots(task):
                numerics.run(work, id, *args, wanted=wanted)
    except lifecycle.Abandoned:
        log.info("task abandoned")
    except PASSING_FAULTS:
        raise
    except Exception as error:
        if not isinstance(error, PricerungError):
            log.error("unexpected error", exc_info=error)
        if table:
            reason = error if isinstance(error, PricerungError) else Unexpected.during(f"job {id}")
            lifecycle.fail(table, id, reason)


def _register(task: Task) -> None:
    """A task is one step that can safely run twice, so a takeover simply runs it again."""

    @DBOS.step(
        name=task.value,
        retries_allowed=True,
        interval_seconds=1,
        backoff_rate=1.05,
        max_attempts=100,  # About three quarters of an hour without a database.
    )
    def step(id: str, *args: int) -> None:
        with structlog.contextvars.bound_contextvars(job_id=id, task=task.value):
            _attempt(task, id, *args)

    # A message cannot be what keeps killing its worker, and has nobody to send it again.
    takeovers = 1000 if task is Task.DELIVER else MAX_TAKEOVERS

    @DBOS.workflow(name=task.value, max_recovery_attempts=takeovers)
    def workflow(id: str, *args: int) -> None:
        step(id, *args)
        # Take the next job as soon as DBOS has counted this one out, not at the next poll.
        threading.Timer(0.01, queue.wake, [task]).start()


def _fail_given_up_jobs() -> None:
    for workflow in DBOS.list_workflows(status=["ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]):
        if (table := TASKS[Task(workflow.name)][1]) and workflow.input:
            cause = "The job was cut off too many times by a stopped worker or database."
            lifecycle.fail(table, workflow.input["args"][0], Crashed(cause, "Send it again."))
        DBOS.delete_workflow(workflow.workflow_id)


def _forget_old_work() -> None:
    forget_old_claims()
    forget_old_deliveries()
    done = DBOS.list_workflows(
        status="SUCCESS",
        end_time=(now() - timedelta(days=1)).isoformat(),
        limit=5000,
        load_input=False,
        load_output=False,
    )
    DBOS.delete_workflows([workflow.workflow_id for workflow in done])


class Worker:
    def __init__(self) -> None:
        self._heartbeat = Heartbeat()
        self._stopping = threading.Event()
        self._upkeep = threading.Thread(target=self._keep_up, daemon=True)

    def start(self) -> None:
        self._heartbeat.beat()  # Before taking any job, or nobody would miss this worker.
        DBOS(
            config={
                "name": queue.APPLICATION,
                "system_database_url": database_url().render_as_string(hide_password=False),
                "application_version": queue.WORKFLOW_VERSION,
                "executor_id": self._heartbeat.worker_id,
                "serializer": DBOSPortableJSONSerializer(),
                "sys_db_pool_size": 8,
                "log_level": "WARNING",
            }
        )
        for task in Task:
            _register(task)
            numeric = task in NUMERIC_TASKS
            queue.client().register_queue(
                task.value,
                worker_concurrency=settings().concurrency if numeric else WAITING_TASKS_AT_ONCE,
                polling_interval_sec=0.1 if numeric else 0.5,
            )
        DBOS.launch()
        queue.listening.update(Task)
        self._upkeep.start()
        log.info("worker started", worker=self._heartbeat.worker_id)

    def stop(self) -> None:
        """Hand running jobs to the other workers. The process must exit right after."""
        self._stopping.set()
        self._upkeep.join(5)
        queue.listening.clear()
        DBOS.destroy()
        with suppress(*PASSING_FAULTS):
            self._heartbeat.leave()
        log.info("worker stopped", worker=self._heartbeat.worker_id)

    def _keep_up(self) -> None:
        every_so_many_seconds: dict[Callable[[], None], int] = {
            self._heartbeat.beat: 1,
            take_over_orphans: 1,
            schedules.fire_due: 1,
            _fail_given_up_jobs: 10,
            _forget_old_work: 600,
        }
        for second in itertools.count(1):
            for chore, seconds in every_so_many_seconds.items():
                try:
                    if second % seconds == 0:
                        chore()
                except Exception as error:  # One failed chore must not end the heartbeat.
                    log.warning("upkeep failed", chore=chore.__name__, error=str(error))
            if self._stopping.wait(1):
                return
