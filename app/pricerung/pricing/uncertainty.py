"""How sure the gain is: its interval, the optimism in it, and prices that guard against both."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from time import monotonic

import numpy as np

from pricerung.arrays import Floats
from pricerung.demand.response import Response
from pricerung.pricing.market import Market, earnings
from pricerung.pricing.options import OptimizeOptions
from pricerung.pricing.shelf import Shelf
from pricerung.pricing.solver.expansion import move_effects
from pricerung.pricing.solver.polish import Polisher
from pricerung.pricing.solver.problem import Problem
from pricerung.pricing.solver.search import Search

DRAWS = 200


def at_stake(shelf: Shelf, prices: Floats) -> float:
    """The money that rides on a list's changes. Optimism is taken to grow in step with it."""
    return float(np.abs((prices - shelf.current) * shelf.current_units).sum()) + 1e-300


def draws(shelf: Shelf, seed: int) -> Iterator[Response]:
    """The same errors in every zone, as all zones share one model."""
    if draw := shelf.response.draw:
        rng = np.random.default_rng(seed)
        for _ in range(DRAWS):
            yield draw(rng)


def profit_and_revenue(shelf: Shelf, prices: Floats) -> Callable[[Response], Floats]:
    """Both totals at these prices, as a function of the demand."""
    weights = np.stack(
        [earnings(shelf, w).tabulate(shelf, prices[:, None])[0][:, 0] for w in (0, 1)]
    )
    return lambda response: weights @ response.units(prices)


def drawn_gains(shelf: Shelf, prices: Floats, seed: int) -> Floats:
    """[draw, (profit, revenue)]: the gain over current prices. Empty with no stated errors."""
    new, old = profit_and_revenue(shelf, prices), profit_and_revenue(shelf, shelf.current)
    return np.array([new(drawn) - old(drawn) for drawn in draws(shelf, seed)]).reshape(-1, 2)


def seconds_for_draws(shelf: Shelf) -> float:
    """About how long the interval will take: by the quickest of three draws, as one may stall."""
    times = [monotonic()]
    for drawn in islice(draws(shelf, 0), 3):
        drawn.units(shelf.current), drawn.units(shelf.current)
        times.append(monotonic())
    return DRAWS * float(min(np.diff(times), default=0.0))


def optimism(market: Market, search: Search, seed: int, zone: int, zones: int) -> Floats:
    """By how much prices chosen on a model overstate their (profit, revenue) on that same model.

    The fitted model stands in for the truth, and each draw for a fit (Ito, Yabe and Fujimaki,
    2018). Prices chosen on a draw gain more there than they do on the model. Both gains are taken
    over the recommended prices, which removes most of the noise and none of the mean.
    """
    shelf, root = market.shelf, search.root
    start, chosen = root.nearest(search.prices), profit_and_revenue(shelf, search.prices)
    # Errors average out over products, and over zones if each has draws of its own.
    count = int(np.clip(600 // (len(start) * zones), 3, 30))
    excesses = []
    for drawn in islice(draws(shelf, seed + zone), count):
        problem = market.under(drawn, root)
        rungs = Polisher(problem, search.multipliers).polish(
            start, search.clock.unlimited().out, rounds=4
        )
        other = profit_and_revenue(shelf, root.prices_at(rungs))
        excesses.append(
            other(drawn) - chosen(drawn) - other(shelf.response) + chosen(shelf.response)
        )
    return shelf.response.optimism_share * np.mean(excesses, axis=0) if excesses else np.zeros(2)


def cautious_prices(
    market: Market,
    search: Search,
    options: OptimizeOptions,
    solve_again: Callable[[Problem], Floats],
) -> Floats:
    """Prices with a high gain − caution × its standard error.

    A standard error is no BQP, so each move is charged for its own variance instead. Several rates
    are tried, and the lists are compared on the true lower bound, correlations included.
    """
    shelf, root = market.shelf, search.root
    caution, measure, seed = options.caution, options.measure, options.seed
    today, n = root.nearest(shelf.current), len(root.sizes)
    fitted = move_effects(root, today)[:n]
    variance = np.zeros_like(fitted)
    for drawn in islice(draws(shelf, seed), DRAWS // 5):
        problem = market.under(drawn, root)
        variance += (move_effects(problem, today)[:n] - fitted) ** 2 / (DRAWS // 5)

    def judge(prices: Floats) -> tuple[float, float]:
        error = float(drawn_gains(shelf, prices, seed)[:, measure].std())
        return profit_and_revenue(shelf, prices)(shelf.response)[measure] - caution * error, error

    (best, error), prices = judge(search.prices), search.prices
    summed = variance[np.arange(n), root.nearest(prices)].sum()
    if error == 0 or summed == 0:
        return prices
    # The first rate is the slope of the standard error; the last leaves only what rules force.
    for rate in caution * error / (2 * summed) * np.array([0.5, 1, 2, 4, 16, 1e4]):
        direct = root.direct.copy()
        direct[:n] -= rate * variance
        candidate = solve_again(replace(root, direct=direct))
        if (bound := judge(candidate)[0]) > best:
            best, prices = bound, candidate
    return prices
