"""What `summary()` returns."""

from typing import Any

from subsetopt.core.wording import counted, harmless
from subsetopt.report.outline import Respell, outline_of
from subsetopt.report.sections import wrapped


def describe(found: Any, respell: Respell = str) -> str:
    """The terms come first, and the words that explain their columns after them."""
    best, title, _, terms, sections, notes = outline_of(found, respell, brief=True)
    heading = f"{harmless(title)}: {len(best.features):,} of {counted(len(best.run.encoding.order), 'candidate')}"
    key = wrapped(" ".join([terms.lead, *terms.notes]))
    table = terms._replace(title="", lead="", notes=()).text()
    return "\n\n".join(filter(None, [heading, table, key, *(section.text() for section in [*sections, notes])]))
