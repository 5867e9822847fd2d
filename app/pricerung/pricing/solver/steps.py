"""The solving steps, and the order in which they run."""

from typing import Literal

import numpy as np

from pricerung.arrays import Floats
from pricerung.pricing.solver.branching import branch
from pricerung.pricing.solver.clock import NO_TIME, SolverFailure
from pricerung.pricing.solver.cones import DENSE_CLUSTER
from pricerung.pricing.solver.messages import Dual, Relaxation, focused
from pricerung.pricing.solver.milp import pair_counts, solve_milp
from pricerung.pricing.solver.parts import split
from pricerung.pricing.solver.problem import Problem, take
from pricerung.pricing.solver.sdp import MomentSdp
from pricerung.pricing.solver.search import Search

SdpUse = Literal["auto", "always", "never"]

SDP_ALWAYS_PRODUCTS = 200
# With less time, setting the SDP up takes it all.
SDP_SECONDS_A_PRODUCT = 0.001
# Under the log link, the expansion's own error leaves about this gap whatever solves it.
LOG_LINK_GAP = 0.005
# Branching runs to the end on this many undecided products, and briefly on more.
BRANCH_PRODUCTS = 16
# Past this many pair variables HiGHS does not finish its first linear program in seconds.
MILP_PAIRS = 120_000
CORE_RUNGS = (25, 80)
FEW_NODES = 300
COARSE_RUNGS = 10
# Falling temperatures, by how good the first multipliers are.
COLD_START = np.geomspace(0.3, 1e-3, 16)
WARM_START = np.geomspace(0.03, 1e-4, 14)
NEARLY = np.geomspace(0.01, 1e-4, 8)
SHORT_SECONDS = 1.0
# From this many links a product, the log link's expansion is loose.
DENSE_LINKS = 4
# A gap that calls for the larger SDP, and for rounding it until this many prices are drawn.
WIDE_GAP = 0.05
ROUNDED_PRICES = 1600


def solve(search: Search, sdp: SdpUse, seed: int = 0) -> None:
    if search.satisfied:
        return
    with search.step("message_passing"):
        pass_messages(search)
    if sdp == "always" or (sdp == "auto" and len(search.root.sizes) <= SDP_ALWAYS_PRODUCTS):
        # The SDP's bound spares the finish a hopeless search, unless it would take all the time.
        sdp_first = search.clock.left() > SHORT_SECONDS
        if not sdp_first:
            _finish(search)
        _tighten_by_sdp(search, search.root, seed)
        if sdp_first:
            _finish(search)
        return
    _finish(search)
    wide = search.problem.quadratic or search.gap_over(LOG_LINK_GAP)
    in_time = search.clock.left() > SDP_SECONDS_A_PRODUCT * len(search.root.sizes)
    if sdp == "auto" and wide and in_time and not search.closed:
        _tighten_by_sdp(search, search.problem, seed)


def _tighten_by_sdp(search: Search, problem: Problem, seed: int) -> None:
    """Where the SDP has the best bound and drops rungs, it is tighter again on those left."""
    while True:
        before = search.choices
        with search.step("sdp"):
            relax_sdp(search, problem, seed)
        stalls = search.bound_from != "sdp" or search.choices > 0.9 * before
        if search.over() or stalls or _only_branch(search):
            return
        problem = search.problem


def _finish(search: Search) -> None:
    if search.found and search.undecided > BRANCH_PRODUCTS and not search.over():
        with search.step("parts"):
            _solve_apart(search)
    if not search.over() and not _only_branch(search):
        with search.step("highs"):
            close_with_highs(search)
    if not search.over() and not search.problem.quadratic:
        with search.step("branching"):
            branch(search, _nodes_to_branch(search))


def _only_branch(search: Search) -> bool:
    """Whether branching is the quickest way to the end."""
    return search.found and not search.problem.quadratic and search.undecided <= BRANCH_PRODUCTS


def _nodes_to_branch(search: Search) -> float:
    if search.undecided <= BRANCH_PRODUCTS:
        return np.inf
    if search.bound_from == "sdp" and _dense(search.problem):
        return 0  # it would start from the far looser bound of message passing
    if search.undecided <= 4 * BRANCH_PRODUCTS:
        return FEW_NODES
    # Even on a long list, a wide gap often comes from a few strong links.
    return FEW_NODES * 4 * BRANCH_PRODUCTS // search.undecided * search.gap_over(LOG_LINK_GAP)


def _solve_apart(search: Search) -> None:
    """Every part gets its bound before any gets a share of the time to finish."""
    if not (whole := split(search.root, search.multipliers, search.gap_over(LOG_LINK_GAP))):
        return
    clock, parts, searches = search.clock.share(0.9), whole.parts, []
    for part in parts:
        if clock.out():
            raise SolverFailure(NO_TIME)
        apart = Search(whole.problem(part), search.prices[part.products], 0.0, clock)
        apart.baseline = apart.value - search.gain / len(parts)
        apart.multipliers = search.multipliers[part.rows]
        apart.tolerance = search.allowance / len(parts)
        pass_messages(apart)
        searches.append(apart)
    still_open = sorted((x for x in searches if not x.closed), key=lambda apart: apart.choices)
    for done, apart in enumerate(still_open):
        apart.clock = clock.share(min(1.5 / (len(still_open) - done), 1))
        if apart.undecided > BRANCH_PRODUCTS and apart.gap_over(WIDE_GAP) and _dense(apart.problem):
            _tighten_by_sdp(apart, apart.problem, seed=0)
        _finish(apart)
    prices = search.prices.copy()
    for part, apart in zip(parts, searches, strict=True):
        prices[part.products] = apart.prices
    search.polish(search.root, search.multipliers, [search.root.nearest(prices)])
    search.prove(whole.offset + sum(max(apart.bound, apart.value) for apart in searches))


