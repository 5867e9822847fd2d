from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from pricerung.sales.report import QualityReport
from pricerung.service import rows
from pricerung.service.datasets import operations, tasks, uploads
from pricerung.service.datasets.schemas import Dataset, DatasetSummary, UploadOptions, Version
from pricerung.service.datasets.tables import DatasetRow
from pricerung.service.idempotency import Claim
from pricerung.service.jobs.processes import readers
from pricerung.service.rows import PAGE_SIZE, Page
from pricerung.service.web import bodies
from pricerung.service.web.replies import json_reply, problems
from pricerung.service.web.routing import ClaimedUpload, Cursor, Id, Limit, router_for
from pricerung.service.web.waiting import in_child

router = router_for("datasets")

_PRICES = (2.49, 2.49, 2.29, 2.69, 2.49, 2.19, 2.59, 2.79, 2.39, 2.49, 2.69, 2.29)
_UNITS = (101, 96, 122, 83, 104, 139, 90, 74, 112, 98, 80, 125)
EXAMPLE_RECORDS = [
    {"date": 1 + week, "product": "Milk 1 l", "price": price, "units": units, "cost": 1.6}
    for week, (price, units) in enumerate(zip(_PRICES, _UNITS, strict=True))
]


def _upload_body(example: dict[str, Any]) -> dict[str, Any]:
    """One path takes both a form and JSON, which FastAPI cannot describe by itself."""
    binary = {"type": "string", "format": "binary"}
    fields = UploadOptions.model_json_schema()["properties"]
    # A form has no null, and Swagger UI would fill each field without an example with "string".
    form = {
        name: field.get("anyOf", [field])[0] | {"description": field["description"], "example": ""}
        for name, field in fields.items()
        if name not in ("columns", "dry_run", "replace")
    }
    mapping = {"type": "string", "example": "{}"}
    form = {
        "file": binary | {"description": "CSV, TSV, xlsx, Parquet, JSON or JSON Lines, or gzip."},
        "columns": mapping | {"description": 'Which column holds what: {"date": "week"}.'},
        "side": {"type": "array", "items": binary, "description": "Tables to join."},
        "side_columns": {"type": "array", "items": mapping, "description": "One for each `side`."},
        **form,
    }
    schema = {"type": "object", "required": ["file"], "properties": form}
    return bodies.described("JsonUpload", example, **{"multipart/form-data": {"schema": schema}})


_REPLIES = problems(404) | {
    200: {"model": QualityReport, "description": "The report of a dry run."}
}
DryRun = Annotated[bool, Query(description="Give the report, and store nothing.")]
Replace = Annotated[bool, Query(description="Make the new version from this upload alone.")]


async def _receive(request: Request, id: str | None, claim: Claim, **flags: bool) -> Response:
    await run_in_threadpool(bodies.sweep_leftovers)
    async with bodies.scratch_folder() as folder:
        upload = await uploads.save(request, folder, {name: True for name in flags if flags[name]})
        reply, stored = await in_child(readers, tasks.receive, upload, id, claim)
    return json_reply(reply, 201 if stored else 200)


@router.post(
    "",
    status_code=201,
    response_model=Dataset,
    responses=_REPLIES,
    openapi_extra=_upload_body({"name": "Milk by week", "records": EXAMPLE_RECORDS}),
)
async def upload_dataset(
    request: Request, claim: ClaimedUpload, dry_run: DryRun = False
) -> Response:
    """Check and store a sales history. The reply says how it was read, row for row."""
    return await _receive(request, None, claim, dry_run=dry_run)


def _existing(id: Id) -> str:
    """Refuse an unknown dataset before its upload is read."""
    return operations.summarize(id).id


@router.post(
    "/{id}/records",
    status_code=201,
    response_model=Dataset,
    responses=_REPLIES,
    openapi_extra=_upload_body({"records": EXAMPLE_RECORDS, "replace": True, "dry_run": True}),
)
async def add_records(
    id: Annotated[str, Depends(_existing)],
    request: Request,
    claim: ClaimedUpload,
    dry_run: DryRun = False,
    replace: Replace = False,
) -> Response:
    """New and restated periods make a new version. Sending the same rows again changes nothing."""
    return await _receive(request, id, claim, dry_run=dry_run, replace=replace)


@router.get("")
def list_datasets(cursor: Cursor = None, limit: Limit = PAGE_SIZE) -> Page[DatasetSummary]:
    """Without their reports."""
    return operations.listing(cursor, limit)


@router.get("/{id}", response_model=Dataset, responses=problems(404))
def read_dataset(
    id: Id,
    version: Annotated[int | None, Query(ge=1, lt=2**31, description="Default: newest.")] = None,
) -> Response:
    """The quality report of one version."""
    return json_reply(operations.read_json(id, version))


@router.get("/{id}/versions", responses=problems(404))
def list_versions(id: Id) -> Page[Version]:
    """All of them. Each model keeps the version that it was fitted on."""
    return operations.versions(id)


@router.delete("/{id}/versions/{version}", status_code=204, responses=problems(404, 409))
def delete_version(id: Id, version: Annotated[int, Path(ge=1, lt=2**31)]) -> None:
    """Refused for the newest version, and for one that has a model."""
    operations.delete_version(id, version)


@router.delete("/{id}", status_code=204, responses=problems(404, 409))
def delete_dataset(id: Id) -> None:
    """With all its versions. Refused while a model or a schedule uses it."""
    rows.delete(DatasetRow, id)
