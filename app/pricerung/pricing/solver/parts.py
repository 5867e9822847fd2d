"""A problem as parts that share no link and no rule, such as categories with rules of their own.

Each row leaves a small gap between the Lagrangian and whole rungs. Together those gaps are too
much for one search; apart, each closes at once.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pricerung.arrays import Bools, Ints
from pricerung.pricing.solver.layout import lay_out
from pricerung.pricing.solver.problem import Problem


class Part(NamedTuple):
    products: Bools
    rows: Ints
    problem: Problem


def split(problem: Problem) -> list[Part]:
    """A part for each group that has rows, and one for the rest. None if one group has them all."""
    layout, n = problem.layout, len(problem.sizes)
    rows_and_products = np.stack([n - 1 + layout.entry_row[n:], layout.entry_product[n:]], axis=1)
    ties = np.concatenate([layout.ends, rows_and_products])
    nodes = n + len(problem.least) - 1
    graph = sparse.coo_array((np.ones(len(ties)), tuple(ties.T)), (nodes, nodes))
    labels = connected_components(graph, directed=False)[1]
    if len(np.unique(labels[n:])) < 2:
        return []
    labels[~np.isin(labels, labels[n:])] = -1
    return [
        _part(problem, labels[:n] == label, np.flatnonzero(np.append(True, labels[n:] == label)))
        for label in np.unique(labels[:n])
    ]


def _part(problem: Problem, products: Bools, rows: Ints) -> Part:
    layout, place = problem.layout, np.cumsum(products) - 1
    links, pairs = products[layout.units_of], products[problem.pairs[:, 0]]
    terms = np.flatnonzero(products[layout.term_product])
    by_row = np.split(terms, np.searchsorted(layout.term_row[terms], rows[1:]))
    members = [(place[layout.term_product[t]], bool(problem.weight[t].any())) for t in by_row]
    members[0] = members[0][0], True
    ends = place[layout.units_of[links]], place[layout.price_of[links]]
    part = Problem(
        layout=lay_out(layout.log_link[products], *ends, members, place[problem.pairs[pairs]]),
        prices=problem.prices[products],
        sizes=problem.sizes[products],
        own=problem.own[products],
        effect=problem.effect[links],
        weight=problem.weight[terms],
        direct=problem.direct[terms],
        least=problem.least[rows],
        tables=problem.tables[pairs],
        doubt=problem.doubt[products],
    )
    return Part(products, rows, part)
