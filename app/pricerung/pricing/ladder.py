"""Each product's ladder: the few prices among which the optimizer chooses.

A generated ladder has the current price, rungs spread over the range that the evidence covers, and
the prices that rules need: at a floor or ceiling, or level with the rest of a family.
"""

import numpy as np

from pricerung.demand.response import Floats, Indices
from pricerung.errors import TooLarge
from pricerung.pricing.grid import Grid, is_whole
from pricerung.pricing.limits import Limits
from pricerung.pricing.options import LadderOptions
from pricerung.pricing.shelf import Shelf

MAX_LADDER = 250
# A gap narrower than this share of the price can fall between two rungs of the spread.
NARROW_GAP = 0.05


class Ladders:
    def __init__(self, shelf: Shelf, options: LadderOptions) -> None:
        self.shelf, self.options = shelf, options
        self.grid = grid = Grid(shelf.unit, options)
        current, least = shelf.current, max(options.min_change, 1e-9)
        # A new price is numbered from lowest to below, or from above to highest.
        self.lowest = grid.at_least(current * (1 - options.cut))
        self.below = grid.at_most(current * (1 - least))
        self.above = grid.at_least(current * (1 + least))
        self.highest = grid.at_most(current * (1 + options.rise))
        self.rungs: list[set[float]] = [{price} for price in current.tolist()]
        self.given = np.zeros(len(current), bool)
        for i in shelf.find(options.prices):
            self.rungs[i], self.given[i] = set(options.prices[shelf.response.products[i]]), True
        self._add(np.arange(len(current)), self._spread())

    def add_exact(self, product: int, price: float) -> None:
        """A price that a person set: no limit on moves applies to it."""
        self.rungs[product].add(price)

    def add_edges(self, limits: Limits) -> None:
        """The printable prices nearest inside each band, and the matches that gaps need."""
        bands = limits.bands
        self._add_within(bands.product, bands.low[:, None], bands.high[:, None])
        # To match one price exactly, as a competitor's, comes before endings and the least change.
        for i, price in bands[(bands.low == bands.high)][["product", "low"]].tolist():
            change = price / self.shelf.current[i] - 1
            in_range = -self.options.cut <= change <= self.options.rise
            if in_range and abs(change) > 1e-9 and is_whole(price, self.shelf.unit):
                self.rungs[i] |= set() if self.given[i] else {float(self.grid.exact(price))}

        current = self.shelf.current
        low, high = (end[:, 0] for end in limits.gap_range(current[:, None]))
        own = current[limits.gaps.product]
        narrow = high - low < NARROW_GAP * own
        broken = (own < low) | (own > high)
        for gap in limits.gaps[narrow | broken].tolist():
            self._match(*gap[1:])

    def table(self) -> tuple[Floats, Indices]:
        """[product, rung] in rising order, padded with each ladder's top; and the sizes."""
        sizes = np.array([len(rungs) for rungs in self.rungs])
        if (width := sizes.max()) > MAX_LADDER:
            raise TooLarge(
                f"The rules give {self.shelf.response.products[sizes.argmax()]} a ladder of "
                f"{width} prices; the limit is {MAX_LADDER}.",
                "Lower `ladder.rungs`, or give its ladder in `ladder.prices`.",
            )
        ladders = (sorted(rungs) for rungs in self.rungs)
        return np.array([row + row[-1:] * (width - len(row)) for row in ladders]), sizes

    def _spread(self) -> Indices:
        """Even steps down from the top of the range and up from its bottom, toward today's price."""
        response, options, grid = self.shelf.response, self.options, self.grid
        low, high = self.lowest, self.highest
        if not options.outside_seen:
            low = np.maximum(low, grid.at_least(response.lowest_seen))
            high = np.minimum(high, grid.at_most(response.highest_seen))
        if not options.below_cost:
            low = np.maximum(low, grid.at_least(np.nan_to_num(response.costs)))
        cuts = np.maximum(np.minimum(self.below, high) - low + 1, 0)
        rises = np.maximum(high - np.maximum(self.above, low) + 1, 0)
        moves = options.rungs - 1
        down = np.rint(moves * (cuts / np.maximum(cuts + rises, 1))).astype(int)
        down = np.clip(down, cuts > 0, moves - (rises > 0))
        # With a least change, the innermost rung is that change, and not a step from today's price.
        inner = int(options.min_change > 0)

        def steps(count: Indices, room: Indices) -> tuple[Indices, np.ndarray]:
            stride = np.maximum((room - inner) / np.maximum(count - inner, 1), 1)
            offsets = np.rint(np.arange(moves) * stride[:, None]).astype(np.int64)
            return offsets, (np.arange(moves) < count[:, None]) & (offsets < room[:, None])

        (up, has_up), (back, has_back) = steps(down, cuts), steps(moves - down, rises)
        sides = (
            np.where(has_up, low[:, None] + up, -1),
            np.where(has_back, high[:, None] - back, -1),
        )
        return np.concatenate(sides, axis=1)

    def _match(self, i: int, j: int, *bounds: float) -> None:
        """Gives each side of a gap a partner for those rungs of the other side that have none."""
        min_ratio, max_ratio, least, most = bounds
        backward = 1 / max_ratio, 1 / min_ratio if min_ratio else np.inf, -most, -least
        # The other product is a family's head: it takes only a member's current price, or its
        # ladder would grow with the family.
        known = self.rungs[i] if self.given[i] else {self.shelf.current[i]}
        for product, prices, (a, b, c, d) in ((j, known, backward), (i, self.rungs[j], bounds)):
            other, own = np.array(sorted(prices)), np.array(sorted(self.rungs[product]))
            low, high = np.maximum(a * other, other + c), np.minimum(b * other, other + d)
            alone = np.searchsorted(own, high * (1 + 1e-12)) == np.searchsorted(
                own, low * (1 - 1e-12)
            )
            alone[np.abs(other - self.shelf.current[i + j - product]).argmin()] = True
            nearest = np.clip(self.shelf.current[product], low, high)[None, alone]
            if len(own) < MAX_LADDER // 4:
                low, high = low[None, alone], high[None, alone]
                rises = nearest == low
                self._add_within(np.array([product]), low, high, rises, (nearest == high) & ~rises)

    def _add_within(
        self,
        products: Indices,
        low: Floats,
        high: Floats,
        at_low: np.ndarray | bool = True,
        at_high: np.ndarray | bool = True,
    ) -> None:
        """Adds the first and last allowed price from `low` to `high`, which have a row a product."""
        below, above = self.below[products, None], self.above[products, None]
        first, last = self.grid.at_least(low), self.grid.at_most(high)
        first = np.where((below < first) & (first < above), above, first)
        last = np.where((below < last) & (last < above), below, last)
        some = first <= last
        edges = np.where(some & at_low & (low > 0), first, -1), np.where(some & at_high, last, -1)
        self._add(products, np.concatenate(edges, axis=1))

    def _add(self, products: Indices, numbers: Indices) -> None:
        """Adds numbered prices, a row a product, as far as the limit on moves allows."""
        allowed = (self.lowest[products, None] <= numbers) & (
            numbers <= self.highest[products, None]
        )
        prices = np.where(allowed, self.grid.price(numbers), self.shelf.current[products, None])
        for i, row in zip(products.tolist(), prices.tolist(), strict=True):
            if not self.given[i]:
                self.rungs[i].update(row)
