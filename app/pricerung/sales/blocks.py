"""Work on a few products at a time, in threads.

NumPy and Polars release the GIL, and a block's scratch arrays fit the cache and are reused.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np
import polars as pl

from pricerung.sales.tally import Tally

BLOCK_ROWS = 250_000

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def each(work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    items = list(items)
    if len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, items))


def by_products(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Slices of sorted rows, each of whole products."""
    product = rows["product"].to_physical().to_numpy()
    cuts = np.unique([*np.searchsorted(product, product[::BLOCK_ROWS]), len(product)])
    return [rows[start:end] for start, end in pairwise(cuts)]


def each_counted(
    work: Callable[[pl.DataFrame, Tally], Outcome], blocks: list[pl.DataFrame], tally: Tally
) -> list[Outcome]:
    """As `each`, with the blocks' counts added to `tally` in order."""
    tallies = [Tally() for _ in blocks]
    outcomes = each(lambda pair: work(*pair), zip(blocks, tallies, strict=True))
    for own in tallies:
        tally.absorb(own)
    return outcomes
