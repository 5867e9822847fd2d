"""A demand model and a shop's rules in, a price list with its proof out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from time import monotonic
from typing import Any

import numpy as np

from pricerung.demand.model import DemandModel
from pricerung.demand.response import Floats
from pricerung.pricing.checks import check, zones_of
from pricerung.pricing.market import Market, earnings, open_shelf
from pricerung.pricing.options import OptimizeOptions
from pricerung.pricing.overrides import rescore
from pricerung.pricing.price_list import FrontierPoint, PriceList, Step
from pricerung.pricing.priorities import settle
from pricerung.pricing.reporting import Proof, Report
from pricerung.pricing.shelf import name_some
from pricerung.pricing.solver.clock import NO_TIME, Clock
from pricerung.pricing.solver.problem import Problem
from pricerung.pricing.solver.search import Search
from pricerung.pricing.solver.steps import SdpUse, solve
from pricerung.pricing.uncertainty import at_stake, cautious_prices, optimism, profit_and_revenue
from pricerung.progress import Progress, silent

__all__ = ["optimize", "rescore", "warm_up"]

# Without prices that keep the rules there is nothing to return, so the time limit yields to this.
SETTLE_SECONDS = 5.0


@dataclass
class _Solved:
    prices: Floats
    proof: Proof
    optimism: Floats
    frontier: Floats  # [point, (profit, revenue, changes)]
    timed_out: bool


def optimize(model: DemandModel, *, progress: Progress = silent, **options: Any) -> PriceList:
    """The best prices for the model. The keywords are the fields of `OptimizeOptions`."""
    chosen = OptimizeOptions.parse(options)
    check(model, chosen)
    progress(0.0, "Preparing the solvers")
    warm_up()
    return _optimize(model, chosen, progress)


@cache
def warm_up() -> None:
    """Compile or load the kernels, so that no time limit is spent on that."""
    products = [{"product": name, "price": 2.0, "cost": 1.0} for name in "AB"]
    terms = [{"source": f"price:{name}", "coefficient": -1.0} for name in "AB"]
    equations = [{"target": f"units:{name}", "intercept": 9.0, "terms": terms} for name in "AB"]
    model = DemandModel.parse({"products": products, "equations": equations})
    options = {"rules": [{"type": "max_changes", "count": 1}], "time_limit": 3600}
    _optimize(model, OptimizeOptions.parse(options), silent)


def _optimize(model: DemandModel, options: OptimizeOptions, progress: Progress) -> PriceList:
    zones, report, solved = zones_of(model, options), Report(model, options), []
    deadline = monotonic() + (options.time_limit or 8 + 2 * len(zones))
    for done, (name, zone) in enumerate(zones.items()):
        step = f"Pricing zone {name}" if options.zones else "Pricing"
        tick = _ticker(progress, (done + 0.1) / len(zones), step)
        clock = Clock(deadline, tick).share(1 / (len(zones) - done))
        market = Market(open_shelf(model, name, zone, options), zone.rules or [], options.ladder)
        solved.append(_solve_zone(market, options, clock))
        report.add_zone(market, solved[-1].prices, {})

    proof = _joined([zone.proof for zone in solved])
    report.warnings += _solver_warnings(proof, any(zone.timed_out for zone in solved))
    priced = {store for zone in zones.values() for store in zone.stores}
    if left_out := [store for store in model.stores if store not in priced]:
        report.warnings.append(
            f"These stores are in no zone, and get no prices: {name_some(left_out)}."
        )
    if options.caution and not len(report.gains[0]):
        report.warnings.append("The model states no uncertainty, so `caution` changes nothing.")
    points = zip(_weights(options), np.sum([zone.frontier for zone in solved], axis=0), strict=True)
    frontier = [
        FrontierPoint(revenue_weight=weight, profit=profit, revenue=revenue, changes=round(changes))
        for weight, (profit, revenue, changes) in points
    ]
    price_list = report.price_list(
        proof, np.sum([zone.optimism for zone in solved], axis=0), frontier
    )
    progress(1.0, "Priced")
    return price_list


def _solve_zone(market: Market, options: OptimizeOptions, clock: Clock) -> _Solved:
    shelf, measure = market.shelf, int(options.objective == "revenue")
    limits, start = settle(market, clock.share(1, at_least=SETTLE_SECONDS))

    def problem_for(revenue_weight: float) -> Problem:
        problem = market.problem(limits, earnings(shelf, revenue_weight))
        assert problem is not None  # `start` is on it
        return problem

    def search_for(problem: Problem, clock: Clock, sdp: SdpUse) -> Search:
        search = Search(problem, start, baseline, clock)
        solve(search, sdp=sdp, seed=options.seed)
        return search

    def solve_again(problem: Problem) -> Floats:
        return search_for(problem, clock.share(0.25), "never").prices

    baseline = profit_and_revenue(shelf, shelf.current)(shelf.response)[measure]
    main = clock.share(0.5 if options.caution or options.frontier else 1)
    search = search_for(problem_for(measure), main, "always" if options.solver == "sdp" else "auto")
    timed_out = not search.closed and main.out()
    prices, lean = search.prices, optimism(market, search, options.seed)
    proof = _proof(search, shelf.zone)
    if options.caution and shelf.response.draw:
        prices = cautious_prices(
            market, search, options.caution, measure, options.seed, solve_again
        )
        if (prices != search.prices).any():
            proof.prices_from = "caution"
            lean *= at_stake(shelf, prices) / max(
                at_stake(shelf, search.prices), at_stake(shelf, prices)
            )

    frontier = []
    for weight in _weights(options):
        point = search.prices if weight == measure else solve_again(problem_for(weight))
        totals = profit_and_revenue(shelf, point)(shelf.response)
        frontier.append([*totals, shelf.changed(point[:, None]).sum()])
    return _Solved(prices, proof, lean, np.reshape(frontier, (-1, 3)), timed_out)


def _weights(options: OptimizeOptions) -> list[float]:
    return np.linspace(0, 1, options.frontier).tolist()


def _ticker(progress: Progress, share: float, step: str) -> Callable[[], None]:
    """Reports the same progress at most ten times a second, which lets a caller cancel."""
    last = 0.0

    def tick() -> None:
        nonlocal last
        if monotonic() > last + 0.1:
            last = monotonic()
            progress(share, step)

    return tick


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


def _joined(proofs: list[Proof]) -> Proof:
    def names(found: Iterable[str]) -> str:
        return ", ".join(dict.fromkeys(found))

    sdp = [proof.sdp_bound for proof in proofs if proof.sdp_bound is not None]
    return Proof(
        upper_bound=sum(proof.upper_bound for proof in proofs),
        sdp_bound=sum(sdp) if len(sdp) == len(proofs) else None,
        prices_from=names(proof.prices_from for proof in proofs),
        bound_from=names(proof.bound_from for proof in proofs),
        steps=[step for proof in proofs for step in proof.steps],
    )


def _solver_warnings(proof: Proof, timed_out: bool) -> list[str]:
    notes = dict.fromkeys((s.name, s.note) for s in proof.steps if s.note not in (None, NO_TIME))
    warnings = [
        f"The {name} step gave nothing: {note}. The prices keep the rules and the bound holds, "
        "but it may be looser."
        for name, note in notes
    ]
    if timed_out:
        warnings.append("The time limit ended the search. These are the best prices found by then.")
    return warnings
