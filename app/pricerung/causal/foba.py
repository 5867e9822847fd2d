"""FoBa (Zhang, 2011): forward-backward greedy selection of a node's terms."""

from math import exp, log, sqrt

import numpy as np

from pricerung.causal import losses
from pricerung.causal.families import (
    EFFORT,
    FULL,
    POOL,
    WISHED,
    Scorer,
    family_of,
    list_columns,
    look_up,
    make_room,
    redraft,
    rough_score,
    terms_of,
)
from pricerung.causal.kernels import inner, kernel
from pricerung.causal.knowledge import FORBIDDEN, REQUIRED
from pricerung.causal.problem import DETERMINED, TIE
from pricerung.errors import TooLarge

# A term is fitted if least squares gives it this share of its penalty, by the family's law.
_PROMISE = (0.8, 0.35, 0.4, 0.6)


def select(scorer: Scorer, node: int, start: list[int], rank: np.ndarray) -> list[int]:
    """The terms that FoBa picks from `start`, among the nodes ranked before this one."""
    make_room(scorer.memo)
    family = foba(scorer, family_of(scorer, node, start), rank)
    if family == FULL:
        raise TooLarge("The search of this table does not fit in memory.", "Raise memory_limit.")
    return terms_of(scorer.memo, family)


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
    width = list_columns(s, node, redraft(memo, family, none, none))
    targets = about.end_target - about.first_target
    _partial_variances(s, width, targets)
    memo.used[EFFORT] += len(problem.gram) * (width + 2) ** 2 // 4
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
        if gain > 0 and width + span <= problem.max_width:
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
            size = redraft(memo, family, drop, -1 if add == drop else add)
            # Least squares rules out most without a fit.
            doubt = 2 * (about.column_cost + about.term_cost) if add == drop else 0.5
            doubt *= problem.mixed * (1.0 if record.law != losses.GAUSSIAN else 0.1)
            if rough_score(s, node, size)[0] < record.rough + doubt:
                other = look_up(s, node, size)
                if memo.families[other].score < memo.families[best].score - TIE:
                    best = other
    return best


@inner
def _within_limit(s: Scorer, family: int) -> int:
    """The family, less the parent that it misses least if it has one too many."""
    memo, terms, record = s.memo, s.problem.terms, s.memo.families[family]
    node, none, pool = np.int64(record.node), np.int64(-1), memo.pool[record.start :]
    parents = 0
    for i in range(record.size):
        parents += i == 0 or terms[pool[i]].owner != terms[pool[i - 1]].owner
    if parents <= s.problem.max_parents:
        return family
    drop, least = none, np.inf
    for i in range(record.size):
        owner, shapes = terms[pool[i]].owner, 0
        for j in range(record.size):
            shapes += terms[pool[j]].owner == owner
        if shapes == 1 and s.problem.rules[node, owner] != REQUIRED:
            rough = rough_score(s, node, redraft(memo, family, np.int64(pool[i]), none))[0]
            if rough < least - TIE:
                drop, least = np.int64(pool[i]), rough
    return look_up(s, node, redraft(memo, family, drop, none)) if drop >= 0 else FULL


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
        larger = look_up(s, node, redraft(memo, family, np.int64(-1), np.int64(memo.pool[best])))
        larger = _within_limit(s, larger)
        if memo.families[larger].score < record.score - TIE:
            family = larger
        else:
            memo.gains[best] = 0.0
    return family
