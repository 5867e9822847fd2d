"""Iterated local search over the orders of one component.

A move takes one node to its best place in the order. A restart forces a few neighbouring nodes
out of place, lets only the nodes so disturbed move again, and is undone unless it is no worse.
"""

from typing import NamedTuple

import numpy as np

from pricerung.causal import families
from pricerung.causal.clock import Clock
from pricerung.causal.families import EFFORT, PARENT, WISHED, Scorer, marked
from pricerung.causal.foba import foba, select
from pricerung.causal.kernels import inner, kernel
from pricerung.causal.knowledge import REQUIRED
from pricerung.causal.problem import TIE, Problem

Parents = dict[int, list[int]]  # each node's terms; the keys are in order, parents first

RANDOM, HEAD, TAIL, FRUITLESS = range(4)
_SLICE = 20_000_000  # the effort between looks at the clock
_REFUND = 200  # the further restarts that an improvement earns
_REACH = 6  # a node slides on until the score has risen by this many edges' penalties


class Walk(NamedTuple):
    order: np.ndarray
    rank: np.ndarray  # by node: 2 × place + 2, so that a moving node fits between; 0 if outside
    family: np.ndarray  # by node
    best_order: np.ndarray
    best_family: np.ndarray
    queue: np.ndarray  # a ring of the nodes that may gain from a move
    queued: np.ndarray
    change: np.ndarray  # by place: the change in score if the moving node went there,
    moved: np.ndarray  # its family there, and the family of the node that it passed
    counters: np.ndarray


def first_order(problem: Problem, members: np.ndarray) -> list[int]:
    """Next comes the node that those before it explain best, so that neighbours start close."""
    columns = problem.nodes["first_target"][members]
    gram = problem.gram[np.ix_(columns, columns)]
    needs = problem.rules[np.ix_(members, members)] == REQUIRED
    waiting = needs.sum(axis=1)
    rows = np.zeros_like(gram)
    variance = np.ones(len(members))
    strength = 1e-3 * (gram**2).mean(axis=1)  # settles the first pick and other ties
    order = []
    for i in range(len(members)):
        pick = np.where(waiting == 0, np.round(variance - strength, 7), np.inf).argmin()
        order.append(int(members[pick]))
        if variance[pick] > 1e-8:
            rows[i] = (gram[pick] - rows[:i, pick] @ rows[:i]) / np.sqrt(variance[pick])
            variance -= rows[i] ** 2
        waiting -= needs[:, pick]
        waiting[pick] = -1
    return order


def required_terms(problem: Problem, node: int) -> list[int]:
    return problem.nodes["first_term"][problem.rules[node] == REQUIRED].tolist()


def improve(scorer: Scorer, start: Parents, effort: int, seed: int, clock: Clock) -> Parents:
    """The best order found from `start`. Allowed parents outside it count as coming first."""
    memo, count, size = scorer.memo, len(scorer.problem.nodes), len(start)
    order = np.array(list(start))
    rank, family = np.zeros((2, count), np.int64)
    rank[order] = 2 * np.arange(size) + 2
    found = dict(start)
    for node, terms in start.items():
        # A first Gaussian pass is quick, and is made even when time is up: no graph is worse.
        if not clock.running() and scorer.problem.mixed:
            return found
        found[node] = select(scorer, node, terms, rank)
    if size == 1:
        return found
    walk = Walk(
        order=order,
        rank=rank,
        family=family,
        best_order=order.copy(),
        best_family=family.copy(),
        queue=order.copy(),
        queued=rank > 0,
        change=np.zeros(size),
        moved=np.zeros((size, 2), np.int64),
        counters=np.array([seed, 0, size, 0]),
    )
    families.make_room(memo)
    _recall(scorer, found, walk.family)
    walk.best_family[:] = walk.family
    while clock.running() and not _walk(scorer, walk, effort, memo.used[EFFORT] + _SLICE):
        if families.crowded(memo):
            now, best = _read(scorer, order, walk.family), _read(scorer, order, walk.best_family)
            families.make_room(memo)
            _recall(scorer, now, walk.family)
            _recall(scorer, best, walk.best_family)
    scores = memo.families["score"]
    if scores[walk.family[order]].sum() < scores[walk.best_family[order]].sum() - TIE:
        return _read(scorer, order, walk.family)
    return _read(scorer, walk.best_order, walk.best_family)


def _read(scorer: Scorer, order: np.ndarray, family: np.ndarray) -> Parents:
    return {node: families.terms_of(scorer.memo, family[node]) for node in order.tolist()}


def _recall(scorer: Scorer, parents: Parents, family: np.ndarray) -> None:
    for node, terms in parents.items():
        family[node] = families.family_of(scorer, node, terms)


@inner
def _draw(counters: np.ndarray, limit: int) -> np.int64:
    """A number below `limit`, from Knuth's 64-bit linear congruential generator."""
    state = np.uint64(counters[RANDOM]) * np.uint64(6364136223846793005) + np.uint64(1)
    counters[RANDOM] = np.int64(state)
    return np.int64(state >> np.uint64(33)) * limit >> 31


@inner
def _wake(s: Scorer, walk: Walk, family: int, but: int) -> None:
    """Queue a family's members."""
    record = s.memo.families[family]
    for i in range(-1, record.size):
        node = s.problem.terms[s.memo.pool[record.start + i]].owner if i >= 0 else record.node
        if walk.rank[node] and not walk.queued[node] and node != but:
            walk.queued[node] = True
            walk.queue[walk.counters[TAIL] % len(walk.queue)] = node
            walk.counters[TAIL] += 1


