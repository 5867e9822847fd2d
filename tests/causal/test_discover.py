"""`discover` as its users meet it."""

import io
import time

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from threadpoolctl import threadpool_limits

from benchmarks.causal.networks import arrow_f1, frame, matrix, sample
from pricerung import InputError, NotEnoughEvidence, discover
from pricerung.causal.graph import Graph
from pricerung.errors import TooLarge

SEARCHES = ["auto", "astar", "triplet", "local"]
CHAIN = [("a", "b"), ("b", "c")]
ROWS = 1000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def chain(rng):
    a, b, c, d = rng.laplace(size=(4, ROWS))
    return {"a": a, "b": a + b, "c": a + b + c, "d": d}


@pytest.mark.parametrize("noise", ["laplace", "exponential", "uniform", "two-humped"])
def test_mixed_data_gives_the_arrows(noise):
    data, truth = sample(0, 40, 3, ROWS, noise, binary=0.3)
    graph = discover(frame(data))
    assert arrow_f1(matrix(graph.nodes, graph.edges, graph.undirected), truth) > 0.93


def test_only_the_mixed_score_directs_a_chain(chain):
    mic, bic = discover(chain), discover(chain, score="bic")
    assert (mic.edges, mic.undirected, mic.optimal) == (CHAIN, [], True)
    assert bic.edges == bic.undirected == CHAIN


def test_gaussian_and_binary_pairs_stay_undirected(rng):
    a, noise = rng.normal(size=(2, ROWS))
    flag = rng.random(ROWS) < 0.3
    graph = discover({"a": a, "b": a + noise, "f": flag, "g": flag ^ (rng.random(ROWS) < 0.2)})
    assert graph.edges == graph.undirected == [("a", "b"), ("f", "g")]


@pytest.mark.parametrize("score", ["mic", "bic"])
def test_a_categorical_is_one_node(chain, score):
    level = np.digitize(chain["c"] + np.random.default_rng(1).logistic(size=ROWS), [-1, 1])
    chain["d"] = chain["d"] + np.array([0, 3, 1])[level]
    text = discover({**chain, "size": np.array(["S", "M", "L"])[level]}, score=score)
    coded = discover({**chain, "size": level}, score=score, categorical=["size"])
    assert {frozenset(e) for e in text.edges} == {
        frozenset(e) for e in [*CHAIN, ("c", "size"), ("size", "d")]
    }
    assert (coded.edges, coded.score) == (text.edges, pytest.approx(text.score))


def test_relative_weights_depend_on_units():
    data, _ = sample(0, 8, 3, ROWS, "laplace")
    graphs = [discover(d, weights="relative").edges for d in (data, data * 10.0 ** np.arange(8))]
    assert graphs[0] != graphs[1]


def test_every_kind_of_table(chain, tmp_path):
    table = pl.DataFrame(chain).with_columns(label=pl.Series(["x", "y", "z", None] * 250))
    table.write_csv(tmp_path / "t.csv")
    table.write_csv(tmp_path / "t.tsv", separator="\t")
    table.write_csv(tmp_path / "t.txt", separator=";", decimal_comma=True)
    table.write_parquet(tmp_path / "t.parquet")
    in_pandas = pd.DataFrame(table.to_dict(as_series=False))
    sources = [table.lazy(), table.to_dicts(), table.cast(pl.String), *tmp_path.iterdir()]
    sources += [in_pandas, in_pandas.convert_dtypes(), in_pandas.astype({"label": "category"})]
    for source in sources:
        assert discover(source).score == pytest.approx(discover(table).score)


@pytest.mark.parametrize("source", [3, "no such file.csv", {}, {"a": [1, 2]}, {"a": [1] * 50}])
def test_what_is_not_a_usable_table(source):
    with pytest.raises(InputError):
        discover(source)


def test_too_many_columns():
    with pytest.raises(TooLarge, match="5,000 columns"):
        discover(np.zeros((10, 5001)))


# Prior knowledge


@pytest.mark.parametrize("score", ["mic", "bic"])
@pytest.mark.parametrize("search", SEARCHES)
def test_prior_knowledge_holds_against_the_data(search, score):
    data, truth = sample(1, 13, 3, 500, "laplace", binary=0.3)
    true_edges = [(f"x{a}", f"x{b}") for a, b in np.argwhere(truth)]
    tiers = [["x0", "x1", "x2", "x3"], ["x4", "x5", "x6"], ["x7", "x8"]]
    required = [("x12", "x11"), ("x11", "x10"), ("x0", "x8")]
    forbidden = [edge for edge in true_edges[::3] if edge not in required]
    knowledge = {"tiers": tiers, "required": required, "forbidden": forbidden}
    graph = discover(frame(data), score=score, search=search, max_parents=3, **knowledge)
    tier = {name: i for i, names in enumerate(tiers) for name in names}
    assert set(required) <= set(graph.edges) - set(graph.undirected)
    assert not set(forbidden) & set(graph.edges)
    assert all(tier[a] <= tier[b] for a, b in graph.edges if a in tier and b in tier)
    assert max(degree for _, degree in nx.DiGraph(graph.edges).in_degree) <= 3
    assert nx.is_directed_acyclic_graph(nx.DiGraph(graph.edges))


