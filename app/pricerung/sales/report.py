"""The quality report: how an upload was read, and what became of every row."""

import datetime
from typing import Literal

from pricerung.options import Result
from pricerung.sales.options import Grain, Period


class Factor(Result):
    """A column that may explain sales."""

    name: str
    """Its header, which is its name in models, forecasts and horizons."""
    column: str
    """Its column in the history's table: the name, unless the table has its own of that name."""
    kind: Literal["continuous", "binary", "categorical"]
    """Numbers, 0 and 1, or words."""
    per_product: bool = False
    """Whether it differs between the products of one date and store."""
    promotion: bool = False
    """Whether it marks a promotion."""


class ColumnUse(Result):
    """What one column of a file became."""

    column: str
    """Its header."""
    role: str
    """A role of the column mapping, `factor` or `ignored`."""
    table: str = "sales"
    """`sales`, or `side 1`, `side 2`…"""
    note: str | None = None
    """Why it was left out, or how it was read."""


class RowCount(Result):
    """Rows that were treated alike."""

    code: str
    """A stable name for programs, such as `return` or `conflict`."""
    reason: str
    """What was found and what was done."""
    rows: int
    """How many rows."""
    units: float = 0
    """Their units."""
    revenue: float = 0
    """Their revenue."""
    examples: list[int]
    """The first few, numbered as a spreadsheet shows them."""


class Totals(Result):
    """Sums to reconcile with the books."""

    rows: int
    """Rows of the files."""
    units: float
    """Their units."""
    revenue: float
    """The revenue column where there is one, else price × units."""


class Reconciliation(Result):
    """Over all uploads, `read` = `used` + `set_aside`."""

    read: Totals
    """All that the files hold. A totals row counts as a row, with no units or revenue."""
    used: Totals
    """What the history is made of."""
    set_aside: Totals
    """The sum of the report's `set_aside`."""


class ProductEvidence(Result):
    """Whether one product's history can show how its sales answer to its price."""

    product: str
    """Its code."""
    name: str | None = None
    """Its name, if the data has one."""
    category: str | None = None
    """Its category, if the data has one."""
    periods: int
    """Periods on sale and in stock, in the store that has most."""
    units: float
    """Units sold."""
    current_price: float
    """The latest regular price; over stores, the sales-weighted median."""
    cost: float | None
    """The cost that goes with that price; over stores, the sales-weighted mean."""
    lowest_seen: float
    """The lowest regular price."""
    highest_seen: float
    """The highest regular price."""
    price_changes: int
    """Changes of shelf price, deals included, in the store that has most."""
    price_variation: float
    """The standard deviation of the log price within stores: 0.05 is about 5%."""
    listed: bool
    """Whether it is still on sale."""
    enough_evidence: bool
    """Whether there are enough periods and price movement to learn from."""
    reason: str | None = None
    """What is lacking."""


class QualityReport(Result):
    """How the data was read."""

    grain: Grain
    """Whether the rows were periods or till lines."""
    period: Period
    """What one row of the history covers."""
    step: int = 1
    """How many periods apart the rows are: 2 for fortnights, 3 for quarters."""
    start: datetime.date | int
    """The first period."""
    end: datetime.date | int
    """The last period."""
    periods: int
    """Periods with data."""
    rows: int
    """Rows of the history: one a period, store and product."""
    products: int
    """How many products."""
    stores: list[str]
    """The stores, after pooling."""
    pooled_stores: list[str]
    """Stores too thin to model alone, which were summed into one."""
    categories: int
    """How many categories; 0 if the data names none."""
    has_costs: bool
    """Whether any product has a cost."""
    currency_unit: float
    """The smallest step of a price."""
    columns: list[ColumnUse]
    """Which column became what."""
    factors: list[Factor]
    """The columns that may explain sales."""
    totals: Reconciliation
    """Rows, units and revenue: read, used and set aside."""
    set_aside: list[RowCount]
    """Rows left out, by reason."""
    adjusted: list[RowCount]
    """Rows kept with a change, and rows added, by reason."""
    evidence: list[ProductEvidence]
    """For each product, whether there is enough price movement to learn from."""
    warnings: list[str]
    """What deserves a look before the prices are trusted."""
