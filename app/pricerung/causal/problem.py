"""Variables laid out as the flat arrays that the kernels read.

A *term* is what enters an equation as one piece: a column, or all the dummies of a categorical.
"""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np

from pricerung.causal.options import MAX_COLUMNS, SearchOptions
from pricerung.causal.variables import Variable
from pricerung.errors import InputError, TooLarge

# Scores closer than this are tied, so that rounding never picks the graph.
TIE = 1e-5
# A standardised column with less residual variance than this is determined by the others.
DETERMINED = 1e-11
# Logistic fits take time in the cube of the levels, so more are scored as Gaussian dummies.
_FITTED_LEVELS = 12

NODE = np.dtype(
    [
        ("first_term", "i8"),
        ("end_term", "i8"),
        ("first_target", "i8"),
        ("end_target", "i8"),
        ("levels", "i8"),  # 0 if continuous
        ("column_cost", "f8"),  # the penalty for each coefficient
        ("term_cost", "f8"),  # and for each term, for having been picked from many
        ("weight", "f8"),  # multiplies the loss
        ("log_scale", "f8"),  # a row's loss in the target's own units, less that standardised
        ("key", "i8"),
        ("gaussian", "i8"),  # whether MIC, too, keeps to the Gaussian law
    ]
)
TERM = np.dtype([("owner", "i8"), ("first", "i8"), ("end", "i8"), ("key", "i8")])


class Problem(NamedTuple):
    data: np.ndarray  # (columns + 1, rows), standardised; the last is all ones
    gram: np.ndarray  # the columns' correlations
    codes: np.ndarray  # (nodes, rows): a discrete target's level, the commonest being 0
    nodes: np.ndarray
    terms: np.ndarray
    rules: np.ndarray  # [child, parent]; see knowledge.py
    mixed: bool  # MIC, or else Gaussian BIC
    max_parents: int
    max_width: int  # the most columns in one equation


def lay_out(
    variables: Sequence[Variable], rules: np.ndarray, options: SearchOptions, sample_size: float
) -> Problem:
    rows = len(variables[0].columns)
    nodes = np.zeros(len(variables), NODE)
    codes = np.zeros((len(variables), rows), np.int16)
    blocks: list[np.ndarray] = []
    terms: list[tuple[int, int, int, int]] = []
    width = 0
    for i, variable in enumerate(variables):
        offered = np.asarray(variable.columns, float).reshape(rows, -1).T
        target, levels, log_scale = _target(variable, offered, codes[i])
        first_term = len(terms)
        if variable.kind == "categorical":
            block = target
            terms.append((i, width, width + len(block), 0))
        else:
            apart = variable.target is not None or variable.kind == "one-hot"
            block = np.vstack([offered, target]) if apart else offered
            terms += [(i, width + c, width + c + 1, 0) for c in range(len(offered))]
        first = width + (len(offered) if len(block) > len(offered) else 0)
        node = nodes[i]
        node["first_term"], node["end_term"] = first_term, len(terms)
        node["first_target"], node["end_target"] = first, first + len(target)
        node["levels"], node["log_scale"] = levels, log_scale
        blocks.append(block)
        width += len(block)
    if width > MAX_COLUMNS:
        raise TooLarge(
            f"The variables make {width:,} columns, and the limit is {MAX_COLUMNS:,}.",
            "Leave some out, or merge the levels of categorical ones.",
        )

    data = np.concatenate([*blocks, np.ones((1, rows))], out=np.empty((width + 1, rows)))
    nodes["log_scale"] += _standardise(data[:-1])[nodes["first_target"]]
    nodes["gaussian"] = np.where(
        nodes["levels"], nodes["levels"] > _FITTED_LEVELS, _lumpy(data[nodes["first_target"]])
    )
    nodes["weight"] = np.array([v.modelled for v in variables]) * sample_size / rows
    term_table = np.array(terms, TERM)
    keys = np.random.default_rng(0).integers(1, 2**63, len(nodes) + len(terms))
    nodes["key"], term_table["key"] = keys[: len(nodes)], keys[len(nodes) :]
    return Problem(
        data=data,
        gram=data[:-1] @ data[:-1].T / rows,
        codes=codes,
        nodes=nodes,
        terms=term_table,
        rules=rules,
        mixed=options.score == "mic",
        max_parents=len(nodes) if options.max_parents is None else options.max_parents,
        # Near one coefficient a row any equation fits perfectly, and the score means nothing.
        max_width=min(width, rows // 2, 500),
    )


def _standardise(columns: np.ndarray) -> np.ndarray:
    """Centre and scale each row in place, a constant one to zeros. Returns the log scales."""
    size = np.maximum(np.maximum(columns.max(axis=1), -columns.min(axis=1)), 1e-300)
    columns /= size[:, None]  # so that squares neither overflow nor vanish
    columns -= columns.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.einsum("ij,ij->i", columns, columns) / columns.shape[1])
    varies = spread > 1e-14
    columns *= (varies / np.where(varies, spread, 1))[:, None]
    return np.where(varies, np.log(np.where(varies, spread, 1)) + np.log(size), 0)


def set_penalties(
    problem: Problem, options: SearchOptions, sample_size: float, strictness: float
) -> None:
    nodes, rules = problem.nodes, problem.rules
    default = 0.5 if options.score == "mic" else 1.0
    if options.score == "bic" and len(nodes) > sample_size:  # or chance edges fill the graph
        default += log(len(nodes)) / log(max(sample_size, 2))
    penalty = default if options.penalty is None else options.penalty
    nodes["column_cost"] = penalty * log(max(sample_size, 2))
    if options.score == "mic":
        # The extended BIC, at its strictest where candidates outnumber the rows.
        candidates = np.maximum((rules > 0) @ (nodes["end_term"] - nodes["first_term"]), 1)
        nodes["term_cost"] = np.log(candidates) * np.where(
            candidates > sample_size, 1.0, strictness
        )


def _lumpy(targets: np.ndarray) -> np.ndarray:
    """A median on a lump of equal values, such as days with no sale, would hide every effect."""
    half = targets.shape[1] // 2
    return (targets == np.partition(targets, half)[:, half, None]).mean(axis=1) > 0.25


def _target(
    variable: Variable, offered: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, int, float]:
    """The columns to explain, the number of levels and the log scale taken out. Fills `codes`."""
    target = offered[:1] if variable.target is None else np.asarray(variable.target, float)[None]
    if not (np.isfinite(offered).all() and np.isfinite(target).all()):
        raise InputError(f"{variable.name!r} has missing or infinite values.")
    if variable.kind == "continuous":
        return target, 0, 0.0
    if variable.kind == "binary":
        codes[:], levels = _by_frequency(target[0])
        return target, levels, 0.0
    codes[:], levels = _by_frequency(np.arange(1, len(offered) + 1) @ offered)
    target, log_scale = _whiten(offered[1:] if variable.kind == "one-hot" else offered)
    return target, levels, log_scale


def _by_frequency(labels: np.ndarray) -> tuple[np.ndarray, int]:
    """Levels numbered from the commonest, so that their spelling does not change the score."""
    _, first, codes, counts = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((first, -counts)))[codes], len(counts)


def _whiten(dummies: np.ndarray) -> tuple[np.ndarray, float]:
    """Uncorrelated columns with the same span, and the log volume that this takes out."""
    centred = dummies - dummies.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(centred @ centred.T / centred.shape[1])
    kept = variances > DETERMINED
    if not kept.any():
        return np.zeros((1, dummies.shape[1])), 0.0
    scales = np.sqrt(variances[kept])
    return (axes[:, kept] / scales).T @ centred, float(np.log(scales).sum())
