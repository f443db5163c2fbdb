"""`cross_validate`, `validate` and `stability`. Each searches all the rows first, and then parts of them."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from subsetopt.analysis.folds import folds_of
from subsetopt.analysis.rows import Rows
from subsetopt.analysis.scheduling import Batch, run_trials
from subsetopt.analysis.trial import Allowance, AllowanceClock, Choice, Trial
from subsetopt.api.measuring import measure_also
from subsetopt.api.selection import takes
from subsetopt.api.solving import solve
from subsetopt.core.options import Options, check_choice, check_count
from subsetopt.core.outcome import Outcome
from subsetopt.core.spread import Spread
from subsetopt.data import Design
from subsetopt.results.resampling import CrossValidation, Stability, Validation
from subsetopt.results.selection import Path, Selection
from subsetopt.search.clock import Clock


@dataclass(frozen=True, kw_only=True)
class FoldOptions(Options):
    """
    Attributes:
        cv: A number of shuffled folds, a scikit-learn splitter, or pairs of training and test positions.
        groups: A label for each row. Rows with one label stay in one fold.
    """

    cv: Any = 5
    groups: Any = None


@dataclass(frozen=True, kw_only=True)
class SizeOptions(FoldOptions):
    """
    Attributes:
        rule: "min" takes the size of least held-out loss, and "one_se" the smallest within a standard error of it.
    """

    rule: Literal["min", "one_se"] = "min"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("rule", self.rule, ("min", "one_se"))


@dataclass(frozen=True, kw_only=True)
class SampleOptions(Options):
    """
    Attributes:
        samples: How many samples to search.
        sampling: "half" draws half the rows without replacement, and "bootstrap" all of them with replacement.
    """

    samples: int = 100
    sampling: Literal["half", "bootstrap"] = "half"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("samples", self.samples, least=2)
        check_choice("sampling", self.sampling, ("half", "bootstrap"))


@takes(SizeOptions)
def cross_validate(X: Any, y: Any, options: SizeOptions) -> CrossValidation:
    """Choose the size by held-out loss, with one whole path in each fold.

    It takes `cv`, `groups`, `rule` and the arguments of `path`.

    >>> from subsetopt.datasets import make_autocorrelated
    >>> cross_validate(*make_autocorrelated(100, 8, active=2), rule="one_se").best.size
    2
    """
    clock, design, rows = _begin(X, y, options)
    folds = folds_of(rows, X, options.cv, options.groups)
    batch = Batch(folds, len(folds), "fold", each_size=True)
    path = Path.from_search(design, _search_all_rows(design, options, clock, batch), options)
    # A path does not depend on the criterion, and a fold may be too small for some, such as "cp".
    by_loss = replace(rows.options, criterion="ric", variance=None, max_size=max(path))
    trials = run_trials(replace(rows, options=by_loss), batch, options, clock, design.notes)
    losses = {k: np.array([_nearest(trial, k).held_out_loss for trial in trials.finished]) for k in path}
    status = path.status if trials.status == "optimal" else trials.status
    found = CrossValidation(path=path, losses=losses, rule=options.rule, status=status, notes=trials.notes)
    _attach_errors(path[found.size], [_nearest(trial, found.size) for trial in trials.finished])
    measure_also(found.best.run.measures, design.problem, found.best.answer.fit, clock)
    return found


@takes(FoldOptions)
def validate(X: Any, y: Any, options: FoldOptions) -> Validation:
    """Estimate how well `select` predicts new rows, by repeating it in each fold.

    It takes `cv`, `groups` and the arguments of `select`.
    """
    clock, design, rows = _begin(X, y, options)
    folds = folds_of(rows, X, options.cv, options.groups)
    choices, fields = _repeat(design, rows, options, clock, Batch(folds, len(folds), "fold"))
    _attach_errors(fields["best"], choices)
    losses = np.array([choice.held_out_loss for choice in choices])
    return Validation(**fields, losses=losses, training_losses=np.array([c.training_loss for c in choices]))


@takes(SampleOptions)
def stability(X: Any, y: Any, options: SampleOptions) -> Stability:
    """Count how often `select` chooses each term over random samples of the rows.

    It takes `samples`, `sampling` and the arguments of `select`.
    """
    clock, design, rows = _begin(X, y, options)
    rng, is_half = np.random.default_rng(options.random_state), options.sampling == "half"
    draws = ((rows.halves(rng)[0] if is_half else rows.bootstrap(rng), None) for _ in range(options.samples))
    _, fields = _repeat(design, rows, options, clock, Batch(draws, options.samples, f"{options.sampling} sample"))
    return Stability(**fields)


def _begin(X: Any, y: Any, options: Options) -> tuple[Clock, Design, Rows]:
    return Clock(options.time_limit), *Rows.prepare(X, y, options)


def _search_all_rows(design: Design, options: Options, clock: Clock, batch: Batch) -> Outcome:
    """This search gives the answer, so however many trials follow, it may take a quarter of the time."""
    shares = min(batch.n_trials + 1, 4)
    allowance = Allowance(clock.limit / shares, clock.remaining / shares)
    outcome = solve(design.problem, options, AllowanceClock(allowance), batch.each_size)
    if any(answer.status == "interrupted" for ranking in outcome.rankings for answer in ranking):
        raise KeyboardInterrupt
    return outcome


def _repeat(
    design: Design, rows: Rows, options: Options, clock: Clock, batch: Batch
) -> tuple[list[Choice], dict[str, Any]]:
    """Return each trial's choice, and the fields of a `Stability`."""
    best = Selection.from_search(design, _search_all_rows(design, options, clock, batch), options)
    trials = run_trials(rows, batch, options, clock, design.notes)
    choices = [trial.choices[0] for trial in trials.finished]
    counts: Counter[Hashable] = Counter({design.encoding.names[f]: 0 for f in sorted(design.encoding.order)})
    counts.update(name for choice in choices for name in choice.features)
    return choices, {
        "best": best,
        "subsets": [choice.features for choice in choices],
        "frequencies": {name: count / len(choices) for name, count in counts.most_common()},
        "unit": batch.noun,
        "status": trials.status,
        "notes": trials.notes,
    }


def _attach_errors(best: Selection, choices: list[Choice]) -> None:
    """Give the selection the held-out errors from which its prediction intervals come."""
    if parts := [choice.errors for choice in choices if choice.errors is not None]:
        best.extras = best.extras._replace(errors=Spread.pooled(parts))


def _nearest(trial: Trial, size: int) -> Choice:
    """Return the fold's subset of this size. If it lost the level or rank for that, return its best smaller one."""
    within = [choice for choice in trial.choices if choice.size <= size] or trial.choices[:1]
    return within[-1] if within[-1].size == size else min(within, key=lambda choice: choice.training_loss)
