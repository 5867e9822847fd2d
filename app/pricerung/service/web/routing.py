"""Routes that bound their bodies and refuse what they do not know, and shared parameters."""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from pricerung.errors import InputError, TooLarge
from pricerung.options import parse_json
from pricerung.service.idempotency import Claim
from pricerung.service.jobs.lifecycle import is_unfinished
from pricerung.service.jobs.tables import JobRow
from pricerung.service.keys.schemas import Caller
from pricerung.service.rows import DEMO_ID
from pricerung.service.web.replies import problems

MAX_JSON_BYTES = 128 << 20
# Set at shutdown, so that a waiting request is answered with its job and not cut off.
closing = threading.Event()


class BoundedRequest(Request):
    max_bytes: int

    async def stream(self) -> AsyncGenerator[bytes, None]:
        self._check_size(int(self.headers.get("content-length", 0)))
        size = 0
        async for chunk in super().stream():
            size += len(chunk)
            self._check_size(size)
            yield chunk

    def _check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise TooLarge(
                f"The request is larger than the limit of {self.max_bytes:,} bytes.",
                "Send it in parts; a sales file can also be gzipped.",
            )

    async def json(self) -> Any:
        return parse_json(await self.body(), "The body")


class StrictRoute(APIRoute):
    max_bytes = MAX_JSON_BYTES

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known = {parameter.alias for parameter in self.dependant.query_params}

        async def handle_strictly(request: Request) -> Response:
            # A misspelt `dry_run` or `changed` must not quietly do the other thing.
            if unknown := sorted(request.query_params.keys() - known):
                raise InputError(
                    f"Unknown query parameter {unknown[0]!r}.",
                    f"This call takes: {', '.join(sorted(known)) or 'none'}.",
                )
            kind = request.headers.get("content-type", "")
            sized = request.headers.get("content-length", "0") != "0"
            if self.body_field and sized and "json" not in kind:
                raise HTTPException(
                    415, "Send `Content-Type: application/json`, as curl --json does."
                )
            bounded = BoundedRequest(request.scope, request.receive)
            bounded.max_bytes = self.max_bytes
            try:
                return await handle(bounded)
            except HTTPException as error:
                # FastAPI hides whatever went wrong with a body behind one vague message.
                if isinstance(error.__cause__, InputError):
                    raise error.__cause__ from None
                raise

        return handle_strictly


def router_for(nouns: str) -> APIRouter:
    # The guard checks keys; this dependency only declares them to OpenAPI.
    key = HTTPBearer(auto_error=False, description="Needed once a key has been made.")

    return APIRouter(
        prefix=f"/{nouns}",
        tags=[nouns.capitalize()],
        route_class=StrictRoute,
        dependencies=[Depends(key)],
        responses=problems(400, 401, 403, 413, 415, 422, 503),
    )


async def _claim(
    request: Request,
    idempotency_key: Annotated[
        str | None,
        Header(
            alias="Idempotency-Key",
            max_length=255,
            description="Any unique text. A repeat of the request with it has no second effect.",
        ),
    ] = None,
) -> Claim:
    key = f"{request.state.caller.key_id}:{idempotency_key}" if idempotency_key else None
    return Claim(key).including(request.scope["path"].encode())


async def _claim_with_body(request: Request, claim: Annotated[Claim, Depends(_claim)]) -> Claim:
    return claim.including(await request.body()) if claim.key else claim


async def _caller(request: Request) -> Caller:
    return request.state.caller


_ID_PATTERN = r"^[A-Za-z0-9_-]{1,80}$"
Id = Annotated[str, Path(openapi_examples={"demo": {"value": DEMO_ID}})]
Filter = Annotated[str | None, Query(pattern=_ID_PATTERN, description="Only those that use it.")]
Cursor = Annotated[str | None, Query(pattern=_ID_PATTERN, description="An earlier page's `next`.")]
Limit = Annotated[int, Query(ge=1, le=500, description="Items a page.")]
Wait = Annotated[
    float, Query(ge=0, le=3600, description="Hold the reply until the work ends, at most so long.")
]
Claimed = Annotated[Claim, Depends(_claim_with_body)]
ClaimedUpload = Annotated[Claim, Depends(_claim)]  # Its body is hashed as it is saved.
CalledBy = Annotated[Caller, Depends(_caller)]


async def after_wait(
    table: type[JobRow], id: str, seconds: float, read: Callable[[str], Any]
) -> Any:
    """`read(id)`, once the job has ended or the time is up. Waiting holds no thread."""
    started = time.monotonic()
    while (waited := time.monotonic() - started) < seconds and not closing.is_set():
        if not id.isprintable() or not await run_in_threadpool(is_unfinished, table, id):
            break
        await asyncio.sleep(min(0.015 + waited / 50, 0.5))
    return await run_in_threadpool(read, id)
