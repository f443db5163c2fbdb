"""What each type of result shows beside its best selection. A new type registers a function here."""

from collections.abc import Mapping
from dataclasses import replace
from functools import singledispatch
from typing import Any

from subsetopt.core.deviance import Deviance
from subsetopt.core.loss import AbsoluteLoss
from subsetopt.core.wording import counted
from subsetopt.report import averaging, proof
from subsetopt.report.numbers import rounded
from subsetopt.report.outcomes import held_out_quality, scale_of, typical_error
from subsetopt.report.sections import Section, difference
from subsetopt.results.average import Average
from subsetopt.results.inference import Inference
from subsetopt.results.path import Path
from subsetopt.results.resampling import CrossValidation, Stability, Validation, standard_error
from subsetopt.results.selection import Selection
from subsetopt.results.statistics import statistics_of, unlogged_target
from subsetopt.results.trade_off import TradeOff

_MOST_TERMS = 30
_STABLE = 0.8  # of the samples
_SHARES = {"r2": "R²", "pseudo_r2": "pseudo R²"}
_CHANGES = "+ marks a term that enters, and - one that leaves."
_FOLDS = "A fold holds some rows out, and tests on them what the others chose."
_STANDARD_ERROR = "A standard error is the uncertainty of the figure beside it."
_RULES = {
    "min": "least held-out loss",
    "one_se": "smallest within a standard error of the least loss",
    "average": "it stands best for an average of all the models, weighted by their held-out loss",
}


@singledispatch
def sections_of(found: object) -> list[Section]:
    """Return the tables that follow the fit of the best selection."""
    return []


@singledispatch
def evidence_of(found: object) -> list[str]:
    """Say in plain sentences how the answer fared on other rows. A report opens with them."""
    return []


sections_of.register(Average, averaging.sections)
evidence_of.register(Average, averaging.evidence)


@sections_of.register
def _of_path(path: Path) -> list[Section]:
    steps, best = changes(path), path.best
    shares = [name for name in _SHARES if name in statistics_of(best.run, best.answer)]
    rows = []
    for size, each in path.items():
        share = [f"{statistics_of(each.run, each.answer)[name]:.3f}" for name in shares]
        rows.append((size, *share, each.loss_value, path.scores[size], proof.status_of(each), steps[size]))
    choice = f"{path.criterion} prefers the marked size, {best.size}{'' if best.status == 'optimal' else ' so far'}"
    lead = f"The subset of least loss ({best.run.loss_name}) at each size. {_CHANGES} The criterion {choice}."
    header = ("size", *map(_SHARES.__getitem__, shares), "loss", path.criterion, "status", "change")
    sizes = Section("Each size", lead, header, rows, list(path).index(best.size), proof.key_to(path.values()))
    return [sizes, *proof.of_runners_up_at_each("size", path)]


@sections_of.register
def _of_trade_off(found: TradeOff) -> list[Section]:
    steps = changes(found)
    rows = [(f"{at:g}", s.mrmr_score, s.loss_value, proof.status_of(s), steps[at]) for at, s in found.items()]
    lead = (
        f"The subset of least loss at each slack, which is the share of the best mRMR score that it may give up. "
        f"{_CHANGES} The terms and the fit above are those of the largest slack, {max(found):g}."
    )
    header = ("slack", "mRMR score", "loss", "status", "change")
    slacks = Section("Each slack", lead, header, rows, len(rows) - 1, proof.key_to(found.values()))
    return [slacks, *proof.of_runners_up_at_each("slack", found)]


@sections_of.register
def _of_cross_validation(found: CrossValidation) -> list[Section]:
    chosen, errors = found.size, found.standard_errors
    rule, ridge = _RULES[found.rule], ""
    if found.grid:
        tried = ", ".join(f"{each:g}" for each in sorted(found.grid))
        ridge = f" A ridge shrinks the coefficients, which steadies predictions. Of {tried}, the choice fell on "
        ridge += f"{found.ridge:g}, and the table is for that one."
    lead = (
        f"The search was repeated in each of {counted(len(found.losses[chosen]), 'fold')}. Size {chosen} is chosen "
        f"({rule}).{ridge} "
        f"The loss is the {found.best.run.loss.mean_name}; that of the chosen size is slightly optimistic. "
        f"{_FOLDS} {found.scheme} {_STANDARD_ERROR} {_CHANGES}"
    )
    steps = changes(found.path)
    rows = [(k, mean, errors[k], steps[k]) for k, mean in found.means.items()]
    header = ("size", "held-out loss", "standard error", "change on all rows")
    section = Section(
        "Cross-validation", lead, header, rows, list(found.path).index(chosen), found.notes, may_abridge=True
    )
    checks = found.stability if found.validation is None else replace(found.validation, stability=found.stability)
    return [_with_typical_errors(section, found.best), *sections_of(checks)]


