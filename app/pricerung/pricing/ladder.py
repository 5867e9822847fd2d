"""Each product's ladder: the few prices among which the optimizer chooses.

A generated ladder has the current price, rungs spread over the range that the evidence covers, and
the prices that rules need: at a floor or ceiling, or level with the rest of a family.
"""

import numpy as np

from pricerung.arrays import Floats, Ints
from pricerung.errors import TooLarge
from pricerung.pricing.grid import Grid, is_whole
from pricerung.pricing.limits import Gap, Limits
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

    def add_edges(self, limits: Limits) -> None:
        """The printable prices nearest inside each band, and the matches that gaps need."""
        bands, current = limits.bands, self.shelf.current
        edges = self._add_within(bands.product, bands.low[:, None], bands.high[:, None])
        # To match one price exactly, as a competitor's, comes before endings and the least change.
        change = bands.low / current[bands.product] - 1
        exact = (bands.low == bands.high) & (np.abs(change) > 1e-9) & ~self.given[bands.product]
        exact &= (-self.options.cut <= change) & (change <= self.options.rise) & ~bands.may_stay
        for b in np.flatnonzero(exact & is_whole(bands.low, self.shelf.unit)):
            self.add_exact(bands.product[b], float(self.grid.exact(bands.low[b])))

        gaps = limits.gaps[self.is_tight(limits)]
        marks: dict[int, set[float]] = {i: {current[i]} for i in gaps.product.tolist()}
        for b in np.flatnonzero(np.isin(bands.product, gaps.product)):
            marks[bands.product[b]].update(edges[b].tolist())
        self._match([Gap(*gap[1:]) for gap in gaps.tolist()], marks)

    def is_tight(self, limits: Limits) -> np.ndarray:
        """Whether each gap is narrow, or broken by current prices."""
        low, high = (end[:, 0] for end in limits.gap_range(self.shelf.current[:, None]))
        own = self.shelf.current[limits.gaps.product]
        return (high - low < NARROW_GAP * own) | (own < low) | (own > high)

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
            np.where(has_up, low[:, None] + up, -1),
            np.where(has_back, high[:, None] - back, -1),
        )
        return np.concatenate(sides, axis=1)

    def _match(self, gaps: list[Gap], marks: dict[int, set[float]]) -> None:
        """Gives the rungs on one side of each gap a partner on the other.

        The other product may head a large family. So it takes only its members' ends, edges and
        current prices, and only where all members can follow; they then take all that it has.
        """
        windows: dict[int, tuple[float, float]] = {}
        for gap in gaps:
            ladder = self.rungs[gap.product]
            low, high = gap.reversed().allows(np.array([min(ladder), max(ladder)]))
            least, most = windows.get(gap.other, (0.0, np.inf))
            windows[gap.other] = max(least, low[0]), min(most, high[1])
        for head, (least, most) in windows.items():
            self._add_within(np.array([head]), np.array([[least]]), np.array([[most]]))
        for gap in reversed(gaps):
            known = self.rungs[gap.product] if self.given[gap.product] else marks[gap.product]
            self._follow(gap.reversed(), known, windows[gap.other])
        for gap in gaps:
            self._follow(gap, self.rungs[gap.other], (0.0, np.inf))

    def _follow(self, gap: Gap, others: set[float], window: tuple[float, float]) -> None:
        """For each of the other's prices, the price nearest today's that the gap allows."""
        own, today = np.array(sorted(self.rungs[gap.product])), self.shelf.current[gap.product]
        other = np.array(sorted(others))
        low, high = gap.allows(other)
        alone = np.searchsorted(own, high * (1 + 1e-12)) == np.searchsorted(own, low * (1 - 1e-12))
        wanted = (alone | (other == self.shelf.current[gap.other])) & (len(own) < MAX_LADDER // 4)
        wanted &= (low <= window[1]) & (high >= window[0])
        low, high = low[None, wanted], high[None, wanted]
        self._add_within(np.array([gap.product]), low, high, low > today, high < today)

    def _add_within(
        self,
        products: Ints,
        low: Floats,
        high: Floats,
        at_low: np.ndarray | bool = True,
        at_high: np.ndarray | bool = True,
    ) -> Floats:
        """Adds the first and the last allowed price in each range. Ranges have a row a product."""
        first, last = self.numbers_within(products, low, high)
        some = first <= last
        edges = np.where(some & at_low & (low > 0), first, -1), np.where(some & at_high, last, -1)
        return self._add(products, np.concatenate(edges, axis=1))

    def _add(self, products: Ints, numbers: Ints) -> Floats:
        """Adds numbered prices, a row a product, as far as the limit on moves allows."""
        lowest, highest = self.lowest[products, None], self.highest[products, None]
        allowed = (lowest <= numbers) & (numbers <= highest)
        prices = np.where(allowed, self.grid.price(numbers), self.shelf.current[products, None])
        for i, row in zip(products.tolist(), prices.tolist(), strict=True):
            if not self.given[i]:
                self.rungs[i].update(row)
        return prices