def pass_messages(search: Search) -> None:
    """Bound, round, polish and prune, for as long as that drops rungs or narrows the gap."""
    temperatures = COLD_START
    if coarse := _coarse(search):
        search.multipliers, temperatures = _anneal(search, coarse, COLD_START).multipliers, NEARLY
    for turn in range(12):
        problem, choices, before = search.problem, search.choices, search.value
        gap = search.bound - before
        dual = _anneal(search, problem, WARM_START if turn else temperatures)
        search.multipliers = dual.multipliers
        search.prove(dual.bound)
        search.polish(problem, dual.multipliers, [dual.rungs])
        if not search.closed and (turn > 0 or search.value <= before):
            search.polish(problem, dual.multipliers, [problem.nearest(search.prices)])
        if search.over():
            return
        search.problem = focused(problem, dual)
        search.prune(dual.bound - dual.losses)
        narrower = search.bound - search.value < 0.8 * gap or (turn < 2 and not search.found)
        if search.over() or not (narrower or search.choices < 0.9 * choices):
            return


def _coarse(search: Search) -> Problem | None:
    """Every few rungs of long ladders: nearly the same multipliers, at a fraction of the cost."""
    problem = search.problem
    width = problem.valid.shape[1]
    if width < 2 * COARSE_RUNGS or len(problem.least) == 1:
        return None
    steps = problem.sizes[:, None] - 1
    keep = np.zeros(problem.valid.shape, bool)
    np.put_along_axis(keep, np.arange(COARSE_RUNGS) * steps // (COARSE_RUNGS - 1), True, axis=1)
    np.put_along_axis(keep, problem.nearest(search.prices)[:, None], True, axis=1)
    return problem.restricted(keep) if search.found else None


def _anneal(search: Search, problem: Problem, temperatures: Floats) -> Dual:
    relaxation = Relaxation(problem, problem.nearest(search.prices), search.multipliers)
    relaxation.sweep()
    if len(problem.least) > 1:
        for temperature in relaxation.spread() * temperatures:
            if relaxation.best.bound <= search.cutoff or search.clock.out():
                break
            relaxation.balance(temperature)
            relaxation.sweep()
    if not search.clock.out():
        relaxation.settle(30, 3e-6 * abs(relaxation.best.bound - search.baseline))
    return relaxation.best


def relax_sdp(search: Search, problem: Problem, seed: int) -> None:
    """Solve the SDP of the root or of the rungs in play; take its bound and its roundings."""
    if search.clock.out():
        raise SolverFailure(NO_TIME)
    n = len(problem.sizes)
    worth_one_cone = n <= BRANCH_PRODUCTS or search.gap_over(WIDE_GAP)
    curved = not problem.quadratic and _dense(problem) and worth_one_cone
    # A square is nearest to exp around its centre, and the SDP's answer spreads over the ladders.
    centre = problem.sizes // 2 if curved else problem.nearest(search.prices)
    sdp = MomentSdp(problem, centre, search.multipliers, curved)
    moments = sdp.solve(search.clock)
    dual = sdp.certify(moments, 3e-6 * search.gain)
    search.prove(dual.bound)
    count = 1 if search.closed else 3
    if n > BRANCH_PRODUCTS and search.gap_over(WIDE_GAP):
        count = max(count, ROUNDED_PRICES // n)  # no later step is likely to close this gap
    roundings = sdp.roundings(moments, count, np.random.default_rng(seed))
    search.polish(problem, dual.multipliers, roundings)
    if not search.closed:
        in_play = np.abs(search.problem.prices[:, :, None] - problem.prices[:, None]).argmin(axis=2)
        search.prune(dual.bound - take(dual.losses, in_play))


def _dense(problem: Problem) -> bool:
    """Whether many prices move each product, and all fit in one cone."""
    n = len(problem.sizes)
    return n <= DENSE_CLUSTER and len(problem.effect) >= DENSE_LINKS * n


def close_with_highs(search: Search) -> None:
    """Search the likeliest rungs first: better prices prune more, and often close the gap."""
    for size in CORE_RUNGS:
        problem = search.problem
        if search.choices <= 1.5 * size or not search.found or search.bound_from == "sdp":
            break
        dual = _anneal(search, problem, NEARLY)
        search.prove(dual.bound)
        keep = dual.losses <= np.sort(dual.losses[problem.valid])[len(problem.sizes) + size]
        keep[np.arange(len(keep)), problem.nearest(search.prices)] = True
        if core := problem.restricted(keep):
            _run_highs(search, core, FEW_NODES)
        search.prune(dual.bound - dual.losses)
        if search.over():
            return
    problem = search.problem
    most_pairs = MILP_PAIRS if problem.quadratic else MILP_PAIRS // 50
    # Try less where HiGHS must first make up for the SDP's bound, or where little is at stake.
    if search.bound_from == "sdp" or search.bound - search.value < 5 * search.allowance:
        most_pairs //= 4
    if not search.found or pair_counts(problem).sum() <= most_pairs:
        search.prove(_run_highs(search, problem, 10**9 if problem.quadratic else FEW_NODES))


def _run_highs(search: Search, problem: Problem, nodes: int) -> float:
    centre = problem.nearest(search.prices)
    rungs, bound = solve_milp(problem, centre, search.value, search.allowance, search.clock, nodes)
    if rungs is not None:
        start = search.problem.nearest(problem.prices_at(rungs))
        search.polish(search.problem, search.multipliers, [start])
    return bound
