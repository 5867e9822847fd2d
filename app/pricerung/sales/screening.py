"""Which records are sales, and at what price a unit.

A row of period totals that is set aside leaves a blank behind, with null units. That period is
unknown, and must not later be filled in as a zero.
"""

import numpy as np
import polars as pl

from pricerung.errors import InputError
from pricerung.sales.cells import levels, read_codes
from pricerung.sales.headers import plain
from pricerung.sales.history import KEYS
from pricerung.sales.options import Grain
from pricerung.sales.records import ONE_STORE, Records
from pricerung.sales.runs import Mask, begins, codes, extents
from pricerung.sales.tally import Tally

# A slipped decimal point is a factor of ten at least; a clearance seldom goes this far.
OUTLIER_RATIO = 8
NO_STORE = "(no store)"

units, price, revenue, cost = (pl.col(name) for name in ("units", "price", "revenue", "cost"))


def with_price(records: Records) -> pl.DataFrame:
    rows = _without_wider_revenue(records)
    if "price" not in rows:
        paid = pl.coalesce(name for name in ("gross_revenue", "revenue") if name in rows)
        rows = rows.with_columns(price=pl.when(units != 0).then((paid / units).round(6)))
    elif "revenue" in rows and rows["price"].has_nulls():
        rows = rows.with_columns(
            price.fill_null(pl.when(units != 0).then((revenue / units).round(6)))
        )
    if plain(records.roles.single["units"]) == "sales" and "units" not in records.roles.mapped:
        _refuse_money_as_units(rows, records.roles.single["units"])
    return rows.drop("gross_revenue", strict=False)


