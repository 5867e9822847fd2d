"""Request bodies: bounded, and saved to disk as they arrive where they can be large."""

import shutil
import tempfile
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request

from pricerung.errors import InputError, TooLarge
from pricerung.options import parse_json
from pricerung.sales.limits import MAX_DOCUMENT_BYTES

FOLDER_PREFIX = "pricerung-upload-"
LEFTOVER_SECONDS = 3600


async def chunks(request: Request, max_bytes: int) -> AsyncGenerator[bytes, None]:
    def check(size: int) -> None:
        if size > max_bytes:
            raise TooLarge(
                f"The request is larger than the limit of {max_bytes:,} bytes.",
                "Send it in parts; a sales file can also be gzipped.",
            )

    check(int(request.headers.get("content-length", 0)))
    size = 0
    async for chunk in Request.stream(request):
        size += len(chunk)
        check(size)
        yield chunk


class BoundedRequest(Request):
    """What FastAPI reads a body of options from."""

    max_bytes: int

    def stream(self) -> AsyncGenerator[bytes, None]:
        return chunks(self, self.max_bytes)

    async def json(self) -> Any:
        return parse_json(await self.body(), "The body")


def require_json(request: Request) -> None:
    if "json" not in request.headers.get("content-type", "").lower():
        raise HTTPException(415, "Send `Content-Type: application/json`, as curl --json does.")


@asynccontextmanager
async def scratch_folder() -> AsyncIterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=FOLDER_PREFIX))
    try:
        yield folder
    finally:
        await run_in_threadpool(shutil.rmtree, folder, ignore_errors=True)


async def save_json(request: Request, folder: Path) -> Path:
    require_json(request)
    path = folder / "body.json"
    with path.open("wb") as file:
        async for chunk in chunks(request, MAX_DOCUMENT_BYTES):
            file.write(chunk)
    return path


def read_object(path: Path) -> dict[str, Any]:
    fields = parse_json(path.read_bytes(), "The body")
    if not isinstance(fields, dict):
        raise InputError("The body is not a JSON object.", "See its example at /docs.")
    return fields


def sweep_leftovers() -> None:
    """Delete the files that a killed process was reading; they can hold customers' data."""
    for folder in Path(tempfile.gettempdir()).glob(f"{FOLDER_PREFIX}*"):
        with suppress(OSError):  # Another user's, or just deleted by its own process.
            written = max(path.stat().st_mtime for path in (folder, *folder.iterdir()))
            if time.time() - written > LEFTOVER_SECONDS:
                shutil.rmtree(folder)


def described(model: str, example: dict[str, Any], **other_types: Any) -> dict[str, Any]:
    """For OpenAPI: a body that its route saves itself, and FastAPI therefore does not see."""
    as_json = {"schema": {"$ref": f"#/components/schemas/{model}"}, "example": example}
    content = {"application/json": as_json, **other_types}
    return {"requestBody": {"required": True, "content": content}}
