"""Each line of the price list, with the reason for its price."""

import numpy as np

from pricerung.arrays import Floats
from pricerung.demand.response import price_shapes
from pricerung.pricing.guards import CAUTIOUS, Guard
from pricerung.pricing.limits import TOLERANCE, Total
from pricerung.pricing.market import Market
from pricerung.pricing.obstacles import NO_RULE, Obstacles
from pricerung.pricing.price_list import PriceLine
from pricerung.pricing.shelf import Shelf, percent


def gain_shares(shelf: Shelf, objective: Total, prices: Floats) -> tuple[Floats, Floats]:
    """Each price's share of the gain: from its own sales, and from other products'.

    A share is the mean of making that change first and making it last, which adds up exactly under
    the identity link. What the log link leaves over is spread in proportion.
    """
    first = _single_moves(shelf, objective, shelf.current, prices)
    own, others = (first - _single_moves(shelf, objective, prices, shelf.current)) / 2
    gain = objective.value(shelf, prices, shelf.response.units(prices))
    gain -= objective.value(shelf, shelf.current, shelf.current_units)
    size = np.abs(own) + np.abs(others)
    return own, others + (gain - own.sum() - others.sum()) * size / (size.sum() or 1.0)


def _single_moves(shelf: Shelf, objective: Total, base: Floats, moved: Floats) -> Floats:
    """What each price, moved alone, adds through its own sales (row 0) and others' (row 1)."""
    response, n = shelf.response, len(base)
    m, j = response.units_of, response.price_of
    units = response.units(base)
    shift = (response.coefficients * (price_shapes(moved) - price_shapes(base))[j]).sum(axis=1)
    curved = response.log_link[m]
    extra = np.where(curved, units[m] * np.expm1(shift * curved), shift)
    before, after = objective.tabulate(shelf, np.stack([base, moved], axis=1))[0].T
    own = (after - before) * units + after * np.bincount(j, extra * (m == j), n)
    return np.stack([own, np.bincount(j, before[m] * extra * (m != j), n)])


