"""Put the routes together as one application."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from pricerung.demand.options import ForecastRequest
from pricerung.service import health
from pricerung.service.datasets import routes as datasets
from pricerung.service.datasets.schemas import JsonUpload
from pricerung.service.keys import routes as keys
from pricerung.service.models import routes as models
from pricerung.service.optimizations import routes as optimizations
from pricerung.service.problems import Problem
from pricerung.service.schedules import routes as schedules
from pricerung.service.web.guard import Guard
from pricerung.service.web.replies import Replies, problem_reply
from pricerung.service.webhooks import routes as webhooks

DESCRIPTION = """
Sales history in, prices out, with a proof of how near the best they are.

1. Upload sales to `POST /v1/datasets`.
2. Fit a demand model with `POST /v1/models`.
3. Get prices from `POST /v1/optimizations`, then override, approve and export them.

Long work answers 202 at once; add `?wait=SECONDS` to hold the reply until it ends. Errors are
RFC 9457 problem documents. The examples use the simulated shop of `pricerung serve --demo`,
whose dataset, model, price list and schedule all have the id `demo`.
"""


def create_app() -> FastAPI:
    app = FastAPIOffline(
        title="pricerung",
        version=version("pricerung"),
        description=DESCRIPTION,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
    )
    for noun in (datasets, models, optimizations, schedules, webhooks, keys):
        app.include_router(noun.router, prefix="/v1")
    app.include_router(health.router)
    app.add_exception_handler(HTTPException, problem_reply)
    app.add_exception_handler(RequestValidationError, problem_reply)
    app.add_middleware(Guard)
    app.add_middleware(Replies)
    _describe_unseen_models(app)
    return app


def _describe_unseen_models(app: FastAPI) -> None:
    """Add the models that routes refer to by name only, and FastAPI therefore does not see."""
    generate = app.openapi

    def openapi() -> dict:
        document = generate()
        schemas = document["components"]["schemas"]
        for model in (Problem, JsonUpload, ForecastRequest):
            schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
            schemas |= schema.pop("$defs", {}) | {model.__name__: schema}
        return document

    app.openapi = openapi  # type: ignore[method-assign]
