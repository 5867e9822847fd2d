from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Session, object_session

from pricerung.demand.checks import check as check_fit
from pricerung.service.database import now, reading, writing
from pricerung.service.datasets import operations as datasets
from pricerung.service.datasets.tables import DatasetRow
from pricerung.service.idempotency import NO_CLAIM, Claim
from pricerung.service.jobs import lifecycle
from pricerung.service.jobs.processes import run_by_size
from pricerung.service.jobs.queue import Task, enqueue
from pricerung.service.jobs.tables import UNFINISHED
from pricerung.service.keys.schemas import Caller
from pricerung.service.models.tables import ModelRow
from pricerung.service.optimizations import operations as optimizations
from pricerung.service.problems import Conflict, NotFound
from pricerung.service.rows import PAGE_SIZE, Page, fetch, page
from pricerung.service.schedules.cron import next_tick
from pricerung.service.schedules.schemas import (
    Plan,
    Run,
    Schedule,
    ScheduleChange,
    ScheduleRequest,
)
from pricerung.service.schedules.tables import RunRow, ScheduleRow
from pricerung.service.webhooks import operations as webhooks
from pricerung.service.webhooks.schemas import WebhookRequest
from pricerung.service.webhooks.tables import WebhookRow

_BUSY = sa.exists().where(RunRow.schedule_id == ScheduleRow.id, RunRow.status.in_(UNFINISHED))


def create(
    request: ScheduleRequest, caller: Caller, id: str | None = None, claim: Claim = NO_CLAIM
) -> str:
    _check(request, request.dataset_id)
    with writing() as session:
        dataset = fetch(session, DatasetRow, request.dataset_id, lock=True)
        schedule = ScheduleRow(id=id or ScheduleRow.new_id(), dataset_id=dataset.id)
        _set_plan(
            schedule, request.model_copy(update={"name": request.name or dataset.name}), caller
        )
        _set_clock(schedule, paused=request.paused)
        session.add(schedule)
        session.flush()
        _set_webhook(session, schedule, request.webhook)
        return claim.record(session, schedule.id)


def change(id: str, request: ScheduleChange, caller: Caller, claim: Claim = NO_CLAIM) -> str:
    if request.model or request.optimization:
        earlier = read(id)
        fields = {name: getattr(earlier, name) for name in Plan.model_fields}
        _check(Plan.parse(fields | request.of_plan()), earlier.dataset_id)
    with writing() as session:
        schedule = fetch(session, ScheduleRow, id, lock=True)
        before, was_paused = schedule.plan, schedule.next_run_at is None
        if request.of_plan() or request.paused is False:
            _set_plan(schedule, Plan.parse(before | request.of_plan()), caller)
        paused = was_paused if request.paused is None else request.paused
        retimed = any(before[field] != schedule.plan[field] for field in ("cron", "timezone"))
        if retimed or paused != was_paused:  # Any other change leaves a due run due.
            _set_clock(schedule, paused=paused)
        if "webhook" in request.model_fields_set:
            _set_webhook(session, schedule, request.webhook)
        return claim.record(session, id)


def _check(plan: Plan, dataset_id: str) -> None:
    """Refuse now what would fail at the first tick, as far as today's data and model can tell."""
    dataset = datasets.read(dataset_id)
    check_fit(dataset, plan.model)
    fitted = sa.select(ModelRow.id).filter_by(
        dataset_id=dataset.id, dataset_version=dataset.version, status="ready"
    )
    with reading() as session:
        model_id = session.scalar(fitted.order_by(ModelRow.id.desc()))
    if model_id:
        size = lifecycle.size_of(ModelRow, model_id)
        run_by_size(size, optimizations.check_options, model_id, plan.optimization)


def _set_plan(schedule: ScheduleRow, plan: Plan, caller: Caller) -> None:
    if plan.auto_approve:  # Whoever shapes such a schedule signs its lists in advance.
        caller.require("approve")
    schedule.plan = plan.model_dump(mode="json", include=set(Plan.model_fields))


def _set_clock(schedule: ScheduleRow, *, paused: bool) -> None:
    cron, timezone = schedule.plan["cron"], schedule.plan["timezone"]
    schedule.next_run_at = None if paused else next_tick(cron, timezone, now())


