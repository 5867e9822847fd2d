"""The SDP step alone, from current prices, against the textbook SDP.

    python -m benchmarks.pricing.relaxation [--seeds 3] [--cap 30]

Our gap runs from the step's own rounded prices to its own bound. The textbook's runs from the true
optimum to SCS's objective, which is not even a proven bound. Both are shares of the best gain.
"""

import argparse
import warnings
from time import perf_counter

import cvxpy as cp
import numpy as np

from benchmarks.pricing.instances import FIRST_SEED, instance, new_search
from pricerung.pricing.solver.expansion import centred_rows, expand_rows, one_hot, rung_columns
from pricerung.pricing.solver.problem import FORBIDDEN
from pricerung.pricing.solver.steps import relax_sdp, solve


def textbook(problem, centre, cap):
    """One dense cone over ±1 variables: a unit diagonal, and each block's sum and its square."""
    layout, sizes, blocks = problem.layout, problem.sizes, one_hot(problem).toarray()
    columns = [row[:size] for row, size in zip(rung_columns(problem), sizes, strict=True)]
    unary, left, right = expand_rows(problem, centre)
    linear, slack = centred_rows(problem, unary, centre)
    linear, count = linear.toarray(), sizes.sum()
    quadratic = np.zeros((count, count))
    for link, (m, j) in enumerate(zip(layout.units_of, layout.price_of, strict=True)):
        block = np.outer(left[m, : sizes[m]], right[link, : sizes[j]])
        quadratic[np.ix_(columns[m], columns[j])] += block

    cone = cp.Variable((count + 1, count + 1), PSD=True)
    signs, products = cone[0, 1:], cone[1:, 1:]
    x = (signs + 1) / 2
    constraints = [cp.diag(cone) == 1, blocks @ signs == 2 - sizes, linear[1:] @ x >= -slack[1:]]
    constraints += [
        cp.sum(products[c[0] : c[-1] + 1, c[0] : c[-1] + 1]) == (2 - len(c)) ** 2 for c in columns
    ]
    for (i, j), table in zip(problem.pairs, problem.tables, strict=True):
        forbidden = table[: sizes[i], : sizes[j]] == FORBIDDEN
        constraints.append(x[columns[i]] + forbidden @ x[columns[j]] <= 1)
    sums = quadratic.sum(axis=0) + quadratic.sum(axis=1)
    paired = (cp.sum(cp.multiply(quadratic, products)) + sums @ signs + quadratic.sum()) / 4
    program = cp.Problem(cp.Maximize(linear[0] @ x + paired), constraints)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return slack[0] + program.solve(cp.SCS, time_limit_secs=cap)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cap", type=float, default=30, help="seconds for the textbook SDP")
    arguments = parser.parse_args()
    solve(new_search(*instance(40, 0)), "always")
    print("| Products | Seed | Moment SDP: time, gap | Textbook: time, gap |\n|---|---|---|---|")
    for products in (40, 200, 1000):
        for seed in range(FIRST_SEED, FIRST_SEED + arguments.seeds):
            best, alone = (new_search(*instance(products, seed)) for _ in range(2))
            today = best.root.nearest(best.prices)
            solve(best, "never")
            began = perf_counter()
            relax_sdp(alone, alone.root, seed=0)
            ours = f"{perf_counter() - began:.2f} s, {(alone.bound - alone.value) / best.gain:.2%}"
            theirs = ""
            if (products, seed) == (40, FIRST_SEED):
                began = perf_counter()
                gap = (textbook(best.root, today, arguments.cap) - best.value) / best.gain
                theirs = f"{perf_counter() - began:.1f} s, {gap:.0%}"
            print(f"| {products} | {seed} | {ours} | {theirs} |", flush=True)


if __name__ == "__main__":
    main()
