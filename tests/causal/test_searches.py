"""The searches against enumeration."""

from functools import cache
from itertools import combinations, permutations, product

import networkx as nx
import numpy as np
import pytest

from benchmarks.causal.networks import bic, frame, matrix, sample, skeleton_f1
from pricerung import discover
from pricerung.causal import astar, candidates, dense, sweep
from pricerung.causal.classes import Pattern
from pricerung.causal.clock import Clock, OutOfBudget
from pricerung.causal.learning import learn
from pricerung.causal.options import SearchOptions
from pricerung.causal.variables import Variable
from pricerung.progress import silent


def subsets(items, limit=99):
    return [s for size in range(min(len(items), limit) + 1) for s in combinations(items, size)]


def best_over_orders(count, score):
    """`score(node, parents)` is infinite for a set that is not allowed."""
    score = cache(score)
    best = cache(lambda node, before: min(score(node, s) for s in subsets(sorted(before))))
    return min(
        sum(best(node, frozenset(order[:i])) for i, node in enumerate(order))
        for order in permutations(range(count))
    )


@pytest.mark.parametrize("seed", range(12))
def test_exact_bic_equals_enumeration(seed):
    data, _ = sample(seed, 7, 2 + seed % 4, [30, 500][seed % 2])
    limit, penalty = [None, 2, 3][seed % 3], [0.5, 1, 2, 0.1][seed % 4]
    required, forbidden = ([(0, 1), (1, 2)], [(3, 4), (4, 3)]) if seed >= 6 else ([], [])

    def score(node, parents):
        if len(parents) > (limit or 7) or any((p, node) in forbidden for p in parents):
            return np.inf
        if any(child == node and p not in parents for p, child in required):
            return np.inf
        design = np.c_[data[:, parents], np.ones(len(data))]
        variance = np.var(data[:, node] - design @ np.linalg.lstsq(design, data[:, node])[0])
        loss = len(data) / 2 * (np.log(2 * np.pi * variance) + 1)
        return loss + penalty * len(parents) * np.log(len(data))

    graph = discover(
        frame(data),
        score="bic",
        search="astar",
        effort=0,
        penalty=penalty,
        max_parents=limit,
        required=[(f"x{a}", f"x{b}") for a, b in required],
        forbidden=[(f"x{a}", f"x{b}") for a, b in forbidden],
    )
    assert graph.optimal
    assert graph.score == pytest.approx(best_over_orders(7, score), abs=1e-4)
    assert graph.score == pytest.approx(bic(data, matrix(graph.nodes, graph.edges), penalty))


