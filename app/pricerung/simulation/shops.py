"""Shops with a known truth, for the demo, the tests and the benchmarks."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pricerung.arrays import Bools, Floats
from pricerung.simulation.catalogue import end_in_nine
from pricerung.simulation.demo import demo_laws
from pricerung.simulation.factors import draw_factors, standardised
from pricerung.simulation.laws import Laws, draw_laws, shapes
from pricerung.simulation.options import Noise, SimulateOptions
from pricerung.simulation.truth import (
    VISITORS_NOISE,
    Truth,
    effect_matrix,
    price_lift,
    solve_truth,
)

# The 16 settings of Wei, Feng and Liu (2018), section 4.1, as options of `simulate("wei")`.
WEI_SETTINGS: list[dict[str, Any]] = [
    {"noise": noise, "structure": structure, "days": days, "horizon": horizon}
    for noise, structure, days, horizon in product(
        ("exponential", "mixture"), ("simple", "complex"), (365, 1095), (7, 30)
    )
]

_PRICE_NOISE = 0.095  # with the factors and other prices, a spread of 10%
_PRICE_RANGE = (0.7, 1.3)
_DEAL_CUT = 0.2
_USUAL_VISITORS = 2000


@dataclass(frozen=True)
class Shop:
    name: str
    # A row a date, store and product. Its last day has the current prices and no deal.
    history: pl.DataFrame
    # The same table over the horizon, had the shop gone on setting prices as before.
    holdout: pl.DataFrame
    # The date and the outside factors of each day of the horizon.
    future: pl.DataFrame
    truth: Truth

    @property
    def horizon(self) -> dict[str, Any]:
        """The `horizon` option of `optimize` that matches `truth.profit`."""
        factors = self.future.drop("date").to_dict(as_series=False)
        return {"periods": self.future.height, "factors": factors}


def simulate(shop: str = "wei", **options: Any) -> Shop:
    """A shop's history and its truth. The options are those of `SimulateOptions`."""
    asked = SimulateOptions.parse({"shop": shop, **options})
    rng = np.random.default_rng(asked.seed)
    laws = demo_laws() if shop == "demo" else draw_laws(asked, rng)
    days = asked.day_count
    dates = np.datetime64(asked.start) + np.arange(days + asked.horizon)
    factors = draw_factors(dates, rng)
    factors["promotion"][days - 1] = 0
    outside = standardised(factors, laws.factors)
    sizes = rng.uniform(0.6, 1.4, asked.stores) if asked.stores > 1 else np.ones(1)

    prices, deals = _prices(laws, asked, outside, rng)
    # Each column broadcasts to days × stores × products.
    columns: dict[str, NDArray] = {
        "price": prices[:, None],
        "cost": laws.costs,
        **({} if laws.deal_lift is None else {"promo": deals[:, None].astype(np.int8)}),
        **{name: factors[name][:, None, None] for name in laws.factors},
        **_sales(laws, prices, deals, outside, sizes, asked.noise_law, rng),
    }
    table = _long_table(laws, dates, columns)
    rows = days * asked.stores * len(laws.products)
    return Shop(
        name=f"{shop.capitalize()} shop (simulated)",
        history=table[:rows],
        holdout=table[rows:],
        future=pl.DataFrame({"date": dates} | {n: factors[n] for n in laws.factors})[days:],
        truth=solve_truth(laws, outside[days:], sizes),
    )


