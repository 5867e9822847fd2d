"""`Sales`: one checked sales history, as the demand model takes it."""

import io
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl
import polars.selectors as cs
from pydantic import BaseModel

from pricerung.errors import InputError
from pricerung.sales.options import DateOrder, DecimalMark, Grain, Period, ReadOptions
from pricerung.sales.report import ColumnUse, Factor, QualityReport, RowCount, Totals

FORMAT = 1
KEYS = ["product", "store", "date"]
COLUMNS = [
    *("date", "store", "product", "units", "price", "regular_price"),
    *("cost", "promo", "stockout", "recorded"),
]


class Uploads(BaseModel):
    """What the uploads so far have settled and counted."""

    options: ReadOptions = ReadOptions()
    grain: Grain = "periods"
    price_is_derived: bool = False
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    fingerprints: list[str] = []
    columns: list[ColumnUse] = []
    promotions: list[str] = []
    wanted_factors: list[str] = []
    # Each factor's header, by its column in the records.
    factor_names: dict[str, str] = {}
    read: Totals = Totals(rows=0, units=0, revenue=0)
    counts: list[RowCount] = []
    warnings: list[str] = []


@dataclass(frozen=True)
class Ledger:
    """What a later upload is merged with, so that two uploads give what one would have."""

    uploads: Uploads = field(default_factory=Uploads)
    # The screened rows of the uploads, before they were summed, filled in and joined.
    records: pl.DataFrame = field(default_factory=pl.DataFrame)
    sides: list[pl.DataFrame] = field(default_factory=list)


class _Manifest(BaseModel):
    format: int
    report: QualityReport
    uploads: Uploads
    sides: int
    # The records' columns, of which those that the table holds are not stored again.
    record_columns: list[str]


@dataclass(frozen=True, repr=False)
class Sales:
    """A sales history.

    `table` has a row a product, store and date, in that order: `COLUMNS`, then the factors.
    `price` is the shelf price in force and `regular_price` what it would be with no deal.
    `recorded` is false on a zero that was filled in. Periods in which a store was closed or a
    product not listed have no row.

    `products` has product, category and name. `shelf` has a row a product and store:
    current_price, cost, lowest_seen, highest_seen, units and listed.
    """

    table: pl.DataFrame
    products: pl.DataFrame
    shelf: pl.DataFrame
    report: QualityReport
    ledger: Ledger = field(default_factory=Ledger)

    @property
    def factors(self) -> list[Factor]:
        return self.report.factors

    @property
    def period(self) -> Period:
        return self.report.period

    @property
    def currency_unit(self) -> float:
        return self.report.currency_unit

    def __repr__(self) -> str:
        report = self.report
        return (
            f"Sales(products={self.products.height}, stores={len(report.stores)}, "
            f"period={self.period!r}, from {report.start} to {report.end})"
        )

    def select(self, products: Iterable[str]) -> Self:
        """The history of some products, to model. Its report still speaks of the whole."""
        chosen = pl.col("product").is_in(list(products))
        return replace(
            self,
            table=self.table.filter(chosen),
            products=self.products.filter(chosen),
            shelf=self.shelf.filter(chosen),
            ledger=Ledger(),
        )

    def contains(self, earlier: "Sales") -> bool:
        """Whether every row that was kept of `earlier`'s uploads is here too, unchanged."""
        mine, theirs = self.ledger, earlier.ledger
        return _holds(mine.records, theirs.records) and all(
            any(_holds(own, side) for own in mine.sides) for side in theirs.sides
        )

    def _recorded_in_table(self) -> list[str]:
        records, recorded = self.ledger.records, self.table["recorded"]
        if records.height != recorded.sum():
            return []
        shared = [
            name for name, dtype in records.schema.items() if self.table.schema.get(name) == dtype
        ]
        return [name for name in shared if self.table[name].filter(recorded).equals(records[name])]

    def to_bytes(self) -> bytes:
        """A zip of Parquet tables and one JSON manifest."""
        ledger = self.ledger
        manifest = _Manifest(
            format=FORMAT,
            report=self.report,
            uploads=ledger.uploads,
            sides=len(ledger.sides),
            record_columns=ledger.records.columns,
        )
        frames = {"table": self.table, "products": self.products, "shelf": self.shelf}
        frames |= {"records": ledger.records.drop(self._recorded_in_table())}
        frames |= {f"side{number}": side for number, side in enumerate(ledger.sides)}
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(zipfile.ZipInfo("manifest.json"), manifest.model_dump_json())
            for name, frame in frames.items():
                parquet = io.BytesIO()
                frame.write_parquet(parquet, compression_level=1, statistics=False)
                archive.writestr(zipfile.ZipInfo(f"{name}.parquet"), parquet.getbuffer())
        return packed.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            archive = zipfile.ZipFile(io.BytesIO(data))
            manifest = _Manifest.model_validate_json(archive.read("manifest.json"))
        except (zipfile.BadZipFile, KeyError, ValueError):
            manifest = None
        if manifest is None or manifest.format != FORMAT:
            raise InputError(
                f"This is not a stored sales history of format {FORMAT}.",
                "Upload the sales again.",
            )

        def frame(name: str) -> pl.DataFrame:
            return pl.read_parquet(archive.read(f"{name}.parquet"))

        sides = [frame(f"side{number}") for number in range(manifest.sides)]
        table, records = frame("table"), frame("records")
        shared = [name for name in manifest.record_columns if name not in records]
        if shared:
            records = records.hstack(table.select(shared).filter(table["recorded"]))
        ledger = Ledger(manifest.uploads, records.select(manifest.record_columns), sides)
        return cls(table, frame("products"), frame("shelf"), manifest.report, ledger)


def _holds(rows: pl.DataFrame, part: pl.DataFrame) -> bool:
    """Whether each row of `part` is among `rows` at least as often, since till lines repeat."""
    if not part.width or not set(part.columns) <= set(rows.columns):
        return False
    have, need = (
        # An Enum is hashed by its position, which moves as products are added.
        frame.select(part.columns).cast({cs.enum(): pl.String}).hash_rows().sort().to_numpy()
        for frame in (rows, part)
    )
    hashes, counts = np.unique(need, return_counts=True)
    found = np.searchsorted(have, hashes, "right") - np.searchsorted(have, hashes)
    return bool((found >= counts).all())
