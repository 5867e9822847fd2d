"""Any table as variables. What no score can use is left out with a warning, or refused."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from pricerung.causal.knowledge import check_known, listed
from pricerung.causal.options import MAX_LEVELS, MAX_VARIABLES, DiscoverOptions
from pricerung.causal.redundancy import find_redundancy
from pricerung.causal.variables import Variable
from pricerung.errors import InputError, NotEnoughEvidence, TooLarge

MIN_ROWS = 10
MAX_CELLS = 50_000_000
_FEW_NUMBERS = 20  # text with more different numbers is not a set of labels
_FEW_ROWS = 5  # a column that differs from its usual value in fewer rows tells nothing


@dataclass
class Table:
    names: list[str]
    rows: int = 0
    variables: list[Variable] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each column that is not a variable is not."""
    blocks: dict[str, list[str]] = field(default_factory=dict)
    """The columns of each one-hot variable, which is named after the first."""
    warnings: list[str] = field(default_factory=list)


def prepare(source: Any, options: DiscoverOptions) -> Table:
    frame = _as_frame(source)
    tiered = [name for tier in options.tiers for name in tier]
    linked = [name for edge in (*options.forbidden, *options.required) for name in edge]
    check_known({*tiered, *linked, *options.categorical, *options.ignore}, frame.columns)
    tier = {name: i for i, names in enumerate(options.tiers) for name in names}
    if twice := {
        name for i, names in enumerate(options.tiers) for name in names if tier[name] != i
    }:
        raise InputError(f"{listed(sorted(twice))} cannot be in two tiers.", "Keep each in one.")
    table = Table([name for name in frame.columns if name not in options.ignore])
    _check_size(frame.height, len(table.names), len(table.names))

    columns, labelled = {}, set(options.categorical)
    for name in table.names:
        column = frame[name]
        if column.dtype == pl.String and name not in labelled:
            column = _numbers_from_text(column)
        if not column.dtype.is_numeric():
            labelled.add(name)
        values = _values(column, name in labelled)
        if isinstance(values, str):
            table.left_out[name] = values
        else:
            columns[name] = values
    complete = _complete_rows(columns, frame.height, table)
    width = 0
    for name, values in columns.items():
        variable = _variable(name, values[complete], name in labelled, tier.get(name))
        if isinstance(variable, str):
            table.left_out[name] = variable
        else:
            table.variables.append(variable)
            width += variable.columns[0].size
            _check_size(table.rows, len(table.variables), width)
    if not table.variables:
        reasons = "; ".join(f"{name!r} {why}" for name, why in list(table.left_out.items())[:20])
        raise NotEnoughEvidence(f"No column can be used: {reasons}.", "Give columns that vary.")
    found = find_redundancy(table.variables, set(linked))
    table.variables, table.blocks = found.variables, found.blocks
    table.left_out |= {name: f"follows exactly from {of!r}" for name, of in found.copies.items()}
    table.warnings += [
        f"{listed(block)} are a full one-hot block, and are searched as one variable."
        for block in table.blocks.values()
    ]
    table.warnings += [f"{name!r} has no edges: it {why}." for name, why in table.left_out.items()]
    return table


def _as_frame(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame):
        return source
    try:
        if isinstance(source, pl.LazyFrame):
            return source.collect()
        if isinstance(source, np.ndarray) and source.ndim == 2:
            return pl.DataFrame(source, [f"x{i}" for i in range(source.shape[1])], orient="row")
        if hasattr(source, "iloc") and source.ndim == 2:
            return pl.DataFrame([_from_pandas(str(name), c) for name, c in source.items()])
        if isinstance(source, Mapping | list):
            return pl.DataFrame(source, strict=False, infer_schema_length=None)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The table cannot be read: {cause}.") from None
    raise InputError(
        f"A {type(source).__name__} is not a table.",
        "Give a Polars or pandas frame, a dict of columns or a 2-D array.",
    )


def _from_pandas(name: str, column: Any) -> pl.Series:
    """Polars' own conversion needs pyarrow."""
    if column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(float, na_value=np.nan))
    if column.dtype.kind == "M":
        return pl.Series(name, column.to_numpy("datetime64[us]"))
    if column.dtype.name == "category":
        codes = pl.Series(name, column.cat.codes.to_numpy()).replace(-1, None)
        return codes.cast(pl.String).cast(pl.Categorical)
    return pl.Series(name, column.to_numpy(object, na_value=None).tolist(), strict=False)


