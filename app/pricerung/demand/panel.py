"""A group's sales as arrays: a row a store and period, ordered by store and then by date."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from pricerung.arrays import Bools, Floats, Ints
from pricerung.demand.document import UNMARKED_DEAL
from pricerung.demand.timeline import Timeline
from pricerung.sales.history import Sales

MAX_LEVELS = 30
# What it takes to tell an unmarked deal from its price cut.
SHALLOWEST_DEAL, FEWEST_DEALS, FEWEST_REGULAR_CHANGES = 0.05, 10, 4


@dataclass(frozen=True)
class Series:
    """A factor: (rows,) if shop-wide, else (products, rows). NaN where it is not known."""

    values: Floats
    promotion: bool = False
    levels: list[str] | None = None  # a categorical's values are places in this list

    @property
    def per_product(self) -> bool:
        return self.values.ndim == 2

    @cached_property
    def filled(self) -> Floats:
        """Gaps take the mean; a promotion that is not known is off."""
        known = ~np.isnan(self.values)
        usual = 0 if self.promotion or self.levels else mean_of(self.values)[..., None]
        return np.where(known, self.values, -1 if self.levels else usual)

    @cached_property
    def is_continuous(self) -> bool:
        return not self.levels and bool(
            ((self.values > 0) & (self.values != 1)).any() or (self.values < 0).any()
        )


@dataclass(frozen=True)
class Panel:
    """Product arrays are (products, rows)."""

    timeline: Timeline
    products: list[str]
    categories: list[str | None]
    # Products that are here only because their prices move the others' sales.
    guests: Bools
    stores: list[str]
    ticks: Ints
    store_of: Ints
    units: Floats  # NaN where the product was not listed or was out of stock
    prices: Floats  # with no gaps: the nearest known price stands in
    deal_depth: Floats
    costs: Floats
    factors: dict[str, Series]

    @cached_property
    def periods(self) -> Ints:
        return np.unique(self.ticks)

    @cached_property
    def price_changes(self) -> Ints:
        """In how many periods each price changed."""
        changed = (np.diff(self.prices) != 0) & (np.diff(self.store_of) == 0)
        return np.array([len(np.unique(self.ticks[1:][own])) for own in changed])

    @cached_property
    def same_category(self) -> Bools:
        """(products, products)."""
        categories = np.array(self.categories, object)
        return categories[:, None] == categories

    @cached_property
    def promotions(self) -> list[str]:
        """The factors that mark one product's promotion."""
        return [
            name
            for name, series in self.factors.items()
            if series.promotion and series.per_product and name != UNMARKED_DEAL
        ]

    @cached_property
    def rivals(self) -> Floats:
        """The share of the category's other products that are on promotion."""
        on = np.zeros(self.units.shape)
        for name in self.promotions:
            on += (self.factors[name].filled > 0) / len(self.promotions)
        others = self.same_category & ~np.eye(len(on), dtype=bool)
        return others / others.sum(axis=1, keepdims=True).clip(min=1) @ on

    @cached_property
    def _starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.store_of, prepend=-1))

    def store_sums(self, values: Floats) -> Floats:
        """(…, rows) -> (…, stores)."""
        sums = np.zeros((*values.shape[:-1], len(self.stores)))
        sums[..., self.store_of[self._starts]] = np.add.reduceat(values, self._starts, axis=-1)
        return sums

    def store_means(self, values: Floats, weights: Floats | None = None) -> Floats:
        weights = np.ones(len(self.ticks)) if weights is None else weights
        return self.store_sums(values * weights) / self.store_sums(weights).clip(min=1e-300)

    def on_rows(self, by_store: Floats) -> Floats:
        return by_store if len(self.stores) == 1 else by_store[..., self.store_of]

    def within(self, values: Floats) -> Floats:
        """Deviations from each store's own mean, and 0 where a value is not known."""
        known = ~np.isnan(values)
        values = np.where(known, values, 0)
        return known * (values - self.on_rows(self.store_means(values, known * 1.0)))

    def between(self, start: int, end: int) -> Self:
        """The rows with start ≤ tick < end."""
        rows = np.flatnonzero((self.ticks >= start) & (self.ticks < end))
        last = self.timeline.when(self.ticks[rows].max())
        arrays = ("ticks", "store_of", "units", "prices", "deal_depth", "costs")
        return replace(
            self,
            timeline=self.timeline.model_copy(update={"last": last}),
            factors={
                n: replace(s, values=s.values.take(rows, -1)) for n, s in self.factors.items()
            },
            **{name: getattr(self, name).take(rows, -1) for name in arrays},
        )

    def earlier(self, values: Floats, lag: int) -> Floats:
        """The values `lag` periods before in the same store, and 0 where there is no such row."""
        first, span = self.ticks.min(), np.ptp(self.ticks) + 1
        before = self.timeline.shift(self.ticks, -lag) - first
        keys, wanted = self.store_of * span + self.ticks - first, self.store_of * span + before
        rows = np.searchsorted(keys, wanted)
        return values[..., rows] * ((keys[rows] == wanted) & (before >= 0))


