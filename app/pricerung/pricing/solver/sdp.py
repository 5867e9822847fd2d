"""The SDP relaxation of the BQP in moment form, solved with cvxpy, and the bound that it proves.

Each product has weights x on its rungs and a few price features φ. For a cone of products, the
moment matrix of v = (1, φ₁, φ₂, …) must be positive semidefinite. Its first row and diagonal blocks
are linear in x, and its other blocks are variables that stand for the products of two prices.

The solver's objective is not trusted. Its dual matrices S are made semidefinite, so that vᵀSv ≥ 0
at every choice of rungs; added to the Lagrangian, they cancel the pair terms, and message passing
bounds the sum. That bound is valid whatever the solver returned.
"""

import signal
from dataclasses import dataclass
from threading import Event
from time import monotonic

import cvxpy as cp
import numpy as np
import scs
from scipy import sparse

from pricerung.arrays import Floats, Ints
from pricerung.pricing.solver.clock import Clock, SolverFailure
from pricerung.pricing.solver.cones import choose_cones, price_features
from pricerung.pricing.solver.curvature import paired_squares, tangent_and_curvature
from pricerung.pricing.solver.expansion import (
    by_rung,
    centred_rows,
    expand_lagrangian,
    expand_rows,
    one_hot,
)
from pricerung.pricing.solver.layout import unite
from pricerung.pricing.solver.messages import Dual, Edges, Relaxation
from pricerung.pricing.solver.problem import FORBIDDEN, Problem

ACCURACY = 4e-4
ITERATIONS = 300
# SCS's own limit leaves out its set-up, and the bound and the rounding come after it.
TIME_SHARE = 0.6


@dataclass(frozen=True)
class Moments:
    """What the solver returned. The lists have an item for each batch of cones."""

    weights: Floats  # [product, rung]
    matrices: list[Floats]
    duals: list[Floats]
    multipliers: Floats


