"""Prices set by hand, in place of the recommended ones."""

from collections.abc import Mapping, Sequence
from math import isclose
from typing import Any

import numpy as np

from pricerung.demand.model import DemandModel
from pricerung.errors import InputError
from pricerung.pricing.checks import check, zones_of
from pricerung.pricing.grid import is_whole
from pricerung.pricing.market import Market, open_shelf
from pricerung.pricing.options import LadderOptions, OptimizeOptions, Override
from pricerung.pricing.price_list import PriceList
from pricerung.pricing.reporting import Proof, Report
from pricerung.pricing.shelf import figure, name_some
from pricerung.pricing.uncertainty import at_stake
from pricerung.progress import Progress, silent

Overrides = Sequence[Override | Mapping[str, Any]]


def rescore(
    model: DemandModel,
    price_list: PriceList,
    overrides: Overrides,
    *,
    progress: Progress = silent,
    **options: Any,
) -> PriceList:
    """The list with these prices set by hand: its figures redone, and its rules checked again.

    `price_list` is as `optimize` made it from `options`. Its bound is kept.
    """
    chosen = OptimizeOptions.parse(options)
    check(model, chosen)
    by_hand = _by_line(price_list, overrides)
    recommended = {(line.zone, line.product): line.price for line in price_list.prices}
    zones, report, kept, whole = zones_of(model, chosen), Report(model, chosen), 0.0, 0.0
    for done, (name, zone) in enumerate(zones.items()):
        progress(done / len(zones), "Rescoring")
        shelf = open_shelf(model, name, zone, chosen)
        if any((name, product) not in recommended for product in shelf.index):
            raise _not_its_options()
        before = np.array([recommended[name, product] for product in shelf.index])
        given = {i: by_hand[name, p] for p, i in shelf.index.items() if (name, p) in by_hand}
        prices = before.copy()
        prices[list(given)] = [override.price for override in given.values()]
        market = Market(shelf, zone.rules, chosen.ladder, prices)
        report.add_zone(market, prices, {i: override.reason for i, override in given.items()})
        whole += at_stake(shelf, before)
        kept += at_stake(shelf, np.where(prices == before, before, shelf.current))

    _flag_large_moves(report, chosen.ladder)
    old = price_list.certificate
    source = "override" if by_hand else old.prices_from
    proof = Proof(old.upper_bound, old.sdp_bound, source, old.bound_from, old.steps)
    optimism = np.array([f.optimism if f else 0.0 for f in (price_list.profit, price_list.revenue)])
    rescored = report.price_list(proof, optimism * (kept / whole), price_list.frontier)
    same_value = isclose(rescored.certificate.current, old.current, rel_tol=1e-6)
    if not same_value or rescored.rules_checked != price_list.rules_checked:
        raise _not_its_options()
    return rescored


def _not_its_options() -> InputError:
    return InputError(
        "The price list was not made from this model with these options.",
        "Give the options that `optimize` was given, its rules included.",
    )


def _flag_large_moves(report: Report, ladder: LadderOptions) -> None:
    """A move that looks like a slipped decimal counts as a broken rule, so that it is confirmed."""
    far, wild = [], []
    for line in report.lines:
        on_ladder = line.price in ladder.prices.get(line.product, [])
        if not line.overridden or on_ladder or -ladder.cut <= round(line.change, 9) <= ladder.rise:
            continue
        if line.outside_seen or line.price < (line.cost or 0) or not -0.5 < line.change < 1:
            wild.append(f"{line.product} from {figure(line.current_price)} to {figure(line.price)}")
        far.append(line.product)
    if far:
        names = name_some(dict.fromkeys(far))
        report.warnings.append(f"These overrides go past the largest change: {names}.")
    if wild:
        report.broken_hard_rules.append(
            "These overrides go past the largest change, to prices below cost or far from the "
            f"evidence: {name_some(dict.fromkeys(wild))}."
        )


def _by_line(price_list: PriceList, overrides: Overrides) -> dict[tuple[str, str], Override]:
    """The override of each zone and product. A later one replaces an earlier."""
    zones: dict[str, list[str]] = {}
    for line in price_list.prices:
        zones.setdefault(line.product, []).append(line.zone)
    found: dict[tuple[str, str], Override] = {}
    for given in overrides:
        override = given if isinstance(given, Override) else Override.parse(given)
        covered = [z for z in zones.get(override.product, []) if override.zone in (None, z)]
        if not covered:
            where = "" if override.zone is None else f" in zone {override.zone!r}"
            raise InputError(f"The price list has no product {override.product!r}{where}.")
        if not is_whole(override.price, price_list.currency_unit):
            raise InputError(
                f"The price {override.price} of {override.product!r} is not a whole number of the "
                f"currency's smallest unit, {figure(price_list.currency_unit)}.",
                "Round it.",
            )
        found |= {(zone, override.product): override for zone in covered}
    return found
