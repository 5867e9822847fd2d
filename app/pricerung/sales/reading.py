"""Files and frames in, one checked `Sales` out."""

import hashlib
from collections.abc import Iterable
from typing import Any

import polars as pl

from pricerung.errors import InputError
from pricerung.sales import amounts, limits
from pricerung.sales.building import build
from pricerung.sales.files import open_sheet
from pricerung.sales.grain import drop_line_details, infer_grain
from pricerung.sales.headers import CODES
from pricerung.sales.history import Ledger, Sales
from pricerung.sales.keys import screen_keys
from pricerung.sales.layout import Layout
from pricerung.sales.merging import merge
from pricerung.sales.options import Columns, Grain, ReadOptions, SideTable
from pricerung.sales.records import LINE_MARKS, Records, read_records
from pricerung.sales.runs import in_order
from pricerung.sales.screening import screen_lines, screen_periods
from pricerung.sales.side import (
    DESCRIPTIONS,
    add_side,
    check_joins,
    refuse_other_costs,
    tidy_side,
    with_descriptions,
)
from pricerung.sales.tally import ADJUSTED, Tally, add, totals_of

# Options that speak of one upload alone. The rest are kept for the next.
_NOT_INHERITED = {"sheet": None, "restate": False, "add": False}


def read_sales(source: Any, *, side: Iterable[Any] = (), **options: Any) -> Sales:
    """Read a sales history, and report how it was read.

    `source` is a path, bytes, a Polars or pandas frame or a list of records. `side` holds further
    tables, each a source or a `SideTable`. The options are those of `ReadOptions`.
    """
    parsed = ReadOptions.parse(options)
    return build(_add_sides(_add_sales(Ledger(), source, parsed), side, parsed))


def extend_sales(sales: Sales, source: Any, *, side: Iterable[Any] = (), **options: Any) -> Sales:
    """A new version with further or restated sales; `sales` itself if they change nothing."""
    before = sales.ledger
    if before.records.is_empty():
        raise InputError("A selection of products cannot be extended.", "Extend the whole history.")
    given = ReadOptions.parse(options)
    inherited = {
        name: value for name, value in before.uploads.options if getattr(given, name) is None
    }
    parsed = given.model_copy(update=inherited)
    after = _add_sides(_add_sales(before, source, parsed), side, parsed)
    settings = [(o.period, o.currency_unit) for o in (before.uploads.options, parsed)]
    unchanged = after.records is before.records and after.sides is before.sides
    return sales if unchanged and settings[0] == settings[1] else build(after)


def _layout(source: Any, options: ReadOptions, tally: Tally, *mappings: Columns) -> Layout:
    given = (getattr(mapping, role) for mapping in mappings for role in CODES)
    codes = [header for header in given if isinstance(header, str)]
    return Layout(open_sheet(source, options, codes), tally)


def _add_sales(ledger: Ledger, source: Any, options: ReadOptions) -> Ledger:
    earlier, history = ledger.uploads, ledger.records
    tally, mappings = Tally(), (options.columns, earlier.options.columns)
    records = read_records(
        _layout(source, options, tally, *mappings).as_sales(*mappings), options, earlier
    )
    records.frame = amounts.with_price(records)
    # Empty rows and totals rows were read too, though they hold no sales.
    read = add(totals_of(records.frame), tally.total_set_aside())
    fingerprint = _fingerprint(records)
    rows, grain = _screen(records, ledger, options, tally, read.rows)

    sides = with_descriptions(ledger.sides, rows)
    rows = rows.drop("row", "void", *DESCRIPTIONS, strict=False)
    # Totals replace each other, so only till lines could be counted twice.
    retried = grain == "lines" and not options.restate and fingerprint in earlier.fingerprints
    merged = history if retried else merge(history, rows, grain, options, tally)
    kept = options.model_copy(update={"columns": Columns.over(*mappings), **_NOT_INHERITED})
    if merged.equals(history):
        return Ledger(earlier.model_copy(update={"options": kept}), history, sides)
    of_sides = [use for use in earlier.columns if use.table != "sales"]
    settled = {
        "options": kept,
        "grain": grain,
        "price_is_derived": earlier.price_is_derived or "price" not in records.roles,
        "date_order": records.date_order or earlier.date_order,
        "decimal": records.style.likely,
        "fingerprints": [*earlier.fingerprints, fingerprint],
        "columns": [*records.uses.values(), *of_sides],
        "read": add(earlier.read, read),
        "counts": Tally([*earlier.counts, *tally.counts.values()]).all(),
        "warnings": tally.warnings,
    }
    return Ledger(records.noted_in(earlier).model_copy(update=settled), merged, sides)


