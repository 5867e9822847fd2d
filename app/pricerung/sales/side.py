"""Side tables: factors by date, products with category and cost, promotion calendars."""

import polars as pl

from pricerung.errors import InputError
from pricerung.sales.history import KEYS
from pricerung.sales.periods import Calendar
from pricerung.sales.records import Records
from pricerung.sales.summing import typical
from pricerung.sales.tally import Tally

DESCRIPTIONS = ("category", "name")
_OF_SALES = ("units", "price", "revenue", "gross_revenue", "void", "receipt")


def keys_of(side: pl.DataFrame) -> list[str]:
    return [key for key in KEYS if key in side]


def tidy_side(records: Records, tally: Tally) -> pl.DataFrame:
    """One row a key. A value on which repeated rows disagree is left blank."""
    keys = keys_of(records.frame)
    for use in records.uses.values():
        if use.role in _OF_SALES:
            use.role, use.note = "ignored", "Only the sales table gives this."
    for name, header in list(records.factors.items()):
        if "date" not in keys and header not in records.roles.many["factors"]:
            records.ignore(name, "With no date it cannot explain changes in sales.")
    side = records.frame.drop(_OF_SALES, strict=False).with_columns(pl.col(pl.Enum).cast(pl.String))
    side = tally.set_aside("side-no-key", side, pl.any_horizontal(pl.col(keys).is_null()))
    if "cost" in side:
        side = side.with_columns(pl.col("cost").replace(0, None))
    values = [pl.col(name).drop_nulls() for name in side.columns if name not in (*keys, "row")]
    if not values or side.n_unique(keys) == side.height:
        return side.drop("row").unique(keys, maintain_order=True)
    tally.count(
        "side-conflict",
        side,
        pl.any_horizontal(value.n_unique().over(keys) > 1 for value in values),
    )
    agreed = (pl.when(value.n_unique() == 1).then(value.first()) for value in values)
    return side.group_by(keys, maintain_order=True).agg(agreed)


def check_joins(side: pl.DataFrame, sales: pl.DataFrame) -> None:
    for key in keys_of(side):
        if key == "date" and side[key].dtype != sales[key].dtype:
            raise InputError(
                "One of it and the sales has dates, and the other period numbers.",
                "Map a column of the same kind as date in both.",
            )
        known = sales[key].unique().cast(side[key].dtype)
        if not (
            side[key] <= known.max() if key == "date" else side[key].is_in(known.implode())
        ).any():
            raise InputError(
                f"None of its {key}s is in the sales: it has {side[key].min()!s}, "
                f"and they have {known.min()!s}.",
                f"Map the column that holds the same values as {key}.",
            )


def refuse_other_costs(side: pl.DataFrame, sales: pl.DataFrame) -> None:
    """Either may be out of date, and a price moves with its cost."""
    if not all(name in rows for name in ("product", "cost") for rows in (side, sales)):
        return
    keys = [key for key in keys_of(side) if key != "date"]

    def latest(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.select(*keys_of(rows), "cost").drop_nulls("cost")
        if "date" in rows:
            rows = rows.filter(pl.col("date") <= sales["date"].max()).sort(keys_of(rows)[::-1])
        costs = rows.group_by(keys).agg(pl.col("cost").last())
        return costs.with_columns(pl.col(keys).cast(pl.String))

    both = latest(side).join(latest(sales), on=keys, suffix="_sold").sort(keys)
    if differing := both.filter((pl.col("cost") / pl.col("cost_sold") - 1).abs() > 0.01).to_dicts():
        first = differing[0]
        raise InputError(
            f"It gives {first['product']} a cost of {first['cost']:g}, and the sales give "
            f"{first['cost_sold']:g} (costs that differ: {len(differing):,}).",
            "Ignore the cost column of one of them. To price at new costs, give `costs` when "
            "optimizing.",
            column="cost",
        )


def add_side(sides: list[pl.DataFrame], new: pl.DataFrame) -> list[pl.DataFrame]:
    """A table with the columns of an earlier one adds to it, and restates the keys it repeats."""
    keys = keys_of(new)
    alike = [side for side in sides if side.schema == new.schema]
    merged = pl.concat([*alike, new]).unique(keys, keep="last").sort(keys)
    if alike and merged.equals(alike[0]):
        return sides
    return [*(side for side in sides if side.schema != new.schema), merged]


def with_descriptions(sides: list[pl.DataFrame], rows: pl.DataFrame) -> list[pl.DataFrame]:
    """The names and categories in the sales are kept as one more table of products."""
    if not (described := [name for name in DESCRIPTIONS if name in rows]):
        return sides
    latest = rows.group_by("product").agg(pl.col(described).drop_nulls().last())
    return add_side(sides, latest.cast(pl.String))


def describe_products(products: pl.Series, sides: list[pl.DataFrame]) -> pl.DataFrame:
    """Product, category and name. The latest table that gives one wins."""
    described = products.to_frame("product")
    for name in DESCRIPTIONS:
        given = [
            side.select("product", name).drop_nulls()
            for side in sides
            if "product" in side and name in side
        ]
        latest = pl.concat([pl.DataFrame(schema={"product": pl.String, name: pl.String}), *given])
        described = described.join(
            latest.unique("product", keep="last"), on="product", how="left", maintain_order="left"
        )
    return described


def aligned(
    sides: list[pl.DataFrame],
    schema: pl.Schema,
    calendar: Calendar,
    pools: dict[str, str],
    weeks_end: bool,
) -> list[pl.DataFrame]:
    """The side tables on the history's periods, stores and codes, the latest first."""
    ready = []
    for side in reversed(sides):
        keys = keys_of(side)
        if names := [name for name in side.columns if name not in (*keys, *DESCRIPTIONS)]:
            if "date" in keys:
                side = side.with_columns(calendar.containing(side["date"], weeks_end))
            if "store" in keys:
                side = side.with_columns(pl.col("store").replace(pools))
            codes = (pl.col(key).cast(schema[key], strict=False) for key in keys if key != "date")
            side = side.with_columns(codes).drop_nulls(keys)
            ready.append(side.group_by(keys).agg(typical(side, name) for name in names))
    return ready


def join_sides(block: pl.DataFrame, sides: list[pl.DataFrame]) -> pl.DataFrame:
    """The sales' own values come first, then those of each side table in turn."""
    for side in sides:
        keys = keys_of(side)
        if "product" in keys:
            side = side.filter(pl.col("product").is_in(block["product"].unique().implode()))
        joined = block.select(keys).join(side, on=keys, how="left", maintain_order="left")
        if "cost" in side and "date" in keys:
            joined = joined.with_columns(_cost_in_force(block.select(keys), side))
        block = block.with_columns(_filled(block, column) for column in joined.drop(keys))
    return block


def _cost_in_force(keys: pl.DataFrame, side: pl.DataFrame) -> pl.Series:
    """A dated cost holds until the next."""
    costs = side.select(*keys.columns, "cost").drop_nulls().sort("date")
    by = [key for key in keys.columns if key != "date"] or None
    found = (
        keys.with_row_index()
        .sort("date")
        .join_asof(costs, on="date", by=by, check_sortedness=False)
    )
    return found.sort("index")["cost"]


def _filled(table: pl.DataFrame, joined: pl.Series) -> pl.Series:
    name = joined.name
    if name not in table:
        return joined
    own = table[name]
    if name == "stockout":
        return own | joined.fill_null(False)
    if own.dtype != joined.dtype:
        raise InputError(
            f"Column {name!r} holds numbers in one table and words in another.",
            "Rename or ignore one of them.",
            column=name,
        )
    return own.fill_null(joined)
