"""Families, each a node with a set of terms, scored once and remembered; and FoBa over them.

A search meets the same families again and again. Each keeps its score, the terms that least
squares says are worth adding, and its best simplification, so most steps are look-ups.
"""

from math import exp, log, sqrt
from typing import NamedTuple

import numpy as np

from pricerung.causal import losses
from pricerung.causal.knowledge import FORBIDDEN, REQUIRED
from pricerung.causal.problem import DETERMINED, TIE, Problem, inner, kernel
from pricerung.errors import TooLarge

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
# A term is fitted if least squares gives it this share of its penalty, by the family's law.
_PROMISE = (0.8, 0.35, 0.4, 0.6)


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
    """The family's record. Like `select`, this may empty the memo to make room."""
    make_room(scorer.memo)
    return scorer.memo.families[family_of(scorer, node, terms)]


def score_of(scorer: Scorer, node: int, terms: list[int]) -> float:
    return float(record_of(scorer, node, terms)["score"])


def select(scorer: Scorer, node: int, start: list[int], rank: np.ndarray) -> list[int]:
    """The terms that FoBa picks from `start`, among the nodes ranked before this one."""
    make_room(scorer.memo)
    family = foba(scorer, family_of(scorer, node, start), rank)
    if family == FULL:
        raise TooLarge("The search of this table does not fit in memory.", "Raise memory_limit.")
    return terms_of(scorer.memo, family)


@inner
def marked(marks: np.ndarray, family: int, kind: int, node: int) -> bool:
    return marks[family, kind, node >> 3] >> (node & 7) & 1 != 0


@inner
def _draft(memo: Memo, family: int, drop: int, add: int) -> int:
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
def _list_columns(s: Scorer, node: int, size: int) -> int:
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
def _rough_score(s: Scorer, node: int, size: int) -> tuple[float, float, int]:
    """The draft's score under Gaussian noise, its loss a row, and its number of columns."""
    about, width = s.problem.nodes[node], _list_columns(s, node, size)
    targets = about.end_target - about.first_target
    loss = losses.gaussian_loss(s.problem.gram, s.work, width, targets)
    penalty = about.column_cost * width * targets + about.term_cost * size
    rows = s.problem.data.shape[1]
    return about.weight * rows * (loss + about.log_scale) + penalty, loss, width


@inner
def _score(s: Scorer, node: int, size: int) -> tuple[float, float, int]:
    """The draft's score, its rough score and its noise law."""
    about, data = s.problem.nodes[node], s.problem.data
    rough, gaussian, width = _rough_score(s, node, size)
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


@inner
def _partial_variances(s: Scorer, width: int, targets: int) -> None:
    """Every column's variance given the listed parents (row −2), and given the target too (−1)."""
    rows, gram = s.memo.partial, s.problem.gram
    before, after = rows[-2], rows[-1]
    for c in range(len(gram)):
        before[c] = after[c] = 1.0
    for i in range(width + targets):
        column, row = s.work.columns[i], rows[i]
        source = gram[column]
        scale = 1 / sqrt(after[column]) if after[column] > DETERMINED else 0.0
        for c in range(len(gram)):
            row[c] = source[c] * scale
        for j in range(i):
            earlier, share = rows[j], rows[j, column] * scale
            for c in range(len(gram)):
                row[c] -= share * earlier[c]
        for c in range(len(gram)):
            after[c] -= row[c] * row[c]
        if i == width - 1:
            for c in range(len(gram)):
                before[c] = after[c]


