from datetime import datetime
from functools import lru_cache

from sqlalchemy.orm import Session

from pricerung.demand.checks import check
from pricerung.demand.model import DemandModel
from pricerung.demand.options import FitOptions
from pricerung.service.database import reading, writing
from pricerung.service.datasets import operations as datasets
from pricerung.service.datasets.tables import DatasetRow
from pricerung.service.idempotency import NO_CLAIM, Claim
from pricerung.service.jobs import lifecycle
from pricerung.service.jobs.queue import Task, enqueue
from pricerung.service.models.schemas import Model, ModelRequest
from pricerung.service.models.tables import ModelRow
from pricerung.service.rows import PAGE_SIZE, Page, fetch, page


def create(request: ModelRequest, claim: Claim = NO_CLAIM) -> str:
    dataset = datasets.read(request.dataset_id, request.dataset_version)
    check(dataset, request)
    with writing() as session:
        lifecycle.admit(session, ModelRow)
        model = ModelRow(id=ModelRow.new_id(), name=request.name, dataset_version=dataset.version)
        start(session, model, dataset.id, request)
        return claim.record(session, model.id)


def start(session: Session, model: ModelRow, dataset_id: str, options: FitOptions) -> None:
    dataset = fetch(session, DatasetRow, dataset_id, lock=True)
    model.dataset_id = dataset.id
    model.dataset_version = model.dataset_version or dataset.version
    model.name = model.name or dataset.name
    model.options = options.model_dump(mode="json", include=set(FitOptions.model_fields))
    session.add(model)
    session.flush()
    enqueue(session, Task.FIT, model.id)


def import_document(document: DemandModel, name: str | None, claim: Claim = NO_CLAIM) -> str:
    model = ModelRow(id=ModelRow.new_id(), name=name)
    summary, text = document.summary().model_dump(mode="json"), document.model_dump_json()
    with writing() as session:
        model.summary, model.document = summary, text
        session.add(model)
        lifecycle.end(session, model, "ready")
        return claim.record(session, model.id)


def read(id: str) -> Model:
    with reading() as session:
        return Model.model_validate(fetch(session, ModelRow, id))


def listing(
    cursor: str | None = None, limit: int = PAGE_SIZE, dataset_id: str | None = None
) -> Page[Model]:
    return page(ModelRow, Model.model_validate, cursor, limit, dataset_id=dataset_id)


def document(id: str) -> str:
    with reading() as session:
        return str(lifecycle.require_ready(fetch(session, ModelRow, id)).document)


def load(id: str) -> DemandModel:
    return _parsed(id, _ended_at(id))


def elasticities(id: str) -> str:
    """As JSON. Their intervals take hundreds of draws, so they are kept."""
    return _elasticities(id, _ended_at(id))


def _ended_at(id: str) -> datetime | None:
    """A key for caches: a ready model never changes, but the demo's id can come back."""
    with reading() as session:
        return lifecycle.require_ready(fetch(session, ModelRow, id)).ended_at


@lru_cache(maxsize=4)
def _parsed(id: str, ended_at: datetime | None) -> DemandModel:
    return DemandModel.model_validate_json(document(id))


@lru_cache(maxsize=16)
def _elasticities(id: str, ended_at: datetime | None) -> str:
    return _parsed(id, ended_at).elasticities().model_dump_json()
