"""Local search on the true rows: mend what is broken, then take moves and swaps that pay."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import njit

from pricerung.arrays import Bools, Floats, Ints
from pricerung.pricing.solver.layout import starts
from pricerung.pricing.solver.problem import FORBIDDEN, Problem

SWAP_CANDIDATES = 48
# Once the rules hold, only this many of the best moves are tried again, besides staying put.
SHORT_LIST = 2000
MOST_STRESS = 300
NO_MOVE = -1


class _Tables(NamedTuple):
    """A problem indexed by the product that moves. Each pair stands once from either end."""

    log_link: Bools
    sizes: Ints
    own: Floats
    link_start: Ints
    units_of: Ints
    effect: Floats
    term_start: Ints
    term_row: Ints
    weight: Floats
    direct: Floats
    pair_start: Ints
    partner: Ints
    tables: Floats
    row_scale: Floats
    multipliers: Floats


class _State(NamedTuple):
    rungs: Ints
    cross: Floats
    terms: Floats
    slack: Floats
    change: Floats  # since a trial began: in the objective, the breach and the Lagrangian


class Polisher:
    """A move is product × width + rung. It drags along the products that pair rules tie to it."""

    def __init__(self, problem: Problem, multipliers: Floats) -> None:
        self.problem = problem
        layout, n = problem.layout, len(problem.sizes)
        links = np.argsort(layout.price_of, kind="stable")
        self.terms = np.argsort(layout.term_product, kind="stable")
        mover, partner = np.concatenate([problem.pairs, problem.pairs[:, ::-1]]).T
        pairs = np.argsort(mover, kind="stable")
        size = problem.row_sizes()
        self.least_gain = 1e-12 * size[0]
        self.row_scale = 1 / np.where(size > 0, size, 1.0)
        self.tables = _Tables(
            layout.log_link,
            problem.sizes,
            problem.own,
            starts(layout.price_of, n),
            layout.units_of[links],
            problem.effect[links],
            starts(layout.term_product, n),
            layout.term_row[self.terms],
            problem.weight[self.terms],
            problem.direct[self.terms],
            starts(mover, n),
            partner[pairs],
            np.concatenate([problem.tables, problem.tables.transpose(0, 2, 1)])[pairs],
            self.row_scale.copy(),
            multipliers,
        )

    def polish(self, rungs: Ints, stop: Callable[[], bool], rounds: int = 30) -> Ints:
        """Better rungs near these. They keep the pair tables, and the rows if a way was found."""
        problem = self.problem
        rungs = problem.lifted(rungs).copy()
        self.tables.row_scale[:] = self.row_scale
        moves = np.flatnonzero(problem.valid & (problem.sizes > 1)[:, None])
        for _ in range(rounds):
            singles = np.stack([moves, np.full(len(moves), NO_MOVE)], axis=1)
            gain, breach, merit = self.try_moves(rungs, singles, keep=False).T
            mends = np.flatnonzero(breach < -1e-13)
            pays = np.flatnonzero((gain > self.least_gain) & (breach <= 0))
            chosen = pays[np.argsort(-merit[pays])]
            if len(mends):
                chosen = mends[np.argsort(merit[mends] / breach[mends])]
            before = rungs.copy()
            self.try_moves(rungs, singles[chosen], keep=True)
            if (rungs == before).all():
                self.try_moves(rungs, self._swaps(moves, merit, rungs), keep=True)
            if stop() or ((rungs == before).all() and not self._stress_broken_rows(rungs)):
                break
            if len(moves) > SHORT_LIST + len(rungs) and problem.value(rungs) > -np.inf:
                moves = moves[np.sort(np.argsort(-merit)[: SHORT_LIST + len(rungs)])]
        return rungs

    def _stress_broken_rows(self, rungs: Ints) -> bool:
        """Lets the rows that are still broken be mended at the cost of others."""
        broken = np.flatnonzero(self.problem.slack(rungs)[1:] < 0) + 1
        self.tables.row_scale[broken] *= 4
        return bool(len(broken) and (self.tables.row_scale < MOST_STRESS * self.row_scale).all())

    def _swaps(self, moves: Ints, merit: Floats, rungs: Ints) -> Ints:
        """Pairs of the moves that cost the Lagrangian least."""
        product, rung = np.divmod(moves, self.problem.prices.shape[1])
        real = np.flatnonzero(rungs[product] != rung)
        best = moves[real[np.argsort(-merit[real])[:SWAP_CANDIDATES]]]
        return best[np.stack(np.tril_indices(len(best), -1), axis=1)]

    def try_moves(self, rungs: Ints, trials: Ints, keep: bool) -> Floats:
        """[trial, (gain, breach, Lagrangian gain)]. With `keep`, those that help change `rungs`."""
        problem = self.problem
        terms = problem.terms(rungs)
        slack = np.bincount(problem.layout.term_row, terms) - problem.least
        state = _State(rungs, problem.cross_effects(rungs), terms[self.terms], slack, np.zeros(3))
        return _try_moves(self.tables, state, np.ascontiguousarray(trials), keep, self.least_gain)


@njit(cache=True, nogil=True)
def _try_moves(t: _Tables, state: _State, trials: Ints, keep: bool, least_gain: float) -> Floats:
    """Make each trial's moves and record their change. Undo them, unless `keep` and they help."""
    rungs, change, width = state.rungs, state.change, t.own.shape[1]
    changes = np.zeros((len(trials), 3))
    trail = np.empty((2 * t.own.size, 2), np.int64)
    for trial in range(len(trials)):
        change[0] = change[1] = change[2] = 0.0
        made = seen = 0
        for place in range(2):
            i, k = divmod(trials[trial, place], width)
            if i < 0 or rungs[i] == k:
                continue
            direction = 1 if k > rungs[i] else -1
            trail[made, 0], trail[made, 1] = i, rungs[i]
            made += 1
            _shift(t, state, i, k)
            while seen < made:
                i = trail[seen, 0]
                seen += 1
                for pair in range(t.pair_start[i], t.pair_start[i + 1]):
                    j = t.partner[pair]
                    h = rungs[j]
                    # Bands rise together, so the partner's nearest match lies the same way.
                    while 0 <= h < t.sizes[j] and t.tables[pair, rungs[i], h] == FORBIDDEN:
                        h += direction
                    if h != rungs[j] and 0 <= h < t.sizes[j]:
                        trail[made, 0], trail[made, 1] = j, rungs[j]
                        made += 1
                        _shift(t, state, j, h)
        for part in range(3):
            changes[trial, part] = change[part]
        helps = change[1] < -1e-13 or (change[1] <= 1e-15 and change[0] > least_gain)
        if not (keep and helps):
            for step in range(made - 1, -1, -1):
                _shift(t, state, trail[step, 0], trail[step, 1])
    return changes