class MomentSdp:
    """With `curved`, it relaxes the log link by `curvature`, with all products in one cone."""

    def __init__(
        self, problem: Problem, centre: Ints, multipliers: Floats, curved: bool = False
    ) -> None:
        self.curvature = None
        if curved:
            problem, self.curvature = tangent_and_curvature(problem, centre)
            self.cones = [np.arange(len(centre))[None]]
        else:
            self.cones = choose_cones(problem, expand_lagrangian(problem, centre, multipliers))
        self.problem, self.centre = problem, centre
        self.features = price_features(problem, centre)
        pairs = [cones[:, _upper(cones)].transpose(0, 2, 1).reshape(-1, 2) for cones in self.cones]
        self.pairs = np.concatenate([np.empty((0, 2), int), *pairs])
        # The problem's edges and the cones' pairs in one list, and the place there of each.
        own_ends = problem.layout.ends
        self.ends, place = unite(np.concatenate([own_ends, self.pairs]), len(centre))
        self.edge_place, self.pair_place = np.split(place, [len(own_ends)])
        self.rungs = int(problem.sizes.sum())
        self.rank = self.features.shape[2]
        self.width = self.rungs + len(self.pairs) * self.rank**2

    def solve(self, clock: Clock) -> Moments:
        problem = self.problem
        rows, slack = self._rows()
        largest = abs(rows).max(axis=1).toarray()
        scale = 1 / np.where(largest > 0, largest, 1.0)
        scale[0] = self.rungs / (abs(rows[[0]]).sum() or 1.0)
        rows = sparse.csr_array(rows * scale[:, None])

        z = cp.Variable(self.width)
        x = z[: self.rungs]
        matrices = [cp.reshape(a @ z + b.ravel(), b.shape, order="C") for a, b in self._moments()]
        cones = [matrix >> 0 for matrix in matrices]
        totals = [rows[1:] @ z >= -(slack * scale)[1:]] if len(slack) > 1 else []
        orders = [_cumulative_order(problem) @ x >= 0] if len(problem.pairs) else []
        program = cp.Problem(
            cp.Maximize(rows[[0]].toarray()[0] @ z),
            [x >= 0, one_hot(problem).tocsr() @ x == 1, *cones, *totals, *orders],
        )
        clock.run(lambda abandoned: _run_scs(program, clock.deadline, abandoned))
        if z.value is None or not np.isfinite(z.value).all():
            raise SolverFailure("SCS gave no finite answer")

        weights = np.zeros(problem.valid.shape)
        weights[problem.valid] = x.value
        multipliers = np.concatenate([[1.0], *(total.dual_value for total in totals)])
        return Moments(
            weights,
            [np.asarray(matrix.value) for matrix in matrices],
            [np.reshape(cone.dual_value, cone.shape) / scale[0] for cone in cones],
            multipliers * scale / scale[0],
        )

    def certify(self, moments: Moments, enough: float) -> Dual:
        """A valid bound from any dual matrices and multipliers."""
        problem, phi = self.problem, self.features
        multipliers = np.maximum(np.nan_to_num(moments.multipliers, posinf=0.0), 0.0)
        multipliers[0] = 1.0
        bonus = np.zeros(problem.valid.shape)
        tables = [problem.tables]
        for cones, dual in zip(self.cones, moments.duals, strict=True):
            root = _square_root(dual)
            s = root @ root.transpose(0, 2, 1)
            (count, size), own = cones.shape, phi[cones]
            first = s[:, 0, 1:].reshape(count, size, self.rank)
            blocks = s[:, 1:, 1:].reshape(count, size, self.rank, size, self.rank)
            alone = 2 * np.einsum("cakf,caf->cak", own, first) + s[:, :1, :1] / size
            np.add.at(bonus, cones, alone + np.einsum("cakf,cafag,cakg->cak", own, blocks, own))
            a, b = _upper(cones)
            between = blocks.transpose(0, 1, 3, 2, 4)[:, a, b]
            table = 2 * own[:, a] @ between @ own[:, b].transpose(0, 1, 3, 2)
            tables.append(table.reshape(-1, *table.shape[2:]))
        if curvature := self.curvature:
            weights = multipliers @ curvature.weights
            bonus += np.tensordot(weights, curvature.effects**2, 1)
            tables[1] += paired_squares(weights, curvature.effects, self.pairs)

        edges = self._edges(np.concatenate(tables))
        relaxation = Relaxation(problem, self.centre, multipliers, edges, bonus)
        relaxation.settle(30, enough)
        return relaxation.best

    def _edges(self, tables: Floats) -> Edges:
        """`tables` has the problem's own, then one for each pair in a cone."""
        layout, count = self.problem.layout, len(self.ends)
        links, table_of = np.full((count, 2), -1), np.full(count, -1)
        links[self.edge_place] = layout.edge_links
        owners = np.concatenate([self.edge_place[layout.pair_edge], self.pair_place])
        tabled, place = np.unique(owners, return_inverse=True)
        table_of[tabled] = np.arange(len(tabled))
        summed = np.zeros((len(tabled), *tables.shape[1:]))
        np.add.at(summed, place, tables)
        return Edges(self.ends, links, table_of, summed)

    def roundings(self, moments: Moments, count: int, rng: np.random.Generator) -> list[Ints]:
        """The heaviest rungs, then draws from a normal law with the SDP's moments of the prices."""
        linear = self.features[:, :, 0]
        mean = (moments.weights * linear).sum(axis=1)
        draws = np.tile(mean, (count - 1, 1))
        by_size = sorted(
            zip(self.cones, moments.matrices, strict=True), key=lambda c: c[0].shape[1]
        )
        for cones, matrix in by_size:
            centre = matrix[:, 1 :: self.rank, :1]
            spread = matrix[:, 1 :: self.rank, 1 :: self.rank] - centre * centre.transpose(0, 2, 1)
            noise = _square_root(spread) @ rng.standard_normal((*cones.shape, count - 1))
            draws[:, cones] = mean[cones] + noise.transpose(2, 0, 1)
        distance = np.where(self.problem.valid, np.abs(linear - draws[:, :, None]), np.inf)
        heaviest = np.where(self.problem.valid, moments.weights, -np.inf).argmax(axis=1)
        return [heaviest, *distance.argmin(axis=2)]

    def _rows(self) -> tuple[sparse.csr_array, Floats]:
        """The rows as changes from the centre, and their slack there."""
        problem, layout = self.problem, self.problem.layout
        unary, left, right = expand_rows(problem, self.centre)
        linear, slack = centred_rows(problem, unary, self.centre)

        pair_of = np.full(len(self.ends), -1)
        pair_of[self.pair_place] = np.arange(len(self.pairs))
        pair = pair_of[self.edge_place[layout.link_edge[layout.cross_link]]]
        cross = np.flatnonzero(pair >= 0)
        term, link = layout.cross_term[cross], layout.cross_link[cross]
        i, j = layout.units_of[link], layout.price_of[link]
        projector = self.features / problem.sizes[:, None, None]
        own = np.einsum("ck,ckf->cf", left[term], projector[i])
        other = np.einsum("ck,ckf->cf", right[cross], projector[j])
        block = own[:, :, None] * other[:, None, :]
        block = np.where((i < j)[:, None, None], block, block.transpose(0, 2, 1))
        area = self.rank**2
        columns = pair[cross, None] * area + np.arange(area)
        at = np.repeat(layout.term_row[term], area), columns.ravel()
        paired = sparse.coo_array((block.ravel(), at), (len(slack), self.width - self.rungs))
        rows = sparse.hstack([linear, paired], format="csr")
        if curvature := self.curvature:
            alone = np.tensordot(curvature.weights, curvature.effects**2, 1)[:, problem.valid]
            effects = np.einsum("mjk,jkf->mjf", curvature.effects, projector)
            both = [paired_squares(w, effects, self.pairs).ravel() for w in curvature.weights]
            rows += sparse.csr_array(np.hstack([alone, both]))
        return rows, slack

    def _moments(self) -> list[tuple[sparse.csr_array, Floats]]:
        """For each batch, a and b such that a @ z + b is its stack of moment matrices."""
        maps, rank, column = [], self.rank, self.rungs
        for cones in self.cones:
            count, size = cones.shape
            order = 1 + size * rank
            cell = np.arange(count * order**2).reshape(count, order, order)
            blocks = cell[:, 1:, 1:].reshape(count, size, rank, size, rank).transpose(0, 1, 3, 2, 4)
            phi = self.features[cones].transpose(0, 1, 3, 2)
            diagonal = blocks[:, np.arange(size), np.arange(size)]
            cells = [cell[:, 0, 1:], cell[:, 1:, 0], diagonal]
            values = [phi, phi, phi[:, :, :, None] * phi[:, :, None, :]]
            members = [np.repeat(cones, repeats) for repeats in (rank, rank, rank**2)]
            linear = by_rung(
                self.problem,
                np.concatenate([part.ravel() for part in cells]),
                np.concatenate(members),
                np.concatenate([part.reshape(-1, phi.shape[-1]) for part in values]),
            )
            a, b = _upper(cones)
            above, below = blocks[:, a, b].ravel(), blocks[:, b, a].swapaxes(2, 3).ravel()
            free = column + np.arange(len(above))
            column += len(above)
            at = (
                np.concatenate([linear.row, above, below]),
                np.concatenate([linear.col, free, free]),
            )
            data = np.concatenate([linear.data, np.ones(2 * len(free))])
            corner = np.zeros(cell.shape)
            corner[:, 0, 0] = 1
            maps.append((sparse.csr_array((data, at), (cell.size, self.width)), corner))
        return maps