def test_knowledge_directs_what_follows_from_it(chain):
    graph = discover(chain, score="bic", tiers=[["c"], ["b"]])
    assert (set(graph.edges), graph.undirected) == ({("c", "b"), ("b", "a")}, [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": CHAIN, "forbidden": [("a", "b")]}, "a -> b"),
        ({"required": CHAIN, "tiers": [["c"], ["b"]]}, "b -> c"),
        ({"required": [*CHAIN, ("c", "a")]}, "cycle: a -> b, b -> c, c -> a|cycle: b -> c"),
        ({"required": [("a", "a")]}, "a -> a"),
        ({"required": [("a", "c"), ("b", "c")], "max_parents": 1}, "a -> c, b -> c"),
        ({"required": CHAIN, "ignore": ["c"]}, "b -> c"),
        ({"forbidden": [("a", "z")]}, "'z'"),
        ({"tiers": [["a"], ["a", "b"]]}, "'a' cannot be in two"),
        ({"serach": "astar"}, "serach"),
    ],
)
def test_a_contradiction_is_named(chain, options, message):
    with pytest.raises(InputError, match=message):
        discover(chain, **options)


# Inputs that break other tools


@pytest.mark.parametrize("by", [1, -2.5])
def test_a_copy_is_left_out(chain, by):
    graph = discover({**chain, "copy": by * chain["b"] + 3})
    assert graph.edges == CHAIN
    assert graph.warnings == ["'copy' has no edges: it follows exactly from 'b'."]


def test_a_sum_of_columns_is_refused(chain):
    with pytest.raises(InputError, match="'a', 'd', 'total' determine each other"):
        discover({**chain, "total": chain["a"] + chain["d"]})


@pytest.mark.parametrize("differing", [0, 1, 3])
def test_a_still_column_is_left_out(chain, differing):
    graph = discover({**chain, "still": np.where(np.arange(ROWS) < differing, chain["a"], 0.1)})
    assert graph.edges == CHAIN
    assert "'still'" in graph.warnings[0]


@pytest.mark.parametrize("score", ["mic", "bic"])
@pytest.mark.parametrize("search", SEARCHES)
def test_a_full_one_hot_block(chain, rng, score, search):
    season = rng.integers(4, size=ROWS)
    dummies = {name: season == i for i, name in enumerate(["spring", "summer", "fall", "winter"])}
    chain["d"] = chain["d"] + 2 * dummies["winter"]
    graph = discover(chain | dummies, score=score, search=search)
    assert graph.edges == [*CHAIN, ("winter", "d")]
    assert "'spring', 'summer', 'fall', 'winter'" in graph.warnings[0]


def test_perfect_separation(chain):
    graph = discover({**chain, "high": chain["b"] > 1})
    assert graph.edges == [*CHAIN, ("b", "high")]
    assert np.isfinite(graph.score)


def test_missing_values(chain):
    chain["b"][:50] = np.nan
    graph = discover(chain)
    assert (graph.edges, graph.rows) == (CHAIN, ROWS - 50)
    assert "'b'" in graph.warnings[0]
    chain["d"][:700] = np.nan
    with pytest.raises(NotEnoughEvidence, match="'d', 'b'"):
        discover(chain)


def test_a_useless_column_costs_no_rows(chain):
    notes = [None if i % 4 else f"note {i}" for i in range(ROWS)]
    graph = discover({**chain, "note": notes, "one": [1, None] * 500, "raw": [b"\xff", b"a"] * 500})
    assert (graph.edges, graph.rows, len(graph.warnings)) == (CHAIN, ROWS, 3)


def test_pandas_categories_are_labels_whatever_they_hold(chain, rng):
    store = rng.integers(30, size=ROWS)
    table = pd.DataFrame(chain).assign(d=chain["d"] + 2 * rng.normal(size=30)[store])
    expected = discover(table.assign(store=store), categorical=["store"])
    assert {"store", "d"} in map(set, expected.edges)
    for labels in (pd.Categorical(store), pd.cut(store, 30)):
        assert discover(table.assign(store=labels)).score == pytest.approx(expected.score)
    with pytest.raises(InputError, match="Series is not a table"):
        discover(table["a"])


def test_a_one_hot_block_among_more_columns_than_rows(rng):
    dummies = {f"s{i}": np.arange(40) % 3 == i for i in range(3)}
    table = {f"x{i}": rng.normal(size=40) for i in range(60)} | dummies
    assert not any(a in dummies and b in dummies for a, b in discover(table).edges)
    with pytest.raises(InputError, match="s1 -> s2 is required"):
        discover(table, required=[("s1", "s2")])


