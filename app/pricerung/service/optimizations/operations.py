import pydantic_core
import sqlalchemy as sa
from sqlalchemy.orm import Session

from pricerung.pricing.checks import check
from pricerung.pricing.options import OptimizeOptions
from pricerung.pricing.price_list import PriceList
from pricerung.service import rows
from pricerung.service.database import now, reading, writing
from pricerung.service.idempotency import NO_CLAIM, Claim
from pricerung.service.jobs import lifecycle
from pricerung.service.jobs.queue import Task, enqueue
from pricerung.service.keys.schemas import Caller
from pricerung.service.models import operations as models
from pricerung.service.models.tables import ModelRow
from pricerung.service.optimizations.schemas import (
    ApprovalRequest,
    Decision,
    DecisionRequest,
    Optimization,
    OptimizationRequest,
    OptimizationSummary,
)
from pricerung.service.optimizations.tables import OptimizationRow
from pricerung.service.problems import Conflict
from pricerung.service.rows import PAGE_SIZE, Page, fetch, page
from pricerung.service.webhooks.events import announce

APPROVED = OptimizationRow.decision["status"].as_string() == "approved"


def create(request: OptimizationRequest, claim: Claim = NO_CLAIM) -> str:
    check(models.load(request.model_id), request)
    with writing() as session:
        lifecycle.admit(session, OptimizationRow)
        row = OptimizationRow(id=OptimizationRow.new_id(), name=request.name)
        start(session, row, request.model_id, request)
        return claim.record(session, row.id)


def start(session: Session, row: OptimizationRow, model_id: str, options: OptimizeOptions) -> None:
    model = fetch(session, ModelRow, model_id, lock=True)
    row.model_id, row.name = model.id, row.name or model.name
    row.options = options.model_dump(mode="json", include=set(OptimizeOptions.model_fields))
    session.add(row)
    session.flush()
    enqueue(session, Task.OPTIMIZE, row.id)


def read(id: str) -> Optimization:
    with reading() as session:
        row = fetch(session, OptimizationRow, id, whole=True)
    result = pydantic_core.from_json(row.overridden or row.recommended or "{}")
    summary = dict(OptimizationSummary.model_validate(row))
    return Optimization(**summary, **result, overrides=row.overrides, options=row.options)


def summarize(id: str) -> OptimizationSummary:
    with reading() as session:
        return OptimizationSummary.model_validate(fetch(session, OptimizationRow, id))


def listing(
    cursor: str | None = None, limit: int = PAGE_SIZE, model_id: str | None = None
) -> Page[OptimizationSummary]:
    present = OptimizationSummary.model_validate
    return page(OptimizationRow, present, cursor, limit, model_id=model_id)


def load(id: str) -> PriceList:
    """The price list as it stands, with its overrides."""
    with reading() as session:
        return price_list_of(fetch(session, OptimizationRow, id))


def price_list_of(row: OptimizationRow) -> PriceList:
    lifecycle.require_ready(row)
    return PriceList.model_validate_json(row.overridden or row.recommended or "")


def require_undecided(row: OptimizationRow) -> OptimizationRow:
    if lifecycle.require_ready(row).decision:
        decision = Decision.model_validate(row.decision)
        raise Conflict(
            f"The price list {row.id} was {decision.status} by {decision.by} at "
            f"{decision.at:%Y-%m-%d %H:%M} UTC, and that is final.",
            "Optimize again for a list that can be changed.",
        )
    return row


def decide(id: str, request: DecisionRequest, caller: Caller, claim: Claim = NO_CLAIM) -> str:
    with writing() as session:
        record_decision(session, fetch(session, OptimizationRow, id, lock=True), request, caller)
        return claim.record(session, id)


def record_decision(
    session: Session, row: OptimizationRow, request: DecisionRequest, caller: Caller
) -> None:
    """An `ApprovalRequest` approves the list; any other rejects it."""
    if request.revision not in (None, require_undecided(row).revision):
        raise Conflict(
            f"The price list is at revision {row.revision}, not {request.revision}.",
            "Read it again, and decide on what it says now.",
        )
    approved = isinstance(request, ApprovalRequest)
    if isinstance(request, ApprovalRequest):
        _refuse_superseded(session, row)
        if not request.accept_broken_rules:
            _refuse_broken_rules(price_list_of(row))
    row.decision = Decision(
        status="approved" if approved else "rejected",
        by=request.by or caller.name or "local user",
        key=caller.name,
        at=now(),
        note=request.note,
    ).model_dump(mode="json")
    if approved:
        announce(session, "optimization.approved", row.event_data() | {"decision": row.decision})


def delete(id: str, caller: Caller) -> None:
    def may_delete(row: OptimizationRow) -> None:
        if row.decision:  # It is the record of who signed, and the source of the rollback file.
            caller.require("approve")

    rows.delete(OptimizationRow, id, may_delete)


def _refuse_superseded(session: Session, row: OptimizationRow) -> None:
    model = fetch(session, ModelRow, row.model_id)
    newer = (
        sa.select(OptimizationRow.id)
        .join(ModelRow)
        .where(ModelRow.dataset_id == model.dataset_id, APPROVED)
        .where(ModelRow.dataset_version > (model.dataset_version or 0))
    )
    if id := session.scalar(newer):
        raise Conflict(
            f"The price list {id}, made from newer sales, has already been approved.",
            "Fit and optimize on the dataset's newest version.",
        )


def _refuse_broken_rules(price_list: PriceList) -> None:
    if broken := price_list.broken_hard_rules:
        raise Conflict(
            f"The overrides break hard rules: {'; '.join(broken[:5]).rstrip('.')}.",
            "Change the overrides, or approve with `accept_broken_rules`.",
        )
