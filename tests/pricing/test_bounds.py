"""Each step's bound, alone, against enumeration; and the steps when things go wrong."""

from dataclasses import replace
from queue import Queue
from threading import Event
from time import monotonic, sleep

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from benchmarks.pricing.instances import instance, new_search
from pricerung import DemandModel, optimize
from pricerung.pricing import optimizer
from pricerung.pricing.solver import milp, sdp, steps
from pricerung.pricing.solver.clock import Clock
from pricerung.pricing.solver.curvature import tangent_and_curvature
from pricerung.pricing.solver.expansion import expand_rows, move_effects
from pricerung.pricing.solver.messages import Relaxation
from pricerung.pricing.solver.parts import split
from pricerung.pricing.solver.polish import NO_MOVE, Polisher
from pricerung.pricing.solver.problem import pick
from tests.pricing.reference import SmallShop, simple_model

seeds = st.integers(0, 10**6)
links = st.sampled_from(["identity", "log", "mixed"])


class Case:
    """A small problem whose rules the current prices keep, with every price list valued."""

    def __init__(self, seed, link):
        shop = SmallShop(seed, link, products=4)
        rules = [
            {"type": "price_index", "min": None, "max": 1.02},
            {"type": "min_revenue", "ratio": 0.99},
            {"type": "price_gap", "product": "P2", "other": "P0", "max_amount": 0.25},
        ]
        document = shop.model().model_dump()
        self.search = new_search(document, {"rules": rules, "ladder": shop.ladder()})
        self.rng = rng = shop.rng
        problem = self.search.root
        self.problem = replace(problem, doubt=rng.uniform(0.01, 1, problem.doubt.shape))
        self.centre = rng.integers(problem.sizes)
        self.multipliers = np.append(1, rng.exponential(size=len(problem.least) - 1))
        feasible = shop.feasible(rules)
        self.lists = np.array([problem.nearest(prices) for prices in shop.lists[feasible]])
        self.values = shop.values()[feasible]

    def assert_bounds_every_list(self, dual):
        losses = dual.losses[np.arange(4), self.lists].sum(axis=1)
        assert (dual.bound - losses >= self.values - 1e-7).all()


@settings(max_examples=25)
@given(seeds, links)
def test_the_expansion_lies_on_or_above_every_row_and_touches_at_the_centre(seed, link):
    case = Case(seed, link)
    problem, layout = case.problem, case.problem.layout
    unary, left, right = expand_rows(problem, case.centre)
    for rungs in [case.centre, *case.lists[:30]]:
        own = pick(left, rungs[layout.term_product])[layout.cross_term]
        paired = own * pick(right[:-1], rungs[layout.price_of[layout.cross_link]])
        rows = np.bincount(layout.entry_row, pick(unary, rungs[layout.entry_product]))
        rows += np.bincount(layout.term_row[layout.cross_term], paired, len(rows))
        excess = rows - problem.least - problem.slack(rungs)
        assert excess.min() > -1e-8
        assert excess.max() < 1e-8 or not (link == "identity" or rungs is case.centre)


@settings(max_examples=15)
@given(seeds, links)
def test_the_kernels_value_a_move_as_the_rows_do(seed, link):
    case = Case(seed, link)
    problem, start = case.problem, case.lists[0]
    effects, polisher = move_effects(problem, start), Polisher(problem, case.multipliers)
    for product in (1, 3):  # no pair rule drags another along
        for rung in range(problem.sizes[product]):
            moved = np.where(np.arange(4) == product, rung, start)
            change = problem.slack(moved) - problem.slack(start)
            entries = problem.layout.entry_product == product
            assert effects[entries, rung] == pytest.approx(
                change[problem.layout.entry_row[entries]], abs=1e-8
            )
            trial = np.array([[product * problem.valid.shape[1] + rung, NO_MOVE]])
            ((gain, _, merit),) = polisher.try_moves(start.copy(), trial, keep=False)
            assert (gain, merit) == pytest.approx((change[0], change @ case.multipliers), abs=1e-8)


@settings(max_examples=25)
@given(seeds, links)
def test_messages_bound_every_list_after_any_sweep_with_any_multipliers(seed, link):
    case = Case(seed, link)
    relaxation = Relaxation(case.problem, case.centre, case.multipliers)
    for temperature in (10, 1, 0.1):
        relaxation.sweep()
        case.assert_bounds_every_list(relaxation.best)
        relaxation.balance(temperature)


