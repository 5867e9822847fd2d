"""The structural equations solved for prices: each price's total effect on each product.

Setting prices cuts the edges into them. What is left passes through traffic and other sales, and
since a mediator enters on the scale of its own link, effects along a path simply multiply.
"""

from collections import defaultdict

import numpy as np

from pricerung.arrays import Floats, Ints
from pricerung.demand.document import Document, Term
from pricerung.demand.response import SHAPES
from pricerung.errors import TooLarge

MAX_PATHS = 5_000_000


class ReducedForm:
    """Link k is the effect of `price_of[k]` on `units_of[k]`, as indexes of the products.

    Inside, a row is a (target, price) pair, mediators included; `θ` holds the coefficients of
    the terms that prices reach.
    """

    def __init__(self, document: Document, slopes: dict[str, float] | None = None) -> None:
        """`slopes` are a zone's further coefficients on a target's own log price."""
        index = {product.product: i for i, product in enumerate(document.products)}
        rows: dict[str, dict[int, int]] = {}
        depth: dict[str, int] = {}
        theta: list[float] = []
        direct: list[tuple[int, int, int]] = []  # row, shape, θ
        passed: dict[int, list[tuple[int, int, int]]] = defaultdict(list)  # row, from row, θ
        errors: list[tuple[int, int, float]] = []  # θ, normal, weight
        linked: set[int] = set()
        count = normals = paths = 0
        for equation in document.in_causal_order():
            own = rows[equation.target] = {}
            effects = equation.effects
            if slopes and equation.target in slopes:
                own_price = equation.target.replace("units:", "price:", 1)
                effects.append(
                    Term(source=own_price, shape="log", coefficient=slopes[equation.target])
                )
            level = 1 + max((depth.get(term.source, 0) for term in effects), default=0)
            depth[equation.target] = level
            for place, term in enumerate(effects):
                kind, _, name = term.source.partition(":")
                reached = {index[name]: -1} if kind == "price" else rows.get(term.source, {})
                for price, source in reached.items():
                    row = own.setdefault(price, count + len(own))
                    if source < 0:
                        direct.append((row, SHAPES.index(term.shape), len(theta)))
                    else:
                        passed[level].append((row, source, len(theta)))
                    if place < len(equation.terms) and (source < 0 or source in linked):
                        linked.add(row)
                if reached:
                    errors += [(len(theta), normals + i, w) for i, w in enumerate(term.error) if w]
                    theta.append(term.coefficient)
                paths += len(reached)
                if paths > MAX_PATHS:
                    raise TooLarge(f"Prices reach sales along more than {MAX_PATHS:,} paths.")
            count += len(own)
            normals += max((len(term.error) for term in effects), default=0)

        self._count, self._normals, self._theta = count, normals, np.array(theta)
        self._direct = _columns(direct)
        self._passed = [_columns(passed[level]) for level in sorted(passed)]
        self._errors = _columns([(at, normal, 0) for at, normal, _ in errors])[:2]
        self._weights = np.array([weight for *_, weight in errors])
        self.units_of, self.price_of, self._rows = _columns(
            [
                (product, price, row)
                for name, product in index.items()
                for price, row in sorted(rows[f"units:{name}"].items())
            ]
        )
        # False where the effect is no path of the graph, only the remainder.
        self.in_graph = np.isin(self._rows, list(linked))
        self.products, self.uncertain = len(index), bool(errors)

    def coefficients(self, rng: np.random.Generator | None = None) -> Floats:
        """Each link's weights on p, ln p and 1/p; with `rng`, a draw from their sampling error."""
        theta = self._theta
        if rng is not None:
            at, normal = self._errors
            shocks = rng.standard_normal(self._normals)[normal]
            theta = theta + np.bincount(at, self._weights * shocks, len(theta))
        totals = np.zeros((self._count, len(SHAPES)))
        row, shape, at = self._direct
        np.add.at(totals, (row, shape), theta[at])
        for row, source, at in self._passed:
            np.add.at(totals, row, theta[at, None] * totals[source])
        return totals[self._rows]


def _columns(triples: list[tuple[int, int, int]]) -> Ints:
    return np.array(triples, dtype=np.int64).reshape(-1, 3).T
