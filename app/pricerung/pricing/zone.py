"""Solves one zone: its best prices with their proof, and what else the request asks of it."""

from dataclasses import dataclass

import numpy as np

from pricerung.arrays import Floats
from pricerung.pricing.market import Market, earnings
from pricerung.pricing.options import OptimizeOptions
from pricerung.pricing.price_list import Step
from pricerung.pricing.priorities import settle
from pricerung.pricing.reporting import Proof
from pricerung.pricing.solver.clock import Clock
from pricerung.pricing.solver.problem import Problem
from pricerung.pricing.solver.search import Search
from pricerung.pricing.solver.steps import SdpUse, solve
from pricerung.pricing.uncertainty import at_stake, cautious_prices, optimism, profit_and_revenue


@dataclass
class Solved:
    prices: Floats
    proof: Proof
    optimism: Floats  # in (profit, revenue)
    frontier: Floats  # [point, (revenue weight, profit, revenue, changes)]
    timed_out: bool


class ZoneSolver:
    def __init__(self, market: Market, options: OptimizeOptions, clock: Clock) -> None:
        self.market, self.shelf, self.options, self.clock = market, market.shelf, options, clock
        self.limits, self.start = settle(market, clock)
        self.today = profit_and_revenue(self.shelf, self.shelf.current)(self.shelf.response)

    def solve(self, place: int, zones: int) -> Solved:
        market, shelf, options = self.market, self.shelf, self.options
        clock = self.clock.share(0.5 if options.caution or options.frontier else 1)
        sdp: SdpUse = "always" if options.solver == "sdp" else "auto"
        search = self._search(self._problem(options.measure), options.measure, clock, sdp)
        timed_out = not search.closed and clock.out()
        prices, proof = search.prices, _proof(search, shelf.zone)
        lean = optimism(market, search, options.seed, place, zones)
        if options.caution and shelf.response.draw:
            prices = cautious_prices(market, search, options, self._solve_again)
            lean *= min(at_stake(shelf, prices) / at_stake(shelf, search.prices), 1)
            if (prices != search.prices).any():
                proof.prices_from = "caution"
        return Solved(prices, proof, lean, self._frontier(search.prices), timed_out)

    def _frontier(self, best: Floats) -> Floats:
        points, count = [], self.options.frontier
        for done, weight in enumerate(np.linspace(0, 1, count)):
            prices, clock = best, self.clock.share(1 / (count - done))
            if weight != self.options.measure:
                prices = self._search(self._problem(weight), weight, clock, "never").prices
            totals = profit_and_revenue(self.shelf, prices)(self.shelf.response)
            points.append([weight, *totals, self.shelf.changed(prices[:, None]).sum()])
        return np.reshape(points, (count, 4))

    def _problem(self, revenue_weight: float) -> Problem:
        problem = self.market.problem(self.limits, earnings(self.shelf, revenue_weight))
        assert problem is not None  # `start` is on it
        return problem

    def _search(self, problem: Problem, revenue_weight: float, clock: Clock, sdp: SdpUse) -> Search:
        baseline = self.today @ [1 - revenue_weight, revenue_weight]
        search = Search(problem, self.start, float(baseline), clock)
        solve(search, sdp, self.options.seed)
        return search

    def _solve_again(self, problem: Problem) -> Floats:
        return self._search(problem, self.options.measure, self.clock.share(0.15), "never").prices


def _proof(search: Search, zone: str) -> Proof:
    steps = [
        Step(
            name=step.name,
            zone=zone,
            seconds=round(step.seconds, 4),
            objective=step.value if np.isfinite(step.value) else None,
            upper_bound=max(step.bound, search.value) if np.isfinite(step.bound) else None,
            note=step.failure,
        )
        for step in search.steps
    ]
    bounds = [s.upper_bound for s in steps if s.name == "sdp" and s.upper_bound is not None]
    bound = max(search.bound, search.value)
    return Proof(bound, min(bounds, default=None), search.prices_from, search.bound_from, steps)
