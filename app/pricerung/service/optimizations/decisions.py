"""Approve or reject a price list, for good."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from pricerung.service.database import now, writing
from pricerung.service.datasets.tables import DatasetRow
from pricerung.service.idempotency import NO_CLAIM, Claim
from pricerung.service.keys.schemas import Caller
from pricerung.service.models.tables import ModelRow
from pricerung.service.optimizations import shelf
from pricerung.service.optimizations.operations import price_list_of, require_undecided
from pricerung.service.optimizations.schemas import ApprovalRequest, Decision, DecisionRequest
from pricerung.service.optimizations.tables import OptimizationRow
from pricerung.service.problems import Conflict
from pricerung.service.rows import fetch
from pricerung.service.webhooks.events import announce


def decide(id: str, request: DecisionRequest, caller: Caller, claim: Claim = NO_CLAIM) -> str:
    with writing() as session:
        record(session, fetch_in_turn(session, id), request, caller)
        return claim.record(session, id)


def fetch_in_turn(session: Session, id: str) -> OptimizationRow:
    """Lock the list and its dataset, so that two approvals at once see each other."""
    model = fetch(session, ModelRow, fetch(session, OptimizationRow, id).model_id)
    table = DatasetRow if model.dataset_id else ModelRow
    fetch(session, table, model.dataset_id or model.id, lock=True)
    return fetch(session, OptimizationRow, id, lock=True)


def record(
    session: Session, row: OptimizationRow, request: DecisionRequest, caller: Caller
) -> None:
    """An `ApprovalRequest` approves the list; any other rejects it."""
    if request.revision not in (None, require_undecided(row).revision):
        raise Conflict(
            f"The price list is at revision {row.revision}, not {request.revision}.",
            "Read it again, and decide on what it says now.",
        )
    row.decision = Decision(
        status="approved" if isinstance(request, ApprovalRequest) else "rejected",
        by=request.by or caller.name or "local user",
        key=caller.name,
        at=now(),
        note=request.note,
    ).model_dump(mode="json")
    if isinstance(request, ApprovalRequest):
        _approve(session, row, request, caller)


def _approve(
    session: Session, row: OptimizationRow, request: ApprovalRequest, caller: Caller
) -> None:
    if request.revision is None and row.revised_by not in (None, caller.key_id):
        raise Conflict(
            "The overrides were changed with another key, perhaps after you read the list.",
            f'Read it, and approve with {{"revision": {row.revision}}}.',
        )
    earlier = shelf.earlier_lists(session, row)
    if newer := [entry.id for entry in earlier if entry.newer_by > 0]:
        raise Conflict(
            f"The price list {newer[0]}, made from newer sales, has already been approved.",
            "Fit and optimize on the dataset's newest version.",
        )
    price_list = price_list_of(row)
    if (broken := price_list.broken_hard_rules) and not request.accept_broken_rules:
        raise Conflict(
            f"The overrides break hard rules: {'; '.join(broken[:5]).rstrip('.')}.",
            "Change the overrides, or approve with `accept_broken_rules`.",
        )
    row.taken_back = [entry.model_dump() for entry in shelf.taken_back(session, row, price_list)]
    row.approved_at = now()
    session.execute(
        sa.update(OptimizationRow)
        .where(OptimizationRow.id.in_([entry.id for entry in earlier]))
        .filter_by(replaced_by=None)
        .values(replaced_by=row.id)
    )
    announce(session, "optimization.approved", row.event_data() | {"decision": row.decision})
