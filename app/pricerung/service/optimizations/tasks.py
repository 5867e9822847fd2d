"""Optimize and rescore. The numerics are imported late, because only child processes run them."""

from pricerung.pricing.options import Override
from pricerung.pricing.price_list import PriceList
from pricerung.service.database import reading, writing
from pricerung.service.idempotency import NO_CLAIM, Claim
from pricerung.service.jobs import lifecycle
from pricerung.service.models import operations as models
from pricerung.service.optimizations.operations import require_undecided
from pricerung.service.optimizations.schemas import Headline
from pricerung.service.optimizations.tables import OptimizationRow
from pricerung.service.rows import fetch


def optimize(id: str) -> None:
    from pricerung.pricing import optimizer

    with lifecycle.advancing(OptimizationRow, id) as (_, row):
        row.step, options = "Optimizing", row.options
    progress = lifecycle.reporter(OptimizationRow, id)
    price_list = optimizer.optimize(models.load(row.model_id), progress=progress, **options)
    text = price_list.model_dump_json()
    with lifecycle.advancing(OptimizationRow, id) as (session, row):
        row.recommended, row.summary = text, Headline.of(price_list).model_dump(mode="json")
        lifecycle.end(session, row, "ready")


def override(id: str, added: list[Override] | None, claim: Claim = NO_CLAIM) -> str:
    """Add overrides to the list or, with None, take all back."""
    from pricerung.pricing import optimizer

    # Rescoring is too slow to hold a lock through. If the list changes meanwhile, start again.
    while True:
        with reading() as session:
            base = require_undecided(fetch(session, OptimizationRow, id, whole=True))
        price_list = PriceList.model_validate_json(str(base.recommended))
        overrides = _merged([*map(Override.parse, base.overrides), *added]) if added else []
        if overrides:
            model = models.load(base.model_id)
            price_list = optimizer.rescore(model, price_list, overrides, **base.options)
        with writing() as session:
            row = require_undecided(fetch(session, OptimizationRow, id, lock=True))
            if row.revision == base.revision:
                row.revision += 1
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
