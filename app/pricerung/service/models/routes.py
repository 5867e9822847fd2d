from typing import Annotated, Any, Literal

from fastapi import Body, Query, Response
from starlette.concurrency import run_in_threadpool

from pricerung.demand.backtest import Backtest
from pricerung.demand.elasticities import Curve, Elasticities
from pricerung.demand.forecasts import Forecasts
from pricerung.demand.graph import DemandGraph
from pricerung.demand.model import DemandModel
from pricerung.demand.options import ForecastRequest
from pricerung.service import rows
from pricerung.service.jobs import lifecycle
from pricerung.service.models import operations
from pricerung.service.models.schemas import Model, ModelRequest
from pricerung.service.models.tables import ModelRow
from pricerung.service.problems import NotFound
from pricerung.service.rows import DEMO_ID, PAGE_SIZE, Name, Page
from pricerung.service.web.replies import problems
from pricerung.service.web.routing import (
    Claimed,
    Cursor,
    Filter,
    Id,
    Limit,
    Wait,
    after_wait,
    router_for,
)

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


@router.post("", status_code=202, responses=problems(404, 429))
async def fit_model(
    body: Annotated[ModelRequest, Body(examples=[{"dataset_id": DEMO_ID}])],
    claim: Claimed,
    wait: Wait = 0,
) -> Model:
    """Learn how sales answer to prices and factors, by MIC-A*FoBa, in the background."""
    id = await run_in_threadpool(claim.once, operations.create, body)
    return await after_wait(ModelRow, id, wait, operations.read)


@router.post("/import", status_code=201)
def import_model(
    body: Annotated[DemandModel, Body(examples=[EXAMPLE_DOCUMENT])],
    claim: Claimed,
    name: Annotated[Name | None, Query()] = None,
) -> Model:
    """Store equations of your own, or an exported model, ready to be optimized."""
    return operations.read(claim.once(operations.import_document, body, name))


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
    return Response(operations.document(id), media_type="application/json")


@router.get(
    "/{id}/graph",
    response_model=DemandGraph,
    responses=_NEEDS_READY | {200: {"content": {kind: {} for kind in _GRAPH_TYPES.values()}}},
)
def read_graph(id: Id, format: Literal["json", "dot", "graphml"] = "json") -> Any:
    """What causes what, with the sign of each effect."""
    graph = operations.load(id).graph()
    if format == "json":
        return graph
    text = graph.to_dot() if format == "dot" else graph.to_graphml()
    return Response(text, media_type=_GRAPH_TYPES[format])


@router.get("/{id}/elasticities", response_model=Elasticities, responses=_NEEDS_READY)
def read_elasticities(id: Id) -> Response:
    """Total effects at current prices, with 90% intervals: own and linked pairs, unpaged."""
    return Response(operations.elasticities(id), media_type="application/json")


@router.get("/{id}/curve", responses=_NEEDS_READY)
def read_curve(
    id: Id, product: Annotated[str, Query(openapi_examples={"demo": {"value": DEMO_PRODUCT}})]
) -> Curve:
    """One product's units and profit over the prices seen, with 90% intervals."""
    return operations.load(id).curve(product)


@router.get("/{id}/backtest", responses=_NEEDS_READY)
def read_backtest(id: Id) -> Backtest:
    """Errors on periods that the model had not seen, beside a naive forecast's."""
    backtest = operations.load(id).backtest
    if backtest is None:
        raise NotFound(f"The model {id} has no backtest: it was imported, or its data is short.")
    return backtest


@router.post("/{id}/forecasts", responses=_NEEDS_READY)
def forecast_sales(
    id: Id, body: Annotated[ForecastRequest, Body(examples=[EXAMPLE_FORECAST])]
) -> Forecasts:
    """What would sell at these prices and factors, with 90% intervals. Nothing is stored."""
    return operations.load(id).forecast(body.records)