def mean_of(values: Floats) -> Floats:
    """The mean of the known values along the last axis, and 0 if there are none."""
    return np.nansum(values, axis=-1) / (~np.isnan(values)).sum(axis=-1).clip(min=1)


def lay_out(sales: Sales, country: str | None) -> Panel:
    """The guests are the products of which the report has no evidence."""
    table, members = sales.table, {entry.product for entry in sales.report.evidence}
    categories = dict(sales.products.select("product", "category").iter_rows())
    products, product_of = codes(table["product"])
    stores, store_of = codes(table["store"])
    ticks = table["date"].to_physical().to_numpy().astype(np.int64)
    first, span = ticks.min(), np.ptp(ticks) + 1
    keys, row_of = np.unique(store_of * span + ticks - first, return_inverse=True)

    def grid(values: pl.Series | np.ndarray) -> Floats:
        cells = np.full((len(products), len(keys)), np.nan)
        cells[product_of, row_of] = values
        return cells

    factors = {}
    for factor in sales.factors:
        column, levels = table[factor.column], None
        if factor.kind == "categorical":
            levels = _commonest(column)
            places = {level: float(place) for place, level in enumerate(levels)}
            column = column.replace_strict(places, default=None, return_dtype=pl.Float64)
        values = grid(column.to_numpy())
        values = values if factor.per_product else np.fmax.reduce(values, axis=0)
        factors[factor.name] = Series(values, factor.promotion and not levels, levels)

    depths = np.nan_to_num(grid((table["regular_price"] / table["price"]).log().clip(0)))
    marked = grid(table["promo"].to_numpy()) > 0
    unmarked = (depths > SHALLOWEST_DEAL) & ~marked
    if unmarked.sum() >= FEWEST_DEALS and _regular_changes(table) >= FEWEST_REGULAR_CHANGES:
        factors.setdefault(UNMARKED_DEAL, Series(unmarked.astype(float), promotion=True))
    return Panel(
        timeline=timeline_of(sales, country),
        products=products,
        categories=[categories[name] or None for name in products],
        guests=np.array([name not in members for name in products]),
        stores=stores,
        ticks=keys % span + first,
        store_of=keys // span,
        units=grid(np.where(table["stockout"], np.nan, table["units"].to_numpy().clip(min=0))),
        prices=_without_gaps(grid(table["price"].to_numpy()), keys // span),
        deal_depth=depths * marked,
        costs=grid(table["cost"].to_numpy()),
        factors=factors,
    )


def _regular_changes(table: pl.DataFrame) -> int:
    """How often a product's regular price changed, a change in many stores counting once."""
    regular = pl.col("regular_price")
    same = pl.all_horizontal(pl.col("product", "store") == pl.col("product", "store").shift())
    changes = table.filter(same, (regular / regular.shift()).log().abs() > 0.02)
    return changes.n_unique(["product", "date"])


def timeline_of(sales: Sales, country: str | None) -> Timeline:
    report = sales.report
    return Timeline(
        period=sales.period, step=report.step, first=report.start, last=report.end, country=country
    )


def codes(column: pl.Series) -> tuple[list[str], Ints]:
    """The distinct names in order, and each row's place among them."""
    runs = column.rle().struct.unnest()
    names, places = np.unique(runs["value"].to_numpy(), return_inverse=True)
    return names.tolist(), np.repeat(places, runs["len"].to_numpy())


def _commonest(column: pl.Series) -> list[str]:
    counts = column.drop_nulls().rename("level").value_counts()
    common = counts.sort("count", "level", descending=True).head(MAX_LEVELS)["level"]
    return sorted(level for level in common if 0 < len(level) <= 1000) or ["none"]


def _without_gaps(prices: Floats, store_of: Ints) -> Floats:
    """The store's last known price, or else its next, or else the product's mean."""
    rows = np.arange(len(store_of))
    for values in prices:
        gaps = np.isnan(values)
        if gaps.any():
            last = np.maximum.accumulate(np.where(gaps, 0, rows))
            following = np.minimum.accumulate(np.where(gaps, rows[-1], rows)[::-1])[::-1]
            stand_in = np.full(len(rows), np.nanmean(values))
            for near in (following, last):
                usable = (store_of[near] == store_of) & ~gaps[near]
                stand_in[usable] = values[near[usable]]
            values[:] = stand_in
    return prices
