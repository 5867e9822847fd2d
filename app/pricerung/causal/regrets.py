"""Each node's parent sets, indexed to answer: what is its best among these placed nodes?

A set's *regret* is its score less that of the node's best set. Sets of nodes are bit masks.
"""

from typing import NamedTuple

import numpy as np

from pricerung.causal.kernels import inner, lowest_bit

_BITS = 6  # a mask is looked up this many bits at a time


class Regrets(NamedTuple):
    """The sets stand node by node, best first, in words of 64."""

    first_word: np.ndarray
    usable: np.ndarray  # [word, chunk, the chunk's placed nodes]: a bit a set
    masks: np.ndarray
    regret: np.ndarray


def index(masks: list[np.ndarray], regrets: list[np.ndarray], nodes: list[int]) -> Regrets:
    """The tables of `nodes`, numbered in that order. No set may hold any other node."""
    first_word = np.cumsum([0, *(len(masks[node]) // 64 + 1 for node in nodes)])
    chunks = -(-len(nodes) // _BITS)
    # The padding is a set that needs nothing and costs infinitely much.
    given, renumbered = np.zeros((2, 64 * first_word[-1]), np.int64)
    regret = np.full(len(given), np.inf)
    for start, node in zip(64 * first_word, nodes, strict=False):
        given[start : start + len(masks[node])] = masks[node]
        regret[start : start + len(masks[node])] = regrets[node]
    free_of = np.full((chunks * _BITS, first_word[-1]), -1)
    for i, node in enumerate(nodes):
        holds = given >> node & 1
        renumbered |= holds << i
        free_of[i] = np.packbits(holds == 0, bitorder="little").view("<i8")
    usable = np.full((first_word[-1], chunks, 1), -1)
    for bit in range(_BITS):
        usable = np.concatenate([usable & free_of[bit::_BITS].T[:, :, None], usable], axis=2)
    return Regrets(first_word, np.ascontiguousarray(usable), renumbered, regret)


@inner
def usable_in(sets: Regrets, word: int, placed: int) -> int:
    """A bit for each of a word's sets that lies within `placed`."""
    fits = -1
    for chunk in range(sets.usable.shape[1]):
        fits &= sets.usable[word, chunk, placed >> _BITS * chunk & (1 << _BITS) - 1]
    return fits


@inner
def least_regret(sets: Regrets, node: int, placed: int) -> float:
    for word in range(sets.first_word[node], sets.first_word[node + 1]):
        fits = usable_in(sets, word, placed)
        if fits:
            return sets.regret[64 * word + lowest_bit(fits)]
    return np.inf
