"""Forecast against actual for an approved list, once later sales have arrived."""

from typing import Any

import numpy as np
import polars as pl

from pricerung.demand.model import DemandModel
from pricerung.demand.options import Horizon
from pricerung.pricing.checks import zones_of
from pricerung.pricing.options import OptimizeOptions
from pricerung.pricing.price_list import PriceLine
from pricerung.service.datasets import operations as datasets
from pricerung.service.models import operations as models
from pricerung.service.optimizations import operations
from pricerung.service.optimizations.schemas import ExpectedAndActual, Outcome, OutcomeLine
from pricerung.service.problems import Conflict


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
    planned = model.horizon_dates(options.horizon)
    zones = zones_of(model, options)
    stores = [store for zone in zones.values() for store in zone.stores]
    sold = table.filter(pl.col("date").is_in(planned), pl.col("store").is_in(stores))
    if sold.is_empty():
        raise Conflict(
            f"The dataset has no sales from {planned[0]} to {planned[-1]} yet.",
            f"Add them with POST /v1/datasets/{dataset_id}/records.",
        )
    lines = []
    for name, zone in zones.items():
        listed = [line for line in optimization.prices if line.zone == name]
        in_zone = sold.filter(pl.col("store").is_in(zone.stores))
        if not in_zone.is_empty():
            lines += _compare(listed, _expected(model, options.horizon, listed, in_zone), in_zone)
    dates, store_periods = sold["date"].unique().sort(), sold.n_unique(["date", "store"])
    totals: dict[str, Any] = {name: _total(lines, name) for name in ExpectedAndActual.model_fields}
    missed = sum(abs(line.expected_units - line.actual_units) for line in lines)
    return Outcome(
        dataset_version=version,
        start=dates[0],
        end=dates[-1],
        periods=len(dates),
        complete=store_periods == len(planned) * len(stores),
        wape=missed / totals["actual_units"] if totals["actual_units"] > 0 else None,
        lines=lines,
        **totals,
    )


def _expected(
    model: DemandModel, horizon: Horizon, lines: list[PriceLine], sold: pl.DataFrame
) -> dict[str, float]:
    """Units at the approved prices, in just those periods and stores that have reported."""
    approved, planned = {line.product: line.price for line in lines}, model.horizon_dates(horizon)
    expected = dict.fromkeys(approved, 0.0)
    for when, stores in sold.group_by("date").agg(pl.col("store").unique()).sort("date").rows():
        factors = _in_period(horizon.factors, planned.index(when))
        response = model.response(Horizon(start=when, periods=1, factors=factors), sorted(stores))
        current = zip(response.products, response.current_prices, strict=True)
        units = response.units(np.array([approved.get(name, price) for name, price in current]))
        for product, amount in zip(response.products, units.clip(min=0).tolist(), strict=True):
            expected[product] = expected.get(product, 0) + amount
    return expected


def _in_period(value: Any, period: int) -> Any:
    if isinstance(value, dict):
        return {key: _in_period(inner, period) for key, inner in value.items()}
    return value[period] if isinstance(value, list) else value


def _compare(
    lines: list[PriceLine], expected: dict[str, float], sold: pl.DataFrame
) -> list[OutcomeLine]:
    takings = (pl.col("units") * pl.col("price")).sum()
    sold = sold.group_by("product").agg(pl.col("units").sum(), revenue=takings)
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
