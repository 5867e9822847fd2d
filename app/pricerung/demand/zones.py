"""A model's response to prices over one horizon in one set of stores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pricerung.arrays import Floats, Ints
from pricerung.demand.document import RIVALS, Document, Equation, Product, Shelf
from pricerung.demand.options import FactorPath, Horizon
from pricerung.demand.reduced_form import ReducedForm
from pricerung.demand.response import Response, price_shapes
from pricerung.demand.scenario import (
    UNDATED,
    Scenario,
    Values,
    as_values,
    categorical_by_name,
    rival_promotions,
)
from pricerung.errors import InputError

MAX_LOG_UNITS = 70.0


def check_size(figures: np.ndarray) -> None:
    """Refuse the overflow that an imported model's equations can come to."""
    if not (abs(figures) < 1e100).all():
        raise InputError(
            "The model gives impossibly large figures.", "Check its links, coefficients and errors."
        )


def horizon_ticks(model: Document, horizon: Horizon) -> Ints:
    timeline = model.timeline
    if timeline is None:
        return np.arange(1, 1 + (horizon.periods or 1))
    after = timeline.shift(timeline.tick(timeline.last), 1)
    start = after if horizon.start is None else timeline.tick(horizon.start)
    return timeline.shift(start, np.arange(horizon.periods or timeline.four_weeks))


def zone_shelf(shelves: Sequence[Shelf]) -> Shelf:
    """The sales-weighted median price, and the sales-weighted mean cost."""
    if len(shelves) == 1:
        return shelves[0]
    shelves = sorted(shelves, key=lambda shelf: shelf.price)
    weights = np.array([shelf.units for shelf in shelves]) + 1e-9
    middle = shelves[np.searchsorted(weights.cumsum(), weights.sum() / 2)]
    costs = np.array([shelf.cost for shelf in shelves], dtype=float)
    known = ~np.isnan(costs)
    cost = round(np.average(costs[known], weights=weights[known]), 8) if known.any() else None
    return Shelf(price=middle.price, cost=cost)


def shelves_in(product: Product, stores: Sequence[str]) -> dict[int, Shelf]:
    """The product's shelf in those of the stores that list it, by the store's place."""
    if not product.stores:
        return dict.fromkeys(range(len(stores)), Shelf(price=product.price, cost=product.cost))
    return {i: product.stores[s] for i, s in enumerate(stores) if s in product.stores}


def check_stores(model: Document, stores: Sequence[str]) -> None:
    for store in sorted(set(stores) - set(model.stores)):
        known = ", ".join(model.stores[:10])
        raise InputError(f"The model has no store {store!r}.", f"Its stores include: {known}.")


def horizon_factors(model: Document, horizon: Horizon) -> dict[tuple[str, str | None], Values]:
    """The factors that the horizon gives, checked, with a value a period."""
    if not horizon.factors:
        return {}
    known, periods = categorical_by_name(model), len(horizon_ticks(model, horizon))
    products = {product.product for product in model.products}
    given = {}
    for name, value in horizon.factors.items():
        paths: list[tuple[str | None, FactorPath]] = (
            list(value.items()) if isinstance(value, dict) else [(None, value)]
        )
        for product, path in paths:
            if product is not None and product not in products:
                raise InputError(f"The factor {name!r} names the unknown product {product!r}.")
            if isinstance(path, list) and len(path) != periods:
                raise InputError(
                    f"The factor {name!r} has {len(path)} values for {periods} periods.",
                    "Give one value, or one a period, or set the horizon's periods.",
                )
            values = path if isinstance(path, list) else [path] * periods
            given[name, product] = as_values(name, values, known)
    return given


