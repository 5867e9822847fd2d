"""Public networks beside the peers: python -m benchmarks.causal.public DATA_FOLDER"""

import json
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.causal.methods import boss, flop, ges, ours, pc, row, timed, warm_up
from benchmarks.causal.networks import arrow_f1, matrix, skeleton_f1

SEED = 1000


def sachs(folder):
    table = pl.read_csv(folder / "sachs/observational.csv")
    yield table.to_numpy(), matrix(table.columns, pl.read_csv(folder / "sachs/edges.csv").rows())


def sachs_mixed(folder):
    """All nine experiments, with their flags. Only the edges between proteins are judged."""
    _, truth = next(sachs(folder))
    table = pl.read_csv(folder / "sachs/mixed.tsv", separator="\t")
    # Three flags are a full one-hot block, on which FLOP fails.
    yield table.drop("b2camp").to_numpy().astype(float), truth


def network(path, rows=1000, count=3):
    about = json.loads(path.read_text())
    parents = {node: equation["parents"] for node, equation in about["cpds"].items()}
    for seed in range(SEED, SEED + count):
        rng, values = np.random.default_rng(seed), {"(Intercept)": 1.0}
        for node in TopologicalSorter(parents).static_order():
            equation = about["cpds"][node]
            mean = sum(values[name] * c[0] for name, c in equation["coefficients"].items())
            values[node] = rng.normal(mean, np.sqrt(equation["variance"][0]), rows)
        data = np.column_stack([values[node] for node in about["nodes"]])
        yield data, matrix(about["nodes"], about["arcs"])


def main(folder):
    methods = {"MIC": ours(), "BIC": ours(score="bic"), "FLOP": flop(50)}
    methods |= {"BOSS": boss, "GES": ges, "PC": pc}
    warm_up(*methods.values())
    cases = {"Sachs, 853 rows": sachs(folder), "Sachs, 7,466 rows": sachs_mixed(folder)}
    cases |= {n: network(folder / f"networks/{n}.json") for n in ("ecoli70", "magic-niab")}
    row("skeleton F1 / arrow F1 / seconds", *methods)
    for name, samples in cases.items():
        results = [[_judge(m, *case) for m in methods.values()] for case in samples]
        row(name, *(" / ".join(f"{x:.2f}" for x in cell) for cell in np.mean(results, axis=0)))


def _judge(method, data, truth):
    found, seconds = timed(method, data)
    found = found[: len(truth), : len(truth)]
    return skeleton_f1(found, truth), arrow_f1(found, truth), seconds


if __name__ == "__main__":
    main(Path(sys.argv[1]))
