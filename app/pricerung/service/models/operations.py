from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.orm import Session

from pricerung.demand.checks import check
from pricerung.demand.model import DemandModel
from pricerung.demand.options import FitOptions, ForecastRequest
from pricerung.service.database import reading, writing
from pricerung.service.datasets import operations as datasets
from pricerung.service.datasets.tables import DatasetRow
from pricerung.service.idempotency import NO_CLAIM, Claim
from pricerung.service.jobs import lifecycle
from pricerung.service.jobs.queue import Task, enqueue
from pricerung.service.models.schemas import Model, ModelRequest
from pricerung.service.models.tables import ModelRow
from pricerung.service.problems import NotFound
from pricerung.service.rows import PAGE_SIZE, Page, fetch, page
from pricerung.service.web.bodies import read_object

_ELASTICITIES = sa.select(ModelRow.elasticities).where(ModelRow.id == sa.bindparam("id"))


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
    version = datasets.fetch_version(session, dataset, model.dataset_version)
    model.dataset_version = datasets.require_rows(version).version
    model.name = model.name or dataset.name
    model.options = options.model_dump(mode="json", include=set(FitOptions.model_fields))
    session.add(model)
    session.flush()
    enqueue(session, Task.FIT, model.id)


def import_document(body: Path, name: str | None, claim: Claim) -> str:
    return claim.including_file(body).once(_import, DemandModel.parse(read_object(body)), name)


def _import(model: DemandModel, name: str | None, claim: Claim) -> str:
    row = ModelRow(id=ModelRow.new_id(), name=name)
    text = model.model_dump_json()
    with writing() as session:
        session.add(row)
        finish(session, row, model, text)
        return claim.record(session, row.id)


def finish(session: Session, row: ModelRow, model: DemandModel, text: str) -> None:
    """`text` is the model in JSON, which is too slow to write while holding a lock."""
    row.summary, row.document, row.size = model.summary().model_dump(mode="json"), text, len(text)
    lifecycle.end(session, row, "ready")
    _kept(row).append(model)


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


def _empty(id: str, ended_at: datetime | None) -> list[DemandModel]:
    return []


# A model takes about ten times its JSON in memory, so only one that is huge is kept.
_few, _one = lru_cache(4)(_empty), lru_cache(1)(_empty)


def _kept(row: ModelRow) -> list[DemandModel]:
    """The model, once this process has it. It never changes, but the demo's id can come back."""
    return (_one if row.size > 20_000_000 else _few)(row.id, row.ended_at)


def load(id: str) -> DemandModel:
    """This and what follows stall a process on a large model, so call them by size."""
    with reading() as session:
        kept = _kept(lifecycle.require_ready(fetch(session, ModelRow, id)))
    if not kept:
        kept.append(DemandModel.model_validate_json(document(id)))
    return kept[0]


def stored_elasticities(id: str) -> str | None:
    with reading() as session:
        return session.scalar(_ELASTICITIES, {"id": id}) if id.isprintable() else None


def elasticities(id: str) -> str:
    """Their intervals take hundreds of draws, so they are stored."""
    if text := stored_elasticities(id):
        return text
    text = load(id).elasticities().model_dump_json()
    with writing() as session:
        session.execute(sa.update(ModelRow).filter_by(id=id).values(elasticities=text))
    return text


def graph(id: str, format: Literal["json", "dot", "graphml"]) -> str:
    found = load(id).graph()
    writers = {"json": found.model_dump_json, "dot": found.to_dot, "graphml": found.to_graphml}
    return writers[format]()


def curve(id: str, product: str) -> str:
    return load(id).curve(product).model_dump_json()


def backtest(id: str) -> str:
    found = load(id).backtest
    if found is None:
        raise NotFound(f"The model {id} has no backtest: it was imported, or its data is short.")
    return found.model_dump_json()


def forecast(id: str, body: Path) -> str:
    return load(id).forecast(ForecastRequest.parse(read_object(body)).records).model_dump_json()
