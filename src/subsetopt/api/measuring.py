"""Measure the answers of a search while the rows are still at hand."""

import contextlib
import math
from collections.abc import Sequence

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.deviance import CoxLoss, Deviance, LogisticLoss, MultinomialLoss, PoissonLoss
from subsetopt.core.errors import InputError
from subsetopt.core.measures import Baseline, Factor, Measures
from subsetopt.core.outcome import Fit
from subsetopt.core.problem import Problem
from subsetopt.core.roc import area_under, roc_curve
from subsetopt.core.rules import Subset
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.families.registry import family_of
from subsetopt.kernels.concordance import concordance
from subsetopt.kernels.linalg.blocked import seconds_to_factor
from subsetopt.search.clock import GRACE_SECONDS, Clock

_FEW_COLUMNS = 32  # a factor of this many is kept whole
_OVERRUN = 0.03  # the share of the time limit by which measuring may pass it
_LEAST_SAMPLE = 25_000  # rows
_LEAST_RARE = 1_000  # rows with an event, or outside the commonest class


def measure(
    fitter: LinearFitter, best: Fit, fits: Sequence[Fit], clock: Clock, variance: float | None = None
) -> Measures:
    """Under plain least squares, one factor serves all the `fits`. Otherwise only `best` is worth its refits."""
    if fitter.problem.is_plain_least_squares:
        return Measures(_baseline(fitter, fitter.unit, variance), _factor(fitter, best, fits, clock))
    measures = Measures(_baseline(fitter, fitter.null_loss, variance))
    if (problem := fitter.problem).ridge:
        for fit in fits:
            measures.scores[fit.subset] = {"unpenalised_loss": problem.loss_at(fit.subset, fit.coef, fit.intercept)}
    _measure_one(measures, fitter, best, clock)
    return measures


def measure_also(measures: Measures | None, problem: Problem, fit: Fit, clock: Clock) -> None:
    """Measure a subset that was chosen after its search."""
    if measures is not None and measures.factor is None and fit.subset not in measures.refitted:
        _measure_one(measures, family_of(problem, _allowance(clock)).fitter, fit, clock)


def baseline_of(fitter: LinearFitter) -> Measures:
    """Return the measures for answers that this fitter cannot refit."""
    return Measures(_baseline(fitter, fitter.fit(()).loss, None))


def _baseline(fitter: LinearFitter, empty_loss: float, variance: float | None) -> Baseline:
    problem, full = fitter.problem, fitter.full
    loss, n = problem.loss, problem.n
    fixed, weight = float(problem.intercept and loss.has_intercept) + problem.absorbed, n
    if problem.is_weighted:  # a table that came in batches has kept no weights
        weight = fitter.geometry.ones_length**2 if problem.weights is None else float(problem.weights.sum())
    line = (0.0, loss.constant(problem)) if isinstance(loss, Deviance) else loss.likelihood(n, problem.log_precision)
    freedom = n - full.rank - fixed
    variance = variance or (full.loss / freedom if freedom > 0 and full.loss and not problem.ridge else math.nan)
    return Baseline(n, weight or math.nan, loss.observations(problem), empty_loss, fixed, *line, variance)


def _allowance(clock: Clock) -> float:
    """A search that uses all its time still has an answer to describe."""
    return max(clock.remaining, 0.0) + max(GRACE_SECONDS, _OVERRUN * clock.limit)


def _factor(fitter: LinearFitter, best: Fit, fits: Sequence[Fit], clock: Clock) -> Factor | None:
    problem, geometry = fitter.problem, fitter.geometry
    if geometry.is_reduced and len(geometry.columns) <= _FEW_COLUMNS:
        return Factor(geometry.columns, np.arange(len(geometry.columns) - 1), problem.starts)
    for subset in (tuple(sorted({term for fit in fits for term in fit.subset})), best.subset):
        columns = problem.columns_of(subset)
        vectors = geometry.columns[np.append(columns, -1)]
        if geometry.is_reduced:
            return Factor(vectors, columns, problem.starts)
        if seconds_to_factor(max(vectors.shape), min(vectors.shape)) <= min(_allowance(clock), clock.elapsed + 0.01):
            return Factor(np.transpose(np.linalg.qr(vectors.T, mode="r")), columns, problem.starts)
    return None


