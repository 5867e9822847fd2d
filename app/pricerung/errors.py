"""The errors that a user can act on. Each names its cause and, where there is one, a remedy."""


class PricerungError(Exception):
    """`code` is stable for programs; `cause` and `remedy` are whole sentences for people."""

    code = "failed"

    def __init__(
        self, cause: str, remedy: str = "", *, row: int | None = None, column: str | None = None
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.row = row
        self.column = column

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class InputError(PricerungError, ValueError):
    """The data or the options cannot be used as they are."""

    code = "invalid-input"


class TooLarge(InputError):
    """The input is past a stated limit."""

    code = "too-large"


class NotEnoughEvidence(InputError):
    """The data is sound, but too short or too still to learn from."""

    code = "not-enough-evidence"


class RulesConflict(InputError):
    """No price list keeps all the hard rules."""

    code = "rules-conflict"