@pytest.mark.parametrize("seed", range(3))
def test_exact_mic_equals_enumeration(seed):
    data, _ = sample(seed, 5, 3, 200, "laplace", binary=0.4)
    kinds = ["binary" if len(set(column)) == 2 else "continuous" for column in data.T]

    def score(node, parents):
        given = [Variable(str(p), data[:, p], modelled=False) for p in parents]
        required = [(v.name, "y") for v in given]
        target = Variable("y", data[:, node], kinds[node])
        return learn([*given, target], required=required, strictness=0).score

    variables = [Variable(str(i), data[:, i], kind) for i, kind in enumerate(kinds)]
    found = learn(variables, SearchOptions(effort=0), strictness=0)
    assert found.optimal
    assert found.score == pytest.approx(best_over_orders(5, score), abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_determinants_and_listed_sets_give_one_optimum(seed, monkeypatch):
    table = frame(sample(seed, 14, 5, [40, 2000][seed % 2])[0])
    options = {"score": "bic", "search": "astar", "effort": 0, "max_parents": [None, 4][seed // 3]}
    options |= {"required": [("x3", "x1"), ("x1", "x9")], "forbidden": [("x2", "x4"), ("x4", "x2")]}
    with monkeypatch.context() as patch:
        patch.delattr(candidates, "every_set")
        by_determinants = discover(table, **options)
    monkeypatch.setattr(dense, "suits", lambda *_: False)
    by_listing = discover(table, **options)
    assert by_determinants.optimal and by_listing.optimal
    assert by_determinants.edges == by_listing.edges


def random_sets(count):
    rng = np.random.default_rng(count)
    drawn = (rng.random((count, 70, count)) < 0.3) @ (1 << np.arange(count))
    masks = [np.append(its & ~(1 << node), 0) for node, its in enumerate(drawn)]
    return masks, [np.append(0, np.sort(50 * rng.random(70))) for _ in masks]


@pytest.mark.parametrize("count", [2, 7, 16])
@pytest.mark.parametrize("method", ["astar", "sweep"])
def test_shortest_path_equals_the_plain_recurrence(count, method):
    masks, regrets = random_sets(count)
    placed = np.arange(1 << count)
    regret = [r[(m & ~placed[:, None] == 0).argmax(1)] for m, r in zip(masks, regrets, strict=True)]
    cost = [0.0]
    for s in range(1, 1 << count):
        cost.append(min(cost[s ^ 1 << v] + regret[v][s] for v in range(count) if s >> v & 1))

    def solve(bound):
        if method == "sweep":
            return sweep.best_order(masks, regrets, bound, Clock(60, silent))
        return astar.best_order(masks, regrets, bound, 1 << 20, Clock(60, silent))

    order = solve(1000)
    assert sorted(order) == list(range(count))
    paid = sum(regret[v][sum(1 << u for u in order[:i])] for i, v in enumerate(order))
    assert paid == pytest.approx(cost[-1], abs=1e-4)
    assert solve(cost[-1] + 0.01) is not None
    assert solve(cost[-1] - 0.001) is None


def test_astar_keeps_to_its_room():
    with pytest.raises(OutOfBudget):
        astar.best_order(*random_sets(30), 1e4, 4096, Clock(60, silent))


@pytest.mark.parametrize("seed", range(3))
def test_local_search_reaches_the_proven_optimum(seed):
    table = frame(sample(seed, 17, 4, 1000)[0])
    exact, local = (discover(table, score="bic", search=s) for s in ("astar", "local"))
    assert (exact.optimal, local.optimal, local.search) == (True, False, "local")
    assert local.score == pytest.approx(exact.score)


@pytest.mark.parametrize(("potential", "cutting"), list(product([True, False], repeat=2)))
def test_the_ablation_switches_keep_the_graph(potential, cutting):
    data, truth = sample(3, 14, 2, 2000, "laplace", binary=0.3)
    graph = discover(
        frame(data), search="astar", potential_parents=potential, ancestor_cutting=cutting
    )
    assert (graph.search, graph.optimal) == ("astar", False)
    assert "FoBa" in graph.proof
    assert (matrix(graph.nodes, graph.edges) == truth).all()


@pytest.mark.parametrize("score", ["bic", "mic"])
def test_triplet_recovers_a_sparse_network(score):
    data, truth = sample(0, 30, 3, 1000, "laplace")
    graph = discover(frame(data), score=score, search="triplet")
    assert (graph.search, graph.optimal) == ("triplet", False)
    assert skeleton_f1(matrix(graph.nodes, graph.edges), truth) > 0.95


@pytest.mark.parametrize("search", ["astar", "triplet"])
@pytest.mark.parametrize("figure", [1, 2])
def test_the_unfaithful_samples_of_lu(public_data, figure, search):
    data = np.loadtxt(public_data / f"unfaithful/figure{figure}.csv", delimiter=",")
    graph = discover(dict(zip("XYVZ", data.T, strict=True)), score="bic", search=search)
    assert set(graph.edges) - set(graph.undirected) == {("X", "Z"), ("V", "Z")}
    assert {frozenset(edge) for edge in graph.undirected} == {frozenset("XY"), frozenset("YV")}


@pytest.mark.parametrize("search", ["astar", "triplet"])
def test_an_edge_that_independence_tests_miss(search):
    """Lu's Figure 2: X and Y are independent given Z, though X causes Y."""
    x, *noise = np.random.default_rng(0).normal(size=(4, 5000))
    y = 0.6 * x + 0.8 * noise[0]
    v = 0.5 * y + 0.75**0.5 * noise[1]
    z = 0.3 * v + 0.84 * x + 0.0669**0.5 * noise[2]
    graph = discover({"X": x, "Y": y, "V": v, "Z": z}, score="bic", search=search)
    assert set(graph.edges) == {("X", "Y"), ("Y", "V"), ("V", "Z"), ("X", "Z")}


def colliders(edges):
    linked = {frozenset(edge) for edge in edges}
    pairs = ((a, b, c) for (a, c), (b, d) in permutations(edges, 2) if c == d)
    return {(a, b, c) for a, b, c in pairs if frozenset((a, b)) not in linked}


@pytest.mark.parametrize("seed", range(150))
def test_meeks_rules_equal_enumeration_of_the_class(seed):
    rng = np.random.default_rng(seed)
    edges = [pair for pair in combinations(range(5), 2) if rng.random() < 0.7]
    known = [edge for edge in edges if rng.random() < 0.2]
    members = []
    for order in permutations(range(5)):
        turned = {(a, b) if order[a] < order[b] else (b, a) for a, b in edges}
        if turned.issuperset(known) and colliders(turned) == colliders(edges):
            members.append(turned)
    pattern = Pattern({node: [a for a, b in edges if b == node] for node in range(5)})
    pattern.direct(known)
    assert set(pattern.undirected()) == set(edges) - set.intersection(*members)
    for edge in pattern.undirected():
        pattern.direct([edge])
    assert {(a, b) for a in range(5) for b in pattern.out[a]} in members


def test_a_small_memory_limit_still_gives_the_graph():
    data, truth = sample(0, 150, 3, 1000)
    graph = discover(frame(data), score="bic", memory_limit=16, effort=3)
    assert nx.is_directed_acyclic_graph(nx.DiGraph(graph.edges))
    assert skeleton_f1(matrix(graph.nodes, graph.edges), truth) > 0.96
