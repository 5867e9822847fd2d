"""Probes and metrics for whoever runs the service."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from pricerung.options import Result
from pricerung.service.database import now, reading
from pricerung.service.jobs.tables import STATUSES, WorkerRow
from pricerung.service.models.tables import ModelRow
from pricerung.service.optimizations.tables import OptimizationRow
from pricerung.service.schedules.tables import RunRow
from pricerung.service.web.replies import problems
from pricerung.service.webhooks.tables import DeliveryRow

router = APIRouter(tags=["Operations"])


class Health(Result):
    status: Literal["ok"] = "ok"


class StoredCounts(Collector):
    """Read from the database, so that one scrape of any API process speaks for all workers."""

    def collect(self) -> Iterator[GaugeMetricFamily]:
        jobs = GaugeMetricFamily("pricerung_jobs", "Stored jobs.", labels=["kind", "status"])
        messages = GaugeMetricFamily("pricerung_webhook_messages", "Messages.", labels=["status"])
        with reading() as session:
            for table in (ModelRow, OptimizationRow, RunRow):
                query = sa.select(table.status, sa.func.count()).group_by(table.status)
                counts = {status: count for status, count in session.execute(query)}  # noqa: C416
                for status in STATUSES:
                    jobs.add_metric([table.noun, status], counts.get(status, 0))
            query = sa.select(DeliveryRow.status, sa.func.count()).group_by(DeliveryRow.status)
            for status, count in session.execute(query):
                messages.add_metric([status], count)
            alive = WorkerRow.seen_at > now() - timedelta(seconds=30)
            workers = session.scalar(sa.select(sa.func.count()).where(alive))
        yield jobs
        yield messages
        yield GaugeMetricFamily("pricerung_workers", "Workers heard from within 30 s.", workers)


@router.get("/healthz")
async def check_health() -> Health:
    """The process answers. Needs no key."""
    return Health()


@router.get("/readyz", responses=problems(503))
def check_readiness() -> Health:
    """The process can reach its database. Needs no key."""
    with reading() as session:
        session.execute(sa.select(WorkerRow.id).limit(1))
    return Health()


@router.get("/metrics", response_class=PlainTextResponse, responses=problems(401, 403, 503))
def read_metrics() -> PlainTextResponse:
    """Request times, jobs by status, webhook messages and workers, for Prometheus."""
    body = generate_latest() + generate_latest(StoredCounts())
    return PlainTextResponse(body, media_type=CONTENT_TYPE_LATEST)
