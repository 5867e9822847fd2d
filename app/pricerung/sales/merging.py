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
    sent = new.select(on).unique().with_columns(sent=True)
    again = (
        old.select(on).join(sent, on=on, how="left", maintain_order="left")["sent"].is_not_null()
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
    if grain == "periods" and not _same_spacing(old["date"].unique(), new["date"].unique()):
        raise InputError(
            f"The dates do not fit the history, which has a row a {spacing(old['date'])}.",
            remedy,
            column="date",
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
