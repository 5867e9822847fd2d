"""Read an upload and store it. This runs in a child process, so no request waits on it."""

import json
import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from pricerung.sales import limits
from pricerung.sales.history import Sales
from pricerung.sales.options import SideTable
from pricerung.sales.reading import extend_sales, read_sales
from pricerung.service.database import now, writing
from pricerung.service.datasets import operations
from pricerung.service.datasets.schemas import JsonUpload, Upload, UploadOptions
from pricerung.service.datasets.tables import DatasetRow, VersionRow
from pricerung.service.idempotency import NO_CLAIM, Claim
from pricerung.service.jobs.tables import UNFINISHED
from pricerung.service.models.tables import ModelRow
from pricerung.service.rows import fetch
from pricerung.service.web.bodies import read_object

# A row may hold 10^9 bytes in SQLite, and 1 GiB in PostgreSQL.
MAX_STORED_BYTES = 900_000_000
OUTGROWN_ROWS_KEPT_FOR = timedelta(days=30)


@dataclass(frozen=True)
class _Opened:
    source: Any
    side: list[SideTable]
    options: UploadOptions
    default_name: str

    def read(self, earlier: Sales | None = None) -> Sales:
        if earlier is None or self.options.replace:
            return read_sales(self.source, side=self.side, **self.options.for_reading())
        return extend_sales(earlier, self.source, side=self.side, **self.options.for_reading())


def _open(upload: Upload) -> _Opened:
    if upload.filename is not None:
        side = [SideTable(path, columns) for path, columns in upload.side]
        name = re.sub(r"[\x00-\x1f]", "", upload.filename)[:200] or "Sales"
        return _Opened(upload.path, side, UploadOptions.parse(upload.fields), name)
    body = JsonUpload.parse(read_object(upload.path) | upload.fields)
    side = [SideTable(table.records, table.columns) for table in body.side]
    return _Opened(body.records, side, body, "Sales")


def receive(upload: Upload, id: str | None, claim: Claim) -> tuple[str, bool]:
    """Add to the dataset `id`, or make one: the reply in JSON, and False for a dry run."""
    opened = _open(upload)
    if opened.options.dry_run:
        return opened.read(operations.load(id) if id else None).report.model_dump_json(), False
    # The content counts and not the body, since a retried form has a new boundary.
    claim = claim.including(json.dumps(upload.fields, sort_keys=True).encode())
    for path, mapping in [(upload.path, None), *upload.side]:
        claim = claim.including_file(path).including(json.dumps(mapping, sort_keys=True).encode())
    outcome = claim.once(_extend, id, opened) if id else claim.once(_create, opened)
    id, version = outcome.split("@")
    return operations.read_json(id, int(version)), True


def _create(opened: _Opened, claim: Claim) -> str:
    name = opened.options.name or opened.default_name
    return create(DatasetRow.new_id(), name, opened.read(), claim)


def create(id: str, name: str, sales: Sales, claim: Claim = NO_CLAIM) -> str:
    version = _as_version(sales)
    with writing() as session:
        dataset = DatasetRow(id=id, name=name, version=0)
        session.add(dataset)
        session.flush()
        _add_version(session, dataset, version)
        return claim.record(session, f"{id}@1")


def _extend(id: str, opened: _Opened, claim: Claim) -> str:
    # Reading is too slow to hold a lock through. If another upload lands first, start from it.
    while True:
        base = operations.summarize(id).version
        earlier = operations.load(id, base)
        sales = opened.read(earlier)
        version = None if sales is earlier else _as_version(sales)
        outgrown = version is not None and sales.contains(earlier)
        with writing() as session:
            dataset = fetch(session, DatasetRow, id, lock=True)
            if dataset.version == base:
                dataset.name = opened.options.name or dataset.name
                if version:
                    if outgrown:
                        operations.fetch_version(session, dataset, base).outgrown_at = now()
                    _add_version(session, dataset, version)
                    _drop_outgrown_rows(session, id)
                return claim.record(session, f"{id}@{dataset.version}")


def _drop_outgrown_rows(session: Session, id: str) -> None:
    """Or daily uploads would grow as a square. A fitted model needs only its version's report."""
    being_fitted = sa.select(ModelRow.dataset_version).where(
        ModelRow.dataset_id == id, ModelRow.status.in_(UNFINISHED)
    )
    session.execute(
        sa.update(VersionRow)
        .where(VersionRow.dataset_id == id, VersionRow.history.is_not(None))
        .where(VersionRow.outgrown_at < now() - OUTGROWN_ROWS_KEPT_FOR)
        .where(VersionRow.version.not_in(being_fitted))
        .values(history=None),
        execution_options={"synchronize_session": False},
    )


def _as_version(sales: Sales) -> VersionRow:
    history = sales.to_bytes()
    limits.check(len(history), MAX_STORED_BYTES, "bytes once compressed for storage")
    return VersionRow(report=sales.report.model_dump_json(), history=history)


def _add_version(session: Session, dataset: DatasetRow, version: VersionRow) -> None:
    version.dataset_id = dataset.id
    version.version = dataset.version = dataset.version + 1
    version.created_at = dataset.updated_at = now()
    session.add(version)
