"""What the search proved, what it cost, and which subsets came next."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from subsetopt.core.wording import counted
from subsetopt.report.numbers import percent, rounded, told_apart
from subsetopt.report.sections import Section, difference
from subsetopt.results.selection import Selection

MOST_RUNNERS_UP = 20
_CRITERIA = {
    "ric": "the risk inflation criterion",
    "mse": "the mean squared error",
    "mae": "the mean absolute error",
    "mse_a": "the adjusted mean squared error",
    "mae_a": "the adjusted mean absolute error",
    "aic": "Akaike's information criterion",
    "aicc": "Akaike's corrected information criterion",
    "bic": "the Bayesian information criterion",
    "ebic": "the extended Bayesian information criterion",
    "cp": "Mallows's Cp",
}
_CAUSES = {
    "time_limit": "time ran out",
    "interrupted": "the search was stopped early",
    "heuristic": "the search tried only the promising combinations",
}
_GAP = "the largest share of the loss by which a subset that is not yet ruled out could win"
_NO_BOUND = 0.995  # a gap from which the bound says nothing


def verdict(best: Selection) -> tuple[str, str]:
    """Say what is proven, in a few words and then in a sentence for someone who knows no statistics."""
    better = _better(best)
    if best.status == "optimal":
        return "Proven optimal.", f"No other allowed combination of the candidates {better}."
    cause = _CAUSES[best.status].capitalize()
    if _only_size_is_unproven(best):
        other_size = "so another size may be the better choice"
        return "Best of its size.", f"No other allowed combination {better}. {cause}, {other_size}."
    rest = f"{cause}, so that is not proven of the rest."
    if _is_wide(best) and best.status != "interrupted":
        rest = "With more columns than rows there are too many to rule out, so it is usual to have no proof."
    return "Best found.", f"Of the combinations that the search examined, none {better}. {rest}"


def status_of(selection: Selection) -> str:
    """Return a cell for a table of selections."""
    if selection.status == "optimal":
        return "proven"
    return f"not proven (gap {percent(selection.gap)})" if _has_bound(selection) else "best found"


def key_to(selections: Iterable[Selection]) -> list[str]:
    """Explain the gaps that `status_of` shows."""
    has_gap = any(each.status != "optimal" and _has_bound(each) for each in selections)
    return [f"The gap is {_GAP}."] if has_gap else []


def of_search(best: Selection) -> Section:
    run, (name, sign) = best.run, _objective(best)
    value, bound = told_apart([sign * best.objective, sign * best.bound])
    rows = [("status", _status(best))]
    if name == "size":
        rows.append((name, f"{best.size} (the aim is the least size within the tolerance, and then the least loss)"))
    elif name in _CRITERIA:
        rows.append((name, f"{value} ({_CRITERIA[name]}, which weighs fit against size; lower is better)"))
    else:
        rows.append((name, f"{value} (the {run.loss_name})" if name == "loss" else value))
    if best.status != "optimal" and _has_bound(best) and not _only_size_is_unproven(best):
        rows.append(("bound", f"{bound} (no subset can do better than this)"))
        rows.append(("gap", f"{percent(best.gap)} ({_GAP})"))
    if best.mrmr_score is not None and name == "loss":
        rows.append(("mRMR score", rounded(best.mrmr_score, 4)))
    # Only the mixed model falls short of the best score.
    scores = {"best score": run.best_score if run.criterion == "loss" else None, "greedy score": run.greedy_score}
    rows += [(label, rounded(score, 4)) for label, score in scores.items() if score is not None]
    if best.size != len(best.features):
        rows.append(("size", f"{best.size:,} (a term counts once for each independent column that it brings)"))
    nodes = f", for {counted(run.nodes, 'node')} (families of subsets that were examined)" if run.nodes else ""
    lead = "" if best.mrmr_score is None else "The mRMR score is relevance to the target less redundancy among terms."
    return Section("Search", lead, rows=[*rows, ("time", f"{rounded(run.seconds, 2)} s{nodes}")])


def of_runners_up(best: Selection) -> list[Section]:
    name, sign = _objective(best)
    rows: list[tuple[Any, ...]] = [
        (rank, other.size, sign * other.objective, difference(best.features, other.features) or "the answer")
        for rank, other in enumerate([best, *best.runners_up[:MOST_RUNNERS_UP]], start=1)
    ]
    lead = "The next best subsets."
    notes, header = _unshown(len(best.runners_up) + 1 - len(rows)), ["rank", "size", name, "change"]
    if best.window is not None:
        proven = ", and no other is" if best.window.status == "complete" else ""
        ranked = counted(len(best.runners_up) + 1, "subset")
        lead = f"{ranked} found within {best.window.within:g} of the best{proven}."
    lead += " + adds a term to the answer, and - removes one."
    if best.weight is not None:
        lead += " A subset's weight is its share of the evidence among these."
        header.insert(3, "weight")
        shares = [percent(other.weight or 0.0) for other in (best, *best.runners_up[:MOST_RUNNERS_UP])]
        rows = [(*row[:3], share, row[3]) for row, share in zip(rows, shares, strict=True)]
    return [Section("Runners-up", lead, header, rows, 0, notes)] if best.runners_up or best.window else []


def of_runners_up_at_each(name: str, selections: Mapping[Any, Selection]) -> list[Section]:
    rows = [
        (f"{at:g}", rank, other.loss_value, difference(selection.features, other.features))
        for at, selection in selections.items()
        for rank, other in enumerate(selection.runners_up[:MOST_RUNNERS_UP], start=2)
    ]
    notes = _unshown(sum(len(selection.runners_up) for selection in selections.values()) - len(rows))
    return (
        [Section("Runners-up", "", (name, "rank", "loss", "change from the best"), rows, notes=notes)] if rows else []
    )


def _unshown(count: int) -> list[str]:
    return [f"Not shown: {count:,} more."] if count else []


def _status(best: Selection) -> str:
    if best.status == "optimal":
        return "optimal (proven: no allowed subset is better)"
    if _only_size_is_unproven(best):
        return f"{best.status} (size {best.size} has no better subset, but the choice of that size is not proven)"
    if _is_wide(best) and best.status != "interrupted":
        return f"best found ({best.status}; with more columns than rows, it is usual to have no proof)"
    return f"best found ({best.status}; not proven, since {_CAUSES[best.status]})"


def _better(best: Selection) -> str:
    """Say what another combination would have to do to win."""
    if best.mrmr_score is not None and best.criterion == "loss":
        return "fits better with as many terms and an mRMR score within the slack"
    if best.mrmr_score is not None:
        return "has a better mRMR score, which rewards relevance to the target and penalises overlap among terms"
    if best.criterion == "loss":
        return "fits these rows better at the same size"
    if best.criterion == "size":
        return "is within the tolerance at a smaller size, or fits better at this one"
    criterion = _CRITERIA.get(best.criterion, best.criterion)
    return f"strikes a better balance of fit and simplicity, as measured by {criterion}"


def _objective(selection: Selection) -> tuple[str, int]:
    """Return the name and the sign under which to show the objective. People read an mRMR score, not its negative."""
    is_score = selection.mrmr_score is not None and selection.criterion != "loss"
    return ("mRMR score", -1) if is_score else (selection.criterion, 1)


def _only_size_is_unproven(selection: Selection) -> bool:
    """Say whether a subset is the best of its size, which was chosen from unproven sizes or folds."""
    is_closed = selection.criterion == "loss" and selection.mrmr_score is None and selection.gap == 0
    return is_closed and selection.status != "optimal"


def _has_bound(selection: Selection) -> bool:
    return math.isfinite(selection.bound) and selection.gap < _NO_BOUND


def _is_wide(best: Selection) -> bool:
    return int(best.run.encoding.starts[-1]) > best.n_rows and not _has_bound(best)
