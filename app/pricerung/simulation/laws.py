"""The laws that a simulated shop obeys, and how each kind of shop draws them.

Every effect is relative: it adds to a product's lift, and expected units are
`volume · (1 + lift)`, or `volume · exp(lift)` under the log link.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pricerung.arrays import Floats
from pricerung.simulation.catalogue import draw_catalogue
from pricerung.simulation.factors import WEI_FACTORS
from pricerung.simulation.options import SimulateOptions

SHAPES = ("linear", "log", "inverse")
LOG = SHAPES.index("log")


def shapes(relative_prices: Floats) -> Floats:
    """p, ln p and 1/p on a new last axis, each with value 0 and slope 1 at the current price."""
    return np.stack([relative_prices - 1, np.log(relative_prices), 1 - 1 / relative_prices], -1)


class Effect(NamedTuple):
    """The price of product `source` moves `target`, with this elasticity at current prices."""

    target: int
    source: int
    elasticity: float
    shape: int = LOG


class Traffic(NamedTuple):
    drawn_by: list[Effect]  # the target of each is 0, the visitors
    factors: Floats
    followed: Floats  # each product's elasticity to visitors


class Halo(NamedTuple):
    """`target` gains `share` of the relative change in the sales of `source`."""

    target: int
    source: int
    share: float


@dataclass(frozen=True)
class Laws:
    products: list[str]
    categories: list[str]
    prices: Floats
    costs: Floats
    volume: Floats  # units a day in a store of usual size
    factors: tuple[str, ...]
    sales_on_prices: list[Effect]
    sales_on_factors: Floats  # products × factors
    prices_on_prices: list[Effect]  # sorted by target; a source comes before its target
    prices_on_factors: Floats
    noise: float = 0.12
    log_link: bool = False
    traffic: Traffic | None = None
    halos: list[Halo] = field(default_factory=list)
    shock: float = 0.0  # the size of an unseen daily shock to all sales
    deal_lift: Floats | None = None  # what a promotion adds beyond its price cut
    leaks: bool = False


def draw_laws(options: SimulateOptions, rng: np.random.Generator) -> Laws:
    count = options.product_count
    groups = np.array_split(np.arange(count), options.categories)
    plain = _plain_laws(groups, options.structure == "complex", rng)
    match options.shop:
        case "traffic":
            return replace(plain, traffic=_traffic(count, rng))
        case "shock":
            return replace(plain, shock=0.13)
        case "halo":
            targets = [int(product) for group in groups for product in group[1::3]]
            return replace(plain, halos=[Halo(t, t - 1, rng.uniform(0.4, 0.8)) for t in targets])
        case "leak":
            return replace(plain, leaks=True)
        case "counts":
            return replace(
                plain,
                log_link=True,
                noise=0.2,
                volume=rng.uniform(20, 40, count),
                sales_on_prices=[effect._replace(shape=LOG) for effect in plain.sales_on_prices],
                deal_lift=rng.uniform(0.1, 0.3, count),
            )
    return plain


def _plain_laws(groups: list[NDArray], prices_follow: bool, rng: np.random.Generator) -> Laws:
    products, categories, prices = draw_catalogue([len(group) for group in groups], rng)
    count = len(products)
    return Laws(
        products=products,
        categories=categories,
        prices=prices,
        costs=np.round(prices * (1 - rng.uniform(0.3, 0.5, count)), 2),
        volume=rng.uniform(100, 300, count),
        factors=WEI_FACTORS,
        sales_on_prices=[effect for group in groups for effect in _demand(group, rng)],
        sales_on_factors=_two_factors_each(count, 0.05, 0.10, rng),
        prices_on_prices=[e for group in groups if prices_follow for e in _following(group, rng)],
        prices_on_factors=_two_factors_each(count, 0.02, 0.05, rng),
    )


def _demand(group: NDArray, rng: np.random.Generator) -> list[Effect]:
    """An own effect and one to four cross effects a product, a fifth of them complements."""
    effects = []
    for place, product in enumerate(group.tolist()):
        effects.append(Effect(product, product, rng.uniform(-3.4, -1.8), _any_shape(rng)))
        links = min(int(rng.integers(1, 5)), len(group) - 1)
        others = rng.choice(len(group) - 1, links, replace=False)
        for other in group[others + (others >= place)].tolist():
            sign = -1 if rng.random() < 0.2 else 1
            effects.append(Effect(product, other, sign * rng.uniform(0.15, 0.6), _any_shape(rng)))
    return effects


def _following(group: NDArray, rng: np.random.Generator) -> list[Effect]:
    """Each price but the first follows one or two earlier prices of its category."""
    return [
        Effect(int(group[place]), int(group[leader]), rng.uniform(0.2, 0.45), _any_shape(rng))
        for place in range(1, len(group))
        for leader in rng.choice(place, min(int(rng.integers(1, 3)), place), replace=False)
    ]


def _traffic(count: int, rng: np.random.Generator) -> Traffic:
    leaders = rng.choice(count, min(4, count), replace=False).tolist()
    return Traffic(
        [Effect(0, leader, rng.uniform(-0.4, -0.3), _any_shape(rng)) for leader in leaders],
        _two_factors_each(1, 0.05, 0.10, rng)[0],
        rng.uniform(0.5, 1.0, count),
    )


def _two_factors_each(count: int, low: float, high: float, rng: np.random.Generator) -> Floats:
    effects = np.zeros((count, len(WEI_FACTORS)))
    effects[:, :2] = rng.uniform(low, high, (count, 2)) * rng.choice([-1, 1], (count, 2))
    return rng.permuted(effects, axis=1)


def _any_shape(rng: np.random.Generator) -> int:
    return int(rng.integers(len(SHAPES)))
