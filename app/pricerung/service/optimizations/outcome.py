"""Forecast against actual for an approved list, once later sales have arrived."""

from datetime import date
from typing import Any

import numpy as np
import polars as pl

from pricerung.demand.model import DemandModel
from pricerung.demand.options import Horizon
from pricerung.pricing.options import OptimizeOptions, Zone
from pricerung.pricing.price_list import PriceLine
from pricerung.service.datasets import operations as datasets
from pricerung.service.models import operations as models
from pricerung.service.optimizations import operations
from pricerung.service.optimizations.schemas import Outcome, OutcomeLine
from pricerung.service.problems import Conflict

_TOTALS = [
    f"{side}_{measure}"
    for side in ("expected", "actual")
    for measure in ("units", "revenue", "profit")
]


def outcome(id: str) -> Outcome:
    optimization = operations.read(id)
    if not optimization.decision or optimization.decision.status != "approved":
        raise Conflict(f"The price list {id} has not been approved.", "Approve it first.")
    dataset_id = models.read(optimization.model_id).dataset_id
    if dataset_id is None:
        raise Conflict("The list's model was imported, so it has no sales to compare with.")
    model, options = models.load(optimization.model_id), OptimizeOptions.parse(optimization.options)
    version = datasets.summarize(dataset_id).version
    table = datasets.load(dataset_id, version).table
    planned, sold_on = model.horizon_dates(options.horizon), set(table["date"].unique())
    # Only an unbroken start of the horizon can be forecast again as a horizon of its own.
    reached = max((n + 1 for n, when in enumerate(planned) if when in sold_on), default=0)
    if not reached:
        raise Conflict(
            f"The dataset has no sales from {planned[0]} to {planned[-1]} yet.",
            f"Add them with POST /v1/datasets/{dataset_id}/records.",
        )
    dates, horizon = planned[:reached], _first_periods(options.horizon, reached)
    zones = {n: z.stores if isinstance(z, Zone) else z for n, z in options.zones.items()}
    lines = []
    for zone, stores in (zones or {"all": model.stores}).items():
        listed = [line for line in optimization.prices if line.zone == zone]
        lines += _compare(listed, _expected(model, horizon, stores, listed), table, dates, stores)
    totals: dict[str, Any] = {name: _total(lines, name) for name in _TOTALS}
    missed = sum(abs(line.expected_units - line.actual_units) for line in lines)
    return Outcome(
        dataset_version=version,
        start=dates[0],
        end=dates[-1],
        periods=reached,
        complete=reached == len(planned),
        wape=missed / totals["actual_units"] if totals["actual_units"] > 0 else None,
        lines=lines,
        **totals,
    )


def _first_periods(horizon: Horizon, count: int) -> Horizon:
    def cut(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cut(inner) for key, inner in value.items()}
        return value[:count] if isinstance(value, list) else value

    return Horizon(start=horizon.start, periods=count, factors=cut(horizon.factors))


def _expected(
    model: DemandModel, horizon: Horizon, stores: list[str], lines: list[PriceLine]
) -> dict[str, float]:
    response = model.response(horizon, stores)
    approved = {line.product: line.price for line in lines}
    current = zip(response.products, response.current_prices, strict=True)
    units = response.units(np.array([approved.get(name, price) for name, price in current]))
    return dict(zip(response.products, units.clip(min=0).tolist(), strict=True))


def _compare(
    lines: list[PriceLine],
    expected: dict[str, float],
    table: pl.DataFrame,
    dates: list[date | int],
    stores: list[str],
) -> list[OutcomeLine]:
    sold = (
        table.filter(pl.col("date").is_in(dates), pl.col("store").is_in(stores))
        .group_by("product")
        .agg(pl.col("units").sum(), revenue=(pl.col("units") * pl.col("price")).sum())
    )
    actual = {product: (units, revenue) for product, units, revenue in sold.iter_rows()}
    compared = []
    for line in lines:
        forecast, (units, revenue) = expected[line.product], actual.get(line.product, (0, 0))
        compared.append(
            OutcomeLine(
                product=line.product,
                zone=line.zone,
                price=line.price,
                price_charged=revenue / units if units > 0 else None,
                expected_units=forecast,
                actual_units=units,
                expected_revenue=forecast * line.price,
                actual_revenue=revenue,
                expected_profit=None if line.cost is None else forecast * (line.price - line.cost),
                actual_profit=None if line.cost is None else revenue - units * line.cost,
            )
        )
    return compared


def _total(lines: list[OutcomeLine], name: str) -> float | None:
    values = [getattr(line, name) for line in lines]
    return None if None in values else sum(values)