def _without_wider_revenue(records: Records) -> pl.DataFrame:
    """Beside a price, Revenue or Total may be the whole day's or order's, on each of its rows."""
    rows = records.frame
    if "price" not in rows or "revenue" not in rows or "revenue" in records.roles.mapped:
        return rows
    sample = rows.gather_every(rows.height // 5000 + 1).filter(units > 0, price > 0)
    if (sample.select((revenue / (price * units)).median()).item() or 0) < 1.5:
        return rows
    use = records.uses[records.roles.single.pop("revenue")]
    use.role, use.note = "ignored", "It is far more than the row's price times its units."
    return rows.drop("revenue")


def _refuse_money_as_units(rows: pl.DataFrame, header: str) -> None:
    def whole(amount: pl.Expr) -> float:
        return rows.select(((amount - amount.round()).abs() < 0.01).mean()).item() or 0

    if whole(units / price) > 0.95 and whole(units) < 0.8:
        raise InputError(
            f"Column {header!r} looks like revenue, and there is no units column.",
            f'Add the quantities sold, or map {{"units": "{header}"}} if it does hold them.',
            column=header,
        )


def with_keys(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """The rows that have a date, a store and a product."""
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
    rows = tally.set_aside("no-store", rows, pl.col("store").is_null())
    return _without_subtotals(rows, tally)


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


def screen_lines(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    rows = tally.set_aside("no-units", rows, units.is_null())
    rows = tally.set_aside("reversed", rows, _reversed(rows))
    rows = tally.set_aside("return", rows, (units < 0) | (price < 0))
    if "void" in rows:
        rows = tally.set_aside("void", rows, pl.col("void"))
    rows = tally.set_aside("zero-units", rows, units == 0)
    rows = tally.set_aside("no-price", rows, price.is_null())
    return tally.set_aside("free", rows, price == 0)


def _reversed(rows: pl.DataFrame) -> pl.Series:
    """Keying errors, such as 500 for 5, that were undone at once. An ordinary return was a sale."""
    found = pl.repeat(False, rows.height, eager=True)
    taken_back = rows["product"].filter(rows["units"] <= -10).unique()
    if taken_back.is_empty():
        return found
    match = [*KEYS, "units", "price"]
    lines = (
        rows.select(match).with_row_index().filter(pl.col("product").is_in(taken_back.implode()))
    )
    lines = lines.filter(units.abs() >= 10 * units.abs().median().over("product"))
    lines = lines.with_columns(units.abs(), price.abs(), back=units < 0)
    lines = lines.with_columns(nth=pl.int_range(pl.len()).over(*match, "back"))
    pairs = lines.filter(~pl.col("back")).join(lines.filter("back"), on=[*match, "nth"], how="semi")
    return found.scatter(pairs["index"], True)


def screen_periods(records: Records, first: Mask, tally: Tally) -> pl.DataFrame:
    rows = records.frame
    for role in ("price", "cost"):
        if role in rows and len(negative := rows.filter(pl.col(role) < 0, units >= 0)["row"]):
            header = records.roles.single.get(role) or records.roles.single["revenue"]
            row = negative.sort()[0]
            raise InputError(
                f"Row {row}, column {header!r}: the {role} is negative.",
                "Correct it. A return is written as a negative quantity.",
                row=row,
                column=header,
            )
    voided = pl.col("void") if "void" in rows else pl.lit(False)
    tally.count("no-units", rows, units.is_null())
    if not first.all():
        # A return or a void beside the period's sales is no second opinion on them.
        beside = pl.Series(~(first & np.roll(first, -1)))
        rows = tally.set_aside("return", rows.with_columns(t=beside), pl.col("t") & (units < 0))
        rows = tally.set_aside("void", rows, pl.col("t") & voided & (units >= 0)).drop("t")
        rows = _without_repeats(rows, tally)
    if rows["units"].has_nulls():
        rows = _blanked(rows, units.is_null())
    rows = blank_out("return", rows, units < 0, tally)
    rows = blank_out("void", rows, voided, tally)
    rows = blank_out("no-price", rows, price.is_null() & (units > 0), tally)
    rows = blank_out("free", rows, (price == 0) & (units > 0), tally)
    return rows.with_columns(price.replace(0, None)) if (rows["price"] == 0).any() else rows


def blank_out(
    code: str, rows: pl.DataFrame, where: pl.Expr | pl.Series, tally: Tally
) -> pl.DataFrame:
    mask = rows.select(units.is_not_null() & where).to_series().fill_null(False)
    if not mask.any():
        return rows
    tally.count(code, rows, mask)
    return _blanked(rows, pl.lit(mask))


def _blanked(rows: pl.DataFrame, where: pl.Expr) -> pl.DataFrame:
    amounts = [name for name in ("units", "price", "revenue") if name in rows]
    return rows.with_columns(pl.when(~where).then(name).alias(name) for name in amounts)


def _without_repeats(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """One row a date, store and product. Which of two different rows is right cannot be known."""
    rows = rows.filter(units.is_not_null() | _alone(rows))
    repeated = ~_alone(rows)
    repeats = rows.with_row_index("t").filter(repeated)
    copies = repeats.filter(~pl.struct(pl.exclude("row", "t")).is_first_distinct())["t"]
    rows = tally.set_aside(
        "duplicate", rows, pl.repeat(False, rows.height, eager=True).scatter(copies, True)
    )
    conflict = ~_alone(rows)
    first = pl.Series(_cell_begins(rows))
    return blank_out("conflict", rows, conflict, tally).filter(first)


def _cell_begins(rows: pl.DataFrame) -> Mask:
    return begins(*(codes(rows[key]) for key in KEYS))


def _alone(rows: pl.DataFrame) -> pl.Series:
    first = _cell_begins(rows)
    return pl.Series(first & np.roll(first, -1))


def outliers(rows: pl.DataFrame, history: pl.DataFrame, column: str) -> pl.Series:
    """Values far from their product's median: in the history, or else in these sorted rows."""
    value = pl.col(column)
    usual = value.filter(value > 0).quantile(0.5, "lower")
    suspects = rows.select("product", column).with_row_index()
    if column in history:
        earlier = history.group_by(pl.col("product").cast(pl.String)).agg(usual)
        known = pl.col("product").cast(pl.String).replace_strict(*earlier, default=None)
        usual = known.fill_null(usual.over("product"))
    else:
        starts, sizes = extents(begins(rows["product"].to_physical().to_numpy()))
        values = rows[column].to_numpy()
        low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        suspects = suspects.filter(np.repeat(high >= OUTLIER_RATIO * low, sizes))
        usual = usual.over("product")
    far = suspects.filter((value >= OUTLIER_RATIO * usual) | (OUTLIER_RATIO * value <= usual))
    return pl.repeat(False, rows.height, eager=True).scatter(far["index"], True)


def screen_costs(rows: pl.DataFrame, history: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    if _cost_is_for_the_row(rows, as_before="cost-per-unit" in tally.counts):
        tally.count("cost-per-unit", rows, cost.is_not_null())
        rows = rows.with_columns(cost=pl.when(units > 0).then((cost / units).round(6)))
    # Systems write 0 for a cost that nobody entered.
    odd = outliers(rows, history, "cost") | (rows["cost"] <= 0).fill_null(False)
    if not odd.any():
        return rows
    tally.count("cost-outlier", rows, odd & (units > 0))
    return rows.with_columns(rows["cost"].set(odd, None))


def _cost_is_for_the_row(rows: pl.DataFrame, as_before: bool) -> bool:
    """A unit cost is steadier than the units sold; a row's cost rises with them."""
    sample = rows.gather_every(rows.height // 20_000 + 1).filter(units > 0, cost > 0)

    def wobble(amount: pl.Expr) -> float:
        deviation = amount.log() - amount.log().mean().over("product")
        return sample.select(deviation.abs().mean()).item() or 0

    whole, divided = wobble(cost), wobble(cost / units)
    return whole > 0.5 * divided - 0.01 if as_before else divided < 0.5 * whole - 0.01


def screen_prices(
    rows: pl.DataFrame, history: pl.DataFrame, grain: Grain, tally: Tally
) -> pl.DataFrame:
    odd = outliers(rows, history, "price")
    if grain == "periods":
        return blank_out("price-outlier", rows, odd, tally)
    tally.count("line-price-outlier", rows, odd)
    return rows.with_columns(rows["price"].set(odd, None)) if odd.any() else rows