@sections_of.register
def _of_stability(found: Stability) -> list[Section]:
    chosen = set(found.best.features)
    seen = [(name, share) for name, share in found.frequencies.items() if share or name in chosen]
    shown = [(name, share) for rank, (name, share) in enumerate(seen) if rank < _MOST_TERMS or name in chosen]
    rows = [(str(name), f"{share:.0%}", "yes" if name in chosen else "no") for name, share in shown]
    lead = (
        f"The search was repeated on {counted(len(found.subsets), found.unit)}, "
        f"of which {found.agreement:.0%} chose exactly the same subset."
        + ("" if isinstance(found, Validation) else f" {found.scheme}")
    )
    rarer = [f"Not shown: {counted(len(seen) - len(shown), 'rarer term')}."] if len(seen) > len(shown) else []
    section = Section("Stability", lead, ("term", "chosen", "in the answer"), rows, notes=rarer + found.notes)
    return [section, *averaging.of_clusters(found.clusters, found.frequencies)]


@sections_of.register
def _of_validation(found: Validation) -> list[Section]:
    lead = (
        f"Each of {counted(len(found.losses), found.unit)} chose and fitted its own subset. "
        f"{_FOLDS} {found.scheme} {_STANDARD_ERROR}"
    )
    rows = [
        ("held out", found.loss, found.standard_error),
        ("training", float(found.training_losses.mean()), standard_error(found.training_losses)),
    ]
    header = ("rows", found.best.run.loss.mean_name, "standard error")
    section = Section("Validation", lead, header, rows, notes=[] if found.stability is None else found.notes)
    return [_with_typical_errors(section, found.best), *_of_stability(found.stability or found)]


@sections_of.register
def _of_inference(found: Inference) -> list[Section]:
    lead = (
        f"From {counted(len(found.rows), 'row')} that took no part in the choice, so these {100 * found.level:g}% "
        "intervals hold, each on its own. Trying other splits until they please would void them. "
        f"The selection's own coefficients come from the other rows. {found.scheme} "
        f"{_STANDARD_ERROR} A p-value is the chance of an estimate so far from 0 if the column had no effect."
    )
    frame, scale = found.to_frame(), scale_of(found.best.run)
    rows = [(str(name), *values, _p_value(p)) for name, *values, p in frame.itertuples()]
    header = ["column", "estimate", "standard error", "low", "high", "p-value"]
    if isinstance(found.best.run.loss, Deviance):
        header.append(f"{scale.name} for one unit")
        ratios = frame[["estimate", "low", "high"]].map(scale.show).itertuples(index=False)
        rows = [(*row, "{} ({} to {})".format(*each)) for row, each in zip(rows, ratios, strict=True)]
    return [Section("Estimates on held-out rows", lead, header, rows, preview=24)]


@evidence_of.register
def _from_cross_validation(found: CrossValidation) -> list[str]:
    if found.validation is not None:
        return _from_validation(replace(found.validation, stability=found.stability))
    result = held_out_quality(found.best, found.means[found.size])
    caveat = "Those rows chose the size, so expect a little worse of new ones."
    return [f"On rows that were held out of the search, {result}. {caveat}", *evidence_of(found.stability)]


@evidence_of.register
def _from_stability(found: Stability) -> list[str]:
    features = found.best.features
    firm = sum(found.frequencies[name] >= _STABLE for name in features)
    repeated = f"When the search was repeated on {counted(len(found.subsets), 'other part')} of the rows"
    returned = f"{firm} of its {counted(len(features), 'term')} came back in at least {_STABLE:.0%} of them"
    return [f"{repeated}, {returned}."] if features else []


@evidence_of.register
def _from_validation(found: Validation) -> list[str]:
    result = held_out_quality(found.best, found.loss)
    stability = _from_stability(found.stability or found)
    return [f"On rows that were held out of the search, {result}. That is the better guide to new rows.", *stability]


@evidence_of.register
def _from_inference(found: Inference) -> list[str]:
    rows = counted(len(found.rows), "other row")
    return [
        f"Those figures flatter it, since the same rows chose it. The detail estimates its effects again on {rows}."
    ]


def _p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else rounded(value, 2)


def _with_typical_errors(section: Section, best: Selection) -> Section:
    """Put the mean losses of the second column in the target's units too, where they are not in them already."""
    errors = [typical_error(best.run, row[1]) for row in section.rows]
    if not all(errors) or (isinstance(best.run.loss, AbsoluteLoss) and not unlogged_target(best.run)):
        return section
    rows = [(first, error, *rest) for (first, *rest), error in zip(section.rows, errors, strict=True)]
    return section._replace(header=(section.header[0], "typical error", *section.header[1:]), rows=rows)


def changes(selections: Mapping[Any, Selection]) -> dict[Any, str]:
    """Say for each selection which terms enter (+) and leave (-) after the one before."""
    subsets = [selection.features for selection in selections.values()]
    return dict(zip(selections, map(difference, [[], *subsets], subsets), strict=True))
