import sqlalchemy as sa
from sqlalchemy.orm import Session, undefer
from sqlalchemy.orm.interfaces import ORMOption

from pricerung.sales.history import Sales
from pricerung.service.database import reading, writing
from pricerung.service.datasets.schemas import Dataset, DatasetSummary, Version
from pricerung.service.datasets.tables import DatasetRow, VersionRow
from pricerung.service.models.tables import ModelRow
from pricerung.service.problems import Conflict, NotFound
from pricerung.service.rows import PAGE_SIZE, Page, fetch, joined, page


def fetch_version(
    session: Session, dataset: DatasetRow, version: int | None, *options: ORMOption
) -> VersionRow:
    row = session.get(VersionRow, (dataset.id, version or dataset.version), options=options)
    if row is None:
        raise NotFound(f"The dataset {dataset.id} has no version {version}.")
    return row


def require_rows(row: VersionRow) -> VersionRow:
    if not row.has_rows:
        raise Conflict(
            f"Version {row.version} keeps only its report, as the next one has all its rows.",
            "Use a later version.",
        )
    return row


def read_json(id: str, version: int | None = None) -> str:
    """A `Dataset`: the newest version, unless one is named."""
    with reading() as session:
        dataset = fetch(session, DatasetRow, id)
        row = fetch_version(session, dataset, version, undefer(VersionRow.report))
    summary = DatasetSummary.model_validate(dataset)
    summary.version, summary.updated_at = row.version, row.created_at
    return joined(summary.model_dump_json(), row.report)


def read(id: str, version: int | None = None) -> Dataset:
    return Dataset.model_validate_json(read_json(id, version))


def summarize(id: str) -> DatasetSummary:
    with reading() as session:
        return DatasetSummary.model_validate(fetch(session, DatasetRow, id))


def load(id: str, version: int | None = None) -> Sales:
    with reading() as session:
        dataset = fetch(session, DatasetRow, id)
        row = require_rows(fetch_version(session, dataset, version, undefer(VersionRow.history)))
    return Sales.from_bytes(row.history or b"")


def listing(cursor: str | None = None, limit: int = PAGE_SIZE) -> Page[DatasetSummary]:
    return page(DatasetRow, DatasetSummary.model_validate, cursor, limit)


def versions(id: str) -> Page[Version]:
    with reading() as session:
        query = sa.select(VersionRow).filter_by(dataset_id=fetch(session, DatasetRow, id).id)
        rows = session.scalars(query.order_by(VersionRow.version.desc()))
        return Page(items=[Version.model_validate(row, from_attributes=True) for row in rows])


def delete_version(id: str, version: int) -> None:
    with writing() as session:
        dataset = fetch(session, DatasetRow, id, lock=True)
        if version == dataset.version:
            raise Conflict("The newest version cannot be deleted.", "Delete the whole dataset.")
        fitted = sa.select(ModelRow.id).filter_by(dataset_id=id, dataset_version=version)
        if users := session.scalars(fitted.limit(10)).all():
            raise Conflict(
                f"Version {version} is in use by model {', '.join(users)}.", "Delete those first."
            )
        session.delete(fetch_version(session, dataset, version))
