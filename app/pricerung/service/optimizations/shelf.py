"""What earlier approvals have put on the shelves, and the price file that allows for it.

A list's current prices come from the sales, which do not show a list that was approved since.
So its changes alone would leave a mix of both lists, which nobody approved.
"""

from collections.abc import Iterable
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from pricerung.pricing.export import Format, price_file
from pricerung.pricing.price_list import PriceLine, PriceList
from pricerung.service.database import reading
from pricerung.service.datasets import operations as datasets
from pricerung.service.models.tables import ModelRow
from pricerung.service.optimizations.operations import price_list_of
from pricerung.service.optimizations.schemas import TakenBack
from pricerung.service.optimizations.tables import OptimizationRow
from pricerung.service.problems import Conflict
from pricerung.service.rows import fetch

Zones = dict[str, list[str]]  # The stores of each.


class Earlier(NamedTuple):
    id: str
    zones: Zones
    """Cut down to the stores in which the later list follows it."""
    newer_by: int
    """Its version of the sales, less the later list's."""


def heirs(old: Zones, new: Zones) -> Zones:
    """The new zones that share a store with each old one. Zones can be split or renamed."""
    home = {store: name for name, stores in new.items() for store in stores}
    return {name: sorted({home[s] for s in stores if s in home}) for name, stores in old.items()}


def earlier_lists(session: Session, row: OptimizationRow) -> list[Earlier]:
    """The approved lists that this one follows in any of its stores, the latest first.

    Those are all from the same sales or newer, and each store's last from older sales.
    """
    model = fetch(session, ModelRow, row.model_id)
    related = (
        ModelRow.dataset_id == model.dataset_id if model.dataset_id else ModelRow.id == model.id
    )
    approved = (
        sa.select(OptimizationRow.id, OptimizationRow.stores, ModelRow.dataset_version)
        .join(ModelRow)
        .where(related, OptimizationRow.approved_at.is_not(None), OptimizationRow.id != row.id)
        .order_by(OptimizationRow.approved_at.desc())
    )
    found, stores = [], _stores_of(row.stores)
    for id, zones, version in session.execute(approved):
        shared = {name: [s for s in members if s in stores] for name, members in zones.items()}
        earlier = Earlier(id, shared, (version or 0) - (model.dataset_version or 0))
        if _stores_of(shared):
            found.append(earlier)
        if earlier.newer_by < 0:
            stores -= _stores_of(shared)
    return found


def _stores_of(zones: Zones) -> set[str]:
    return {store for stores in zones.values() for store in stores}


def taken_back(session: Session, row: OptimizationRow, price_list: PriceList) -> list[TakenBack]:
    """The prices that this list leaves alone, but that an earlier one has moved."""
    if row.taken_back is not None:
        return [TakenBack.model_validate(entry) for entry in row.taken_back]
    kept = {(line.product, line.zone): line.price for line in price_list.prices if not line.change}
    found = {}
    for earlier in reversed(earlier_lists(session, row)):
        old = fetch(session, OptimizationRow, earlier.id)
        old_list, followers = price_list_of(old), heirs(earlier.zones, row.stores)
        seen = _zones_seen_since(session, row, old, old_list) if earlier.newer_by < 0 else []
        for move in (line for line in old_list.prices if line.change):
            for zone in followers[move.zone]:
                price = kept.get((move.product, zone), move.price)
                moved_since = move.zone in seen and price != move.current_price
                if price != move.price and not moved_since:
                    found[move.product, zone] = TakenBack(
                        product=move.product, zone=zone, price=move.price, optimization_id=old.id
                    )
    return list(found.values())


def _zones_seen_since(
    session: Session, row: OptimizationRow, old: OptimizationRow, old_list: PriceList
) -> list[str]:
    """The old list's zones that `row` has too, if its sales reach the day the old list began."""
    model = fetch(session, ModelRow, row.model_id)
    began = old_list.effective_date
    end = datasets.read(str(model.dataset_id), model.dataset_version).end
    if type(began) is not type(end) or end < began:  # type: ignore[operator]
        return []
    zones = {frozenset(stores) for stores in row.stores.values()}
    return [name for name, stores in old.stores.items() if frozenset(stores) in zones]


def preview(id: str, price_list: PriceList) -> tuple[list[Earlier], list[TakenBack]]:
    """What a person should know before they approve or export the list."""
    with reading() as session:
        row = fetch(session, OptimizationRow, id)
        earlier = [] if row.decision else earlier_lists(session, row)
        return earlier, taken_back(session, row, price_list)


def export(id: str, format: Format, changed: bool, rollback: bool) -> tuple[str, bytes]:
    """The price file's name and content. A rollback returns to the list's own current prices."""
    with reading() as session:
        row = fetch(session, OptimizationRow, id, whole=True)
        if changed and row.replaced_by:
            raise Conflict(
                f"The price list {id} has been replaced by {row.replaced_by}, so its changes "
                "would leave a mix of the two on the shelves.",
                "Export the later list, or all the prices of this one.",
            )
        price_list = price_list_of(row)
        if not rollback:
            price_list.prices = _from_shelf(price_list.prices, taken_back(session, row, price_list))
    kind = "rollback" if rollback else "changes" if changed else "prices"
    state = "replaced" if row.replaced_by else row.decision["status"] if row.decision else "draft"
    content = price_file(price_list, format, changed=changed, rollback=rollback)
    return f"{kind}-{state}-{id}.{format}", content


def _from_shelf(lines: list[PriceLine], entries: Iterable[TakenBack]) -> list[PriceLine]:
    updates = {
        (entry.product, entry.zone): {
            "current_price": entry.price,
            "reason": f"Takes back the price that the list {entry.optimization_id} set.",
        }
        for entry in entries
    }
    return [
        line.model_copy(update=update)
        if (update := updates.get((line.product, line.zone)))
        else line
        for line in lines
    ]
