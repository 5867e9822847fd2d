"""Save an upload's files to disk as they arrive, so that no body is held in memory."""

import itertools
import os
from pathlib import Path
from typing import Any, NamedTuple

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import Request

from pricerung.errors import InputError
from pricerung.options import parse_json
from pricerung.sales.limits import MAX_BYTES, MAX_SIDE_TABLES
from pricerung.service.datasets.schemas import Upload
from pricerung.service.web.bodies import chunks, save_json


class _SavedFile(NamedTuple):
    path: Path
    name: str


_Form = list[tuple[str, str | _SavedFile]]


async def save(request: Request, folder: Path, flags: dict[str, bool]) -> Upload:
    """`flags` are the options that were set in the query."""
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind.lower() == b"application/json":
        return Upload(await save_json(request, folder), dict(flags), [], None)
    if kind.lower() != b"multipart/form-data":
        raise HTTPException(
            415, 'Send a form with a `file` (curl -F file=@sales.csv), or JSON {"records": [...]}.'
        )
    try:
        return _upload_of(await _save_form(request, options.get(b"boundary"), folder), flags)
    except FormParserError as error:
        raise HTTPException(400, f"The form cannot be read: {error}") from None


async def _save_form(request: Request, boundary: bytes | None, folder: Path) -> _Form:
    """Starlette's own form keeps its files under no name, so they would have to be copied."""
    form: _Form = []
    whole = False

    def on_field(field: Field) -> None:
        form.append((_decoded(field.field_name), _decoded(field.value)))

    def on_file(file: File) -> None:
        if file.in_memory:  # It is empty.
            file.flush_to_disk()
        file.close()
        path = Path(os.fsdecode(file.actual_file_name or b""))
        form.append((_decoded(file.field_name), _SavedFile(path, _decoded(file.file_name))))
        if sum(isinstance(value, _SavedFile) for _, value in form) > MAX_SIDE_TABLES + 1:
            raise InputError(f"An upload may have at most {MAX_SIDE_TABLES} side tables.")

    def on_end() -> None:
        nonlocal whole
        whole = True

    config = {"UPLOAD_DIR": str(folder), "UPLOAD_DELETE_TMP": False, "MAX_MEMORY_FILE_SIZE": 0}
    config |= {"MAX_FIELDS": 100, "MAX_FIELD_SIZE": 1 << 20}
    parser = FormParser("multipart/form-data", on_field, on_file, on_end, boundary, config=config)
    async for chunk in chunks(request, MAX_BYTES):
        parser.write(chunk)
    if not whole:  # The parser would let a missing side table or mapping pass.
        raise FormParserError("It ends before its closing boundary.")
    return form


def _decoded(text: bytes | None) -> str:
    return (text or b"").decode(errors="replace")


def _upload_of(form: _Form, flags: dict[str, bool]) -> Upload:
    def all_named(wanted: str) -> list[str | _SavedFile]:
        return [value for name, value in form if name == wanted]

    files = all_named("file")
    if len(files) != 1 or isinstance(files[0], str):
        raise InputError(
            "The form must have exactly one file named `file`.",
            "Send it as curl -F file=@sales.csv does, and further tables as `side`.",
        )
    tables = [table for table in all_named("side") if table != ""]
    mappings = [_mapping(text, "side_columns") for text in all_named("side_columns")]
    if any(isinstance(table, str) for table in tables) or any(mappings[len(tables) :]):
        raise InputError("Each `side` must be a file, and each `side_columns` belongs to one.")
    side = [
        (table.path, mapping)
        for table, mapping in itertools.zip_longest(tables, mappings)
        if isinstance(table, _SavedFile)
    ]
    fields: dict[str, Any] = {
        name: _mapping(value, name) if name == "columns" else _text(value, name)
        for name, value in form
        if name not in ("file", "side", "side_columns") and value != ""
    }
    return Upload(files[0].path, fields | flags, side, files[0].name)


def _text(value: _SavedFile | str, name: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"The field {name!r} cannot be a file.", "Side tables go in `side`.")
    return value


def _mapping(value: _SavedFile | str, name: str) -> Any:
    return parse_json(_text(value, name) or "null", f"`{name}`")
