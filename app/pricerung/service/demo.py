"""The simulated shop that `serve --demo` installs, and that new child processes rehearse on."""

import threading

from pricerung.demand.options import FitOptions
from pricerung.pricing.options import OptimizeOptions
from pricerung.sales.reading import read_sales
from pricerung.service.database import reading, writing
from pricerung.service.datasets import tasks as datasets
from pricerung.service.datasets.tables import DatasetRow
from pricerung.service.jobs import lifecycle
from pricerung.service.jobs.tables import JobRow
from pricerung.service.keys.schemas import Caller
from pricerung.service.models import operations as models
from pricerung.service.models.tables import ModelRow
from pricerung.service.optimizations import operations as optimizations
from pricerung.service.optimizations.tables import OptimizationRow
from pricerung.service.rows import DEMO_ID, Resource
from pricerung.service.schedules import operations as schedules
from pricerung.service.schedules.schemas import ScheduleRequest
from pricerung.service.schedules.tables import ScheduleRow
from pricerung.simulation.shops import simulate

DEMO_OPTIONS = OptimizeOptions.parse(
    {
        "ladder": {"endings": [0.09], "endings_every": 0.1},
        "rules": [{"type": "max_changes", "count": 10}, {"type": "price_index", "max": 1.01}],
    }
)


def install(stop: threading.Event) -> None:
    """Upload, model and price the demo shop, as far as that is not done yet."""
    if _lacks(DatasetRow):
        shop = simulate("demo")
        datasets.create(DEMO_ID, shop.name, read_sales(shop.history))
    if _lacks(ModelRow):
        with writing() as session:
            models.start(session, ModelRow(id=DEMO_ID), DEMO_ID, FitOptions())
    if not _wait_for(ModelRow, stop):
        return
    if _lacks(OptimizationRow):
        with writing() as session:
            optimizations.start(session, OptimizationRow(id=DEMO_ID), DEMO_ID, DEMO_OPTIONS)
    if _lacks(ScheduleRow):
        weekly = ScheduleRequest(
            dataset_id=DEMO_ID, cron="0 5 * * MON", optimization=DEMO_OPTIONS, paused=True
        )
        schedules.create(weekly, Caller(), DEMO_ID)
    _wait_for(OptimizationRow, stop)


def _wait_for(table: type[JobRow], stop: threading.Event) -> bool:
    while lifecycle.is_unfinished(table, DEMO_ID):
        if stop.wait(0.05):
            return False
    return True


def _lacks(table: type[Resource]) -> bool:
    with reading() as session:
        return session.get(table, DEMO_ID) is None


def rehearse_reading() -> None:
    read_sales(simulate("traffic", products=4, days=60).history.write_csv().encode())


def rehearse() -> None:
    """Load the kernels that a job will need; the first time ever, that compiles them."""
    from pricerung.demand.fitting import fit
    from pricerung.pricing.optimizer import optimize

    model = fit(read_sales(simulate("traffic", products=5, days=150).history))
    optimize(model, rules=[{"type": "max_changes", "count": 2}])
