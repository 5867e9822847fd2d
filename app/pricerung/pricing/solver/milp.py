"""The BQP as a mixed-integer linear program for HiGHS: a variable a rung, and a pair of rungs."""

from threading import Event
from typing import NamedTuple

import highspy
import numpy as np
from scipy import sparse

from pricerung.arrays import Floats, Ints
from pricerung.pricing.solver.clock import Clock, SolverFailure
from pricerung.pricing.solver.expansion import centred_rows, expand_rows, one_hot, rung_columns
from pricerung.pricing.solver.layout import ragged
from pricerung.pricing.solver.problem import FORBIDDEN, Problem

Status = highspy.HighsModelStatus

# On the little that message passing leaves, restarts and sub-MIPs would take most of the time.
SETTINGS = {
    "threads": 1,
    "mip_feasibility_tolerance": 1e-8,
    "mip_allow_restart": False,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
}


class Outcome(NamedTuple):
    rungs: Ints | None
    bound: float  # on the expansion; −∞ if no rungs keep the rows


def pair_counts(problem: Problem) -> Ints:
    """How many pair variables each edge needs. With one end fixed, a link is linear."""
    first, second = problem.sizes[problem.layout.ends.T]
    needed = np.minimum(first, second) > 1
    needed[problem.layout.pair_edge] = True
    return first * second * needed


class Program(NamedTuple):
    """Minimise cost·z with lower ≤ matrix·z ≤ upper and 0 ≤ z ≤ allowed; the first `rungs` whole.

    The problem's objective is at_centre − cost·z ÷ scale.
    """

    cost: Floats
    matrix: sparse.csr_array
    lower: Floats
    upper: Floats
    allowed: Floats
    rungs: int
    at_centre: float
    scale: float


def formulate(problem: Problem, centre: Ints) -> Program:
    rows, slack, balance, allowed = _rows_and_balances(problem, centre)
    # A solver's tolerances are absolute, so each row is brought to the same size.
    largest = abs(rows).max(axis=1).toarray()
    scale = 100 / np.where(largest > 0, largest, 1.0)
    rows = sparse.csr_array(rows * scale[:, None])
    sums = (np.arange(balance.shape[0]) < len(problem.sizes)).astype(float)
    return Program(
        cost=-rows[[0]].toarray()[0],
        matrix=sparse.vstack([rows[1:], balance], format="csr"),
        lower=np.concatenate([-(slack * scale)[1:], sums]),
        upper=np.concatenate([np.full(len(slack) - 1, np.inf), sums]),
        allowed=allowed,
        rungs=int(problem.sizes.sum()),
        at_centre=slack[0],
        scale=scale[0],
    )


def load(program: Program, **options: float) -> highspy.Highs:
    lp, kinds = highspy.HighsLp(), highspy.HighsVarType
    lp.num_row_, lp.num_col_ = program.matrix.shape
    lp.col_cost_ = program.cost
    lp.col_lower_, lp.col_upper_ = np.zeros(lp.num_col_), program.allowed
    lp.row_lower_, lp.row_upper_ = program.lower, program.upper
    lp.a_matrix_.format_ = highspy.MatrixFormat.kRowwise
    lp.a_matrix_.start_, lp.a_matrix_.index_ = program.matrix.indptr, program.matrix.indices
    lp.a_matrix_.value_ = program.matrix.data
    pairs = lp.num_col_ - program.rungs
    lp.integrality_ = [kinds.kInteger] * program.rungs + [kinds.kContinuous] * pairs
    highs = highspy.Highs()
    for name, value in {"output_flag": False, "mip_rel_gap": 0.0, **options}.items():
        highs.setOptionValue(name, value)
    highs.passModel(lp)
    return highs


def solve_milp(
    problem: Problem, centre: Ints, cutoff: float, allowance: float, clock: Clock, nodes: int
) -> Outcome:
    """Maximise the expansion at `centre` to within `allowance`, among rungs worth over `cutoff`."""
    program = formulate(problem, centre)
    highs = load(
        program,
        time_limit=clock.left(),
        mip_abs_gap=allowance * program.scale,
        objective_bound=(program.at_centre - cutoff) * program.scale,
        mip_max_nodes=nodes,
        **SETTINGS,
    )

    def run(abandoned: Event) -> None:
        highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(abandoned.is_set()))
        highs.run()

    clock.run(run)
    status, info = highs.getModelStatus(), highs.getInfo()
    if status in (Status.kInfeasible, Status.kObjectiveBound):
        return Outcome(None, cutoff)
    if status not in (Status.kOptimal, Status.kTimeLimit, Status.kSolutionLimit):
        raise SolverFailure(highs.modelStatusToString(status))
    bound = max(program.at_centre - info.mip_dual_bound / program.scale, cutoff)
    if not highs.getSolution().value_valid:
        return Outcome(None, bound)
    weights = np.zeros(problem.valid.shape)
    weights[problem.valid] = highs.getSolution().col_value[: program.rungs]
    return Outcome(weights.argmax(axis=1), bound)


def _rows_and_balances(
    problem: Problem, centre: Ints
) -> tuple[sparse.csr_array, Floats, sparse.csr_array, Floats]:
    """The rows as changes from the centre, their slack there, the balances, and upper bounds.

    The balances say that a product's rung variables sum to 1, and that an edge's pair variables
    sum to the rung variables of either end.
    """
    layout, sizes = problem.layout, problem.sizes
    unary, left, right = expand_rows(problem, centre)
    linear, slack = centred_rows(problem, unary, centre)
    counts = pair_counts(problem)
    offset, total = np.cumsum(counts) - counts, counts.sum()
    edge, place = ragged(counts)
    first, second = np.divmod(place, sizes[layout.ends[edge, 1]])

    cross_edge = layout.link_edge[layout.cross_link]
    cross, place = ragged(counts[cross_edge])
    column = offset[cross_edge[cross]] + place
    link, term = layout.cross_link[cross], layout.cross_term[cross]
    forward = layout.units_of[link] < layout.price_of[link]
    own = np.where(forward, first[column], second[column])
    other = np.where(forward, second[column], first[column])
    values = left[term, own] * right[cross, other]
    paired = sparse.coo_array((values, (layout.term_row[term], column)), (len(slack), total))

    pair, place = ragged(counts[layout.pair_edge])
    column = offset[layout.pair_edge[pair]] + place
    values = problem.tables[pair, first[column], second[column]]
    allowed = np.ones(total)
    allowed[column] = values > FORBIDDEN
    tabled = sparse.coo_array((values * allowed[column], (0 * column, column)), paired.shape)

    blocks = [[one_hot(problem), None]]
    for end, rung in zip(layout.ends.T, (first, second), strict=True):
        heights = sizes[end] * (counts > 0)
        owner, place = ragged(heights)
        at = np.arange(len(owner)), rung_columns(problem)[end[owner], place]
        rung_side = sparse.coo_array((-np.ones(len(owner)), at), (len(owner), sizes.sum()))
        at = (np.cumsum(heights) - heights)[edge] + rung, np.arange(total)
        blocks.append([rung_side, sparse.coo_array((np.ones(total), at), (len(owner), total))])
    rows = sparse.hstack([linear, paired + tabled], format="csr")
    upper = np.concatenate([np.ones(sizes.sum()), allowed])
    return rows, slack, sparse.block_array(blocks, format="csr"), upper
