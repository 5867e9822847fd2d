"""Wide tables, with a price and a sales column a product, as long ones."""

import re

import polars as pl

from pricerung.sales import limits
from pricerung.sales.headers import role_of

_MEASURE = "unit[ _]?price|price|units[ _]sold|units|sales|quantity|qty|demand|volume"
_JOINT = r"[\s_:.\-/|]+"
_PATTERNS = [
    re.compile(rf"(?P<measure>{_MEASURE})\s*[(\[](?P<product>.+)[)\]]", re.I),
    re.compile(rf"(?P<measure>{_MEASURE})(?:{_JOINT}|(?=\d))(?P<product>.+)", re.I),
    re.compile(rf"(?P<product>.+?){_JOINT}(?P<measure>{_MEASURE})", re.I),
    re.compile(r"(?P<measure>[pqs])_?(?P<product>\d+)", re.I),
]


def product_columns(headers: list[str]) -> dict[str, dict[str, str]]:
    """For each product that has both a price and a sales column: measure -> header."""
    found: dict[str, dict[str, str]] = {}
    for header in headers:
        matches = (pattern.fullmatch(header[:300]) for pattern in _PATTERNS)
        if not role_of(header.replace("(", "").replace("[", "")) and (
            match := next(filter(None, matches), None)
        ):
            measure = match["measure"].lower()
            role = "price" if measure.endswith("price") or measure == "p" else "units"
            columns = found.setdefault(match["product"], {})
            if role == "price" or role not in columns or measure != "sales":
                columns[role] = header
    products = {product: columns for product, columns in found.items() if len(columns) == 2}
    if len(products) == 1 and any(map(role_of, next(iter(products.values())).values())):
        return {}  # As in Price (kg) and Quantity (kg).
    taken = {header for columns in products.values() for header in columns.values()}
    for header in headers:
        if header not in taken and (split := _split(header[:300], products)):
            products[split[0]].setdefault(split[1], header)
    return products


def unpaired(headers: list[str], products: dict[str, dict[str, str]]) -> list[str]:
    taken = {header for columns in products.values() for header in columns.values()}
    return [
        header for header in headers if header not in taken and _PATTERNS[1].fullmatch(header[:300])
    ]


def _split(header: str, products: dict[str, dict[str, str]]) -> tuple[str, str] | None:
    """`cost_A` or `A cost` as (A, cost), taking the longest product that fits."""
    bare = header.rstrip(")]")
    splits = []
    for joint in re.finditer(rf"\s*[(\[]|{_JOINT}|(?<=[a-zA-Z])(?=\d)", bare):
        before, after = bare[: joint.start()], bare[joint.end() :]
        splits += [(after, before), (before, after)]
    known = [split for split in splits if split[0] in products and split[1]]
    return max(known, key=lambda split: len(split[0]), default=None)


def lengthen(frame: pl.DataFrame, products: dict[str, dict[str, str]]) -> pl.DataFrame:
    """A block of the frame's rows for each product in turn."""
    own = {header for columns in products.values() for header in columns.values()}
    measures = list(dict.fromkeys(name for columns in products.values() for name in columns))
    shared = [name for name in frame.columns if name not in {*own, *measures, "product"}]
    limits.check_shape(frame.height * len(products), len(shared) + len(measures))
    blank = pl.Series([None] * frame.height)
    positions = pl.int_range(frame.height * len(products), eager=True)
    long = {name: frame[name].gather(positions % frame.height) for name in shared}
    long["product"] = pl.Series(list(products)).gather(positions // frame.height)
    for measure in measures:
        blocks = [frame[own[measure]] if measure in own else blank for own in products.values()]
        stacked = pl.concat([block.to_frame("_") for block in blocks], how="vertical_relaxed")
        long[measure] = stacked.to_series()
    return pl.DataFrame(long)
