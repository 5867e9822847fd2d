import asyncio
from typing import Annotated, Literal

from fastapi import Body, Query, Response
from starlette.concurrency import run_in_threadpool

from pricerung.pricing.export import price_file
from pricerung.pricing.options import Override
from pricerung.service.idempotency import NO_CLAIM, Claim
from pricerung.service.jobs import lifecycle
from pricerung.service.jobs.processes import numerics, readers
from pricerung.service.models.routes import DEMO_PRODUCT
from pricerung.service.optimizations import operations, outcome, tasks
from pricerung.service.optimizations.schemas import (
    ApprovalRequest,
    DecisionRequest,
    Optimization,
    OptimizationRequest,
    OptimizationSummary,
    Outcome,
    OverridesRequest,
)
from pricerung.service.optimizations.tables import OptimizationRow
from pricerung.service.rows import DEMO_ID, PAGE_SIZE, Page
from pricerung.service.web.replies import problems
from pricerung.service.web.routing import (
    CalledBy,
    Claimed,
    Cursor,
    Filter,
    Id,
    Limit,
    Wait,
    after_wait,
    router_for,
)

router = router_for("optimizations")
_RESCORED_AT_ONCE = asyncio.Semaphore(2)

EXAMPLE = {
    "model_id": DEMO_ID,
    "ladder": {"max_change": 0.1},
    "rules": [{"type": "max_changes", "count": 8}, {"type": "price_index", "max": 1.02}],
}
EXAMPLE_OVERRIDES = {"prices": [{"product": DEMO_PRODUCT, "price": 2.49, "reason": "In the flyer"}]}
_FILE_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_NEEDS_READY = problems(404, 409)


@router.post("", status_code=202, responses=problems(404, 409, 429))
async def optimize_prices(
    body: Annotated[OptimizationRequest, Body(examples=[EXAMPLE])], claim: Claimed, wait: Wait = 0
) -> Optimization:
    """Find the best prices that keep the rules, with a proven bound on what any could earn."""
    id = await run_in_threadpool(claim.once, operations.create, body)
    return await after_wait(OptimizationRow, id, wait, operations.read)


@router.get("")
def list_optimizations(
    cursor: Cursor = None, limit: Limit = PAGE_SIZE, model_id: Filter = None
) -> Page[OptimizationSummary]:
    """Without their prices."""
    return operations.listing(cursor, limit, model_id)


@router.get("/{id}", responses=problems(404))
async def read_optimization(id: Id, wait: Wait = 0) -> Optimization:
    """Its status and, once it is ready, the prices, the forecast and the certificate."""
    return await after_wait(OptimizationRow, id, wait, operations.read)


@router.post("/{id}/cancel", responses=problems(404, 409))
def cancel_optimization(id: Id, claim: Claimed) -> Optimization:
    """Stop an optimization that is queued or running."""
    return operations.read(claim.once(lifecycle.cancel, OptimizationRow, id))


@router.delete("/{id}", status_code=204, responses=problems(404, 409))
def delete_optimization(id: Id, caller: CalledBy) -> None:
    """Refused while a scheduled run uses it. A decided list needs the approve scope too."""
    operations.delete(id, caller)


@router.get(
    "/{id}/prices",
    response_class=Response,
    responses=_NEEDS_READY | {200: {"content": {kind: {} for kind in _FILE_TYPES.values()}}},
)
def export_prices(
    id: Id,
    format: Literal["json", "csv", "xlsx"] = "json",
    changed: Annotated[bool, Query(description="Only the prices that change.")] = False,
    rollback: Annotated[bool, Query(description="The file that undoes the changes.")] = False,
) -> Response:
    """The price file: a row a product and zone, with old price, new price, date and reason."""
    decision = operations.summarize(id).decision
    content = price_file(operations.load(id), format, changed=changed, rollback=rollback)
    kind = "rollback" if rollback else "changes" if changed else "prices"
    name = f"{kind}-{decision.status if decision else 'draft'}-{id}.{format}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type=_FILE_TYPES[format])


async def _rescore(id: str, added: list[Override] | None, claim: Claim) -> Optimization:
    async with _RESCORED_AT_ONCE:
        await asyncio.to_thread(numerics.run, claim.once, tasks.override, id, added)
    return await run_in_threadpool(operations.read, id)


@router.post("/{id}/overrides", responses=_NEEDS_READY)
async def override_prices(
    id: Id, body: Annotated[OverridesRequest, Body(examples=[EXAMPLE_OVERRIDES])], claim: Claimed
) -> Optimization:
    """Set single prices yourself. The list is rescored, and its rules are checked again."""
    return await _rescore(id, body.prices, claim)


@router.delete("/{id}/overrides", responses=_NEEDS_READY)
async def clear_overrides(id: Id) -> Optimization:
    """Go back to the recommended prices."""
    return await _rescore(id, None, NO_CLAIM)


@router.post("/{id}/approve", responses=_NEEDS_READY)
def approve_prices(
    id: Id,
    caller: CalledBy,
    claim: Claimed,
    body: Annotated[ApprovalRequest | None, Body(examples=[{"note": "For Monday"}])] = None,
) -> Optimization:
    """Sign the list, for good, and send `optimization.approved`. Needs the approve scope."""
    return operations.read(claim.once(operations.decide, id, body or ApprovalRequest(), caller))


@router.post("/{id}/reject", responses=_NEEDS_READY)
def reject_prices(
    id: Id,
    caller: CalledBy,
    claim: Claimed,
    body: Annotated[DecisionRequest | None, Body(examples=[{"note": "Costs are stale"}])] = None,
) -> Optimization:
    """Turn the list down, for good. Needs the approve scope."""
    return operations.read(claim.once(operations.decide, id, body or DecisionRequest(), caller))


@router.get("/{id}/outcome", responses=_NEEDS_READY)
def read_outcome(id: Id) -> Outcome:
    """Forecast against actual for an approved list, once the dataset has later sales."""
    return readers.run(outcome.outcome, id)
