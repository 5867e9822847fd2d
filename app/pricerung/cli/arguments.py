"""From words on the command line to the options that the library and the API take."""

import json
from pathlib import Path
from typing import Any

from typer import BadParameter

from pricerung.errors import InputError

Fields = dict[str, Any]

_ROLES_OF_MANY_COLUMNS = ("promo", "void", "factors", "ignore")


def given(**fields: Any) -> Fields:
    """The fields that the user set, so that each default stands only in its option model."""
    return {name: value for name, value in fields.items() if value not in (None, {})}


def merged(*layers: Fields) -> Fields:
    """Later layers win, field by field at any depth."""
    whole: Fields = {}
    for layer in layers:
        for name, value in layer.items():
            both = isinstance(value, dict) and isinstance(whole.get(name), dict)
            whole[name] = merged(whole[name], value) if both else value
    return whole


def settings(pairs: list[str] | None) -> Fields:
    """`ladder.endings=[0.99]` is {"ladder": {"endings": [0.99]}}. A value is JSON, or else text."""
    layers = []
    for pair in pairs or []:
        path, text = _split(pair, "KEY=VALUE")
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            value = text
        for name in reversed(path.split(".")):
            value = {name: value}
        layers.append(value)
    return merged(*layers)


def share(text: str) -> float:
    """`0.1` or `10%`. A bare `10` is refused: as a share it would lift the limit that was meant."""
    try:
        value = float(f"{text[:-1]}e-2" if text.endswith("%") else text)
    except ValueError:
        raise BadParameter(f"{text!r} is not a share such as 0.1 or 10%.") from None
    if value >= 1 and not text.endswith("%"):
        raise BadParameter(f"{text} would be {100 * value:g}%. Write {text}% or {value / 100:g}.")
    return value


def column_mapping(pairs: list[str] | None) -> Fields:
    """`promo=deal,feat` names two columns, and `product.value=cheese` is a constant."""
    mapping: Fields = {}
    for pair in pairs or []:
        role, header = _split(pair, "ROLE=HEADER")
        if role in _ROLES_OF_MANY_COLUMNS:
            mapping[role] = [*mapping.get(role, []), *header.split(",")]
        elif role.endswith(".value"):
            mapping[role.removesuffix(".value")] = {"value": header}
        else:
            mapping[role] = header
    return mapping


def rules_file(path: Path | None) -> Fields:
    if path is None:
        return {}
    remedy = 'Give a list such as [{"type": "max_changes", "count": 8}], or an object of options.'
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.", remedy) from None
    if isinstance(content, list):
        return {"rules": content}
    if not isinstance(content, dict):
        raise InputError(f"{path} holds no rules.", remedy)
    # A body that was written for the API works here too.
    return {name: value for name, value in content.items() if name not in ("model_id", "name")}


def output_format(path: Path, formats: tuple[str, ...]) -> Any:
    ending = path.suffix.lower().removeprefix(".")
    if ending not in formats:
        raise BadParameter(f"{path} must end in .{', .'.join(formats)}.", param_hint="--out")
    return ending


def check_output(path: Path, others: list[Path | None]) -> None:
    """Refuse before the work what could not be written after it, or would destroy a file."""
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist.", "Make it first.")
    if any(other and other.resolve() == path.resolve() for other in others):
        raise InputError(
            f"Writing {path} would replace another file of this command.", "Choose another name."
        )


def _split(pair: str, form: str) -> tuple[str, str]:
    key, equals, value = pair.partition("=")
    if not (key and equals):
        raise BadParameter(f"{pair!r} is not of the form {form}.")
    return key, value
