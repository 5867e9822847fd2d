"""One store or product under several spellings, such as North, NORTH and `North.`."""

import polars as pl

from pricerung.sales.cells import levels, read_codes
from pricerung.sales.headers import listing
from pricerung.sales.tally import Tally


def _bare(names: pl.Expr) -> pl.Expr:
    tidy = names.str.normalize("NFKC").str.replace_all(r"\s+", " ")
    return tidy.str.to_lowercase().str.strip_chars_end(".")


def unify(rows: pl.DataFrame, key: str, history: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """Respell each name as the history does, or else as most rows do."""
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