def _run_scs(program: cp.Problem, deadline: float, abandoned: Event) -> None:
    data, chain, inverse = program.get_problem_data(cp.SCS, canon_backend="SCIPY", solver_opts={})
    if abandoned.is_set():
        return
    options = {
        "eps_abs": ACCURACY,
        "eps_rel": ACCURACY,
        "max_iters": ITERATIONS,
        "time_limit_secs": max(TIME_SHARE * (deadline - monotonic()), 1e-3),
    }
    solution = chain.solve_via_data(program, data, solver_opts=options)
    if solution["info"]["status_val"] == scs.SIGINT:
        # While it runs, SCS takes Ctrl-C for itself. Hand it on to the program.
        signal.raise_signal(signal.SIGINT)
    # Unlike `unpack_results`, this does not warn of an inaccurate answer. The bound allows for one.
    answer = chain.invert(solution, inverse)
    if answer.status not in cp.settings.SOLUTION_PRESENT:
        raise SolverFailure(f"SCS ended as {solution['info']['status']}")
    program.unpack(answer)


def _cumulative_order(problem: Problem) -> sparse.csr_array:
    """Pair rules as rows ≥ 0: if one price is at least rung k, the other is at least k's match."""
    allowed, rung = problem.tables > FORBIDDEN, np.arange(problem.valid.shape[1])
    blocks = []
    for (mover, partner), axis in ((problem.pairs.T, 2), (problem.pairs.T[::-1], 1)):
        match = allowed.argmax(axis=axis)
        pair, k = np.nonzero(np.diff(match, axis=1, prepend=0) > 0)
        rows = np.arange(len(pair))
        follows = by_rung(problem, rows, partner[pair], 1.0 * (rung >= match[pair, k][:, None]))
        leads = by_rung(problem, rows, mover[pair], (rung >= k[:, None]).astype(float))
        blocks.append(follows - leads)
    # A row of zeros keeps the matrix from being empty where no rule cuts anything off.
    return sparse.vstack([*blocks, sparse.csr_array((1, problem.sizes.sum()))], format="csr")


def _upper(cones: Ints) -> Ints:
    """The places a < b of each pair of members."""
    return np.stack(np.triu_indices(cones.shape[1], 1))


def _square_root(matrices: Floats) -> Floats:
    """R such that R·Rᵀ is the nearest positive semidefinite matrix to each."""
    finite = np.nan_to_num(matrices, posinf=0.0, neginf=0.0)
    values, vectors = np.linalg.eigh((finite + finite.transpose(0, 2, 1)) / 2)
    return vectors * np.sqrt(np.maximum(values, 0))[:, None, :]
