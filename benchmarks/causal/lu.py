"""The experiments of Lu, Zhang and Yuan: python -m benchmarks.causal.lu [PART ...]"""

import sys

import numpy as np

from benchmarks.causal.methods import andrey_ges, capped, ges, ours, pc, row, timed, warm_up
from benchmarks.causal.networks import bic, sample, skeleton_f1, some_dag

SEED = 1000
EXACT, TRIPLET = ours(score="bic", search="astar"), ours(score="bic", search="triplet")


def sizes():
    """Figures 3 and 4: 20 variables of degree 4."""
    row("rows", "graphs", "A*", "GES", "PC", "A*'s score better/equal/worse than GES's")
    for rows in (50, 100, 200, 500, 1000, 10_000, 200_000):
        count = {1000: 30, 200_000: 3}.get(rows, 10)
        row(rows, count, *_compare([EXACT, ges, pc], count, 20, 4, rows))


def densities():
    """Figure 5: 7 variables and 500 rows."""
    row("degree", "A*", "GES", "PC", "Triplet A*", "A*'s score better/equal/worse than GES's")
    for degree in (1, 2, 3, 4, 5):
        row(degree, *_compare([EXACT, ges, pc, TRIPLET], 50, 7, degree, 500))


def _compare(methods, count, *network):
    f1, leads = [], []
    for seed in range(SEED, SEED + count):
        data, truth = sample(seed, *network)
        found = [timed(method, data)[0] for method in methods]
        f1.append([skeleton_f1(graph, truth) for graph in found])
        leads.append(bic(data, some_dag(found[0])) - bic(data, some_dag(found[1])))
    lead = np.array(leads)
    tally = f"{sum(lead < -0.01)}/{sum(abs(lead) <= 0.01)}/{sum(lead > 0.01)}"
    return *np.mean(f1, axis=0), tally


def triplet():
    """Figures 6 and 7: 60 variables and 500 rows."""
    row("noise", "degree", "Triplet A*", "GES", "seconds", "GES's", "first graph", "causal-learn's")
    for degree in (2, 3, 4, 5):
        for noise in ("gaussian", "squared"):
            networks = [sample(seed, 60, degree, 500, noise) for seed in range(SEED, SEED + 5)]
            results = []
            for data, truth in networks:
                found, seconds = zip(timed(TRIPLET, data), timed(andrey_ges, data), strict=True)
                results.append([*(skeleton_f1(graph, truth) for graph in found), *seconds])
            slow = capped(ges, networks[0][0], 25)[1]
            row(noise, degree, *np.mean(results, axis=0), results[0][2], slow)


if __name__ == "__main__":
    parts = {f.__name__: f for f in (sizes, densities, triplet)}
    warm_up(andrey_ges, ges, pc, TRIPLET)
    for part in sys.argv[1:] or parts:
        print(f"\n{part}")
        parts[part]()
