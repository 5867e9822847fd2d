"""From the screened records of all uploads to the history.

The records are cut into blocks of whole products. What concerns the whole shop (thin stores,
opening days, the kind of each factor) is settled between passes over the blocks.
"""

import numpy as np
import polars as pl

from pricerung.errors import InputError, NotEnoughEvidence
from pricerung.sales import limits
from pricerung.sales.blocks import by_products, each, each_counted
from pricerung.sales.cells import levels
from pricerung.sales.currency import unit_of
from pricerung.sales.evidence import movement, product_evidence, product_warnings
from pricerung.sales.factors import Survey, survey, with_factors
from pricerung.sales.gaps import TO_WEEKS, Openings, fill_gaps, mark_stockouts
from pricerung.sales.history import COLUMNS, Ledger, Sales
from pricerung.sales.periods import Calendar, stride
from pricerung.sales.records import LINE_MARKS, RESERVED
from pricerung.sales.report import ColumnUse, ProductEvidence, QualityReport, Reconciliation
from pricerung.sales.runs import codes, series_begin
from pricerung.sales.shelf import shelf_of, with_regular_price, without_blanks
from pricerung.sales.side import aligned, describe_products, join_sides
from pricerung.sales.summing import pooled, store_pools, sum_to_periods
from pricerung.sales.tally import ADJUSTED, SET_ASIDE, Tally, add, revenue_of
from pricerung.sales.till_prices import unrounded_by_weight


def build(ledger: Ledger) -> Sales:
    return _Builder(ledger).build()


