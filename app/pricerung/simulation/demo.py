"""A corner shop whose laws a reader can guess: rivals, companions, weather and weekends."""

import numpy as np

from pricerung.simulation.laws import Effect, Laws, Traffic

_FACTORS = ("temperature", "rainy", "weekend")
# Name: category, price, cost, units a day, own elasticity, effects of the three factors.
_SHELF = {
    "Whole Milk 1L": ("Breakfast", 1.49, 1.02, 210, -1.9, (0, 0, 0)),
    "Oat Drink 1L": ("Breakfast", 2.29, 1.25, 70, -2.9, (0, 0, 0)),
    "Granola 500g": ("Breakfast", 3.99, 2.55, 48, -2.0, (0, 0, 0)),
    "Corn Flakes 500g": ("Breakfast", 2.79, 1.45, 62, -2.7, (0, 0, 0)),
    "House Coffee 250g": ("Breakfast", 4.99, 3.10, 66, -2.4, (-0.10, 0.08, 0)),
    "Espresso 250g": ("Breakfast", 6.49, 4.20, 40, -1.9, (-0.08, 0, 0)),
    "Lager 4-pack": ("Drinks and snacks", 5.49, 3.30, 95, -3.0, (0.16, 0, 0.25)),
    "Pale Ale 4-pack": ("Drinks and snacks", 7.49, 4.90, 52, -2.1, (0.10, 0, 0.22)),
    "Cola 1.5L": ("Drinks and snacks", 1.99, 1.05, 150, -2.6, (0.18, -0.08, 0)),
    "Lemonade 1.5L": ("Drinks and snacks", 1.79, 1.12, 84, -2.2, (0.26, -0.12, 0)),
    "Sea Salt Crisps": ("Drinks and snacks", 2.19, 1.10, 120, -2.5, (0, 0, 0.18)),
    "Tortilla Chips": ("Drinks and snacks", 2.49, 1.60, 68, -2.0, (0, 0, 0.15)),
}
# The sales of the first answer to the price of the second.
_CROSS = (
    ("Oat Drink 1L", "Whole Milk 1L", 0.7),
    ("Granola 500g", "Corn Flakes 500g", 0.55),
    ("Corn Flakes 500g", "Granola 500g", 0.45),
    ("Corn Flakes 500g", "Whole Milk 1L", -0.5),
    ("House Coffee 250g", "Espresso 250g", 0.5),
    ("Espresso 250g", "House Coffee 250g", 0.6),
    ("Lager 4-pack", "Pale Ale 4-pack", 0.45),
    ("Pale Ale 4-pack", "Lager 4-pack", 0.6),
    ("Lemonade 1.5L", "Cola 1.5L", 0.7),
    ("Sea Salt Crisps", "Lager 4-pack", -0.5),
    ("Sea Salt Crisps", "Tortilla Chips", 0.4),
    ("Tortilla Chips", "Sea Salt Crisps", 0.55),
)


def demo_laws() -> Laws:
    products = list(_SHELF)
    categories, prices, costs, volume, own, factors = zip(*_SHELF.values(), strict=True)
    at = products.index
    return Laws(
        products=products,
        categories=list(categories),
        prices=np.array(prices),
        costs=np.array(costs),
        volume=np.array(volume, float),
        factors=_FACTORS,
        sales_on_prices=[Effect(index, index, value) for index, value in enumerate(own)]
        + [Effect(at(target), at(source), value) for target, source, value in _CROSS],
        sales_on_factors=np.array(factors, float),
        prices_on_prices=[],
        prices_on_factors=np.zeros((len(products), len(_FACTORS))),
        noise=0.06,
        log_link=True,
        traffic=Traffic(
            [Effect(0, at("Whole Milk 1L"), -0.2)],
            np.array([0, -0.12, 0.2]),
            np.full(len(products), 0.8),
        ),
        deal_lift=np.full(len(products), 0.15),
    )
