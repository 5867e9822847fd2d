"""How to read a sales file. Everything here is optional: what is not given is inferred."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from pricerung.options import Options
from pricerung.sales.limits import MAX_COLUMNS

Header = Annotated[str, Field(min_length=1, max_length=500)]
Headers = Annotated[list[Header], Field(max_length=MAX_COLUMNS)]
Grain = Literal["periods", "lines"]
Period = Literal["day", "week", "month", "number"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]
Encoding = Literal["cp1252", "cp1250", "cp1251", "cp932"]


class Constant(Options):
    """One value for every row, in place of a column that the file lacks."""

    value: Header
    """The product, store or category that the whole file is about."""


class Columns(Options):
    """Which column holds what. Usual headers need no entry; letter case does not matter."""

    date: Header | None = None
    """A date, a timestamp or a whole period number."""
    product: Header | Constant | None = None
    """The product's code."""
    name: Header | None = None
    """The product's name, which stands in where the code is blank."""
    store: Header | Constant | None = None
    """The store's code or name."""
    category: Header | Constant | None = None
    """Products of one category are modelled together."""
    units: Header | None = None
    """The quantity sold; fractional for weighed goods, negative for a return."""
    price: Header | None = None
    """The price of one unit."""
    regular_price: Header | None = None
    """The price with no deal. Without it, it is derived from the price."""
    revenue: Header | None = None
    """What the row's units sold for. Needed only without a price."""
    gross_revenue: Header | None = None
    """Revenue before coupons, which gives the shelf price better than revenue does."""
    cost: Header | None = None
    """The cost of one unit."""
    promo: Headers | None = None
    """Columns that mark a promotion: a flag, a share, a discount or a campaign's name."""
    stock: Header | None = None
    """Units on hand. None left is a stock-out."""
    stockout: Header | None = None
    """A flag that the product was out of stock."""
    receipt: Header | None = None
    """The order, invoice or basket that a till line belongs to."""
    void: Headers | None = None
    """Columns that mark a line as void: a flag, a cancellation time or a status."""
    factors: Headers = Field(default_factory=list)
    """Columns to keep as factors, whatever their headers suggest."""
    ignore: Headers = Field(default_factory=list)
    """Columns to leave out."""

    def over(self, earlier: "Columns") -> "Columns":
        """This mapping, and the earlier one for the roles that it leaves out."""
        given = [mapping.model_dump(exclude_defaults=True) for mapping in (earlier, self)]
        return Columns.parse(given[0] | given[1])

    @field_validator("promo", "void", "factors", "ignore", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


class ReadOptions(Options):
    """How to read an upload. A later upload inherits all but `sheet`, `restate` and `add`."""

    columns: Columns = Columns()
    """Which column holds what."""
    grain: Grain | None = None
    """`periods`: a row a date, store and product. `lines`: till lines, which are summed."""
    period: Literal["day", "week", "month"] | None = None
    """Sum the sales to this period. By default it is the spacing of the dates."""
    date_order: DateOrder | None = None
    """Settles dates such as 01/02/2024: `dmy` is 1 February, `mdy` is 2 January."""
    decimal: DecimalMark | None = None
    """The decimal mark, which settles numbers such as 1,234."""
    encoding: Encoding | None = None
    """Of text that is not UTF-8 or UTF-16: Western, Central European, Cyrillic or Japanese. By
    default Western, or Japanese where the bytes cannot be Western."""
    sheet: Header | None = None
    """The sheet of a workbook. By default, the one with most usual headers."""
    currency_unit: Annotated[float, Field(ge=1e-6, le=1e6)] | None = None
    """The smallest step of a price, such as 0.01 or 1. By default it is read from the prices."""
    restate: bool = False
    """When adding till lines: replace the earlier lines of the same dates and stores."""
    add: bool = False
    """When adding till lines: they are further sales, though they look like stored ones."""

    @model_validator(mode="after")
    def _restates_or_adds(self) -> Self:
        if self.restate and self.add:
            raise ValueError("An upload either restates or adds, so set only one of the two")
        return self


@dataclass(frozen=True)
class SideTable:
    """A further table with its own mapping, joined on the date, store and product that it has."""

    source: Any
    columns: Columns | dict[str, Any] | None = None
