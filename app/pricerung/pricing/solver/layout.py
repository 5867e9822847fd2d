"""Who is linked to whom: the part of a problem that stays the same when rungs are dropped."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pricerung.arrays import Bools, Ints


class Layout(NamedTuple):
    """Index arrays. `x_start[i]:x_start[i + 1]` is the range of the x that belong to i."""

    log_link: Bools
    # A link: the price of one product moves the units of another. Sorted by `units_of`.
    units_of: Ints
    price_of: Ints
    link_start: Ints
    # A term: one product's part in one row. Row 0, the objective, has one for each product.
    term_row: Ints
    term_product: Ints
    term_entry: Ints
    # A cross: a link into the product of a term that counts units. Row 0's are the links.
    cross_start: Ints
    cross_term: Ints
    cross_link: Ints
    cross_entry: Ints
    # An entry: a product whose price moves a row, directly or by a cross. Sorted by row.
    entry_start: Ints
    entry_row: Ints
    entry_product: Ints
    # An edge: two products, the lower first, that share a link or a pair table.
    ends: Ints
    edge_links: Ints  # the link into the first end, and into the second; -1 for none
    link_edge: Ints
    pair_edge: Ints


def lay_out(
    log_link: Bools,
    units_of: Ints,
    price_of: Ints,
    rows: list[tuple[Ints, bool]],
    pairs: Ints,
) -> Layout:
    """`rows` has each row's products, and whether it counts their units. `pairs` is [pair, 2]."""
    n = len(log_link)
    link_start = starts(units_of, n)
    term_row = np.repeat(np.arange(len(rows)), [len(products) for products, _ in rows])
    term_product = np.concatenate([products for products, _ in rows])

    counts_units = np.array([counts for _, counts in rows])[term_row]
    cross_term, place = ragged(np.diff(link_start)[term_product] * counts_units)
    cross_link = link_start[term_product[cross_term]] + place

    keys = [term_row * n + term_product, term_row[cross_term] * n + price_of[cross_link]]
    entries, entry_of = np.unique(np.concatenate(keys), return_inverse=True)

    ends, edge_of = unite(np.concatenate([np.stack([units_of, price_of], axis=1), pairs]), n)
    link_edge = edge_of[: len(units_of)]
    edge_links = np.full((len(ends), 2), -1)
    edge_links[link_edge, (units_of > price_of).astype(int)] = np.arange(len(units_of))

    return Layout(
        log_link=log_link,
        units_of=units_of,
        price_of=price_of,
        link_start=link_start,
        term_row=term_row,
        term_product=term_product,
        term_entry=entry_of[: len(term_row)],
        cross_start=starts(cross_term, len(term_row)),
        cross_term=cross_term,
        cross_link=cross_link,
        cross_entry=entry_of[len(term_row) :],
        entry_start=starts(entries // n, len(rows)),
        entry_row=entries // n,
        entry_product=entries % n,
        ends=ends,
        edge_links=edge_links,
        link_edge=link_edge,
        pair_edge=edge_of[len(units_of) :],
    )


def unite(pairs: Ints, n: int) -> tuple[Ints, Ints]:
    """The distinct unordered pairs, sorted, and the place among them of each pair given."""
    keys, place = np.unique(pairs.min(axis=1) * n + pairs.max(axis=1), return_inverse=True)
    return np.stack([keys // n, keys % n], axis=1), place


def groups(pairs: Ints, n: int) -> Ints:
    """A label for each of n items, the same for those that a chain of these pairs joins."""
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (n, n))
    return connected_components(graph, directed=False)[1]


def starts(owners: Ints, n: int) -> Ints:
    """Where each owner's items begin, once they are sorted by owner."""
    return np.concatenate([[0], np.cumsum(np.bincount(owners, minlength=n))])


def ragged(counts: Ints) -> tuple[Ints, Ints]:
    """For `counts[i]` items of each owner i in turn: each item's owner, and its place there."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
