"""The base of the option models that the library, the API and the command line share."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import pydantic_core
from pydantic import BaseModel, ConfigDict, ValidationError

from pricerung.errors import InputError


class Options(BaseModel):
    """Refuses unknown fields, so that a misspelt rule is never silently dropped."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,  # Store 54 is the store "54".
    )

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise InputError(describe_invalid(error.errors())) from None


class Result(BaseModel):
    """A reply. The docstring under each field becomes its description in the OpenAPI schema."""

    model_config = ConfigDict(use_attribute_docstrings=True)


def parse_json(text: str | bytes, what: str) -> Any:
    """Unlike the standard parser, this one limits nesting and refuses NaN and broken Unicode."""
    try:
        return pydantic_core.from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise InputError(f"{what} is not valid JSON: {error}.") from None


def describe_invalid(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's first few complaints as sentences, each with the path of its field."""
    sentences = []
    for error in list(errors)[:5]:
        path = ".".join(str(part) for part in error["loc"])
        unknown = error["type"] == "extra_forbidden"
        message = "Unknown field" if unknown else error["msg"].removeprefix("Value error, ")
        sentences.append(f"{path}: {message}" if path else message)
    return " ".join(f"{sentence.rstrip('.')}." for sentence in sentences)
