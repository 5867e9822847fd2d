"""A model as people look at it: its causal graph, and its equations in words."""

from typing import Literal

from pricerung.demand.document import Document, Equation, Term
from pricerung.options import Result


class Node(Result):
    id: str
    """`price:NAME`, `units:NAME` or `factor:NAME`."""
    kind: Literal["price", "units", "factor", "mediator", "result"]
    name: str


class Edge(Result):
    source: str
    target: str
    sign: Literal[-1, 0, 1]
    """Whether more of the source brings more of the target; 0 for levels, such as weekdays."""


class DemandGraph(Result):
    nodes: list[Node]
    edges: list[Edge]
    """The graph once prices are set, so none of these leads into a price."""
    price_setting: list[Edge]
    """What prices have followed in the past: the edges that setting them cuts."""

    def to_dot(self) -> str:
        from pricerung.causal.export import to_dot

        return to_dot(*self._plain())

    def to_graphml(self) -> str:
        from pricerung.causal.export import to_graphml

        return to_graphml(*self._plain())

    def _plain(self) -> tuple[list[str], list[tuple[str, str, dict]]]:
        colours = {1: "red", -1: "blue", 0: "gray"}
        edges = [
            (
                edge.source,
                edge.target,
                {"sign": edge.sign, "color": colours[edge.sign], "style": style},
            )
            for style, its in (("solid", self.edges), ("dashed", self.price_setting))
            for edge in its
        ]
        return [node.id for node in self.nodes], edges


def demand_graph(model: Document) -> DemandGraph:
    prices = {f"price:{product.product}": product.price for product in model.products}
    edges = []
    for equation in model.equations:
        by_source: dict[str, list[Term]] = {}
        for term in equation.terms:
            by_source.setdefault(term.source, []).append(term)
        edges += [
            Edge(source=source, target=equation.target, sign=_sign(terms, prices.get(source, 1)))
            for source, terms in by_source.items()
        ]
    targets = [equation.target for equation in model.equations]
    results = [f"factor:{factor.name}" for factor in model.factors if factor.role == "result"]
    kinds = {t: "mediator" for t in targets if t.startswith("factor:")}
    kinds |= dict.fromkeys(results, "result")
    nodes = []
    habits = [Edge(**dict(habit)) for habit in model.price_setting]
    ends = [end for edge in edges + habits for end in (edge.source, edge.target)]
    for node in dict.fromkeys([*prices, *targets, *ends, *results]):
        kind, _, name = node.partition(":")
        nodes.append(Node.model_validate({"id": node, "kind": kinds.get(node, kind), "name": name}))
    return DemandGraph(nodes=nodes, edges=edges, price_setting=habits)


def _sign(terms: list[Term], at: float) -> Literal[-1, 0, 1]:
    if any(term.level for term in terms):
        return 0
    slopes = {"linear": at, "log": 1, "inverse": -1 / at}
    present = [term for term in terms if not term.lag] or terms
    return 1 if sum(term.coefficient * slopes[term.shape] for term in present) > 0 else -1


def formula(equation: Equation) -> str:
    """Such as `ln units(A) = 5.1 − 2.4 ln price(A) + 0.3 deal`. Levels are named, not spelt out."""
    left = ("ln " if equation.link == "log" else "") + _name(equation.target)
    parts = [f"{left} = {'−' * (equation.intercept < 0)}{_figure(equation.intercept)}"]
    for term in equation.terms:
        name = _name(term.source) + (f"[t−{term.lag}]" if term.lag else "")
        if term.level is None and term.coefficient:
            shaped = {"linear": name, "log": f"ln {name}", "inverse": f"/ {name}"}[term.shape]
            parts.append(
                f"{'−' if term.coefficient < 0 else '+'} {_figure(term.coefficient)} {shaped}"
            )
    named = [_name(term.source) for term in equation.terms if term.level is not None]
    named += ["store"] * bool(equation.store_levels) + ["remainder"] * bool(equation.remainder)
    return " ".join(parts + [f"+ [{name}]" for name in dict.fromkeys(named)])


def _figure(number: float) -> str:
    size = abs(number)
    return f"{size:,.0f}" if size >= 100 else f"{size:.3g}"


def _name(source: str) -> str:
    kind, _, name = source.partition(":")
    return name.removeprefix("calendar.") if kind == "factor" else f"{kind}({name})"
