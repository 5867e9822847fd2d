"""The shortest path through *every* subset of a component, for when A* cannot prune.

Under a Gaussian score a few more edges make up for almost any order, so nearly all subsets are
close to the best path. Visiting them all as vector code is then far quicker than a priority queue.

cost(U) = min over v in U of cost(U − v) + regret(v, U − v). A *block* holds the costs of all
subsets that agree on the high nodes; only the blocks of two sizes are held at once. Costs are
32-bit integers in units of 2⁻³⁰ of the bound, and are capped there.
"""

from math import comb

import numpy as np

from pricerung.causal.clock import Clock
from pricerung.causal.kernels import inner, kernel, lowest_bit
from pricerung.causal.regrets import Regrets, index, usable_in

_LOW, _LANE_BITS = 14, 6  # a block is 64 KB, in rows of 64 lanes
_BLOCK, _LANES = 1 << _LOW, 1 << _LANE_BITS
_CAP = (1 << 30) - 1
_lane = np.arange(_LANES)
# [a mask's lowest bits, lane]: 0 where the lane's subset holds the mask, else the cap
_BARRED = np.where(_lane[:, None] & ~_lane, _CAP, 0).astype(np.int32)


def bytes_needed(count: int) -> int:
    high = max(count - _LOW, 0)
    return 4 * _BLOCK * comb(high + 1, (high + 1) // 2)


def best_order(
    masks: list[np.ndarray], regrets: list[np.ndarray], bound: float, clock: Clock
) -> list[int] | None:
    """The order of least regret, or None if that is not below `bound`.

    No path is stored: a sweep gives the last node, and one of half the size the node before.
    """
    scale = _CAP / (bound + 1)
    # Nodes with no parents fill up a small component to one block.
    spare = list(range(len(masks), len(masks) + _LOW))
    masks = [*masks, *[np.zeros(1, np.int64)] * _LOW]
    regrets = [*regrets, *[np.zeros(1)] * _LOW]
    # Few parent sets then lie within the low nodes, which halves the time of `_tabulate`.
    every = np.concatenate(masks)
    left = sorted(range(spare[0]), key=lambda node: np.count_nonzero(every & 1 << node))
    order: list[int] = []
    while left:
        sets = index(masks, regrets, left + spare[len(left) :])
        units = np.minimum(sets.regret * scale, _CAP).round().astype(np.int32)
        totals = _costs_without_each(sets, units, clock) + units[64 * sets.first_word[:-1]]
        if not order and totals.min() + len(left) >= bound * scale:
            return None
        order.append(left.pop(int(totals[: len(left)].argmin())))
        kept = [mask >> order[-1] & 1 == 0 for mask in masks]
        masks = [mask[keep] for mask, keep in zip(masks, kept, strict=True)]
        regrets = [regret[keep] for regret, keep in zip(regrets, kept, strict=True)]
    return order[::-1]


def _costs_without_each(sets: Regrets, units: np.ndarray, clock: Clock) -> np.ndarray:
    high = len(sets.first_word) - 1 - _LOW
    sizes = np.bitwise_count(np.arange(1 << high))
    place = np.zeros(1 << high, np.int64)
    room = bytes_needed(high + _LOW) // (4 * _BLOCK)
    blocks, tables = np.empty((room, _BLOCK), np.int32), np.empty((_LOW, _BLOCK), np.int32)
    for size in range(high + 1):
        layer = np.flatnonzero(sizes == size)
        # The layers take turns at the two ends of `blocks`, where any two in a row fit.
        place[layer] = np.arange(len(layer)) if size % 2 else room - 1 - np.arange(len(layer))
        for start in range(0, len(layer), 256):
            clock.check()
            _fill_blocks(sets, units, layer[start : start + 256], place, blocks, tables)
    lacking_low = blocks[place[-1], _BLOCK - 1 - (1 << np.arange(_LOW))]
    lacking_high = blocks[place[-1 - (1 << np.arange(high))], -1]
    return np.concatenate([lacking_low, lacking_high]).astype(np.int64)


@inner
def _tabulate(sets: Regrets, units: np.ndarray, node: int, high: int, table: np.ndarray) -> None:
    """table[low] = the node's least regret among the high nodes `high` and the low nodes `low`."""
    for i in range(_BLOCK):
        table[i] = _CAP
    useful = high << _LOW | _BLOCK - 1
    for word in range(sets.first_word[node], sets.first_word[node + 1]):
        fits = usable_in(sets, word, useful)
        while fits:
            at = 64 * word + lowest_bit(fits)
            fits &= fits - 1
            low, regret = sets.masks[at] & _BLOCK - 1, units[at]
            if regret < table[low]:
                row, barred = table[low & -_LANES :], _BARRED[low & _LANES - 1]
                for i in range(len(barred)):
                    row[i] = min(row[i], max(regret, barred[i]))
                if low & low - 1 == 0:  # later sets that hold this one node are worse everywhere
                    useful &= ~low
        if table[0] < _CAP:
            break
    for start in range(_LANES, _BLOCK, _LANES):  # what is usable in a subset is in its supersets
        span = start & -start
        source, target = table[start - span : start], table[start : start + span]
        for i in range(span):
            target[i] = min(target[i], source[i])


@inner
def _relax(cost: np.ndarray, before: np.ndarray, regret: np.ndarray, count: int) -> None:
    for i in range(count):
        cost[i] = min(cost[i], np.int32(before[i] + regret[i]))


@kernel
def _fill_blocks(
    sets: Regrets,
    units: np.ndarray,
    layer: np.ndarray,
    place: np.ndarray,
    blocks: np.ndarray,
    tables: np.ndarray,
) -> None:
    """Fill the block of each set of high nodes in `layer`, from those with one high node less."""
    for high in layer:
        cost = blocks[place[high]]
        for i in range(_BLOCK):
            cost[i] = _CAP
        if high == 0:
            cost[0] = 0
        rest = high
        while rest:
            bit = lowest_bit(rest)
            rest &= rest - 1
            _tabulate(sets, units, _LOW + bit, high, tables[0])
            _relax(cost, blocks[place[high ^ 1 << bit]], tables[0], len(cost))
        for node in range(_LOW):
            _tabulate(sets, units, node, high, tables[node])
        for start in range(0, _BLOCK, _LANES):
            span = start & -start
            if span:  # the costs before `start` are final; pass them on
                regret = tables[lowest_bit(span), start - span :]
                _relax(cost[start:], cost[start - span :], regret, span)
            row = cost[start : start + _LANES]
            for lane in range(1, _LANES):
                least = row[lane]
                for node in range(_LANE_BITS):
                    if lane >> node & 1:
                        regret_here = tables[node, np.uint64(start + lane)]
                        least = min(least, np.int32(row[lane ^ 1 << node] + regret_here))
                row[lane] = least
