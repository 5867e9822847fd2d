"""Around every request: an id, a log line, metrics, and any error as a problem document."""

import secrets
import time
from typing import Any

import structlog
from fastapi.exceptions import RequestValidationError
from prometheus_client import Histogram
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pricerung.errors import InputError, PricerungError
from pricerung.options import describe_invalid
from pricerung.service.database import PASSING_FAULTS
from pricerung.service.logs import log
from pricerung.service.problems import Problem, Unavailable, Unexpected

PROBLEM_TYPE = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "10"},
    503: {"Retry-After": "5"},
}
_MEANINGS = {
    400: "The request is malformed.",
    401: "The API key is missing or wrong.",
    403: "The key lacks the scope, or the request is not local.",
    404: "There is no such resource.",
    409: "The resource's state does not allow this.",
    413: "The request is past a size limit.",
    415: "The body is of a type that this call does not take.",
    422: "The data or the options cannot be used.",
    429: "The queue is full; see Retry-After.",
    503: "The database cannot be reached; see Retry-After.",
}
_SECONDS = Histogram(
    "pricerung_request_seconds", "Time to answer a request.", ["operation", "status"]
)


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI entries for these error replies."""
    content = {PROBLEM_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def json_reply(text: str | bytes, status: int = 200) -> Response:
    return Response(text, status, media_type="application/json")


def _problem_for(error: Exception, request_id: str) -> Problem:
    match error:
        case PricerungError():
            return Problem.of(error)
        case RequestValidationError():
            # FastAPI puts `body` before a field's path, and the library's own errors do not.
            errors = [
                e | {"loc": e["loc"][1:]} if e["loc"][0] == "body" and e["loc"][1:] else e
                for e in error.errors()
            ]
            return Problem.of(InputError(describe_invalid(errors)))
        case HTTPException(status_code=404):
            return Problem.plain(404, "There is nothing at this path; /docs lists them all.")
        case HTTPException():
            return Problem.plain(error.status_code, error.detail)
        case ClientDisconnect():
            return Problem.plain(400, "The connection closed before the request was whole.")
    if isinstance(error, PASSING_FAULTS):
        log.warning("database unavailable", error=str(error))
        return Problem.of(Unavailable("The database cannot be reached.", "Try again shortly."))
    log.error("unexpected error", exc_info=error)
    return Problem.of(Unexpected.during(f"request {request_id}"))


async def problem_reply(request: Request, error: Exception) -> Response:
    problem = _problem_for(error, request.state.request_id)
    headers = getattr(error, "headers", None) or _HEADERS.get(problem.status)
    body = problem.model_dump_json(exclude_none=True)
    return Response(body, problem.status, headers, PROBLEM_TYPE)


class Replies:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, started, status = Request(scope), time.perf_counter(), 0
        request.state.request_id = request_id = secrets.token_hex(8)

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Request-ID"] = request_id
                headers.setdefault("X-Content-Type-Options", "nosniff")
                headers.setdefault("X-Frame-Options", "DENY")
            await send(message)

        with structlog.contextvars.bound_contextvars(request_id=request_id):
            try:
                await self.app(scope, receive, send_marked)
            except Exception as error:
                if status:
                    raise
                await (await problem_reply(request, error))(scope, receive, send_marked)
            seconds = time.perf_counter() - started
            _SECONDS.labels(getattr(scope.get("route"), "name", "other"), status).observe(seconds)
            path, ms = scope["path"], round(seconds * 1000, 1)
            log.info("request", method=scope["method"], path=path, status=status, ms=ms)
        return None
