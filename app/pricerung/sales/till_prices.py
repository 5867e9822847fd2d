"""The price on the shelf, from what each till line paid.

A line is cheaper because it is large, or because it had a coupon. Averaging the lines would show
sales rising as the price falls in a shop whose prices never moved.
"""

import numpy as np
import polars as pl

from pricerung.arrays import Bools, Floats, Ints
from pricerung.sales.runs import begins, codes, extents, following, previous

# A change of price is believed when coupons alone would fake it less often than this.
_CHANCE = 1e-3
# What a line at a bulk or coupon rate counts for. Not nothing: the shelf may yet move there.
_ASIDE_WEIGHT = 0.1
_DEEPEST_BULK_RATE = 0.65
_TIER = ["product", "paid"]


def shelf_prices(lines: pl.DataFrame, first: Bools, unit: float) -> tuple[Floats, Bools]:
    """The price of each cell of the sorted lines, and the lines that paid another.

    `first` marks the first line of each product, store and period.
    """
    product, units = codes(lines["product"]), lines["units"].to_numpy()
    paid = unrounded_by_weight(product, lines["price"].to_numpy(), units, unit)
    starts, sizes = extents(first)
    cell = np.repeat(np.arange(len(starts)), sizes)
    price = np.fmax.reduceat(paid, starts)
    mixed = price > np.fmin.reduceat(paid, starts)
    if not mixed.any():
        return price, np.zeros(len(paid), dtype=bool)
    priced = np.add.reduceat(~np.isnan(paid), starts, dtype=np.float64)
    support = priced.copy()
    ballots = pl.DataFrame({"product": product, "cell": cell, "paid": paid, "units": units})
    offers = _with_aside(_with_bulk(_offers(ballots, mixed[cell])))
    winners = _winners(offers)
    price[mixed], support[mixed] = winners["paid"], winners["lines"]
    needed = _needed(product[starts], priced - support, priced)
    cells = pl.DataFrame({"product": product[starts], "paid": price})
    asides = offers.filter("aside").select(*_TIER, "aside").unique()
    aside = cells.join(asides, on=_TIER, how="left", maintain_order="left")["aside"]
    support[aside.is_not_null().to_numpy()] *= _ASIDE_WEIGHT
    new_series = begins(product[starts], codes(lines["store"].gather(starts)))
    price = np.where(priced > 0, _steadied(price, support, needed, new_series), np.nan)
    return price, (paid != price[cell]) & ~np.isnan(paid)


def unrounded_by_weight(product: Ints, price: Floats, units: Floats, unit: float) -> Floats:
    """Weighed goods: 0.347 kg at 2.99 is rung up as 1.04, which would give 2.997 a kilo.

    Each such price becomes the product's commonest price that rounds to the same amount.
    """
    ticks = price / unit
    weighed = np.flatnonzero((units != np.round(units)) & ~np.isnan(price))
    if not (np.abs(ticks[weighed] - np.round(ticks[weighed])) > 1e-3).any():
        return price
    ticks, weight = ticks[weighed], units[weighed]
    rounded = np.round(ticks)
    seen, at = np.unique(product[weighed] * 2.0**32 + rounded, return_inverse=True)
    sold = np.bincount(at, weight)
    best, best_sold = rounded.copy(), sold[at]
    for step in (*range(-5, 0), *range(1, 6)):
        other = np.clip(at + step, 0, len(seen) - 1)
        candidate = rounded + seen[other] - seen[at]
        better = (np.abs(candidate - ticks) * weight <= 0.501) & (sold[other] > best_sold)
        best[better], best_sold[better] = candidate[better], sold[other][better]
    price = price.copy()
    price[weighed] = np.where(best > 0, np.round(best * unit, 6), price[weighed])
    return price


def _offers(lines: pl.DataFrame, mixed: Bools) -> pl.DataFrame:
    """A row for each price of a cell that has several, dearest first.

    `lines` and `size` are the count and mean quantity of its lines there. `overall` and `cells`
    count the lines and cells that have this price anywhere in the product's history.
    """
    lines = lines.with_columns(mixed=mixed, opens=begins(lines["cell"].to_numpy())).drop_nans(
        "paid"
    )
    offers = lines.filter("mixed").group_by("cell", *_TIER)
    alone = lines.filter(~pl.col("mixed")).group_by(_TIER)
    return (
        offers.agg(lines=pl.len(), size=pl.col("units").mean())
        .join(alone.agg(overall=pl.len(), cells=pl.col("opens").sum()), on=_TIER, how="left")
        .with_columns(
            pl.col("overall").fill_null(0) + pl.col("lines").sum().over(_TIER),
            pl.col("cells").fill_null(0) + pl.len().over(_TIER),
        )
        .sort("cell", "paid", descending=[False, True])
    )


