"""The causal graph of a group, by MIC-A*FoBa: factors, then prices, mediators and sales."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from pricerung.arrays import Floats
from pricerung.causal.learning import learn
from pricerung.causal.options import SearchOptions
from pricerung.causal.variables import Structure, Variable
from pricerung.demand.confounding import can_cause, halo_candidates
from pricerung.demand.design import Column, bend
from pricerung.demand.document import Habit
from pricerung.demand.evidence import has_moved, is_short
from pricerung.demand.options import FitOptions
from pricerung.demand.panel import Panel
from pricerung.demand.regression import Regression
from pricerung.demand.timeline import SEASON, TREND
from pricerung.errors import InputError

ROOTS, MEDIATORS = 0, 1
# The λ of λ·log n for each coefficient. A false edge costs a shop more than a missed one, since
# what is missed is still there in the remainder.
PENALTY = {"mic": 0.6, "bic": 1.0}
# The t statistic at which a factor of one product, such as its promotion, counts as an edge.
OWN_EDGE = 3.5
# And that at which a cross effect is clear enough for its shape to be more than noise.
SHAPED = 8
MEDIATOR_EDGE, OTHER_CATEGORY_EDGE = 3, 4
FEWEST_FOR_HABITS = 30


def search_options(options: FitOptions) -> SearchOptions:
    return SearchOptions(
        score=options.score,
        search=options.search,
        seed=options.seed,
        penalty=PENALTY[options.score],
        effort=2,
    )


def _price_variable(panel: Panel, column: Column) -> Variable:
    """One root that offers ln p, p and 1/p."""
    shapes = np.array([column.values, np.exp(column.values), np.exp(-column.values)])
    return Variable(column.source, panel.within(shapes).T, tier=ROOTS, modelled=False)


def factor_variables(panel: Panel, columns: list[Column]) -> list[Variable]:
    """A root for each source among the columns."""
    by_source: dict[str, list[Column]] = defaultdict(list)
    for column in columns:
        by_source[column.source].append(column)
    variables = []
    for source, its in by_source.items():
        together = its[0].level is not None and source[len("factor:") :] not in (SEASON, TREND)
        values = panel.within(np.array([column.values for column in its])).T
        kind = "categorical" if together else "continuous"
        variables.append(Variable(source, values, kind, tier=ROOTS, modelled=False))  # type: ignore[arg-type]
    return variables


def find_graph(fit: Regression, options: FitOptions) -> Structure:
    """Search for the edges, and mark them in the regression."""
    panel, count, targets = fit.panel, fit.products, fit.targets
    factors = [column for column in fit.shared[count:] if column.kind != "mediator"]
    variables = [_price_variable(panel, c) for c in fit.shared[:count]]
    variables += factor_variables(panel, factors)
    required = _required(fit, options, {variable.name for variable in variables})
    halos = {(targets[k].name, targets[m].name) for k, m in halo_candidates(fit)} - fit.forbidden
    halos |= {edge for edge in required if edge[0].startswith("units:")}
    explained = _left_to_explain(fit, {name for edge in halos for name in edge})
    for k, target in enumerate(targets):
        sources = {c.source for c, ok in zip(fit.shared, fit.allowed[k], strict=False) if ok}
        if is_short(target.values) and np.nanmin(target.values, initial=1) == 0:
            sources = set()
        sources |= {source for source, name in [*halos, *required] if name == target.name}
        tier = MEDIATORS + (k - count if k >= count else len(targets))
        variables.append(
            Variable(
                target.name,
                panel.within(target.as_cause().values) if k >= count else explained[k],
                target=explained[k],
                tier=tier,
                allowed=sources,
            )
        )
    rows = len(panel.ticks)
    graph = learn(
        [_whitened(variable, fit) for variable in variables],
        search_options(options),
        required=required,
        sample_size=max(rows / fit.design_effects[0], min(rows, 8)),
    )
    _mark_edges(fit, graph, set(options.required))
    return graph


def _whitened(variable: Variable, fit: Regression) -> Variable:
    target = None if variable.target is None else fit.spells.whitened(variable.target)
    return replace(variable, columns=fit.spells.whitened(variable.columns.T).T, target=target)


def price_setting(fit: Regression, options: FitOptions) -> list[Habit]:
    """The graph's tier of prices: which factors and which other prices each has followed."""
    panel, count = fit.panel, fit.products
    moved = [c for c, moved in zip(fit.shared, has_moved(panel), strict=False) if moved]
    if not moved or len(panel.periods) < FEWEST_FOR_HABITS:
        return []
    roots = factor_variables(
        panel, [c for c in fit.shared[count:] if c.kind != "mediator" and not c.lag]
    )
    variables = roots + [Variable(c.source, panel.within(c.values), tier=1) for c in moved]
    changes = np.mean([np.count_nonzero(np.diff(c.values)) for c in moved]) / len(panel.stores)
    search = search_options(options).model_copy(
        update={"search": "local", "effort": 0, "penalty": 1}
    )
    graph = learn(variables, search, sample_size=max(float(changes), 8))
    columns = {
        variable.name: variable.columns.reshape(len(panel.ticks), -1) for variable in variables
    }
    habits = []
    for source, target in graph.edges:
        tie = columns[source][:, 0] @ columns[target][:, 0] if columns[source].shape[1] == 1 else 0
        habits.append(Habit(source=source, target=target, sign=1 if tie > 0 else -1 if tie else 0))
    return habits


