"""How sales answer to prices over one horizon in one zone: all that the optimizer needs."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pricerung.arrays import Bools, Floats, Ints

SHAPES = ("linear", "log", "inverse")


def price_shapes(prices: Floats) -> Floats:
    """p, ln p and 1/p along a new last axis, in the order of `SHAPES`."""
    return np.stack([prices, np.log(prices), 1 / prices], axis=-1)


@dataclass(frozen=True)
class Response:
    """The reduced form of a demand model, summed over the periods and stores.

    Link k adds `coefficients[k] · price_shapes(p[price_of[k]])` to η of product `units_of[k]`,
    and η starts at `level`. Units are exp(η) where `log_link`, else η. Effects that pass through
    traffic or other sales are already folded in, and each (units_of, price_of) pair stands once.
    """

    products: list[str]
    categories: list[str | None]
    log_link: Bools
    level: Floats
    units_of: Ints
    price_of: Ints
    coefficients: Floats

    current_prices: Floats
    costs: Floats  # NaN where unknown
    # The range of regular prices; 0 and infinity for a model that came without one.
    lowest_seen: Floats
    highest_seen: Floats

    # By link: False where it is no path of the graph, only the remainder. None if all are paths.
    in_graph: Bools | None = None
    # Product index -> why the evidence does not allow its price to move.
    held: dict[int, str] = field(default_factory=dict)
    # Groups whose prices always moved together: the data says nothing of pulling them apart.
    tied: list[list[int]] = field(default_factory=list)
    # Product index -> a tighter cap on its relative change, and why, where the model is weak.
    cautious: dict[int, tuple[float, str]] = field(default_factory=dict)
    # One plausible response given the sampling error, with the same links. None if unknown.
    draw: Callable[[np.random.Generator], "Response"] | None = None
    # How much is left of the optimism that `draw` implies, once shrinkage has taken its part.
    optimism_share: float = 1.0

    def units(self, prices: Floats) -> Floats:
        shapes = price_shapes(prices).take(self.price_of, axis=0)
        effects = np.einsum("ls,ls->l", self.coefficients, shapes)
        eta = self.level + np.bincount(self.units_of, effects, len(self.products))
        return np.exp(eta, where=self.log_link, out=eta)
