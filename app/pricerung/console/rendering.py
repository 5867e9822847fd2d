"""The Jinja environment, and where the files that pages load are kept."""

from datetime import UTC, datetime
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pydantic_core import to_json

from pricerung.console import wording

STATIC = Path(__file__).with_name("static")
PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))
PLOTLY_URL = f"/static/plotly-{version('plotly')}.js"


def _data(value: Any) -> Markup:
    """JSON for a script to read. With no `<` left in it, no name can end the element."""
    text = to_json(value, inf_nan_mode="null").decode().replace("<", r"\u003c")
    return Markup(f'<script type="application/json">{text}</script>')


def _moment(at: datetime) -> Markup:
    """The console's script turns it into the reader's own time."""
    at = at.astimezone(UTC)
    return Markup(f'<time datetime="{at.isoformat()}">{wording.when(at)}, {at:%H:%M} UTC</time>')


def _inline(path: Path) -> Markup:
    return Markup(path.read_text(encoding="utf-8"))


_templates = Environment(
    loader=PackageLoader("pricerung.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {
    "wording": wording,
    "STATIC": STATIC,
    "PLOTLY": PLOTLY,
    "PLOTLY_URL": PLOTLY_URL,
}
_templates.filters |= {
    "data": _data,
    "moment": _moment,
    "inline": _inline,
    "amount": wording.amount,
    "percent": wording.percent,
    "counted": wording.count,
    "when": wording.when,
    "prose": wording.prose,
}


def render(template: str, **context: Any) -> str:
    return _templates.get_template(template).render(context)