def test_bad_values_are_located(chain):
    words = [*map(str, chain["a"][:-1]), "oops"]
    with pytest.raises(InputError, match="'a' holds numbers, but row 1000 has 'oops'"):
        discover({**chain, "a": words})
    chain["c"][4] = np.inf
    with pytest.raises(InputError, match="'c' is infinite in row 5"):
        discover(chain)


def test_identifiers_and_dates_are_left_out(chain):
    days = (np.arange(ROWS) // 20).astype("datetime64[D]")
    table = pl.DataFrame({**chain, "id": [f"r{i}" for i in range(ROWS)], "day": days})
    for source in (table, table.write_csv(date_format="%d/%m/%Y").encode()):
        graph = discover(source)
        assert (graph.edges, len(graph.warnings)) == (CHAIN, 2)


@pytest.mark.parametrize("score", ["mic", "bic"])
def test_more_columns_than_rows(rng, score):
    data = rng.normal(size=(30, 80))
    data[:, 1] = data[:, 0] + 0.1 * data[:, 1]
    graph = discover(data, score=score)
    assert {"x0", "x1"} in map(set, graph.edges)
    assert len(graph.edges) < 10
    assert "80 columns on 30 rows" in graph.warnings[0]


@pytest.mark.parametrize("score", ["mic", "bic"])
@pytest.mark.parametrize("variables", [8, 40])
def test_units_and_origin_do_not_matter(rng, score, variables):
    data, _ = sample(2, variables, 3, 500, "gaussian", binary=0.3)
    scale, expected = 10.0 ** rng.choice([-4, 4], variables), discover(data, score=score)
    for changed in (data * scale, data + 100, data * scale + 100, data * 1e200):
        graph = discover(changed, score=score)
        assert (graph.edges, graph.undirected) == (expected.edges, expected.undirected)


def test_ties_give_one_graph_for_every_seed(rng):
    a, b = rng.normal(size=(2, 300))
    table = {"a": np.r_[a, a + b], "b": np.r_[a + b, a]}  # symmetric to the last bit
    for search in SEARCHES:
        for seed in range(3):
            graph = discover(table, search=search, seed=seed, score="bic")
            assert graph.edges == graph.undirected == [("a", "b")]


def test_one_seed_gives_one_graph_on_any_number_of_threads():
    data, _ = sample(0, 40, 6, 100, "laplace", binary=0.3)
    graphs = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            graphs.append(discover(data, seed=5))
    assert (graphs[0].edges, graphs[0].undirected) == (graphs[1].edges, graphs[1].undirected)


# Limits, progress and output


@pytest.mark.parametrize("search", SEARCHES)
def test_the_time_limit_gives_the_best_graph_so_far(search):
    data, _ = sample(0, 100, 6, 300)
    graph = discover(data, search=search, time_limit=0.01, effort=10_000)
    assert not graph.optimal
    assert "time limit" in graph.proof
    assert len(graph.edges) > 100
    assert nx.is_directed_acyclic_graph(nx.DiGraph(graph.edges))


def test_a_proof_that_does_not_fit_in_memory_is_not_claimed():
    data, _ = sample(0, 28, 4, 1000)
    graph = discover(data, score="bic", search="astar", max_parents=3, memory_limit=16)
    assert (graph.optimal, graph.search) == (False, "local")


def test_progress_rises_to_one_and_can_cancel(chain):
    shares = []
    discover(chain, bootstrap=2, progress=lambda share, step: shares.append(share))
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)

    def cancel(share, step):
        if time.monotonic() > start + 0.2:
            raise KeyboardInterrupt

    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        discover(sample(0, 100, 6, 300)[0], effort=10_000, progress=cancel)


def test_bootstrap_tells_firm_edges_from_weak(chain):
    graph = discover({**chain, "e": chain["d"] + 9 * chain["a"][::-1]}, bootstrap=30, penalty=0.1)
    share = {frozenset((s.parent, s.child)): s.linked for s in graph.stability}
    assert share[frozenset("ab")] == share[frozenset("bc")] == 1
    assert 0.2 < min(share.values()) < 1


def test_exports_keep_hostile_names_as_text(chain):
    names = ['"; x -> y [', "<b>&é\\", "new\nline", "nul\x00"]
    graph = discover(dict(zip(names, chain.values(), strict=True)), score="bic", bootstrap=2)
    assert Graph.model_validate_json(graph.to_json()) == graph
    read = nx.read_graphml(io.BytesIO(graph.to_graphml().encode()))
    assert list(read.edges) == graph.edges
    assert read.edges[names[0], names[1]] == {"undirected": True, "stability": 1.0}
    assert r'"\"; x -> y [" -> "<b>&é\\" [dir="none", stability="1.0"];' in graph.to_dot()
