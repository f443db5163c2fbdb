"""`cross_validate`, `validate` and `stability`. Each searches all the rows first, and then parts of them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from subsetopt.analysis.checks import Checks, attach_errors
from subsetopt.analysis.folds import Folds, folds_of, most_folds
from subsetopt.analysis.options import FoldOptions, SampleOptions, SizeOptions
from subsetopt.analysis.rows import Rows
from subsetopt.analysis.scheduling import Batch, run_trials
from subsetopt.analysis.trial import Choice, Trial, share_of
from subsetopt.api.measuring import measure_also
from subsetopt.api.selection import takes
from subsetopt.api.solving import solve
from subsetopt.core.options import Options
from subsetopt.core.outcome import Answer, Outcome
from subsetopt.data import Design
from subsetopt.results.resampling import CrossValidation, Stability, Validation
from subsetopt.results.selection import Path, Selection
from subsetopt.search.clock import Clock


@takes(SizeOptions)
def cross_validate(X: Any, y: Any, options: SizeOptions) -> CrossValidation:
    """Choose the size by held-out loss, with one whole path in each fold.

    It takes `cv`, `rule`, `validate`, `stability` and the arguments of `path`.

    >>> from subsetopt.datasets import make_autocorrelated
    >>> cross_validate(*make_autocorrelated(100, 8, active=2), rule="one_se").best.size
    2
    """
    clock, design, rows = _begin(X, y, options)
    folds = folds_of(rows, X, options.cv, options.groups)
    outer = None if options.validate is None else folds_of(rows, X, options.validate)
    parts = 1 + (outer is not None) + (options.stability is not None)
    found = _choose_size(design, rows, folds, options, share_of(clock, parts, parts))
    measure_also(found.best.run.measures, design.problem, found.best.answer.fit, clock)

    checks = Checks(design, rows, options, found.best, partial(_answer_by_folds, options.cv, options.rule))
    if outer is not None:
        found.validation = checks.after(found, checks.validation, outer, share_of(clock, parts, parts - 1))
        found.path[found.size].extras = checks.best.extras  # the outer folds' errors, which the size had no say in
    if options.stability is not None:
        last = found.validation or found
        found.stability = checks.after(last, checks.stability, options.stability, share_of(clock, parts, 1))
    return found


@takes(FoldOptions)
def validate(X: Any, y: Any, options: FoldOptions) -> Validation:
    """Estimate how well `select` predicts new rows, by repeating it in each fold.

    It takes `cv`, `stability` and the arguments of `select`.
    """
    clock, design, rows = _begin(X, y, options)
    folds, parts = folds_of(rows, X, options.cv, options.groups), 1 + (options.stability is not None)
    first = share_of(clock, parts, parts)
    checks = Checks(design, rows, options, _select(design, options, first, len(folds.splits)))
    found = checks.validation(folds, first)
    if options.stability is not None:
        found.stability = checks.after(found, checks.stability, options.stability, share_of(clock, parts, 1))
    return found


@takes(SampleOptions)
def stability(X: Any, y: Any, options: SampleOptions) -> Stability:
    """Count how often `select` chooses each term over random samples of the rows.

    It takes `samples`, `sampling` and the arguments of `select`.
    """
    clock, design, rows = _begin(X, y, options)
    checks = Checks(design, rows, options, _select(design, options, clock, options.samples))
    return checks.stability(options.samples, clock, options.sampling)


def _begin(X: Any, y: Any, options: Options) -> tuple[Clock, Design, Rows]:
    return Clock(options.time_limit), *Rows.prepare(X, y, options)


def _select(design: Design, options: Options, clock: Clock, n_trials: int) -> Selection:
    return Selection.from_search(design, _search_all_rows(design, options, clock, n_trials), options)


def _search_all_rows(design: Design, options: Options, clock: Clock, n_trials: int, each_size: bool = False) -> Outcome:
    """This search gives the answer, so however many trials follow, it may take a quarter of the time."""
    parts = min(n_trials + 1, 4)
    outcome = solve(design.problem, options, share_of(clock, parts, parts), each_size)
    if any(answer.status == "interrupted" for ranking in outcome.rankings for answer in ranking):
        raise KeyboardInterrupt
    return outcome


def _choose_size(design: Design, rows: Rows, folds: Folds, options: SizeOptions, clock: Clock) -> CrossValidation:
    batch = Batch(folds.splits, len(folds.splits), "fold", each_size=True)
    path = Path.from_search(design, _search_all_rows(design, options, clock, batch.n_trials, True), options)
    # A path does not depend on the criterion, and a fold may be too small for some, such as "cp".
    by_loss = replace(rows.options, criterion="ric", variance=None, max_size=max(path))
    trials = run_trials(replace(rows, options=by_loss), batch, options, clock, design.notes)
    losses = {k: np.array([_nearest(trial, k).held_out_loss for trial in trials.finished]) for k in path}
    status = path.status if trials.status == "optimal" else trials.status
    found = CrossValidation(
        path=path, losses=losses, rule=options.rule, status=status, notes=trials.notes, scheme=folds.scheme
    )
    attach_errors(path[found.size], [_nearest(trial, found.size) for trial in trials.finished])
    return found


def _answer_by_folds(cv: Any, rule: Any, design: Design, rows: Rows, clock: Clock) -> Answer:
    """Return what `cross_validate` would choose if these were all the rows, with as many of its folds as they allow."""
    options = SizeOptions(**vars(replace(rows.options, criterion="ric", variance=None)), cv=cv, rule=rule)
    if hasattr(cv, "split"):
        rows = replace(rows, positions=np.arange(len(rows)), n_given=len(rows))
    else:
        cv = max(min(cv, most_folds(rows)), 2)
    return _choose_size(design, rows, folds_of(rows, rows.X, cv), options, clock).best.answer


def _nearest(trial: Trial, size: int) -> Choice:
    """Return the fold's subset of this size. If it lost the level or rank for that, return its best smaller one."""
    within = [choice for choice in trial.choices if choice.size <= size] or trial.choices[:1]
    return within[-1] if within[-1].size == size else min(within, key=lambda choice: choice.training_loss)
