"""Files and frames in, one checked `Sales` out."""

import hashlib
from collections.abc import Iterable
from typing import Any

import polars as pl

from pricerung.errors import InputError
from pricerung.sales import limits, screening
from pricerung.sales.building import build
from pricerung.sales.cells import levels
from pricerung.sales.files import open_sheet
from pricerung.sales.grain import drop_line_details, infer_grain
from pricerung.sales.headers import CODES
from pricerung.sales.history import Ledger, Sales
from pricerung.sales.layout import Layout
from pricerung.sales.merging import merge
from pricerung.sales.options import Columns, Grain, ReadOptions, SideTable
from pricerung.sales.periods import stray_dates
from pricerung.sales.records import Records, read_records
from pricerung.sales.runs import in_order
from pricerung.sales.side import DESCRIPTIONS, add_side, check_joins, tidy_side
from pricerung.sales.spellings import unify
from pricerung.sales.tally import ADJUSTED, SET_ASIDE, Tally, add, totals_of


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
    parsed = given.model_copy(update=inherited | {"sheet": given.sheet})
    after = _add_sides(_add_sales(before, source, parsed), side, parsed)
    settings = [(o.period, o.currency_unit) for o in (before.uploads.options, parsed)]
    unchanged = after.records is before.records and after.sides is before.sides
    return sales if unchanged and settings[0] == settings[1] else build(after)


def _layout(source: Any, sheet: str | None, tally: Tally, *mappings: Columns) -> Layout:
    given = (getattr(mapping, role) for mapping in mappings for role in CODES)
    codes = [header for header in given if isinstance(header, str)]
    return Layout(open_sheet(source, sheet, codes), tally)


def _add_sales(ledger: Ledger, source: Any, options: ReadOptions) -> Ledger:
    earlier, history = ledger.uploads, ledger.records
    tally, mappings = Tally.after(earlier.counts), (options.columns, earlier.options.columns)
    records = read_records(
        _layout(source, options.sheet, tally, *mappings).as_sales(*mappings), options, earlier
    )
    records.frame = screening.with_price(records)
    read = add(earlier.read, totals_of(records.frame))
    # Empty rows and totals rows were read too, though they hold no sales.
    read.rows += tally.total_set_aside().rows - Tally.after(earlier.counts).total_set_aside().rows
    fingerprint = _fingerprint(records)
    rows, grain = _screen(records, ledger, options, tally)

    sides = _with_descriptions(ledger.sides, rows)
    rows = rows.drop("row", "void", *DESCRIPTIONS, strict=False)
    # Totals replace each other, so only till lines could be counted twice.
    retried = grain == "lines" and not options.restate and fingerprint in earlier.fingerprints
    merged = history if retried else merge(history, rows, grain, options.restate, tally)
    kept = options.model_copy(update={"columns": Columns.over(*mappings), "restate": False})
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
        "read": read,
        "counts": list(tally.counts.values()),
        "warnings": tally.warnings,
    }
    return Ledger(records.noted_in(earlier).model_copy(update=settled), merged, sides)


def _with_descriptions(sides: list[pl.DataFrame], rows: pl.DataFrame) -> list[pl.DataFrame]:
    """The names and categories in the sales are kept as one more table of products."""
    if not (described := [name for name in DESCRIPTIONS if name in rows]):
        return sides
    latest = rows.group_by("product").agg(pl.col(described).drop_nulls().last())
    return add_side(sides, latest.cast(pl.String))


def _screen(
    records: Records, ledger: Ledger, options: ReadOptions, tally: Tally
) -> tuple[pl.DataFrame, Grain]:
    history = ledger.records
    rows = screening.with_keys(records.frame, tally)
    for key in ("store", "product", "category"):
        records.frame = rows = unify(rows, key, history, tally) if key in rows else rows
    limits.check(len(levels(rows["store"])), limits.MAX_STORES, "stores", "Check the store column.")
    if history.is_empty() or history["date"].dtype == rows["date"].dtype:
        dates = pl.concat([history["date"], rows["date"]]) if history.height else rows["date"]
        rows = tally.set_aside("stray-date", rows, stray_dates(dates).tail(rows.height))
    _require_rows(rows, tally)
    records.frame, first = rows, in_order(rows)
    if history.height and options.grain not in (None, ledger.uploads.grain):
        raise InputError(
            f"The history is of {ledger.uploads.grain}, and cannot take {options.grain}.",
            "Leave out the option `grain`, or start a new dataset.",
        )
    grain = ledger.uploads.grain if history.height else options.grain or infer_grain(records, first)
    if grain == "lines":
        drop_line_details(records, first)
        rows = screening.screen_lines(records.frame, tally)
    else:
        rows = screening.screen_periods(records, first, tally)
    _require_rows(rows, tally)
    rows = screening.screen_prices(rows, history, grain, tally)
    _require_rows(rows.select(pl.col("units").drop_nulls()), tally)
    return screening.screen_costs(rows, history, tally) if "cost" in rows else rows, grain


def _require_rows(rows: pl.DataFrame, tally: Tally) -> None:
    if rows.is_empty():
        reasons = " ".join(
            f"{count.reason[:-1]}: {count.rows:,}." for count in tally.among(SET_ASIDE)
        )
        raise InputError(
            f"No row is a sale that can be used. {reasons}",
            "Check the file and the column mapping.",
        )


def _fingerprint(records: Records) -> str:
    """Tells a retry from new till lines that happen to be for the same goods.

    It is of the rows as read, since what screening makes of them depends on the history.
    """
    rows = records.frame.select(
        r for r in ("date", "store", "product", "units", "price") if r in records.frame
    )
    sums = rows.select(
        pl.len(), (pl.col("units", "price") * 1000).cast(pl.Int64, strict=False).sum()
    )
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
    # A tally of its own, since its empty rows are no part of the sales' totals.
    own = Tally()
    records = read_records(
        _layout(table.source, None, own, *mappings).as_side(*mappings), options, earlier
    )
    tally = Tally.after(earlier.counts)
    tally.absorb(Tally.after(own.among(ADJUSTED)))
    side = tidy_side(records, tally)
    check_joins(side, ledger.records)
    sides = add_side(ledger.sides, side)
    if sides is ledger.sides:
        return ledger
    uses = [use for use in earlier.columns if use.table != label]
    uses += [use.model_copy(update={"table": label}) for use in records.uses.values()]
    settled = {"columns": uses, "counts": list(tally.counts.values())}
    return Ledger(records.noted_in(earlier).model_copy(update=settled), ledger.records, sides)