class Explainer:
    def __init__(
        self, market: Market, objective: Total, measure: str, prices: Floats, obstacles: Obstacles
    ) -> None:
        self.market, self.measure, self.obstacles = market, measure, obstacles
        self.response = response = market.shelf.response
        self.prices, self.current = prices.tolist(), response.current_prices.tolist()
        self.own, self.others = (
            part.tolist() for part in gain_shares(market.shelf, objective, prices)
        )
        self.changed = market.shelf.changed(prices[:, None])[:, 0].astype(bool).tolist()
        below = prices < response.lowest_seen * (1 - TOLERANCE)
        self.outside = (below | (prices > response.highest_seen * (1 + TOLERANCE))).tolist()
        rules = {r: market.rules[r] for r in obstacles.binding.union(obstacles.mends)}
        self.rules = {
            r: str(x) if isinstance(x, Guard) else f"the rule “{x}”" for r, x in rules.items()
        }

    def lines(self, overrides: dict[int, str | None]) -> list[PriceLine]:
        response = self.response
        before = self.market.shelf.current_units.tolist()
        after = response.units(np.array(self.prices)).tolist()
        costs = [None if cost != cost else cost for cost in response.costs.tolist()]
        return [
            PriceLine(
                product=response.products[i],
                zone=self.market.shelf.zone,
                category=response.categories[i],
                current_price=self.current[i],
                price=price,
                change=price / self.current[i] - 1,
                cost=cost,
                current_units=before[i],
                expected_units=units,
                expected_revenue=price * units,
                expected_profit=None if cost is None else (price - cost) * units,
                gain=self.own[i] + self.others[i],
                held=i in response.held and not self.changed[i],
                outside_seen=self.outside[i],
                overridden=i in overrides,
                reason=self._override(i, overrides[i]) if i in overrides else self._reason(i),
            )
            for i, (price, cost, units) in enumerate(zip(self.prices, costs, after, strict=True))
        ]

    def _override(self, i: int, why: str | None) -> str:
        said = f"Set by hand: {why.rstrip('.')}." if why else "Set by hand."
        return f"{said} {self._move(i)}.{self._flags(i)}" if self.changed[i] else said

    def _reason(self, i: int) -> str:
        rule = self.obstacles.rule[i]
        if not self.changed[i]:
            if i in self.response.held:
                return f"Held. {self.response.held[i].rstrip('.')}.{self._flags(i)}"
            return f"Keep: {self._why_kept(i)}.{self._flags(i)}"
        rises = self.prices[i] > self.current[i]
        if rule == NO_RULE:
            stop = (end := self._ladder_end(i, rises)) and f"; {end}"
        elif (self.obstacles.wanted[i] > self.prices[i]) == rises:
            stop = f"; it stops at {self._rule(i)}"
        else:
            stop = f"; needed for {self._rule(i)}"
        if (mended := self.obstacles.mends[i]) not in (NO_RULE, rule):
            stop += f"; the current price breaks {self.rules[mended]}"
        elif self.current[i] < self.response.costs[i] <= self.prices[i]:
            stop += "; the current price is below cost"
        return f"{self._move(i)}{stop}.{self._flags(i)}"

    def _move(self, i: int) -> str:
        change, own, others = self.prices[i] / self.current[i] - 1, self.own[i], self.others[i]
        words = f"{'Raise' if change > 0 else 'Cut'} {abs(change):.1%}: "
        words += f"{self._money(own)} {self.measure} on its own sales"
        if abs(others) > max(0.02 * abs(own), self.market.shelf.unit / 2):
            words += f", {self._money(others)} on other products"
        return words

    def _money(self, amount: float) -> str:
        whole = abs(amount) >= 100 or self.market.shelf.unit >= 1
        return f"{amount:+,.{0 if whole else 2}f}".replace("-", "−")

    def _why_kept(self, i: int) -> str:
        if self.obstacles.could_gain[i] > 0:
            move = (
                f"a move could add {self._money(self.obstacles.could_gain[i])[1:]} {self.measure}"
            )
            if self.obstacles.rule[i] == NO_RULE:
                return f"{move} as fitted, but was not taken"
            return f"{move}, but for {self._rule(i)}"
        if self.market.sizes[i] == 1:
            return f"its ladder has no other price{self._why_alone(i)}"
        end = self._ladder_end(i, True) or self._ladder_end(i, False)
        return f"no other price on its ladder adds {self.measure}" + (end and f"; {end}")

    def _why_alone(self, i: int) -> str:
        ladder, response = self.market.ladder, self.response
        if response.products[i] in ladder.prices or not (ladder.rise or ladder.cut):
            return ""
        low, high = self.current[i] * (1 - ladder.cut), self.current[i] * (1 + ladder.rise)
        unseen = response.lowest_seen[i] > high or response.highest_seen[i] < low
        if unseen and not ladder.outside_seen:
            return ", as all prices seen lie past the limit on a move"
        form = "has the endings" if ladder.endings else f"is in steps of {self.market.shelf.unit:g}"
        return f", as none within its limits {form}"

    def _rule(self, i: int) -> str:
        """The rule in the way; for a weak model, also the model's own words."""
        words = self.rules[self.obstacles.rule[i]]
        if words == CAUTIOUS:
            why = self.response.cautious[i][1].rstrip(".")
            return f"{words} ({why[:1].lower()}{why[1:]})"
        return words

    def _ladder_end(self, i: int, top: bool) -> str:
        """What ends the ladder, if the price is on its top or bottom rung."""
        ladder, response, current = self.market.ladder, self.response, self.current[i]
        if self.obstacles.rungs[i] != (self.market.sizes[i] - 1 if top else 0):
            return ""
        if response.products[i] in ladder.prices:
            return f"it is at the {'top' if top else 'bottom'} of the ladder given"
        if top and self.prices[i] < response.costs[i]:
            return f"it stops at the {percent(ladder.rise)} limit on a rise"
        if self.outside[i]:
            return ""
        if top:
            ends = {f"the {percent(ladder.rise)} limit on a rise": current * (1 + ladder.rise)}
            if not ladder.outside_seen:
                ends["the highest price seen"] = response.highest_seen[i]
            return f"it stops at {min(ends, key=ends.__getitem__)}"
        ends = {f"the {percent(ladder.cut)} limit on a cut": current * (1 - ladder.cut)}
        if not ladder.outside_seen:
            ends["the lowest price seen"] = response.lowest_seen[i]
        if not ladder.below_cost:
            ends["the floor at cost"] = np.nan_to_num(response.costs[i])
        return f"it stops at {max(ends, key=ends.__getitem__)}"

    def _flags(self, i: int) -> str:
        below_cost = " It is below cost." * bool(self.prices[i] < self.response.costs[i])
        return below_cost + " It is outside the prices seen." * self.outside[i]