def _screen(
    records: Records, ledger: Ledger, options: ReadOptions, tally: Tally, read: int
) -> tuple[pl.DataFrame, Grain]:
    """The rows that are sales, in order. `read` is how many the upload had."""
    history, earlier = ledger.records, ledger.uploads
    if history.height and options.grain not in (None, earlier.grain):
        raise InputError(
            f"The history is of {earlier.grain}, and cannot take {options.grain}.",
            "Leave out the option `grain`, or start a new dataset.",
        )
    records.frame = screen_keys(records.frame, history, tally)
    tally.require_rows(records.frame.height, read)
    first = in_order(records.frame)
    grain = earlier.grain if history.height else options.grain or infer_grain(records, first)
    amounts.refuse_totals_as_prices(records, grain)
    if grain == "lines":
        drop_line_details(records, first)
        rows = screen_lines(records.frame, tally)
    else:
        records.frame = records.frame.drop(LINE_MARKS, strict=False)
        rows = screen_periods(records, first, options.grain is not None, tally)
    tally.require_rows(rows.height, read)
    rows = amounts.screen_prices(rows, history, grain, tally)
    tally.require_rows(rows["units"].count(), read)
    if "cost" in rows:
        divided_before = any(count.code == "cost-per-unit" for count in earlier.counts)
        rows = amounts.screen_costs(rows, history, tally, divided_before)
    return rows, grain


def _fingerprint(records: Records) -> str:
    """Tells a retry from new till lines that happen to be for the same goods.

    It is of the rows as read, since what screening makes of them depends on the history.
    """
    rows = records.frame.select(
        r for r in ("date", "store", "product", "units", "price") if r in records.frame
    )
    # Whole numbers add up alike in any order, and so on any number of threads.
    thousandths = (pl.col("units", "price") * 1000).cast(pl.Int64, strict=False)
    sums = rows.lazy().select(pl.len(), thousandths.sum()).collect(engine="streaming")
    parts = (sums, rows.gather_every(rows.height // 10_000 + 1), records.stamps)
    return hashlib.sha256(
        "".join(part.cast(pl.String).write_csv() for part in parts).encode()
    ).hexdigest()


def _add_sides(ledger: Ledger, side: Iterable[Any], options: ReadOptions) -> Ledger:
    for number, given in enumerate(side if isinstance(side, list | tuple) else [side], 1):
        table = given if isinstance(given, SideTable) else SideTable(given)
        try:
            ledger = _add_side(ledger, table, f"side {number}", options)
        except InputError as error:
            error.cause = f"Side table {number}: {error.cause}"
            raise
        limits.check(len(ledger.sides) - 1, limits.MAX_SIDE_TABLES, "side tables", "Join some.")
    return ledger


def _add_side(ledger: Ledger, table: SideTable, label: str, options: ReadOptions) -> Ledger:
    earlier = ledger.uploads
    mappings = Columns.parse(dict(table.columns or {})), earlier.options.columns
    tally, options = Tally(), options.model_copy(update={"sheet": None})
    records = read_records(
        _layout(table.source, options, tally, *mappings).as_side(*mappings), options, earlier
    )
    side = tidy_side(records, tally)
    check_joins(side, ledger.records)
    sides = add_side(ledger.sides, side)
    if sides is ledger.sides:
        return ledger
    refuse_other_costs(side, ledger.records)
    uses = [use for use in earlier.columns if use.table != label]
    uses += [use.model_copy(update={"table": label}) for use in records.uses.values()]
    # Its empty rows and totals rows are no part of the sales' totals.
    settled = {"columns": uses, "counts": Tally([*earlier.counts, *tally.among(ADJUSTED)]).all()}
    return Ledger(records.noted_in(earlier).model_copy(update=settled), ledger.records, sides)
