"""The console's pages. They read through the service's operations, and write through /v1.

Each takes a `Frame` and returns HTML, so that a large one can be made in a child process.
"""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from pricerung.console import forms, tables, views, wording
from pricerung.console.rendering import render
from pricerung.demand.elasticities import Elasticities
from pricerung.pricing.options import OptimizeOptions
from pricerung.pricing.shelf import name_some
from pricerung.service.datasets import operations as datasets
from pricerung.service.datasets.schemas import Dataset
from pricerung.service.keys.schemas import Caller
from pricerung.service.models import operations as models
from pricerung.service.models.schemas import Model
from pricerung.service.optimizations import operations as optimizations
from pricerung.service.optimizations import shelf
from pricerung.service.optimizations.outcome import outcome
from pricerung.service.optimizations.schemas import Optimization
from pricerung.service.problems import Conflict
from pricerung.service.schedules import operations as schedules

RECENT = 6
MOST_DRAWN = 60  # Products of a model. Past that, its page asks for one at a time.
_LISTINGS: dict[str, Callable] = {
    "optimizations": optimizations.listing,
    "models": models.listing,
    "datasets": datasets.listing,
}


class Frame(NamedTuple):
    """What the header of every page shows."""

    caller: Caller
    path: str

    def render(self, template: str, **context: Any) -> str:
        return render(template, **self._asdict(), **context)


def home_page(frame: Frame) -> str:
    lists = {kind: listing(None, RECENT) for kind, listing in _LISTINGS.items()}
    return frame.render("home.html", lists=lists, schedules=schedules.listing(None, RECENT))


def listing_page(frame: Frame, cursor: str) -> str:
    kind = frame.path.rpartition("/")[2]
    page = _LISTINGS[kind](cursor if cursor.isprintable() else None)
    return frame.render("listing.html", kind=kind, page=page)


def dataset_page(frame: Frame, id: str) -> str:
    sales = datasets.read(id)
    return frame.render(
        "dataset.html",
        dataset=sales,
        evidence=tables.evidence(sales),
        models=models.listing(None, RECENT, id).items,
        roles=forms.COLUMN_ROLES,
    )


def product_history(id: str, product: str) -> dict[str, list]:
    return views.history(datasets.load(id), product)


def model_page(frame: Frame, id: str, like: str | None) -> str:
    """`like` is the price list whose rules the form starts from; empty, it starts from none."""
    job = models.read(id)
    sales = job.dataset_id and datasets.summarize(job.dataset_id)
    if job.status != "ready":
        return frame.render("model_job.html", job=job, dataset=sales)
    start_id = like
    if like is None and job.dataset_id:  # So that a refit keeps the rules.
        start_id = optimizations.last_approved(job.dataset_id, before_model=id)
    earlier = optimizations.read(start_id) if start_id else None
    options = {}
    if earlier:
        then = _dataset_of(models.read(earlier.model_id))
        options = forms.repeatable(earlier.options, then, _dataset_of(job))
    fitted, view = models.load(id), _model_view(id, job.ended_at)
    drawn = view.whole() if len(view.names) <= MOST_DRAWN else view.around(view.names[0])
    more = {"curves": [], "curve_url": f"/v1/models/{id}/curve", "url": f"/models/{id}/around"}
    return frame.render(
        "model.html",
        job=job,
        dataset=sales,
        model=fitted,
        view=view.heading() | drawn | more,
        editor=forms.options_editor(options, fitted),
        earlier=earlier,
        opened=like is not None,
        price_lists=optimizations.listing(None, RECENT, id).items,
    )


def model_around(id: str, product: str) -> dict[str, Any]:
    return _model_view(id, models.read(id).ended_at).around(product)


@lru_cache(maxsize=1)
def _model_view(id: str, ended_at: datetime | None) -> views.ModelView:
    """A model never changes. `ended_at` tells it from a deleted one of the same id."""
    elasticities = Elasticities.model_validate_json(models.elasticities(id))
    return views.ModelView(models.load(id), elasticities)


