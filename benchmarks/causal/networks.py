"""Random networks with a known graph, and how near a found graph is to it.

A graph is a Boolean matrix [parent, child]; an undirected edge is set both ways.
"""

import numpy as np
import polars as pl

NOISES = {
    "gaussian": lambda rng, n: rng.normal(size=n),
    "laplace": lambda rng, n: rng.laplace(size=n) / np.sqrt(2),
    "exponential": lambda rng, n: rng.exponential(size=n) - 1,
    "uniform": lambda rng, n: rng.uniform(-1, 1, n) * np.sqrt(3),
    "two-humped": lambda rng, n: rng.choice([-0.9, 0.9], n) + rng.normal(0, 0.44, n),
    "squared": lambda rng, n: (z := rng.normal(size=n)) * abs(z) / np.sqrt(3),
}


def sample(seed, variables, degree, rows, noise="gaussian", binary=0.0):
    """Data and graph of an Erdős-Rényi network, with its columns shuffled.

    Weights are ±[0.3, 1] and noise variances [0.5, 1.5]. A binary variable is logistic. In a mixed
    network each variable acts through its standardised value, or the logistic ones would saturate.
    """
    rng = np.random.default_rng(seed)
    graph = np.triu(rng.random((variables, variables)) < degree / (variables - 1), 1)
    weights = graph * rng.uniform(0.3, 1, graph.shape) * rng.choice([-1, 1], graph.shape)
    is_binary = rng.permutation(variables) < round(binary * variables)
    data, acting = np.zeros((2, variables, rows))
    for node in range(variables):
        signal = weights[graph[:, node], node] @ acting[graph[:, node]]
        if is_binary[node]:
            data[node] = signal + rng.logistic(size=rows) > 0
        else:
            data[node] = signal + np.sqrt(rng.uniform(0.5, 1.5)) * NOISES[noise](rng, rows)
        acting[node] = (data[node] - data[node].mean()) / data[node].std() if binary else data[node]
    shuffle = rng.permutation(variables)
    return data[shuffle].T.copy(), graph[np.ix_(shuffle, shuffle)]


def frame(data):
    return pl.DataFrame(data, schema=[f"x{i}" for i in range(data.shape[1])], orient="row")


def matrix(names, edges, undirected=()):
    index = {name: i for i, name in enumerate(names)}
    graph = np.zeros((len(index), len(index)), bool)
    for parent, child in [*edges, *(edge[::-1] for edge in undirected)]:
        graph[index[parent], index[child]] = True
    return graph


def f1(found, truth):
    return 2 * (found & truth).sum() / max(found.sum() + truth.sum(), 1)


def skeleton_f1(found, truth):
    return f1(found | found.T, truth | truth.T)


def arrow_f1(found, truth):
    """An undirected edge counts as an arrow not found."""
    return f1(found & ~found.T, truth & ~truth.T)


def some_dag(pattern):
    """A member of an equivalence class (Dor and Tarsi), or None if it has none."""
    pattern, dag, left = pattern.copy(), pattern & ~pattern.T, set(range(len(pattern)))
    while left:
        for node in left:
            near = np.flatnonzero(pattern[node] | pattern[:, node])
            block = pattern[np.ix_(near, near)]
            joined = block | block.T | np.eye(len(near), dtype=bool)
            if not (pattern[node] & ~pattern[:, node]).any() and joined[pattern[node, near]].all():
                break
        else:
            return None
        dag[near, node] = True
        pattern[node] = pattern[:, node] = False
        left.remove(node)
    return dag


def bic(data, dag, penalty=1.0):
    """−log L + λ·k·log n by plain least squares, so that all methods are scored alike."""
    rows, centred = len(data), data - data.mean(axis=0)
    total = penalty * dag.sum() * np.log(rows)
    for node, target in enumerate(centred.T):
        parents = centred[:, dag[:, node]]
        residual = target - parents @ np.linalg.lstsq(parents, target, rcond=None)[0]
        total += rows / 2 * (np.log(2 * np.pi * np.mean(residual**2)) + 1)
    return total