@inner
def _slide(s: Scorer, walk: Walk, node: int, goal: int, patience: float) -> int:
    """Price each place from the node's own to `goal`, by swaps with one neighbour at a time.

    Stops at a required edge, or where the score has risen by `patience`. Returns the last place.
    """
    records, marks, home = s.memo.families, s.memo.marks, walk.rank[node]
    place, own, change = home // 2 - 1, walk.family[node], 0.0
    step = 1 if goal > place else -1
    mine, theirs = (WISHED, PARENT) if step > 0 else (PARENT, WISHED)
    while place != goal and change < patience:
        other = walk.order[place + step]
        passed = walk.family[other]
        if marked(marks, own, mine, other) or marked(marks, passed, theirs, node):
            if max(s.problem.rules[node, other], s.problem.rules[other, node]) == REQUIRED:
                break
            walk.rank[node] = walk.rank[other] + step
            before = records[own].score + records[passed].score
            if marked(marks, own, mine, other):
                own = foba(s, own, walk.rank)
            if marked(marks, passed, theirs, node):
                passed = foba(s, passed, walk.rank)
            if own == families.FULL or passed == families.FULL:
                break
            change += records[own].score + records[passed].score - before
            s.memo.used[EFFORT] += 200
        place += step
        walk.change[place], walk.moved[place, 0], walk.moved[place, 1] = change, own, passed
    walk.rank[node] = home
    return place


@inner
def _move(s: Scorer, walk: Walk, node: int, goal: int, wake: np.bool_) -> None:
    """Take the node to a place that `_slide` has priced, and queue the families that change."""
    place = walk.rank[node] // 2 - 1
    if place == goal:
        return
    step = 1 if goal > place else -1
    for p in range(place + step, goal + step, step):
        other = walk.order[p]
        if wake and walk.family[other] != walk.moved[p, 1]:
            _wake(s, walk, walk.family[other], node)
            _wake(s, walk, walk.moved[p, 1], node)
        walk.family[other] = walk.moved[p, 1]
        walk.order[p - step], walk.rank[other] = other, 2 * (p - step) + 2
    if wake:
        _wake(s, walk, walk.family[node], node)
        _wake(s, walk, walk.moved[goal, 0], np.int64(-1))
    walk.order[goal], walk.rank[node], walk.family[node] = node, 2 * goal + 2, walk.moved[goal, 0]


@inner
def _best_place(walk: Walk, low: int, high: int) -> int:
    """One of the best places at random: drifting among equivalent graphs opens new moves."""
    least, ties = 0.0, np.int64(0)
    for place in range(low, high + 1):
        least = min(least, walk.change[place])
    for place in range(low, high + 1):
        ties += walk.change[place] < least + TIE
    pick = _draw(walk.counters, ties)
    for place in range(low, high + 1):
        pick -= walk.change[place] < least + TIE
        if pick < 0:
            return place
    return high


@inner
def _keep_better(s: Scorer, walk: Walk) -> int:
    """Keep this order unless the best is better. Returns how many nodes have a parent inside."""
    records, change, linked = s.memo.families, 0.0, 0
    for node in walk.order:
        change += records[walk.family[node]].score - records[walk.best_family[node]].score
    fruitless = walk.counters[FRUITLESS]
    walk.counters[FRUITLESS] = max(fruitless - _REFUND, 0) if change < -0.1 else fruitless + 1
    for place in range(len(walk.order)):
        if change < TIE:
            node = walk.best_order[place] = walk.order[place]
            walk.best_family[node] = walk.family[node]
        else:
            node = walk.order[place] = walk.best_order[place]
            walk.family[node], walk.rank[node] = walk.best_family[node], 2 * place + 2
        linked += _some_parent(s, walk, node) >= 0
    return linked


@inner
def _some_parent(s: Scorer, walk: Walk, node: int) -> int:
    """A parent inside the component at random, or −1."""
    record = s.memo.families[walk.family[node]]
    first = _draw(walk.counters, np.int64(record.size))
    for i in range(record.size):
        at = first + i - record.size * (first + i >= record.size)
        parent = s.problem.terms[s.memo.pool[record.start + at]].owner
        if walk.rank[parent]:
            return parent
    return -1


@kernel
def _walk(s: Scorer, walk: Walk, effort: int, pause_at: int) -> bool:
    """Move and restart until the search ends (True) or the effort reaches `pause_at` (False)."""
    counters, size = walk.counters, len(walk.order)
    while s.memo.used[EFFORT] < pause_at:
        s.memo.used[EFFORT] += 10 * size
        if counters[HEAD] < counters[TAIL]:
            node = walk.queue[counters[HEAD] % size]
            counters[HEAD] += 1
            walk.queued[node] = False
            about = s.problem.nodes[node]
            patience = _REACH * (about.column_cost + about.term_cost + 1)
            walk.change[walk.rank[node] // 2 - 1] = 0.0
            low = _slide(s, walk, node, np.int64(0), patience)
            place = _best_place(walk, low, _slide(s, walk, node, size - 1, patience))
            _move(s, walk, node, place, walk.change[place] < -TIE)
            continue
        if effort * _keep_better(s, walk) <= counters[FRUITLESS]:
            return True
        node = walk.order[_draw(counters, size)]
        for _ in range(1 + _draw(counters, np.int64(3))):  # turn edges round, each near the last
            parent = _some_parent(s, walk, node)
            if parent < 0:
                goal, parent = size - 1, node
            elif _draw(counters, np.int64(2)):
                goal = walk.rank[parent] // 2 - 1
            else:
                goal, node, parent = walk.rank[node] // 2 - 1, parent, node
            _move(s, walk, node, _slide(s, walk, node, goal, np.inf), np.bool_(True))
            node = parent
    return False
