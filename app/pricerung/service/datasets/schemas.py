from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import Field

from pricerung.options import Options, Result
from pricerung.sales.limits import MAX_SIDE_TABLES
from pricerung.sales.options import Columns, ReadOptions
from pricerung.sales.report import QualityReport
from pricerung.service.rows import Name, Stored


class UploadOptions(ReadOptions):
    name: Name | None = None
    """What to call the dataset. By default, the file's name."""
    dry_run: bool = False
    """Give the report, and store nothing."""
    replace: bool = False
    """When adding records: make the new version from this upload alone."""

    def for_reading(self) -> dict[str, Any]:
        """Only what was given, so that a later upload inherits the rest."""
        return self.model_dump(exclude_unset=True, include=set(ReadOptions.model_fields))


class JsonSideTable(Options):
    records: list[dict[str, Any]]
    columns: Columns | None = None


class JsonUpload(UploadOptions):
    records: list[dict[str, Any]]
    """The rows: date, product, units, price or revenue, and any other columns."""
    side: list[JsonSideTable] = Field([], max_length=MAX_SIDE_TABLES)
    """Factors by date, or products with category and cost."""


@dataclass(frozen=True)
class Upload:
    """A request saved to disk, for a child process to read."""

    path: Path
    fields: dict[str, Any]  # Of `UploadOptions`, not yet checked.
    side: list[tuple[Path, Any]]  # Each with its column mapping.
    filename: str | None  # None when `path` holds a `JsonUpload`.


class DatasetSummary(Stored):
    name: str
    version: int
    """Counts from 1. Each upload that changes the history adds one."""
    updated_at: datetime


class Dataset(QualityReport, DatasetSummary):
    """A version of a sales history, with the report of how it was read."""


class Version(Result):
    version: int
    created_at: datetime
    has_rows: bool
    """Whether a model can still be fitted on it. Its report is kept either way."""
