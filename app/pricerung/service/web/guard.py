"""Decide who is asking, and whether they may, before any of the body is read."""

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


def _admit(request: Request) -> schemas.Caller:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    key = key.strip() if scheme.lower() == "bearer" else ""
    locked = keys.any_made()
    if request.method not in _READS and not (locked and key) and _is_cross_site(request):
        raise Forbidden("A page of another site may not change anything here.")
    if not locked:
        if not _is_local(request):
            raise Forbidden(
                "With no API key, this service answers only on its own machine, as localhost "
                "and through no proxy.",
                "Make a key with `pricerung keys create NAME`.",
            )
        return schemas.Caller()
    if _PUBLIC.fullmatch(request.scope["path"]):
        return schemas.Caller(scopes=())
    caller = keys.identify(key, request.cookies.get(SESSION_COOKIE))
    caller.require(needed_scope(request.method, request.scope["path"]))
    return caller


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "http" and scope["path"] not in _PROBES:
            request = Request(scope)
            try:
                request.state.caller = await run_in_threadpool(_admit, request)
            except Unauthorized:
                wants_page = "text/html" in request.headers.get("accept", "")
                if request.method != "GET" or not wants_page or scope["path"].startswith("/v1/"):
                    raise
                wanted = f"{scope['path']}?{scope['query_string'].decode('latin-1')}".rstrip("?")
                app = RedirectResponse(f"/sign-in?{urlencode({'next': wanted})}", 303)
        await app(scope, receive, send)
