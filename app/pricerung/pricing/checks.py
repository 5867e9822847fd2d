"""Quick refusals, made before any work is queued."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from pricerung.demand.model import DemandModel
from pricerung.errors import InputError, TooLarge
from pricerung.pricing.grid import Grid
from pricerung.pricing.options import OptimizeOptions, Zone
from pricerung.pricing.rules import Rule, Scoped
from pricerung.pricing.shelf import name_some

MAX_PRICES = 1_000_000
MAX_RULE_SCOPE = 2_000_000


def zones_of(model: DemandModel, options: OptimizeOptions) -> dict[str, Zone]:
    """Every zone in full, with the request's costs, prices and rules under its own."""
    subjects = cache(lambda: [rule.subject() for rule in options.rules])
    zones = {}
    for name, given in (options.zones or {"all": model.stores}).items():
        zone = given if isinstance(given, Zone) else Zone.parse({"stores": given})
        rules = options.rules if zone.inherit_rules else zone.rules
        if zone.inherit_rules and zone.rules:
            rules = _overlaid(options.rules, subjects(), zone.rules)
        whole = {
            "costs": options.costs | zone.costs,
            "current_prices": options.current_prices | zone.current_prices,
            "rules": rules,
        }
        zones[name] = zone.model_copy(update=whole)
    return zones


def _overlaid(shared: list[Rule], subjects: list[str], own: list[Rule]) -> list[Rule]:
    """The shared rules in their places, or the zone's on the same subject; then its others."""
    unplaced: dict[str, list[Rule]] = {}
    for rule in own:
        unplaced.setdefault(rule.subject(), []).append(rule)
    rules = [
        unplaced[subject].pop(0) if unplaced.get(subject) else rule
        for rule, subject in zip(shared, subjects, strict=True)
    ]
    return rules + [rule for others in unplaced.values() for rule in others]


def check(model: DemandModel, options: OptimizeOptions) -> None:
    """Raises an InputError for options that do not fit the model."""
    if len(options.zones) * len(options.rules) > MAX_RULE_SCOPE:
        raise TooLarge(
            f"{len(options.rules):,} rules in each of {len(options.zones)} zones are more than "
            f"{MAX_RULE_SCOPE:,}.",
            "Price fewer zones at a time, or merge rules that set the same bounds.",
        )
    zones = zones_of(model, options)
    if len(zones) * len(model.products) > MAX_PRICES:
        raise TooLarge(
            f"{len(zones)} zones of {len(model.products):,} products are more than "
            f"{MAX_PRICES:,} prices.",
            "Price fewer zones at a time.",
        )
    model.check(options.horizon, [store for zone in zones.values() for store in zone.stores])
    _check_stores(zones)
    Grid(options.ladder.unit or model.currency_unit, options.ladder)
    products = {product.product for product in model.products}
    _check_known("ladder.prices", options.ladder.prices, products)
    for zone in zones.values():
        _check_known("costs", zone.costs, products)
        _check_known("current_prices", zone.current_prices, products)
        if options.needs_costs and not zone.costs and not _has_costs(model):
            raise no_costs()
    for zone in {id(zone.rules): zone for zone in zones.values()}.values():
        _check_rules(model, zone, products)
    if options.frontier == 1:
        raise InputError("A frontier needs at least two points.", "Set `frontier` to 2 or more.")


def no_costs() -> InputError:
    return InputError(
        "Profit cannot be maximised, as no product has a cost.",
        "Give costs (a cost column in the data, or `costs` in the request), or set `objective` to "
        "'revenue' and ask for no `frontier`.",
    )


def _has_costs(model: DemandModel) -> bool:
    return any(
        product.cost is not None or any(shelf.cost is not None for shelf in product.stores.values())
        for product in model.products
    )


def _check_stores(zones: dict[str, Zone]) -> None:
    home: dict[str, str] = {}
    for name, zone in zones.items():
        for store in zone.stores:
            if home.setdefault(store, name) != name:
                raise InputError(
                    f"The store {store!r} is in two zones, {home[store]!r} and {name!r}.",
                    "A store has one price list: keep it in one zone.",
                )


def _check_rules(model: DemandModel, zone: Zone, products: set[str]) -> None:
    sizes = Counter(product.category for product in model.products)
    covered = 0
    for index, rule in enumerate(zone.rules):
        _check_known(f"rules.{index} ({rule.type})", rule.named_products(), products)
        if not isinstance(rule, Scoped):
            continue
        if rule.category is not None:
            known = {name for name in sizes if name}
            _check_known(f"rules.{index} ({rule.type})", [rule.category], known, "category")
            covered += sizes[rule.category]
        elif rule.products is None:
            covered += len(products)
    if covered > MAX_RULE_SCOPE:
        raise TooLarge(
            f"The rules cover {covered:,} products between them; the limit is {MAX_RULE_SCOPE:,}.",
            "Merge rules that cover the same products.",
        )


def _check_known(where: str, names: Iterable[str], known: set[str], noun: str = "product") -> None:
    if unknown := [repr(name) for name in names if name not in known]:
        examples = name_some(map(repr, sorted(known)), 6)
        raise InputError(
            f"{where}: the model has no {noun} {name_some(unknown)}.",
            f"It has {examples}." if known else f"It has no {noun} at all.",
        )
