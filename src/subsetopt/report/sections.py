"""A result as titled tables, which a terminal, a notebook and the report each lay out in their own way."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from subsetopt.core.wording import counted, harmless
from subsetopt.report import summary

if TYPE_CHECKING:
    from subsetopt.results.selection import Path, Selection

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


class Displayed:
    """A result that adds some sections to those of its `best` selection."""

    def sections(self) -> list[Section]:
        return []

    def summary(self) -> str:
        """Describe the result in plain text."""
        answer, heading, notes = answer_of(self).summary().partition("\nNotes\n")
        return "\n".join([answer, *(section.text() + "\n" for section in self.sections())]) + heading + notes

    def report(self, path: str | os.PathLike[str], X: Any = None, y: Any = None) -> None:
        """Write one self-contained HTML page. With rows and their target, it also plots their residuals."""
        from subsetopt.report.page import write_report

        write_report(path, self, answer_of(self), X, y)

    def _repr_html_(self) -> str:
        from subsetopt.report.markup import fragment

        return fragment(self, answer_of(self))


def answer_of(result: Any) -> "Selection":
    """Return a result's best selection. A selection is its own."""
    return getattr(result, "best", result)


def changes(selections: Mapping[Any, "Selection"]) -> dict[Any, str]:
    """Say for each selection which terms enter (+) and leave (-) after the one before."""
    subsets = [selection.features for selection in selections.values()]
    return dict(zip(selections, map(summary.difference, [[], *subsets], subsets), strict=True))


def verdict(best: "Selection") -> str:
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


def of_answer(best: "Selection") -> list[Section]:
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


def of_path(path: "Path") -> Section:
    steps = changes(path)
    rows = [
        (size, each.loss_value, path.scores[size], "yes" if each.status == "optimal" else "no", steps[size])
        for size, each in path.items()
    ]
    choice = f"{path.criterion} prefers size {path.best.size}{'' if path.best.status == 'optimal' else ' so far'}"
    lead = f"The subset of least loss at each size; {choice}. + enters, - leaves."
    header = ("size", "loss", path.criterion, "proven", "change")
    return Section("Each size", lead, header, rows, list(path).index(path.best.size))


def of_trade_off(selections: Mapping[float, "Selection"]) -> Section:
    steps = changes(selections)
    rows = [(slack, s.mrmr_score, s.loss_value, summary.proof_of(s), steps[slack]) for slack, s in selections.items()]
    lead = (
        "The subset of least loss at each slack. + enters, - leaves. "
        f"The coefficients and the fit are those of the largest slack, {max(selections):g}."
    )
    return Section("Each slack", lead, ("slack", "mRMR score", "loss", "status", "change"), rows, marked=len(rows) - 1)


def of_notes(best: "Selection") -> Section:
    return Section("Notes", notes=[*best.notes, summary.CAVEAT])
