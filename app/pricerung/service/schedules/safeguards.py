"""What keeps unattended repricing safe: a cap on drift, and reasons to hold a list for review."""

from collections import defaultdict
from datetime import date, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from pricerung.demand.model import Summary
from pricerung.pricing.checks import check, zones_of
from pricerung.pricing.options import OptimizeOptions, Zone
from pricerung.pricing.price_list import PriceList
from pricerung.pricing.rules import Anchor, MaxDrift
from pricerung.pricing.shelf import name_some
from pricerung.service.database import now, reading
from pricerung.service.datasets.schemas import Dataset
from pricerung.service.models import operations as models
from pricerung.service.models.tables import ModelRow
from pricerung.service.optimizations import operations as optimizations
from pricerung.service.optimizations import shelf
from pricerung.service.optimizations.schemas import Headline
from pricerung.service.optimizations.tables import OptimizationRow
from pricerung.service.rows import fetch
from pricerung.service.schedules.schemas import Plan
from pricerung.service.schedules.tables import RunRow, ScheduleRow

GRACE_DAYS = 7
# Numbered periods are taken for weeks.
PERIOD_DAYS = {"day": 1, "week": 7, "month": 31, "number": 7}
# A backtest is worse once its error is both a tenth and one point above the last accepted one.
WORSE_BY_SHARE, WORSE_BY_POINTS = 0.10, 0.01
_APPROVED = OptimizationRow.approved_at.is_not(None)


def with_drift_cap(schedule_id: str, model_id: str, plan: Plan) -> OptimizeOptions:
    """The plan's options, with a rule that ties each price to those that it lately had."""
    options, model = plan.optimization.model_copy(deep=True), models.load(model_id)
    check(model, options)
    zones, ladder = zones_of(model, options), options.ladder
    seen: dict[tuple[str, str], set[float]] = defaultdict(set)
    stores = {name: zone.stores for name, zone in zones.items()}
    with reading() as session:
        for id in _recent_lists(session, schedule_id, plan):
            earlier = fetch(session, OptimizationRow, id)
            heirs = shelf.heirs(earlier.stores, stores)
            for line in optimizations.price_list_of(earlier).prices:
                for heir in heirs[line.zone]:
                    seen[line.product, heir].add(line.current_price)
    if plan.max_drift is None:
        up, down = ladder.rise, ladder.cut
        # An explicit ladder is in money, not in shares of the last price: it cannot compound.
        seen = {key: prices for key, prices in seen.items() if key[0] not in ladder.prices}
    else:
        up = down = plan.max_drift
        for name, zone in zones.items():
            response = model.response(options.horizon, zone.stores)
            for product, price in zip(response.products, response.current_prices, strict=True):
                seen[product, name].add(zone.current_prices.get(product, price))
    anchors = [
        Anchor(product=product, zone=zone, price=price)
        for (product, zone), prices in seen.items()
        for price in sorted({min(prices), max(prices)})
    ]
    if anchors:
        # Soft, so that a hard rule, as after a cost rise, holds the run and does not fail it.
        rule = MaxDrift(
            type="max_drift", max_change=up, max_decrease=down, anchors=anchors, priority=1
        )
        options.rules.append(rule)
        for given in options.zones.values():
            if isinstance(given, Zone) and not given.inherit_rules:
                given.rules.append(rule)
    return options


def _recent_lists(session: Session, schedule_id: str, plan: Plan) -> list[str]:
    """This schedule's lists, and any approved ones of its dataset."""
    recent = (
        sa.select(sa.func.min(OptimizationRow.id), sa.func.max(OptimizationRow.id))
        .join(ModelRow)
        .where(ModelRow.dataset_id == fetch(session, ScheduleRow, schedule_id).dataset_id)
        .where((OptimizationRow.schedule_id == schedule_id) | _APPROVED)
        .where(OptimizationRow.status == "ready")
        .where(OptimizationRow.created_at >= now() - timedelta(days=plan.drift_days))
        # Current prices change only with the data, so an hourly schedule reads few lists.
        .group_by(ModelRow.dataset_version, OptimizationRow.schedule_id)
    )
    return sorted({id for pair in session.execute(recent) for id in pair})


def doubtful_list(price_list: PriceList, dataset: Dataset, plan: Plan) -> list[str]:
    broken = [outcome.rule for outcome in price_list.rules if outcome.status == "broken"]
    losing = [line for line in price_list.prices if line.change and line.price < (line.cost or 0)]
    start, options = price_list.effective_date, plan.optimization
    scopes: list[OptimizeOptions | Zone] = [options]
    scopes += [zone for zone in options.zones.values() if isinstance(zone, Zone)]
    costs = {p.product: p.cost for p in dataset.evidence if p.cost is not None}
    fixed = [
        name
        for name, cost in options.costs.items()
        if abs(costs.get(name, cost) - cost) > 0.01 * cost
    ]
    doubts = {
        f"It breaks the soft rule {'; '.join(broken[:3])}.": bool(broken),
        f"It changes {len(losing)} prices and leaves them below cost.": bool(losing),
        "It is expected to lose money.": Headline.of(price_list).forecast.uplift < 0,
        "The schedule's horizon starts in a period that the data already has.": (
            start is not None and start <= dataset.end  # type: ignore[operator]
        ),
        "The schedule fixes current prices, which new data does not update.": (
            plan.auto_approve and any(scope.current_prices for scope in scopes)
        ),
        f"The schedule fixes the cost of {name_some(fixed)}, and the sales give another.": bool(
            fixed
        ),
    }
    return [doubt for doubt, holds in doubts.items() if holds]


def undoes_approval(session: Session, row: OptimizationRow, price_list: PriceList) -> str | None:
    """Approving by rote would undo what has been signed, and the sales do not show yet."""
    for earlier in shelf.earlier_lists(session, row):
        if earlier.newer_by >= 0:
            return f"The price list {earlier.id} has already been approved on this data or newer."
    if taken := shelf.taken_back(session, row, price_list):
        return (
            f"The sales do not show the prices of {name_some(entry.product for entry in taken)} "
            f"that were approved in {taken[0].optimization_id}, and this list takes them back."
        )
    return None


def stale_data(dataset: Dataset, plan: Plan) -> str | None:
    period_days = PERIOD_DAYS[dataset.period] * dataset.step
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
    query = (
        sa.select(ModelRow.summary)
        .join(RunRow, RunRow.model_id == ModelRow.id)
        .join(OptimizationRow, RunRow.optimization_id == OptimizationRow.id)
        .where(RunRow.schedule_id == schedule_id, RunRow.status == "ready")
        .where(_APPROVED | ~RunRow.backtest_worse)
        .order_by(RunRow.id.desc())
    )
    with reading() as session:
        summary = session.scalar(query.limit(1))
    return summary["wape"] if summary else None
