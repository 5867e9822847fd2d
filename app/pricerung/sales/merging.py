"""Adding an upload's records to those of the uploads before it."""

import polars as pl

from pricerung.errors import InputError
from pricerung.sales.cells import levels
from pricerung.sales.headers import listing
from pricerung.sales.history import KEYS
from pricerung.sales.options import Grain
from pricerung.sales.periods import Calendar, spacing
from pricerung.sales.records import ONE_STORE
from pricerung.sales.runs import in_order
from pricerung.sales.tally import Tally


def merge(
    old: pl.DataFrame, new: pl.DataFrame, grain: Grain, restate: bool, tally: Tally
) -> pl.DataFrame:
    if old.is_empty():
        return new
    _check_alike(old, new, grain)
    if missing := [name for name in old.columns if name not in new]:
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
    on = ["store", "date"] if restate or grain == "lines" else KEYS
    again = (
        old.select(on)
        .join(
            new.select(on).unique().with_columns(t=True), on=on, how="left", maintain_order="left"
        )["t"]
        .is_not_null()
    )
    if restate or grain == "periods":
        tally.count("replaced", old, again & pl.col("units").is_not_null())
        old = old.filter(~again)
    elif dates := old["date"].filter(again).n_unique():
        tally.warnings.append(
            f"The latest upload added lines to {dates} dates that already had some. If it repeats "
            "them, send it again with `restate`."
        )
    merged = pl.concat([old, new], how="diagonal")
    in_order(merged)
    return merged


def _check_alike(old: pl.DataFrame, new: pl.DataFrame, grain: Grain) -> None:
    remedy = "Send it in the same form as before, or as a new dataset."
    for name in new.columns:
        if name in old and name not in ("product", "store") and old[name].dtype != new[name].dtype:
            raise InputError(
                f"Column {name!r} holds another kind of value than before.", remedy, column=name
            )
    had_stores, has_stores = (levels(rows["store"]).to_list() != [ONE_STORE] for rows in (old, new))
    if had_stores != has_stores and not new.is_empty():
        raise InputError(
            f"Unlike the earlier ones, this upload names {'stores' if has_stores else 'no store'}.",
            'Map the store column, or give {"store": {"value": "its name"}}.',
            column="store",
        )
    if grain == "periods":
        calendar, dates = Calendar.of(old["date"], grain, None), new["date"].unique()
        off_weekday = (
            calendar.period == "week" and not (calendar.dates(calendar.index(dates)) == dates).any()
        )
        if (
            (len(dates) > 2 and spacing(dates) != calendar.period)
            or (len(dates) > 0 and off_weekday)
            or len(set(calendar.index(dates))) < len(dates)
        ):
            raise InputError(
                f"The dates do not fit the history, which has a row a {calendar.period}.",
                remedy,
                column="date",
            )
