"""Columns that others determine exactly. Such a column fits perfectly, and swamps any score."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from pricerung.causal.knowledge import listed
from pricerung.causal.options import SearchOptions
from pricerung.causal.problem import Problem, lay_out
from pricerung.causal.variables import Variable
from pricerung.errors import InputError

_EXACT = 1e-10  # the share of its variance that is left when others determine a column


class Redundancy(NamedTuple):
    variables: list[Variable]
    """Without the copies, and with each full one-hot block as one variable."""
    copies: dict[str, str]
    blocks: dict[str, list[str]]


def find_redundancy(variables: list[Variable], preferred: set[str]) -> Redundancy:
    """Of two copies the one in `preferred` stays, or else the first."""
    count, rows = len(variables), len(variables[0].columns)
    problem = lay_out(variables, np.zeros((count, count), np.int8), SearchOptions(), rows)
    first = problem.nodes["first_target"]
    width = problem.nodes["end_target"] - first
    # A variable's columns are uncorrelated, so squared correlations add up to the share explained.
    explained = np.add.reduceat(np.add.reduceat(problem.gram**2, first, 0), first, 1) / width
    kept: list[int] = []
    copies = {}
    for i in sorted(range(count), key=lambda i: (-width[i], variables[i].name not in preferred)):
        if len(sources := np.flatnonzero(explained[kept, i] > 1 - _EXACT)):
            copies[variables[i].name] = variables[kept[sources[0]]].name
        else:
            kept.append(i)

    merged, blocks = {i: variables[i] for i in sorted(kept)}, {}
    # With fewer rows than columns every column is a sum of others, and that means nothing.
    # The binary ones may still be few enough to show a one-hot block.
    if width[kept].sum() >= rows - 1:
        binary = [i for i in kept if variables[i].kind == "binary"]
        kept = binary if len(binary) < rows / 4 else []
    for group in _exact_sums(problem, kept) if kept else []:
        members = [variables[i] for i in group]
        kinds = {member.kind for member in members}
        if "categorical" in kinds and "continuous" not in kinds:
            continue  # two sets of labels may share a level, which logistic fits bear
        shared = any(merged.get(i) is not variables[i] for i in group)
        merged[group[0]] = _one_hot(members, shared)
        blocks[members[0].name] = [member.name for member in members]
        for i in group[1:]:
            del merged[i]
    return Redundancy(list(merged.values()), copies, blocks)


def _exact_sums(problem: Problem, kept: list[int]) -> list[list[int]]:
    """The groups of variables in which one column is a weighted sum of the rest."""
    first, end = problem.nodes["first_target"], problem.nodes["end_target"]
    columns = [column for i in kept for column in range(first[i], end[i])]
    owner = np.repeat(kept, (end - first)[kept])
    gram = problem.gram[np.ix_(columns, columns)]
    _, pivots, rank, _ = lapack.dpstrf(gram, tol=_EXACT)  # Cholesky with pivoting, counted from 1
    free = np.isin(np.arange(len(columns)), pivots[:rank] - 1)
    if free.all():
        return []
    slopes = np.linalg.solve(gram[np.ix_(free, free)], gram[np.ix_(free, ~free)])
    return [
        sorted({int(total), *owner[free][abs(its) > 1e-4].tolist()})
        for total, its in zip(owner[~free], slopes.T, strict=True)
    ]


def _one_hot(members: list[Variable], shared: bool) -> Variable:
    dummies = np.column_stack([member.columns for member in members])
    tiers = {member.tier for member in members} - {None}
    if shared or dummies.dtype != bool or (dummies.sum(axis=1) != 1).any() or len(tiers) > 1:
        # In a = b + c each column explains the others perfectly; only the user knows the cause.
        raise InputError(
            f"The columns {listed([member.name for member in members])} determine each other: "
            "one is a weighted sum of the rest.",
            "Ignore the one that is computed from the others.",
        )
    return Variable(members[0].name, dummies, "one-hot", tier=next(iter(tiers), None))
