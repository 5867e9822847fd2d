"""Optimize and rescore. The numerics are imported late, because only child processes run them."""

from collections.abc import Callable

from pricerung.pricing.checks import zones_of
from pricerung.pricing.options import OptimizeOptions, Override
from pricerung.pricing.price_list import PriceList
from pricerung.service.database import reading, writing
from pricerung.service.idempotency import NO_CLAIM, Claim
from pricerung.service.jobs import lifecycle
from pricerung.service.keys.schemas import Caller
from pricerung.service.models import operations as models
from pricerung.service.optimizations.operations import require_undecided
from pricerung.service.optimizations.schemas import Headline
from pricerung.service.optimizations.tables import OptimizationRow
from pricerung.service.problems import NotFound
from pricerung.service.rows import fetch


def optimize(id: str) -> None:
    from pricerung.pricing import optimizer

    with lifecycle.advancing(OptimizationRow, id) as (_, row):
        row.step, options = "Optimizing", row.options
    progress = lifecycle.reporter(OptimizationRow, id)
    model = models.load(row.model_id)
    price_list = optimizer.optimize(model, progress=progress, **options)
    text, zones = price_list.model_dump_json(), zones_of(model, OptimizeOptions.parse(options))
    with lifecycle.advancing(OptimizationRow, id) as (session, row):
        row.recommended, row.size = text, len(text)
        row.summary = Headline.of(price_list).model_dump(mode="json")
        row.stores = {name: zone.stores for name, zone in zones.items()}
        lifecycle.end(session, row, "ready")


def add_overrides(id: str, added: list[Override], caller: Caller, claim: Claim) -> str:
    return _revise(id, lambda overrides, _: _merged([*overrides, *added]), caller, claim)


def remove_overrides(id: str, product: str | None, zone: str | None, caller: Caller) -> str:
    """Of one product or all, in one zone or all."""

    def remaining(overrides: list[Override], price_list: PriceList) -> list[Override]:
        each = overrides if zone is None else _zone_by_zone(overrides, price_list, product)
        kept = [o for o in each if product not in (None, o.product) or zone not in (None, o.zone)]
        if len(kept) == len(each) and (product or zone):
            raise NotFound("The price list has no such override.", "See its `overrides`.")
        return kept

    return _revise(id, remaining, caller, NO_CLAIM)


def _zone_by_zone(
    overrides: list[Override], price_list: PriceList, product: str | None
) -> list[Override]:
    """With the product's override for all zones split up, so that one zone can go back."""
    given = {(entry.product, entry.zone): entry for entry in overrides}
    others = [entry for entry in overrides if product not in (None, entry.product)]
    return others + [
        entry.model_copy(update={"zone": line.zone})
        for line in price_list.prices
        if product in (None, line.product)
        and (entry := given.get((line.product, line.zone)) or given.get((line.product, None)))
    ]


def _revise(
    id: str,
    change: Callable[[list[Override], PriceList], list[Override]],
    caller: Caller,
    claim: Claim,
) -> str:
    from pricerung.pricing import optimizer

    # Rescoring is too slow to hold a lock through. If the list changes meanwhile, start again.
    while True:
        with reading() as session:
            base = require_undecided(fetch(session, OptimizationRow, id, whole=True))
        price_list = PriceList.model_validate_json(str(base.recommended))
        overrides = change([*map(Override.parse, base.overrides)], price_list)
        if overrides:
            model = models.load(base.model_id)
            price_list = optimizer.rescore(model, price_list, overrides, **base.options)
        with writing() as session:
            row = require_undecided(fetch(session, OptimizationRow, id, lock=True))
            if row.revision == base.revision:
                row.revision, row.revised_by = row.revision + 1, caller.key_id
                row.overrides = [entry.model_dump(mode="json") for entry in overrides]
                row.overridden = price_list.model_dump_json() if overrides else None
                row.summary = Headline.of(price_list).model_dump(mode="json")
                return claim.record(session, id)


def _merged(overrides: list[Override]) -> list[Override]:
    """The last word on each product and zone; one for all zones replaces those for single ones."""
    by_product: dict[str, dict[str | None, Override]] = {}
    for entry in overrides:
        earlier = by_product.get(entry.product, {}) if entry.zone else {}
        by_product[entry.product] = earlier | {entry.zone: entry}
    return [entry for zones in by_product.values() for entry in zones.values()]
