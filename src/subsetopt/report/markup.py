"""HTML for notebooks and for the report. Every value passes through the templates, which escape it."""

from typing import Any

import jinja2

from subsetopt.core.wording import harmless
from subsetopt.report import sections
from subsetopt.report.details import sections_of
from subsetopt.results.displayed import answer_of
from subsetopt.results.selection import Selection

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
    return render("notebook.html", found, answer_of(found))


def render(template: str, found: Any, best: Selection, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(
        best=best,
        verdict=sections.verdict(best),
        answer=sections.of_answer(best),
        extra=sections_of(found),
        notes=sections.of_notes(best),
        **values,
    )
