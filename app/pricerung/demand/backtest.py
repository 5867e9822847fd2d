"""How well a model forecast periods that it had not seen."""

from pydantic import Field

from pricerung.demand.options import Name, When
from pricerung.options import Options


class Errors(Options):
    """Forecast errors over the held-out rows. The shares are null where nothing was sold."""

    units: float = Field(ge=0)
    """Units sold."""
    wape: float | None = Field(ge=0)
    """Σ |forecast − actual| ÷ Σ actual."""
    naive_wape: float | None = Field(ge=0)
    """The same for the naive forecast: recent sales, on the same weekday where data is daily."""
    bias: float | None
    """Σ (forecast − actual) ÷ Σ actual."""
    rmse: float = Field(ge=0)
    naive_rmse: float = Field(ge=0)
    rows: int = Field(ge=0)


class ProductErrors(Errors):
    product: Name


class Point(Options):
    """All products and stores of one held-out period."""

    date: When
    actual: float
    forecast: float
    naive: float


class Trial(Options):
    """One way to model a group of products, and how it did on the folds that it ran."""

    products: Name
    """The group: its category, or its first product."""
    link: Name
    trend: bool
    wape: float | None
    folds: int = Field(ge=0)
    chosen: bool


class Backtest(Errors):
    """A rolling backtest: each fold is forecast by a model fitted on the periods before it."""

    beats_naive: bool
    products: list[ProductErrors] = Field(default_factory=list)
    series: list[Point] = Field(default_factory=list)
    trials: list[Trial] = Field(default_factory=list)
