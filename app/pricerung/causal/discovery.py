"""The causal graph of any table."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pricerung.causal.graph import Graph, Stability
from pricerung.causal.knowledge import Edge
from pricerung.causal.learning import learn
from pricerung.causal.options import DiscoverOptions
from pricerung.causal.table import Table, prepare
from pricerung.causal.variables import Structure, Variable
from pricerung.errors import InputError
from pricerung.progress import Progress, between, silent


def discover(table: Any, *, progress: Progress = silent, **options: Any) -> Graph:
    """`table` is a frame, a dict of columns or a 2-D array; `pricerung.discover` takes files."""
    parsed = DiscoverOptions.parse(options)
    deadline = time.monotonic() + parsed.time_limit
    prepared = prepare(table, parsed)
    node = {c: v.name for v in prepared.variables for c in prepared.blocks.get(v.name, [v.name])}
    _check_required(parsed, prepared, node)

    def run(variables: list[Variable], turn: int) -> Structure:
        turns = parsed.bootstrap + 1
        structure = learn(
            variables,
            parsed.model_copy(update={"time_limit": deadline - time.monotonic()}),
            forbidden=[(node[a], node[b]) for a, b in parsed.forbidden if a in node and b in node],
            required=[(node[a], node[b]) for a, b in parsed.required],
            strictness=1.0,
            progress=between(progress, turn / turns, (turn + 1) / turns),
        )
        return _by_column(structure, prepared.blocks, parsed.required)

    structure, warnings = run(prepared.variables, 0), prepared.warnings
    stability = _bootstrap(prepared, structure, parsed, run)
    if structure.timed_out:
        warnings.append(f"The time limit of {parsed.time_limit:g} s ended the search early.")
    if len(node) > prepared.rows:
        warnings.append(
            f"{len(node)} columns on {prepared.rows} rows: only strong edges can be found, "
            "and some will be chance."
        )
    return Graph(
        nodes=prepared.names,
        edges=structure.edges,
        undirected=structure.undirected,
        score=structure.score,
        optimal=structure.optimal,
        search=structure.search,
        proof=structure.proof,
        laws=structure.laws,
        rows=prepared.rows,
        stability=stability,
        warnings=warnings,
    )


def _check_required(options: DiscoverOptions, table: Table, node: dict[str, str]) -> None:
    for parent, child in options.required:
        for name in (parent, child):
            if name not in node:
                why = table.left_out.get(name, "is ignored")
                raise InputError(
                    f"The edge {parent} -> {child} is required, but {name!r} {why}.",
                    "Do not require it.",
                )
        if parent != child and node[parent] == node[child]:
            raise InputError(
                f"The edge {parent} -> {child} is required, but both are of one one-hot block.",
                "Do not require it.",
            )


def _by_column(
    structure: Structure, blocks: dict[str, list[str]], required: list[Edge]
) -> Structure:
    """Spell out one-hot variables: edges leave the dummies that were picked, and enter all."""
    parents: dict[str, dict[str, tuple[int, ...]]] = {}
    undirected, loose = [], set(structure.undirected)
    for node, its in structure.parents.items():
        for child in blocks.get(node, [node]):
            parents[child] = {}
            for parent, picked in its.items():
                columns = [blocks[parent][i] for i in picked] if parent in blocks else [parent]
                parents[child] |= dict.fromkeys(columns, ())
                undirected += [(column, child) for column in columns if (parent, node) in loose]
    for parent, child in required:
        parents[child][parent] = ()
    laws = {c: law for node, law in structure.laws.items() for c in blocks.get(node, [node])}
    return replace(structure, parents=parents, undirected=undirected, laws=laws)


def _bootstrap(
    table: Table,
    structure: Structure,
    options: DiscoverOptions,
    run: Callable[[list[Variable], int], Structure],
) -> list[Stability]:
    rng = np.random.default_rng(options.seed)
    edges: Counter[tuple[str, str]] = Counter()
    arrows: Counter[tuple[str, str]] = Counter()
    done = 0
    while done < options.bootstrap:
        rows = rng.integers(table.rows, size=table.rows)
        found = run([replace(v, columns=v.columns[rows]) for v in table.variables], done + 1)
        if found.timed_out:
            table.warnings.append(
                f"The time limit left room for {done} of {options.bootstrap} resamples."
            )
            break
        edges.update(found.edges)
        arrows.update(set(found.edges) - set(found.undirected))
        done += 1
    return [
        Stability(
            parent=parent,
            child=child,
            linked=(edges[parent, child] + edges[child, parent]) / done,
            directed=arrows[parent, child] / done,
        )
        for parent, child in (structure.edges if done else [])
    ]
