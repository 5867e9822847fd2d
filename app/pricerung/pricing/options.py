"""What a caller can ask of the optimizer."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pricerung.demand.options import Horizon
from pricerung.options import Options
from pricerung.pricing.rules import Price, Rule

MAX_RUNGS = 101
MAX_RULES = 50_000
MAX_ZONES = 500

Cost = Annotated[float, Field(ge=0, le=1e9)]
Rules = Annotated[list[Rule], Field(max_length=MAX_RULES)]
Stores = Annotated[list[str], Field(min_length=1)]


class LadderOptions(Options):
    """The prices that each product may take. A generated ladder always has the current price."""

    max_change: float = Field(0.15, ge=0, le=10)
    """The largest move, as a share of the current price. A cut stops at 95%."""
    max_increase: float | None = Field(None, ge=0, le=10)
    """The largest rise, in place of `max_change`."""
    max_decrease: float | None = Field(None, ge=0, le=0.95)
    """The largest cut, in place of `max_change`."""
    min_change: float = Field(0.0, ge=0, le=1)
    """The least move worth a new label, as a share of the current price."""
    rungs: int = Field(11, ge=3, le=MAX_RUNGS)
    """How many prices to spread over the range. Rules add the prices at their own edges."""
    endings: list[Cost] = Field(default_factory=list, max_length=20)
    """What a new price must end in: [0.49, 0.99], or [80, 98] for yen."""
    endings_every: Price | None = None
    """The step at which endings repeat. By default 1, or the next power of ten above the largest
    ending; 0.1 with the ending 0.09 gives 2.09, 2.19 and so on."""
    unit: Price | None = None
    """The currency's smallest unit: 0.01, 0.05, or 1 for yen. By default the data's."""
    below_cost: bool = False
    """Let a price move to any rung below cost."""
    outside_seen: bool = False
    """Let a price move outside the range of regular prices in the data."""
    prices: dict[str, Annotated[list[Price], Field(min_length=1, max_length=MAX_RUNGS)]] = Field(
        default_factory=dict
    )
    """Explicit ladders by product, taken as given: the options above do not apply to them."""

    @property
    def rise(self) -> float:
        return self.max_change if self.max_increase is None else self.max_increase

    @property
    def cut(self) -> float:
        return min(self.max_change, 0.95) if self.max_decrease is None else self.max_decrease

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.endings_every and max(self.endings, default=0) >= self.endings_every:
            raise ValueError("Each ending must be below endings_every")
        if self.min_change > max(self.rise, self.cut):
            raise ValueError("min_change is above the largest change allowed")
        return self


class Zone(Options):
    """Stores that share one price list."""

    stores: Stores
    costs: dict[str, Cost] = Field(default_factory=dict)
    """Costs in this zone, by product, over the request's own."""
    current_prices: dict[str, Price] = Field(default_factory=dict)
    """Current prices in this zone, by product, over the request's own."""
    rules: Rules = Field(default_factory=list)
    """Rules that hold in this zone besides the request's. One that differs from a rule of the
    request only in its numbers takes that rule's place."""
    inherit_rules: bool = True
    """With false, none of the request's rules hold in this zone."""


class OptimizeOptions(Options):
    objective: Literal["profit", "revenue"] = "profit"
    """What to maximise over the horizon."""
    horizon: Horizon = Field(default_factory=lambda: Horizon.parse({}))
    """The periods that the prices are for, and the factors expected in them."""
    costs: dict[str, Cost] = Field(default_factory=dict)
    """Unit costs by product, in place of the data's."""
    current_prices: dict[str, Price] = Field(default_factory=dict)
    """Current prices by product, in place of the data's."""
    zones: dict[str, Stores | Zone] = Field(default_factory=dict, max_length=MAX_ZONES)
    """Each zone's stores, by its name. By default all stores are one zone, named `all`."""
    ladder: LadderOptions = Field(default_factory=lambda: LadderOptions.parse({}))
    rules: Rules = Field(default_factory=list)
    """The shop's rules. Each holds in each zone by itself."""
    caution: float = Field(0.0, ge=0, le=5)
    """Maximise the gain less this many of its standard errors. 1.64 is the low end of its 90%
    interval."""
    frontier: int = Field(0, ge=0, le=21)
    """How many price lists to try from the most profit to the most revenue."""
    solver: Literal["auto", "sdp"] = "auto"
    """`auto` solves the SDP up to 200 products, and on more if the gap is still open. `sdp`
    always does."""
    time_limit: float | None = Field(None, ge=0.01, le=3600)
    """Seconds in which to answer, with the best prices so far and their bound. By default 10,
    with 2 more for each further zone and 1 for each 1,000 prices."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Seeds the rounding and the draws behind the uplift's interval."""

    @property
    def needs_costs(self) -> bool:
        return self.objective == "profit" or self.frontier > 0

    @property
    def measure(self) -> int:
        """The objective's place in (profit, revenue), which is also its weight on revenue."""
        return int(self.objective == "revenue")


class Override(Options):
    """A price set by a person, in place of the recommended one."""

    product: str
    zone: str | None = None
    """By default every zone that sells the product."""
    price: Price
    reason: str | None = Field(None, max_length=500)
