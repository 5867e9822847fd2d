"""The parent sets among which A* chooses: all that can be optimal, or those that FoBa finds."""

from collections.abc import Iterator
from itertools import combinations
from math import comb, exp, sqrt
from typing import NamedTuple

import numpy as np

from pricerung.causal.clock import Clock, OutOfBudget
from pricerung.causal.families import Scorer, score_of
from pricerung.causal.foba import select
from pricerung.causal.kernels import inner, kernel
from pricerung.causal.knowledge import FREE, REQUIRED
from pricerung.causal.local import required_terms
from pricerung.causal.losses import factorise
from pricerung.causal.problem import DETERMINED, TIE, Problem

_MOST_SETS = 200_000  # for one node


class Choices(NamedTuple):
    """One node's parent sets."""

    terms: np.ndarray
    picked: np.ndarray  # [set, term]
    scores: np.ndarray

    def best_first(self) -> "Choices":
        order = np.argsort(self.scores.round(6), kind="stable")
        return Choices(self.terms, self.picked[order], self.scores[order])

    def masks(self, bits: np.ndarray) -> np.ndarray:
        """Each set as the union of its terms' `bits`."""
        return np.bitwise_or.reduce(self.picked * bits, axis=1)


def listing_cost(problem: Problem, node: int, limit: int) -> float:
    """About how many nanoseconds `every_set` takes, if nothing is pruned."""
    offered = problem.rules[node][problem.terms["owner"]]
    plain = is_plain(problem, node)
    count = int((offered == FREE if plain else offered > 0).sum())
    if count > 62:
        return np.inf
    shapes = int(np.bincount(problem.terms["owner"], offered > 0).max())
    sets = sum(comb(count, size) for size in range(min(count, limit * shapes) + 1))
    fit = problem.mixed * problem.data.shape[1] * 15 * max(1, problem.nodes["levels"][node])
    return sets * (10 if plain else 20_000 + fit)


def every_set(scorer: Scorer, node: int, limit: int, clock: Clock) -> Choices:
    """Each set of at most `limit` parents that beats all its subsets."""
    if is_plain(scorer.problem, node):
        return _gaussian_sets(scorer, node, limit, clock)
    problem, scores = scorer.problem, {}
    best: dict[tuple[int, ...], float] = {}  # of each set and its subsets
    for terms in _subsets(problem, node, limit):
        clock.check()
        score = score_of(scorer, node, list(terms))
        smaller = combinations(terms, len(terms) - 1) if terms else ()
        rival = min((best.get(subset, np.inf) for subset in smaller), default=np.inf)
        best[terms] = min(score, rival)
        if score < rival - TIE:
            scores[terms] = score
    return _choices(scores)


def foba_sets(
    scorer: Scorer, node: int, known: list[int], pool: set[int], inside: set[int], clock: Clock
) -> Choices:
    """FoBa's pick from `pool` for each way of barring parents in `inside`, and the `known` set.

    Barring a node that FoBa did not pick changes nothing, so only its picks are branched on.
    """
    problem = scorer.problem
    owner, required = problem.terms["owner"], required_terms(problem, node)
    scores = {tuple(known): score_of(scorer, node, known)}
    rank = np.full(len(problem.nodes), 2)
    rank[node] = 1
    needed = frozenset(owner[required].tolist())
    branches = [(frozenset(pool), needed, known)]
    while branches:
        if not clock.running() or len(scores) > _MOST_SETS:
            raise OutOfBudget
        offered, settled, start = branches.pop()
        rank[list(pool)] = 2
        rank[list(offered)] = 0
        terms = select(scorer, node, start, rank)
        scores[tuple(terms)] = score_of(scorer, node, terms)
        for parent in sorted(inside.intersection(owner[terms].tolist()) - settled):
            branches.append((offered - {parent}, settled, terms))
            settled |= {parent}  # the later branches keep it on offer, so none is met twice
    return _choices(scores)


def _choices(scores: dict[tuple[int, ...], float]) -> Choices:
    terms = sorted({term for chosen in scores for term in chosen})
    picked = np.array([[term in chosen for term in terms] for chosen in scores], bool)
    return Choices(np.array(terms, np.int64), picked, np.array(list(scores.values())))


