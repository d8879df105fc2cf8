"""HTML from the templates. Everything that is put into one is escaped."""

import base64
from typing import Any

import jinja2

from jaxfem.fitting.result import brief

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("jaxfem.plot"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "brief": brief,
    "inline": lambda figure: f"data:image/png;base64,{base64.b64encode(figure.png()).decode()}",
}


def page(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def part(macro: str, *arguments: Any) -> str:
    return str(getattr(_TEMPLATES.get_template("parts.html").module, macro)(*arguments))
