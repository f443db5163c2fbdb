"""The chosen terms: their importance, their effects, and the levels of the categorical ones."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.deviance import MultinomialLoss
from subsetopt.core.wording import counted
from subsetopt.data.factors import Category, Number
from subsetopt.report.numbers import percent, rounded
from subsetopt.report.outcomes import Scale, scale_of
from subsetopt.report.sections import Section
from subsetopt.results.displayed import INTERCEPT
from subsetopt.results.selection import Selection

_FEW_ROWS, _FEW_SHARE = 10, 0.02
_WORDS = {
    "essential": "With an essential term the error is zero, and without it there is some.",
    "aliased": "An aliased column is a combination of others in the model, so its effect cannot be told from theirs.",
    "unbounded": "An unbounded term predicts some rows perfectly, so no finite effect is best for it.",
}


class Level(NamedTuple):
    """`effect` is against the reference level. `rows` is None where only the share is known."""

    name: str
    share: float
    rows: int | None
    effect: Floats

    @property
    def is_rare(self) -> bool:
        return self.rows is not None and self.rows < _FEW_ROWS


class Term(NamedTuple):
    """
    Attributes:
        coef: A row for each encoded column, with an entry for each linear predictor. NaN where it is aliased.
        levels: Those of a categorical, commonest first.
        reference: The level that the others are compared with, if there is one.
        shift: What the intercept gains when it stands for the reference level.
        baselines: The first level of each categorical in it, which has no column.
        span: The width of a plain numeric column's range.
    """

    name: Hashable
    labels: list[Hashable]
    coef: Floats
    is_separating: bool
    has_indicator: bool = False
    levels: tuple[Level, ...] = ()
    reference: str | None = None
    shift: Floats | float = 0.0
    baselines: tuple[str, ...] = ()
    span: float = math.nan

    @property
    def rests_on_few_rows(self) -> bool:
        """Whether a few rows in rare levels make up most of the variation in its effect."""
        if not self.levels:
            return False
        shares, effects = (
            np.array([each.share for each in self.levels]),
            np.array([each.effect for each in self.levels]),
        )
        effects = np.nan_to_num(effects)
        variation = shares * ((effects - shares @ effects) ** 2).sum(axis=1)
        is_rare = np.array([each.is_rare for each in self.levels])
        return bool(shares[is_rare].sum() < _FEW_SHARE and variation[is_rare].sum() > variation.sum() / 2)


def terms_of(best: Selection) -> list[Term]:
    """Return the chosen features, the most important first."""
    encoding, fit = best.run.encoding, best.answer.fit
    features, separating = encoding.features_of(fit.subset), encoding.features_of(fit.separating)
    coef = np.array(fit.coef, float).reshape(len(fit.coef), best.run.loss.width)
    if fit.size < len(coef):  # a fit gives zeros to the columns that add no rank
        coef[np.flatnonzero(~coef.any(axis=1))] = np.nan
    uses = Counter(column for feature in features for f in encoding.factors(feature) for column in f.inputs)
    terms = []
    for feature, own in zip(features, np.split(coef, encoding.widths[features].cumsum()), strict=False):
        first, *others = factors = encoding.factors(feature)
        baselines = tuple(f.level_names[0] for f in factors if isinstance(f, Category) and f.baseline)
        term = Term(
            encoding.names[feature], encoding.labels([feature]), own, feature in separating, baselines=baselines
        )
        if isinstance(first, Category) and not others:
            # An interaction is coded against the first level, and its margin must keep to that.
            term = _with_levels(best, term, first, may_rebase=uses[first.column] == 1)
        elif isinstance(first, Number) and not others:
            span = float(np.ptp(encoding.ranges_of([first.column])))
            term = term._replace(has_indicator=first.indicator, span=span)
        terms.append(term)
    ranks = {name: rank for rank, name in enumerate(best.measured_importance or best.features)}
    return sorted(terms, key=lambda term: ranks[term.name])


def _with_levels(best: Selection, term: Term, category: Category, may_rebase: bool) -> Term:
    effects = np.vstack([np.zeros((int(category.baseline), term.coef.shape[1])), term.coef])
    order = np.argsort(-np.array(category.shares), kind="stable").tolist()
    names = category.level_names
    if category.baseline:
        at = next(k for k in order if not np.isnan(effects[k, 0])) if may_rebase else 0
        term, effects = term._replace(reference=names[at], shift=effects[at]), effects - effects[at]
    rows = [round(category.rows[k]) if category.rows else None for k in range(len(names))]
    return term._replace(levels=tuple(Level(names[k], category.shares[k], rows[k], effects[k]) for k in order))


def of_terms(best: Selection, with_coefficients: bool) -> Section:
    """Return a line for each term. Several classes have too many effects for a line, and get `of_coefficients`."""
    run, terms, importance = best.run, terms_of(best), best.measured_importance
    scale, is_plain = scale_of(run), run.loss.width == 1
    shares = [_importance(importance[term.name]) for term in terms] if importance else []
    columns = {"term": [str(term.name) for term in terms], "importance": shares}
    if is_plain and with_coefficients:
        columns["coefficient"] = [rounded(term.coef[0, 0]) if _is_number(term) else "" for term in terms]
    if is_plain:
        columns[scale.name] = [_effect(term, scale) for term in terms]
    columns = {name: cells for name, cells in columns.items() if cells}
    rows = list(zip(*columns.values(), strict=True))
    if "coefficient" in columns and run.has_intercept:
        references = "at the reference levels" if any(term.reference for term in terms) else ""
        intercept = float(np.ravel(best.intercept + sum(term.shift for term in terms))[0])
        cells = {"term": INTERCEPT, "coefficient": rounded(intercept), scale.name: references}
        rows.append(tuple(cells.get(name, "") for name in columns))
    lead = [importance_meaning(best), scale.meaning * is_plain] if terms else ["No term is chosen."]
    return Section("Terms", " ".join(filter(None, lead)), list(columns), rows, notes=_notes(rows), preview=24)


def importance_meaning(best: Selection) -> str:
    if best.measured_importance is None:
        return "Importance was not measured for this subset."
    sampled = best.run.measures and best.run.measures.sampled_rows
    estimate = f", estimated from {counted(sampled, 'row')}" if sampled else ""
    return f"Importance is how much the model's error ({best.run.loss_name}) grows without the term{estimate}."


def of_levels(best: Selection) -> list[Section]:
    """Return a table for each categorical."""
    scale, sections = scale_of(best.run), []
    for term in (term for term in terms_of(best) if term.levels):
        rows = []
        for name, share, count, effect in term.levels:
            shown = ["reference" if name == term.reference else _shown(value, term, scale) for value in effect]
            rows.append((name, percent(share) if count is None else f"{count:,}", *shown))
        header = ("level", "share" if term.levels[0].rows is None else "rows", *_predictors(best, scale.name))
        title = f"{term.name}: {counted(len(rows), 'level')}{_against(term)}"
        sections.append(Section(title, "", header, rows, notes=_notes(rows)))
    return sections


def of_coefficients(best: Selection) -> Section:
    """Return the fit under the names that `coefficients` has."""
    run, terms = best.run, terms_of(best)
    rows = [(INTERCEPT, np.ravel(best.intercept))] if run.has_intercept else []
    rows += [(str(label), values) for term in terms for label, values in zip(term.labels, term.coef, strict=True)]
    cells = [(name, *("aliased" if math.isnan(value) else float(value) for value in values)) for name, values in rows]
    lead = "The numbers in the model's equation, in the units of the data."
    if baselines := dict.fromkeys(f"{term.name}: {', '.join(term.baselines)}" for term in terms if term.baselines):
        lead += f" Here levels are compared with the first in order ({'; '.join(baselines)})."
    header = ("column", *_predictors(best, "coefficient"))
    return Section("Coefficients", lead, header, cells, notes=_notes(cells))


def of_classes(best: Selection) -> list[Section]:
    """With several classes, return the effects on each."""
    scale, rows, terms = scale_of(best.run), [], terms_of(best)
    for term in terms:
        named = [(str(label), values) for label, values in zip(term.labels, term.coef, strict=True)]
        if (step := _step(term, scale)) != 1:
            named[0] = f"{term.name}, per {_unit(step)}", term.coef[0] * step
        if term.levels:
            others = [level for level in term.levels if level.name != term.reference]
            named = [(f"{term.name}: {level.name}{_against(term)}", level.effect) for level in others]
        rows += [(name, *(_shown(value, term, scale) for value in values)) for name, values in named]
    header = ("term", *_predictors(best, ""))
    section = Section("Odds ratios for each class", scale.meaning, header, rows, notes=_notes(rows), preview=24)
    return [section] if best.run.loss.width > 1 and rows else []


def _predictors(best: Selection, name: str) -> list[str]:
    loss = best.run.loss
    return list(map(str, loss.classes[1:])) if isinstance(loss, MultinomialLoss) and loss.width > 1 else [name]


def _importance(share: float) -> str:
    return "<0.01%" if 0 < share < 1e-4 else "essential" if share == math.inf else percent(share)


def _is_number(term: Term) -> bool:
    is_single = len(term.coef) == 1 + term.has_indicator and not term.levels
    return is_single and not math.isnan(term.coef[0, 0]) and not term.is_separating


def _effect(term: Term, scale: Scale) -> str:
    if term.is_separating:
        return "unbounded"
    if term.levels:
        return _effect_of_levels(term, scale)
    if len(term.coef) > 1 + term.has_indicator:
        return f"varies ({counted(len(term.coef), 'column')})"
    (slope, *missing), step = term.coef[:, 0], _step(term, scale)
    if math.isnan(slope):
        return "aliased"
    text = f"{scale.show(slope * step)} per {_unit(step)}{_against(term)}"
    return text + "".join(f"; {scale.show(each)} if missing" for each in missing if not math.isnan(each))


def _step(term: Term, scale: Scale) -> float:
    """Return a round step within the column's range. A ratio for one unit may be too near 1, or too vast, to read."""
    if not scale.multiplies or not 0 < term.span < math.inf or 1 <= term.span < 200:
        return 1.0
    return 10.0 ** math.floor(math.log10(term.span / 5))


def _unit(step: float) -> str:
    return "unit" if step == 1 else f"{step:,.12g}"


def _effect_of_levels(term: Term, scale: Scale) -> str:
    others = [level for level in term.levels if level.name != term.reference and not math.isnan(level.effect[0])]
    if not others:
        return "aliased"
    others.sort(key=lambda level: level.effect[0])
    ends = []
    for level in others[:: max(len(others) - 1, 1)]:
        rows = f" ({counted(level.rows or 0, 'row')})" if level.is_rare else ""
        ends.append(f"{scale.show(level.effect[0])} for {level.name}{rows}")
    text = f"{len(term.levels)} levels, {' to '.join(ends)}" if len(term.levels) > 3 else ", ".join(ends)
    return text + _against(term)


def _against(term: Term) -> str:
    reference = term.reference if term.levels else " and ".join(term.baselines)
    return f", against {reference}" if reference else ""


def _shown(value: float, term: Term, scale: Scale) -> str:
    return "aliased" if math.isnan(value) else "unbounded" if term.is_separating else scale.show(value)


def _notes(rows: Sequence[Sequence[Any]]) -> list[str]:
    return [note for word, note in _WORDS.items() if any(word in row[1:] for row in rows)]
