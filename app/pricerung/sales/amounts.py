"""The price and cost of one unit: derived from what the row holds, and checked for slips."""

import numpy as np
import polars as pl

from pricerung.errors import InputError
from pricerung.sales.headers import plain
from pricerung.sales.options import Grain
from pricerung.sales.records import Records
from pricerung.sales.runs import begins, extents
from pricerung.sales.screening import blank_out
from pricerung.sales.tally import Tally

# A slipped decimal point is a factor of ten at least; a clearance seldom goes this far.
OUTLIER_RATIO = 8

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
    ratio = sample.select((revenue / (price * units)).median()).item() or 1
    if 0 < ratio < 0.2:
        price_header, header = (records.roles.single[role] for role in ("price", "revenue"))
        raise InputError(
            f"Column {header!r} is about {ratio:.1%} of {price_header!r} times the units, so the "
            "two are not in the same unit of money.",
            "Ignore the one that is not in the unit of the shelf and the costs.",
            column=header,
        )
    if ratio < 1.5:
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


def refuse_totals_as_prices(records: Records, grain: Grain) -> None:
    rows, roles = records.frame, records.roles
    # Totals that take only a few values may keep step with the price by chance.
    telling = grain == "lines" or rows["units"].head(5000).n_unique() > 20
    if "price" in roles.single.keys() - roles.mapped and telling and _is_for_the_row(rows, "price"):
        header = roles.single["price"]
        raise InputError(
            f"Column {header!r} rises in step with the quantity, as revenue does.",
            f'Map it as {{"revenue": "{header}"}}, or as price if it is that of one unit.',
            column=header,
        )


def screen_prices(
    rows: pl.DataFrame, history: pl.DataFrame, grain: Grain, tally: Tally
) -> pl.DataFrame:
    odd = _outliers(rows, history, "price")
    if grain == "periods":
        return blank_out("price-outlier", rows, odd, tally)
    tally.count("line-price-outlier", rows, odd)
    return rows.with_columns(rows["price"].set(odd, None)) if odd.any() else rows


def screen_costs(
    rows: pl.DataFrame, history: pl.DataFrame, tally: Tally, divided_before: bool
) -> pl.DataFrame:
    for_the_row = _is_for_the_row(rows, "cost")
    if divided_before if for_the_row is None else for_the_row:
        tally.count("cost-per-unit", rows, cost.is_not_null())
        rows = rows.with_columns(cost=pl.when(units > 0).then((cost / units).round(6)))
    # Systems write 0 for a cost that nobody entered.
    odd = _outliers(rows, history, "cost") | (rows["cost"] <= 0).fill_null(False)
    if not odd.any():
        return rows
    tally.count("cost-outlier", rows, odd & (units > 0))
    return rows.with_columns(rows["cost"].set(odd, None))


def _is_for_the_row(rows: pl.DataFrame, column: str) -> bool | None:
    """Whether the amount follows the units from one sorted row to the next; None if few differ."""
    at = np.arange(1, rows.height, rows.height // 20_000 + 1)
    amounts = rows.select("product", "units", column)
    before, after = amounts[at - 1], amounts[at]
    steps = pl.DataFrame([(after[name] / before[name]).log() for name in ("units", column)])
    steps = steps.filter(
        before["product"] == after["product"], pl.all().is_finite(), units.abs() > 0.02
    )
    if steps.height < 3:
        return None
    follows = (steps[column] - steps["units"]).abs() < 0.4 * steps["units"].abs()
    return follows.sum() > 0.6 * steps.height


def _outliers(rows: pl.DataFrame, history: pl.DataFrame, column: str) -> pl.Series:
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