class _Builder:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.uploads = ledger, ledger.uploads
        records, options = ledger.records, ledger.uploads.options
        self.tally = Tally(self.uploads.counts, self.uploads.warnings)
        dates = records.select("date", "units").drop_nulls()["date"].unique().sort()
        if dates.is_empty():
            _require_periods(0)
        self.calendar = Calendar.of(dates, self.uploads.grain, options.period)
        self.partly_covered = self.calendar.partly_covered(dates)
        periods = np.unique(self.calendar.index(dates))
        self.origin, self.width = int(periods[0]), int(periods[-1] - periods[0]) + 1
        limits.check(
            self.width, limits.MAX_PERIODS, "periods from first to last", "Check the dates."
        )
        self.step = 1 if self.calendar.period == "day" else stride(periods)
        self.unit = options.currency_unit or _currency_unit(records)
        self.filled_rows: list[int] = []
        self.own_factors = [name for name in records.columns if name not in RESERVED]

    def build(self) -> Sales:
        tally, calendar = self.tally, self.calendar
        blocks = _some(each_counted(self._dated, by_products(self.ledger.records), tally))
        self.pools = store_pools(blocks, self.width)
        if self.pools:
            tally.warnings.append(
                f"{len(self.pools)} stores sell too seldom to model alone, and were pooled."
            )
        blocks = _some(each_counted(self._summed, blocks, tally))
        self.openings = Openings.of(blocks, self.width, calendar)
        header = next(use.column for use in self.uploads.columns if use.role == "date")
        weeks_end = "end" in header.lower().replace("calendar", "")
        self.sides = aligned(self.ledger.sides, blocks[0].schema, calendar, self.pools, weeks_end)
        blocks = _some(each_counted(self._filled, blocks, tally))
        self.surveys, columns = self._survey(blocks)
        tables, shelves, movements = zip(*each_counted(self._priced, blocks, tally), strict=True)

        table, shelf = pl.concat(tables), pl.concat(shelves)
        products = describe_products(
            shelf["product"].unique(maintain_order=True), self.ledger.sides
        )
        _require_costs_of_one_unit(shelf)
        evidence = product_evidence(shelf.hstack(pl.concat(movements)))
        evidence = evidence.join(products, on="product", maintain_order="left")
        report = self._report(table, shelf, evidence, columns)
        return Sales(table, products, shelf, report, self.ledger)

    def _dated(self, rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
        """With `t`, the period counted from 0."""
        t = self.calendar.index(rows["date"]) - self.origin
        rows = rows.with_columns(t=t.astype(np.int32))
        if rows["units"].has_nulls():
            # Rows with no quantity after the last sale are plans, and do not prolong the history.
            rows = rows.filter(pl.col("t").is_between(0, self.width - 1))
        if self.partly_covered:
            part = (pl.col("t") + self.origin).is_in(self.partly_covered)
            tally.count("part-period", rows, part & pl.col("units").is_not_null())
            rows = rows.filter(~part)
        return rows

    def _summed(self, rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
        rows = rows.drop(LINE_MARKS, strict=False)
        if self.pools:
            thin = pl.col("store").is_in(list(self.pools))
            rows = rows.filter(pl.col("units").is_not_null() | ~thin)
            tally.count("pooled", rows, thin)
            rows = rows.with_columns(pooled(rows["store"], self.pools))
        if rows.is_empty():
            return rows
        if self.uploads.grain == "periods" and self.uploads.price_is_derived:
            price, units = rows["price"].to_numpy(), rows["units"].to_numpy()
            price = unrounded_by_weight(codes(rows["product"]), price, units, self.unit)
            rows = rows.with_columns(price=pl.Series(price, nan_to_null=True))
        return sum_to_periods(rows, self.uploads.grain, self.unit, tally)

    def _filled(self, cells: pl.DataFrame, tally: Tally) -> pl.DataFrame:
        block = fill_gaps(cells, self.openings, self.calendar, tally, self._make_room)
        block = block.with_columns(self.calendar.dates(codes(block["t"]) + self.origin))
        return without_blanks(join_sides(block, self.sides), tally)

    def _make_room(self, rows: int) -> None:
        self.filled_rows.append(rows)
        limits.check(
            sum(self.filled_rows), limits.MAX_ROWS, "rows once zeros are filled in", TO_WEEKS
        )

    def _survey(self, blocks: list[pl.DataFrame]) -> tuple[list[Survey], list[ColumnUse]]:
        slots = self.openings.is_open.size
        surveys = each(
            lambda name: survey(blocks, name, self.uploads, name in self.own_factors, slots),
            (name for name in blocks[0].columns if name not in RESERVED),
        )
        uploads = self.uploads
        wanted = {
            *uploads.wanted_factors,
            *(uploads.factor_names[name] for name in uploads.promotions),
        }
        fixed = {found.factor.name for found in surveys if not found.changes} - wanted
        unused = {"role": "ignored", "note": "It never changes for a product in a store."}
        deal = {"role": "promo", "note": "The price is cut while it is on."}
        updates = {found.factor.name: deal for found in surveys if found.factor.promotion}
        updates |= dict.fromkeys(fixed, unused)
        columns = [
            use.model_copy(update=updates.get(use.column)) if use.role == "factor" else use
            for use in self.uploads.columns
        ]
        return [found for found in surveys if found.factor.name not in fixed], columns

    def _priced(self, block: pl.DataFrame, tally: Tally) -> tuple[pl.DataFrame, ...]:
        first = series_begin(block)
        block = with_factors(block, self.surveys, self.own_factors)
        block = block.with_columns(mark_stockouts(block, first, self.calendar, tally))
        block, sets_price = with_regular_price(block, first, self.calendar, tally)
        names = (
            levels(block[key]).gather(block[key].to_physical()).alias(key)
            for key in ("store", "product")
        )
        table = block.with_columns(names).select(
            *COLUMNS, *(found.factor.column for found in self.surveys)
        )
        return table, shelf_of(block, first, sets_price, self.unit), movement(block, first)

    def _report(
        self,
        table: pl.DataFrame,
        shelf: pl.DataFrame,
        evidence: pl.DataFrame,
        columns: list[ColumnUse],
    ) -> QualityReport:
        tally, read, dates = self.tally, self.uploads.read, table["date"].unique().sort()
        _require_periods(len(dates))
        set_aside = tally.total_set_aside()
        warnings = [*tally.warnings, *tally.row_warnings(read.rows), *product_warnings(evidence)]
        return QualityReport(
            grain=self.uploads.grain,
            period=self.calendar.period,
            step=self.step,
            start=dates[0],
            end=dates[-1],
            periods=len(dates),
            rows=table.height,
            products=evidence.height,
            stores=shelf["store"].unique().sort().to_list(),
            pooled_stores=list(self.pools),
            categories=evidence["category"].drop_nulls().n_unique(),
            has_costs=shelf["cost"].count() > 0,
            currency_unit=self.unit,
            columns=columns,
            factors=[found.factor for found in self.surveys],
            totals=Reconciliation(read=read, used=add(read, set_aside, -1), set_aside=set_aside),
            set_aside=tally.among(SET_ASIDE),
            adjusted=tally.among(ADJUSTED),
            evidence=[ProductEvidence(**row) for row in evidence.iter_rows(named=True)],
            warnings=list(dict.fromkeys(warnings)),
        )


def _some(blocks: list[pl.DataFrame]) -> list[pl.DataFrame]:
    blocks = [block for block in blocks if block.height]
    if not blocks:
        _require_periods(0)
    return blocks


def _require_periods(count: int) -> None:
    if count < limits.MIN_PERIODS:
        raise NotEnoughEvidence(
            f"There are too few periods: the sales cover {count}, "
            f"and it takes at least {limits.MIN_PERIODS}.",
            "Send a longer history; a year or more is best.",
        )


def _require_costs_of_one_unit(shelf: pl.DataFrame) -> None:
    """No shop sells most of its goods for under a third of their cost."""
    costed = shelf.drop_nulls("cost")
    dear = costed.filter(pl.col("cost") > 3 * pl.col("current_price"))
    if dear.height > costed.height / 2:
        product, cost, price = dear.select("product", "cost", "current_price").row(0)
        raise InputError(
            f"Most costs are several times their price: {product} costs {cost:g} and sells "
            f"for {price:g}. They may be of a case, or in another unit.",
            "Give the cost of one unit in the prices' currency, or ignore that column.",
            column="cost",
        )


def _currency_unit(records: pl.DataFrame) -> float:
    sample = records.gather_every(records.height // 5000 + 1).filter(
        pl.col("units") > 0, pl.col("price") > 0
    )
    return unit_of(
        sample["price"].to_numpy(), sample.select(revenue_of(sample)).to_series().to_numpy()
    )
