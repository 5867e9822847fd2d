"""Which rules can hold together: the conflict among hard rules, and how far soft ones give way."""

from dataclasses import replace
from itertools import combinations, groupby
from math import comb

import numpy as np

from pricerung.arrays import Floats
from pricerung.errors import PricerungError, RulesConflict
from pricerung.pricing.limits import Limits, Total
from pricerung.pricing.market import Market, earnings
from pricerung.pricing.rules import BaseRule
from pricerung.pricing.shelf import name_some, percent
from pricerung.pricing.solver.clock import Clock
from pricerung.pricing.solver.search import Search
from pricerung.pricing.solver.steps import pass_messages, solve

NOTHING = Total([], 0.0, "")
MOST_SUBSETS = 200
# Without prices that keep the rules there is nothing to return, so the time limit yields to this.
SETTLE_SECONDS = 5.0


class Undecided(PricerungError):
    code = "time-limit"


def settle(market: Market, clock: Clock) -> tuple[Limits, Floats]:
    """The limits to optimize under, and prices that keep them.

    Each priority in turn is kept as nearly as those before it allow, and then holds at that level.
    """
    patient = clock.share(1, at_least=SETTLE_SECONDS)
    if (search := _first_try(market, market.limits, patient.share(0.25))) and search.found:
        return market.limits, search.prices
    hard = [r for r, rule in enumerate(market.rules) if rule.priority is None]
    kept = market.limits.only(hard)
    if (prices := _keeping(market, kept, patient)) is None:
        raise _conflict(market, hard, patient)
    clock = clock.share(0.6, at_least=SETTLE_SECONDS / 2)
    soft = sorted((x.priority, r) for r, x in enumerate(market.rules) if x.priority is not None)
    for _, level in groupby(soft, key=lambda ranked: ranked[0]):
        kept, prices = _admit(
            market, kept, market.limits.only([r for _, r in level]), prices, clock
        )
    return kept, prices


def _admit(
    market: Market, kept: Limits, wishes: Limits, prices: Floats, clock: Clock
) -> tuple[Limits, Floats]:
    """Adds the limits of one priority, eased as far as they must be."""
    totals, nothing = wishes.totals, wishes.only([])
    if len(totals) > 1 and not clock.out():
        search = _first_try(market, kept + wishes, clock.share(0.25))
        if search and search.found:
            return kept + wishes, search.prices
    for stage in [replace(wishes, totals=[]), *(replace(nothing, totals=[t]) for t in totals)]:
        if not clock.out() and any(breach.any() for breach in stage.breaches(market.shelf, prices)):
            prices = _nearest_to(market, kept, stage, prices, clock.share(0.5))
        kept += stage.eased(market.shelf, prices)
    return kept, prices


def _first_try(market: Market, limits: Limits, clock: Clock) -> Search | None:
    """A short search for prices that keep the limits. None if they leave some product no rung."""
    if (problem := market.problem(limits, earnings(market.shelf, 0.5))) is None:
        return None
    start = problem.prices_at(problem.lifted(problem.nearest(market.shelf.current)))
    search = Search(problem, start, 0.0, clock, enough=-np.inf)
    if not search.found:
        pass_messages(search)
    return search


def _keeping(market: Market, limits: Limits, clock: Clock) -> Floats | None:
    """Some prices that keep the limits, or None once it is proven that there are none."""
    if (search := _first_try(market, limits, clock)) is None:
        return None
    problem = search.root
    if not search.closed:
        # Earnings guide the search well, but a proof comes from bounding the dearest row itself.
        row = 1 + int(np.argmax((search.multipliers * problem.row_sizes())[1:]))
        on_row = problem.maximising(1.0 * (np.arange(len(problem.least)) == row))
        search = Search(on_row, search.prices, 0.0, clock, enough=-np.inf)
        search.floor = float(np.nextafter(problem.least[row], -np.inf))
        solve(search, sdp="never")
    if not search.found and not search.closed:
        raise Undecided(
            "No prices that keep the hard rules were found in the time, nor a proof that there "
            "are none.",
            "Raise `time_limit`, or loosen the rules on the whole list.",
        )
    return search.prices if search.found else None


def _nearest_to(market: Market, kept: Limits, stage: Limits, start: Floats, clock: Clock) -> Floats:
    """Prices that keep `kept` and break `stage` least: one total, or bands and gaps."""
    objective = stage.totals[0][1] if stage.totals else NOTHING
    problem = market.problem(kept, objective, stage)
    assert problem is not None  # `start` is on it
    enough = objective.threshold(market.shelf)
    search = Search(problem, start, problem.value(problem.nearest(start)), clock, enough)
    solve(search, sdp="never")
    return search.prices


def _conflict(market: Market, hard: list[int], clock: Clock) -> RulesConflict:
    def clash(rules: list[int]) -> bool:
        try:
            return _keeping(market, market.limits.only(rules), clock.share(0.25)) is None
        except Undecided:
            return False

    def needed(known: list[int], suspects: list[int]) -> list[int]:
        """QuickXplain: `known` and `suspects` clash; none of the result can be left out."""
        if known and clash(known):
            return []
        if len(suspects) == 1:
            return suspects
        first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
        from_second = needed(known + first, second)
        return (
            needed(known + from_second, first) if from_second else needed(known, first)
        ) + from_second

    # A few rules on totals can clash where it would take many rules on single prices.
    on_totals = {rule for rule, _ in market.limits.totals}
    culprits = needed([], sorted(hard, key=lambda rule: rule not in on_totals))
    pool = hard if len(hard) <= 20 else sorted(on_totals.intersection(hard).union(culprits))
    for size in range(1, len(culprits)):
        subsets = combinations(pool, size) if comb(len(pool), size) <= MOST_SUBSETS else []
        if smaller := next((s for s in subsets if not clock.out() and clash(list(s))), None):
            culprits = list(smaller)
            break
    return _in_words(market, sorted(culprits))


def _in_words(market: Market, culprits: list[int]) -> RulesConflict:
    shelf, ladder = market.shelf, market.ladder
    listed = [
        f"rules.{r}: {market.rules[r]}"
        if isinstance(market.rules[r], BaseRule)
        else str(market.rules[r])
        for r in culprits
    ]
    these = "this rule" if len(listed) == 1 else f"these {len(listed)} rules together"
    zone = "" if shelf.zone == "all" else f" in zone {shelf.zone}"
    cause = f"No prices on the ladders{zone} keep {these}: {'; '.join(listed[:20])}"
    cause += "; and more." if len(listed) > 20 else "."

    allowed = market.limits.only(culprits).within_bands(shelf, market.prices)
    if stuck := [shelf.response.products[i] for i in np.flatnonzero(~allowed.any(axis=1))]:
        cause += f" No rung is left for {name_some(stuck)}."
    remedy = "Loosen a rule, give it a `priority` to make it soft, or widen the ladders."
    if len(shelf.find(ladder.prices)) < len(shelf.current):
        moves = f"{percent(ladder.cut)} down and {percent(ladder.rise)} up"
        remedy += f" They go {moves} (`ladder.max_change`)"
        remedy += (
            "." if ladder.outside_seen else ", within the prices seen (`ladder.outside_seen`)."
        )
    return RulesConflict(cause, remedy)
