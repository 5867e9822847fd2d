"""A* over the subsets of one component: the shortest path from no node placed to all.

Placing a node costs the score of its best parent set among those already placed. The heuristic
is a pattern database: the nodes are split into groups, and each group's remaining nodes are
ordered exactly while all other nodes count as placed. It is consistent, so a state's first
expansion is by a shortest path.
"""

from typing import NamedTuple

import numpy as np

from pricerung.causal.clock import Clock, OutOfBudget
from pricerung.causal.kernels import inner, kernel, lowest_bit
from pricerung.causal.regrets import Regrets, index, least_regret

MAX_NODES = 60
_FIRST_ROOM = 1 << 12
STATE = np.dtype([("placed", "i8"), ("cost", "f8"), ("last", "i1"), ("closed", "?")])
_ENTRY = np.dtype([("estimate", "f8"), ("slot", "i8")])
STATE_BYTES = 2 * STATE.itemsize + _ENTRY.itemsize
_QUEUED, _STORED = range(2)
_PAUSED, _FOUND, _NONE_BETTER, _NO_ROOM = range(4)


class _Frontier(NamedTuple):
    states: np.ndarray  # a hash table; `placed` has an extra top bit, so that 0 means free
    heap: np.ndarray
    counts: np.ndarray


def best_order(
    masks: list[np.ndarray], regrets: list[np.ndarray], bound: float, max_states: int, clock: Clock
) -> list[int] | None:
    """The order of least regret, or None if that is not below `bound`.

    `masks[i]` holds node i's parent sets as bits, and `regrets[i]` their regrets, ascending.
    """
    count, room = len(masks), _FIRST_ROOM
    while True:  # most components are easy, so the tables start small
        groups = _groups(masks, regrets, min(room.bit_length() - 2, 20))
        nodes = [node for group in groups for node in group]
        sets = index(masks, regrets, nodes)
        starts = np.cumsum([0, *map(len, groups)])
        patterns = _patterns(sets, starts, clock)
        frontier = _start(room, count)
        while (outcome := _expand(sets, starts, patterns, frontier, bound)) == _PAUSED:
            clock.check()
        if outcome == _NONE_BETTER:
            return None
        if outcome == _FOUND:
            return [nodes[i] for i in _path(frontier.states, count)]
        if 2 * room > max_states:
            raise OutOfBudget
        del frontier
        room = min(16 * room, 1 << max_states.bit_length() - 1)


def _groups(masks: list[np.ndarray], regrets: list[np.ndarray], largest: int) -> list[list[int]]:
    """Groups that part few strong links, since the heuristic lets a parted link run both ways."""
    count = len(masks)
    if count <= largest:
        return [list(range(count))]
    loss = np.zeros((count, count))
    for node, (mask, regret) in enumerate(zip(masks, regrets, strict=True)):
        without = mask[:, None] >> np.arange(count) & 1 == 0
        loss[node] = regret[without.argmax(axis=0)]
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


def _patterns(sets: Regrets, starts: np.ndarray, clock: Clock) -> np.ndarray:
    sizes = np.diff(starts)
    patterns = np.zeros((len(sizes), 1 << sizes.max()))
    for table, start, size in zip(patterns, starts, sizes, strict=False):
        for low in range(1, 1 << size, 1 << 16):
            clock.check()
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


@kernel
def _fill_pattern(sets: Regrets, table: np.ndarray, start: int, low: int, high: int) -> None:
    """table[U] is the least regret of ordering the group's nodes U after all other nodes."""
    for unplaced in range(low, high):
        least, rest = np.inf, unplaced
        while rest:
            bit = lowest_bit(rest)
            rest &= rest - 1
            later = table[unplaced ^ 1 << bit]
            if later < least:
                regret = least_regret(sets, start + bit, ~(unplaced << start))
                least = min(least, later + regret)
                if regret == 0:
                    break
        table[unplaced] = least


@kernel
def _slot(states: np.ndarray, placed: int) -> np.int64:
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
    sets: Regrets, starts: np.ndarray, patterns: np.ndarray, frontier: _Frontier, bound: float
) -> int:
    """Expand states for a while, best estimate first. None at or above `bound` is stored."""
    states, heap, counts = frontier
    everything = (2 << starts[-1]) - 1
    for _ in range(20_000):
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
            if least_regret(sets, lowest_bit(rest), state.placed) == 0:
                moves = rest & -rest
                break
            rest &= rest - 1
        while moves:
            node = lowest_bit(moves)
            moves &= moves - 1
            placed, cost = (
                state.placed | 1 << node,
                state.cost + least_regret(sets, node, state.placed),
            )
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
