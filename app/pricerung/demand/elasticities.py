"""How strongly sales answer to each price: as one number, and as a curve."""

import numpy as np

from pricerung.demand.document import Document
from pricerung.demand.reduced_form import ReducedForm
from pricerung.demand.response import Floats, Response, price_shapes
from pricerung.errors import InputError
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


def elasticities(model: Document, response: Response) -> Elasticities:
    prices = response.current_prices[response.price_of]
    slopes = np.stack([prices, np.ones_like(prices), -1 / prices], axis=1)

    def at_current_prices(response: Response) -> Floats:
        units = response.units(response.current_prices)
        scale = np.where(response.log_link, 1, np.where(units > 1e-9, units, np.inf))
        return (response.coefficients * slopes).sum(axis=1) / scale[response.units_of]

    values, variance = at_current_prices(response), np.zeros(len(prices))
    if response.draw:
        rng = np.random.default_rng(0)
        for _ in range(DRAWS):
            variance += (at_current_prices(response.draw(rng)) - values) ** 2 / DRAWS
    form, names = ReducedForm(model), [product.product for product in model.products]
    pairs = zip(form.units_of[form.in_graph], form.price_of[form.in_graph], strict=True)
    linked = {(names[i], names[j]) for i, j in pairs}
    found = {(name, name): (0.0, 0.0) for name in response.products}
    for i, j, value, width in zip(
        response.units_of, response.price_of, values, Z90 * np.sqrt(variance), strict=True
    ):
        pair = (response.products[i], response.products[j])
        if i == j or pair in linked:
            found[pair] = (value, width)
    return Elasticities(
        items=[
            Elasticity(product=a, price_of=b, elasticity=value, low=value - w, high=value + w)
            for (a, b), (value, w) in sorted(found.items())
        ]
    )


def curve(response: Response, product: str) -> Curve:
    if product not in response.products:
        raise InputError(f"The model has no listed product {product!r}.")
    i = response.products.index(product)
    now, low, high = response.current_prices[i], response.lowest_seen[i], response.highest_seen[i]
    prices = np.linspace(low or 0.85 * now, high if high < np.inf else 1.15 * now, CURVE_POINTS)
    change = price_shapes(prices) - price_shapes(np.array(now))
    own = (response.units_of == i) & (response.price_of == i)

    def units(response: Response) -> Floats:
        base = response.units(response.current_prices)[i]
        effect = change @ response.coefficients[own].sum(axis=0)
        if response.log_link[i]:
            return base * np.exp(effect.clip(max=50))
        return (base + effect).clip(min=0)

    rng = np.random.default_rng(0)
    draws = [response.draw(rng) for _ in range(DRAWS // 2)] if response.draw else [response]
    mean, band = units(response), np.quantile([units(d) for d in draws], [0.05, 0.95], axis=0)
    points = []
    for price, middle, ends in zip(prices, mean, band.T, strict=True):
        margin = price - response.costs[i]
        profits = [None] * 3 if np.isnan(margin) else [margin * middle, *sorted(margin * ends)]
        figures = [price, middle, *ends, *profits]
        points.append(CurvePoint(**dict(zip(CurvePoint.model_fields, figures, strict=True))))
    return Curve(product=product, current_price=now, points=points)
