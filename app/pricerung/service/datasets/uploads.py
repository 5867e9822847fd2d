"""Save a request's files to disk as they arrive, so that no body is held in memory."""

import hashlib
import itertools
import json
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from fastapi import HTTPException
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile

from pricerung.errors import InputError
from pricerung.options import parse_json
from pricerung.sales.limits import MAX_BYTES, MAX_DOCUMENT_BYTES, MAX_SIDE_TABLES
from pricerung.service.datasets.schemas import Upload
from pricerung.service.web.routing import BoundedRequest

FOLDER_PREFIX = "pricerung-upload-"
LEFTOVER_SECONDS = 3600


def sweep_leftovers() -> None:
    """Delete the files that a killed process was reading; they can hold customers' data."""
    for folder in Path(tempfile.gettempdir()).glob(f"{FOLDER_PREFIX}*"):
        with suppress(OSError):  # Another user's, or just deleted by its own process.
            written = max(path.stat().st_mtime for path in (folder, *folder.iterdir()))
            if time.time() - written > LEFTOVER_SECONDS:
                shutil.rmtree(folder)


async def save(request: BoundedRequest, folder: Path, flags: dict[str, bool]) -> Upload:
    """`flags` are the options that were set in the query."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "application/json":
        request.max_bytes = MAX_DOCUMENT_BYTES
        with (folder / "body").open("wb") as body:
            async for chunk in request.stream():
                body.write(chunk)
        return Upload(folder / "body", dict(flags), [], None)
    if kind != "multipart/form-data":
        raise HTTPException(
            415, 'Send a form with a `file` (curl -F file=@sales.csv), or JSON {"records": [...]}.'
        )
    request.max_bytes = MAX_BYTES
    async with request.form(max_files=MAX_SIDE_TABLES + 1, max_fields=100) as form:
        return await run_in_threadpool(_save_form, form, folder, flags)


def _save_form(form: FormData, folder: Path, flags: dict[str, bool]) -> Upload:
    files = form.getlist("file")
    if len(files) != 1 or not isinstance(files[0], UploadFile):
        raise InputError(
            "The form must have exactly one file named `file`.",
            "Send it as curl -F file=@sales.csv does, and further tables as `side`.",
        )
    tables = [table for table in form.getlist("side") if table != ""]
    mappings = [_mapping(text, "side_columns") for text in form.getlist("side_columns")]
    if any(isinstance(table, str) for table in tables) or any(mappings[len(tables) :]):
        raise InputError("Each `side` must be a file, and each `side_columns` belongs to one.")
    side = [
        (_copy(table.file, folder / f"side{number}"), mapping)
        for number, (table, mapping) in enumerate(itertools.zip_longest(tables, mappings))
        if isinstance(table, UploadFile)
    ]
    fields: dict[str, Any] = {
        name: _mapping(value, name) if name == "columns" else _text(value, name)
        for name, value in form.items()
        if name not in ("file", "side", "side_columns") and value != ""
    }
    path = _copy(files[0].file, folder / "sales")
    return Upload(path, fields | flags, side, files[0].filename or "")


def _text(value: UploadFile | str, name: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"The field {name!r} cannot be a file.", "Side tables go in `side`.")
    return value


def _mapping(value: UploadFile | str, name: str) -> Any:
    return parse_json(_text(value, name) or "null", f"`{name}`")


def _copy(source: BinaryIO, path: Path) -> Path:
    with path.open("wb") as target:
        shutil.copyfileobj(source, target, 1 << 20)
    return path


def fingerprint(upload: Upload) -> bytes:
    """Of the content, since a retried form has a new boundary and so different bytes."""
    parts: list[Any] = [upload.fields]
    for path, mapping in [(upload.path, None), *upload.side]:
        with path.open("rb") as file:
            parts += [hashlib.file_digest(file, "sha256").hexdigest(), mapping]
    return json.dumps(parts, sort_keys=True).encode()
