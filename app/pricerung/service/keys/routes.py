"""The console's sign-in. Programs send their key with each request, so this is not in the docs."""

from fastapi import APIRouter, Request, Response

from pricerung.service.keys import operations
from pricerung.service.keys.schemas import SignIn
from pricerung.service.web.guard import SESSION_COOKIE
from pricerung.service.web.routing import StrictRoute


class _SignInRoute(StrictRoute):
    max_bytes = 4096  # Anyone may call it.


router = APIRouter(prefix="/sessions", include_in_schema=False, route_class=_SignInRoute)


@router.post("", status_code=204)
def sign_in(body: SignIn, request: Request, response: Response) -> None:
    response.set_cookie(
        SESSION_COOKIE,
        operations.sign_in(body.key.strip()),
        max_age=int(operations.SESSION_LENGTH.total_seconds()),
        httponly=True,
        samesite="lax",
        secure=request.headers.get("origin", "").startswith("https:"),
    )


@router.delete("", status_code=204)
def sign_out(request: Request, response: Response) -> None:
    operations.sign_out(request.cookies.get(SESSION_COOKIE, ""))
    response.delete_cookie(SESSION_COOKIE)
