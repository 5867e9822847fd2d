"""Families, each a node with a set of terms, scored once and remembered.

A search meets the same families again and again. Each keeps its score, the terms that least
squares says are worth adding, and its best simplification, so most steps are look-ups.
"""

from typing import NamedTuple

import numpy as np

from pricerung.causal import losses
from pricerung.causal.kernels import inner, kernel
from pricerung.causal.knowledge import REQUIRED
from pricerung.causal.problem import Problem

FAMILY = np.dtype(
    [
        ("key", "i8"),  # the XOR of its node's and its terms' random keys
        ("score", "f8"),
        ("rough", "f8"),  # the score under Gaussian noise
        ("node", "i4"),
        ("start", "i4"),  # of its terms in the pool, ascending
        ("size", "i4"),
        ("law", "i4"),
        ("wish_start", "i4"),  # of the terms worth adding; 0 until they are listed
        ("wish_end", "i4"),
        ("simpler", "i8"),  # 0 until known; itself if nothing simpler is better
    ]
)
# The family given when there is no room. Its score is too high for any search to choose it.
FULL, HOPELESS = 0, 1e18
FAMILIES, POOL, EFFORT = range(3)
PARENT, WISHED = range(2)


class Memo(NamedTuple):
    families: np.ndarray
    slots: np.ndarray  # a hash table of family numbers
    marks: np.ndarray  # [family, PARENT or WISHED]: a bit a node
    pool: np.ndarray  # lists of terms
    gains: np.ndarray  # beside a wished term, what least squares expects of it
    used: np.ndarray  # FAMILIES, POOL, and EFFORT in rough arithmetic operations
    draft: np.ndarray  # the terms of the family to look up
    partial: np.ndarray  # scratch: Cholesky rows across all columns


class Scorer(NamedTuple):
    problem: Problem
    memo: Memo
    work: losses.Work


