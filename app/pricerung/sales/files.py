"""Any source as a frame."""

from typing import Any

import polars as pl


def read_table(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame):
        return source
    if isinstance(source, list):
        return pl.DataFrame(source, infer_schema_length=None)
    return pl.read_csv(source, infer_schema_length=None, try_parse_dates=True)
