"""One run: refit if need be, optimize, and judge the result.

Each stage is recorded on the run as it starts, so a worker that takes over carries on from there.
"""

import time

import sqlalchemy as sa
from sqlalchemy.orm import Session

from pricerung.service.database import reading
from pricerung.service.datasets import operations as datasets
from pricerung.service.datasets.tables import DatasetRow
from pricerung.service.jobs import lifecycle
from pricerung.service.jobs.processes import run_by_size
from pricerung.service.jobs.tables import UNFINISHED, JobRow
from pricerung.service.keys.schemas import Caller
from pricerung.service.models import operations as models
from pricerung.service.models.tables import ModelRow
from pricerung.service.optimizations import decisions
from pricerung.service.optimizations import operations as optimizations
from pricerung.service.optimizations.schemas import ApprovalRequest
from pricerung.service.optimizations.tables import OptimizationRow
from pricerung.service.rows import fetch
from pricerung.service.schedules import safeguards
from pricerung.service.schedules.schemas import Plan
from pricerung.service.schedules.tables import RunRow, ScheduleRow

POLL_SECONDS = 0.2


def reprice(id: str) -> None:
    with lifecycle.advancing(RunRow, id) as (session, run):
        plan = Plan.parse(run.plan)
        if run.model_id is None:
            _choose_model(session, run, plan)
    model_id = str(run.model_id)
    _follow(id, ModelRow, model_id)

    size = lifecycle.size_of(ModelRow, model_id)
    options = run_by_size(size, safeguards.with_drift_cap, run.schedule_id, model_id, plan)
    with lifecycle.advancing(RunRow, id) as (session, run):
        if run.optimization_id is None:
            new_id = OptimizationRow.new_id()
            row = OptimizationRow(id=new_id, name=plan.name, schedule_id=run.schedule_id)
            optimizations.start(session, row, model_id, options)
            run.optimization_id, run.progress, run.step = new_id, 0.7, "Optimizing"
    list_id = str(run.optimization_id)
    _follow(id, OptimizationRow, list_id)
    run_by_size(lifecycle.size_of(OptimizationRow, list_id), _conclude, id, list_id, plan)


def _choose_model(session: Session, run: RunRow, plan: Plan) -> None:
    dataset = fetch(session, DatasetRow, fetch(session, ScheduleRow, run.schedule_id).dataset_id)
    fitted = sa.select(ModelRow).filter_by(
        dataset_id=dataset.id, dataset_version=dataset.version, status="ready"
    )
    options = plan.model.model_dump(mode="json")
    model = next((row for row in session.scalars(fitted) if row.options == options), None)
    if model is None:
        model, run.refitted = ModelRow(id=ModelRow.new_id()), True
        models.start(session, model, dataset.id, plan.model)
    run.model_id, run.step = model.id, "Fitting the model"


def _follow(run_id: str, table: type[JobRow], id: str) -> None:
    """Wait until the job is ready. If it ends otherwise so does the run, and the other way."""
    while lifecycle.is_unfinished(table, id) and lifecycle.is_unfinished(RunRow, run_id):
        time.sleep(POLL_SECONDS)
    with reading() as session:
        job = session.get(table, id)
    if job is None:
        raise lifecycle.Abandoned
    if job.status == "ready":
        return
    if job.status not in UNFINISHED:
        with lifecycle.advancing(RunRow, run_id) as (session, run):
            run.error = job.error
            lifecycle.end(session, run, "failed" if job.error else "cancelled")
    else:
        lifecycle.cancel(table, id)
    raise lifecycle.Abandoned


def _conclude(id: str, list_id: str, plan: Plan) -> None:
    job, price_list = optimizations.summarize(list_id), optimizations.load(list_id)
    model = models.read(job.model_id)
    assert model.summary is not None
    dataset = datasets.read(str(model.dataset_id), model.dataset_version)
    accepted_error = safeguards.last_accepted_error(str(job.schedule_id))
    weak = safeguards.weak_backtest(model.summary, accepted_error)
    stale = safeguards.stale_data(dataset, plan)
    reasons = [stale, weak, *safeguards.doubtful_list(price_list, dataset, plan)]
    with lifecycle.advancing(RunRow, id) as (session, run):
        row = decisions.fetch_in_turn(session, list_id)
        schedule = fetch(session, ScheduleRow, run.schedule_id)
        # Someone who got to the list first has the last word.
        untouched = row.decision is None and row.revision == 1
        approving = plan.auto_approve and schedule.plan["auto_approve"] and untouched
        if approving:
            reasons.append(safeguards.undoes_approval(session, row, price_list))
        run.review = " ".join(filter(None, reasons)) or None
        run.backtest_worse = weak is not None
        lifecycle.end(session, run, "ready")
        if approving and not run.review:
            decisions.record(session, row, ApprovalRequest(by=f"schedule {schedule.id}"), Caller())
