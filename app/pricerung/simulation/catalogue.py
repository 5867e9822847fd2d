"""Plausible names and prices for any number of products. The brands are invented."""

import numpy as np

from pricerung.arrays import Floats

_BRANDS = (
    "Alder",
    "Brookfield",
    "Copperhill",
    "Dunmore",
    "Eastwick",
    "Fernlea",
    "Greyfen",
    "Harlow",
)
# Category -> its usual price and its kinds.
_AISLES = {
    "Beer": (3.4, ("Lager", "Pale Ale", "Stout", "Pilsner", "Wheat Beer")),
    "Coffee": (6.5, ("Espresso", "House Blend", "Decaf", "Dark Roast", "Instant Coffee")),
    "Dairy": (2.4, ("Whole Milk", "Butter", "Yogurt", "Cheddar", "Cream")),
    "Bakery": (2.9, ("Sourdough", "Rye Loaf", "Bagels", "Brioche", "Baguette")),
    "Juice": (3.1, ("Orange Juice", "Apple Juice", "Lemonade", "Smoothie", "Iced Tea")),
    "Snacks": (2.2, ("Crisps", "Pretzels", "Popcorn", "Almonds", "Crackers")),
    "Cereal": (3.9, ("Granola", "Oats", "Muesli", "Corn Flakes", "Bran")),
    "Laundry": (7.9, ("Powder", "Liquid", "Softener", "Pods", "Stain Remover")),
}


def draw_catalogue(
    sizes: list[int], rng: np.random.Generator
) -> tuple[list[str], list[str], Floats]:
    """The names, categories and prices of categories with that many products each."""
    names, categories, usual = [], [], []
    made = dict.fromkeys(_AISLES, 0)
    for number, size in enumerate(sizes):
        lap, place = divmod(number, len(_AISLES))
        aisle = list(_AISLES)[place]
        price, kinds = _AISLES[aisle]
        names += [_name(kinds, made[aisle] + index) for index in range(size)]
        categories += [f"{aisle} {lap + 1}" if lap else aisle] * size
        usual += [price] * size
        made[aisle] += size
    return names, categories, end_in_nine(np.array(usual) * rng.uniform(0.7, 1.5, len(usual)))


def end_in_nine(prices: Floats) -> Floats:
    return np.round(np.round(prices, 1) - 0.01, 2)


def _name(kinds: tuple[str, ...], index: int) -> str:
    line, place = divmod(index, len(_BRANDS) * len(kinds))
    brand, kind = divmod(place, len(kinds))
    name = f"{_BRANDS[brand]} {kinds[kind]}"
    return f"{name} No. {line + 1}" if line else name
