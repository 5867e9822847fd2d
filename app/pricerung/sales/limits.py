"""How much one upload may hold. Each limit is checked before the work that it bounds."""

from pricerung.errors import TooLarge

MAX_BYTES = 2 * 2**30
MAX_UNPACKED_BYTES = 4 * 2**30
# JSON and xlsx are parsed whole, at many times their size in memory.
MAX_DOCUMENT_BYTES = 512 * 2**20
MAX_ROWS = 50_000_000
# A wide table has several columns a product.
MAX_COLUMNS = 20_000
MAX_CELLS = 400_000_000
MAX_PRODUCTS = 200_000
MAX_STORES = 20_000
MAX_FACTORS = 500
MAX_SIDE_TABLES = 20
MAX_PERIODS = 20_000
MIN_PERIODS = 8


def check_shape(rows: int, columns: int) -> None:
    check(rows, MAX_ROWS, "rows")
    check(columns, MAX_COLUMNS, "columns", "Send a long table, with a row a date and product.")
    check(rows * columns, MAX_CELLS, "cells", "Leave out the columns that are not needed.")


def check(count: int, limit: int, what: str, remedy: str = "") -> None:
    if count > limit:
        raise TooLarge(
            f"The data has more than {limit:,} {what}.",
            remedy or "Split it into several datasets, for example by department.",
        )
