"""Each product's ladder: the few prices among which the optimizer chooses.

A generated ladder has the current price, rungs spread over the range that the evidence covers, and
the prices at a floor or ceiling. `chains` adds those that gaps between products need.
"""

import numpy as np

from pricerung.arrays import Floats, Ints
from pricerung.errors import TooLarge
from pricerung.pricing.grid import Grid, is_whole
from pricerung.pricing.options import LadderOptions
from pricerung.pricing.shelf import Shelf

MAX_LADDER = 250
NONE = -1  # numbers no price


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

    def toward_cost(self) -> dict[int, float]:
        """For each price below cost that can rise: the first rung that covers the cost, or failing
        that the highest allowed."""
        costs = np.nan_to_num(self.shelf.response.costs)
        numbers = np.minimum(np.maximum(self.grid.at_least(costs), self.above), self.highest)
        losing = (self.shelf.current < costs) & (numbers >= self.above) & ~self.given
        prices = self.grid.price(numbers[losing])
        return dict(zip(np.flatnonzero(losing).tolist(), prices.tolist(), strict=True))

    def add_exact(self, product: int, price: float) -> None:
        """A price that a person set: no limit on moves applies to it."""
        self.rungs[product].add(price)

    def add_edges(self, bands: np.recarray) -> None:
        """The printable prices nearest inside each band."""
        current = self.shelf.current
        first, last = self.numbers_within(bands.product, bands.low[:, None], bands.high[:, None])
        edges = np.hstack([np.where(bands.low[:, None] > 0, first, NONE), last])
        self._add(bands.product, np.where(first <= last, edges, NONE))
        # To match one price exactly, as a competitor's, comes before endings and the least change.
        change = bands.low / current[bands.product] - 1
        exact = (bands.low == bands.high) & (np.abs(change) > 1e-9) & ~self.given[bands.product]
        exact &= (-self.options.cut <= change) & (change <= self.options.rise) & ~bands.may_stay
        for b in np.flatnonzero(exact & is_whole(bands.low, self.shelf.unit)):
            self.add_exact(bands.product[b], float(self.grid.exact(bands.low[b])))

    def numbers_within(self, products: Ints, low: Floats, high: Floats) -> tuple[Ints, Ints]:
        """The first and the last printable price in each range that is a large enough change."""
        below, above = self.below[products, None], self.above[products, None]
        first, last = self.grid.at_least(low), self.grid.at_most(high)
        first = np.where((below < first) & (first < above), above, first)
        return first, np.where((below < last) & (last < above), below, last)

    def table(self) -> tuple[Floats, Ints]:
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

    def _spread(self) -> Ints:
        """Even steps from either end of the range toward the current price."""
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

        def steps(count: Ints, room: Ints) -> tuple[Ints, np.ndarray]:
            stride = np.maximum((room - inner) / np.maximum(count - inner, 1), 1)
            offsets = np.rint(np.arange(moves) * stride[:, None]).astype(np.int64)
            return offsets, (np.arange(moves) < count[:, None]) & (offsets < room[:, None])

        (up, has_up), (back, has_back) = steps(down, cuts), steps(moves - down, rises)
        sides = (
            np.where(has_up, low[:, None] + up, NONE),
            np.where(has_back, high[:, None] - back, NONE),
        )
        return np.concatenate(sides, axis=1)

    def _add(self, products: Ints, numbers: Ints) -> None:
        """Adds numbered prices, a row a product, as far as the limit on moves allows."""
        lowest, highest = self.lowest[products, None], self.highest[products, None]
        allowed = (lowest <= numbers) & (numbers <= highest)
        prices = np.where(allowed, self.grid.price(numbers), self.shelf.current[products, None])
        for i, row in zip(products.tolist(), prices.tolist(), strict=True):
            if not self.given[i]:
                self.rungs[i].update(row)
