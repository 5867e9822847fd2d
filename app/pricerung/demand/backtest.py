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
    reversion: float
    """The share of the latest trend that a forecast lets fade."""
    wape: float | None
    folds: int = Field(ge=0)
    chosen: bool


class Backtest(Errors):
    """A rolling backtest: each fold is forecast by a model fitted on the periods before it."""

    beats_naive: bool
    products: list[ProductErrors] = Field(default_factory=list)
    series: list[Point] = Field(default_factory=list)
    trials: list[Trial] = Field(default_factory=list)


def pooled(products: list[ProductErrors], series: list[Point], trials: list[Trial]) -> Backtest:
    units, rows = sum(p.units for p in products), sum(p.rows for p in products)

    def share(name: str) -> float | None:
        return sum((getattr(p, name) or 0) * p.units for p in products) / units if units else None

    def root(name: str) -> float:
        return (sum(getattr(p, name) ** 2 * p.rows for p in products) / max(rows, 1)) ** 0.5

    wape, naive_wape = share("wape"), share("naive_wape")
    return Backtest(
        units=units,
        wape=wape,
        naive_wape=naive_wape,
        bias=share("bias"),
        rmse=root("rmse"),
        naive_rmse=root("naive_rmse"),
        rows=rows,
        beats_naive=(wape or 0) < (naive_wape or 0),
        products=products,
        series=series,
        trials=trials,
    )