def zone_response(
    model: Document, horizon: Horizon, stores: Sequence[str], only: set[str] | None = None
) -> Response:
    """Of the products that these stores list, or of `only` some, the other prices standing."""
    check_stores(model, stores)
    listed = [p for p in model.products if p.listed and (only is None or p.product in only)]
    sold = [(product, found) for product in listed if (found := shelves_in(product, stores))]
    if not sold:
        raise InputError("No product is listed in these stores.", "Choose other stores.")
    products, shelves = zip(*sold, strict=True)
    zone = [zone_shelf(list(found.values())) for found in shelves]
    prices = {product.product: product.price for product in model.products}
    prices |= {product.product: shelf.price for product, shelf in zip(products, zone, strict=True)}

    ticks = horizon_ticks(model, horizon)
    given = {key: np.tile(v, len(stores)) for key, v in horizon_factors(model, horizon).items()}
    if (RIVALS, None) not in given:
        given = rival_promotions(model, given, prices) | given
    store_of = np.repeat(np.arange(len(stores)), len(ticks))
    scenario = Scenario(
        model, np.tile(ticks, len(stores)), list(stores), store_of, prices.__getitem__, given
    )
    needed = model.in_causal_order(only)
    by_target = {equation.target: equation for equation in needed}
    equations = [by_target[f"units:{product.product}"] for product in products]
    log_link = np.array([equation.link == "log" for equation in equations])
    total, rows = np.empty(len(sold)), np.empty(len(sold))
    slopes: dict[str, float] = {}
    with np.errstate(all="ignore"):
        etas = scenario.solve(needed)
        for k, places in enumerate(shelves):
            eta = etas[equations[k].target].reshape(len(stores), -1)[list(places)]
            if log_link[k] and (ceiling := equations[k].ceiling):
                eta = eta.clip(max=np.log(ceiling))
            total[k] = np.logaddexp.reduce(eta, axis=None) if log_link[k] else eta.sum()
            rows[k] = 1 if log_link[k] else eta.size
            if by_store := equations[k].store_slopes:
                # Exact under the identity link, and to first order under the log link.
                shares = np.exp(eta - total[k]).sum(axis=1) if log_link[k] else 1 / len(eta)
                own = np.array([by_store.get(stores[place], 0) for place in places])
                slopes[equations[k].target] = float(np.nansum(shares * own))
    sound = np.where(log_link, total, np.log1p(abs(total))) < MAX_LOG_UNITS
    for k in np.flatnonzero(~sound).tolist():
        raise InputError(
            f"The model gives {products[k].product!r} impossibly large sales at current prices.",
            "Check its equation's link and coefficients.",
        )

    place = {product.product: k for k, product in enumerate(products)}
    tied = [[place[name] for name in group if name in place] for group in model.tied]
    form = ReducedForm(list(place), needed, slopes)
    bare = Response(
        products=list(place),
        categories=[product.category for product in products],
        log_link=log_link,
        level=total,
        units_of=form.units_of,
        price_of=form.price_of,
        coefficients=np.zeros((len(form.units_of), 3)),
        in_graph=form.in_graph,
        current_prices=np.array([shelf.price for shelf in zone]),
        costs=np.array([shelf.cost for shelf in zone], dtype=float),
        lowest_seen=np.array([product.lowest_seen or 0.0 for product in products]),
        highest_seen=np.array([product.highest_seen or np.inf for product in products]),
        held={k: p.held for k, p in enumerate(products) if p.held},
        optimism_share=model.optimism_share,
        tied=[group for group in tied if len(group) > 1],
        cautious={
            k: (p.cautious.max_change, p.cautious.reason)
            for k, p in enumerate(products)
            if p.cautious
        },
    )
    return _with_effects(bare, form, rows, equations)


def _with_effects(
    bare: Response, form: ReducedForm, rows: Floats, equations: list[Equation]
) -> Response:
    """Adds the price effects and their draws, leaving units at current prices as they are."""
    units_of, count = bare.units_of, len(equations)
    shapes = price_shapes(bare.current_prices)[bare.price_of]
    level_errors, fit_errors = np.array([(e.level_error, e.fit_error) for e in equations]).T

    @np.errstate(all="ignore")
    def response(rng: np.random.Generator | None = None) -> Response:
        level, scale, drawn = bare.level, rows, form.coefficients(rng)
        if rng is not None:
            # Levels miss together (a good or a bad month), so one draw moves them all.
            shift = level_errors * rng.standard_normal() - level_errors**2 / 2
            scale = rows * np.where(bare.log_link, 1, np.exp(shift))
            # A product's own miss leaves its slopes as they are.
            shift += fit_errors * rng.standard_normal(count) - fit_errors**2 / 2
            level = np.where(bare.log_link, level + shift, level * np.exp(shift))
        coefficients = drawn * scale[units_of, None]
        effects = np.bincount(units_of, np.einsum("ls,ls->l", coefficients, shapes), count)
        check_size(effects)
        return replace(bare, level=level - effects, coefficients=coefficients)

    return replace(response(), draw=response if form.uncertain else None)


def horizon_dates(model: Document, horizon: Horizon) -> list:
    if model.timeline is None and horizon.start is not None:
        return [horizon.start]
    return [(model.timeline or UNDATED).when(tick) for tick in horizon_ticks(model, horizon)]