def _measure_one(measures: Measures, fitter: LinearFitter, fit: Fit, clock: Clock) -> None:
    problem, subset, allowed = fitter.problem, fit.subset, Clock(_allowance(clock))
    # Neither Ctrl-C nor a fit that fails may cost the answer.
    with contextlib.suppress(KeyboardInterrupt, ArithmeticError, InputError):
        if isinstance(problem.loss, Deviance):
            measures.scores.setdefault(subset, {}).update(_scores(problem, fit))
        rows = _rows_to_refit(problem, len(subset))
        if is_sampled := rows < len(problem.y):
            fitter = family_of(_sample(problem, subset, rows), allowed.limit).fitter
            fit = fitter.fit(tuple(range(len(subset))))
        if (importance := _refit_without_each(fitter, fit, allowed)) is not None:
            measures.refitted[subset], measures.sampled_rows = importance, rows if is_sampled else None


def _refit_without_each(fitter: LinearFitter, fit: Fit, clock: Clock) -> Floats | None:
    losses, seconds = [], fitter.seconds_to_fit(len(fit.coef))
    refits = fitter.losses_without_each(fit.subset)
    for _ in fit.subset:
        if seconds > clock.remaining:
            return None
        losses.append(next(refits))
    rises = np.maximum(np.array(losses) - fit.loss, 0.0)
    return rises / fit.loss if fit.loss else np.where(rises > 0, math.inf, 0.0)


def _rows_to_refit(problem: Problem, refits: int) -> int:
    """On tall data, take a sample on which all the refits cost about as much as one fit on every row."""
    n = len(problem.y)
    if n < 2 * _LEAST_SAMPLE or not refits:
        return n
    outcomes = problem.y if problem.event is None else problem.event
    rare = n - max(int((outcomes == 0).sum()), int((problem.y == 1).sum()))
    rows = max(_LEAST_SAMPLE, n // refits, n * _LEAST_RARE // max(rare, 1))
    return rows if 2 * rows <= n else n


def _sample(problem: Problem, subset: Subset, count: int) -> Problem:
    """Return the problem on these terms and on some rows, which are the same in every call."""
    rows = np.sort(np.random.default_rng(0).choice(len(problem.y), count, replace=False))
    return problem.taking(rows).restricted(subset)


def _scores(problem: Problem, fit: Fit) -> dict[str, float]:
    """Return the statistics of a deviance that do not follow from the loss."""
    loss, y, weights = problem.loss, problem.y, problem.row_weights
    predictor = problem.with_offset(problem.predictor(fit.subset, fit.coef) + fit.intercept)
    if isinstance(loss, CoxLoss):
        return {"concordance": concordance(y, problem.events, predictor, weights)}
    if isinstance(loss, PoissonLoss):
        means, freedom = np.maximum(loss.mean(predictor), 1e-300), problem.n - fit.size - problem.intercept
        squares = weights * (y - means) ** 2
        dispersion = float((squares / means).sum() / freedom) if freedom > 0 else math.nan
        return {"rmse": math.sqrt(squares.sum() / weights.sum()), "dispersion": dispersion}
    if isinstance(loss, MultinomialLoss):
        hits, totals = loss.mean(predictor).argmax(axis=1) == y, np.bincount(y.astype(np.int64), weights)
        return {"accuracy": float(weights @ hits / weights.sum()), "null_accuracy": float(totals.max() / totals.sum())}
    assert isinstance(loss, LogisticLoss)
    hits, share = np.where(predictor > 0, y, 1 - y), float(weights @ y / weights.sum())
    accuracy = {"accuracy": float(weights @ hits / weights.sum()), "null_accuracy": max(share, 1 - share)}
    return {"auc": area_under(*roc_curve(y, predictor, weights)), **accuracy}