# It allocates nothing, and counting references to its twenty arrays would take most of its time.
@njit(cache=True, nogil=True, _nrt=False)  # type: ignore[call-overload]
def _shift(t: _Tables, state: _State, i: int, k: int) -> None:
    """Move product i to rung k, and keep the state true."""
    rungs, cross, terms, slack, change = state
    old, rungs[i] = rungs[i], k
    for pair in range(t.pair_start[i], t.pair_start[i + 1]):
        h = rungs[t.partner[pair]]
        before, after = t.tables[pair, old, h], t.tables[pair, k, h]
        delta = (after if after > FORBIDDEN else 0.0) - (before if before > FORBIDDEN else 0.0)
        change[0] += delta
        change[2] += delta
    for link in range(t.link_start[i], t.link_start[i + 1] + 1):
        m = i  # after the products that it is linked to, i itself
        if link < t.link_start[i + 1]:
            m = t.units_of[link]
            cross[m] += t.effect[link, k] - t.effect[link, old]
        eta = t.own[m, rungs[m]] + cross[m]
        units = np.exp(eta) if t.log_link[m] else eta
        for term in range(t.term_start[m], t.term_start[m + 1]):
            delta = t.weight[term, rungs[m]] * units + t.direct[term, rungs[m]] - terms[term]
            terms[term] += delta
            r = t.term_row[term]
            change[2] += t.multipliers[r] * delta
            if r == 0:
                change[0] += delta
            else:
                change[1] += (min(slack[r], 0.0) - min(slack[r] + delta, 0.0)) * t.row_scale[r]
                slack[r] += delta
