"""`discover` for files too, which are read as sales files are."""

import os
from typing import Any

from pricerung.causal import discovery
from pricerung.causal.graph import Graph
from pricerung.progress import Progress, silent
from pricerung.sales.files import read_table


def discover(table: Any, *, progress: Progress = silent, **options: Any) -> Graph:
    """Learn which columns cause which.

    `table` is a Polars or pandas frame, a dict of columns, a 2-D array, or a file's path or bytes.
    `options` are the fields of `DiscoverOptions`.
    """
    if isinstance(table, str | os.PathLike | bytes):
        table = read_table(table)
    return discovery.discover(table, progress=progress, **options)
