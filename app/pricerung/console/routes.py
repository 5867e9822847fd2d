"""Where the console's pages are, and which process makes each."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles

from pricerung.console import pages
from pricerung.console.rendering import PLOTLY, PLOTLY_URL, STATIC
from pricerung.errors import PricerungError
from pricerung.service.jobs.processes import readers
from pricerung.service.models.tables import ModelRow
from pricerung.service.optimizations.tables import OptimizationRow
from pricerung.service.problems import Problem
from pricerung.service.web.waiting import by_size_of, in_child

_HEADERS = {
    # Scripts come only from our own files, so markup in a name could not run even if it got in.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
}


async def _frame(request: Request) -> pages.Frame:
    return pages.Frame(request.state.caller, request.url.path)


Framed = Annotated[pages.Frame, Depends(_frame)]


class _PageRoute(APIRoute):
    """Shows a problem as a page, where the API would send a problem document."""

    def get_route_handler(self) -> Callable:
        handle = super().get_route_handler()

        async def handle_or_explain(request: Request) -> Response:
            try:
                reply = await handle(request)
            except PricerungError as error:
                problem, frame = Problem.of(error), await _frame(request)
                reply = HTMLResponse(frame.render("problem.html", problem=problem), problem.status)
            reply.headers.update(_HEADERS)
            return reply

        return handle_or_explain


router = APIRouter(
    include_in_schema=False, route_class=_PageRoute, default_response_class=HTMLResponse
)


def install(app: FastAPI) -> None:
    app.include_router(router)
    app.add_api_route("/datasets/{id}/history", product_history, include_in_schema=False)
    app.add_api_route("/models/{id}/around", model_around, include_in_schema=False)
    app.add_api_route(PLOTLY_URL, plotly_script, include_in_schema=False)
    app.mount("/static", _Static(directory=STATIC))


class _Static(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        """Browsers ask whether a file has changed, so an upgrade never meets an old script."""
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "no-cache"
        return response


def plotly_script() -> FileResponse:
    return FileResponse(PLOTLY, headers={"Cache-Control": "max-age=31536000, immutable"})


async def product_history(id: str, product: str) -> dict[str, list]:
    """For the chart's script, so its problems are documents and not pages."""
    return await in_child(readers, pages.product_history, id, product)


async def model_around(id: str, product: str) -> dict[str, Any]:
    return await by_size_of(ModelRow, id, pages.model_around, id, product)


@router.get("/sign-in")
def sign_in_page(frame: Framed) -> str:
    return frame.render("sign_in.html")


@router.get("/")
def home_page(frame: Framed) -> str:
    return pages.home_page(frame)


@router.get("/datasets")
@router.get("/models")
@router.get("/optimizations")
def listing_page(frame: Framed, cursor: str = "") -> str:
    return pages.listing_page(frame, cursor)


@router.get("/datasets/{id}")
def dataset_page(frame: Framed, id: str) -> str:
    return pages.dataset_page(frame, id)


@router.get("/models/{id}")
async def model_page(frame: Framed, id: str, like: str | None = None) -> str:
    return await by_size_of(ModelRow, id, pages.model_page, frame, id, like)


@router.get("/optimizations/{id}")
async def price_list_page(frame: Framed, id: str) -> str:
    return await by_size_of(OptimizationRow, id, pages.price_list_page, frame, id)


@router.get("/optimizations/{id}/compare")
async def comparison_page(frame: Framed, id: str, other: str = "") -> str:
    return await by_size_of(OptimizationRow, id, pages.comparison_page, frame, id, other)


@router.get("/optimizations/{id}/outcome")
async def outcome_page(frame: Framed, id: str) -> str:
    return await in_child(readers, pages.outcome_page, frame, id)


@router.get("/schedules")
def schedules_page(
    frame: Framed, like: str = "", edit: str = "", dataset_id: str = "", cursor: str = ""
) -> str:
    return pages.schedules_page(frame, like, edit, dataset_id, cursor)
