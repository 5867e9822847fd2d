import sqlalchemy as sa
from sqlalchemy.orm import Session

from pricerung.sales.history import Sales
from pricerung.service.database import reading, writing
from pricerung.service.datasets.schemas import Dataset, DatasetSummary, Version
from pricerung.service.datasets.tables import DatasetRow, VersionRow
from pricerung.service.models.tables import ModelRow
from pricerung.service.problems import Conflict, NotFound
from pricerung.service.rows import PAGE_SIZE, Page, fetch, page


def _version(session: Session, dataset: DatasetRow, version: int | None) -> VersionRow:
    row = session.get(VersionRow, (dataset.id, version or dataset.version))
    if row is None:
        raise NotFound(f"The dataset {dataset.id} has no version {version}.")
    return row


def read(id: str, version: int | None = None) -> Dataset:
    """The newest version, unless one is named."""
    with reading() as session:
        dataset = fetch(session, DatasetRow, id)
        row = _version(session, dataset, version)
        about = {"id": id, "name": dataset.name, "created_at": dataset.created_at}
        return Dataset(**about, **row.report, version=row.version, updated_at=row.created_at)


def summarize(id: str) -> DatasetSummary:
    with reading() as session:
        return DatasetSummary.model_validate(fetch(session, DatasetRow, id))


def load(id: str, version: int | None = None) -> Sales:
    with reading() as session:
        return Sales.from_bytes(_version(session, fetch(session, DatasetRow, id), version).history)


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
        session.delete(_version(session, dataset, version))
