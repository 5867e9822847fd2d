from functools import partial
from typing import Annotated

from fastapi import Body
from starlette.concurrency import run_in_threadpool

from pricerung.service import rows
from pricerung.service.jobs import lifecycle
from pricerung.service.rows import DEMO_ID, PAGE_SIZE, Page
from pricerung.service.schedules import operations
from pricerung.service.schedules.schemas import Run, Schedule, ScheduleChange, ScheduleRequest
from pricerung.service.schedules.tables import RunRow, ScheduleRow
from pricerung.service.web.replies import problems
from pricerung.service.web.routing import (
    CalledBy,
    Claimed,
    Cursor,
    Id,
    Limit,
    Wait,
    router_for,
)
from pricerung.service.web.waiting import after_wait

router = router_for("schedules")

EXAMPLE = {
    "dataset_id": DEMO_ID,
    "cron": "0 5 * * MON",
    "timezone": "Europe/Paris",
    "optimization": {"rules": [{"type": "max_changes", "count": 5}]},
}


@router.post("", status_code=201, responses=problems(404))
def create_schedule(
    body: Annotated[ScheduleRequest, Body(examples=[EXAMPLE])], caller: CalledBy, claim: Claimed
) -> Schedule:
    """At each tick, take the dataset's newest version, refit if it changed, and optimize."""
    return operations.read(claim.once(operations.create, body, caller), body.webhook)


@router.get("")
def list_schedules(cursor: Cursor = None, limit: Limit = PAGE_SIZE) -> Page[Schedule]:
    """Active and paused."""
    return operations.listing(cursor, limit)


@router.get("/{id}", responses=problems(404))
def read_schedule(id: Id) -> Schedule:
    """Its options, and when it next runs."""
    return operations.read(id)


@router.patch("/{id}", responses=problems(404))
def change_schedule(
    id: Id,
    body: Annotated[ScheduleChange, Body(examples=[{"cron": "30 4 * * TUE"}])],
    caller: CalledBy,
) -> Schedule:
    """A run that is under way keeps the options that it began with."""
    new_webhook = None if operations.read(id).webhook_id else body.webhook
    return operations.read(operations.change(id, body, caller), new_webhook)


@router.post("/{id}/pause", responses=problems(404))
def pause_schedule(id: Id, caller: CalledBy, claim: Claimed) -> Schedule:
    """No tick fires until it is resumed. It can still be run by hand."""
    return operations.read(claim.once(operations.change, id, ScheduleChange(paused=True), caller))


@router.post("/{id}/resume", responses=problems(404))
def resume_schedule(id: Id, caller: CalledBy, claim: Claimed) -> Schedule:
    """Ticks that passed during the pause are not made up for."""
    return operations.read(claim.once(operations.change, id, ScheduleChange(paused=False), caller))


@router.delete("/{id}", status_code=204, responses=problems(404))
def delete_schedule(id: Id) -> None:
    """With its runs and its webhook. Its models and price lists stay."""
    rows.delete(ScheduleRow, id)


@router.post("/{id}/runs", status_code=202, responses=problems(404, 409, 429))
async def run_schedule_now(id: Id, caller: CalledBy, claim: Claimed, wait: Wait = 0) -> Run:
    """Refused while another of its runs is under way."""
    run_id = await run_in_threadpool(claim.once, operations.run_now, id, caller)
    return await after_wait(RunRow, run_id, wait, partial(operations.read_run, id))


@router.get("/{id}/runs", responses=problems(404))
def list_runs(id: Id, cursor: Cursor = None, limit: Limit = PAGE_SIZE) -> Page[Run]:
    """Each with its model, its price list, and why that is held for review if it is."""
    return operations.runs(id, cursor, limit)


@router.get("/{id}/runs/{run_id}", responses=problems(404))
async def read_run(id: Id, run_id: str, wait: Wait = 0) -> Run:
    """Its status and progress."""
    return await after_wait(RunRow, run_id, wait, partial(operations.read_run, id))


@router.post("/{id}/runs/{run_id}/cancel", responses=problems(404, 409))
def cancel_run(id: Id, run_id: str, claim: Claimed) -> Run:
    """Stop it, and the fit or optimization that it started."""
    claim.once(lifecycle.cancel, RunRow, operations.read_run(id, run_id).id)
    return operations.read_run(id, run_id)


@router.delete("/{id}/runs/{run_id}", status_code=204, responses=problems(404))
def delete_run(id: Id, run_id: str) -> None:
    """Its model and price list stay, and can then be deleted too."""
    rows.delete(RunRow, operations.read_run(id, run_id).id)
