"""HTML for notebooks and for the report. Every value passes through the templates, which escape it."""

from typing import TYPE_CHECKING, Any

import jinja2

from subsetopt.core.wording import harmless
from subsetopt.report import sections

if TYPE_CHECKING:
    from subsetopt.results.selection import Selection

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("subsetopt.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["harmless"] = harmless


def fragment(found: Any, best: "Selection") -> str:
    """Return what a notebook shows."""
    return render("notebook.html", found, best)


def render(template: str, found: Any, best: "Selection", **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(
        best=best,
        verdict=sections.verdict(best),
        answer=sections.of_answer(best),
        extra=found.sections(),
        notes=sections.of_notes(best),
        **values,
    )
