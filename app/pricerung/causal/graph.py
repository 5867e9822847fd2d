"""The result of `discover`."""

from typing import Literal

from pydantic import Field

from pricerung.causal import export
from pricerung.options import Result


class Stability(Result):
    """How often an edge came back when the rows were resampled."""

    parent: str
    child: str
    linked: float
    """The share of resamples with an edge between the two, whichever way."""
    directed: float
    """The share with this arrow, and evidence of its direction."""


class Graph(Result):
    """A causal graph of a table's columns."""

    format: Literal[1] = 1
    nodes: list[str]
    edges: list[tuple[str, str]]
    """The directed acyclic graph, as (parent, child)."""
    undirected: list[tuple[str, str]]
    """Those of `edges` whose direction the data cannot tell."""
    score: float
    """−log L plus the penalty, in nats. Lower is better."""
    optimal: bool
    """True only if no graph within the parent limit and the prior knowledge scores better."""
    search: str
    """The search that settled the graph: foba, astar, local or triplet."""
    proof: str
    """What is proven, in words."""
    laws: dict[str, str]
    """Each searched column's noise law: gaussian, laplace, quartic or logistic."""
    rows: int
    """The number of rows used."""
    stability: list[Stability] = Field(default_factory=list)
    """An entry an edge, if `bootstrap` was asked for."""
    warnings: list[str] = Field(default_factory=list)
    """Rows and columns that were left out, and why; limits that were hit."""

    def to_json(self) -> str:
        return self.model_dump_json(indent=2)

    def to_dot(self) -> str:
        return export.to_dot(self.nodes, self._attributed({}, {"dir": "none"}))

    def to_graphml(self) -> str:
        edges = self._attributed({"undirected": False}, {"undirected": True})
        return export.to_graphml(self.nodes, edges)

    def _attributed(self, arrow: export.Attributes, line: export.Attributes) -> export.Edges:
        undirected = set(self.undirected)
        linked = {(edge.parent, edge.child): edge.linked for edge in self.stability}
        return [
            (*edge, {**(line if edge in undirected else arrow), "stability": linked.get(edge)})
            for edge in self.edges
        ]
