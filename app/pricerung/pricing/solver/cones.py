"""Which products share a cone of the SDP, and the price features that the cones are made of."""

import numpy as np

from pricerung.arrays import Floats, Ints
from pricerung.pricing.solver.expansion import Expansion
from pricerung.pricing.solver.problem import Problem, pick

# A cone costs the cube of its size, so a large one is worth it only where most pairs are linked.
SPARSE_CLUSTER = 4
DENSE_CLUSTER = 100
DENSE_DEGREE = 12
BRIDGES_A_PRODUCT = 3


def price_features(problem: Problem, centre: Ints) -> Floats:
    """[product, rung, feature]: an orthonormal basis of p and 1/√p, both 0 at the centre.

    Over a ladder, ln p, 1/p and the log link's curves lie very nearly in their span. What is left
    is not lost: the bound is computed on the exact tables.
    """
    ratio = problem.prices / pick(problem.prices, centre)[:, None]
    basis: list[Floats] = []
    for rank, shape in enumerate((ratio - 1, ratio**-0.5 - 1), start=1):
        vector = shape * problem.valid * (problem.sizes > rank)[:, None]
        for earlier in basis:
            vector = vector - (vector * earlier).sum(axis=1, keepdims=True) * earlier
        basis.append(vector / np.maximum(np.linalg.norm(vector, axis=1, keepdims=True), 1e-300))
    return np.stack(basis, axis=2) * np.sqrt(problem.sizes)[:, None, None]


def choose_cones(problem: Problem, lagrangian: Expansion) -> list[Ints]:
    """Batches of cones of equal size, each [cone, member] with its members in rising order.

    The strongest edges join products into clusters, each a cone; the strongest edges between
    clusters get a cone of two. No pair of products stands in two cones.
    """
    layout, n = problem.layout, len(problem.sizes)
    _, left, right = lagrangian
    reach = np.abs(left).max(axis=1)[layout.units_of] * np.abs(right[:-1]).max(axis=1)
    strength = np.bincount(layout.link_edge, reach, len(layout.ends))
    ends = layout.ends[np.argsort(-strength)[: np.count_nonzero(strength)]]
    effective_edges = strength.sum() ** 2 / max((strength**2).sum(), 1e-300)
    largest = DENSE_CLUSTER if 2 * effective_edges > DENSE_DEGREE * n else SPARSE_CLUSTER

    cluster_of = [[i] for i in range(n)]
    bridges = []
    for i, j in ends.tolist():
        one, other = cluster_of[i], cluster_of[j]
        if one is not other and len(one) + len(other) <= largest:
            one += other
            for member in other:
                cluster_of[member] = one
        elif one is not other:
            bridges.append([i, j])
    clusters = [sorted(c) for i, c in enumerate(cluster_of) if c[0] == i and len(c) > 1]
    by_size: dict[int, list[list[int]]] = {}
    for members in clusters + bridges[: BRIDGES_A_PRODUCT * n]:
        by_size.setdefault(len(members), []).append(members)
    return [np.array(batch) for batch in by_size.values()]
