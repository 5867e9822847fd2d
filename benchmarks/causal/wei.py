"""Where the defaults depart from Wei, Feng and Liu, and their ablation of A*:
python -m benchmarks.causal.wei
"""

import numpy as np
from scipy.optimize import linprog

from benchmarks.causal.methods import ours, row, timed, warm_up
from benchmarks.causal.networks import NOISES, arrow_f1, matrix, sample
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


def laws():
    row("x → y: right/wrong/undirected", "law chosen", "Laplace only")
    for noise in ("laplace", "exponential", "gaussian", "uniform", "two-humped"):
        chosen, laplace = [], []
        for seed in range(SEED, SEED + 30):
            rng = np.random.default_rng(seed)
            x = NOISES[noise](rng, 500)
            y = 0.8 * x + NOISES[noise](rng, 500)
            found = ours()(np.c_[x, y])
            chosen.append(int(found[0, 1]) - int(found[1, 0]))
            lead = _laplace_loss(y, x) - _laplace_loss(x, y)
            laplace.append(np.sign(lead) * (abs(lead) > 1))
        row(noise, *(f"{v.count(1)}/{v.count(-1)}/{v.count(0)}" for v in (chosen, laplace)))


def _laplace_loss(cause, effect):
    """Of both variables, less a constant. Least absolute deviation is solved in its dual form."""
    fit = linprog(-effect, A_eq=[cause, np.ones(len(cause))], b_eq=[0, 0], bounds=(-1, 1))
    return len(cause) * np.log(abs(cause - np.median(cause)).sum() * -fit.fun)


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
    for part in (weights, laws, strictness, ablation):
        print(f"\n{part.__name__}")
        part()
