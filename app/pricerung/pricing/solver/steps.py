"""The solving steps, and the order in which they run."""

import numpy as np

from pricerung.pricing.solver.branching import branch
from pricerung.pricing.solver.messages import Dual, Relaxation
from pricerung.pricing.solver.milp import pair_counts, solve_milp
from pricerung.pricing.solver.problem import Problem, take
from pricerung.pricing.solver.sdp import MomentSdp
from pricerung.pricing.solver.search import Search

SDP_ALWAYS_PRODUCTS = 200
BRANCH_PRODUCTS = 16
# Past this many pair variables HiGHS does not finish its first linear program in seconds.
MILP_PAIRS = 40_000
CORE_RUNGS = 60


def solve(search: Search, *, sdp: str, seed: int = 0) -> None:
    """`sdp` is "always", "auto" or "never"."""
    if search.value >= search.enough:
        return
    with search.step("message_passing"):
        pass_messages(search)
    always = sdp == "always" or (sdp == "auto" and len(search.root.sizes) <= SDP_ALWAYS_PRODUCTS)
    if always:
        with search.step("sdp"):
            relax_sdp(search, search.root, seed)
    _finish(search)
    if sdp == "auto" and not always and not search.over():
        with search.step("sdp"):
            relax_sdp(search, search.problem, seed)


def _finish(search: Search) -> None:
    small = np.count_nonzero(search.problem.sizes > 1) <= BRANCH_PRODUCTS
    curved = not search.problem.quadratic
    if not search.over() and not (small and curved):
        with search.step("highs"):
            close_with_highs(search)
    if not search.over() and curved and (small or not search.found):
        with search.step("branching"):
            branch(search, np.inf if small else 0)


def pass_messages(search: Search) -> None:
    """Bound, round, polish and prune, for as long as that drops rungs or finds better prices."""
    for turn in range(12):
        problem, before = search.problem, search.value
        dual = _anneal(search, 0.3 if turn == 0 else 0.03)
        search.multipliers = dual.multipliers
        search.prove(dual.bound)
        search.polish(problem, dual.multipliers, [dual.rungs, problem.nearest(search.prices)])
        if search.over():
            break
        dropped = search.prune(dual.bound - dual.losses)
        if search.over() or (dropped < 0.1 and not search.value > before + search.allowance):
            break


def _anneal(search: Search, heat: float) -> Dual:
    problem = search.problem
    relaxation = Relaxation(problem, problem.nearest(search.prices), search.multipliers)
    relaxation.sweep()
    if len(problem.least) > 1:
        for temperature in relaxation.spread() * np.geomspace(heat, heat / 300, 16):
            if relaxation.best.bound <= search.cutoff or search.clock.out():
                break
            relaxation.balance(temperature)
            relaxation.sweep()
    if not search.clock.out():
        relaxation.settle(30, 1e-6 * abs(relaxation.best.bound - search.baseline))
    return relaxation.best


def relax_sdp(search: Search, problem: Problem, seed: int) -> None:
    """Solve the SDP of the root or of the rungs in play; take its bound and its roundings."""
    sdp = MomentSdp(problem, problem.nearest(search.prices), search.multipliers)
    moments = sdp.solve(search.clock.share(0.7))
    dual = sdp.certify(moments, 1e-6 * search.gain)
    count = 1 if search.closed else max(2, 800 // len(problem.sizes))
    roundings = sdp.roundings(moments, min(count, 20), np.random.default_rng(seed))
    search.polish(problem, dual.multipliers, roundings)
    search.prove(dual.bound)
    if not search.closed:
        in_play = np.abs(search.problem.prices[:, :, None] - problem.prices[:, None]).argmin(axis=2)
        search.prune(dual.bound - take(dual.losses, in_play))


def close_with_highs(search: Search) -> None:
    problem = search.problem
    if pair_counts(problem).sum() > MILP_PAIRS and search.found:
        return
    centre = problem.nearest(search.prices)
    best = max(search.value, search.floor)
    rungs, bound = solve_milp(problem, centre, best, search.allowance, search.clock, 1_000_000)
    if rungs is not None:
        search.polish(problem, search.multipliers, [rungs])
    search.prove(bound)
