"""Every table. A process imports this before it writes, so that all foreign keys resolve."""

import pricerung.service.datasets.tables
import pricerung.service.idempotency
import pricerung.service.jobs.tables
import pricerung.service.keys.tables
import pricerung.service.models.tables
import pricerung.service.optimizations.tables
import pricerung.service.schedules.tables
import pricerung.service.webhooks.tables  # noqa: F401
from pricerung.service.database import Base

metadata = Base.metadata