@settings(max_examples=25)
@given(seeds, links)
def test_the_tangent_and_its_curvature_lie_on_or_above_every_row(seed, link):
    case = Case(seed, link)
    tangent, curvature = tangent_and_curvature(case.problem, case.centre)
    for rungs in case.lists[:60]:
        sums = curvature.effects[:, np.arange(4), rungs].sum(axis=1)
        above = tangent.slack(rungs) + curvature.weights @ sums**2
        assert (above >= case.problem.slack(rungs) - 1e-8).all()
    assert tangent.slack(case.centre) == pytest.approx(case.problem.slack(case.centre))


@settings(max_examples=40)
@given(seeds, links, st.sampled_from([0, 0.01, 100, np.nan]), st.booleans())
def test_the_sdp_bound_holds_whatever_the_solver_returns(seed, link, noise, curved):
    case = Case(seed, link)
    relaxation = sdp.MomentSdp(case.problem, case.centre, case.multipliers, curved)
    moments = relaxation.solve(case.search.clock)

    def spoilt(values):
        return values + noise * case.rng.standard_normal(values.shape)

    duals, multipliers = [spoilt(dual) for dual in moments.duals], spoilt(moments.multipliers)
    case.assert_bounds_every_list(
        relaxation.certify(replace(moments, duals=duals, multipliers=multipliers), 0)
    )


@settings(max_examples=15)
@given(seeds, links)
def test_highs_bounds_the_optimum_and_reaches_it_on_a_bqp(seed, link):
    case = Case(seed, link)
    _, bound = milp.solve_milp(case.problem, case.centre, -np.inf, 0.0, case.search.clock, 10**6)
    assert bound >= case.values.max() - 1e-6
    assert link != "identity" or bound == pytest.approx(case.values.max())


@pytest.mark.parametrize(("link", "products"), [("identity", 32), ("log", 20)])
def test_the_sdp_is_far_tighter_than_messages_on_dense_strong_effects(link, products):
    document, options = instance(products, 0, link=link, dense=True)
    messages, relaxed = new_search(document, options), new_search(document, options)
    steps.pass_messages(messages)
    steps.relax_sdp(relaxed, relaxed.root, seed=0)
    assert (
        relaxed.bound - relaxed.value < 0.15 * relaxed.gain < (messages.bound - relaxed.value) / 2
    )


