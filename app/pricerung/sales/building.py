"""From the screened records of all uploads to the history."""

import numpy as np
import polars as pl

from pricerung.errors import NotEnoughEvidence
from pricerung.sales import limits
from pricerung.sales.cells import levels
from pricerung.sales.factors import is_attribute, promotion_level, settle_factors
from pricerung.sales.gaps import fill_gaps, mark_stockouts
from pricerung.sales.history import COLUMNS, Ledger, Sales
from pricerung.sales.periods import Calendar
from pricerung.sales.records import RESERVED
from pricerung.sales.regular_price import on_promotion, regular_prices, regular_rows
from pricerung.sales.report import ColumnUse, Factor
from pricerung.sales.runs import Mask, begins, carried, codes, extents, following, nearest
from pricerung.sales.shelf_price import unrounded_by_weight
from pricerung.sales.side import describe_products, join_sides
from pricerung.sales.summary import Findings, quality_report
from pricerung.sales.summing import pool_name, pooled, sum_to_periods, thin_stores
from pricerung.sales.tally import Tally


def build(ledger: Ledger) -> Sales:
    uploads, options = ledger.uploads, ledger.uploads.options
    tally = Tally({count.code: count for count in uploads.counts}, list(uploads.warnings))
    calendar = Calendar.of(ledger.records["date"], uploads.grain, options.period)
    unit = options.currency_unit or currency_unit(ledger.records)
    cells, pools = _cells(ledger, calendar, unit, tally)
    origin = int(cells["t"].to_numpy().min())
    own = [name for name in cells.columns if name not in RESERVED]

    table, listed = fill_gaps(cells.with_columns(pl.col("t") - origin), calendar, tally)
    del cells
    table = table.with_columns(calendar.dates(table["t"].to_numpy() + origin))
    table = join_sides(table, ledger.sides, calendar, pools, tally)
    table, listed = _known(table, listed, tally)
    first = _series_begin(table)
    table, factors, columns = _with_factors(table, own, first, ledger)
    table = table.with_columns(mark_stockouts(table, first, calendar, tally))
    table, sets_price = _with_regular_price(table, first, calendar, tally)
    shelf = _shelf(table, first, sets_price, unit).with_columns(listed=listed)
    products = describe_products(shelf["product"].unique(maintain_order=True), ledger.sides)

    findings = Findings(uploads, calendar.period, unit, columns, factors, list(pools), tally)
    report = quality_report(table, first, shelf, products, findings)
    _require_periods(report.periods)
    table = table.select(*COLUMNS, *(factor.name for factor in factors))
    table = table.with_columns(_as_text(table[key]) for key in ("store", "product"))
    return Sales(table, factors, products, shelf, calendar.period, unit, report, ledger)


def _as_text(column: pl.Series) -> pl.Series:
    return levels(column).gather(column.to_physical()).alias(column.name)


def _require_periods(count: int) -> None:
    if count < limits.MIN_PERIODS:
        raise NotEnoughEvidence(
            f"There are too few periods: the sales cover {count}, "
            f"and it takes at least {limits.MIN_PERIODS}.",
            "Send a longer history; a year or more is best.",
        )


