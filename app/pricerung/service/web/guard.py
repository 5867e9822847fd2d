"""Decide who is asking, and whether they may, before any of the body is read."""

import asyncio
import re
from ipaddress import ip_address
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from pricerung.service.keys import operations as keys
from pricerung.service.keys import schemas
from pricerung.service.problems import Forbidden, Unauthorized

SESSION_COOKIE = "pricerung_session"

_PROBES = ("/healthz", "/readyz")
_PUBLIC = re.compile(r"/(docs|openapi\.json|sign-in|v1/sessions|static(-offline-docs)?/.*)")
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_READS = ("GET", "HEAD", "OPTIONS")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def needed_scope(method: str, path: str) -> schemas.Scope:
    if method in _READS or (method == "POST" and path.endswith("/forecasts")):
        return "read"
    return "approve" if method == "POST" and path.endswith(("/approve", "/reject")) else "write"


def _is_cross_site(request: Request) -> bool:
    """Browsers say where a request comes from; other programs send neither header."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _is_local(request: Request) -> bool:
    # The Host header gives away a web page whose own name was pointed at this machine.
    host = re.sub(r":\d+$", "", request.headers.get("host", ""))
    if any(header in request.headers for header in _PROXY_HEADERS):
        return False
    return bool(request.client and is_loopback(request.client.host)) and is_loopback(host)


class _FreshKeys:
    """The keys, read after the request arrived. Requests that wait together share one read."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._reads = 0

    async def get(self) -> dict[str, schemas.Caller | None]:
        too_early = self._reads
        async with self._turn:
            if self._reads == too_early:
                self._reads += 1
                self._read = asyncio.ensure_future(asyncio.to_thread(keys.holders))
            return await asyncio.shield(self._read)


async def _admit(request: Request, known: dict[str, schemas.Caller | None]) -> schemas.Caller:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    key = key.strip() if scheme.lower() == "bearer" else ""
    if request.method not in _READS and not (known and key) and _is_cross_site(request):
        raise Forbidden("A page of another site may not change anything here.")
    if not known:
        if not _is_local(request):
            raise Forbidden(
                "With no API key, this service answers only on its own machine, as localhost "
                "and through no proxy.",
                "Make a key with `pricerung keys create NAME`.",
            )
        return schemas.Caller()
    if _PUBLIC.fullmatch(request.scope["path"]):
        return schemas.Caller(scopes=())
    if not key and (token := request.cookies.get(SESSION_COOKIE)):
        caller = await run_in_threadpool(keys.identify_session, token)
    else:
        caller = keys.identify(key, known)
    caller.require(needed_scope(request.method, request.scope["path"]))
    return caller


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._keys = _FreshKeys()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "http" and scope["path"] not in _PROBES:
            request = Request(scope)
            try:
                request.state.caller = await _admit(request, await self._keys.get())
            except Unauthorized:
                wants_page = "text/html" in request.headers.get("accept", "")
                if request.method != "GET" or not wants_page or scope["path"].startswith("/v1/"):
                    raise
                wanted = f"{scope['path']}?{scope['query_string'].decode('latin-1')}".rstrip("?")
                app = RedirectResponse(f"/sign-in?{urlencode({'next': wanted})}", 303)
        await app(scope, receive, send)
