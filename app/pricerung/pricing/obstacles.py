"""What stands between each price and a better one, and which rules are broken."""

from dataclasses import dataclass

import numpy as np

from pricerung.arrays import Floats, Ints
from pricerung.pricing.limits import Limits, Total
from pricerung.pricing.market import Market
from pricerung.pricing.shelf import figure, name_some
from pricerung.pricing.solver.expansion import move_effects
from pricerung.pricing.solver.problem import pick

NO_RULE = -1


@dataclass(frozen=True)
class Obstacles:
    """A rule binds if it forbids a move of one price, along its ladder, that would pay."""

    rungs: Ints
    rule: Ints  # by product: the rule that forbids the nearest move that would pay
    wanted: Floats  # by product: the price that that move leads to
    mends: Ints  # by product: a rule on it alone that its current price breaks
    could_gain: Floats  # by product: what its best move would add
    binding: set[int]


def find_obstacles(market: Market, objective: Total, prices: Floats) -> Obstacles:
    shelf, limits = market.shelf, market.limits
    problem = market.unrestricted(limits, objective)
    layout, n = problem.layout, len(prices)
    rungs = problem.nearest(prices)
    effects, slack = move_effects(problem, rungs), problem.slack(rungs)
    gains = np.where(problem.valid, effects[:n], 0.0)
    blame = np.full(gains.shape, NO_RULE)

    # Among totals, blame goes to the one with the least room for the move.
    rules = np.array([rule for rule, _ in limits.totals], int)
    room = np.maximum(slack, 0)[layout.entry_row[n:], None]
    entry, rung = np.nonzero(room + effects[n:] < 0)
    order = np.argsort(room[entry, 0] / effects[n + entry, rung])
    entry, rung = n + entry[order], rung[order]
    blame[layout.entry_product[entry], rung] = rules[layout.entry_row[entry] - 1]

    # Gaps come over totals, and bands over both; the shop's own come over the guards.
    gaps, excess = limits.gaps, limits.gap_excess(market.prices)
    gap = np.arange(len(gaps))
    for rule, products, excesses in (
        (gaps.rule, gaps.other, excess[gap, rungs[gaps.product]]),
        (gaps.rule, gaps.product, excess[gap, :, rungs[gaps.other]]),
        (limits.bands.rule, limits.bands.product, limits.band_excess(shelf, market.prices)),
    ):
        limit, rung = np.nonzero(excesses > pick(excesses, rungs[products])[:, None])
        blame[products[limit[::-1]], rung[::-1]] = rule[limit[::-1]]

    pays = gains > 1e-9 * np.abs(problem.terms(rungs)[:n]).mean()
    blame[~pays] = NO_RULE
    distance = np.where(blame == NO_RULE, np.inf, np.abs(market.prices - prices[:, None]))
    nearest = distance.argmin(axis=1)
    rule, wanted = pick(blame, nearest).astype(int), pick(market.prices, nearest)
    binding = set(np.unique(blame).tolist()) - {NO_RULE}
    mends = np.full(n, NO_RULE)
    broken = limits.bands[limits.band_excess(shelf, shelf.current[:, None])[:, 0] > 0]
    mends[broken["product"]] = broken["rule"]
    return Obstacles(rungs, rule, wanted, mends, (gains * pays).max(axis=1), binding)


def find_breaches(market: Market, limits: Limits, prices: Floats) -> dict[int, tuple[float, str]]:
    """For each broken rule, its worst breach and that in words."""
    names = market.shelf.response.products
    outside, apart, short = limits.breaches(market.shelf, prices)
    found: dict[int, list[tuple[float, str]]] = {}
    for records, excess in ((limits.bands, outside), (limits.gaps, apart)):
        broken = records[excess > 0][["rule", "product"]].tolist()
        for (rule, i), by in zip(broken, excess[excess > 0].tolist(), strict=True):
            found.setdefault(rule, []).append((by, f"{names[i]} by {figure(by)}"))
    for (rule, total), by in zip(limits.totals, short.tolist(), strict=True):
        if by > 0:
            whose = f"{names[total.products[0]]} " if len(total.products) == 1 else ""
            found.setdefault(rule, []).append((by, f"{whose}by {figure(by)} {total.measure}"))
    return {
        rule: (max(breaches)[0], name_some(words for _, words in sorted(breaches, reverse=True)))
        for rule, breaches in sorted(found.items())
    }
