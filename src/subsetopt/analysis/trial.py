"""One search on part of the rows. It depends on its arguments alone, so it can run on a thread or on a cluster."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from subsetopt.analysis.held_out import HeldOut
from subsetopt.analysis.ridges import paths_along
from subsetopt.analysis.rows import Rows
from subsetopt.api.solving import solve
from subsetopt.core.errors import InputError, UnprovenWarning, gathered, warn
from subsetopt.core.options import Options
from subsetopt.core.outcome import Answer, Outcome, Status
from subsetopt.core.problem import Problem
from subsetopt.core.spread import Spread
from subsetopt.data import Design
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


def share_of(clock: Clock, parts: int, parts_left: int) -> Clock:
    """Return a clock for one of some equal parts of a call. It also gets its share of what earlier parts left over."""
    return AllowanceClock(Allowance(clock.limit / parts, clock.remaining / parts_left))


def next_share(clock: Clock, parts: int, parts_left: int) -> Clock:
    """Like `share_of`, but the last part keeps the very clock, which Ctrl-C may cut short."""
    return clock if parts_left == 1 else share_of(clock, parts, parts_left)


class Choice(NamedTuple):
    """A subset that some rows chose, and its mean loss on them and on the rows held out."""

    features: list[Hashable]
    size: int
    training_loss: float
    held_out_loss: float
    status: Status
    errors: Spread | None = None
    ridge: float = 0.0


class Trial(NamedTuple):
    """One choice, or one for each size, and the warnings that the search gave."""

    choices: list[Choice]
    cautions: list[str]


Chooser = Callable[[Design, Rows, Clock], Answer]
"""A way to choose a subset other than by one search. It must pickle."""


def run_trial(
    train: Rows,
    test: Rows | None,
    each_size: bool,
    allowance: Allowance,
    choose: Chooser | None = None,
    ridges: tuple[float, ...] = (),
) -> Trial:
    """With `ridges`, there is a path for each."""
    clock = AllowanceClock(allowance)
    with gathered() as heard:
        design = train.design()
        problem, search = design.problem, partial(_search, each_size=each_size)
        found: list[tuple[Answer, Status, float]]
        if choose is not None:
            found = [(choose(design, train, clock), "optimal", problem.ridge)]
        else:
            paths = paths_along(ridges, problem, train.options, partial(next_share, clock, len(ridges)), search)
            paths = paths or {problem.ridge: search(problem, train.options, clock)}
            found = [(ranking[0], path.status, ridge) for ridge, path in paths.items() for ranking in path.rankings]
        fits = [answer.fit for answer, *_ in found]
        held_out = [(np.nan, None)] * len(fits) if test is None else [*map(HeldOut(design, test, fits).score, fits)]
    encoding, choices = design.encoding, []
    for (answer, ending, ridge), fit, (loss, errors) in zip(found, fits, held_out, strict=True):
        features = [encoding.names[feature] for feature in sorted(encoding.features_of(fit.subset))]
        # Where a path lacks a size that it had no time for, a proven one stands in.
        weakest = ending if answer.status == "optimal" else answer.status
        # A ridge's penalty is no error. Along a path the training loss only ranks the sizes, and keeps it.
        own = problem.loss_at(fit.subset, fit.coef, fit.intercept) if problem.ridge and not each_size else fit.loss
        choices.append(Choice(features, fit.size, own / train.total_weight, loss, weakest, errors, ridge))
    return Trial(choices, [str(warning) for warning in heard if not isinstance(warning, UnprovenWarning)])


def _search(problem: Problem, options: Options, clock: Clock, each_size: bool) -> Outcome:
    """A part can lack a level or a rank that the least size needs. It then comes as near as it can."""
    try:
        return solve(problem, options, clock, each_size, measured=False)
    except InputError:
        least = options.size or options.min_size
        if not least:
            raise
    relaxed = replace(options, size=None, min_size=None, max_size=least)
    outcome = solve(problem, relaxed, clock, each_size=True, measured=False)
    warn(f"These rows allow no subset of size {least}, so a smaller one stands in.")
    return replace(outcome, rankings=(min(outcome.rankings, key=lambda ranking: ranking[0].fit.loss),))
