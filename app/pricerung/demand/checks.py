"""Refuse, before any work is queued, options that do not fit the data."""

from pricerung.demand.options import FitOptions
from pricerung.demand.timeline import CALENDAR
from pricerung.errors import InputError
from pricerung.sales.report import QualityReport


def check(report: QualityReport, options: FitOptions) -> None:
    factors = {factor.name: factor for factor in report.factors}
    products = {evidence.product for evidence in report.evidence}
    nodes = [node.partition(":") for edge in options.required + options.forbidden for node in edge]
    for kind, _, name in nodes:
        if kind != "factor" and name not in products:
            raise InputError(f"An edge names the product {name!r}, which the data does not have.")
    named = [name for kind, _, name in nodes if kind == "factor" and name not in CALENDAR]
    for name in [*named, *options.roles, *(n for n in options.instruments if n != "cost")]:
        if name not in factors:
            known = ", ".join(list(factors)[:20]) or "none"
            raise InputError(f"The data has no factor {name!r}.", f"Its factors are: {known}.")
    for name in options.instruments:
        if name == "cost" and not report.has_costs:
            raise InputError("The data has no costs to use as an instrument.", "Map a cost column.")
        if name != "cost" and factors[name].kind == "categorical":
            raise InputError(f"The instrument {name!r} must be a number.")
    for parent, child in options.required:
        cause, effect = (node.removeprefix("factor:") for node in (parent, child))
        if cause != parent and (
            options.roles.get(cause) == "result" or cause in options.instruments
        ):
            raise InputError(f"{parent} is required as a cause, and named a result or instrument.")
        factor = factors.get(effect)
        if effect != child and (not factor or factor.per_product or factor.kind == "categorical"):
            raise InputError(f"Only a shop-wide number can be a mediator, and {child} is not one.")
    if options.country and report.period == "number":
        raise InputError("Holidays need dates, and the data has period numbers.", "Drop `country`.")
