"""What all the selections of one call share."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subsetopt.core.errors import warn
from subsetopt.core.loss import Loss
from subsetopt.core.measures import Measures
from subsetopt.core.outcome import Answer, ColumnFacts, Moment, Outcome
from subsetopt.core.wording import listing
from subsetopt.data import Design
from subsetopt.data.encoding import Encoding

NEAR_COPY = 0.99


class Ranked(NamedTuple):
    """What is a selection's own, beside the run that it shares."""

    answer: Answer
    mrmr_score: float | None


@dataclass(frozen=True, eq=False)
class Run:
    """A finished search without its answers and its training rows.

    Attributes:
        remarks: The notes that are already in words.
        facts: What the search saw in the columns. It is put into words only on request.
        best_score: The greatest mRMR score that was found, after `mrmr`.
        greedy_score: That of the greedy subset, unless the constraints left the greedy choice without one.
        measures: What statistics and importance come from. A model that was saved as version 1 has none.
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

    @classmethod
    def from_search(cls, design: Design, outcome: Outcome) -> "Run":
        problem, remarks = design.problem, design.notes
        copies = np.flatnonzero(outcome.columns.explained > NEAR_COPY)
        if len(copies):
            labels = design.encoding.labels(design.encoding.order)
            remarks += (
                f"Over {NEAR_COPY:.0%} of the target's variance is explained by {listing(labels[j] for j in copies)}"
                f"{', each' if len(copies) > 1 else ''} alone. If that is a copy of the target, name it in exclude=.",
            )
            warn(remarks[-1])
        return cls(
            encoding=design.encoding,
            target=design.target,
            loss=problem.loss,
            has_intercept=problem.intercept,
            criterion=outcome.criterion,
            n_rows=len(problem.y),
            nodes=int(outcome.nodes),
            seconds=outcome.seconds,
            history=outcome.history,
            remarks=remarks,
            facts=outcome.columns,
            measures=outcome.measures,
        )

    @cached_property
    def notes(self) -> tuple[str, ...]:
        facts = self.facts
        if facts is None or not (facts.constant or facts.duplicates or facts.dependent):
            return self.remarks
        labels = self.encoding.labels(self.encoding.order)
        findings = {
            "Constant columns": [repr(labels[j]) for j in facts.constant],
            "Duplicate columns": [f"{labels[j]!r} (of {labels[first]!r})" for j, first in facts.duplicates.items()],
            "Linearly dependent columns": [repr(labels[j]) for j in facts.dependent],
        }
        return self.remarks + tuple(f"{kind}: {listing(found, str, 20)}." for kind, found in findings.items() if found)