def currency_unit(records: pl.DataFrame) -> float:
    """1 where sums are whole and large, as in yen; 0.001 where prices need it; else 0.01."""
    sample = records.gather_every(records.height // 5000 + 1).filter(pl.col("units") > 0)
    price, revenue = sample["price"].drop_nulls().to_numpy(), sample["revenue"].to_numpy()

    def share(amounts: np.ndarray, step: float) -> float:
        return float((np.abs(amounts / step - np.round(amounts / step)) < 1e-3).mean())

    if not len(price):
        return 0.01
    if max(share(price, 1), share(revenue, 1)) > 0.98 and np.median(price) >= 50:
        return 1.0
    if np.median(price) < 0.05:
        return 0.0001
    return 0.001 if share(price, 0.001) > 0.98 and share(price, 0.01) < 0.5 else 0.01


def _cells(
    ledger: Ledger, calendar: Calendar, unit: float, tally: Tally
) -> tuple[pl.DataFrame, dict[str, str]]:
    """One row a product, store and period `t`; and the pool of each thin store."""
    rows, grain = ledger.records, ledger.uploads.grain
    rows = rows.with_columns(t=calendar.index(rows["date"]))
    if part := calendar.partly_covered(rows["date"]):
        rows = tally.set_aside(
            "part-period", rows, pl.col("t").is_in(part) & pl.col("units").is_not_null()
        )
        rows = rows.filter(~pl.col("t").is_in(part))
    if not (rows["units"] > 0).any():
        _require_periods(0)
    span = int(np.ptp(rows["t"].to_numpy()))
    limits.check(span, limits.MAX_PERIODS, "periods from first to last", "Check the date column.")
    thin = thin_stores(rows)
    pools = dict.fromkeys(thin, pool_name(rows, thin)) if thin else {}
    if thin:
        tally.count("pooled", rows, pl.col("store").is_in(thin))
        rows = rows.filter(pl.col("units").is_not_null() | ~pl.col("store").is_in(thin))
        rows = rows.with_columns(pooled(rows["store"], thin, pools[thin[0]]))
    if grain == "periods" and ledger.uploads.price_is_derived:
        prices = unrounded_by_weight(
            codes(rows["product"]), rows["price"].to_numpy(), rows["units"].to_numpy(), unit
        )
        rows = rows.with_columns(price=pl.Series(prices, nan_to_null=True))
    cells = sum_to_periods(rows, grain, unit, tally)
    marked = pl.col("stockout").fill_null(False) if "stockout" in cells else pl.lit(False)
    return cells.with_columns(stockout=marked), pools


def _series_begin(table: pl.DataFrame) -> Mask:
    return begins(*(table[key].to_physical().to_numpy() for key in ("product", "store")))


def _known(table: pl.DataFrame, listed: Mask, tally: Tally) -> tuple[pl.DataFrame, Mask]:
    """Without the blanks, and with a price on every row."""
    if not (table["units"].has_nulls() or table["price"].has_nulls()):
        return table, listed
    first = _series_begin(table)
    price = pl.Series("price", carried(table["price"].to_numpy(), first), nan_to_null=True)
    if price.has_nulls():
        elsewhere = pl.col("price").median().over("product")
        price = table.select(pl.lit(price).fill_null(elsewhere)).to_series()
    keep = table["units"].is_not_null() & price.is_not_null()
    tally.count("carried-price", table, keep & table["price"].is_null() & table["recorded"])
    tally.count(
        "no-price", table, price.is_null() & table["units"].is_not_null() & table["recorded"]
    )
    remains = np.logical_or.reduceat(keep.to_numpy(), np.flatnonzero(first))
    return table.with_columns(price).filter(keep), listed[remains]


def _with_factors(
    table: pl.DataFrame, own: list[str], first: Mask, ledger: Ledger
) -> tuple[pl.DataFrame, list[Factor], list[ColumnUse]]:
    uploads = ledger.uploads
    wanted = {*uploads.promotions, *uploads.options.columns.factors}
    names = [name for name in table.columns if name not in RESERVED]
    fixed = [name for name in names if name not in wanted and is_attribute(table[name], first)]
    names = [name for name in names if name not in fixed]
    table, factors = settle_factors(table, names, own, uploads.promotions, first)
    unused = {"role": "ignored", "note": "It never changes for a product in a store."}
    columns = [
        use.model_copy(update=unused) if use.column in fixed and use.role == "factor" else use
        for use in uploads.columns
    ]
    promotions = [factor.name for factor in factors if factor.promotion]
    return table.with_columns(promotion_level(table, promotions)), factors, columns


def _with_regular_price(
    table: pl.DataFrame, first: Mask, calendar: Calendar, tally: Tally
) -> tuple[pl.DataFrame, Mask]:
    """The table with regular price and cost on every row, and the rows that were no deal."""
    price, recorded = table["price"].to_numpy(), table["recorded"].to_numpy()
    marked = on_promotion(table["promo"].to_numpy(), first)
    if not recorded.all():
        # A deal covers added zeros only if it is seen again after them.
        after = following(recorded, first)
        seen_again = recorded[after] & (price[after] == price)
        marked = marked | (~recorded & ~seen_again)
    sets_price = regular_rows(price, marked, table["t"].to_numpy(), first, calendar)
    tally.count("unmarked-deal", table, pl.Series(~sets_price & ~marked & recorded))
    regular, sets_price = regular_prices(price, sets_price, first)
    if "regular_price" in table:
        given = table["regular_price"].to_numpy()
        regular = np.where(given > 0, np.maximum(given, price), regular)
        sets_price = np.where(given > 0, given <= price, sets_price)
    if not recorded.all():
        price = np.where(recorded | seen_again | (table["promo"].to_numpy() > 0), price, regular)
    cost = (
        carried(table["cost"].to_numpy(), first) if "cost" in table else np.full(len(price), np.nan)
    )
    columns = {"price": price, "regular_price": regular, "cost": cost}
    return table.with_columns(
        pl.Series(name, values, nan_to_null=True) for name, values in columns.items()
    ), sets_price


def _shelf(table: pl.DataFrame, first: Mask, sets_price: Mask, unit: float) -> pl.DataFrame:
    starts, sizes = extents(first)
    last = starts + sizes - 1
    regular = table["regular_price"].to_numpy()
    # A deal is often funded by the supplier, so its cost is no guide to the regular margin.
    costed = nearest(sets_price & table["recorded"].to_numpy(), first)[last]

    def rounded(prices: np.ndarray) -> np.ndarray:
        return np.round(np.maximum(np.round(prices / unit), 1) * unit, 6)

    return pl.DataFrame(
        {
            "product": table["product"].gather(starts).cast(pl.String),
            "store": table["store"].gather(starts).cast(pl.String),
            "current_price": rounded(regular[last]),
            "cost": table["cost"].gather(costed),
            "lowest_seen": rounded(np.minimum.reduceat(regular, starts)),
            "highest_seen": rounded(np.maximum.reduceat(regular, starts)),
            "units": np.add.reduceat(table["units"].to_numpy(), starts),
        }
    )