def _subsets(problem: Problem, node: int, limit: int) -> Iterator[tuple[int, ...]]:
    """The sets of terms that keep the prior knowledge and the limits, smallest first."""
    owner = problem.terms["owner"].tolist()
    span = (problem.terms["end"] - problem.terms["first"]).tolist()
    offered = np.flatnonzero(problem.rules[node][owner]).tolist()
    needed = set(np.flatnonzero(problem.rules[node] == REQUIRED).tolist())
    shapes = int(np.bincount(owner).max())
    for size in range(min(len(offered), limit * shapes) + 1):
        for terms in combinations(offered, size):
            parents = {owner[term] for term in terms}
            fits = sum(span[term] for term in terms) <= problem.max_width or size == len(needed)
            if fits and len(parents) <= limit and needed <= parents:
                yield terms


def is_plain(problem: Problem, node: int) -> bool:
    """Whether the equation is Gaussian, with one column for its target and for each parent."""
    nodes, terms = problem.nodes, problem.terms
    columns = np.bincount(terms["owner"], terms["end"] - terms["first"])
    targets = nodes["end_target"][node] - nodes["first_target"][node]
    return not problem.mixed and targets == 1 and (columns[problem.rules[node] > 0] == 1).all()


def _gaussian_sets(scorer: Scorer, node: int, limit: int, clock: Clock) -> Choices:
    problem, about = scorer.problem, scorer.problem.nodes[node]
    required = required_terms(problem, node)
    free = problem.nodes["first_term"][problem.rules[node] == FREE]
    base = score_of(scorer, node, required)
    columns = [*problem.terms["first"][[*free, *required]], about["first_target"]]
    gram = problem.gram[np.ix_(columns, columns)]
    for given in range(len(free), len(columns) - 1):
        gram = _given(gram, given)
    kept = [*_weakest_first(gram, len(free)), len(columns) - 1]
    gram = np.ascontiguousarray(gram[np.ix_(kept, kept)])

    nats = max(about["weight"] * problem.data.shape[1] / 2, 1e-9)
    growth = exp(min((about["column_cost"] + about["term_cost"]) / nats, 50))
    depth = max(0, min(min(limit, problem.max_width) - len(required), len(free)))
    tree = _Tree.of(gram, depth)
    while not _grow(gram, tree, growth):
        if not clock.running() or tree.state[_FOUND] == _MOST_SETS:
            raise OutOfBudget
    masks, values = tree.masks[: tree.state[_FOUND]], tree.values[: tree.state[_FOUND]]
    picked = np.ones((len(masks), len(free) + len(required)), bool)
    picked[:, : len(free)] = masks[:, None] >> np.arange(len(free)) & 1
    terms = np.array([*free[kept[:-1]], *required], np.int64)
    return Choices(terms, picked, base + nats * np.log(values / values[0]))


def _given(gram: np.ndarray, column: int) -> np.ndarray:
    """The covariances given one column."""
    if gram[column, column] <= DETERMINED:
        return gram
    return gram - np.outer(gram[column], gram[column] / gram[column, column])


def _weakest_first(gram: np.ndarray, count: int) -> list[int]:
    """Forward selection's order, reversed: with it the bounds of `_grow` prune soonest."""
    left, order = list(range(count)), []
    while left:
        gains = gram[-1, left] ** 2 / np.maximum(gram[left, left], DETERMINED)
        order.append(left.pop(int(gains.argmax())))
        gram = _given(gram, order[-1])
    return order[::-1]


_DEPTH, _FOUND = range(2)
_RUN = 64


