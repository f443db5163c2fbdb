"""Results as plain text."""

import textwrap
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from subsetopt.core.wording import counted, harmless, listing
from subsetopt.results.displayed import INTERCEPT
from subsetopt.results.run import Run
from subsetopt.results.selection import Path, Selection

CAVEAT = (
    "Fit statistics after selection are optimistic, and ordinary p-values do not apply. "
    "The best subset for these rows need not be the true one."
)
_WIDTH = 100
MOST_RUNNERS_UP = 20
VERDICTS = {
    "optimal": "proven",
    "time_limit": "not proven: time ran out",
    "interrupted": "not proven: stopped early",
    "heuristic": "not proven: the search was heuristic",
}


def of_selection(selection: Selection) -> str:
    run = selection.run
    heading = (
        f"Best subset{'' if selection.status == 'optimal' else ' found'}{_for_target(run)}: "
        f"{len(selection.features):,} of {counted(len(run.encoding.order), 'candidate')}, size {selection.size}"
    )
    coefficients = [(INTERCEPT, selection.intercept)] if run.has_intercept else []
    rows = [[harmless(name), _number(value)] for name, value in [*coefficients, *selection.coefficients.items()]]
    table = text_table([["column", "coefficient"], *rows], "<>") if rows else ""
    return _page(heading, table, text_table(facts_of(selection), "<<"), _runners_up(selection), _notes(run))


def of_path(path: Path) -> str:
    best, previous = path.best, None
    rows = [["", "size", "loss", harmless(path.criterion), "status", "features"]]
    for size, selection in path.items():
        numbers = [str(size), _number(selection.loss_value), _number(path.scores[size])]
        features = difference(previous.features, selection.features) if previous else _names(selection.features)
        rows.append(["*" if size == best.size else "", *numbers, proof_of(selection), features])
        previous = selection
    heading = f"Least {best.run.loss.total_name} at each size{_for_target(best.run)} (+ enters, - leaves)"
    caveat = "" if best.status == "optimal" else f" ({VERDICTS[best.status]})"
    choice = wrapped(f"* Best by {harmless(path.criterion)}{caveat}: {_names(best.features)}")
    table, effort = text_table(rows, "<>>><<"), text_table(_effort(best.run), "<<")
    return _page(heading, table, choice, _runners_up_at_each("size", path), effort, _notes(best.run))


def of_trade_off(trade_off: Mapping[float, Selection]) -> str:
    rows, previous = [["slack", "mRMR score", "loss", "status", "features"]], None
    for slack, selection in trade_off.items():
        numbers = [f"{slack:g}", _number(selection.mrmr_score or 0.0), _number(selection.loss_value)]
        features = difference(previous.features, selection.features) if previous else _names(selection.features)
        rows.append([*numbers, proof_of(selection), features or "(the same)"])
        previous = selection
    run = selection.run
    heading = f"Least {run.loss.total_name} at each slack{_for_target(run)} (+ enters, - leaves)"
    table, facts = text_table(rows, ">>><<"), text_table([*_rival_scores(run), *_effort(run)], "<<")
    return _page(heading, table, _runners_up_at_each("slack", trade_off), facts, _notes(run))


def proof_of(selection: Selection) -> str:
    return "proven" if selection.status == "optimal" else f"not proven ({selection.status}, {gap_of(selection)})"


def only_size_is_unproven(selection: Selection) -> bool:
    """Say whether a subset is the best of its size, which was chosen from unproven sizes or folds."""
    is_closed = selection.criterion == "loss" and selection.mrmr_score is None and selection.gap == 0
    return is_closed and selection.status != "optimal"


def _rival_scores(run: Run) -> list[list[str]]:
    """Return the mRMR scores with which to compare a subset's own. Only the mixed model falls short of the best."""
    scores = {"best score": run.best_score if run.criterion == "loss" else None, "greedy score": run.greedy_score}
    return [[name, _number(score)] for name, score in scores.items() if score is not None]


def facts_of(selection: Selection) -> list[list[str]]:
    facts = [["status", f"{selection.status} ({VERDICTS[selection.status]})"]]
    name, sign = objective_of(selection)
    if name != "loss":
        facts.append([name, _number(sign * selection.objective)])
    if only_size_is_unproven(selection):
        facts.append(["proven", f"the best subset of size {selection.size}, but not the choice of that size"])
    elif selection.status != "optimal":
        facts.append(["bound", f"{_number(sign * selection.bound)} ({gap_of(selection)})"])
    if selection.mrmr_score is not None and name == "loss":
        facts.append(["mRMR score", _number(selection.mrmr_score)])
    facts += _rival_scores(selection.run)
    return [
        *facts,
        ["loss", f"{_number(selection.loss_value)} ({selection.run.loss.total_name})"],
        *_effort(selection.run),
    ]


def objective_of(selection: Selection) -> tuple[str, int]:
    """Return the name and the sign under which to show the objective. People read an mRMR score, not its negative."""
    is_score = selection.mrmr_score is not None and selection.criterion != "loss"
    return ("mRMR score", -1) if is_score else (harmless(selection.criterion), 1)


def _effort(run: Run) -> list[list[str]]:
    return [["rows", f"{run.n_rows:,}"], ["search", f"{counted(run.nodes, 'node')} in {run.seconds:.3f} s"]]


def _runners_up(selection: Selection) -> str:
    name, sign = objective_of(selection)
    rows = []
    for rank, other in enumerate(selection.runners_up[:MOST_RUNNERS_UP], start=2):
        change = difference(selection.features, other.features)
        rows.append([str(rank), str(other.size), _number(sign * other.objective), change])
    return _runners_up_table(["rank", "size", name], rows, len(selection.runners_up) - len(rows))


def _runners_up_at_each(name: str, selections: Mapping[Any, Selection]) -> str:
    rows = [
        [f"{at:g}", str(rank), _number(other.loss_value), difference(selection.features, other.features)]
        for at, selection in selections.items()
        for rank, other in enumerate(selection.runners_up[:MOST_RUNNERS_UP], start=2)
    ]
    unshown = sum(len(selection.runners_up) for selection in selections.values()) - len(rows)
    return _runners_up_table([name, "rank", "loss"], rows, unshown)


def _runners_up_table(header: list[str], rows: list[list[str]], unshown: int) -> str:
    if not rows:
        return ""
    table = text_table([[*header, "change from the best"], *rows], ">>><")
    return f"Runners-up\n{table}" + (f"\n  and {unshown:,} more" if unshown else "")


def _notes(run: Run) -> str:
    return "\n".join(["Notes", *(wrapped(f"- {harmless(note)}") for note in (*run.notes, CAVEAT))])


def difference(before: Sequence[Hashable], after: Sequence[Hashable]) -> str:
    entering = [f"+{harmless(name)}" for name in after if name not in before]
    return " ".join([*entering, *(f"-{harmless(name)}" for name in before if name not in after)])


def _names(names: Sequence[Hashable]) -> str:
    return listing(names, harmless, most=len(names)) or "(none)"


def _for_target(run: Run) -> str:
    return "" if run.target is None else f" for {harmless(run.target)}"


def gap_of(selection: Selection) -> str:
    return f"gap {100 * selection.gap:.3g}%"


def _number(value: float) -> str:
    return f"{value:.7g}"


def wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False)


def text_table(rows: Sequence[Sequence[str]], alignments: str) -> str:
    layouts = [f"{side}{max(len(row[j]) for row in rows)}" for j, side in enumerate(alignments)]
    return "\n".join(("  " + "  ".join(map(format, row, layouts))).rstrip() for row in rows)


def _page(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
