"""The structural equations solved for prices: each price's total effect on each product.

Setting prices cuts the edges into them. What is left passes through traffic and other sales, and
since a mediator enters on the scale of its own link, effects along a path simply multiply.
"""

from collections import defaultdict
from itertools import chain

import numpy as np

from pricerung.arrays import Floats, Ints
from pricerung.demand.document import Equation, Term
from pricerung.demand.response import SHAPES
from pricerung.errors import TooLarge

MAX_PATHS = 5_000_000


class ReducedForm:
    """Link k is the effect of `price_of[k]` on `units_of[k]`, as indexes of the products.

    Inside, a row is a (target, price) pair, mediators included; `θ` holds the coefficients of
    the terms that prices reach.
    """

    def __init__(
        self, products: list[str], equations: list[Equation], slopes: dict[str, float]
    ) -> None:
        """The equations come in causal order. `slopes` are a zone's further coefficients on a
        target's own log price. Prices of other products than these stay as they are."""
        index = {f"price:{name}": i for i, name in enumerate(products)}
        rows: dict[str, dict[int, int]] = {}  # by target and price
        depth: dict[str, int] = {}
        terms: list[Term] = []
        first_normals: list[int] = []  # of each term's equation
        direct: list[tuple[int, int, int]] = []  # row, shape, term
        passed: dict[int, list[tuple[int, int, int]]] = defaultdict(list)  # row, from row, term
        linked: set[int] = set()
        count, paths, normals = 0, 0, 1  # the first normal is the shared one
        for equation in equations:
            own: dict[int, int] = {}
            effects = equation.effects
            if equation.target in slopes:
                own_price = equation.target.replace("units:", "price:", 1)
                effects.append(
                    Term(source=own_price, shape="log", coefficient=slopes[equation.target])
                )
            level = 1 + max((depth[t.source] for t in effects if t.source in rows), default=0)
            for place, term in enumerate(effects):
                is_edge = place < len(equation.terms)
                if term.source in index:
                    row = own.setdefault(index[term.source], count + len(own))
                    direct.append((row, SHAPES.index(term.shape), len(terms)))
                    if is_edge:
                        linked.add(row)
                elif reached := rows.get(term.source):
                    if (paths := paths + len(reached)) > MAX_PATHS:
                        raise TooLarge(f"Prices reach sales along more than {MAX_PATHS:,} paths.")
                    for price, source in reached.items():
                        row = own.setdefault(price, count + len(own))
                        passed[level].append((row, source, len(terms)))
                        if is_edge and source in linked:
                            linked.add(row)
                else:
                    continue
                terms.append(term)
                first_normals.append(normals)
            rows[equation.target], depth[equation.target] = own, level
            count += len(own)
            normals += max((len(term.error) for term in effects), default=0)

        self._count, self._theta = count, np.array([term.coefficient for term in terms])
        self._direct = _columns(direct)
        self._passed = [_columns(passed[level]) for level in sorted(passed)]
        self._errors, self._normals = _errors(terms, first_normals), normals
        self.units_of, self.price_of, self._rows = _columns(
            [
                (product, price, row)
                for product, name in enumerate(products)
                for price, row in sorted(rows[f"units:{name}"].items())
            ]
        )
        # False where the effect is no path of the graph, only the remainder.
        self.in_graph = np.isin(self._rows, list(linked))
        self.uncertain = any(term.error or term.shared_error for term in terms)

    def coefficients(self, rng: np.random.Generator | None = None) -> Floats:
        """Each link's weights on p, ln p and 1/p; with `rng`, a draw from their sampling error."""
        theta = self._theta
        if rng is not None:
            starts, normal, weights = self._errors
            shocks = weights * rng.standard_normal(self._normals).take(normal)
            theta = theta + np.add.reduceat(shocks, starts)
        row, shape, at = self._direct
        totals = np.zeros((self._count, len(SHAPES)))
        np.add.at(totals.ravel(), row * len(SHAPES) + shape, theta[at])
        for row, source, at in self._passed:
            np.add.at(totals, row, theta[at, None] * totals.take(source, axis=0))
        return totals.take(self._rows, axis=0)


def _errors(terms: list[Term], first_normals: list[int]) -> tuple[Ints, Ints, Floats]:
    """The terms' error weights end to end: where each term's start, their normals, the weights."""
    sizes = np.array([1 + len(term.error) for term in terms], np.int64)
    starts = sizes.cumsum() - sizes
    weights = np.fromiter(chain.from_iterable((t.shared_error, *t.error) for t in terms), float)
    normal = np.arange(len(weights)) + np.repeat(np.array(first_normals, int) - starts - 1, sizes)
    normal[starts] = 0
    return starts, normal, weights


def _columns(triples: list[tuple[int, int, int]]) -> Ints:
    return np.array(triples, dtype=np.int64).reshape(-1, 3).T
