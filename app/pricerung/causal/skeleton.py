"""MMPC (Tsamardinos, Aliferis and Statnikov, 2003): each node's likely parents and children."""

from itertools import combinations
from statistics import NormalDist

import numpy as np

from pricerung.causal.clock import Clock
from pricerung.causal.problem import DETERMINED, Problem

ALPHA = 0.01
_MOST_GIVEN = 3  # the largest conditioning set
_MOST_NEIGHBOURS = 20


def skeleton(problem: Problem, clock: Clock) -> np.ndarray:
    """A symmetric matrix: the pairs of which either counts the other among its neighbours."""
    allowed = (problem.rules > 0) | (problem.rules > 0).T
    near = np.zeros_like(allowed)
    for node in range(len(near)):
        if not clock.running():
            break
        near[node, _neighbours(problem, node, allowed[node])] = True
    return near | near.T


def _neighbours(problem: Problem, node: int, allowed: np.ndarray) -> list[int]:
    """Admit the node whose weakest association is strongest; drop those that others explain."""
    threshold = NormalDist().inv_cdf(1 - ALPHA / 2)
    weakest = np.where(allowed, _association(problem, node, (), np.arange(len(allowed))), 0)
    chosen: list[int] = []
    while weakest.max() > threshold and len(chosen) < _MOST_NEIGHBOURS:
        newest = int(weakest.round(6).argmax())
        weakest[newest] = 0
        for size in range(_MOST_GIVEN):
            for given in combinations(chosen, size):
                live = np.flatnonzero(weakest > threshold)
                live = np.array([*live, *(c for c in chosen if c not in given)], np.int64)
                if len(live):
                    strength = _association(problem, node, (*given, newest), live)
                    weakest[live] = np.minimum(weakest[live], strength)
                    explained = set(live[strength <= threshold].tolist())
                    chosen = [c for c in chosen if c not in explained]
        chosen.append(newest)
    return chosen


def _association(
    problem: Problem, node: int, given: tuple[int, ...], others: np.ndarray
) -> np.ndarray:
    """Fisher's z of the node's partial correlation with each other; over columns, the largest."""
    first, end, gram = problem.nodes["first_target"], problem.nodes["end_target"], problem.gram
    known = [column for g in given for column in range(first[g], end[g])]
    spans = end[others] - first[others]
    starts = np.cumsum(spans) - spans
    theirs = np.repeat(first[others] - starts, spans) + np.arange(spans.sum())
    own = np.arange(first[node], end[node])
    both = np.concatenate([own, theirs])
    cross = gram[known][:, both]
    slopes = np.linalg.solve(gram[known][:, known] + DETERMINED * np.eye(len(known)), cross)
    spread = np.sqrt(np.maximum(1 - (slopes * cross).sum(axis=0), 1e-9))
    covariance = gram[own][:, theirs] - cross[:, : len(own)].T @ slopes[:, len(own) :]
    correlation = abs(covariance) / spread[: len(own), None] / spread[len(own) :]
    strongest = np.maximum.reduceat(correlation.max(axis=0), starts).clip(max=1 - 1e-12)
    return np.arctanh(strongest) * np.sqrt(max(problem.data.shape[1] - len(known) - 3, 1))
