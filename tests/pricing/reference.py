"""Small random shops, and what their rules mean, worked out with none of the optimizer's code."""

from itertools import pairwise, permutations

import numpy as np

from pricerung.demand.model import DemandModel

SHAPES = {"linear": lambda p: p, "log": np.log, "inverse": lambda p: 1 / p}
RULE_TYPES = [
    "lock",
    "price_range",
    "min_margin",
    "competitor",
    "max_drift",
    "same_price",
    "price_gap",
    "pack_size",
    "max_changes",
    "price_index",
    "min_revenue",
    "min_units",
    "min_overall_margin",
    "stock_limit",
]
RUNGS = [1.5, 1.75, 1.9, 2.0, 2.1, 2.25, 2.5, 3.0]


class SmallShop:
    """Strong effects of both signs, so that linear sales go negative and margins do too."""

    def __init__(self, seed, link, products=None, rungs=None):
        self.rng = rng = np.random.default_rng(seed)
        n = products or rng.integers(2, 7)
        self.names = [f"P{i}" for i in range(n)]
        self.current = rng.choice(RUNGS[2:5], n)
        self.costs = rng.uniform(0.8, 1.9, n).round(2)
        self.categories = [f"c{i % 2}" for i in range(n)]
        self.ladders = [
            sorted({*rng.choice(RUNGS, rungs or rng.integers(1, 6), replace=False), price})
            for price in self.current
        ]
        self.equations = [self._equation(m, link) for m in range(n)]
        self.lists = np.stack(np.meshgrid(*self.ladders), axis=-1).reshape(-1, n)
        self.units = self.units_at(self.lists)

    def _equation(self, m, link):
        rng = self.rng
        link = rng.choice(["identity", "log"]) if link == "mixed" else link
        units = rng.uniform(20, 200)
        intercept, terms = np.log(units) if link == "log" else units, []
        for j, price in enumerate(self.current):
            if j == m or rng.random() < 0.6:
                elasticity = -rng.uniform(0.5, 3.5) if j == m else rng.uniform(-1, 1.2)
                shape = str(rng.choice(list(SHAPES)))
                slope = {"linear": 1 / price, "log": 1, "inverse": -price}[shape]
                coefficient = elasticity * slope * (1 if link == "log" else units)
                intercept -= coefficient * SHAPES[shape](price)
                terms.append({"source": f"price:P{j}", "shape": shape, "coefficient": coefficient})
        return {"target": f"units:P{m}", "link": str(link), "intercept": intercept, "terms": terms}

    def model(self):
        shelf = zip(self.names, self.current, self.costs, self.categories, strict=True)
        products = [{"product": n, "price": p, "cost": c, "category": g} for n, p, c, g in shelf]
        return DemandModel.parse({"products": products, "equations": self.equations})

    def ladder(self):
        return {"prices": dict(zip(self.names, self.ladders, strict=True))}

    def units_at(self, lists):
        units = np.empty(lists.shape)
        for m, equation in enumerate(self.equations):
            eta = equation["intercept"] + sum(
                t["coefficient"] * SHAPES[t["shape"]](lists[..., int(t["source"][7:])])
                for t in equation["terms"]
            )
            units[..., m] = np.exp(eta) if equation["link"] == "log" else eta
        return units

    def values(self, objective="profit"):
        return ((self.lists - self.costs * (objective == "profit")) * self.units).sum(axis=1)

    def feasible(self, rules):
        kept = [self.breach(rule) <= 1e-9 for rule in rules]
        return np.all([(self.units >= -1e-9).all(axis=1), *kept], axis=0)

    def row_of(self, price_list):
        prices = [line.price for line in price_list.prices]
        (row,) = np.flatnonzero((self.lists == prices).all(axis=1))
        return row

    def random_rule(self, kind):
        rng = self.rng
        a, b, *_ = some = [str(name) for name in rng.permutation(self.names)[: rng.integers(2, 4)]]
        scope = [{}, {"products": some}, {"category": "c0"}][rng.integers(3)]
        distance = [
            {"min_ratio": rng.choice([0.8, 1.0, 1.1]), "max_ratio": rng.choice([1.1, 1.25])},
            {"min_amount": rng.choice([-0.25, 0.1])},
            {"max_amount": rng.choice([-0.1, 0.0]), "min_ratio": 0.75},
        ][rng.integers(3)]
        today = self.units_at(self.current)[self._scope(scope)]
        fields = {
            "lock": {"products": [a], "price": rng.choice([None, 2.25])},
            "price_range": {"min": rng.choice([1.6, 2.0]), "max": rng.choice([2.1, 2.6]), **scope},
            "min_margin": {"margin": rng.uniform(0, 0.35), **scope},
            "competitor": {"prices": {a: 2.0, b: 1.9}, **distance},
            "max_drift": {
                "max_change": 0.15,
                "anchors": [{"product": a, "price": p} for p in (2, 2.4)],
            },
            "same_price": {"products": some},
            "price_gap": {"product": a, "other": b, **distance},
            "pack_size": {
                "sizes": {p: rng.choice([1, 1.1, 1.25]) for p in some},
                "max_saving": 0.2,
            },
            "max_changes": {"count": int(rng.integers(0, 4)), **scope},
            "price_index": {
                "min": rng.choice([None, 0.97]),
                "max": rng.choice([0.98, 1.0, 1.03]),
                **[scope, {"weights": {a: 3, b: 1}}][rng.integers(2)],
            },
            "min_revenue": {"ratio": rng.uniform(0.95, 1.15), **scope},
            "min_units": {"amount": today.sum() * rng.uniform(0.9, 1.3), **scope},
            "min_overall_margin": {"margin": rng.uniform(0.3, 0.5), **scope},
            "stock_limit": {"units": today.sum() * rng.uniform(0.6, 1.1), **scope},
        }
        return {"type": kind, **fields[kind]}

    def _scope(self, rule):
        if "category" in rule:
            return [i for i, c in enumerate(self.categories) if c == rule["category"]]
        return [self.names.index(name) for name in rule.get("products", self.names)]

    def breach(self, rule):
        """For every price list, the rule's worst breach; 0 or less where it is kept."""
        scope = self._scope(rule)
        p, q = self.lists[:, scope], self.units[:, scope]
        now, cost, sold = self.current[scope], self.costs[scope], self.units_at(self.current)[scope]
        of = dict(zip(self.names, self.lists.T, strict=True))

        def outside(value, low, high):
            return np.maximum(
                (-np.inf if low is None else low) - value,
                value - (np.inf if high is None else high),
            )

        def distance(own, other):
            low, high = rule.get("min_ratio", 0) * other, rule.get("max_ratio", np.inf) * other
            amount = outside(own - other, rule.get("min_amount"), rule.get("max_amount"))
            return np.maximum(outside(own, low, high), amount)

        def worst(parts):
            return np.max([np.zeros(len(p)), *parts], axis=0)

        def target(today):
            return rule["amount"] if "amount" in rule else rule["ratio"] * today

        match rule["type"]:
            case "lock":
                return abs(p - (rule["price"] or now)).max(axis=1)
            case "price_range":
                return outside(p, rule["min"], rule["max"]).max(axis=1)
            case "min_margin":
                return (cost / (1 - rule["margin"]) - p).max(axis=1)
            case "competitor":
                return worst(distance(of[name], rival) for name, rival in rule["prices"].items())
            case "max_drift":
                name = rule["anchors"][0]["product"]
                moved = of[name] != self.current[self.names.index(name)]
                drift = (
                    abs(of[name] - a["price"]) - rule["max_change"] * a["price"]
                    for a in rule["anchors"]
                )
                return worst(drift) * moved
            case "same_price":
                return abs(p - p[:, :1]).max(axis=1)
            case "price_gap":
                return distance(of[rule["product"]], of[rule["other"]])
            case "pack_size":
                sizes = rule["sizes"]
                steps = set(pairwise(sorted(set(sizes.values()))))
                pairs = [(s, b) for s, b in permutations(sizes, 2) if (sizes[s], sizes[b]) in steps]
                par = [(of[b], of[s] * sizes[b] / sizes[s]) for s, b in pairs]
                return worst(outside(own, (1 - rule["max_saving"]) * top, top) for own, top in par)
            case "max_changes":
                return (p != now).sum(axis=1) - rule["count"]
            case "price_index":
                given = rule.get("weights")
                weights = [given.get(name, 0) for name in self.names] if given else now * sold
                return outside(
                    np.average(p / now, axis=1, weights=weights), rule["min"], rule["max"]
                )
            case "min_revenue":
                return target(now @ sold) - (p * q).sum(axis=1)
            case "min_units":
                return target(sold.sum()) - q.sum(axis=1)
            case "min_overall_margin":
                return rule["margin"] * (p * q).sum(axis=1) - ((p - cost) * q).sum(axis=1)
            case "stock_limit":
                return q.sum(axis=1) - rule["units"]


def simple_model(*products, **document):
    """Products that sell 100 at their price, with a constant elasticity (by default −1)."""
    listed, equations = [], []
    for place, given in enumerate(products):
        product = {"product": chr(ord("A") + place), "price": 2.49, "cost": 1.0} | given
        elasticity = product.pop("elasticity", -1.0)
        name = product["product"]
        term = {"source": f"price:{name}", "shape": "log", "coefficient": elasticity}
        if error := product.pop("error", None):
            term["error"] = [error]
        intercept = np.log(100) - elasticity * np.log(product["price"])
        listed.append(product)
        equations.append(
            {"target": f"units:{name}", "link": "log", "intercept": intercept, "terms": [term]}
        )
    return DemandModel.parse({"products": listed, "equations": equations} | document)


def prices_of(price_list):
    return [line.price for line in price_list.prices]
