"""Where the defaults depart from Wei, Feng and Liu, and their ablation of A*:
python -m benchmarks.causal.wei
"""

import numpy as np

from benchmarks.causal.methods import ours, row, timed, warm_up
from benchmarks.causal.networks import arrow_f1, matrix, sample
from pricerung.causal.learning import learn
from pricerung.causal.variables import Variable

SEED = 1000


def weights():
    row("arrow F1, 8 variables", "as drawn", "columns × 100", "columns × 0.1")
    networks = [sample(seed, 8, 3, 1000, "laplace", 0.3) for seed in range(SEED, SEED + 20)]
    for kind in ("common", "relative"):
        method = ours(weights=kind, search="astar")
        scores = [[arrow_f1(method(d * by), g) for by in (1, 100, 0.1)] for d, g in networks]
        row(kind, *np.mean(scores, axis=0))


def strictness():
    row("cost of a term, 170 variables", "arrow F1")
    networks = [sample(seed, 170, 4, 1095, "laplace", 0.3) for seed in range(SEED, SEED + 3)]
    for share in (0, 0.5, 1):
        scores = []
        for data, truth in networks:
            kinds = ["binary" if len(set(column)) == 2 else "continuous" for column in data.T]
            variables = [Variable(str(i), data[:, i], kind) for i, kind in enumerate(kinds)]
            found = learn(variables, strictness=share)
            scores.append(arrow_f1(matrix(found.parents, found.edges, found.undirected), truth))
        row(f"{share} × log(candidates)", np.mean(scores))


def ablation():
    row("potential parents", "ancestor cutting", "arrow F1, 24 variables", "seconds")
    networks = [sample(seed, 24, 2, 1000, "laplace", 0.3) for seed in range(SEED, SEED + 10)]
    for potential in (True, False):
        for cutting in (True, False):
            method = ours(search="astar", potential_parents=potential, ancestor_cutting=cutting)
            runs = [(*timed(method, data), truth) for data, truth in networks]
            row(potential, cutting, *np.mean([(arrow_f1(f, g), t) for f, t, g in runs], axis=0))


if __name__ == "__main__":
    warm_up(ours())
    for part in (weights, strictness, ablation):
        print(f"\n{part.__name__}")
        part()