def test_a_large_list_comes_within_the_gap_of_an_untouched_milp():
    document, options = instance(55, 3, rungs=5)
    certificate = optimize(DemandModel.parse(document), **options).certificate
    search = new_search(document, options)
    rungs, _ = milp.solve_milp(search.root, search.root.sizes // 2, -np.inf, 0, search.clock, 10**6)
    best = search.root.value(rungs)
    assert certificate.gap <= 1e-4
    assert certificate.objective - 1e-6 <= best <= certificate.upper_bound + 1e-6


def test_categories_with_their_own_rules_add_up_to_their_own_optima():
    whole, rules, best = {"products": [], "equations": []}, [], 0
    for category in "abcdefgh":
        text = DemandModel.parse(instance(10, ord(category))[0]).model_dump_json()
        model = DemandModel.model_validate_json(
            text.replace('"P', f'"{category}').replace(":P", f":{category}")
        )
        names = [product.product for product in model.products]
        rules.append({"type": "price_index", "max": 1.0, "products": names})
        best += optimize(model, rules=rules[-1:]).certificate.objective
        whole = {key: items + model.model_dump()[key] for key, items in whole.items()}
    certificate = optimize(DemandModel.parse(whole), rules=rules).certificate
    assert "parts" in [step.name for step in certificate.steps]
    assert certificate.gap <= 1e-4
    assert certificate.objective - 1e-6 <= best <= certificate.upper_bound + 1e-6


@settings(max_examples=15)
@given(seeds, links)
def test_parts_add_up_to_the_lagrangian_of_the_rows_that_join_them(seed, link):
    """Two groups of three, both moved by a seventh price that is fixed."""
    shop = SmallShop(seed, link, products=7, rungs=2)
    for m, equation in enumerate(shop.equations):
        near = {f"price:P{j}" for j in [*range(m // 3 * 3, m // 3 * 3 + 3), 6]}
        equation["terms"] = [term for term in equation["terms"] if term["source"] in near]
        equation["intercept"] = 4 if equation["link"] == "log" else 1e5
    shop.ladders[6] = [shop.current[6]]
    rules = [{"type": "min_units", "ratio": 0.999}, {"type": "max_changes", "count": 3}]
    rules += [
        {"type": "max_changes", "count": 1, "products": shop.names[i : i + 3]} for i in (0, 3)
    ]
    root = new_search(shop.model().model_dump(), {"rules": rules, "ladder": shop.ladder()}).root
    multipliers = np.append(1, shop.rng.exponential(size=len(root.least) - 1))
    assume(whole := split(root, multipliers, finely=True))
    rungs = shop.rng.integers(root.sizes)
    total, slack, joint = whole.offset, root.slack(rungs), np.ones(len(root.least), bool)
    for part in whole.parts:
        objective, *rows = whole.problem(part).slack(rungs[part.products])
        assert rows == pytest.approx(slack[part.rows[1:]])
        total, joint[part.rows[1:]] = total + objective, False
    assert total == pytest.approx(multipliers[joint] @ slack[joint])


@pytest.fixture(scope="module")
def open_gap():
    """An instance that message passing does not close, and its optimum."""
    document, options = instance(12, 0)
    model = DemandModel.parse(document)
    return model, options, optimize(model, **options).certificate.objective


def test_failed_solvers_leave_valid_prices_a_looser_bound_and_a_warning(open_gap, monkeypatch):
    def fail(*arguments):
        raise RuntimeError("out of order")

    monkeypatch.setattr(sdp, "_run_scs", fail)
    monkeypatch.setattr(milp.highspy.Highs, "run", fail)
    model, options, best = open_gap
    result = optimize(model, **options)
    assert result.certificate.objective <= best + 1e-9 < result.certificate.upper_bound
    assert result.certificate.sdp_bound is None
    assert result.changes <= 6
    assert sum("out of order" in warning for warning in result.warnings) == 2


def test_a_solver_that_overruns_is_not_waited_for(open_gap, monkeypatch):
    finished = []
    monkeypatch.setattr(milp.highspy.Highs, "run", lambda _: finished.append(sleep(3)))
    model, options, best = open_gap
    result = optimize(model, **options, time_limit=0.3)
    assert not finished
    assert result.certificate.upper_bound > best
    assert any("time limit" in warning for warning in result.warnings)


def test_the_shortest_time_limit_still_gives_prices_that_keep_the_rules():
    document, options = instance(300, 0)
    options["rules"][1]["max"] = 0.98
    result = optimize(DemandModel.parse(document), **options, time_limit=0.01)
    revenue = [line.current_price * line.current_units for line in result.prices]
    assert np.average([line.change for line in result.prices], weights=revenue) <= -0.02 + 1e-9
    assert result.changes <= 150
    assert result.certificate.upper_bound >= result.certificate.objective


def test_the_search_leaves_time_for_the_interval(monkeypatch):
    left, solve = [], optimizer.ZoneSolver.solve
    optimizer.warm_up()
    monkeypatch.setattr(optimizer, "seconds_for_draws", lambda shelf: 40)
    monkeypatch.setattr(
        optimizer.ZoneSolver, "solve", lambda z, *a: left.append(z.clock.left()) or solve(z, *a)
    )
    for limit in (100, 20):
        optimize(simple_model({}), time_limit=limit)
    assert left == pytest.approx([60, 5], abs=2)


def test_raising_from_progress_cancels_the_search():
    def cancel(share, step):
        if step == "Pricing":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        optimize(DemandModel.parse(instance(12, 0)[0]), progress=cancel)


def test_ctrl_c_reaches_the_program_though_scs_takes_it(monkeypatch):
    solve = sdp.scs.solve

    def interrupted(*data, **settings):
        solution = solve(*data, **settings)
        solution["info"]["status_val"] = sdp.scs.SIGINT
        return solution

    monkeypatch.setattr(sdp.scs, "solve", interrupted)
    with pytest.raises(KeyboardInterrupt):
        optimize(DemandModel.parse(instance(12, 0)[0]))


def test_highs_proves_nothing_in_no_time():
    problem = new_search(*instance(12, 0)).root
    assert milp.solve_milp(problem, problem.sizes // 2, -np.inf, 0, Clock(monotonic()), 9) == (
        None,
        np.inf,
    )


def test_a_cancel_stops_highs_too(monkeypatch):
    started, ended, run = Event(), Queue(), milp.highspy.Highs.run

    def watched(highs):
        started.set()
        run(highs)
        ended.put(highs.getModelStatus())

    def cancel():
        if started.is_set():
            raise KeyboardInterrupt

    monkeypatch.setattr(milp.highspy.Highs, "run", watched)
    problem = new_search(*instance(10, 0, dense=True)).root
    with pytest.raises(KeyboardInterrupt):
        milp.solve_milp(problem, problem.sizes // 2, -np.inf, 0, Clock(np.inf, cancel), 10**9)
    assert ended.get(timeout=60) == milp.Status.kInterrupt
