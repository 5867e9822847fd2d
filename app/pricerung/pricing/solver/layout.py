"""Who is linked to whom: the part of a problem that stays the same when rungs are dropped."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pricerung.demand.response import Indices

Flags = NDArray[np.bool_]


class Layout(NamedTuple):
    """Index arrays. `x_start[i]:x_start[i + 1]` is the range of the x that belong to i."""

    log_link: Flags
    # A link: the price of one product moves the units of another. Sorted by `units_of`.
    units_of: Indices
    price_of: Indices
    link_start: Indices
    # A term: one product's part in one row. Row 0, the objective, has one for each product.
    term_row: Indices
    term_product: Indices
    term_entry: Indices
    # A cross: a link into the product of a term that counts units. Row 0's are the links.
    cross_start: Indices
    cross_term: Indices
    cross_link: Indices
    cross_entry: Indices
    # An entry: a product whose price moves a row, directly or by a cross. Sorted by row.
    entry_start: Indices
    entry_row: Indices
    entry_product: Indices
    # An edge: two products, the lower first, that share a link or a pair table.
    ends: Indices
    edge_links: Indices  # the link into the first end, and into the second; -1 for none
    link_edge: Indices
    pair_edge: Indices


def lay_out(
    log_link: Flags,
    units_of: Indices,
    price_of: Indices,
    rows: list[tuple[Indices, bool]],
    pairs: Indices,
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


def unite(pairs: Indices, n: int) -> tuple[Indices, Indices]:
    """The distinct unordered pairs, sorted, and the place among them of each pair given."""
    keys, place = np.unique(pairs.min(axis=1) * n + pairs.max(axis=1), return_inverse=True)
    return np.stack([keys // n, keys % n], axis=1), place


def starts(owners: Indices, n: int) -> Indices:
    """Where each owner's items begin, once they are sorted by owner."""
    return np.concatenate([[0], np.cumsum(np.bincount(owners, minlength=n))])


def ragged(counts: Indices) -> tuple[Indices, Indices]:
    """For `counts[i]` items of each owner i in turn: each item's owner, and its place there."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
