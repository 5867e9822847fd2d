"""A* over the subsets of one component: the shortest path from no node placed to all.

Placing a node costs the score of its best parent set among those already placed. The heuristic
is a pattern database: the nodes are split into groups, and each group's remaining nodes are
ordered exactly while all other nodes count as placed. It is consistent, so a state's first
expansion is by a shortest path.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from pricerung.causal.clock import Clock
from pricerung.causal.problem import TIE, inner, kernel

MAX_NODES = 60
_BITS = 6  # a set of nodes is looked up this many bits at a time
STATE = np.dtype([("placed", "i8"), ("cost", "f8"), ("last", "i1"), ("closed", "?")])
_ENTRY = np.dtype([("estimate", "f8"), ("slot", "i8")])
STATE_BYTES = 2 * STATE.itemsize + _ENTRY.itemsize
_QUEUED, _STORED = range(2)
_PAUSED, _FOUND, _NONE_BETTER, _NO_ROOM = range(4)


class OutOfBudget(Exception):
    """A proof would take more time or memory than it may."""


class _Sets(NamedTuple):
    """Each node's parent sets, best first, in words of 64."""

    first_word: np.ndarray
    usable: np.ndarray  # [word, chunk, the chunk's placed nodes]: a bit a set
    regret: np.ndarray  # a set's score over the node's best


class _Frontier(NamedTuple):
    states: np.ndarray  # a hash table; `placed` has an extra top bit, so that 0 means free
    heap: np.ndarray
    counts: np.ndarray


def best_order(
    masks: list[np.ndarray], scores: list[np.ndarray], bound: float, max_states: int, clock: Clock
) -> list[int] | None:
    """The order with the least total score, or None if none scores below `bound`.

    `masks[i]` holds node i's parent sets as bits, and `scores[i]` their scores, ascending.
    """
    count = len(masks)
    bound -= sum(score[0] for score in scores) + TIE
    if bound <= 0:
        return None
    room, largest = 1 << 12, min(count, 10)
    while True:  # most components are easy, so the tables start small
        groups = _groups(masks, scores, largest)
        nodes = [node for group in groups for node in group]
        sets = _index(masks, scores, nodes)
        starts = np.cumsum([0, *map(len, groups)])
        patterns = _patterns(sets, starts, clock)
        frontier = _start(room, count)
        while (outcome := _expand(sets, starts, patterns, frontier, bound)) == _PAUSED:
            if not clock.running():
                raise OutOfBudget
        if outcome == _NONE_BETTER:
            return None
        if outcome == _FOUND:
            return [nodes[i] for i in _path(frontier.states, count)]
        if 2 * room > max_states:
            raise OutOfBudget
        del frontier, patterns
        room = min(8 * room, 1 << max_states.bit_length() - 1)
        largest = min(count, room.bit_length() - 2, 23)


def _groups(masks: list[np.ndarray], scores: list[np.ndarray], largest: int) -> list[list[int]]:
    """Groups that part few strong links, since the heuristic lets a parted link run both ways."""
    count = len(masks)
    loss = np.zeros((count, count))
    for node, (mask, score) in enumerate(zip(masks, scores, strict=True)):
        without = mask[:, None] >> np.arange(count) & 1 == 0
        loss[node] = score[without.argmax(axis=0)] - score[0]
    link = np.round(loss + loss.T, 3)
    left, groups = np.arange(count), []
    while len(left) > largest:
        inside = _tight_group(link[np.ix_(left, left)], largest)
        groups.append(left[inside].tolist())
        left = left[~inside]
    return [*groups, left.tolist()]


def _tight_group(link: np.ndarray, size: int) -> np.ndarray:
    """A group grown greedily from each node at once; the one with the least cut."""
    inside = np.eye(len(link), dtype=bool)
    for _ in range(size - 1):
        pull = np.where(inside, -np.inf, 2 * inside @ link - link.sum(axis=0))
        inside[np.arange(len(link)), pull.argmax(axis=1)] = True
    return inside[((inside @ link) * ~inside).sum(axis=1).argmin()]


