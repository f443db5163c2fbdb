"""`cross_validate`, `validate` and `stability`. Each searches all the rows first, and then parts of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from subsetopt.analysis.checks import Checks, attach_errors
from subsetopt.analysis.folds import Folds, folds_of, most_folds
from subsetopt.analysis.options import FoldOptions, SampleOptions, SizeOptions
from subsetopt.analysis.ridges import Point, default_cap, fits_of, grid_of, nearest_to_average, paths_along
from subsetopt.analysis.rows import Rows
from subsetopt.analysis.scheduling import Batch, run_trials
from subsetopt.analysis.trial import Allowance, AllowanceClock, Choice, Trial, next_share, share_of
from subsetopt.api.measuring import measure_also
from subsetopt.api.selection import takes
from subsetopt.api.solving import solve
from subsetopt.core.arrays import Floats
from subsetopt.core.errors import gathered, warn
from subsetopt.core.options import Options
from subsetopt.core.outcome import Answer, Fit, Outcome
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.data import Design
from subsetopt.results.path import Path
from subsetopt.results.resampling import CrossValidation, Stability, Validation, size_by_rule
from subsetopt.results.selection import Selection
from subsetopt.search.clock import Clock
from subsetopt.search.exact.quick import QuickSearch

_PROOF_SECONDS = 1.0  # of counted work, for the subset that a grid of ridges leads to


@takes(SizeOptions)
def cross_validate(X: Any, y: Any, options: SizeOptions) -> CrossValidation:
    """Choose the size by held-out loss, with one whole path in each fold. `ridge="auto"` or a list chooses that too.

    It takes `cv`, `rule`, `validate`, `stability` and the arguments of `path`.

    >>> from subsetopt.datasets import make_autocorrelated
    >>> cross_validate(*make_autocorrelated(100, 8, active=2), rule="one_se").best.size
    2
    """
    clock, design, rows = _begin(X, y, options.with_one_ridge())
    folds = folds_of(rows, X, options.cv, options.groups)
    outer = None if options.validate is None else folds_of(rows, X, options.validate)
    parts = 1 + (outer is not None) + (options.stability is not None)
    found = _choose_size(design, rows, folds, options, share_of(clock, parts, parts))
    measure_also(found.best.run.measures, design.problem.with_ridge(found.ridge), found.best.answer.fit, clock)

    checks = Checks(
        design, rows, options, found.best, partial(_answer_by_folds, options.cv, options.rule, options.ridge)
    )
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
    if options.has_grid:
        return _choose_ridge_and_size(design, rows, folds, options, clock)
    batch = Batch(folds.splits, len(folds.splits), "fold", each_size=True)
    path = Path.from_search(design, _search_all_rows(design, options, clock, batch.n_trials, True), options)
    trials = run_trials(_by_loss(rows, max(path)), batch, options, clock, design.notes)
    losses = _held_out_losses(trials.finished, path)
    status = path.status if trials.status == "optimal" else trials.status
    rule = "min" if options.rule == "auto" else options.rule
    found = CrossValidation(path=path, losses=losses, rule=rule, status=status, notes=trials.notes, scheme=folds.scheme)
    attach_errors(path[found.size], [_nearest(trial, found.size) for trial in trials.finished])
    return found


def _choose_ridge_and_size(
    design: Design, rows: Rows, folds: Folds, options: SizeOptions, clock: Clock
) -> CrossValidation:
    """Find a path for each ridge, on all the rows and in each fold. Then search the chosen ridge with more care."""
    problem, ridges, cap = design.problem, grid_of(options.ridge, design.problem), default_cap(design.problem, options)
    capped = options if cap is None else replace(options, max_size=cap)
    fits = _fits_along(ridges, problem, capped, share_of(clock, 4, 4))
    batch = Batch(folds.splits, len(folds.splits), "fold", each_size=True, ridges=ridges)
    most = AllowanceClock(Allowance(clock.limit, 0.9 * clock.remaining))
    trials = run_trials(_by_loss(rows, max(size for _, size in fits)), batch, options, most, design.notes)

    at = {r: [Trial([c for c in trial.choices if c.ridge == r], []) for trial in trials.finished] for r in ridges}
    grid = {r: _held_out_losses(at[r], [size for ridge, size in fits if ridge == r]) for r in ridges}
    rule = "average" if options.rule == "auto" else options.rule
    ridge, size = _choose_point(problem, fits, grid, rule)

    starts = [fit.subset for point, fit in fits.items() if point[0] == ridge]
    design = replace(design, problem=problem.with_ridge(ridge))
    path = Path.from_search(design, _search_chosen_ridge(design.problem, capped, starts, size, clock), options)
    size = max((k for k in path if k <= size), default=min(path))
    if cap is not None and size > 0.9 * cap:
        warn(f"The chosen size, {size}, is near {cap}, where a grid of ridges stops. Set max_size= to look further.")
    attach_errors(path[size], [_nearest(trial, size) for trial in at[ridge]])
    status = path.status if trials.status == "optimal" or path.status == "interrupted" else trials.status
    fields: dict[str, Any] = {"notes": trials.notes, "scheme": folds.scheme, "grid": grid, "chosen_size": size}
    return CrossValidation(path=path, losses=_held_out_losses(at[ridge], path), rule=rule, status=status, **fields)


def _fits_along(ridges: Sequence[float], problem: Problem, options: Options, clock: Clock) -> dict[Point, Fit]:
    """Return the best fit on all the rows at each ridge and size."""
    search, clock_for = partial(solve, each_size=True, measured=False), partial(next_share, clock, len(ridges))
    with gathered():  # the last search gives the warnings that matter
        paths = paths_along(ridges, problem, replace(options, n_best=1, client=None), clock_for, search)
    if any(path.status == "interrupted" for path in paths.values()):
        raise KeyboardInterrupt
    return {(ridge, fit.size): fit for ridge, path in paths.items() for fit in fits_of(path)}


def _choose_point(problem: Problem, fits: dict[Point, Fit], grid: dict[float, dict[int, Floats]], rule: str) -> Point:
    means = {(ridge, size): float(grid[ridge][size].mean()) for ridge, size in fits}
    if rule == "average":
        return nearest_to_average(problem, fits, means)
    ridge, _ = min(means, key=means.__getitem__)
    return ridge, size_by_rule(grid[ridge], rule)


def _search_chosen_ridge(problem: Problem, options: Options, starts: list[Subset], size: int, clock: Clock) -> Outcome:
    """Find its path again, and try for a proof at the chosen size."""
    if options.method == "auto":
        options = replace(options, method=QuickSearch(starts, size, min(_PROOF_SECONDS, clock.limit / 20)), client=None)
    outcome = solve(problem, options, share_of(clock, 10, 1), each_size=True)
    return replace(outcome, seconds=clock.elapsed)


def _by_loss(rows: Rows, max_size: int) -> Rows:
    """A path does not depend on the criterion, and a fold may be too small for some, such as "cp"."""
    return replace(rows, options=replace(rows.options, criterion="ric", variance=None, max_size=max_size))


def _held_out_losses(trials: Sequence[Trial], sizes: Iterable[int]) -> dict[int, Floats]:
    return {size: np.array([_nearest(trial, size).held_out_loss for trial in trials]) for size in sizes}


def _answer_by_folds(cv: Any, rule: Any, ridge: Any, design: Design, rows: Rows, clock: Clock) -> Answer:
    """Return what `cross_validate` would choose if these were all the rows, with as many of its folds as they allow."""
    options = SizeOptions(**vars(replace(rows.options, criterion="ric", variance=None)), cv=cv)
    options = replace(options, rule=rule, ridge=ridge)
    if hasattr(cv, "split"):
        rows = replace(rows, positions=np.arange(len(rows)), n_given=len(rows))
    else:
        cv = max(min(cv, most_folds(rows)), 2)
    return _choose_size(design, rows, folds_of(rows, rows.X, cv), options, clock).best.answer


def _nearest(trial: Trial, size: int) -> Choice:
    """Return the fold's subset of this size. If it lost the level or rank for that, return its best smaller one."""
    within = [choice for choice in trial.choices if choice.size <= size] or trial.choices[:1]
    return within[-1] if within[-1].size == size else min(within, key=lambda choice: choice.training_loss)
