"""What a model of a simulated shop should find, and what any price list really earns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from pricerung.arrays import Floats
from pricerung.simulation.laws import SHAPES, Effect, Laws, shapes

VISITORS_NOISE = 0.08


@dataclass(frozen=True)
class Truth:
    """Arrays run over `products`. Totals cover all stores and the horizon, with no deals."""

    products: list[str]
    current_prices: Floats
    costs: Floats
    # Direct causes as (parent, child), named price:NAME, units:NAME or factor:NAME.
    edges: list[tuple[str, str]]
    log_link: bool
    # Expected units are `current_units + volume · lift`, or `current_units · exp(lift)` under
    # the log link, where `lift = effects @ shapes(prices / current_prices).ravel()`.
    current_units: Floats
    volume: Floats
    effects: sparse.csr_array

    def units(self, prices: ArrayLike) -> Floats:
        """Expected units at one price list, or at each row of several."""
        lift = price_lift(self.effects, np.asarray(prices) / self.current_prices)
        if self.log_link:
            return self.current_units * np.exp(lift)
        return self.current_units + self.volume * lift

    def profit(self, prices: ArrayLike) -> Floats:
        return ((np.asarray(prices) - self.costs) * self.units(prices)).sum(axis=-1)

    @property
    def elasticities(self) -> dict[tuple[str, str], float]:
        """(product, price of) -> the total elasticity at current prices, for linked pairs."""
        count = len(self.products)
        slopes = self.effects @ sparse.kron(sparse.eye_array(count), np.ones((len(SHAPES), 1)))
        scale = np.ones(count) if self.log_link else self.volume / self.current_units
        pairs = sparse.coo_array(slopes)
        return {
            (self.products[row], self.products[column]): float(slope * scale[row])
            for row, column, slope in zip(pairs.row, pairs.col, pairs.data, strict=True)
        }


def effect_matrix(effects: list[Effect], targets: int, products: int) -> sparse.csr_array:
    """Targets × (product, shape)."""
    rows = [effect.target for effect in effects]
    columns = [effect.source * len(SHAPES) + effect.shape for effect in effects]
    values = [effect.elasticity for effect in effects]
    return sparse.csr_array((values, (rows, columns)), shape=(targets, products * len(SHAPES)))


def price_lift(effects: sparse.csr_array, relative_prices: Floats) -> Floats:
    return (effects @ shapes(relative_prices).reshape(*relative_prices.shape[:-1], -1).T).T


def solve_truth(laws: Laws, future_factors: Floats, store_sizes: Floats) -> Truth:
    """Folds traffic and halos into effects of prices and factors alone."""
    count = len(laws.products)
    effects = effect_matrix(laws.sales_on_prices, count, count)
    on_factors = laws.sales_on_factors
    spread = np.zeros(count)
    if laws.traffic:
        followed = laws.traffic.followed[:, None]
        effects += sparse.csr_array(followed) @ effect_matrix(laws.traffic.drawn_by, 1, count)
        on_factors = on_factors + followed * laws.traffic.factors
        spread = laws.traffic.followed * VISITORS_NOISE
    passed_on = sparse.lil_array(sparse.eye_array(count))
    for halo in laws.halos:
        passed_on[halo.target, halo.source] = halo.share
    lift = future_factors @ (passed_on @ on_factors).T
    daily = np.exp(lift + spread**2 / 2) if laws.log_link else 1 + lift
    volume = laws.volume * store_sizes.sum()
    return Truth(
        products=laws.products,
        current_prices=laws.prices,
        costs=laws.costs,
        edges=_edges(laws),
        log_link=laws.log_link,
        current_units=volume * daily.sum(axis=0),
        volume=volume * len(future_factors),
        effects=sparse.csr_array(passed_on @ effects),
    )


def _edges(laws: Laws) -> list[tuple[str, str]]:
    price = [f"price:{product}" for product in laws.products]
    units = [f"units:{product}" for product in laws.products]
    factor = [f"factor:{name}" for name in laws.factors]
    edges = [(price[e.source], units[e.target]) for e in laws.sales_on_prices]
    edges += [(price[e.source], price[e.target]) for e in laws.prices_on_prices]
    edges += [(factor[f], units[p]) for p, f in np.argwhere(laws.sales_on_factors)]
    edges += [(factor[f], price[p]) for p, f in np.argwhere(laws.prices_on_factors)]
    edges += [(units[halo.source], units[halo.target]) for halo in laws.halos]
    if laws.traffic:
        edges += [(price[e.source], "factor:visitors") for e in laws.traffic.drawn_by]
        edges += [(factor[f], "factor:visitors") for f in np.flatnonzero(laws.traffic.factors)]
        edges += [("factor:visitors", child) for child in units]
    if laws.deal_lift is not None:
        edges += [("factor:promo", child) for child in price + units]
    if laws.leaks:
        edges += [(parent, "factor:baskets") for parent in units]
        edges += [(parent, "factor:shop_takings") for parent in price + units]
    return edges