def _often(found: str) -> pl.Expr:
    """Whether it holds in a quarter of the cells that have this price, and in two at least."""
    return pl.col(found).sum().over(_TIER) >= (0.25 * pl.col("cells")).clip(2)


def _with_bulk(offers: pl.DataFrame) -> pl.DataFrame:
    """`bulk` marks a price a little under a common one, and paid by clearly larger lines."""

    def dearer(name: str) -> pl.Expr:
        return pl.when(pl.col("cell") == pl.col("cell").shift()).then(pl.col(name).shift())

    near = pl.col("paid") >= _DEEPEST_BULK_RATE * dearer("paid")
    common = dearer("overall") >= 0.2 * pl.col("overall")
    larger = pl.when(near & common).then(pl.col("size") >= 1.5 * dearer("size"))
    mostly = pl.col("larger").mean().over(_TIER) >= 0.7
    return offers.with_columns(larger=larger).with_columns(bulk=_often("larger") & mostly)


def _with_aside(offers: pl.DataFrame) -> pl.DataFrame:
    """`aside` marks a price that is paid beside the shelf price and not in place of it.

    That is a bulk rate, or a price often found beside a commoner one that either outsells it
    there (a coupon) or is paid by lines of quite another size (another channel).
    """
    rank, beside = pl.col("rank"), pl.col("beside")
    offers = offers.with_columns(rank=pl.when("bulk").then(0).otherwise("overall"))
    offers = offers.with_columns(
        pl.col("lines", "size").get(rank.arg_max()).over("cell").name.prefix("rival_"),
        beside=rank < rank.max().over("cell"),
    )
    own, rivals = ((beside * pl.col(name)).sum().over(_TIER) for name in ("lines", "rival_lines"))
    size_gap = (pl.col("size") / pl.col("rival_size")).log().filter(beside).mean().over(_TIER)
    second = _often("beside") & ((own <= 1.2 * rivals) | (size_gap.abs() > 0.5))
    return offers.with_columns(aside=(pl.col("bulk") | second).fill_null(False))


def _winners(offers: pl.DataFrame) -> pl.DataFrame:
    """For each cell, the price that most lines paid; of two alike, the dearer."""
    votes = pl.col("lines") * pl.when("aside").then(_ASIDE_WEIGHT).otherwise(1)
    offers = offers.with_columns(votes=votes)
    best = pl.col("paid", "lines").get(pl.col("votes").arg_max())
    return offers.group_by("cell", maintain_order=True).agg(best)


def _needed(product: Ints, odd_lines: Floats, lines: Floats) -> Floats:
    """For each cell, how many lines in a row must agree before their price is believed."""
    dissent = np.bincount(product, odd_lines)
    chances = np.bincount(product, np.maximum(lines - 1, 0))
    # A slow seller shows little of its own, so it starts from the shop's share of odd prices.
    overall = dissent.sum() / max(chances.sum(), 1)
    share = np.clip((dissent + 10 * overall) / (chances + 10), 1e-9, 0.6)
    return np.round(np.log(_CHANCE) / np.log(share)).clip(1)[product]


def _steadied(price: Floats, support: Floats, needed: Floats, new_series: Bools) -> Floats:
    """Spells of a price that too few lines paid take the price that was believed before them."""
    starts, sizes = extents(begins(price) | new_series)
    level, first = price[starts], new_series[starts]
    lines = np.add.reduceat(support, starts)
    series = np.cumsum(first) - 1
    believed = lines >= needed[starts]
    # With no spell to believe, the price that most lines paid is the best there is.
    spells = pl.DataFrame({"series": series, "level": level, "lines": lines}).fill_nan(None)
    total = pl.col("lines").sum().over("series", "level")
    by_level = spells.with_columns(total=total).group_by("series", maintain_order=True)
    commonest = pl.col("level").filter(pl.col("total") == pl.col("total").max()).max()
    usual = by_level.agg(commonest)["level"].to_numpy()[series]
    believed |= level == usual
    before, after = previous(believed, first), following(believed, first)
    source = np.where(believed[before], before, after)
    keep = believed | (believed[after] & (level == level[after])) | ~believed[source]
    # Where the price is new nearly every period, a short spell is the rule and no sign of a coupon.
    sure = support >= 2
    pairs = sure[1:] & sure[:-1] & ~new_series[1:]
    of_series = np.repeat(series, sizes)[1:][pairs]
    moved = np.bincount(of_series, (price[1:] != price[:-1])[pairs], series[-1] + 1)
    restless = moved > 2 + 0.5 * np.bincount(of_series, minlength=series[-1] + 1)
    keep |= restless[series] & (lines > 0)
    return np.repeat(np.where(keep, level, level[source]), sizes)
