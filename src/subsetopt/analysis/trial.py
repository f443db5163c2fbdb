"""One search on part of the rows. It depends on its arguments alone, so it can run on a thread or on a cluster."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from subsetopt.analysis.held_out import held_out_errors, held_out_loss
from subsetopt.analysis.rows import Rows
from subsetopt.api.solving import solve
from subsetopt.core.errors import InputError, UnprovenWarning, gathered, warn
from subsetopt.core.options import Options
from subsetopt.core.outcome import Fit, Outcome, Status
from subsetopt.core.spread import Spread
from subsetopt.data import Design
from subsetopt.data.table import as_table
from subsetopt.search.clock import Clock


@dataclass
class Allowance:
    """The time for one search.

    Attributes:
        planned: An equal share of the call's limit. The search plans by this, so that its choices are reproducible.
        granted: When it must stop, which includes what earlier searches left over. Zero stops it at once.
    """

    planned: float
    granted: float


class AllowanceClock(Clock):
    def __init__(self, allowance: Allowance) -> None:
        super().__init__(allowance.planned)
        self._allowance = allowance

    @property
    def remaining(self) -> float:
        return self._allowance.granted - self.elapsed


class Choice(NamedTuple):
    """A subset that some rows chose, and its mean loss on them and on the rows held out."""

    features: list[Hashable]
    size: int
    training_loss: float
    held_out_loss: float
    status: Status
    errors: Spread | None = None


class Trial(NamedTuple):
    """One choice, or one for each size, and the warnings that the search gave."""

    choices: list[Choice]
    cautions: list[str]


def run_trial(train: Rows, test: Rows | None, each_size: bool, allowance: Allowance) -> Trial:
    clock = AllowanceClock(allowance)
    with gathered() as heard:
        design = train.design()
        outcome = _search(design, train.options, clock, each_size)
        answers = [ranking[0] for ranking in outcome.rankings]
        fits = [answer.fit for answer in answers]
        held_out = [(np.nan, None)] * len(fits) if test is None else _held_out(design, fits, test)
    encoding, choices = design.encoding, []
    for (fit, *_, status), (loss, errors) in zip(answers, held_out, strict=True):
        features = [encoding.names[feature] for feature in sorted(encoding.features_of(fit.subset))]
        # Where a path lacks a size that it had no time for, a proven one stands in.
        weakest = outcome.status if status == "optimal" else status
        choices.append(Choice(features, fit.size, fit.loss / total_weight(train), loss, weakest, errors))
    return Trial(choices, [str(warning) for warning in heard if not isinstance(warning, UnprovenWarning)])


def total_weight(rows: Rows) -> float:
    return len(rows) if rows.weights is None else float(rows.weights.sum())


def _search(design: Design, options: Options, clock: Clock, each_size: bool) -> Outcome:
    """A part can lack a level or a rank that the least size needs. It then comes as near as it can."""
    try:
        return solve(design.problem, options, clock, each_size, measured=False)
    except InputError:
        least = options.size or options.min_size
        if not least:
            raise
    relaxed = replace(options, size=None, min_size=None, max_size=least)
    outcome = solve(design.problem, relaxed, clock, each_size=True, measured=False)
    warn(f"These rows allow no subset of size {least}, so a smaller one stands in.")
    return replace(outcome, rankings=(min(outcome.rankings, key=lambda ranking: ranking[0].fit.loss),))


def _held_out(design: Design, fits: list[Fit], test: Rows) -> list[tuple[float, Spread | None]]:
    """Return each fit's mean loss on the rows held out, and its errors there."""
    problem, encoding = design.problem, design.encoding
    used = tuple(sorted({term for fit in fits for term in fit.subset}))
    matrix = encoding.encode(as_table(test.X), encoding.features_of(used), "average")
    columns, held_out = problem.columns_of(used), test.problem(matrix, like=problem)
    found = []
    for fit in fits:
        coef = np.zeros((len(columns), *fit.coef.shape[1:]))  # cheaper than copying the fit's own columns
        coef[columns.searchsorted(problem.columns_of(fit.subset))] = fit.coef
        predictor = np.einsum("ij,j...->i...", matrix, coef) + fit.intercept
        loss = held_out_loss(problem, fit, held_out, predictor)
        found.append((loss / total_weight(test), held_out_errors(held_out, predictor)))
    return found
