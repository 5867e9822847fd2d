"""Routes that bound their bodies and refuse what they do not know, and shared parameters."""

import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from pricerung.errors import InputError
from pricerung.service.idempotency import Claim
from pricerung.service.keys.schemas import Caller
from pricerung.service.rows import DEMO_ID
from pricerung.service.web.bodies import BoundedRequest, require_json
from pricerung.service.web.replies import problems


class StrictRoute(APIRoute):
    max_bytes = 32 << 20  # Of a body that is parsed in this process.

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        # FastAPI would take a second thread just to check the reply of a plain function.
        @functools.wraps(endpoint)
        async def in_thread(**arguments: Any) -> Any:
            return await run_in_threadpool(endpoint, **arguments)

        is_async = inspect.iscoroutinefunction(endpoint)
        super().__init__(path, endpoint if is_async else in_thread, **options)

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
            if self.body_field and request.headers.get("content-length", "0") != "0":
                require_json(request)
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
ClaimedUpload = Annotated[Claim, Depends(_claim)]  # Its body is hashed once it is saved.
CalledBy = Annotated[Caller, Depends(_caller)]
