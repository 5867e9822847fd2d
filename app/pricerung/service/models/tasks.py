"""Fit a model: at once if its products are one group, else a group a job, and then merge them.

No job waits for another: the last part to finish queues the merge. The numerics are imported
late, because only child processes run them.
"""

from contextlib import suppress

import sqlalchemy as sa

from pricerung.demand.model import DemandModel
from pricerung.demand.options import FitOptions
from pricerung.errors import InputError
from pricerung.progress import silent
from pricerung.sales.history import Sales
from pricerung.service.database import reading
from pricerung.service.datasets import operations as datasets
from pricerung.service.jobs import lifecycle
from pricerung.service.jobs.queue import Task, enqueue
from pricerung.service.models import operations
from pricerung.service.models.tables import ModelRow, PartRow


def fit(id: str) -> None:
    from pricerung.demand import fitting

    with lifecycle.advancing(ModelRow, id) as (_, model):
        model.step = "Reading the sales"
    options = FitOptions.parse(model.options or {})
    parts = fitting.split(datasets.load(str(model.dataset_id), model.dataset_version), options)
    if len(parts) == 1:
        fitted = fitting.fit_part(parts[0], options, lifecycle.reporter(ModelRow, id))
        _finish(id, fitting.merge([fitted]))
        return
    rows = [PartRow(model_id=id, number=n, history=part.to_bytes()) for n, part in enumerate(parts)]
    with lifecycle.advancing(ModelRow, id) as (session, model):
        if session.get(PartRow, (id, 0)) is None:
            model.step = f"Fitted 0 of {len(rows)} groups of products"
            session.add_all(rows)
            for row in rows:
                enqueue(session, Task.FIT_PART, id, row.number)


def fit_part(id: str, number: int) -> None:
    from pricerung.demand import fitting

    with reading() as session:
        model, part = session.get(ModelRow, id), session.get(PartRow, (id, number))
        if model is None or part is None or part.fitted:
            return
        sales = Sales.from_bytes(part.history)
    fitted = fitting.fit_part(sales, FitOptions.parse(model.options or {}), silent)
    document = fitted.model_dump_json()
    with lifecycle.advancing(ModelRow, id) as (session, model):
        part = session.get_one(PartRow, (id, number))
        if part.fitted:
            return
        part.fitted, part.document, part.history = True, document, b""
        done = session.scalars(sa.select(PartRow.fitted).filter_by(model_id=id)).all()
        model.progress = 0.99 * sum(done) / len(done)
        model.step = f"Fitted {sum(done)} of {len(done)} groups of products"
        if all(done):
            enqueue(session, Task.MERGE, id)


def merge(id: str) -> None:
    from pricerung.demand import fitting

    with lifecycle.advancing(ModelRow, id) as (session, _):
        query = sa.select(PartRow.document).filter_by(model_id=id).order_by(PartRow.number)
        documents = session.scalars(query).all()
    _finish(id, fitting.merge([DemandModel.model_validate_json(str(text)) for text in documents]))


def _finish(id: str, fitted: DemandModel) -> None:
    text, elasticities = fitted.model_dump_json(), None
    with suppress(InputError):  # Whoever asks for them is told why there are none.
        elasticities = fitted.elasticities().model_dump_json()
    with lifecycle.advancing(ModelRow, id) as (session, row):
        row.elasticities = elasticities
        operations.finish(session, row, fitted, text)
