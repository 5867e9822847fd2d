"""Random demand models and rule sets, as documents that the library and the API both take."""

import numpy as np

from pricerung.demand.model import DemandModel
from pricerung.pricing.checks import zones_of
from pricerung.pricing.market import Market, earnings, open_shelf
from pricerung.pricing.options import OptimizeOptions
from pricerung.pricing.solver.clock import Clock
from pricerung.pricing.solver.search import Search

SHAPES = ("linear", "log", "inverse")
# Seeds below this were used while the optimizer was written.
FIRST_SEED = 1000


def instance(
    products: int,
    seed: int,
    *,
    rungs: int = 11,
    link: str = "identity",
    dense: bool = False,
    aisle: int | None = None,
    error: float = 0.0,
) -> tuple[dict, dict]:
    """A model document, and options with a change limit, an index cap and pair rules.

    Own elasticities are −1.8 to −3.4 and margins 30-50%. A product has one to four cross effects
    of 0.15-0.6 from anywhere in the catalogue, a fifth of them complements. With `dense`, every
    price moves every product that strongly, and half are complements. Ladders span ±20%.
    With `aisle`, effects and pairs stay within categories of that size. `error` is each effect's
    standard error, as a share of it.
    """
    rng = np.random.default_rng([seed, products])
    names = [f"P{i}" for i in range(products)]
    prices = rng.uniform(2, 10, products).round(2)
    costs = (prices * rng.uniform(0.5, 0.7, products)).round(2)
    equations, size = [], aisle or products
    for m, name in enumerate(names):
        count = size - 1 if dense else min(rng.integers(1, 5), size - 1)
        others = m // size * size + (m + 1 + rng.choice(size - 1, count, replace=False)) % size
        signs = np.where(rng.random(count) < (0.5 if dense else 0.2), -1, 1)
        elasticities = [-rng.uniform(1.8, 3.4), *(signs * rng.uniform(0.15, 0.6, count))]
        units = rng.uniform(50, 300)
        intercept, terms = np.log(units) if link == "log" else units, []
        for j, elasticity in zip([m, *others], elasticities, strict=True):
            shape, p = rng.integers(3), prices[j]
            coefficient = elasticity * (1 if link == "log" else units) * (1 / p, 1, -p)[shape]
            intercept -= coefficient * (p, np.log(p), 1 / p)[shape]
            source = f"price:{names[j]}"
            terms.append({"source": source, "shape": SHAPES[shape], "coefficient": coefficient})
            if error:
                terms[-1]["error"] = [0] * (len(terms) - 1) + [error * abs(coefficient)]
        equations.append(
            {"target": f"units:{name}", "link": link, "intercept": intercept, "terms": terms}
        )
    shelf = zip(names, prices.tolist(), costs.tolist(), strict=True)
    listed = [{"product": name, "price": price, "cost": cost} for name, price, cost in shelf]

    rules: list[dict] = [
        {"type": "max_changes", "count": products // 2},
        {"type": "price_index", "max": 1.02},
    ]
    paired = [m + rng.permutation(size)[: size // 10 * 2] for m in range(0, products, size)]
    for i, j in np.concatenate(paired).reshape(-1, 2):
        ratio = prices[i] / prices[j]
        bounds = {"min_ratio": 0.95 * ratio, "max_ratio": 1.05 * ratio}
        rules.append({"type": "price_gap", "product": names[i], "other": names[j], **bounds})
    options = {"rules": rules, "ladder": {"max_change": 0.2, "rungs": rungs}}
    return {"products": listed, "equations": equations}, options


def new_search(document: dict, options: dict) -> Search:
    """The instance as the solvers see it, with nothing solved yet and no time limit."""
    model, chosen = DemandModel.parse(document), OptimizeOptions.parse(options)
    shelf = open_shelf(model, "all", zones_of(model, chosen)["all"], chosen)
    market = Market(shelf, chosen.rules, chosen.ladder)
    problem = market.problem(market.limits, earnings(shelf, 0))
    baseline = problem.value(problem.nearest(shelf.current))
    return Search(problem, shelf.current, baseline, Clock(1e9))