def price_list_page(frame: Frame, id: str) -> str:
    job = optimizations.read(id)
    fitted = models.read(job.model_id)
    sales = _dataset_of(fitted)
    editor = forms.options_editor(job.options, sales or models.load(fitted.id))
    context = {"job": job, "dataset_id": fitted.dataset_id, "editor": editor}
    if job.status != "ready":
        return frame.render("optimization_job.html", **context)
    can_override = not job.decision and "write" in frame.caller.scopes
    others = [other for other in optimizations.listing().items if other.summary and other.id != id]
    newest = datasets.summarize(sales.id).version if sales else None
    siblings = models.listing(None, RECENT, sales.id).items if sales else []
    earlier, taken_back = shelf.preview(id, job)
    rival = next((entry for entry in earlier if entry.newer_by >= 0), None)
    return frame.render(
        "optimization.html",
        **context,
        prices=views.price_list_view(job, OptimizeOptions.parse(job.options), sales, can_override),
        others=sorted(others, key=lambda other: other.model_id != job.model_id),
        review=job.schedule_id and _review(job.schedule_id, id),
        has_newer_sales=newest != fitted.dataset_version,
        newer_model=next((m for m in siblings if m.summary and m.dataset_version == newest), None),
        rival=rival and optimizations.summarize(rival.id),
        superseded=any(entry.newer_by > 0 for entry in earlier),
        taken_back=taken_back,
    )


def _dataset_of(model: Model) -> Dataset | None:
    """Its report names the products and stores, and is far quicker to read than a large model."""
    return datasets.read(model.dataset_id, model.dataset_version) if model.dataset_id else None


def _review(schedule_id: str, id: str) -> str | None:
    """Why the run that made this price list held it for a person."""
    runs = schedules.runs(schedule_id).items
    return next((run.review for run in runs if run.optimization_id == id), None)


def comparison_page(frame: Frame, id: str, other: str) -> str:
    first, second = jobs = [optimizations.read(id), optimizations.read(other)]
    for job in jobs:
        if job.status != "ready":
            raise Conflict(f"The price list {job.id} has no prices: it is {job.status}.")
    return frame.render(
        "comparison.html",
        jobs=jobs,
        settings=[wording.settings(OptimizeOptions.parse(job.options)) for job in jobs],
        unlike=_unlike(*jobs),
        table=tables.comparison(first, second, _zone_pairs(first, second)),
    )


def _zone_pairs(first: Optimization, second: Optimization) -> list[tuple[str, str]]:
    """Zones are matched by their stores or, between unrelated models, by their names."""
    heirs = shelf.heirs(first.stores, second.stores)
    pairs = [(a, b) for a in heirs for b in heirs[a] or [a if a in second.stores else ""]]
    matched = {b for _, b in pairs}
    return pairs + [("", b) for b in second.stores if b not in matched]


def _unlike(first: Optimization, second: Optimization) -> str:
    """What the two lists' gains are measured on, where that differs."""
    names = ("horizon", "costs", "current_prices", "zones")
    differing = [name for name in names if first.options[name] != second.options[name]]
    return name_some(
        ["model"] * (first.model_id != second.model_id) + [n.replace("_", " ") for n in differing]
    )


def outcome_page(frame: Frame, id: str) -> str:
    job = optimizations.read(id)
    try:
        actual = outcome(id)
    except Conflict as error:
        return frame.render("outcome.html", job=job, outcome=None, why_not=error.cause)
    table = tables.outcome(actual.lines, job.currency_unit)
    return frame.render("outcome.html", job=job, outcome=actual, table=table)


def schedules_page(frame: Frame, like: str, edit: str, dataset_id: str, cursor: str) -> str:
    """The form changes the schedule `edit`, or starts one from the list `like` or on a dataset."""
    page = schedules.listing(cursor if cursor.isprintable() else None, 20)
    choices = {sales.id: sales.name for sales in datasets.listing().items}
    opened, options, fit_options = bool(like or edit or dataset_id), {}, None
    edited = schedules.read(edit) if edit else None
    if edited:
        dataset_id, options = edited.dataset_id, edited.optimization.model_dump(mode="json")
    elif like:
        earlier = optimizations.read(like)
        fitted = models.read(earlier.model_id)
        dataset_id, fit_options = fitted.dataset_id or "", fitted.options
    dataset_id = dataset_id or next(iter(choices), "")
    sales = datasets.read(dataset_id) if dataset_id else None
    if like and not edited:
        options = forms.repeatable(earlier.options, _dataset_of(fitted), sales)
    for id in {schedule.dataset_id for schedule in page.items} | {dataset_id}:
        if id and id not in choices:
            choices[id] = datasets.summarize(id).name
    return frame.render(
        "schedules.html",
        page=page,
        runs={schedule.id: schedules.runs(schedule.id, None, 10).items for schedule in page.items},
        datasets=choices,
        dataset_id=dataset_id,
        opened=opened,
        fit_options=fit_options,
        edited=edited,
        editor=forms.options_editor(options, sales),
    )
