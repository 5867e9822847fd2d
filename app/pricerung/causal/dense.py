"""The Gaussian optimum of a mid-sized component, from one log-determinant a subset.

The residual variance of v on P is det(P + v) / det(P), so no parent set needs a fit or a list,
and the time does not depend on the data. Subsets are bit masks; a node's table skips its own bit.
"""

from math import comb

import numpy as np

from pricerung.causal.candidates import is_plain
from pricerung.causal.clock import Clock
from pricerung.causal.kernels import kernel, lowest_bit
from pricerung.causal.knowledge import FORBIDDEN, REQUIRED
from pricerung.causal.local import Parents
from pricerung.causal.problem import Problem

_FEWEST_NODES = 13  # A* has at most 4,096 states below this
_RUN = 8


def suits(problem: Problem, members: list[int], limit: int, memory: float) -> bool:
    """Whether this method applies, fits in memory, and is quicker than listing parent sets."""
    count, nodes = len(members), problem.nodes[members]
    columns = nodes["first_target"]
    return bool(
        count >= _FEWEST_NODES
        and (4 * count + 24) << count <= memory
        and sum(comb(count - 1, size) for size in range(limit + 1)) > 2**count / 20
        and all(is_plain(problem, node) for node in members)
        and (problem.terms["first"][nodes["first_term"]] == columns).all()
        and not np.delete(problem.rules[members], members, axis=1).any()
        and np.linalg.eigvalsh(problem.gram[np.ix_(columns, columns)])[0] > 1e-9
    )


def best_parents(problem: Problem, members: list[int], limit: int, clock: Clock) -> Parents:
    count, nodes = len(members), problem.nodes[members]
    volumes = _log_determinants(problem.gram[np.ix_(nodes["first_target"], nodes["first_target"])])
    sizes = np.bitwise_count(np.arange(1 << count - 1, dtype=np.uint32))
    best = np.empty((count, len(sizes)))
    for i, node in enumerate(nodes):
        clock.check()
        rules, bits = np.delete(problem.rules[members[i], members], i), 1 << np.arange(count - 1)
        penalty = np.arange(count) * (node["column_cost"] + node["term_cost"])
        penalty[max(limit, (rules == REQUIRED).sum()) + 1 :] = np.inf
        nats = node["weight"] * problem.data.shape[1] / 2
        needed, barred = bits @ (rules == REQUIRED), bits @ (rules == FORBIDDEN)
        _best_within(best[i], volumes, i, nats, penalty, sizes, needed, barred)
    last = np.zeros(1 << count, np.int8)
    _shortest_paths(best, volumes, last)  # the determinants' room is free for the costs

    parents, placed = {}, (1 << count) - 1
    while placed:
        i = int(last[placed])
        placed ^= 1 << i
        chosen = _without(placed, i)
        for bit in range(count - 1):
            if best[i, chosen & ~(1 << bit)] == best[i, chosen]:
                chosen &= ~(1 << bit)
        offered = np.delete(nodes["first_term"], i).tolist()
        parents[members[i]] = [term for bit, term in enumerate(offered) if chosen >> bit & 1]
    return dict(reversed(parents.items()))


def _log_determinants(gram: np.ndarray) -> np.ndarray:
    """Each variable doubles the subsets; `rest` holds the later ones' covariances given each."""
    volumes, rest = np.zeros(1 << len(gram)), gram[:, :, None]
    for i in range(len(gram)):
        half, variance, cross = 1 << i, rest[0, 0], rest[0, 1:]
        volumes[half : 2 * half] = volumes[:half] + np.log(variance)
        without = rest[1:, 1:]
        rest = np.concatenate([without, without - cross[:, None] * (cross / variance)], axis=2)
    return volumes


@kernel
def _without(subset: int, node: int) -> int:
    return subset & (1 << node) - 1 | subset >> node + 1 << node


@kernel
def _best_within(
    table: np.ndarray,
    volumes: np.ndarray,
    node: int,
    nats: float,
    penalty: np.ndarray,
    sizes: np.ndarray,
    needed: int,
    barred: int,
) -> None:
    """table[U] = the node's best score with parents in U, less a constant."""
    for subset in range(len(table)):
        full = subset + (subset >> node << node)
        loss = nats * (volumes[np.uint64(full | 1 << node)] - volumes[np.uint64(full)])
        allowed = subset & (needed | barred) == needed
        table[subset] = loss + penalty[sizes[subset]] if allowed else np.inf
    for start in range(0, len(table), _RUN):  # each subset takes the best of those one smaller
        span = start & -start
        source, target = table[start - span :], table[start:]
        for i in range(span):
            target[i] = min(target[i], source[i])
        for i in range(1, _RUN):
            for bit in range(3):
                target[i] = min(target[i], target[i & ~(1 << bit)])


@kernel
def _shortest_paths(best: np.ndarray, cost: np.ndarray, last: np.ndarray) -> None:
    """cost[U] = the least score of the nodes U alone, whose order then ends with last[U]."""
    cost[0] = 0.0
    for placed in range(1, len(cost)):
        least, chosen, rest = np.inf, lowest_bit(placed), placed
        while rest:
            node = lowest_bit(rest)
            rest &= rest - 1
            total = cost[placed ^ 1 << node] + best[node, _without(placed, node)]
            least, chosen = (total, node) if total < least else (least, chosen)
        cost[placed], last[placed] = least, chosen