def _index(masks: list[np.ndarray], scores: list[np.ndarray], nodes: list[int]) -> _Sets:
    """The look-up tables, with the nodes renumbered in the order of `nodes`."""
    first_word = np.cumsum([0, *(len(masks[node]) // 64 + 1 for node in nodes)])
    chunks = -(-len(nodes) // _BITS)
    # The padding is a set that needs nothing and costs infinitely much.
    padded, regret = np.zeros(64 * first_word[-1], np.int64), np.full(64 * first_word[-1], np.inf)
    for start, node in zip(64 * first_word, nodes, strict=False):
        padded[start : start + len(masks[node])] = masks[node]
        regret[start : start + len(masks[node])] = scores[node] - scores[node][0]
    free_of = np.full((chunks * _BITS, first_word[-1]), -1)
    for i, node in enumerate(nodes):
        free_of[i] = np.packbits(padded >> node & 1 == 0, bitorder="little").view("<i8")
    usable = np.full((first_word[-1], chunks, 1 << _BITS), -1)
    for bit in range(_BITS):
        usable[:, :, np.arange(1 << _BITS) >> bit & 1 == 0] &= free_of[bit::_BITS].T[:, :, None]
    return _Sets(first_word, usable, regret)


def _patterns(sets: _Sets, starts: np.ndarray, clock: Clock) -> np.ndarray:
    sizes = np.diff(starts)
    patterns = np.zeros((len(sizes), 1 << sizes.max()))
    for table, start, size in zip(patterns, starts, sizes, strict=False):
        for low in range(1, 1 << size, 1 << 16):
            if not clock.running():
                raise OutOfBudget
            _fill_pattern(sets, table, start, low, min(low + (1 << 16), 1 << size))
    return patterns


def _start(room: int, count: int) -> _Frontier:
    frontier = _Frontier(np.zeros(2 * room, STATE), np.zeros(room, _ENTRY), np.array([1, 1]))
    slot = _slot(frontier.states, 1 << count)
    frontier.states[slot] = (1 << count, 0, 0, False)
    frontier.heap[0] = (0, slot)
    return frontier


def _path(states: np.ndarray, count: int) -> list[int]:
    placed, order = (2 << count) - 1, []
    for _ in range(count):
        order.append(int(states[_slot(states, placed)]["last"]))
        placed ^= 1 << order[-1]
    return order[::-1]


@inner
def _regret(sets: _Sets, node: int, placed: int) -> float:
    """What the node loses by taking its parents from `placed` alone."""
    word = sets.first_word[node]
    while True:
        fits = -1
        for chunk in range(sets.usable.shape[1]):
            fits &= sets.usable[word, chunk, placed >> _BITS * chunk & (1 << _BITS) - 1]
        if fits:
            return sets.regret[64 * word + trailing_zeros(fits)]
        word += 1


@kernel
def _fill_pattern(sets: _Sets, table: np.ndarray, start: int, low: int, high: int) -> None:
    """table[U] is the least regret of ordering the group's nodes U after all other nodes."""
    for unplaced in range(low, high):
        least, rest = np.inf, unplaced
        while rest:
            bit = trailing_zeros(rest)
            rest &= rest - 1
            later = table[unplaced ^ 1 << bit]
            if later < least:
                regret = _regret(sets, start + bit, ~(unplaced << start))
                least = min(least, later + regret)
                if regret == 0:
                    break
        table[unplaced] = least


@kernel
def _slot(states: np.ndarray, placed: int) -> int:
    mixed = np.uint64(placed) * np.uint64(0x9E3779B97F4A7C15)
    slot = np.int64((mixed ^ mixed >> np.uint64(32)) >> np.uint64(1)) & len(states) - 1
    while states[slot].placed != 0 and states[slot].placed != placed:
        slot = slot + 1 & len(states) - 1
    return slot


@inner
def _push(heap: np.ndarray, at: int, estimate: float, slot: int) -> None:
    """Put an entry in the hole `at` of a binary heap, and let it rise."""
    while at and heap[(at - 1) // 2].estimate > estimate:
        heap[at], at = heap[(at - 1) // 2], (at - 1) // 2
    heap[at].estimate, heap[at].slot = estimate, slot


@inner
def _pop(heap: np.ndarray, size: int) -> int:
    """Take the top of a heap that then has `size` entries."""
    top, at = heap[0].slot, np.int64(0)
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and heap[child + 1].estimate < heap[child].estimate
        heap[at], at = heap[child], child
    _push(heap, at, heap[size].estimate, heap[size].slot)
    return top


@inner
def _still_to_pay(starts: np.ndarray, patterns: np.ndarray, placed: int) -> float:
    total = 0.0
    for group in range(len(patterns)):
        members = (1 << starts[group + 1] - starts[group]) - 1
        total += patterns[group, ~placed >> starts[group] & members]
    return total


@kernel
def _expand(
    sets: _Sets, starts: np.ndarray, patterns: np.ndarray, frontier: _Frontier, bound: float
) -> int:
    """Expand states for a while, best estimate first. None at or above `bound` is stored."""
    states, heap, counts = frontier
    everything = (2 << starts[-1]) - 1
    for _ in range(50_000):
        if counts[_QUEUED] == 0:
            return _NONE_BETTER
        if max(counts[_QUEUED], counts[_STORED] * 2 // 3) + 64 > len(heap):
            return _NO_ROOM
        counts[_QUEUED] -= 1
        state = states[_pop(heap, counts[_QUEUED])]
        if state.closed:
            continue
        if state.placed == everything:
            return _FOUND
        state.closed = True
        moves = rest = everything ^ state.placed
        while rest:  # a node whose best parents are placed loses nothing by going next
            if _regret(sets, trailing_zeros(rest), state.placed) == 0:
                moves = rest & -rest
                break
            rest &= rest - 1
        while moves:
            node = trailing_zeros(moves)
            moves &= moves - 1
            placed, cost = state.placed | 1 << node, state.cost + _regret(sets, node, state.placed)
            estimate = cost + _still_to_pay(starts, patterns, placed)
            if estimate >= bound:
                continue
            slot = _slot(states, placed)
            after = states[slot]
            if after.placed == 0 or cost < after.cost - 1e-9:
                counts[_STORED] += after.placed == 0
                after.placed, after.cost, after.last = placed, cost, node
                _push(heap, counts[_QUEUED], estimate, slot)
                counts[_QUEUED] += 1
    return _PAUSED
