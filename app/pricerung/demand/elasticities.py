"""How strongly sales answer to each price: as one number, and as a curve."""

from collections.abc import Sequence

import numpy as np

from pricerung.arrays import Floats
from pricerung.demand.response import Response, price_shapes
from pricerung.demand.zones import check_size
from pricerung.options import Result

Z90 = 1.645
DRAWS = 200
CURVE_POINTS = 25


class Elasticity(Result):
    product: str
    price_of: str
    elasticity: float
    """The % change in the product's units for 1% on the price, by all paths, at current prices."""
    low: float
    """The 90% interval. It has no width for a model that came with no errors."""
    high: float
    measured: bool = True
    """False where the price never moved. The figure is then the category's, or 0 if none moved."""


class Elasticities(Result):
    items: list[Elasticity]
    """Each product's own, and those of the pairs that the graph links."""


class CurvePoint(Result):
    price: float
    units: float
    units_low: float
    units_high: float
    profit: float | None
    """The product's own gross profit. Null without a cost."""
    profit_low: float | None
    profit_high: float | None


class Curve(Result):
    """Totals over the default horizon with 90% intervals, the other prices as they are."""

    product: str
    current_price: float
    points: list[CurvePoint]


@np.errstate(all="ignore")
def elasticities(response: Response) -> Elasticities:
    prices = response.current_prices[response.price_of]
    slopes = np.stack([prices, np.ones_like(prices), -1 / prices], axis=1)

    def at_current_prices(response: Response) -> Floats:
        units = response.units(response.current_prices)
        scale = np.where(response.log_link, 1, np.where(units > 1e-9, units, np.inf))
        return np.einsum("ls,ls->l", response.coefficients, slopes) / scale[response.units_of]

    values, variance = at_current_prices(response), np.zeros(len(prices))
    if response.draw:
        rng = np.random.default_rng(0)
        for _ in range(DRAWS):
            variance += (at_current_prices(response.draw(rng)) - values) ** 2 / DRAWS
    check_size(values + np.sqrt(variance))
    names, widths = response.products, Z90 * np.sqrt(variance)
    linked = np.ones(len(values), bool) if response.in_graph is None else response.in_graph
    found = {(name, name): (0.0, 0.0, False) for name in names}
    for k in np.flatnonzero(linked | (response.units_of == response.price_of)):
        pair = (names[response.units_of[k]], names[response.price_of[k]])
        found[pair] = (values[k], widths[k], linked[k])
    return Elasticities(
        items=[
            Elasticity(
                product=product,
                price_of=price_of,
                elasticity=value,
                low=value - width,
                high=value + width,
                measured=is_edge or not response.draw,
            )
            for (product, price_of), (value, width, is_edge) in sorted(found.items())
        ]
    )


@np.errstate(all="ignore")
def curves(response: Response, products: Sequence[str]) -> list[Curve]:
    place = {name: i for i, name in enumerate(response.products)}
    at = [place[name] for name in products]
    now, low, high = (
        response.current_prices[at],
        response.lowest_seen[at],
        response.highest_seen[at],
    )
    ends = np.where(low > 0, low, 0.85 * now), np.where(high < np.inf, high, 1.15 * now)
    prices = np.linspace(*ends, CURVE_POINTS)
    change = price_shapes(prices) - price_shapes(now)
    own = response.units_of == response.price_of

    def units(response: Response) -> Floats:
        slopes = np.zeros((len(place), 3))
        slopes[response.units_of[own]] = response.coefficients[own]
        base, effect = (
            response.units(response.current_prices)[at],
            (change * slopes[at]).sum(axis=2),
        )
        linear = (base + effect).clip(min=0)
        return np.where(response.log_link[at], base * np.exp(effect.clip(max=50)), linear)

    rng = np.random.default_rng(0)
    draws = [response.draw(rng) for _ in range(DRAWS // 2)] if response.draw else [response]
    mean, band = units(response), np.quantile([units(d) for d in draws], [0.05, 0.95], axis=0)
    check_size(np.array([mean, *band]))
    margins = prices - response.costs[at]
    figures = np.stack([prices, mean, *band, margins * mean, *np.sort(margins * band, axis=0)]).T
    return [
        Curve(product=name, current_price=price, points=[_point(row) for row in rows])
        for name, price, rows in zip(products, now, figures, strict=True)
    ]


def _point(figures: Floats) -> CurvePoint:
    known = [None if np.isnan(figure) else figure for figure in figures]
    return CurvePoint.model_validate(dict(zip(CurvePoint.model_fields, known, strict=True)))