def new_scorer(problem: Problem, megabytes: float) -> Scorer:
    nodes, terms = problem.nodes, problem.terms
    mark_bytes = len(nodes) // 8 + 1
    listed = min(2 * len(terms), 60) + 4
    each = FAMILY.itemsize + 16 + 2 * mark_bytes + 6 * listed
    count = min(int(megabytes * 1e6 / each), 4000 * len(nodes), 2**31 // listed)
    count = max(count, 8 * len(nodes) + 1000)
    spans = np.bincount(terms["owner"], terms["end"] - terms["first"])
    required = int(((problem.rules == REQUIRED) @ spans).max())
    width = max(problem.max_width, required) + 2 * int(spans.max()) + 2
    memo = Memo(
        families=np.zeros(count, FAMILY),
        slots=np.zeros(1 << (2 * count).bit_length(), np.int32),
        marks=np.zeros((count, 2, mark_bytes), np.uint8),
        pool=np.zeros(count * listed, np.int16),
        gains=np.zeros(count * listed, np.float32),
        used=np.array([1, 1, 0]),
        draft=np.zeros(len(terms) + 1, np.int64),
        partial=np.zeros((width + 2, len(problem.gram))),
    )
    memo.families[FULL] = (0, HOPELESS, HOPELESS, 0, 0, 0, 0, 1, 1, FULL)
    return Scorer(problem, memo, losses.scratch(problem, width))


def crowded(memo: Memo) -> bool:
    return memo.used[FAMILIES] > 0.8 * len(memo.families) or memo.used[POOL] > 0.8 * len(memo.pool)


def make_room(memo: Memo) -> None:
    """Empty a crowded memo. Family numbers from before mean nothing afterwards."""
    if not crowded(memo):
        return
    memo.slots[:] = 0
    memo.marks[: memo.used[FAMILIES]] = 0
    memo.used[[FAMILIES, POOL]] = 1


def terms_of(memo: Memo, family: int) -> list[int]:
    record = memo.families[family]
    return memo.pool[record["start"] : record["start"] + record["size"]].tolist()


def family_of(scorer: Scorer, node: int, terms: list[int]) -> int:
    scorer.memo.draft[: len(terms)] = sorted(terms)
    return look_up(scorer, node, len(terms))


def record_of(scorer: Scorer, node: int, terms: list[int]) -> np.void:
    """The family's record. This may empty the memo to make room."""
    make_room(scorer.memo)
    return scorer.memo.families[family_of(scorer, node, terms)]


def score_of(scorer: Scorer, node: int, terms: list[int]) -> float:
    return float(record_of(scorer, node, terms)["score"])


@inner
def marked(marks: np.ndarray, family: int, kind: int, node: int) -> bool:
    return marks[family, kind, node >> 3] >> (node & 7) & 1 != 0


@inner
def redraft(memo: Memo, family: int, drop: int, add: int) -> int:
    """Draft the family's terms less `drop` and with `add` (−1 for none). Returns their count."""
    record, size = memo.families[family], 0
    for i in range(record.start, record.start + record.size):
        term = memo.pool[i]
        if 0 <= add < term:
            memo.draft[size] = add
            size, add = size + 1, -1
        if term != drop:
            memo.draft[size] = term
            size += 1
    memo.draft[size] = add
    return size + (add >= 0)


@inner
def list_columns(s: Scorer, node: int, size: int) -> int:
    """Spell out the draft's columns, then the target's. Returns the number of the first."""
    width, about = 0, s.problem.nodes[node]
    for i in range(size):
        term = s.problem.terms[s.memo.draft[i]]
        for column in range(term.first, term.end):
            s.work.columns[width] = column
            width += 1
    for i in range(about.end_target - about.first_target):
        s.work.columns[width + i] = about.first_target + i
    return width


@inner
def rough_score(s: Scorer, node: int, size: int) -> tuple[float, float, int]:
    """The draft's score under Gaussian noise, its loss a row, and its number of columns."""
    about, width = s.problem.nodes[node], list_columns(s, node, size)
    targets = about.end_target - about.first_target
    loss = losses.gaussian_loss(s.problem.gram, s.work, width, targets)
    penalty = about.column_cost * width * targets + about.term_cost * size
    rows = s.problem.data.shape[1]
    return about.weight * rows * (loss + about.log_scale) + penalty, loss, width


@inner
def _score(s: Scorer, node: int, size: int) -> tuple[float, float, int]:
    """The draft's score, its rough score and its noise law."""
    about, data = s.problem.nodes[node], s.problem.data
    rough, gaussian, width = rough_score(s, node, size)
    s.memo.used[EFFORT] += 200 + width**3
    if not s.problem.mixed or about.weight == 0 or about.gaussian:
        return rough, rough, losses.GAUSSIAN
    rows = data.shape[1]
    s.memo.used[EFFORT] += rows * (width + 2) * (1 + about.levels * (width + 2))
    if about.levels:
        loss = -rows * (gaussian + about.log_scale)
        for level in range(about.levels - 1):
            loss += losses.logistic_loss(data, s.problem.codes[node], level, s.work, width)
        return rough + about.weight * loss, rough, losses.LOGISTIC
    other, law = losses.other_law_loss(data, s.work, width, gaussian)
    # The law counts as a parameter, or chance would direct the edges of Gaussian data.
    score = rough + about.weight * rows * (other - gaussian) + about.column_cost
    return (score, rough, law) if score < rough else (rough, rough, losses.GAUSSIAN)


@kernel
def look_up(s: Scorer, node: int, size: int) -> int:
    """The number of the drafted family, which is scored if it is new."""
    memo, key = s.memo, s.problem.nodes[node].key
    width = s.problem.nodes[node].end_target - s.problem.nodes[node].first_target
    for i in range(size):
        term = s.problem.terms[memo.draft[i]]
        key, width = key ^ term.key, width + term.end - term.first
    if width >= len(s.work.columns):
        return FULL
    slot = key & (len(memo.slots) - 1)
    while memo.slots[slot]:
        if memo.families[memo.slots[slot]].key == key:
            return memo.slots[slot]
        slot = (slot + 1) & (len(memo.slots) - 1)
    family, start = memo.used[FAMILIES], memo.used[POOL]
    if family == len(memo.families) or start + size > len(memo.pool):
        return FULL
    memo.slots[slot] = family
    memo.used[FAMILIES], memo.used[POOL] = family + 1, start + size
    for i in range(size):
        memo.pool[start + i] = memo.draft[i]
        parent = s.problem.terms[memo.draft[i]].owner
        memo.marks[family, PARENT, parent >> 3] |= 1 << (parent & 7)
    record = memo.families[family]
    record.key, record.node, record.start, record.size = key, node, start, size
    record.wish_start = record.wish_end = record.simpler = 0
    record.score, record.rough, record.law = _score(s, node, size)
    return family
