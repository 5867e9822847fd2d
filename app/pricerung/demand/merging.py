"""The models of a catalogue's groups, joined into one."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from pricerung.demand.backtest import Backtest, Point, pooled
from pricerung.demand.document import SHAPE_OF_LINK, Equation, Factor, Shape, Term, Usual
from pricerung.demand.model import DemandModel
from pricerung.demand.response import SHAPES, price_shapes

# Why a guest is held in the model of a group. The merged model has it from its own group.
GUEST = "It belongs to another group."


def merge(models: Sequence[DemandModel]) -> DemandModel:
    if len(models) == 1:
        return models[0]
    models = [_without_guests(model) for model in models]
    by_name: dict[str, list[Factor]] = defaultdict(list)
    for model in models:
        for factor in model.factors:
            by_name[factor.name].append(factor)
    uses = Counter(
        source
        for m in models
        for eq in m.equations
        for source in {term.source for term in eq.terms}
    )
    size = sum(len(model.products) for model in models)
    factors = [
        _merge_factor(its, 2 * uses[f"factor:{name}"] >= size) for name, its in by_name.items()
    ]
    modelled = {f"factor:{factor.name}" for factor in factors if factor.role == "mediator"}
    prices = {f"price:{p.product}": p.price for model in models for p in model.products}
    usual = {f"factor:{factor.name}": factor.usual.value or 1.0 for factor in factors}
    mediators: dict[str, Equation] = {}
    products = []
    for equation in (equation for model in models for equation in model.equations):
        if equation.target.startswith("units:"):
            products.append(equation)
        elif first := mediators.get(equation.target):
            mediators[first.target] = _with_prices_of(first, equation, prices, usual[first.target])
        elif equation.target in modelled:
            mediators[equation.target] = equation
    # A mediator may follow only earlier ones, as in each group, or two groups could make a cycle.
    order = {f"factor:{factor.name}": place for place, factor in enumerate(factors)}
    equations = [_fed_by(eq, mediators, usual, order) for eq in [*products, *mediators.values()]]
    return DemandModel(
        products=sorted((p for m in models for p in m.products), key=lambda p: p.product),
        equations=equations,
        factors=factors,
        stores=sorted({store for model in models for store in model.stores}),
        tied=[group for model in models for group in model.tied],
        currency_unit=models[0].currency_unit,
        optimism_share=models[0].optimism_share,
        timeline=models[0].timeline,
        price_setting=[edge for model in models for edge in model.price_setting],
        discovery=[found for model in models for found in model.discovery],
        backtest=_merge_backtests([model.backtest for model in models if model.backtest]),
        warnings=list(dict.fromkeys(warning for model in models for warning in model.warnings)),
    )


def _without_guests(model: DemandModel) -> DemandModel:
    """Their prices stay in the other products' equations."""
    guests = {product.product for product in model.products if product.held == GUEST}
    nodes = {f"{kind}:{name}" for name in guests for kind in ("price", "units")}
    tied = [[name for name in group if name not in guests] for group in model.tied]
    return model.model_copy(
        update={
            "products": [product for product in model.products if product.product not in guests],
            "equations": [equation for equation in model.equations if equation.target not in nodes],
            "tied": [group for group in tied if len(group) > 1],
            "price_setting": [habit for habit in model.price_setting if habit.target not in nodes],
        }
    )


def _merge_factor(versions: list[Factor], moves_most: bool) -> Factor:
    """The role that most groups gave it, since among many groups one will misjudge.

    Visitors may be drawn by one group's prices alone, so one is enough for a factor that
    `moves_most` products.
    """
    votes: Counter[str] = Counter(version.role for version in versions if version.role != "unused")
    votes["mediator"] *= len(versions) if moves_most else 1
    factor = max(versions, key=lambda v: (votes[v.role], v.role == "mediator")).model_copy()
    ends = [
        end for version in versions for end in (version.lowest, version.highest) if end is not None
    ]
    factor.lowest, factor.highest = min(ends, default=None), max(ends, default=None)
    factor.recent = {owner: past for version in versions for owner, past in version.recent.items()}
    factor.usual = _merge_usual([version.usual for version in versions], factor.per_product)
    if factor.levels is not None:
        levels: dict[str, list[Usual]] = defaultdict(list)
        for level, usual in (
            item for version in versions for item in (version.levels or {}).items()
        ):
            levels[level].append(usual)
        factor.levels = {
            level: _merge_usual(its, factor.per_product) for level, its in levels.items()
        }
    return factor


def _merge_usual(versions: list[Usual], per_product: bool) -> Usual:
    if not per_product:
        return versions[0]
    # One group's patterns by date and store say nothing of another's.
    return Usual(by_product={p: v for usual in versions for p, v in usual.by_product.items()})


def _slope(shape: Shape, at: float) -> float:
    return 1 / at if shape == "log" else 1.0


def _scaled(term: Term, rate: float, normals_before: int = 0, **changes: object) -> Term:
    error = [0.0] * normals_before + [weight * rate for weight in term.error]
    scaled = {"coefficient": term.coefficient * rate, "shared_error": term.shared_error * rate}
    return term.model_copy(update={**scaled, "error": error, **changes})


def _with_prices_of(
    first: Equation, other: Equation, prices: dict[str, float], usual: float
) -> Equation:
    """A mediator's equation, with the effects that another group found for its own prices."""
    rate = _slope(SHAPE_OF_LINK[first.link], usual) / _slope(SHAPE_OF_LINK[other.link], usual)
    normals = max((len(term.error) for term in first.effects), default=0)
    terms = [_scaled(term, rate, normals) for term in other.terms if term.source in prices]
    now = sum(
        term.coefficient * price_shapes(np.array(prices[term.source]))[SHAPES.index(term.shape)]
        for term in terms
    )
    return first.model_copy(
        update={"terms": first.terms + terms, "intercept": first.intercept - now}
    )


def _fed_by(
    equation: Equation,
    mediators: dict[str, Equation],
    usual: dict[str, float],
    order: dict[str, int],
) -> Equation:
    """The equation with each mediator on the scale of its link, to first order at its usual value.

    Traffic that one category's prices draw then lifts the sales of the others.
    """
    intercept = equation.intercept

    def converted(terms: list[Term]) -> list[Term]:
        nonlocal intercept
        kept = []
        for term in terms:
            if term.source in mediators:
                at, shape = usual[term.source], SHAPE_OF_LINK[mediators[term.source].link]
                values = {"linear": at, "log": np.log(abs(at))}
                intercept += term.coefficient * values[term.shape]
                if order[term.source] >= order.get(equation.target, len(order)):
                    continue
                term = _scaled(term, _slope(term.shape, at) / _slope(shape, at), shape=shape)
                intercept -= term.coefficient * values[shape]
            kept.append(term)
        return kept

    if not mediators:
        return equation
    terms = {"terms": converted(equation.terms), "remainder": converted(equation.remainder)}
    return equation.model_copy(update={**terms, "intercept": float(intercept)})


def _merge_backtests(backtests: list[Backtest]) -> Backtest | None:
    if not backtests:
        return None
    sums: dict = defaultdict(lambda: np.zeros(3))
    for point in (point for backtest in backtests for point in backtest.series):
        sums[point.date] += point.actual, point.forecast, point.naive
    return pooled(
        [errors for backtest in backtests for errors in backtest.products],
        [
            Point(date=date, actual=a, forecast=f, naive=n)
            for date, (a, f, n) in sorted(sums.items())
        ],
        [trial for backtest in backtests for trial in backtest.trials],
    )
