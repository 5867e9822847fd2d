"""Forecasts of the last fifth of public retail data, beside gradient boosting and log-log ridge.

python -m benchmarks.demand.retail FOLDER [SET...] [--methods pricerung ridge ...]

Every method gets the same table, and is told the prices and factors of the held-out periods.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl

import pricerung
from benchmarks.demand.shops import show

KEYS = ["date", "store", "product", "price", "units"]


def orange_juice(folder: Path, file: str = "all_stores.csv.gz") -> pl.DataFrame:
    table = pl.read_csv(folder / "orange_juice" / file, infer_schema_length=None)
    return table.rename({"week": "date", "unit_cost": "cost"})


def cafe(folder: Path) -> pl.DataFrame:
    date = pl.col("CALENDAR_DATE").str.to_date("%m/%d/%y").alias("date")
    sales = pl.read_csv(folder / "cafe/sales.csv").select(
        date, product="SELL_ID", price="PRICE", units="QUANTITY"
    )
    calendar = pl.read_csv(folder / "cafe/calendar.csv").select(
        date,
        holiday=(pl.col("HOLIDAY") != "NULL").cast(int),
        school_break="IS_SCHOOLBREAK",
        temperature="AVERAGE_TEMPERATURE",
        outdoor="IS_OUTDOOR",
    )
    return sales.unique(["date", "product"], keep="first").join(
        calendar.unique("date", keep="first"), on="date"
    )


def cheese(folder: Path) -> pl.DataFrame:
    return pl.read_csv(folder / "cheese/cheese.csv", infer_schema_length=None).select(
        date="obs",
        store="RETAILER",
        product=pl.lit("cheese"),
        price="PRICE",
        units="VOLUME",
        display="DISP",
    )


def complete_journey(folder: Path) -> pl.DataFrame:
    table = pl.read_csv(folder / "complete_journey/top10_daily.csv", try_parse_dates=True)
    return table.rename({"t": "date"}).drop("week")


def olist(folder: Path) -> pl.DataFrame:
    table = pl.read_csv(
        folder / "olist/retail_price.csv", try_parse_dates=True, infer_schema_length=None
    )
    return table.select(date="month_year", product="product_id", price="unit_price", units="qty")


def online_retail(folder: Path) -> pl.DataFrame:
    """The 40 products sold on the most days, by day, at the day's usual line price."""
    lines = pl.read_csv(
        folder / "online_retail/lines.csv.gz",
        try_parse_dates=True,
        schema_overrides={"InvoiceNo": pl.String, "StockCode": pl.String},
    ).filter(pl.col("Quantity") > 0, pl.col("UnitPrice") > 0)
    daily = lines.group_by(date=pl.col("InvoiceDate").dt.date(), product="StockCode").agg(
        price=pl.col("UnitPrice").mode().min(), units=pl.col("Quantity").sum()
    )
    best = daily["product"].value_counts().sort("count", "product").tail(40)
    return daily.join(best, on="product", how="semi")


SETS = {
    "orange-juice": orange_juice,
    "orange-juice-54": lambda folder: orange_juice(folder, "store54.csv"),
    "complete-journey": complete_journey,
    "cafe": cafe,
    "cheese": cheese,
    "olist": olist,
    "online-retail": online_retail,
}


def load(name: str, folder: Path) -> pl.DataFrame:
    table = SETS[name](folder)
    if "store" not in table:
        table = table.with_columns(store=pl.lit("all"))
    return table.cast({"store": pl.String, "product": pl.String}).sort("date", "store", "product")


def split(table: pl.DataFrame, share: float = 0.8) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The earlier periods, and the later ones of the series that those include."""
    dates = table["date"].unique().sort()
    earlier = pl.col("date") < dates[int(share * len(dates))]
    train = table.filter(earlier)
    return train, table.filter(~earlier).join(train, on=["store", "product"], how="semi")


def features(train: pl.DataFrame, rows: pl.DataFrame) -> np.ndarray:
    """Every product's log price in the row's store and period, the factors and the calendar."""
    usual = dict(train.group_by("product").agg(pl.col("price").log().mean()).sort("product").rows())
    wide = rows.pivot("product", index=["date", "store"], values="price")
    joined = rows.select("date", "store").join(
        wide, on=["date", "store"], how="left", maintain_order="left"
    )
    columns = [
        np.nan_to_num(np.log(joined[p].to_numpy()) - mean) if p in wide else np.zeros(len(rows))
        for p, mean in usual.items()
    ]
    columns += [rows[name].to_numpy() for name in train.columns if name not in [*KEYS, "cost"]]
    if rows["date"].dtype == pl.Date:
        angle = 2 * np.pi * rows["date"].dt.ordinal_day().to_numpy() / 365
        columns += [np.sin(angle), np.cos(angle)]
        columns += [rows["date"].dt.weekday().to_numpy() == day for day in range(1, 8)]
    return np.column_stack(columns).astype(float)


def ridge(train: pl.DataFrame, test: pl.DataFrame) -> np.ndarray:
    """A product at a time: ln(1 + units) with a level a store, smeared back to the mean."""
    from sklearn.linear_model import RidgeCV

    stores = train["store"].unique().sort().to_numpy()
    known, asked = (
        np.hstack([features(train, rows), rows["store"].to_numpy()[:, None] == stores])
        for rows in (train, test)
    )
    logs = np.log1p(train["units"].to_numpy())
    forecast = np.zeros(len(test))
    for product in test["product"].unique():
        past, ahead = ((rows["product"] == product).to_numpy() for rows in (train, test))
        if past.sum() < 3:
            forecast[ahead] = np.expm1(logs[past]).mean()
            continue
        fitted = RidgeCV(np.logspace(-2, 3, 11)).fit(known[past], logs[past])
        smear = np.exp(logs[past] - fitted.predict(known[past])).mean()
        forecast[ahead] = np.exp(fitted.predict(asked[ahead])) * smear - 1
    return forecast.clip(0)


def boosting(train: pl.DataFrame, test: pl.DataFrame) -> np.ndarray:
    """One Poisson model of all series, with product and store as categories."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    codes = [pl.col(k).cast(pl.Enum(train[k].unique().sort())).to_physical() for k in KEYS[1:3]]
    known, asked = (
        np.hstack([rows.select(*codes, "price").to_numpy(), features(train, rows)])
        for rows in (train, test)
    )
    trees = HistGradientBoostingRegressor(
        loss="poisson", max_iter=200, categorical_features=[0, 1], random_state=0
    )
    return trees.fit(known, train["units"].to_numpy()).predict(asked)


def ours(train: pl.DataFrame, test: pl.DataFrame) -> np.ndarray:
    records = test.drop("units", "cost", strict=False).to_dicts()
    return np.array([row.units for row in pricerung.fit(train).forecast(records).records])


METHODS = {"pricerung": ours, "boosting": boosting, "ridge": ridge}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=list(SETS), help=", ".join(SETS))
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    asked = parser.parse_args()
    rows = []
    for name in asked.sets:
        train, test = split(load(name, asked.folder))
        sold = test["units"].to_numpy()
        for method in asked.methods:
            start = time.process_time()
            errors = METHODS[method](train, test) - sold
            wape, bias = np.abs(errors).sum() / sold.sum(), errors.sum() / sold.sum()
            rows.append((name, method, wape, bias, time.process_time() - start))
    show(pl.DataFrame(rows, ["set", "method", "WAPE", "bias", "CPU s"], orient="row"))


if __name__ == "__main__":
    main()
