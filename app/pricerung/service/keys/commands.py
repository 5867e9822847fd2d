"""Keys from the command line, which may be the first thing ever to open the database."""

from collections.abc import Sequence

from pricerung.service.keys import operations
from pricerung.service.keys.schemas import SCOPES, Key, KeyRequest
from pricerung.service.migration import migrate


def create(name: str, scopes: Sequence[str] | None = None) -> str:
    request = KeyRequest.parse({"name": name, "scopes": list(scopes or SCOPES)})
    migrate()
    return operations.create(request)


def listing() -> list[Key]:
    migrate()
    return operations.listing()


def revoke(name: str) -> None:
    migrate()
    operations.revoke(name)
