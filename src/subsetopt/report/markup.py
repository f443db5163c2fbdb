"""HTML for notebooks and for the report. Every value passes through the templates, which escape it."""

from typing import Any

import jinja2

from subsetopt.core.wording import harmless
from subsetopt.report import proof, terms
from subsetopt.report.outline import Outline, outline_of

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("subsetopt.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["harmless"] = harmless


def fragment(found: Any) -> str:
    """Return what a notebook shows."""
    return render("notebook.html", outline_of(found))


def render(template: str, outline: Outline, **values: Any) -> str:
    best = outline.best
    folded = {"levels": terms.of_levels(best), "coefficients": terms.of_coefficients(best)}
    return _TEMPLATES.get_template(template).render(outline._asdict(), verdict=proof.verdict(best), **folded, **values)
