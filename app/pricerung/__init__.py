"""Prescriptive pricing: sales history in, prices with a proof of how near the best they are out.

sales = pricerung.read_sales("sales.csv")
model = pricerung.fit(sales)
price_list = pricerung.optimize(model)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pricerung.errors import InputError, NotEnoughEvidence, PricerungError, RulesConflict

if TYPE_CHECKING:
    from pricerung.demand.fitting import fit
    from pricerung.demand.model import DemandModel
    from pricerung.discovery import discover
    from pricerung.pricing.optimizer import optimize
    from pricerung.pricing.price_list import PriceList
    from pricerung.sales.history import Sales
    from pricerung.sales.reading import read_sales
    from pricerung.simulation.shops import simulate

__all__ = [
    "DemandModel",
    "InputError",
    "NotEnoughEvidence",
    "PriceList",
    "PricerungError",
    "RulesConflict",
    "Sales",
    "discover",
    "fit",
    "optimize",
    "read_sales",
    "simulate",
]

# numba and cvxpy take seconds to import, so each name is loaded on first use.
_HOMES = {
    "DemandModel": "demand.model",
    "PriceList": "pricing.price_list",
    "Sales": "sales.history",
    "discover": "discovery",
    "fit": "demand.fitting",
    "optimize": "pricing.optimizer",
    "read_sales": "sales.reading",
    "simulate": "simulation.shops",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pricerung' has no attribute {name!r}")
    return getattr(import_module(f"pricerung.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
