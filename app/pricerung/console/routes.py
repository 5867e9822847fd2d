"""The console's pages. They read through the service's operations, and write through /v1."""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles

from pricerung.console import forms, tables, views, wording
from pricerung.console.rendering import PLOTLY, STATIC, render
from pricerung.errors import PricerungError
from pricerung.pricing.options import OptimizeOptions
from pricerung.pricing.shelf import name_some
from pricerung.service.datasets import operations as datasets
from pricerung.service.datasets.schemas import Dataset
from pricerung.service.jobs.processes import readers
from pricerung.service.models import operations as models
from pricerung.service.models.schemas import Model
from pricerung.service.optimizations import operations as optimizations
from pricerung.service.optimizations.outcome import outcome
from pricerung.service.optimizations.schemas import Optimization
from pricerung.service.problems import Conflict, Problem
from pricerung.service.schedules import operations as schedules

RECENT = 6
_LISTINGS: dict[str, Callable] = {
    "optimizations": optimizations.listing,
    "models": models.listing,
    "datasets": datasets.listing,
}
_PLOTLY_URL = f"/static/plotly-{version('plotly')}.js"
_HEADERS = {
    # Scripts come only from our own files, so markup in a name could not run even if it got in.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
}


def _page(request: Request, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    frame = {"caller": request.state.caller, "path": request.url.path, "plotly_url": _PLOTLY_URL}
    return HTMLResponse(render(template, **frame, **context), status, _HEADERS)


class _PageRoute(APIRoute):
    """Shows a problem as a page, where the API would send a problem document."""

    def get_route_handler(self) -> Callable:
        handle = super().get_route_handler()

        async def handle_or_explain(request: Request) -> Response:
            try:
                return await handle(request)
            except PricerungError as error:
                problem = Problem.of(error)
                return _page(request, "problem.html", problem.status, problem=problem)

        return handle_or_explain


router = APIRouter(include_in_schema=False, route_class=_PageRoute)


def install(app: FastAPI) -> None:
    app.include_router(router)
    app.add_api_route("/datasets/{id}/history", product_history, include_in_schema=False)
    app.mount("/static", _Static(directory=STATIC))


class _Static(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        """Browsers ask whether a file has changed, so an upgrade never meets an old script."""
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "no-cache"
        return response


@router.get(_PLOTLY_URL)
def plotly_script() -> FileResponse:
    return FileResponse(PLOTLY, headers={"Cache-Control": "max-age=31536000, immutable"})


@router.get("/sign-in")
def sign_in_page(request: Request) -> HTMLResponse:
    return _page(request, "sign_in.html")


@router.get("/")
def home_page(request: Request) -> HTMLResponse:
    lists = {kind: listing(None, RECENT) for kind, listing in _LISTINGS.items()}
    return _page(request, "home.html", lists=lists, schedules=schedules.listing(None, RECENT))


@router.get("/datasets")
@router.get("/models")
@router.get("/optimizations")
def listing_page(request: Request, cursor: str = "") -> HTMLResponse:
    kind = request.url.path.rpartition("/")[2]
    page = _LISTINGS[kind](cursor if cursor.isprintable() else None)
    return _page(request, "listing.html", kind=kind, page=page)


@router.get("/datasets/{id}")
def dataset_page(request: Request, id: str) -> HTMLResponse:
    dataset = datasets.read(id)
    return _page(
        request,
        "dataset.html",
        dataset=dataset,
        evidence=tables.evidence(dataset),
        models=models.listing(None, RECENT, id).items,
        roles=forms.COLUMN_ROLES,
    )


def product_history(id: str, product: str) -> dict[str, list]:
    """For the chart's script, so its problems are documents and not pages."""
    return views.history(datasets.load(id), product)


@router.get("/models/{id}")
def model_page(request: Request, id: str, like: str | None = None) -> HTMLResponse:
    """`like` is the price list whose rules the form starts from; empty, it starts from none."""
    job = models.read(id)
    dataset = job.dataset_id and datasets.summarize(job.dataset_id)
    if job.status != "ready":
        return _page(request, "model_job.html", job=job, dataset=dataset)
    model, start_id = models.load(id), _last_approved(job) if like is None else like
    earlier = optimizations.read(start_id) if start_id else None
    options = forms.repeatable(earlier.options, _dataset_of(job)) if earlier else {}
    return _page(
        request,
        "model.html",
        job=job,
        dataset=dataset,
        model=model,
        view=_model_view(job.id, job.ended_at),
        editor=forms.options_editor(options, model),
        earlier=earlier,
        opened=like is not None,
        price_lists=optimizations.listing(None, RECENT, id).items,
    )


def _last_approved(model: Model) -> str | None:
    """The newest approved list of its dataset's earlier models, so a refit keeps the rules."""
    before = models.listing(model.id, RECENT, model.dataset_id).items if model.dataset_id else []
    for earlier in before:
        for price_list in optimizations.listing(model_id=earlier.id).items:
            if price_list.decision and price_list.decision.status == "approved":
                return price_list.id
    return None


@lru_cache(maxsize=2)
def _model_view(id: str, ended_at: datetime | None) -> dict[str, Any]:
    """A model never changes. `ended_at` tells it from a deleted one of the same id."""
    return views.model_view(models.load(id)) | {"curves": [], "curve_url": f"/v1/models/{id}/curve"}


@router.get("/optimizations/{id}")
def price_list_page(request: Request, id: str) -> HTMLResponse:
    job = optimizations.read(id)
    fitted = models.read(job.model_id)
    dataset = _dataset_of(fitted)
    editor = forms.options_editor(job.options, dataset or models.load(fitted.id))
    context = {"job": job, "dataset_id": fitted.dataset_id, "editor": editor}
    if job.status != "ready":
        return _page(request, "optimization_job.html", **context)
    can_override = not job.decision and "write" in request.state.caller.scopes
    others = [other for other in optimizations.listing().items if other.summary and other.id != id]
    newest = datasets.summarize(dataset.id).version if dataset else None
    siblings = models.listing(None, RECENT, dataset.id).items if dataset else []
    return _page(
        request,
        "optimization.html",
        **context,
        prices=views.price_list_view(
            job, OptimizeOptions.parse(job.options), dataset, can_override
        ),
        others=sorted(others, key=lambda other: other.model_id != job.model_id),
        review=job.schedule_id and _review(job.schedule_id, id),
        has_newer_sales=newest != fitted.dataset_version,
        newer_model=next((m for m in siblings if m.summary and m.dataset_version == newest), None),
    )


def _dataset_of(model: Model) -> Dataset | None:
    """Its report names the products and stores, and is far quicker to read than a large model."""
    return datasets.read(model.dataset_id, model.dataset_version) if model.dataset_id else None


def _review(schedule_id: str, id: str) -> str | None:
    """Why the run that made this price list held it for a person."""
    runs = schedules.runs(schedule_id).items
    return next((run.review for run in runs if run.optimization_id == id), None)


@router.get("/optimizations/{id}/compare")
def comparison_page(request: Request, id: str, other: str = "") -> HTMLResponse:
    first, second = optimizations.load(id), optimizations.load(other)
    jobs = [optimizations.read(id), optimizations.read(other)]
    return _page(
        request,
        "comparison.html",
        jobs=jobs,
        settings=[wording.settings(OptimizeOptions.parse(job.options)) for job in jobs],
        unlike=_unlike(*jobs),
        table=tables.comparison(first, second),
    )


def _unlike(first: Optimization, second: Optimization) -> str:
    """What the two lists' gains are measured on, where that differs."""
    names = ("horizon", "costs", "current_prices", "zones")
    differing = [name for name in names if first.options[name] != second.options[name]]
    return name_some(
        ["model"] * (first.model_id != second.model_id) + [n.replace("_", " ") for n in differing]
    )


@router.get("/optimizations/{id}/outcome")
def outcome_page(request: Request, id: str) -> HTMLResponse:
    job = optimizations.read(id)
    try:
        actual = readers.run(outcome, id)
    except Conflict as error:
        return _page(request, "outcome.html", job=job, outcome=None, why_not=error.cause)
    table = tables.outcome(actual.lines, job.currency_unit)
    return _page(request, "outcome.html", job=job, outcome=actual, table=table)


@router.get("/schedules")
def schedules_page(
    request: Request, like: str = "", edit: str = "", cursor: str = ""
) -> HTMLResponse:
    """The form changes the schedule `edit`, or starts a new one from the price list `like`."""
    editor, dataset_id, fit_options = forms.options_editor({}, None), None, None
    edited = schedules.read(edit) if edit else None
    if edited:
        dataset_id, options = edited.dataset_id, edited.optimization.model_dump(mode="json")
        editor = forms.options_editor(options, datasets.read(edited.dataset_id))
    elif like:
        earlier = optimizations.read(like)
        fitted = models.read(earlier.model_id)
        dataset_id, fit_options, sales = fitted.dataset_id, fitted.options, _dataset_of(fitted)
        editor = forms.options_editor(forms.repeatable(earlier.options, sales), sales)
    page = schedules.listing(cursor if cursor.isprintable() else None, 20)
    choices = {dataset.id: dataset.name for dataset in datasets.listing().items}
    for id in {schedule.dataset_id for schedule in page.items} | {dataset_id}:
        if id and id not in choices:
            choices[id] = datasets.summarize(id).name
    return _page(
        request,
        "schedules.html",
        page=page,
        runs={schedule.id: schedules.runs(schedule.id, None, 10).items for schedule in page.items},
        datasets=choices,
        dataset_id=dataset_id,
        fit_options=fit_options,
        edited=edited,
        editor=editor,
    )