def _set_webhook(
    session: Session, schedule: ScheduleRow, webhook: str | WebhookRequest | None
) -> None:
    earlier = session.scalar(sa.select(WebhookRow).filter_by(schedule_id=schedule.id))
    if earlier and webhook:  # Changed in place, it keeps its log and its undelivered messages.
        webhooks.point(earlier, _as_request(webhook))
    elif webhook is not None:
        webhooks.add(session, _as_request(webhook), schedule.id)
    elif earlier:
        session.delete(earlier)


def _as_request(webhook: str | WebhookRequest) -> WebhookRequest:
    return WebhookRequest(url=webhook) if isinstance(webhook, str) else webhook


def _present(row: ScheduleRow) -> Schedule:
    session = object_session(row)
    assert session is not None
    return Schedule(
        **row.plan,
        id=row.id,
        created_at=row.created_at,
        dataset_id=row.dataset_id,
        paused=row.next_run_at is None,
        next_run_at=row.next_run_at,
        webhook_id=session.scalar(sa.select(WebhookRow.id).filter_by(schedule_id=row.id)),
    )


def read(id: str, new_webhook: str | WebhookRequest | None = None) -> Schedule:
    """The request that set the webhook passes it, to be shown a secret that was made for it."""
    with reading() as session:
        schedule = _present(fetch(session, ScheduleRow, id))
    if new_webhook and schedule.webhook_id:
        made = webhooks.read_new(schedule.webhook_id, _as_request(new_webhook))
        schedule.webhook_secret = made.secret
    return schedule


def listing(cursor: str | None = None, limit: int = PAGE_SIZE) -> Page[Schedule]:
    return page(ScheduleRow, _present, cursor, limit)


def runs(id: str, cursor: str | None = None, limit: int = PAGE_SIZE) -> Page[Run]:
    return page(RunRow, Run.model_validate, cursor, limit, schedule_id=read(id).id)


def read_run(id: str, run_id: str) -> Run:
    with reading() as session:
        run = fetch(session, RunRow, run_id)
        if run.schedule_id != fetch(session, ScheduleRow, id).id:
            raise NotFound(f"The run {run_id} belongs to another schedule.")
        return Run.model_validate(run)


def run_now(id: str, caller: Caller, claim: Claim = NO_CLAIM) -> str:
    with writing() as session:
        schedule = fetch(session, ScheduleRow, id, lock=True)
        if schedule.plan["auto_approve"]:
            caller.require("approve")
        if _is_busy(session, schedule):
            raise Conflict(
                f"The schedule {id} has a run under way, and runs do not overlap.",
                "Wait for it to end, or cancel it.",
            )
        lifecycle.admit(session, RunRow)
        return claim.record(session, _start_run(session, schedule, None))


def fire_due() -> None:
    """Start one run for each schedule that is due, however many ticks it has missed.

    The run and the next tick are committed together under the schedule's lock, so a tick fires
    once across replicas and restarts. A schedule that is still busy stays due until it is free.
    """
    with reading() as session:
        query = sa.select(ScheduleRow.id).where(ScheduleRow.next_run_at <= now(), ~_BUSY)
        due = session.scalars(query).all()
    for id in due:
        with writing() as session:
            schedule = session.get(ScheduleRow, id, with_for_update=True)
            if not schedule or not schedule.next_run_at or schedule.next_run_at > now():
                continue
            if not _is_busy(session, schedule):
                _start_run(session, schedule, schedule.next_run_at)
                _set_clock(schedule, paused=False)


def _is_busy(session: Session, schedule: ScheduleRow) -> bool:
    return bool(session.scalar(sa.select(ScheduleRow.id).filter_by(id=schedule.id).where(_BUSY)))


def _start_run(session: Session, schedule: ScheduleRow, due_at: datetime | None) -> str:
    run = RunRow(id=RunRow.new_id(), schedule_id=schedule.id, due_at=due_at, plan=schedule.plan)
    session.add(run)
    enqueue(session, Task.REPRICE, run.id)
    return run.id
