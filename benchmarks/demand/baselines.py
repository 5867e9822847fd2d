"""Regressions and peer graph searches on a simulated shop of one store.

Each chooses the causes of every product's sales. All are told the true link, and all are then
priced by the same search, so they differ only in what they learnt.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.demand.scoring import Answer, best_prices, ladder
from pricerung.simulation.laws import shapes
from pricerung.simulation.shops import Shop

Term = tuple[str, int]  # a variable, and which of its columns
Equations = dict[str, tuple[float, dict[Term, float]]]  # target -> intercept, coefficients


class Table:
    """The shop in wide form. A price offers its three shapes as columns."""

    def __init__(self, shop: Shop):
        self.shop, self.truth = shop, shop.truth
        products = self.truth.products
        both = shop.history.vstack(shop.holdout)
        self.days = shop.history.height // len(products)
        wide = {
            name: both[name].to_numpy().reshape(-1, len(products)).astype(float)
            for name in both.drop("date", "product", "category", "cost", strict=False).columns
        }
        self.prices = [f"price:{product}" for product in products]
        self.sales = [f"units:{product}" for product in products]
        price_shapes = shapes(wide.pop("price") / self.truth.current_prices)
        units = np.log(wide.pop("units") + 0.5) if self.truth.log_link else wide.pop("units")
        self.columns = {name: price_shapes[:, i] for i, name in enumerate(self.prices)}
        self.columns |= {name: units[:, [i]] for i, name in enumerate(self.sales)}
        # A factor by product, such as a promotion, has a column a product.
        self.factors = {f"factor:{name}": values for name, values in wide.items()}
        self.shared = [name for name, v in self.factors.items() if (v == v[:, :1]).all()]
        self.columns |= self.factors

    def factor_terms(self, target: str) -> list[Term]:
        own = self.sales.index(target) if target in self.sales else 0
        return [(name, 0 if name in self.shared else own) for name in self.factors]

    def candidates(self, target: str) -> list[Term]:
        return [(p, shape) for p in self.prices for shape in range(3)] + self.factor_terms(target)

    def design(self, terms: list[Term]) -> np.ndarray:
        columns = [self.columns[name][: self.days, column] for name, column in terms]
        return np.column_stack([np.ones(self.days), *columns])

    def target(self, name: str) -> np.ndarray:
        return self.columns[name][: self.days, 0]

    def least_squares(self, target: str, terms: list[Term]) -> tuple[np.ndarray, float]:
        design, values = self.design(terms), self.target(target)
        coefficients = np.linalg.lstsq(design, values)[0]
        return coefficients, float(((values - design @ coefficients) ** 2).sum())

    def equation(self, target: str, terms: list[Term]) -> tuple[float, dict[Term, float]]:
        intercept, *slopes = self.least_squares(target, terms)[0]
        return intercept, dict(zip(terms, slopes, strict=True))

    def matrix(self) -> tuple[list[str], np.ndarray]:
        """A standardised column a variable. Exact dependence would break the peers' tests, so
        they get no 1/p or ln p, and three of the four seasons."""
        names = self.prices + self.sales + [f for f in self.shared if f != "factor:winter"]
        values = np.column_stack([self.target(name) for name in names])
        return names, (values - values.mean(axis=0)) / values.std(axis=0)


def own_price(table: Table) -> tuple[Equations, set]:
    edges = set(zip(table.prices, table.sales, strict=True))
    return _refit(table, edges | {(f, sales) for f in table.factors for sales in table.sales})


def true_graph(table: Table) -> tuple[Equations, set]:
    return _refit(table, set(table.truth.edges))


def true_terms(table: Table) -> tuple[Equations, set]:
    """The true graph and the true shape of each direct effect: only coefficients are learnt."""
    equations, edges = true_graph(table)
    real = table.truth.effects.toarray().reshape(len(table.sales), -1, 3) != 0
    for row, target in enumerate(table.sales):
        terms = dict(list(equations[target][1]))
        for price in set(terms) & set(table.prices):
            present = real[row, table.prices.index(price)]
            if not present[terms[price]]:
                terms[price] = present.argmax()
        equations[target] = table.equation(target, list(terms.items()))
    return equations, edges


def lasso(table: Table) -> tuple[Equations, set]:
    from sklearn.linear_model import LassoCV

    equations = {}
    for target in table.sales:
        terms = table.candidates(target)
        design = table.design(terms)[:, 1:]
        scale = design.std(axis=0)
        fitted = LassoCV(cv=5, alphas=20, eps=1e-2, tol=1e-3).fit(
            design / scale, table.target(target)
        )
        slopes = zip(terms, fitted.coef_ / scale, strict=True)
        equations[target] = fitted.intercept_, {term: slope for term, slope in slopes if slope}
    return equations, _edges_of(equations)


def l0(table: Table) -> tuple[Equations, set]:
    """Forward selection, then backward removal, under BIC."""
    equations = {}
    worth = table.days ** (1 / table.days)  # the factor by which a term must cut the squared error
    for target in table.sales:
        terms = table.candidates(target)
        left = table.design(terms)[:, 1:]
        left -= left.mean(axis=0)
        residual = table.target(target) - table.target(target).mean()
        chosen = []
        while True:
            gains = (residual @ left) ** 2 / np.maximum((left**2).sum(axis=0), 1e-9)
            if residual @ residual < worth * (residual @ residual - gains.max()):
                break
            chosen.append(terms[gains.argmax()])
            unit = left[:, gains.argmax()] / np.linalg.norm(left[:, gains.argmax()])
            residual, left = residual - unit * (unit @ residual), left - np.outer(unit, unit @ left)
        for term in list(chosen):
            fewer = [other for other in chosen if other != term]
            if (
                table.least_squares(target, fewer)[1]
                < worth * table.least_squares(target, chosen)[1]
            ):
                chosen = fewer
        equations[target] = table.equation(target, chosen)
    return equations, _edges_of(equations)


def peer(method: str, table: Table) -> tuple[Equations, set]:
    """A search of andrey-core with its defaults. An edge that it leaves undirected is turned
    the right way where that is plain: factors, then prices, then sales."""
    import andrey

    names, values = table.matrix()
    tier = {"factor": 0, "price": 1, "units": 2}
    edges = set()
    for a, b, kind in getattr(andrey, method)(values).structure.oriented_edges():
        pair = [names[a], names[b]]
        if kind != "directed":
            pair.sort(key=lambda name: tier[name.partition(":")[0]])
        edges.add(tuple(pair))
    return _refit(table, edges)


def _edges_of(equations: Equations) -> set:
    return {(name, target) for target, (_, terms) in equations.items() for name, _ in terms}


def _refit(table: Table, edges: set) -> tuple[Equations, set]:
    """Least squares on the given parents, each price in the shape that fits best."""
    equations = {}
    mediators = ["factor:visitors"] if any(b == "factor:visitors" for _, b in edges) else []
    for target in table.sales + mediators:
        own = dict(table.factor_terms(target))
        chosen = {a: own.get(a, 0) for a, b in sorted(edges) if b == target}
        for price in (name for name in list(chosen) if name in table.prices):
            tries = [list((chosen | {price: shape}).items()) for shape in range(3)]
            chosen[price] = np.argmin([table.least_squares(target, terms)[1] for terms in tries])
        equations[target] = table.equation(target, list(chosen.items()))
    return equations, edges


def _units(table: Table, equations: Equations) -> Callable:
    """The reduced form: prices (… × days × products) -> units on each day of the horizon.
    A column that is neither modelled nor known ahead is held at its mean."""
    targets = {name: row for row, name in enumerate(equations)}
    prices = {name: index for index, name in enumerate(table.prices)}
    known = {f"factor:{name}" for name in [*table.shop.future.columns, "promo"]}
    level = np.zeros((table.shop.future.height, len(targets)))
    on_prices = np.zeros((3 * len(prices), len(targets)))
    passed_on = np.eye(len(targets))
    for row, (intercept, terms) in enumerate(equations.values()):
        level[:, row] = intercept
        for (name, column), slope in terms.items():
            values = table.columns[name][:, column]
            if name in targets:
                passed_on[targets[name], row] -= slope
            elif name in prices:
                on_prices[3 * prices[name] + column, row] = slope
            else:
                level[:, row] += slope * (values[table.days :] if name in known else values.mean())
    solve = np.linalg.pinv(passed_on)[:, : len(prices)]
    level, on_prices = level @ solve, on_prices @ solve

    def units(at: np.ndarray) -> np.ndarray:
        columns = shapes(at / table.truth.current_prices).reshape(*at.shape[:-1], -1)
        eta = level + columns @ on_prices
        return np.exp(eta) if table.truth.log_link else eta

    return units


def answer(learn: Callable, shop: Shop) -> Answer:
    table, truth = Table(shop), shop.truth
    equations, edges = learn(table)
    forecast = _units(table, equations)(
        shop.holdout["price"].to_numpy().reshape(-1, len(truth.products))
    )
    if "factor:promo" in table.columns:
        table.columns["factor:promo"][table.days :] = 0
    units = _units(table, equations)

    def profit(prices: np.ndarray) -> np.ndarray:
        return ((prices - truth.costs) * units(prices[..., None, :]).sum(axis=-2)).sum(axis=-1)

    prices = best_prices(profit, ladder(truth.current_prices), restarts=4)
    uplift = profit(prices) - profit(truth.current_prices)
    return Answer(prices, edges, forecast.ravel(), uplift)


BASELINES = {
    name: partial(answer, learn)
    for name, learn in {
        "own-price": own_price,
        "lasso": lasso,
        "l0": l0,
        "true-graph": true_graph,
        "true-terms": true_terms,
        "PC": partial(peer, "pc"),
        "GES": partial(peer, "ges"),
        "DirectLiNGAM": partial(peer, "direct_lingam"),
    }.items()
}
