"""The count of every row that is dropped, changed or added."""

from collections.abc import Iterable
from functools import reduce

import polars as pl

from pricerung.errors import InputError
from pricerung.sales.report import RowCount, Totals

_EXAMPLES = 5

SET_ASIDE = {
    "empty": "Empty rows.",
    "total": "Totals, notes and repeated headers.",
    "no-date": "Rows with no date.",
    "no-product": "Rows with no product.",
    "no-store": "Rows with no store.",
    "stray-date": "Rows dated more than a year away from all the rest.",
    "no-units": "Rows with no quantity.",
    "zero-units": "Till lines with a quantity of zero.",
    "void": "Lines marked void, cancelled or refunded.",
    "return": "Returns, refunds and other negative rows.",
    "reversed": "Very large sales that were taken back in full on the same day.",
    "no-price": "Sales with no price.",
    "free": "Goods given away at a price of zero.",
    "duplicate": "Exact repeats of another row; one was kept.",
    "conflict": "Rows that disagree on the same date, store and product; none was kept.",
    "price-outlier": "Rows priced at many times, or a small part of, the product's usual price.",
    "replaced": "Rows that a later upload replaced.",
    "part-period": "Rows of a first or last period that the data covers only in part.",
    "unknown-day": "Rows of a week or month in which another day's sales are unknown.",
    "closed": "Zeros of periods in which a busy store sold nothing, and so was closed.",
}
ADJUSTED = {
    "continued": "Lines that took their date or store from the order's first line.",
    "named": "Rows with no product code, which go by the product's name.",
    "respelt": "Rows whose store, product or category differed from the usual only in spelling.",
    "unnamed-store": "Rows with no store, which form a store of their own.",
    "junk-factor": "Rows with text in a factor of numbers, which was left blank.",
    "cost-per-unit": "Rows whose cost was for all their units, and was divided by them.",
    "cost-outlier": "Rows whose cost was zero or far from the product's usual, and was left blank.",
    "line-price-outlier": "Lines far from the product's usual price; only their units count.",
    "side-conflict": "Rows of a side table that disagree on one key; those values were left blank.",
    "side-no-key": "Rows of a side table with no date, store or product, which were left out.",
    "pooled": "Rows of stores too thin to model alone, which were summed into one store.",
    "off-shelf-price": "Lines paid at other than the shelf price, as with a coupon or in bulk.",
    "carried-price": "Periods with no sale and no price, which took the price before them.",
    "zero-filled": "Periods added as zeros: the product was listed and the store open.",
    "stockout": "Periods marked out of stock, which say nothing of demand.",
    "likely-stockout": "Periods with no sale where chance cannot explain it, taken as stock-outs.",
    "unmarked-deal": "Periods with a passing price cut and no promotion mark, taken as deals.",
}
# Everyday retail needs no warning; these suggest a fault in the export.
_SUSPECT = (
    *("no-date", "no-product", "no-store", "stray-date", "no-price", "conflict", "price-outlier"),
    *("junk-factor", "cost-per-unit", "cost-outlier", "line-price-outlier", "side-conflict"),
)
# Past this share of an upload's rows, what is left would not be the shop's history.
_TOO_MANY = {
    "no-date": (0.2, "Write the date on every row."),
    "no-product": (0.6, "Write the product on every row, or map another column as product."),
    "no-price": (0.2, "Fill the prices in, or map the column that holds the revenue."),
    "price-outlier": (0.2, "Write all prices in one unit and currency."),
    "line-price-outlier": (0.2, "Write all prices in one unit and currency."),
}


def _in_words(count: RowCount) -> str:
    where = f", such as row {count.examples[0]}" if count.examples else ""
    return f"{count.reason[:-1]} ({count.rows:,} in all{where})."


