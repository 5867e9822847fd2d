"""What the search takes and gives, on arrays."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Variable:
    """A node of the graph. Its values are finite."""

    name: str
    columns: np.ndarray
    """(rows,) or (rows, c): what it offers as a parent. A categorical's columns are its dummies,
    less one level, and enter together. Other columns (p, 1/p, ln p) are picked one by one."""
    kind: Literal["continuous", "binary", "categorical", "one-hot"] = "continuous"
    """A one-hot variable is a categorical whose dummies, one a level, are picked one by one."""
    target: np.ndarray | None = None
    """What its own equation explains, if not its first column or its dummies."""
    tier: int | None = 0
    """No edge runs to a lower tier. None is free of tiers."""
    modelled: bool = True
    """False makes it a root that is never fitted and scores 0."""
    allowed: Collection[str] | None = None
    """The only variables that may be its parents."""


@dataclass(frozen=True)
class Structure:
    """The best graph found, and what is proven of it."""

    parents: dict[str, dict[str, tuple[int, ...]]]
    """For each variable, its parents and which of their columns its equation uses."""
    scores: dict[str, float]
    """Each equation's loss and penalty in nats. Lower is better."""
    laws: dict[str, str]
    """Each equation's noise law: gaussian, laplace, quartic, logistic, or none if not modelled."""
    order: list[str]
    """Parents before children."""
    undirected: list[tuple[str, str]]
    """The edges whose direction the score cannot tell."""
    search: str
    """The search that settled the graph: foba, astar, local or triplet."""
    optimal: bool
    """True only if no graph within the parent limit and the prior knowledge scores better."""
    proof: str
    """What is proven, in words."""
    timed_out: bool = False

    @property
    def score(self) -> float:
        return sum(self.scores.values())

    @property
    def edges(self) -> list[tuple[str, str]]:
        return [(parent, child) for child, parents in self.parents.items() for parent in parents]
