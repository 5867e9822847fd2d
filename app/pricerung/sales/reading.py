"""From clean files and frames to one checked `Sales`."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from pricerung.errors import InputError
from pricerung.sales.files import read_table
from pricerung.sales.history import COLUMNS, KEYS, Ledger, Sales, Uploads
from pricerung.sales.options import Constant, ReadOptions
from pricerung.sales.report import Factor, QualityReport, Reconciliation, Totals


def read_sales(source: Any, *, side: Iterable[Any] = (), **options: Any) -> Sales:
    return _build(read_table(source), ReadOptions.parse(options))


def extend_sales(sales: Sales, source: Any, *, side: Iterable[Any] = (), **options: Any) -> Sales:
    rows = pl.concat([sales.ledger.records, read_table(source)], how="diagonal_relaxed")
    return _build(rows, sales.ledger.uploads.options)


def _build(rows: pl.DataFrame, options: ReadOptions) -> Sales:
    mapping = options.columns
    table = rows.drop(mapping.ignore)
    for role in ("date", "product", "store", "category", "units", "price", "cost"):
        given = getattr(mapping, role)
        if isinstance(given, Constant):
            table = table.with_columns(pl.lit(given.value).alias(role))
        elif given in table.columns:
            table = table.rename({given: role})
    for role in ("date", "product", "units", "price"):
        if role not in table.columns:
            raise InputError(f"There is no {role} column.", "Name it in `columns`.", column=role)
    if table["date"].dtype == pl.String:
        table = table.with_columns(pl.col("date").str.to_date())
    if "promo" in table.columns:
        table = table.rename({"promo": "promotion"})
    promos = [name for name in mapping.promo or ["promotion"] if name in table.columns]
    absent = {"store": "all", "category": None, "cost": None}
    table = table.with_columns(**{k: pl.lit(v) for k, v in absent.items() if k not in table})
    names = [name for name in table.columns if name not in [*COLUMNS, "category"]]
    numbers = [name for name in names if table[name].dtype != pl.String]
    series = ["product", "store"]
    plain = pl.col("promo") == 0
    regular = pl.when(plain).then("price").forward_fill().backward_fill().over(series)
    table = (
        table.with_columns(
            pl.col("product", "store", "category").cast(pl.String),
            pl.col("units", "price", "cost", *numbers).cast(pl.Float64),
            promo=pl.max_horizontal(0.0, *promos).cast(pl.Float64),
            stockout=False,
            recorded=True,
        )
        .unique(KEYS, keep="last")
        .sort(KEYS)
        .with_columns(regular_price=pl.coalesce(regular, "price"))
    )
    factors = [
        Factor(
            name=name,
            kind="categorical"
            if name not in numbers
            else "binary"
            if table[name].is_in([0.0, 1.0]).all()
            else "continuous",
            per_product=table.n_unique(["date", "store", name]) > table.n_unique(["date", "store"]),
            promotion=name in promos,
        )
        for name in names
    ]
    shelf = table.group_by(series, maintain_order=True).agg(
        current_price=pl.col("regular_price").last().round(2),
        cost=pl.col("cost").filter(plain).last(),
        lowest_seen=pl.col("regular_price").min(),
        highest_seen=pl.col("regular_price").max(),
        units=pl.col("units").sum(),
        listed=pl.lit(True),
    )
    products = table.select("product", "category", name=pl.lit(None, pl.String))
    products = products.unique("product", maintain_order=True)
    dates = table["date"].unique().sort()
    days = dates.to_physical().diff().drop_nulls().to_numpy().min(initial=31)
    period: Any = "day" if days < 7 else "week" if days < 28 else "month"
    period = "number" if dates.dtype.is_integer() else period
    revenue = (table["units"] * table["price"]).sum()
    totals = Totals(rows=table.height, units=table["units"].sum(), revenue=revenue)
    report = QualityReport(
        grain="periods",
        period=period,
        start=dates[0],
        end=dates[-1],
        periods=len(dates),
        rows=table.height,
        products=products.height,
        stores=sorted(table["store"].unique()),
        categories=products["category"].drop_nulls().n_unique(),
        has_costs=table["cost"].count() > 0,
        currency_unit=0.01,
        columns=[],
        factors=factors,
        totals=Reconciliation(
            read=totals, used=totals, set_aside=Totals(rows=0, units=0, revenue=0)
        ),
        set_aside=[],
        adjusted=[],
        evidence=[],
        warnings=[],
    )
    ledger = Ledger(Uploads(options=options), rows)
    table = table.select(*COLUMNS, *names)
    return Sales(table, factors, products, shelf, period, 0.01, report, ledger)
