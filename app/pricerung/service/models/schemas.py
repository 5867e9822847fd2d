from pydantic import Field

from pricerung.demand.model import Summary
from pricerung.demand.options import FitOptions
from pricerung.service.jobs.schemas import Job
from pricerung.service.rows import Name


class ModelRequest(FitOptions):
    dataset_id: Name
    dataset_version: int | None = Field(None, ge=1, lt=2**31)
    """By default the newest."""
    name: Name | None = None


class Model(Job):
    name: str | None
    dataset_id: str | None
    """Null for an imported model."""
    dataset_version: int | None
    options: FitOptions | None
    summary: Summary | None
    """What was learnt, once it is ready."""
