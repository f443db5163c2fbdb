"""What all the selections of one call share."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subsetopt.core.errors import SubsetWarning, UnprovenWarning, warn
from subsetopt.core.loss import Loss
from subsetopt.core.measures import Measures
from subsetopt.core.outcome import Answer, ColumnFacts, Fit, Moment, Outcome, Window
from subsetopt.core.registry import LOSSES
from subsetopt.core.wording import listing
from subsetopt.data import Design
from subsetopt.data.encoding import Encoding
from subsetopt.data.target import Sources
from subsetopt.results.extras import Extras

NEAR_COPY = 0.99


class Ranked(NamedTuple):
    """What is a selection's own, beside the run that it shares."""

    answer: Answer
    mrmr_score: float | None
    extras: Extras


@dataclass(frozen=True, eq=False)
class Run:
    """A finished search without its answers and its training rows.

    Attributes:
        remarks: The notes that are already in words.
        facts: What the search saw in the columns. It is put into words only on request.
        best_score: The greatest mRMR score that was found, after `mrmr`.
        greedy_score: That of the greedy subset, unless the constraints left the greedy choice without one.
        measures: What statistics and importance come from. A model that was saved as version 1 has none.
        sources: Where the target and its side columns were in the table.
        frequency: Whether the weights, if any, counted repeated rows.
        is_restrained: Whether a ridge or limits held the coefficients back.
    """

    encoding: Encoding
    target: Hashable
    loss: Loss
    has_intercept: bool
    criterion: str
    n_rows: int
    nodes: int
    seconds: float
    history: tuple[Moment, ...]
    remarks: tuple[str, ...]
    facts: ColumnFacts | None = None
    best_score: float | None = None
    greedy_score: float | None = None
    measures: Measures | None = None
    sources: Sources = field(default_factory=dict)
    frequency: bool = False
    ridge: float = 0.0
    window: Window | None = None
    is_restrained: bool = False

    @property
    def loss_name(self) -> str:
        """What people call the `loss` of its fits."""
        return self.loss.total_name + (f" plus the penalty of a ridge of {self.ridge:g}" if self.ridge else "")

    @classmethod
    def from_search(cls, design: Design, outcome: Outcome) -> "Run":
        problem, remarks = design.problem, design.notes
        if copies := _near_copies(design, outcome.columns):
            labels = design.encoding.labels(design.encoding.order)
            remarks += (
                f"Over {NEAR_COPY:.0%} of the target's variance is explained by {listing(labels[j] for j in copies)}"
                f"{', each' if len(copies) > 1 else ''} alone. If that is a copy of the target, name it in exclude=.",
            )
            warn(remarks[-1])
        remarks += separation_notes(design, [ranking[0].fit for ranking in outcome.rankings])
        remarks += _limit_notes(design, outcome) + _simpler_notes(design.encoding, outcome)
        remarks += window_notes(outcome.window, len(outcome.rankings[0]))
        return cls(
            encoding=design.encoding,
            target=design.target,
            loss=problem.loss,
            has_intercept=problem.intercept and problem.loss.has_intercept,
            criterion=outcome.criterion,
            n_rows=len(problem.y),
            nodes=int(outcome.nodes),
            seconds=outcome.seconds,
            history=outcome.history,
            remarks=remarks,
            facts=outcome.columns,
            measures=outcome.measures,
            sources=design.sources,
            frequency=problem.frequency,
            ridge=problem.ridge,
            window=outcome.window,
            is_restrained=bool(problem.ridge or problem.limits),
        )

    @cached_property
    def notes(self) -> tuple[str, ...]:
        facts = self.facts
        if facts is None or not (facts.constant or facts.duplicates or facts.dependent):
            return self.remarks
        labels = self.encoding.labels(self.encoding.order)
        findings = {
            "Constant columns" if self.encoding.effects is None else "Columns that the absorbed levels fix": [
                repr(labels[j]) for j in facts.constant
            ],
            "Duplicate columns": [f"{labels[j]!r} (of {labels[first]!r})" for j, first in facts.duplicates.items()],
            "Linearly dependent columns": [repr(labels[j]) for j in facts.dependent],
        }
        return self.remarks + tuple(f"{kind}: {listing(found, str, 20)}." for kind, found in findings.items() if found)


def _near_copies(design: Design, facts: ColumnFacts) -> list[int]:
    """Return the columns that alone explain nearly all of the target. Its own past may well do so."""
    encoding, target = design.encoding, design.sources.get("y")
    copies = np.flatnonzero(facts.explained > NEAR_COPY).tolist()
    if not copies or encoding.lags is None or target is None:
        return copies
    past = {lag for lag, (column, _) in encoding.lags.sources.items() if column in target.inputs}
    features = np.repeat(encoding.order, encoding.widths[list(encoding.order)]).tolist()
    return [j for j in copies if not past.issuperset(encoding.inputs([features[j]]))]


def separation_notes(design: Design, fits: Sequence[Fit]) -> tuple[str, ...]:
    """Warn of the first of these fits that has no finite optimum, and return the warning."""
    fit = next((fit for fit in fits if fit.separating), None)
    if fit is None:
        return ()
    encoding, takes_ridge = design.encoding, LOSSES[design.problem.loss.name].ridge_family is not None
    names = listing(encoding.names[feature] for feature in sorted(encoding.features_of(fit.separating)))
    remedy = "ridge= keeps them finite." if takes_ridge else "Pool rare levels with min_level_rows=, or use exclude=."
    note = (
        f"Separation{f', first at size {fit.size}' if fits[-1].size > fits[0].size else ''}: the outcome of some rows "
        f"follows perfectly from {names}, so the coefficients there grow without limit. The loss is right, but those "
        f"coefficients are arbitrary and the predictions too sure. {remedy}"
    )
    warn(note)
    return (note,)


def window_notes(window: Window | None, count: int) -> tuple[str, ...]:
    """Warn of a window that may lack some subsets, and return the warning."""
    if window is None or window.status == "complete":
        return ()
    near = f"within {window.within:g} of the best"
    if window.status == "truncated":
        note = f"More than {count:,} subsets are {near}, so only that many are ranked and weighted. Lower within=."
    else:
        note = f"It is not proven that the ranking holds every subset {near}, so its weights may be too high."
    warn(note, SubsetWarning if window.status == "truncated" else UnprovenWarning)
    return (note,)


def _limit_notes(design: Design, outcome: Outcome) -> tuple[str, ...]:
    """Name the coefficients of a single answer that a limit holds back."""
    limits, fit = design.problem.limits, outcome.rankings[0][0].fit
    if limits is None or len(outcome.rankings) > 1:
        return ()
    columns, labels = (
        design.problem.columns_of(fit.subset),
        design.encoding.labels(design.encoding.features_of(fit.subset)),
    )
    held = np.flatnonzero((fit.coef == limits.low[columns]) | (fit.coef == limits.high[columns]))
    return (f"Coefficients that are at one of their limits: {listing(labels[j] for j in held)}.",) if len(held) else ()


def _simpler_notes(encoding: Encoding, outcome: Outcome) -> tuple[str, ...]:
    if outcome.simpler is None:
        return ()
    subset, share = outcome.simpler
    names = listing(encoding.names[feature] for feature in sorted(encoding.features_of(subset)))
    return (
        f"A far smaller subset explains nearly everything: with {names} alone, the loss is {share:.2g} of the empty "
        "model's. With so little noise, a criterion also fits tiny errors. "
        f"tolerance={10.0 ** math.ceil(math.log10(max(share, 1e-20))):g} finds the smallest such subset.",
    )
