"""Each row's date, store and product: rows that lack one, subtotals, and other spellings."""

import polars as pl

from pricerung.sales import limits
from pricerung.sales.cells import levels, read_codes
from pricerung.sales.headers import listing
from pricerung.sales.records import ONE_STORE
from pricerung.sales.tally import Tally

NO_STORE = "(no store)"

units = pl.col("units")


def screen_keys(rows: pl.DataFrame, history: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """The rows that have a sound date, store and product, spelt as `history` spells them."""
    rows = _without_subtotals(_with_keys(rows, tally), tally)
    for key in ("store", "product", "category"):
        if key in rows:
            rows = _respelt(rows, key, history, tally)
    limits.check(len(levels(rows["store"])), limits.MAX_STORES, "stores", "Check the store column.")
    dates = rows["date"]
    if history.height and history["date"].dtype == dates.dtype:
        dates = pl.concat([history["date"], dates])
    return tally.set_aside("stray-date", rows, _stray(dates, rows.height).tail(rows.height))


def _with_keys(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    if "name" in rows and rows["product"].has_nulls():
        tally.count("named", rows, pl.col("product").is_null() & pl.col("name").is_not_null())
        code, name = pl.col("product").cast(pl.String), pl.col("name").cast(pl.String)
        only_code = pl.when(code.drop_nulls().n_unique() == 1).then(code.max()).over("name")
        named = pl.when(name.is_not_null()).then(pl.coalesce(only_code, name))
        rows = rows.with_columns(read_codes(rows.select(code.fill_null(named)).to_series()))
    rows = tally.set_aside("no-date", rows, pl.col("date").is_null())
    rows = tally.set_aside("no-product", rows, pl.col("product").is_null())
    if "store" not in rows or rows["store"].count() == 0:
        rows = rows.with_columns(store=pl.lit(ONE_STORE, pl.Enum([ONE_STORE])))
    elif rows["store"].null_count() > 0.02 * rows.height:
        # Web orders have no location. A few blanks are only gaps.
        tally.count("unnamed-store", rows, pl.col("store").is_null())
        rows = rows.with_columns(read_codes(rows["store"].cast(pl.String).fill_null(NO_STORE)))
    return tally.set_aside("no-store", rows, pl.col("store").is_null())


def _without_subtotals(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """A product or store named Total is a subtotal only if it holds half of all the units."""
    for key in ("product", "store"):
        names = levels(rows[key])
        names = names.filter(names.str.contains(r"(?i)\b(sub)?totals?\b|^all\b|^sum(me)?$|^gesamt"))
        if len(names):
            subtotal = pl.col(key).is_in(names.to_list())
            share = rows.select(units.filter(subtotal).sum() / units.sum()).item()
            if abs(share - 0.5) < 1e-4:
                rows = tally.set_aside("total", rows, subtotal)
    return rows


def _bare(names: pl.Expr) -> pl.Expr:
    tidy = names.str.normalize("NFKC").str.replace_all(r"\s+", " ")
    return tidy.str.to_lowercase().str.strip_chars_end(".")


def _respelt(rows: pl.DataFrame, key: str, history: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """North, NORTH and `North.` as the history spells it, or else as most rows do."""
    names = levels(rows[key])
    earlier = levels(history[key]) if key in history else names.clear()
    spellings = pl.concat([earlier, names]).unique(maintain_order=True).to_frame("name")
    twins = spellings.with_columns(bare=_bare(pl.col("name"))).filter(
        pl.col("bare").is_duplicated()
    )
    if twins.is_empty():
        return rows
    name = pl.col(key).cast(pl.String).alias("name")
    twin_rows = rows.select("date", "store", name).join(twins, on="name")
    if key == "product":
        # Codes may differ in case alone. Two that sell side by side are left apart.
        apart = twin_rows.filter(pl.col("name").n_unique().over("bare", "date", "store") > 1)
        if codes := apart["name"].unique().sort().to_list():
            tally.warnings.append(f"These were kept as different products: {listing(codes, 6)}.")
        twins = twins.join(apart, on="bare", how="anti")
    twins = twins.join(twin_rows.group_by("name").len(), on="name", how="left").fill_null(0)
    known = pl.col("name").is_in(earlier.implode())
    twins = twins.sort(known, "len", "name", descending=[True, True, False])
    twins = twins.with_columns(usual=pl.col("name").first().over("bare"))
    twins = twins.filter(~known, pl.col("name") != pl.col("usual"))
    tally.count("respelt", rows, name.is_in(twins["name"].implode()))
    respelt = read_codes(names.replace(twins["name"], twins["usual"]))
    return rows.with_columns(respelt.gather(rows[key].to_physical()).alias(key))


def _stray(dates: pl.Series, uploaded: int) -> pl.Series:
    """Rows far before or after all the rest, as from a mistyped year or month.

    A year off, a few rows are stray. Some weeks off, they must be far fewer than one date has,
    and a small part of the upload.
    """
    counts = dates.alias("date").value_counts().sort("date")
    gap, count = pl.col("date").to_physical().diff(), pl.col("count")

    def rows_of_era(apart: pl.Expr | int) -> pl.Expr:
        return count.sum().over((gap > apart).fill_null(False).cum_sum())

    year = 330 if dates.dtype == pl.Date else 1000
    few = rows_of_era(year) <= max(1, 0.01 * len(dates))
    few |= rows_of_era((4 * gap.median()).clip(14)) <= (count.median() / 4).clip(0, uploaded / 10)
    stray = counts.filter(few & (pl.len() > 8))["date"]
    return dates.is_in(stray.implode()) if len(stray) < counts.height else dates.is_null()