def _check_size(rows: int, columns: int, width: int) -> None:
    if columns > MAX_VARIABLES or rows * width > MAX_CELLS:
        raise TooLarge(
            f"The table has {rows:,} rows and {columns:,} columns; the limits are "
            f"{MAX_VARIABLES:,} columns and {MAX_CELLS:,} cells, where each label is a column.",
            "Leave out some columns or sample the rows.",
        )
    if rows < MIN_ROWS or not columns:
        raise NotEnoughEvidence(
            f"The table has {rows} rows and {columns} columns.",
            f"Give at least {MIN_ROWS} rows and a column.",
        )


def _values(column: pl.Series, labels: bool) -> np.ndarray | str:
    """The column as numbers with NaN where missing, or the reason why it cannot be."""
    dtype = column.dtype
    if dtype.is_temporal() or dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return "holds neither numbers nor labels"
    if not (dtype.is_numeric() or dtype == pl.Boolean):
        column = column.cast(pl.String, strict=False).rank("dense")
    values = column.cast(pl.Float64).to_numpy()
    if np.isinf(values).any():
        row = int(np.isinf(values).argmax()) + 1
        raise InputError(
            f"{column.name!r} is infinite in row {row}.",
            "Correct the value or leave it empty.",
            row=row,
            column=column.name,
        )
    if not (missing := np.isnan(values)).any():
        return values
    # A column that tells nothing, such as a few notes, must not cost the rows that it lacks.
    return _why_useless(np.unique(values[~missing], return_counts=True)[1], labels) or values


def _numbers_from_text(column: pl.Series) -> pl.Series:
    """Text with too many different numbers to be labels is read as numbers."""
    text = column.str.strip_chars().replace("", None)
    numbers = text.cast(pl.Float64, strict=False)
    stray = numbers.is_null() & text.is_not_null()
    if stray.any() and numbers.n_unique() > _FEW_NUMBERS and stray.sum() < len(column) / 10:
        row = int(stray.arg_true()[0]) + 1
        raise InputError(
            f"{column.name!r} holds numbers, but row {row} has {text[row - 1][:40]!r}.",
            "Correct the value or leave it empty.",
            row=row,
            column=column.name,
        )
    return text if stray.any() or numbers.n_unique() <= _FEW_NUMBERS else numbers


def _complete_rows(columns: dict[str, np.ndarray], rows: int, table: Table) -> np.ndarray:
    complete, gaps = np.ones(rows, bool), {}
    for name, values in columns.items():
        if (missing := np.isnan(values)).any():
            complete &= ~missing
            gaps[name] = int(missing.sum())
    table.rows = int(complete.sum())
    worst = listed(sorted(gaps, key=gaps.__getitem__, reverse=True))
    if table.rows < max(MIN_ROWS, rows / 2):
        raise NotEnoughEvidence(
            f"Only {table.rows} of {rows} rows are complete: values are missing in {worst}.",
            "Fill them in, or ignore the columns with most gaps, which are named first.",
        )
    if gaps:
        table.warnings.append(
            f"{rows - table.rows} of {rows} rows are left out for missing values in {worst}."
        )
    return complete


def _why_useless(counts: np.ndarray, labels: bool) -> str | None:
    """`counts` has the number of rows with each of a column's values."""
    rows = counts.sum()
    if len(counts) <= 1:
        return "is constant" if len(counts) else "is empty"
    if (differing := rows - counts.max()) < min(_FEW_ROWS, rows / 10):
        return f"is the same in all rows but {differing}"
    if labels and len(counts) > max(2, min(MAX_LEVELS, rows / 3)):
        return f"has {len(counts):,} different labels, too many to learn from"
    return None


def _variable(name: str, values: np.ndarray, labels: bool, tier: int | None) -> Variable | str:
    levels, counts = np.unique(values, return_counts=True)
    if why := _why_useless(counts, labels):
        return why
    if len(levels) == 2:
        return Variable(name, values == levels[1], "binary", tier=tier)
    if not labels:
        return Variable(name, values, tier=tier)
    return Variable(name, values[:, None] == levels[1:], "categorical", tier=tier)
