from datetime import datetime

from pricerung.service.jobs.tables import Status
from pricerung.service.problems import Problem
from pricerung.service.rows import Stored


class Job(Stored):
    status: Status
    progress: float
    """The share done, from 0 to 1."""
    step: str
    """What it is doing now."""
    error: Problem | None
    """Why it failed."""
    ended_at: datetime | None
