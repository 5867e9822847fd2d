"""What keeps unattended repricing safe: a cap on drift, and reasons to hold a list for review."""

from datetime import date, timedelta

import sqlalchemy as sa

from pricerung.demand.model import Summary
from pricerung.pricing.options import OptimizeOptions, Zone
from pricerung.pricing.rules import Anchor, MaxDrift
from pricerung.service.database import now, reading
from pricerung.service.datasets.schemas import Dataset
from pricerung.service.models.tables import ModelRow
from pricerung.service.optimizations import operations as optimizations
from pricerung.service.optimizations.tables import OptimizationRow
from pricerung.service.schedules.schemas import Plan
from pricerung.service.schedules.tables import RunRow

GRACE_DAYS = 7
# Numbered periods are taken for weeks.
PERIOD_DAYS = {"day": 1, "week": 7, "month": 31, "number": 7}
# A backtest is worse once its error is both a tenth and one point above the last accepted one.
WORSE_BY_SHARE, WORSE_BY_POINTS = 0.10, 0.01


def with_drift_cap(schedule_id: str, plan: Plan) -> OptimizeOptions:
    """The plan's options, with a rule that ties each price to those that earlier runs found."""
    options = plan.optimization.model_copy(deep=True)
    if anchors := _shelf_extremes(schedule_id, plan.drift_days):
        ladder_limit = max(options.ladder.rise, options.ladder.cut)
        limit = ladder_limit if plan.max_drift is None else plan.max_drift
        rule = MaxDrift(type="max_drift", max_change=limit, anchors=anchors)
        options.rules.append(rule)
        for zone in options.zones.values():
            if isinstance(zone, Zone) and zone.rules is not None:
                zone.rules.append(rule)
    return options


def _shelf_extremes(schedule_id: str, days: float) -> list[Anchor]:
    """Each product's lowest and highest current price over the schedule's recent lists."""
    recent = (
        sa.select(sa.func.min(OptimizationRow.id), sa.func.max(OptimizationRow.id))
        .filter_by(schedule_id=schedule_id, status="ready")
        .where(OptimizationRow.created_at >= now() - timedelta(days=days))
        .group_by(OptimizationRow.model_id)  # Current prices change with the data.
    )
    with reading() as session:
        ids = {id for pair in session.execute(recent) for id in pair}
    seen: dict[tuple[str, str], set[float]] = {}
    for id in sorted(ids):
        for line in optimizations.load(id).prices:
            seen.setdefault((line.product, line.zone), set()).add(line.current_price)
    # The prices of a zone that has since been split still hold for its parts.
    return [
        Anchor(product=product, zone=None if zone == "all" else zone, price=price)
        for (product, zone), prices in seen.items()
        for price in sorted({min(prices), max(prices)})
    ]


def stale_data(dataset: Dataset, plan: Plan) -> str | None:
    period_days = PERIOD_DAYS[dataset.period]
    age: float
    if isinstance(dataset.end, date):
        age = (now().date() - dataset.end).days - (period_days - 1)
        since = f"its last period is {dataset.end}, which ended {age} days ago"
    else:
        age = (now() - dataset.updated_at) / timedelta(days=1)
        since = f"its last upload was {age:.0f} days ago"
    limit = plan.max_data_age_days or period_days + GRACE_DAYS
    return f"The data is stale: {since}, and the limit is {limit:g}." if age > limit else None


def weak_backtest(summary: Summary, accepted_error: float | None) -> str | None:
    if summary.wape is None:
        return "The model could not be backtested."
    if accepted_error is not None and summary.wape > max(
        accepted_error * (1 + WORSE_BY_SHARE), accepted_error + WORSE_BY_POINTS
    ):
        rise = f"from {accepted_error:.1%} to {summary.wape:.1%}"
        return f"The backtest got worse: its error rose {rise}."
    if summary.naive_wape is not None and summary.wape > summary.naive_wape:
        return (
            f"The backtest is worse than a naive forecast: an error of {summary.wape:.1%} "
            f"against {summary.naive_wape:.1%}."
        )
    return None


def last_accepted_error(schedule_id: str) -> float | None:
    """Of the newest run that was approved or not held for its backtest.

    Comparing with the run before would let a bad model pass on its second run.
    """
    approved = OptimizationRow.decision["status"].as_string() == "approved"
    query = (
        sa.select(ModelRow.summary)
        .join(RunRow, RunRow.model_id == ModelRow.id)
        .join(OptimizationRow, RunRow.optimization_id == OptimizationRow.id)
        .where(RunRow.schedule_id == schedule_id, RunRow.status == "ready")
        .where(approved | ~RunRow.backtest_worse)
        .order_by(RunRow.id.desc())
    )
    with reading() as session:
        summary = session.scalar(query.limit(1))
    return summary["wape"] if summary else None
