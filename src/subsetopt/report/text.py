"""What `summary()` returns."""

from functools import singledispatch
from typing import Any

from subsetopt.core.wording import counted, harmless
from subsetopt.report import averaging
from subsetopt.report.outline import Respell, outline_of
from subsetopt.report.sections import Section, wrapped
from subsetopt.results.average import Average


@singledispatch
def describe(found: Any, respell: Respell = str) -> str:
    """The terms come first, and the words that explain their columns after them."""
    best, title, _, terms, sections, notes = outline_of(found, respell, brief=True)
    heading = f"{harmless(title)}: {len(best.features):,} of {counted(len(best.run.encoding.order), 'candidate')}"
    key = wrapped(" ".join([terms.lead, *terms.notes]))
    table = terms._replace(title="", lead="", notes=()).text()
    return "\n\n".join(filter(None, [heading, table, key, *(section.text() for section in [*sections, notes])]))


@describe.register
def _describe_average(found: Average, respell: Respell = str) -> str:
    """Its best subset is one among many, so the probabilities take the place of that."""
    run, (inclusion, *others) = found.best.run, averaging.sections(found)
    target = "" if run.target is None else f" for {harmless(run.target)}"
    heading = f"Average{target} over the subsets of {counted(len(run.encoding.order), 'candidate')}"
    table, key = inclusion._replace(title="", lead="", notes=()), wrapped(" ".join([inclusion.lead, *inclusion.notes]))
    notes = [Section("Notes", notes=list(map(respell, found.notes)))] * bool(found.notes)
    return "\n\n".join([heading, table.text(), key, *(section.text() for section in [*others, *notes])])
