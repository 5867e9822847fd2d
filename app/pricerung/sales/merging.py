"""Adding an upload's records to those of the uploads before it."""

import polars as pl

from pricerung.errors import InputError
from pricerung.sales.cells import levels
from pricerung.sales.headers import listing
from pricerung.sales.history import KEYS
from pricerung.sales.options import Grain, ReadOptions
from pricerung.sales.periods import Calendar, spacing
from pricerung.sales.records import LINE_MARKS, ONE_STORE
from pricerung.sales.runs import in_order
from pricerung.sales.tally import Tally


def merge(
    old: pl.DataFrame, new: pl.DataFrame, grain: Grain, options: ReadOptions, tally: Tally
) -> pl.DataFrame:
    if old.is_empty():
        return new
    _check_alike(old, new, grain)
    if missing := [name for name in old.columns if name not in (*new.columns, *LINE_MARKS)]:
        tally.warnings.append(
            f"The latest upload lacks {listing(missing)}, which earlier ones had."
        )
    shared = {
        key: pl.Enum(pl.concat([levels(old[key]), levels(new[key])]).unique().sort())
        for key in ("product", "store")
    }
    old, new = (
        rows.with_columns(pl.col(key).cast(pl.String).cast(codes) for key, codes in shared.items())
        for rows in (old, new)
    )
    on = ["store", "date"] if options.restate or grain == "lines" else KEYS
    sent = new.select(on).unique().with_columns(sent=True)
    again = (
        old.select(on).join(sent, on=on, how="left", maintain_order="left")["sent"].is_not_null()
    )
    if options.restate or grain == "periods":
        tally.count("replaced", old, again & pl.col("units").is_not_null())
        old = old.filter(~again)
    elif dates := old["date"].filter(again).n_unique():
        if not options.add:
            _refuse_repeated_lines(old.filter(again), new)
        tally.warnings.append(f"The latest upload added lines to {dates} dates that had some.")
    merged = pl.concat([old, new], how="diagonal")
    in_order(merged)
    return merged


def _refuse_repeated_lines(old: pl.DataFrame, new: pl.DataFrame) -> None:
    """Exports that overlap would double their shared days. `old` has the lines of those days.

    Prices are not compared, since a day is often exported again to correct them.
    """
    new = new.join(old.select("store", "date").unique(), on=["store", "date"], how="semi")
    marks = [mark for mark in LINE_MARKS if _has_mark(old, mark) and _has_mark(new, mark)]
    line = [*KEYS, "units", *marks]
    stored, sent = pl.col("stored"), pl.col("sent")
    counts = old.group_by(line).len("stored")
    counts = counts.join(new.group_by(line).len("sent"), on=line, how="full", coalesce=True)
    shared = pl.min_horizontal(stored, sent).sum()
    if marks:
        repeats = shared >= 0.3 * pl.min_horizontal(stored.sum(), sent.sum())
    else:
        # Equal lines are common, so it takes the whole stored day, or whole products of it.
        repeats = (shared >= 0.9 * stored.sum()) | (
            sent.filter(sent == stored).sum() >= 0.9 * sent.sum()
        )
    counts = counts.with_columns(pl.col("stored", "sent").fill_null(0))
    days = counts.group_by("date").agg(shared=shared, repeats=repeats)
    repeated = days.filter("repeats")
    # One or two equal lines, or a few thin days among many, are chance.
    if repeated["shared"].sum() >= 3 and repeated.height >= days.height / 3:
        first, last = repeated["date"].min(), repeated["date"].max()
        raise InputError(
            f"{repeated['shared'].sum():,} of these lines equal lines that are already stored, "
            f"from {first!s} to {last!s}, so the two exports seem to overlap.",
            "If this one has the whole of its days, set the option `restate` to replace the "
            "stored lines of its dates and stores. If these are further sales, set `add`.",
        )


def _has_mark(rows: pl.DataFrame, mark: str) -> bool:
    """A date that is written with midnight has no time."""
    return mark in rows and not rows[mark].has_nulls() and (rows[mark] != 0).any()


def _check_alike(old: pl.DataFrame, new: pl.DataFrame, grain: Grain) -> None:
    remedy = "Send it in the same form as before, or as a new dataset."
    for name in new.columns:
        if name in old and name not in ("product", "store") and old[name].dtype != new[name].dtype:
            raise InputError(
                f"Column {name!r} holds another kind of value than before.", remedy, column=name
            )
    for key in ("product", "store"):
        _refuse_lost_zeros(levels(old[key]), levels(new[key]), key)
    had_stores, has_stores = (levels(rows["store"]).to_list() != [ONE_STORE] for rows in (old, new))
    if had_stores != has_stores and not new.is_empty():
        raise InputError(
            f"Unlike the earlier ones, this upload names {'stores' if has_stores else 'no store'}.",
            'Map the store column, or give {"store": {"value": "its name"}}.',
            column="store",
        )
    if grain == "periods" and not _same_spacing(old["date"].unique(), new["date"].unique()):
        raise InputError(
            f"The dates do not fit the history, which has a row a {spacing(old['date'])}.",
            remedy,
            column="date",
        )


def _refuse_lost_zeros(old: pl.Series, new: pl.Series, key: str) -> None:
    """A spreadsheet saves 0017 as 17, which would be new while 0017 seemed to stop selling."""
    padded = "^0[0-9]+$"
    if new.str.contains(padded).any():
        return
    codes = old.filter(old.str.contains(padded))
    unknown = new.filter(~new.is_in(old.implode()))
    if len(lost := codes.filter(codes.str.strip_chars_start("0").is_in(unknown.implode()))):
        raise InputError(
            f"This upload has the {key} {lost[0].lstrip('0')} where the history has {lost[0]}, "
            "so its codes seem to have lost their leading zeros.",
            "Export the file again with that column as text.",
            column=key,
        )


def _same_spacing(old: pl.Series, new: pl.Series) -> bool:
    """A week's total must not pass for a day's, nor a day's for a week's."""
    calendar, added = Calendar.of(old, "periods", None), new.filter(~new.is_in(old.implode()))
    if added.is_empty():
        return True
    index = calendar.index(added)
    if calendar.period == "week" and not (calendar.dates(index) == added).any():
        return False
    one_each = len(set(calendar.index(new))) == len(new)
    return one_each and (len(added) < 3 or spacing(added) == calendar.period)
