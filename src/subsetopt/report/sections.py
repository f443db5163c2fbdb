"""A result as titled tables, which a terminal, a notebook and the report each lay out in their own way."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from subsetopt.core.wording import counted, harmless
from subsetopt.report import summary
from subsetopt.results.selection import Selection

_GOALS = {
    "ric": "risk inflation criterion (ric)",
    "mse": "mean squared error (mse)",
    "mae": "mean absolute error (mae)",
    "mse_a": "adjusted mean squared error (mse_a)",
    "mae_a": "adjusted mean absolute error (mae_a)",
    "aic": "Akaike information criterion (aic)",
    "aicc": "corrected Akaike information criterion (aicc)",
    "bic": "Bayesian information criterion (bic)",
    "ebic": "extended Bayesian information criterion (ebic)",
    "cp": "Mallows's Cp",
}
_PERCENTAGE = re.compile(r"[\d.]+%")


class Section(NamedTuple):
    """A table with a sentence before it and notes after it. `marked` is the position of the chosen row."""

    title: str
    lead: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    marked: int | None = None
    notes: Sequence[str] = ()

    @property
    def cells(self) -> list[list[str]]:
        return [[f"{cell:.6g}" if isinstance(cell, float) else harmless(cell) for cell in row] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers."""
        columns = zip(*self.rows, strict=True)
        return [all(not isinstance(c, str) or _PERCENTAGE.fullmatch(c) for c in column) for column in columns]

    def text(self) -> str:
        lines = [self.title, summary.wrapped(harmless(self.lead))]
        if self.rows:
            rows = [list(self.header), *self.cells]
            sides = "".join(">" if numeric else "<" for numeric in self.numeric)
            if self.marked is not None:
                rows, sides = [["*" * (at == self.marked), *row] for at, row in enumerate(rows, -1)], "<" + sides
            lines += ["", summary.text_table(rows, sides)]
        return "\n".join([*lines, *(summary.wrapped(f"- {harmless(note)}") for note in self.notes)])


def verdict(best: Selection) -> str:
    """Say what is proven about the subset, in a sentence or two."""
    goals = _GOALS | {"loss": f"{best.run.loss.total_name} at size {best.size}"}
    goal = goals.get(best.criterion, best.criterion)
    if best.mrmr_score is not None:
        mixed = f"{best.run.loss.total_name} with as many terms and an mRMR score within the slack"
        goal = mixed if best.criterion == "loss" else "mRMR score"
    if best.status == "optimal":
        return f"No allowed subset has a better {goal}."
    cause = summary.VERDICTS[best.status].removeprefix("not proven: ").capitalize()
    if summary.only_size_is_unproven(best):
        return f"No allowed subset has a better {goal}. {cause}, so another size may be the better choice."
    return f"{cause}, so a subset with a better {goal} may exist ({summary.gap_of(best)})."


def of_answer(best: Selection) -> list[Section]:
    run = best.run
    candidates = counted(len(run.encoding.order), "candidate")
    lead = f"{len(best.features):,} of {candidates} chosen. Values are in the data's units."
    if best.size > len(best.features):
        lead += f" The size is {best.size}, since a term counts once for each independent column."
    if best.categorical_inputs and run.has_intercept:
        lead += " Levels are compared with the one that is not listed."
    intercept = [(summary.INTERCEPT, best.intercept)] if run.has_intercept else []
    coefficients = [*intercept, *((str(name), value) for name, value in best.coefficients.items())]
    sections = [
        Section("Coefficients", lead, ("column", "coefficient"), coefficients),
        Section("Fit", rows=summary.facts_of(best)),
    ]
    if best.runners_up:
        shown = [best, *best.runners_up[: summary.MOST_RUNNERS_UP]]
        name, sign = summary.objective_of(best)
        rows = [
            (
                rank,
                other.size,
                sign * other.objective,
                summary.difference(best.features, other.features) or "the answer",
            )
            for rank, other in enumerate(shown, start=1)
        ]
        lead = f"The best {len(shown)} subsets found. + adds a term to the answer, and - removes one."
        sections.append(Section("Runners-up", lead, ("rank", "size", name, "change"), rows, marked=0))
    return sections


def of_notes(best: Selection) -> Section:
    return Section("Notes", notes=[*best.notes, summary.CAVEAT])