def _left_to_explain(fit: Regression, plain: set[str]) -> Floats:
    """The working response, less what is settled outside the graph: a product's own factors,
    shocks and store levels. Halo pairs keep their plain residuals, which is what passes on."""
    residuals = fit.working_response(efficient=True) - fit.eta
    for k, target in enumerate(fit.targets):
        if target.name in plain:
            residuals[k] = fit.residuals[k]
    weights = fit.weights / fit.weights.max(axis=1, keepdims=True).clip(min=1e-300)
    weights /= (weights.sum(axis=1) / fit.seen.sum(axis=1).clip(1)).clip(min=1e-9)[:, None]
    return fit.panel.within(fit.eta + weights * residuals - fit.own_part())


def _required(fit: Regression, options: FitOptions, roots: set[str]) -> list[tuple[str, str]]:
    targets = {target.name: target for target in fit.targets}
    required = {e for e in options.required if e[1] in targets and e[0] in roots | set(targets)}
    for source, _ in required:
        if source in targets and not can_cause(targets[source]):
            raise InputError(
                f"{source} has zeros, so it cannot be a cause under the log link.",
                "Drop that required edge, or set the link to 'identity'.",
            )
    moved = np.diag(fit.allowed)[: fit.products] & has_moved(fit.panel)
    own = {(fit.shared[k].source, fit.targets[k].name) for k in range(fit.products) if moved[k]}
    return sorted(required | own)


def _mark_edges(fit: Regression, graph: Structure, required: set[tuple[str, str]]) -> None:
    places: dict[str, list[int]] = defaultdict(list)
    for j, column in enumerate(fit.shared):
        places[column.source].append(j)
    by_name = {target.name: target for target in fit.targets}
    statistics = abs(fit.posterior.estimate) / fit.posterior.error
    marked = []
    for k, target in enumerate(fit.targets):
        for j, column in enumerate(target.own, len(fit.shared)):
            wanted = statistics[k, j] > OWN_EDGE or (column.source, target.name) in required
            if wanted and column.kind != "bend":
                marked.append((k, j))
        for source, chosen in graph.parents[target.name].items():
            if source.startswith("units:"):
                marked.append((k, len(fit.columns(k))))
                target.own.append(by_name[source].as_cause())
            elif source.startswith("price:"):
                price = places[source][0]
                named = (source, target.name) in required
                if named or statistics[k, price] > _least_for_edge(fit, k, price):
                    marked.append((k, price))
                if price != k and chosen != (0,) and statistics[k, price] > SHAPED:
                    target.own.append(bend(fit.shared[price], "linear"))
            else:
                marked += [(k, places[source][place]) for place in chosen]
    fit.enter_columns()
    for k, j in marked:
        fit.edges[k, j] = fit.allowed[k, j]


def _least_for_edge(fit: Regression, k: int, price: int) -> float:
    """The t statistic that a price needs, once the search has chosen it."""
    if k >= fit.products:
        # The search knows one sample size, and a mediator's rows may be worth less.
        return MEDIATOR_EDGE
    near = fit.panel.same_category[k, price] or fit.shared[price].broad
    return -np.inf if near else OTHER_CATEGORY_EDGE
