"""The service's own errors, and every error as an RFC 9457 problem document."""

from http import HTTPStatus

from pricerung.errors import PricerungError, TooLarge
from pricerung.options import Result


class Unauthorized(PricerungError):
    code = "unauthorized"


class Forbidden(PricerungError):
    code = "forbidden"


class NotFound(PricerungError):
    code = "not-found"


class Conflict(PricerungError):
    code = "conflict"


class QueueFull(PricerungError):
    code = "queue-full"


class Unavailable(PricerungError):
    code = "unavailable"


class Unexpected(PricerungError):
    code = "internal-error"

    @classmethod
    def during(cls, work: str) -> "Unexpected":
        """The exception's own text stays in the log: it can quote data or settings."""
        return cls(
            f"pricerung met a fault of its own during {work}. Your data is not at fault.",
            "Try again. If it recurs, give this id to whoever runs the service, for its log.",
        )


_STATUSES: dict[type[PricerungError], int] = {
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    QueueFull: 429,
    Unexpected: 500,
    Unavailable: 503,
}


class Problem(Result):
    """What went wrong, and what to do about it (RFC 9457)."""

    type: str
    """`urn:pricerung:` and a code that programs can rely on."""
    title: str
    status: int
    detail: str
    """The cause, then the remedy."""
    remedy: str | None = None
    row: int | None = None
    """The row of the file that the cause is in."""
    column: str | None = None

    @classmethod
    def of(cls, error: PricerungError) -> "Problem":
        return cls(
            type=f"urn:pricerung:{error.code}",
            title=error.code.replace("-", " ").capitalize(),
            status=next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 422),
            detail=str(error),
            remedy=error.remedy or None,
            row=error.row,
            column=error.column,
        )

    @classmethod
    def plain(cls, status: int, detail: str) -> "Problem":
        return cls(
            type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=detail
        )
