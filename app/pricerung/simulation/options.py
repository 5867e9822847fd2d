"""What can be asked of the simulator."""

import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from pricerung.options import Options

ShopKind = Literal["wei", "traffic", "shock", "halo", "counts", "leak", "demo"]
Noise = Literal["exponential", "mixture", "gaussian"]

MAX_ROWS = 50_000_000


class SimulateOptions(Options):
    shop: ShopKind = "wei"
    """Which trap the shop holds. `wei` is the study of Wei, Feng and Liu (2018), section 4."""
    products: int | None = Field(None, ge=1, le=100_000)
    """By default 40 for `wei` and 20 for the others. The demo has its own 12."""
    categories: int = Field(1, ge=1, le=100_000)
    """Cross effects stay inside a category. With one, the history has no category column."""
    stores: int = Field(1, ge=1, le=5_000)
    """Stores differ in size and noise, and share their prices."""
    days: int | None = Field(None, ge=2, le=36_500)
    """The length of the history: by default 365, and 730 for the demo."""
    horizon: int = Field(28, ge=1, le=366)
    """The days after the history over which the truth sums profit."""
    noise: Noise | None = None
    """Skewed, two-humped or normal. By default `exponential` for `wei`, else `gaussian`."""
    structure: Literal["simple", "complex"] = "complex"
    """In a complex shop, prices also follow other prices."""
    start: datetime.date = Field(
        datetime.date(2023, 1, 2), ge=datetime.date(1900, 1, 1), le=datetime.date(2200, 1, 1)
    )
    """The first day."""
    seed: int = Field(0, ge=0)
    """The same options and seed give the same shop."""

    @property
    def product_count(self) -> int:
        return self.products or {"wei": 40, "demo": 12}.get(self.shop, 20)

    @property
    def day_count(self) -> int:
        return self.days or (730 if self.shop == "demo" else 365)

    @property
    def noise_law(self) -> Noise:
        return self.noise or ("exponential" if self.shop == "wei" else "gaussian")

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.shop == "demo" and (self.product_count != 12 or self.categories != 1):
            raise ValueError("The demo has its own 12 products. Choose another shop for more")
        if self.categories > self.product_count:
            raise ValueError("There are more categories than products")
        rows = self.product_count * self.stores * (self.day_count + self.horizon)
        if rows > MAX_ROWS:
            raise ValueError(f"That is {rows:,} rows, and the limit is {MAX_ROWS:,}")
        return self
