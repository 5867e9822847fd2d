from typing import Annotated, Literal

from fastapi import Body, Query, Response
from starlette.concurrency import run_in_threadpool

from pricerung.service.idempotency import Claim
from pricerung.service.jobs import lifecycle
from pricerung.service.jobs.processes import numerics, readers
from pricerung.service.keys.schemas import Caller
from pricerung.service.models.routes import DEMO_PRODUCT
from pricerung.service.models.tables import ModelRow
from pricerung.service.optimizations import decisions, operations, outcome, shelf, tasks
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
from pricerung.service.web.replies import json_reply, problems
from pricerung.service.web.routing import (
    CalledBy,
    Claimed,
    Cursor,
    Filter,
    Id,
    Limit,
    Wait,
    router_for,
)
from pricerung.service.web.waiting import after_wait, by_size_of, in_child

router = router_for("optimizations")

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


async def _reply(id: str, wait: float = 0, status: int = 200) -> Response:
    return json_reply(await after_wait(OptimizationRow, id, wait, operations.read_json), status)


@router.post("", status_code=202, response_model=Optimization, responses=problems(404, 409, 429))
async def optimize_prices(
    body: Annotated[OptimizationRequest, Body(examples=[EXAMPLE])], claim: Claimed, wait: Wait = 0
) -> Response:
    """Find the best prices that keep the rules, with a proven bound on what any could earn."""
    id = await by_size_of(ModelRow, body.model_id, claim.once, operations.create, body)
    return await _reply(id, wait, 202)


@router.get("")
def list_optimizations(
    cursor: Cursor = None, limit: Limit = PAGE_SIZE, model_id: Filter = None
) -> Page[OptimizationSummary]:
    """Without their prices."""
    return operations.listing(cursor, limit, model_id)


@router.get("/{id}", response_model=Optimization, responses=problems(404))
async def read_optimization(id: Id, wait: Wait = 0) -> Response:
    """Its status and, once it is ready, the prices, the forecast and the certificate."""
    return await _reply(id, wait)


@router.post("/{id}/cancel", response_model=Optimization, responses=problems(404, 409))
async def cancel_optimization(id: Id, claim: Claimed) -> Response:
    """Stop an optimization that is queued or running."""
    return await _reply(await run_in_threadpool(claim.once, lifecycle.cancel, OptimizationRow, id))


@router.delete("/{id}", status_code=204, responses=problems(404, 409))
def delete_optimization(id: Id, caller: CalledBy) -> None:
    """Refused while a scheduled run uses it. A decided list needs the approve scope too."""
    operations.delete(id, caller)


@router.get(
    "/{id}/prices",
    response_class=Response,
    responses=_NEEDS_READY | {200: {"content": {kind: {} for kind in _FILE_TYPES.values()}}},
)
async def export_prices(
    id: Id,
    format: Literal["json", "csv", "xlsx"] = "json",
    changed: Annotated[bool, Query(description="Only the prices that change.")] = False,
    rollback: Annotated[
        bool, Query(description="The file that goes back to the list's current prices.")
    ] = False,
) -> Response:
    """The price file: a row a product and zone, with old price, new price, date and reason."""
    name, content = await by_size_of(
        OptimizationRow, id, shelf.export, id, format, changed, rollback
    )
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type=_FILE_TYPES[format])


@router.post("/{id}/overrides", response_model=Optimization, responses=_NEEDS_READY)
async def override_prices(
    id: Id,
    body: Annotated[OverridesRequest, Body(examples=[EXAMPLE_OVERRIDES])],
    caller: CalledBy,
    claim: Claimed,
) -> Response:
    """Set single prices yourself. The list is rescored, and its rules are checked again."""
    await in_child(numerics, claim.once, tasks.add_overrides, id, body.prices, caller)
    return await _reply(id)


@router.delete("/{id}/overrides", response_model=Optimization, responses=_NEEDS_READY)
async def clear_overrides(
    id: Id,
    caller: CalledBy,
    product: Annotated[str | None, Query(description="Only this product's.")] = None,
    zone: Annotated[str | None, Query(description="Only in this zone.")] = None,
) -> Response:
    """Go back to the recommended prices."""
    await in_child(numerics, tasks.remove_overrides, id, product, zone, caller)
    return await _reply(id)


async def _decide(id: str, request: DecisionRequest, caller: Caller, claim: Claim) -> Response:
    await by_size_of(OptimizationRow, id, claim.once, decisions.decide, id, request, caller)
    return await _reply(id)


@router.post("/{id}/approve", response_model=Optimization, responses=_NEEDS_READY)
async def approve_prices(
    id: Id,
    caller: CalledBy,
    claim: Claimed,
    body: Annotated[ApprovalRequest | None, Body(examples=[{"note": "For Monday"}])] = None,
) -> Response:
    """Sign the list, for good, and send `optimization.approved`. Needs the approve scope."""
    return await _decide(id, body or ApprovalRequest(), caller, claim)


@router.post("/{id}/reject", response_model=Optimization, responses=_NEEDS_READY)
async def reject_prices(
    id: Id,
    caller: CalledBy,
    claim: Claimed,
    body: Annotated[DecisionRequest | None, Body(examples=[{"note": "Costs are stale"}])] = None,
) -> Response:
    """Turn the list down, for good. Needs the approve scope."""
    return await _decide(id, body or DecisionRequest(), caller, claim)


@router.get("/{id}/outcome", responses=_NEEDS_READY)
async def read_outcome(id: Id) -> Outcome:
    """Forecast against actual for an approved list, once the dataset has later sales."""
    return await in_child(readers, outcome.outcome, id)