def _noise(law: Noise, size: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Mean 0 and variance 1."""
    if law == "exponential":
        return rng.exponential(size=size) - 1
    if law == "mixture":
        return 0.9 * rng.choice([-1.0, 1.0], size) + rng.normal(0, np.sqrt(1 - 0.9**2), size)
    return rng.normal(size=size)


def _prices(
    laws: Laws, asked: SimulateOptions, outside: Floats, rng: np.random.Generator
) -> tuple[Floats, Bools]:
    """Shelf prices, and which are deals: days × products."""
    size = (len(outside), len(laws.products))
    today = asked.day_count - 1
    if asked.shop == "demo":
        # As in a real shop, a price stands for some weeks and a deal for one.
        weeks = np.arange(size[0]) // 7
        spells = (weeks[:, None] + np.arange(size[1])) // 3
        relative = np.take_along_axis(rng.uniform(0.85, 1.17, (size[0] + 4, size[1])), spells, 0)
        relative[spells == spells[today]] = 1
        deals = (rng.random(size) < 0.08)[weeks] & (weeks != weeks[today])[:, None]
        return end_in_nine(laws.prices * relative * (1 - _DEAL_CUT * deals)), deals
    relative = 1 + (outside - outside.mean(axis=0)) @ laws.prices_on_factors.T
    relative += _PRICE_NOISE * _noise(asked.noise_law, size, rng)
    for effect in laws.prices_on_prices:
        leader = relative[:, effect.source].clip(*_PRICE_RANGE)
        relative[:, effect.target] += effect.elasticity * shapes(leader)[:, effect.shape]
    deals = rng.random(size) < (0 if laws.deal_lift is None else 0.15)
    relative[today], deals[today] = 1, False
    return np.round(laws.prices * relative.clip(*_PRICE_RANGE) * (1 - _DEAL_CUT * deals), 2), deals


def _sales(
    laws: Laws,
    prices: Floats,
    deals: Bools,
    outside: Floats,
    sizes: Floats,
    noise: Noise,
    rng: np.random.Generator,
) -> dict[str, NDArray]:
    """Units, and the columns that come about with them."""
    days, count = prices.shape
    stores = sizes[:, None]
    link = np.exp if laws.log_link else lambda lift: np.maximum(1 + lift, 0)
    columns = {}

    lift = price_lift(effect_matrix(laws.sales_on_prices, count, count), prices / laws.prices)
    lift += outside @ laws.sales_on_factors.T
    if laws.deal_lift is not None:
        lift += deals * laws.deal_lift
    lift = lift[:, None] + laws.shock * rng.normal(size=(days, len(sizes), 1))
    if laws.traffic:
        drawn = price_lift(effect_matrix(laws.traffic.drawn_by, 1, count), prices / laws.prices)
        drawn += outside @ laws.traffic.factors[:, None]
        crowd = drawn[:, None] + VISITORS_NOISE * rng.normal(size=(days, len(sizes), 1))
        lift += crowd * laws.traffic.followed
        columns["visitors"] = np.rint(_USUAL_VISITORS * stores * link(crowd)).astype(np.int64)

    if laws.log_link:
        extra = rng.gamma(laws.noise**-2, laws.noise**2, lift.shape)
        units = rng.poisson(laws.volume * stores * link(lift) * extra)
    else:
        lift += laws.noise * _noise(noise, lift.shape, rng)
        for halo in laws.halos:
            lift[..., halo.target] += halo.share * lift[..., halo.source]
        units = np.rint(laws.volume * stores * link(lift)).astype(np.int64)
    if laws.leaks:
        columns["baskets"] = rng.binomial(units, 0.8)
        columns["shop_takings"] = (units * prices[:, None]).sum(axis=2, keepdims=True).round(2)
    return {"units": units, **columns}


def _long_table(laws: Laws, dates: NDArray, columns: dict[str, NDArray]) -> pl.DataFrame:
    shape = columns["units"].shape
    day, store, item = (index.ravel() for index in np.indices(shape, np.int32))
    table = {"date": pl.Series(dates).gather(day)}
    if shape[1] > 1:
        table["store"] = pl.Series([f"Store {n + 1}" for n in range(shape[1])]).gather(store)
    table["product"] = pl.Series(laws.products).gather(item)
    if len(set(laws.categories)) > 1:
        table["category"] = pl.Series(laws.categories).gather(item)
    for name in dict.fromkeys(["price", "units", *columns]):
        table[name] = pl.Series(np.broadcast_to(columns[name], shape).ravel())
    return pl.DataFrame(table)
