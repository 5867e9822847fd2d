"""Rows as binary quadratic functions of the rungs, around a centre.

Under the identity link the expansion is the row itself. Under the log link it lies on or above
the row and touches it at the centre, so whatever bounds it bounds the row. With d the links'
changes in η and shares α that sum to 1, convexity gives

    1 + Σ d  ≤  exp(Σ d)  ≤  1 + Σ α·(exp(d/α) − 1).

The right side serves where a product's units count for the row, the left where they count against.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from pricerung.arrays import Floats, Ints
from pricerung.pricing.solver.layout import Layout
from pricerung.pricing.solver.problem import Problem, pick


class Expansion(NamedTuple):
    """A row is Σ unary[entry, k] + Σ left[term, k]·right[cross, l], over its entries and crosses.

    k is the rung of the entry's or term's product, l that of the link's price. `left` and `right`
    are 0 at the centre. `right` has a last row of zeros, for the link -1.
    """

    unary: Floats
    left: Floats
    right: Floats


def expand_rows(problem: Problem, centre: Ints, *, single_moves: bool = False) -> Expansion:
    """Every row. With `single_moves`, `unary` is exact one move from the centre, and no bound."""
    arrays = problem.layout, problem.sizes, problem.own, problem.effect, problem.doubt
    return Expansion(*_expand(*arrays, problem.weight, problem.direct, centre, single_moves))


def expand_lagrangian(problem: Problem, centre: Ints, multipliers: Floats) -> Expansion:
    """Σ multipliers[r] × row r as one row, whose entries are products and crosses are links."""
    layout = problem.layout
    by_term = multipliers[layout.term_row]
    weight = _sum_by_product(problem.weight, by_term, layout.term_product, len(centre))
    direct = _sum_by_product(problem.direct, by_term, layout.term_product, len(centre))
    arrays = layout, problem.sizes, problem.own, problem.effect, problem.doubt
    return Expansion(*_expand(*arrays, weight, direct, centre, False))


def move_effects(problem: Problem, rungs: Ints) -> Floats:
    """[entry, k]: what moving the entry's product alone to rung k adds to the entry's row."""
    unary = expand_rows(problem, rungs, single_moves=True).unary
    return unary - pick(unary, rungs[problem.layout.entry_product])[:, None]


def rung_columns(problem: Problem) -> Ints:
    """[product, rung]: the place of the rung's 0-1 variable among all such variables."""
    return (np.cumsum(problem.sizes) - problem.sizes)[:, None] + np.arange(problem.valid.shape[1])


def by_rung(problem: Problem, rows: Ints, products: Ints, values: Floats) -> sparse.coo_array:
    """A matrix over the 0-1 variables: `values[e]` lies in `rows[e]`, at `products[e]`'s rungs."""
    entry, rung = np.nonzero(problem.valid[products] & (values != 0))
    columns = rung_columns(problem)[products[entry], rung]
    shape = rows.max(initial=-1) + 1, problem.sizes.sum()
    return sparse.coo_array((values[entry, rung], (rows[entry], columns)), shape=shape)


def centred_rows(problem: Problem, unary: Floats, centre: Ints) -> tuple[sparse.coo_array, Floats]:
    """The rows' linear parts as changes from the centre, and their slack at the centre."""
    layout = problem.layout
    at_centre = pick(unary, centre[layout.entry_product])
    changes = by_rung(problem, layout.entry_row, layout.entry_product, unary - at_centre[:, None])
    return changes, np.bincount(layout.entry_row, at_centre) - problem.least


def one_hot(problem: Problem) -> sparse.coo_array:
    products = np.arange(len(problem.sizes))
    return by_rung(problem, products, products, np.ones(problem.valid.shape))


@njit(cache=True, nogil=True)
def _sum_by_product(table: Floats, factor: Floats, product: Ints, n: int) -> Floats:
    total = np.zeros((n, table.shape[1]))
    for t in range(len(table)):
        for k in range(table.shape[1]):
            total[product[t], k] += factor[t] * table[t, k]
    return total


@njit(cache=True, nogil=True, error_model="numpy")
def _expand(
    layout: Layout,
    sizes: Ints,
    own: Floats,
    effect: Floats,
    doubt: Floats,
    weight: Floats,
    direct: Floats,
    centre: Ints,
    single_moves: bool,
) -> tuple[Floats, Floats, Floats]:
    """Expand the first `len(weight)` terms, which must be whole rows."""
    terms, width = weight.shape
    unary = np.zeros((layout.entry_start[layout.term_row[terms - 1] + 1], width))
    left = np.zeros((terms, width))
    right = np.zeros((layout.cross_start[terms] + 1, width))
    reach = np.zeros(len(right))
    for t in range(terms):
        m, entry = layout.term_product[t], layout.term_entry[t]
        curved = layout.log_link[m]
        eta = total_reach = total_rise = 0.0
        for c in range(layout.cross_start[t], layout.cross_start[t + 1]):
            link = layout.cross_link[c]
            j = layout.price_of[link]
            eta += effect[link, centre[j]]
            rise = 0.0
            for k in range(sizes[j]):
                right[c, k] = effect[link, k] - effect[link, centre[j]]
                reach[c] = max(reach[c], abs(right[c, k]) * doubt[j, k])
                rise = max(rise, right[c, k])
            total_reach += reach[c]
            total_rise += rise
        for k in range(sizes[m]):
            units = np.exp(own[m, k] + eta) if curved else own[m, k] + eta
            unary[entry, k] += weight[t, k] * units + direct[t, k]
            left[t, k] = weight[t, k] * units if curved else weight[t, k]
        at_centre = left[t, centre[m]]
        between_sides = 0.0
        ceiling = np.exp(total_rise)  # a link that gets this far bounds the whole sum alone
        for c in range(layout.cross_start[t], layout.cross_start[t + 1]):
            share = 1.0 if single_moves else reach[c] / total_reach
            widest = 0.0
            for k in range(sizes[layout.price_of[layout.cross_link[c]]]):
                if curved and reach[c] > 0:
                    above = min(share * np.expm1(right[c, k] / share), ceiling)
                    widest = max(widest, above - right[c, k])
                    if at_centre >= 0 or single_moves:
                        right[c, k] = above
                unary[layout.cross_entry[c], k] += at_centre * right[c, k]
            between_sides += widest
        for k in range(sizes[m]):
            # A rung whose sign differs from the centre's got the wrong side: pay for the worst.
            if (left[t, k] >= 0) != (at_centre >= 0) and not single_moves:
                unary[entry, k] += abs(left[t, k]) * between_sides
            left[t, k] -= at_centre
    return unary, left, right
