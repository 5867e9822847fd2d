import sqlalchemy as sa
from sqlalchemy.orm import Session

from pricerung.pricing.checks import check
from pricerung.pricing.options import OptimizeOptions
from pricerung.pricing.price_list import PriceList
from pricerung.service import rows
from pricerung.service.database import reading, writing
from pricerung.service.idempotency import NO_CLAIM, Claim
from pricerung.service.jobs import lifecycle
from pricerung.service.jobs.queue import Task, enqueue
from pricerung.service.keys.schemas import Caller
from pricerung.service.models import operations as models
from pricerung.service.models.tables import ModelRow
from pricerung.service.optimizations.schemas import (
    Decision,
    Optimization,
    OptimizationRequest,
    OptimizationSummary,
)
from pricerung.service.optimizations.tables import OptimizationRow
from pricerung.service.problems import Conflict
from pricerung.service.rows import PAGE_SIZE, Page, fetch, joined, page


def check_options(model_id: str, options: OptimizeOptions) -> None:
    check(models.load(model_id), options)


def create(request: OptimizationRequest, claim: Claim = NO_CLAIM) -> str:
    check_options(request.model_id, request)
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


def read_json(id: str) -> str:
    """An `Optimization`."""
    with reading() as session:
        row = fetch(session, OptimizationRow, id, whole=True)
    job = Optimization.model_validate(row)
    if row.price_list is None:
        return job.model_dump_json()
    return joined(job.model_dump_json(exclude=set(PriceList.model_fields)), row.price_list)


def read(id: str) -> Optimization:
    return Optimization.model_validate_json(read_json(id))


def summarize(id: str) -> OptimizationSummary:
    with reading() as session:
        return OptimizationSummary.model_validate(fetch(session, OptimizationRow, id))


def listing(
    cursor: str | None = None, limit: int = PAGE_SIZE, model_id: str | None = None
) -> Page[OptimizationSummary]:
    present = OptimizationSummary.model_validate
    return page(OptimizationRow, present, cursor, limit, model_id=model_id)


def last_approved(dataset_id: str, before_model: str) -> str | None:
    query = (
        sa.select(OptimizationRow.id)
        .join(ModelRow)
        .where(ModelRow.dataset_id == dataset_id, ModelRow.id < before_model)
        .where(OptimizationRow.approved_at.is_not(None))
        .order_by(OptimizationRow.approved_at.desc())
    )
    with reading() as session:
        return session.scalar(query.limit(1))


def load(id: str) -> PriceList:
    """The price list as it stands, with its overrides."""
    with reading() as session:
        return price_list_of(fetch(session, OptimizationRow, id))


def price_list_of(row: OptimizationRow) -> PriceList:
    return PriceList.model_validate_json(lifecycle.require_ready(row).price_list or "")


def require_undecided(row: OptimizationRow) -> OptimizationRow:
    if lifecycle.require_ready(row).decision:
        decision = Decision.model_validate(row.decision)
        raise Conflict(
            f"The price list {row.id} was {decision.status} by {decision.by} at "
            f"{decision.at:%Y-%m-%d %H:%M} UTC, and that is final.",
            "Optimize again for a list that can be changed.",
        )
    return row


def delete(id: str, caller: Caller) -> None:
    def may_delete(row: OptimizationRow) -> None:
        if row.decision:  # It is the record of who signed, and the source of the rollback file.
            caller.require("approve")

    rows.delete(OptimizationRow, id, may_delete)