def revenue_of(rows: pl.DataFrame) -> pl.Expr:
    """The revenue column where it is filled, else price × units."""
    units, price = pl.col("units"), pl.col("price")
    # Some tills write a return with both a negative quantity and a negative price.
    worth = units * pl.when(units < 0).then(price.abs()).otherwise(price)
    return pl.col("revenue").fill_null(worth) if "revenue" in rows else worth


def totals_of(rows: pl.DataFrame) -> Totals:
    if "units" not in rows:
        return Totals(rows=rows.height, units=0, revenue=0)
    sums = rows.lazy().select(pl.col("units").sum(), revenue=revenue_of(rows).sum())
    units, revenue = sums.collect(engine="streaming" if rows.height > 10**6 else "auto").row(0)
    return Totals(rows=rows.height, units=round(units, 4), revenue=round(revenue, 4))


def add(first: Totals | RowCount, second: Totals | RowCount, sign: int = 1) -> Totals:
    return Totals(
        rows=first.rows + sign * second.rows,
        units=round(first.units + sign * second.units, 4),
        revenue=round(first.revenue + sign * second.revenue, 4),
    )


class Tally:
    """Counts by code, and warnings. Counts of one code add up."""

    def __init__(self, counts: Iterable[RowCount] = (), warnings: Iterable[str] = ()) -> None:
        self.counts: dict[str, RowCount] = {}
        self.warnings = list(warnings)
        for count in counts:
            self._add(count)

    def count(
        self, code: str, rows: pl.DataFrame, where: pl.Expr | pl.Series | None = None
    ) -> None:
        if where is not None:
            mask = where if isinstance(where, pl.Series) else rows.select(where).to_series()
            if not mask.any():
                return
            rows = rows.select(
                name for name in ("row", "units", "price", "revenue") if name in rows
            ).filter(mask)
        if rows.height:
            numbers = rows.get_column("row", default=pl.Series(dtype=pl.UInt32))
            examples = numbers.bottom_k(_EXAMPLES).unique().sort().to_list()
            reason = SET_ASIDE.get(code) or ADJUSTED[code]
            self._add(
                RowCount(code=code, reason=reason, examples=examples, **dict(totals_of(rows)))
            )

    def absorb(self, other: "Tally") -> None:
        for count in other.counts.values():
            self._add(count)
        self.warnings += other.warnings

    def _add(self, count: RowCount) -> None:
        if earlier := self.counts.get(count.code):
            count = count.model_copy(update=dict(add(earlier, count)))
        self.counts[count.code] = count

    def set_aside(self, code: str, rows: pl.DataFrame, where: pl.Expr | pl.Series) -> pl.DataFrame:
        """The rows that remain."""
        mask = rows.select(where).to_series().fill_null(False)
        if not mask.any():
            return rows
        self.count(code, rows, mask)
        return rows.filter(~mask)

    def require_rows(self, left: int, read: int) -> None:
        """Refuse an upload that has no row left, or too many with one fault."""
        if not left:
            reasons = " ".join(map(_in_words, self.among(SET_ASIDE)))
            raise InputError(
                f"No row is a sale that can be used. {reasons}",
                "Check the file and the column mapping.",
            )
        for code, (share, remedy) in _TOO_MANY.items():
            if (count := self.counts.get(code)) and count.rows > max(10, share * read):
                raise InputError(
                    f"Too many of the {read:,} rows have one fault. {_in_words(count)}",
                    remedy,
                    row=count.examples[0],
                )

    def row_warnings(self, read: int) -> list[str]:
        """The faults, and whatever else took a tenth of the rows that were read."""
        return [
            _in_words(count)
            for count in self.all()
            if count.code in _SUSPECT or (count.code in SET_ASIDE and count.rows > 0.1 * read)
        ]

    def total_set_aside(self) -> Totals:
        return reduce(add, self.among(SET_ASIDE), Totals(rows=0, units=0, revenue=0))

    def all(self) -> list[RowCount]:
        return list(self.counts.values())

    def among(self, codes: dict[str, str]) -> list[RowCount]:
        return [self.counts[code] for code in codes if code in self.counts]
