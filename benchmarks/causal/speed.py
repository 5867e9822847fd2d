"""Speed and quality beside the fastest peers: python -m benchmarks.causal.speed [PART ...]"""

import multiprocessing
import resource
import sys

import numpy as np

import pricerung
from benchmarks.causal import methods
from benchmarks.causal.methods import flop, ours, row, timed
from benchmarks.causal.networks import arrow_f1, bic, frame, sample, skeleton_f1, some_dag
from pricerung.causal.classes import Pattern

SEED = 1000  # the defaults were chosen on seeds below 100
CAP = 60  # seconds for one run of a peer's exact search


def mixed():
    row("noise", "arrow F1", "lowest", "FLOP's", "seconds", "FLOP's")
    for noise, count in [("laplace", 10), ("exponential", 3), ("two-humped", 3), ("gaussian", 3)]:
        results = []
        for seed in range(SEED, SEED + count):
            data, truth = sample(seed, 170, 4, 1095, noise, binary=0.3)
            (found, seconds), (theirs, their_seconds) = timed(ours(), data), timed(flop(20), data)
            results.append(
                [arrow_f1(found, truth), arrow_f1(theirs, truth), seconds, their_seconds]
            )
        mean = np.mean(results, axis=0)
        row(f"{noise} ({count})", mean[0], np.min(results, axis=0)[0], *mean[1:])


def ceiling():
    """What any method could reach on mixed networks with Gaussian noise, and ideas that do not."""
    results = []
    for seed in range(SEED, SEED + 10):
        data, truth = sample(seed, 170, 4, 1095, "gaussian", binary=0.3)
        equivalent = truth.copy()
        parents = {node: np.flatnonzero(column).tolist() for node, column in enumerate(truth.T)}
        for a, b in Pattern(parents).undirected():
            equivalent[a, b] = equivalent[b, a] = True
        absent = [(f"x{a}", f"x{b}") for a, b in np.argwhere(~truth & ~truth.T)]
        graph = pricerung.discover(frame(data))
        found = {
            "ours": methods.matrix(graph.nodes, graph.edges, graph.undirected),
            "the true equivalence class": equivalent,
            "ours, told the true skeleton": ours(forbidden=absent)(data),
            "ours, five times the effort": ours(effort=50)(data),
            "ours, every direction guessed": methods.matrix(graph.nodes, graph.edges),
        }
        results.append([arrow_f1(one, truth) for one in found.values()])
    for name, f1 in zip(found, np.mean(results, axis=0), strict=True):
        row(name, f1)


def gaussian():
    _against(flop(50), "FLOP's", {20: 10, 60: 10, 170: 5})
    print("with search='local'")
    _against(flop(50), "FLOP's", {20: 10}, search="local")


def boss():
    _against(methods.boss, "BOSS's", {60: 3, 170: 1})


def _against(peer, name, counts, **options):
    row("variables", "score: better/equal/worse", "mean", "skeleton F1", name, "seconds", name)
    for variables, count in counts.items():
        results = []
        for seed in range(SEED, SEED + count):
            data, truth = sample(seed, variables, 4, 1000)
            found, seconds = timed(ours(score="bic", **options), data)
            theirs, their_seconds = timed(peer, data)
            lead = bic(data, some_dag(found)) - bic(data, some_dag(theirs))
            f1 = skeleton_f1(found, truth), skeleton_f1(theirs, truth)
            results.append([lead, *f1, seconds, their_seconds])
        leads = np.array(results)[:, 0]
        tally = f"{sum(leads < -0.01)}/{sum(abs(leads) <= 0.01)}/{sum(leads > 0.01)}"
        row(variables, tally, *np.mean(results, axis=0))


def exact20():
    row("seed", "proven", "seconds", "andrey-core's")
    for seed in range(SEED, SEED + 10):
        data, _ = sample(seed, 20, 4, 1000)
        graph, seconds = timed(_discover(score="bic", search="astar"), data)
        theirs = "not run"
        if seed < SEED + 2:
            theirs = methods.capped(methods.andrey_astar, data, CAP)[1]
        row(seed, graph.optimal, seconds, theirs)


def exact30():
    row("degree", "seed", "proven", "seconds", "peak MB")
    for degree in (2, 3):
        for seed in range(SEED, SEED + 10):
            options = {"score": "bic", "search": "astar", "max_parents": 6}
            proven, _, *cost = _in_new_process((seed, 30, degree, 1000), options)
            row(degree, seed, proven, *cost)


def thousand():
    row("score", "skeleton F1", "seconds", "peak MB")
    row("bic", *_in_new_process((SEED, 1000, 3, 1000), {"score": "bic"})[1:])
    row("mic", *_in_new_process((SEED, 1000, 3, 1000, "laplace", 0.3), {})[1:])


def _discover(**options):
    return lambda data: pricerung.discover(frame(data), **options)


def _in_new_process(network, options):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure, (network, options))


def _measure(network, options):
    methods.warm_up()
    data, truth = sample(*network)
    graph, seconds = timed(_discover(**options), data)
    f1 = skeleton_f1(methods.matrix(graph.nodes, graph.edges), truth)
    return graph.optimal, f1, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000


if __name__ == "__main__":
    parts = {f.__name__: f for f in (mixed, ceiling, gaussian, boss, exact20, exact30, thousand)}
    methods.warm_up(ours(), methods.boss, methods.andrey_astar)
    for part in sys.argv[1:] or parts:
        print(f"\n{part}")
        parts[part]()