class _Tree(NamedTuple):
    """A depth-first walk over subsets that can pause. Most arrays have a row a depth."""

    rows: np.ndarray  # of the Cholesky factor
    variance: np.ndarray  # of each column and, last, the target, given the set so far
    covariance: np.ndarray  # of each column with the target, given the set so far
    added: np.ndarray  # the column added last; only lower ones may follow
    tried: np.ndarray  # the next column to try
    best: np.ndarray  # the least value on the way down
    floor: np.ndarray  # no set below leaves less variance
    square: np.ndarray
    masks: np.ndarray  # the sets found,
    values: np.ndarray  # and their residual variance × growth^size, which orders as the score does
    shared: np.ndarray  # the columns common to each run of sets, by which most runs are skipped
    state: np.ndarray

    @classmethod
    def of(cls, gram: np.ndarray, depth: int) -> "_Tree":
        rows, variance, covariance = np.zeros((3, depth + 1, len(gram)))
        added, tried = np.zeros((2, depth + 1), np.int64)
        best, floor = np.zeros((2, depth + 1))
        masks, values = np.empty(_MOST_SETS, np.int64), np.empty(_MOST_SETS)
        variance[0], covariance[0], added[0] = gram.diagonal(), gram[-1], len(gram) - 1
        shared = np.full(_MOST_SETS // _RUN + 1, -1)
        masks[0] = shared[0] = 0
        values[0] = best[0] = max(gram[-1, -1], DETERMINED)
        square, state = np.zeros_like(gram), np.array([0 if depth else -1, 1])
        return cls(
            rows,
            variance,
            covariance,
            added,
            tried,
            best,
            floor,
            square,
            masks,
            values,
            shared,
            state,
        )


@inner
def _least_variance(tree: _Tree, gram: np.ndarray, depth: int) -> float:
    """The target's variance given the set at `depth` and all the columns that may follow."""
    count, square = tree.added[depth], tree.square
    for i in range(count):
        for j in range(i + 1):
            rest = gram[i, j]
            for d in range(1, depth + 1):
                rest -= tree.rows[d, i] * tree.rows[d, j]
            square[i, j] = rest
        square[count, i] = tree.covariance[depth, i]
    square[count, count] = tree.variance[depth, -1]
    factorise(square, count + 1)
    return 1 / square[count, count] ** 2 if square[count, count] else 0.0


@inner
def _record(tree: _Tree, mask: int, value: float) -> float:
    """Keep a set unless one of its subsets is as good. Returns the value of the better."""
    found = tree.state[_FOUND]
    least = limit = np.float64(value).view(np.int64) + 1  # as integers, the loop is vector code
    for run in range((found - 1) // _RUN, -1, -1):
        if tree.shared[run] & ~mask:
            continue
        start, end = run * _RUN, min(run * _RUN + _RUN, found)
        masks, values = tree.masks[start:end], tree.values[start:end]
        for i in range(len(masks)):
            least = min(least, limit if masks[i] & ~mask else np.float64(values[i]).view(np.int64))
        if least < limit:
            return np.int64(least).view(np.float64)
    tree.shared[found // _RUN] &= mask
    tree.masks[found], tree.values[found] = mask, value
    tree.state[_FOUND] += 1
    return value


@kernel
def _grow(gram: np.ndarray, tree: _Tree, growth: float) -> bool:
    """Visit sets in the order of their bit masks, so each after its subsets. True when done.

    A branch is cut where even all its columns, at the price of one, cannot beat a subset.
    """
    depth, deepest = tree.state[_DEPTH], len(tree.best) - 1
    mask, price = 0, growth
    for d in range(1, depth + 1):
        mask, price = mask | 1 << tree.added[d], price * growth
    for _ in range(1_000_000):
        if depth < 0 or tree.state[_FOUND] == len(tree.masks):
            break
        column = tree.tried[depth]
        if column == tree.added[depth]:
            mask, price, depth = mask & ~(1 << column), price / growth, depth - 1
            continue
        tree.tried[depth] += 1
        variance, covariance = tree.variance[depth, column], tree.covariance[depth, column]
        if variance <= DETERMINED:
            continue
        left = max(tree.variance[depth, -1] - covariance**2 / variance, DETERMINED)
        best = tree.best[depth]
        if left * price < best:
            best = _record(tree, mask | 1 << column, left * price)
        if column == 0 or depth + 1 == deepest or tree.floor[depth] * price * growth >= best:
            continue
        below, scale = depth + 1, 1 / sqrt(variance)
        for i in range(column):
            rest = gram[column, i]
            for d in range(1, below):
                rest -= tree.rows[d, column] * tree.rows[d, i]
            tree.rows[below, i] = rest = rest * scale
            tree.variance[below, i] = tree.variance[depth, i] - rest * rest
            tree.covariance[below, i] = tree.covariance[depth, i] - rest * covariance * scale
        tree.variance[below, -1], tree.added[below], tree.tried[below] = left, column, 0
        tree.best[below], tree.floor[below] = best, tree.floor[depth]
        if column >= 4 and deepest - below >= 3:  # the bound costs less than such a branch
            tree.floor[below] = _least_variance(tree, gram, below)
        if tree.floor[below] * price * growth < best:
            mask, price, depth = mask | 1 << column, price * growth, below
    tree.state[_DEPTH] = depth
    return depth < 0
