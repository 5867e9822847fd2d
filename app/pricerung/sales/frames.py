"""Records, JSON and other libraries' frames as a Polars frame of plain column types."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import polars as pl
import polars.selectors as cs
import pydantic_core

from pricerung.errors import InputError
from pricerung.sales import limits
from pricerung.sales.sheets import distinct_headers

_RECORDS = 'Send a list of records such as {"date": …, "product": …, "units": …, "price": …}.'


def from_object(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        frame = source
    elif type(source).__module__.startswith("pandas") and hasattr(source, "columns"):
        frame = _from_pandas(source)
    elif isinstance(source, list | tuple):
        frame = _from_records(source)
    else:
        raise InputError(
            f"A {type(source).__name__} cannot be read as a table.",
            "Give a path, bytes, a Polars or pandas frame, or a list of records.",
        )
    limits.check_shape(*frame.shape)
    if frame.is_empty():
        raise InputError("The data has no rows.", _RECORDS)
    frame = frame.rename(dict(zip(frame.columns, distinct_headers(frame.columns), strict=True)))
    return frame.with_columns(
        # By way of text, or 2.49 would become 2.490000009.
        (cs.by_dtype(pl.Float32) | cs.decimal()).cast(pl.String).cast(pl.Float64),
        (cs.categorical() | cs.enum() | cs.time() | cs.by_dtype(pl.Null)).cast(pl.String),
        *(
            pl.lit(None, pl.String).alias(name)
            for name, dtype in frame.schema.items()
            if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration)
        ),
    )


def from_json(text: bytes) -> pl.DataFrame:
    """A list of records, an object that holds one, or JSON Lines."""
    try:
        document = pydantic_core.from_json(text)
    except ValueError as error:
        if "trailing characters" not in str(error):
            raise InputError(f"The JSON is not valid: {error}.", _RECORDS) from None
        document = [
            _json_line(*line) for line in enumerate(text.splitlines(), 1) if line[1].strip()
        ]
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        document = document.get("records", lists[0] if len(lists) == 1 else [document])
    return from_object(document if isinstance(document, list) else [document])


def _json_line(number: int, line: bytes) -> Any:
    try:
        return pydantic_core.from_json(line)
    except ValueError as error:
        raise InputError(f"Line {number} is not valid JSON: {error}.", row=number) from None


def _from_records(records: Sequence[Any]) -> pl.DataFrame:
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict | Mapping):
            raise InputError(f"Record {number} is not an object.", _RECORDS, row=number)
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    limits.check_shape(len(records), len(keys))
    columns = [_column([record.get(key) for record in records]) for key in keys]
    return pl.DataFrame(dict(zip(distinct_headers(keys), columns, strict=True)))


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, since Polars' own conversion needs pyarrow and fails on mixed cells."""
    if any(frame.index.names) or frame.index.dtype.kind == "M":
        frame = frame.rename_axis([name or "date" for name in frame.index.names])
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for _, column in frame.items():
        if column.dtype.kind == "M":
            column = column.dt.tz_localize(None).astype("datetime64[us]")
        values = column.to_numpy()
        if values.dtype.kind in "biufM":
            columns.append(pl.Series(values, nan_to_null=True))
        else:
            columns.append(_column(column.to_numpy(dtype=object, na_value=None).tolist()))
    return pl.DataFrame(dict(zip(distinct_headers(frame.columns), columns, strict=True)))


def _column(values: list[Any]) -> pl.Series:
    types = set(map(type, values)) - {type(None)}
    try:
        if types in ({str}, {int}, {float}, {bool}):
            return pl.Series(values)
        if types == {int, float}:
            return pl.Series(values, dtype=pl.Float64)
    except (OverflowError, TypeError, ValueError, RuntimeError):
        pass  # A number too long, or half a surrogate pair: text will do.
    return pl.Series([_text(value) for value in values], dtype=pl.String)


def _text(value: Any) -> str | None:
    return None if value is None else str(value).encode(errors="replace").decode()
