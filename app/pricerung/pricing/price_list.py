"""What the optimizer returns. All money and units are totals over the horizon."""

from datetime import date
from typing import TYPE_CHECKING, Literal

from pricerung.options import Result

if TYPE_CHECKING:
    import polars as pl


class PriceLine(Result):
    """One product in one zone."""

    product: str
    zone: str
    category: str | None
    current_price: float
    price: float
    change: float
    """price ÷ current price − 1."""
    cost: float | None
    current_units: float
    """Units that the model expects at current prices."""
    expected_units: float
    expected_revenue: float
    expected_profit: float | None
    gain: float
    """This price's share of the objective's gain as fitted, with its effect on other products."""
    held: bool
    """The evidence does not support a move; `reason` says why."""
    outside_seen: bool
    """The price is outside the range of regular prices in the data."""
    overridden: bool
    reason: str


class Forecast(Result):
    """An honest forecast, with the optimizer's optimism removed."""

    current: float
    """At current prices."""
    expected: float
    """At the new prices."""
    uplift: float
    """expected − current."""
    uplift_interval: tuple[float, float] | None
    """The uplift's 90% interval. Null for a model that states no uncertainty."""
    optimism: float
    """What was taken off the model's own figure, as prices chosen on it lean on its errors."""


class Step(Result):
    """One solving step in one zone."""

    name: Literal["message_passing", "sdp", "highs", "branching", "parts"]
    zone: str
    seconds: float
    objective: float | None
    """The value of the best prices that this step found, if it found any."""
    upper_bound: float | None
    """The bound that this step proved, if it proved one."""
    note: str | None = None
    """Why the step stopped short, if it did."""


class Certificate(Result):
    """How near the best the prices are, on the model as fitted."""

    objective: float
    """The model's value at these prices."""
    current: float
    """The model's value at current prices."""
    upper_bound: float
    """No prices on the ladders that keep the rules are worth more."""
    sdp_bound: float | None
    """The bound that the SDP relaxation proves alone. Null if it did not run in every zone."""
    gap: float
    """(upper_bound − objective) ÷ the gain over current prices, or ÷ the objective with no gain."""
    prices_from: str
    """The step that gave the prices."""
    bound_from: str
    """The step that gave the bound."""
    steps: list[Step]


class RuleOutcome(Result):
    """A rule that binds or is broken, in one zone."""

    index: int
    """The rule's place from 0: the request's rules, then those that its zone adds."""
    zone: str
    rule: str
    """The rule in words."""
    hard: bool
    status: Literal["binding", "broken"]
    """`binding`: some price would earn more by a move that this rule forbids."""
    broken_by: float | None = None
    """The worst breach: in money for a rule on prices, else in the rule's own measure."""
    detail: str | None = None
    """The breach in words."""


class FrontierPoint(Result):
    """The best prices for (1 − revenue_weight) × profit + revenue_weight × revenue, as fitted."""

    revenue_weight: float
    profit: float
    revenue: float
    changes: int


class PriceList(Result):
    objective: Literal["profit", "revenue"]
    effective_date: date | int | None
    """The first period of the horizon. Null for a model that knows no dates."""
    periods: int
    """The length of the horizon."""
    currency_unit: float
    prices: list[PriceLine]
    changes: int
    """How many prices change."""
    profit: Forecast | None
    """Null if no cost is known."""
    revenue: Forecast
    certificate: Certificate
    rules: list[RuleOutcome]
    """The rules that bind or are broken."""
    rules_checked: int
    """How many rules the prices were checked against, over all zones."""
    broken_hard_rules: list[str]
    """Empty unless an override breaks a hard rule, or moves so far that it looks like a slip."""
    frontier: list[FrontierPoint]
    warnings: list[str]

    def to_frame(self) -> "pl.DataFrame":
        """The prices, a row a product and zone."""
        import polars as pl

        return pl.DataFrame([dict(line) for line in self.prices], infer_schema_length=None)
