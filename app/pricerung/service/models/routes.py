from typing import Annotated, Literal

from fastapi import Body, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from pricerung.demand.backtest import Backtest
from pricerung.demand.elasticities import Curve, Elasticities
from pricerung.demand.forecasts import Forecasts
from pricerung.demand.graph import DemandGraph
from pricerung.demand.model import DemandModel
from pricerung.service import rows
from pricerung.service.jobs import lifecycle
from pricerung.service.models import operations
from pricerung.service.models.schemas import Model, ModelRequest
from pricerung.service.models.tables import ModelRow
from pricerung.service.rows import DEMO_ID, PAGE_SIZE, Name, Page
from pricerung.service.web import bodies
from pricerung.service.web.replies import json_reply, problems
from pricerung.service.web.routing import (
    Claimed,
    ClaimedUpload,
    Cursor,
    Filter,
    Id,
    Limit,
    Wait,
    router_for,
)
from pricerung.service.web.waiting import after_wait, by_size, by_size_of

router = router_for("models")

DEMO_PRODUCT = "Tortilla Chips"
EXAMPLE_DOCUMENT = {
    "format": 1,
    "products": [{"product": "A", "price": 2.49, "cost": 1.40}],
    "equations": [
        {
            "target": "units:A",
            "link": "identity",
            "intercept": 310.0,
            "terms": [{"source": "price:A", "shape": "log", "coefficient": -220.0}],
        }
    ],
}
EXAMPLE_FORECAST = {"records": [{"product": DEMO_PRODUCT, "price": 2.49}]}
_GRAPH_TYPES = {"dot": "text/vnd.graphviz", "graphml": "application/graphml+xml"}
_NEEDS_READY = problems(404, 409)


@router.post("", status_code=202, responses=problems(404, 409, 429))
async def fit_model(
    body: Annotated[ModelRequest, Body(examples=[{"dataset_id": DEMO_ID}])],
    claim: Claimed,
    wait: Wait = 0,
) -> Model:
    """Learn how sales answer to prices and factors, by MIC-A*FoBa, in the background."""
    id = await run_in_threadpool(claim.once, operations.create, body)
    return await after_wait(ModelRow, id, wait, operations.read)


@router.post(
    "/import", status_code=201, openapi_extra=bodies.described("DemandModel", EXAMPLE_DOCUMENT)
)
async def import_model(
    request: Request, claim: ClaimedUpload, name: Annotated[Name | None, Query()] = None
) -> Model:
    """Store equations of your own, or an exported model, ready to be optimized."""
    async with bodies.scratch_folder() as folder:
        body = await bodies.save_json(request, folder)
        id = await by_size(body.stat().st_size, operations.import_document, body, name, claim)
    return await run_in_threadpool(operations.read, id)


@router.get("")
def list_models(
    cursor: Cursor = None, limit: Limit = PAGE_SIZE, dataset_id: Filter = None
) -> Page[Model]:
    """Fitted, imported and under way."""
    return operations.listing(cursor, limit, dataset_id)


@router.get("/{id}", responses=problems(404))
async def read_model(id: Id, wait: Wait = 0) -> Model:
    """Its status and progress and, once it is ready, a summary of what was learnt."""
    return await after_wait(ModelRow, id, wait, operations.read)


@router.post("/{id}/cancel", responses=problems(404, 409))
def cancel_model(id: Id, claim: Claimed) -> Model:
    """Stop a fit that is queued or running."""
    return operations.read(claim.once(lifecycle.cancel, ModelRow, id))


@router.delete("/{id}", status_code=204, responses=problems(404, 409))
def delete_model(id: Id) -> None:
    """Stops its fit. Refused while a price list or a scheduled run uses it."""
    rows.delete(ModelRow, id)


@router.get("/{id}/equations", response_model=DemandModel, responses=_NEEDS_READY)
def read_equations(id: Id) -> Response:
    """The whole model as a document, which `POST /v1/models/import` takes back."""
    return json_reply(operations.document(id))


@router.get(
    "/{id}/graph",
    response_model=DemandGraph,
    responses=_NEEDS_READY | {200: {"content": {kind: {} for kind in _GRAPH_TYPES.values()}}},
)
async def read_graph(id: Id, format: Literal["json", "dot", "graphml"] = "json") -> Response:
    """What causes what, with the sign of each effect."""
    text = await by_size_of(ModelRow, id, operations.graph, id, format)
    return Response(text, media_type=_GRAPH_TYPES.get(format, "application/json"))


@router.get("/{id}/elasticities", response_model=Elasticities, responses=_NEEDS_READY)
async def read_elasticities(id: Id) -> Response:
    """Total effects at current prices, with 90% intervals: own and linked pairs, unpaged."""
    stored = await run_in_threadpool(operations.stored_elasticities, id)
    return json_reply(stored or await by_size_of(ModelRow, id, operations.elasticities, id))


@router.get("/{id}/curve", response_model=Curve, responses=_NEEDS_READY)
async def read_curve(
    id: Id, product: Annotated[str, Query(openapi_examples={"demo": {"value": DEMO_PRODUCT}})]
) -> Response:
    """One product's units and profit over the prices seen, with 90% intervals."""
    return json_reply(await by_size_of(ModelRow, id, operations.curve, id, product))


@router.get("/{id}/backtest", response_model=Backtest, responses=_NEEDS_READY)
async def read_backtest(id: Id) -> Response:
    """Errors on periods that the model had not seen, beside a naive forecast's."""
    return json_reply(await by_size_of(ModelRow, id, operations.backtest, id))


@router.post(
    "/{id}/forecasts",
    response_model=Forecasts,
    responses=_NEEDS_READY,
    openapi_extra=bodies.described("ForecastRequest", EXAMPLE_FORECAST),
)
async def forecast_sales(id: Id, request: Request) -> Response:
    """What would sell at these prices and factors, with 90% intervals. Nothing is stored."""
    size = await run_in_threadpool(lifecycle.size_of, ModelRow, id)
    async with bodies.scratch_folder() as folder:
        body = await bodies.save_json(request, folder)
        return json_reply(await by_size(size + body.stat().st_size, operations.forecast, id, body))
