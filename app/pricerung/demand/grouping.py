"""Which products are modelled together."""

from dataclasses import dataclass, field

import numpy as np

from pricerung.demand.options import FitOptions
from pricerung.demand.screening import Screen
from pricerung.sales.history import Sales

# Small categories share a fit up to this size: together they show the shop's shocks and traffic.
PACKED_GROUP = 60
# A larger category is cut, since the work of one fit grows as the fourth power of its products.
LARGEST_GROUP = 160
JOINED_GROUP = 80  # past this a piece of it takes in only stragglers
STRAGGLERS = 8
MOST_GUESTS = 40


@dataclass(frozen=True)
class Group:
    members: list[str]
    # Products of other groups whose prices move the members' sales.
    guests: list[str] = field(default_factory=list)


def group_products(sales: Sales, options: FitOptions) -> list[Group]:
    if sales.products.height <= PACKED_GROUP:
        return [Group(sales.products["product"].to_list())]
    screen = Screen(sales, options.country)
    place = {name: i for i, name in enumerate(screen.products)}
    categories = sales.products.sort("category", "product").group_by(
        "category", maintain_order=True
    )
    groups: list[list[int]] = []
    for _, category in categories:
        members = [place[name] for name in category["product"]]
        groups += [members] if len(members) <= LARGEST_GROUP else _cut(members, screen)
    group_of = {member: group for group in groups for member in group}
    for edge in options.required:
        ends = [node.partition(":") for node in edge]
        if all(kind != "factor" for kind, _, _ in ends):
            _join(group_of, *(place[name] for _, _, name in ends))
    names = np.array(screen.products, object)
    found = [
        Group(names[group].tolist(), names[screen.movers(np.array(group))[:MOST_GUESTS]].tolist())
        for group in _packed([group for group in groups if group], screen)
    ]
    # Categories that are this entangled hide fainter ties too, and one fit costs little more.
    if len(names) <= min(LARGEST_GROUP, 3 * sum(len(group.guests) for group in found)):
        return [Group(screen.products)]
    return found


def _cut(members: list[int], screen: Screen) -> list[list[int]]:
    """Join the pairs with the clearest cross effects first, as long as the pieces stay small."""
    pieces = [[member] for member in members]
    piece_of = dict(zip(members, pieces, strict=True))
    for a, b in screen.links(np.array(members)):
        sizes = len(piece_of[a]), len(piece_of[b])
        if sum(sizes) <= JOINED_GROUP * (1.4 if min(sizes) <= STRAGGLERS else 1):
            _join(piece_of, a, b)
    return [piece for piece in pieces if piece]


def _join(group_of: dict[int, list[int]], a: int, b: int) -> None:
    """Move all of b's group into a's, leaving it empty."""
    first, second = group_of[a], group_of[b]
    if first is not second:
        group_of |= dict.fromkeys(second, first)
        first += second
        second.clear()


def _packed(groups: list[list[int]], screen: Screen) -> list[list[int]]:
    """Those in which no price moved go last, and so together: they need no backtest."""
    packed: list[list[int]] = [[]]
    for group in sorted(groups, key=lambda group: (not screen.moved[group].any(), -len(group))):
        if packed[-1] and len(packed[-1]) + len(group) > PACKED_GROUP:
            packed.append([])
        packed[-1] += group
    return packed
