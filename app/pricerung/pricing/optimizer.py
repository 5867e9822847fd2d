"""A demand model and a shop's rules in, a price list with its proof out."""

from collections.abc import Callable
from functools import cache
from time import monotonic
from typing import Any

import numpy as np

from pricerung.demand.model import DemandModel
from pricerung.pricing.checks import check, zones_of
from pricerung.pricing.market import Market, open_shelf
from pricerung.pricing.options import OptimizeOptions
from pricerung.pricing.overrides import rescore
from pricerung.pricing.price_list import FrontierPoint, PriceList
from pricerung.pricing.reporting import Proof, Report
from pricerung.pricing.solver.clock import NO_TIME, Clock
from pricerung.pricing.uncertainty import seconds_for_draws
from pricerung.pricing.zone import Solved, ZoneSolver
from pricerung.progress import Progress, silent

__all__ = ["optimize", "rescore", "warm_up"]

# The search gets this share of the time limit even if the work around it needs all of it.
LEAST_SEARCH = 0.25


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
    limit = options.time_limit or 8 + len(zones) * (2 + len(model.products) / 1000)
    deadline = monotonic() + limit
    for done, (name, zone) in enumerate(zones.items()):
        began = monotonic()
        market = Market(open_shelf(model, name, zone, options), zone.rules, options.ladder)
        # Reasons and optimism take about half as long as it took to get here.
        write_up = (monotonic() - began) / 2 + seconds_for_draws(market.shelf)
        ends = began + (deadline - began) / (len(zones) - done) - write_up
        step = f"Pricing zone {name}" if options.zones else "Pricing"
        clock = Clock(ends, _ticker(progress, (done + 0.1) / len(zones), step))
        clock = clock.share(1, at_least=LEAST_SEARCH * limit / len(zones))
        solved.append(ZoneSolver(market, options, clock).solve(done, len(zones)))
        report.add_zone(market, solved[-1].prices, {})

    report.warnings += _solver_warnings(solved)
    if options.caution and not len(report.gains[0]):
        report.warnings.append("The model states no uncertainty, so `caution` changes nothing.")
    optimism = np.sum([zone.optimism for zone in solved], axis=0)
    proof = Proof.joined([zone.proof for zone in solved])
    price_list = report.price_list(proof, optimism, _frontier(solved))
    progress(1.0, "Priced")
    return price_list


def _frontier(solved: list[Solved]) -> list[FrontierPoint]:
    totals = np.sum([zone.frontier[:, 1:] for zone in solved], axis=0)
    return [
        FrontierPoint(revenue_weight=weight, profit=profit, revenue=revenue, changes=round(changes))
        for weight, (profit, revenue, changes) in zip(solved[0].frontier[:, 0], totals, strict=True)
    ]


def _ticker(progress: Progress, share: float, step: str) -> Callable[[], None]:
    """Reports the same progress at most ten times a second, which lets a caller cancel."""
    last = 0.0

    def tick() -> None:
        nonlocal last
        if monotonic() > last + 0.1:
            last = monotonic()
            progress(share, step)

    return tick


def _solver_warnings(solved: list[Solved]) -> list[str]:
    steps = [step for zone in solved for step in zone.proof.steps]
    notes = dict.fromkeys((s.name, s.note) for s in steps if s.note not in (None, NO_TIME))
    warnings = [
        f"The {name} step gave nothing: {note}. The prices keep the rules and the bound holds, "
        "but it may be looser."
        for name, note in notes
    ]
    if any(zone.timed_out for zone in solved):
        warnings.append("The time limit ended the search. These are the best prices found by then.")
    return warnings
