"""What each type of result shows beside its best selection. A new type registers a function here."""

from collections.abc import Mapping
from functools import singledispatch
from typing import Any

from subsetopt.core.wording import counted
from subsetopt.report import summary
from subsetopt.report.sections import Section
from subsetopt.results.inference import Inference
from subsetopt.results.resampling import CrossValidation, Stability, Validation, standard_error
from subsetopt.results.selection import Path, Selection
from subsetopt.results.trade_off import TradeOff

_MOST_TERMS = 30


@singledispatch
def sections_of(found: object) -> list[Section]:
    return []


@sections_of.register
def _of_path(path: Path) -> list[Section]:
    steps = changes(path)
    rows = [
        (size, each.loss_value, path.scores[size], "yes" if each.status == "optimal" else "no", steps[size])
        for size, each in path.items()
    ]
    choice = f"{path.criterion} prefers size {path.best.size}{'' if path.best.status == 'optimal' else ' so far'}"
    lead = f"The subset of least loss at each size; {choice}. + enters, - leaves."
    header = ("size", "loss", path.criterion, "proven", "change")
    return [Section("Each size", lead, header, rows, list(path).index(path.best.size))]


@sections_of.register
def _of_trade_off(selections: TradeOff) -> list[Section]:
    steps = changes(selections)
    rows = [(slack, s.mrmr_score, s.loss_value, summary.proof_of(s), steps[slack]) for slack, s in selections.items()]
    lead = (
        "The subset of least loss at each slack. + enters, - leaves. "
        f"The coefficients and the fit are those of the largest slack, {max(selections):g}."
    )
    return [
        Section("Each slack", lead, ("slack", "mRMR score", "loss", "status", "change"), rows, marked=len(rows) - 1)
    ]


@sections_of.register
def _of_cross_validation(found: CrossValidation) -> list[Section]:
    chosen, errors = found.size, found.standard_errors
    rule = "least held-out loss" if found.rule == "min" else "smallest within a standard error of the least loss"
    lead = (
        f"The search was repeated in each of {counted(len(found.losses[chosen]), 'fold')}. Size {chosen} is chosen "
        f"({rule}). The loss is the {found.best.run.loss.mean_name}; that of the chosen size is slightly optimistic."
    )
    steps = changes(found.path)
    rows = [(k, mean, errors[k], steps[k]) for k, mean in found.means.items()]
    header = ("size", "held-out loss", "standard error", "change on all rows")
    return [Section("Cross-validation", lead, header, rows, list(found.path).index(chosen), found.notes)]


@sections_of.register
def _of_stability(found: Stability) -> list[Section]:
    chosen = set(found.best.features)
    seen = [(name, share) for name, share in found.frequencies.items() if share or name in chosen]
    shown = [(name, share) for rank, (name, share) in enumerate(seen) if rank < _MOST_TERMS or name in chosen]
    rows = [(str(name), f"{share:.0%}", "yes" if name in chosen else "no") for name, share in shown]
    lead = (
        f"The search was repeated on {counted(len(found.subsets), found.unit)}, "
        f"of which {found.agreement:.0%} chose exactly the same subset."
    )
    rarer = [f"Not shown: {counted(len(seen) - len(shown), 'rarer term')}."] if len(seen) > len(shown) else []
    return [Section("Stability", lead, ("term", "chosen", "in the answer"), rows, notes=rarer + found.notes)]


@sections_of.register
def _of_validation(found: Validation) -> list[Section]:
    lead = f"Each of {counted(len(found.losses), 'fold')} chose and fitted its own subset."
    rows = [
        ("held out", found.loss, found.standard_error),
        ("training", float(found.training_losses.mean()), standard_error(found.training_losses)),
    ]
    header = ("rows", found.best.run.loss.mean_name, "standard error")
    return [Section("Validation", lead, header, rows), *_of_stability(found)]


@sections_of.register
def _of_inference(found: Inference) -> list[Section]:
    lead = (
        f"From {counted(len(found.rows), 'row')} that took no part in the choice, so these {100 * found.level:g}% "
        "intervals hold, each on its own. Trying other splits until they please would void them. "
        "The selection's own coefficients come from the other rows."
    )
    rows = [(str(name), *values) for name, *values in found.to_frame().itertuples()]
    header = ("column", "estimate", "standard error", "low", "high", "p-value")
    return [Section("Estimates on held-out rows", lead, header, rows)]


def changes(selections: Mapping[Any, Selection]) -> dict[Any, str]:
    """Say for each selection which terms enter (+) and leave (-) after the one before."""
    subsets = [selection.features for selection in selections.values()]
    return dict(zip(selections, map(summary.difference, [[], *subsets], subsets), strict=True))