@inner
def _list_wishes(s: Scorer, family: int) -> None:
    """List the terms worth adding to a family, wherever their owners stand in the order."""
    problem, memo, record = s.problem, s.memo, s.memo.families[family]
    node, end = np.int64(record.node), memo.used[POOL]
    about, none = problem.nodes[node], np.int64(-1)
    if end + len(problem.terms) > len(memo.pool):
        return
    width = _list_columns(s, node, _draft(memo, family, none, none))
    targets = about.end_target - about.first_target
    _partial_variances(s, width, targets)
    memo.used[EFFORT] += len(problem.gram) * (width + 2) ** 2 // 4
    parents, last = 0, -1
    for i in range(record.size):
        owner = problem.terms[memo.draft[i]].owner
        parents, last = parents + (owner != last), owner
    nats = about.weight * problem.data.shape[1] / 2
    promise = _PROMISE[record.law] if problem.mixed else 1.0
    least = exp(min(promise * (about.column_cost + about.term_cost) / nats, 50.0))
    before, after = memo.partial[-2], memo.partial[-1]
    record.wish_start = end
    for t in range(len(problem.terms)):
        term, ratio = problem.terms[t], 1.0
        # What the target tells of a column is what the column tells of the target.
        for c in range(term.first, term.end):
            if before[c] > DETERMINED:
                ratio *= before[c] / max(after[c], DETERMINED * before[c])
        if ratio <= least or problem.rules[node, term.owner] == FORBIDDEN:
            continue
        span = term.end - term.first
        gain = nats * log(ratio) - promise * (about.column_cost * span * targets + about.term_cost)
        room = parents < problem.max_parents or marked(memo.marks, family, PARENT, term.owner)
        if gain > 0 and room and width + span <= problem.max_width:
            memo.pool[end], memo.gains[end] = t, gain
            memo.marks[family, WISHED, term.owner >> 3] |= 1 << (term.owner & 7)
            end += 1
    record.wish_end = memo.used[POOL] = end


@inner
def _simplify(s: Scorer, family: int) -> int:
    """The best of the family, those with a term less, and those with a term in another shape."""
    problem, memo, record = s.problem, s.memo, s.memo.families[family]
    node, best = np.int64(record.node), family
    about = problem.nodes[node]
    for i in range(record.start, record.start + record.size):
        drop = np.int64(memo.pool[i])
        owner = problem.nodes[problem.terms[drop].owner]
        for add in range(owner.first_term, owner.end_term):
            kept = taken = False
            for j in range(record.start, record.start + record.size):
                kept |= j != i and owner.first_term <= memo.pool[j] < owner.end_term
                taken |= j != i and memo.pool[j] == add
            needed = problem.rules[node, problem.terms[drop].owner] == REQUIRED and not kept
            if taken or (add == drop and needed):
                continue
            size = _draft(memo, family, drop, -1 if add == drop else add)
            # Least squares rules out most without a fit.
            doubt = 2 * (about.column_cost + about.term_cost) if add == drop else 0.5
            doubt *= problem.mixed * (1.0 if record.law != losses.GAUSSIAN else 0.1)
            if _rough_score(s, node, size)[0] < record.rough + doubt:
                other = look_up(s, node, size)
                if memo.families[other].score < memo.families[best].score - TIE:
                    best = other
    return best


@kernel
def foba(s: Scorer, family: int, rank: np.ndarray) -> int:
    """Forward-backward greedy selection from a family, among the nodes ranked before its own.

    Parents that rank later are dropped first. After that each step lowers the score, and the
    result has no term worth adding, dropping or reshaping.
    """
    if family == FULL:
        return family
    memo, terms, record = s.memo, s.problem.terms, s.memo.families[family]
    node, size = np.int64(record.node), np.int64(0)
    for i in range(record.start, record.start + record.size):
        if rank[terms[memo.pool[i]].owner] < rank[node]:
            memo.draft[size] = memo.pool[i]
            size += 1
    if size < record.size:
        family = look_up(s, node, size)
    while family != FULL:
        record = memo.families[family]
        if record.simpler == 0:
            record.simpler = _simplify(s, family)
        if record.simpler != family:
            family = record.simpler
            continue
        if record.wish_start == 0:
            _list_wishes(s, family)
        best, gain = -1, 0.0
        for i in range(record.wish_start, record.wish_end):
            if memo.gains[i] > gain and rank[terms[memo.pool[i]].owner] < rank[node]:
                best, gain = i, memo.gains[i] * 1.000001
        if best < 0:
            break
        larger = look_up(s, node, _draft(memo, family, np.int64(-1), np.int64(memo.pool[best])))
        if memo.families[larger].score < record.score - TIE:
            family = larger
        else:
            memo.gains[best] = 0.0
    return family
