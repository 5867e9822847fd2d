"""Prior knowledge as one matrix: for each [child, parent], forbidden, free or required."""

from collections.abc import Collection, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np

from pricerung.causal.variables import Variable
from pricerung.errors import InputError

FORBIDDEN, FREE, REQUIRED = 0, 1, 2

Edge = tuple[str, str]


def edge_rules(
    variables: Sequence[Variable],
    forbidden: Collection[Edge],
    required: Collection[Edge],
    closed_tiers: Collection[int],
    max_parents: int | None,
) -> np.ndarray:
    index = {variable.name: i for i, variable in enumerate(variables)}
    check_known({name for edge in (*forbidden, *required) for name in edge}, index)
    tier = np.array([np.nan if v.tier is None else v.tier for v in variables])
    closed = (tier[:, None] == tier) & np.isin(tier, list(closed_tiers))
    rules = (~(tier[:, None] < tier) & ~closed).astype(np.int8)
    np.fill_diagonal(rules, FORBIDDEN)
    for child, variable in enumerate(variables):
        if not variable.modelled:
            rules[child] = FORBIDDEN
        elif variable.allowed is not None:
            allowed = set(variable.allowed)
            rules[child] &= np.array([name in allowed for name in index])
    for parent, name in forbidden:
        rules[index[name], index[parent]] = FORBIDDEN

    _check_acyclic(required)
    if clash := [(p, c) for p, c in required if rules[index[c], index[p]] == FORBIDDEN]:
        raise InputError(
            f"These edges are required, but also forbidden or against the tiers: {_arrows(clash)}.",
            "Drop one of the two demands.",
        )
    for parent, name in required:
        rules[index[name], index[parent]] = REQUIRED
    for name, count in zip(index, (rules == REQUIRED).sum(axis=1), strict=True):
        if max_parents is not None and count > max_parents:
            raise InputError(
                f"The required edges {_arrows(e for e in required if e[1] == name)} give "
                f"{name!r} more than {max_parents} parents.",
                "Raise max_parents or require fewer edges.",
            )
    return rules


def check_known(names: Iterable[str], known: Collection[str]) -> None:
    if unknown := sorted(name for name in names if name not in known):
        raise InputError(
            f"The options name {listed(unknown)}, which the data does not have.",
            f"Use the names in the data: {listed(known)}.",
        )


def listed(names: Collection[str]) -> str:
    """The first few names, for a message."""
    shown = ", ".join(repr(name) for name in list(names)[:20])
    return shown if len(names) <= 20 else f"{shown} and {len(names) - 20} more"


def _check_acyclic(required: Collection[Edge]) -> None:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for parent, child in required:
        sorter.add(child, parent)
    try:
        sorter.prepare()
    except CycleError as error:
        raise InputError(
            f"The required edges form a cycle: {_arrows(pairwise(error.args[1]))}.",
            "Drop one of them.",
        ) from None


def _arrows(edges: Iterable[Edge]) -> str:
    return ", ".join(f"{parent} -> {child}" for parent, child in edges)
