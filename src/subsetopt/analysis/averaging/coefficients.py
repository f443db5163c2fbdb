"""The averaged coefficients and their uncertainty, from fresh fits of a sample of subsets."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, stdtrit

from subsetopt.analysis.averaging.estimate import Sample
from subsetopt.analysis.averaging.information import informations
from subsetopt.analysis.averaging.samplers import SAMPLING_RESERVE
from subsetopt.analysis.averaging.task import Task
from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.deviance import ClassLoss, CoxLoss, Deviance, MultinomialLoss
from subsetopt.core.loss import CheckLoss
from subsetopt.core.outcome import Fit
from subsetopt.families.squared.averaging.regressions import Regressions
from subsetopt.kernels.linalg.geometry import Geometry
from subsetopt.results.uncertainty import Models

_DRAWS = 1000
_MOST_REFITTED = 1000
_LEAST_SUBSETS = 30
_SECONDS = 2.0  # for the fits, even if the time limit would allow more


class Coefficients(NamedTuple):
    """See `Uncertainty`."""

    mean: Fit
    spread: Floats
    positive: Floats
    members: Models | None
    draws: Models | None


class _Fits(NamedTuple):
    """
    Attributes:
        models: Each subset's expected coefficients, on the problem's columns.
        errors: Their standard errors, which scale a t distribution with `freedom`.
        geometry: For draws. A subset's `scales` turn the errors of least squares there into its own.
    """

    models: Models
    errors: Floats
    freedom: Floats
    geometry: Geometry
    scales: Floats


def coefficients_of(task: Task, sample: Sample) -> Coefficients:
    problem, is_squared = task.problem, task.problem.loss.name == "squared"
    columns = math.ceil(sample.weights @ sample.members @ np.diff(problem.starts))
    seconds = task.family.leaf_seconds(columns) if is_squared else task.fit_seconds
    most = max(int(min(SAMPLING_RESERVE * task.horizon, _SECONDS) / seconds), _LEAST_SUBSETS)
    sample = sample.thinned(most if is_squared else min(most, _MOST_REFITTED), task.rng)
    sample.members.sort_indices()
    entries = _columns_of(task, sample.members)
    fits = _least_squares(task, entries, sample.weights) if is_squared else _refitted(task, entries, sample)

    subset = tuple(np.unique(sample.members.indices).tolist())
    used = problem.columns_of(subset)
    models = fits.models._replace(columns=used.searchsorted(fits.models.columns))
    counts = np.diff(models.starts)
    totals = csr_array(
        (models.weights.repeat(counts), (models.columns, np.arange(counts.sum()))), (len(used), counts.sum())
    )
    values, freedom = models.coefficients, fits.freedom.repeat(counts)[:, None]
    mean, shares = totals @ values, totals.sum(axis=1)[:, None]
    squares = (values - mean[models.columns]) ** 2 + fits.errors**2 / (1 - 2 / np.maximum(freedom, 3))
    spread = np.sqrt(totals @ squares + np.maximum(1 - shares, 0) * mean**2)
    positive = (totals @ _chance_of_positive(values, fits.errors, freedom) / shares).clip(0, 1)

    pick = slice(None) if isinstance(problem.loss, MultinomialLoss) else 0
    coef, intercept = mean[:, pick], (models.weights @ models.intercepts)[pick]
    fit = Fit(subset, len(used), max(problem.loss_at(subset, coef, intercept), 0.0), coef, intercept)
    draws = None if isinstance(problem.loss, ClassLoss | CoxLoss) else _draws(task, fits, sample.evenly(_DRAWS), fit)
    draws = draws and draws._replace(columns=used.searchsorted(draws.columns))
    members = models if isinstance(problem.loss, Deviance) else None
    return Coefficients(fit, spread[:, pick], positive[:, pick], members, draws)


def _columns_of(task: Task, members: csr_array) -> csr_array:
    problem = task.problem
    if problem.n_terms == problem.n_columns:
        return members
    entries = members @ csr_array((np.ones(problem.n_columns, bool), np.arange(problem.n_columns), problem.starts))
    entries.sort_indices()
    return entries


def _least_squares(task: Task, entries: csr_array, weights: Floats) -> _Fits:
    """Under Zellner's prior these are the posterior's own. Under a criterion they are the classical ones."""
    geometry, shrinkage, n = task.fitter.geometry, task.weighting.shrinkage, task.problem.n - task.problem.intercept
    found, counts = Regressions.of(geometry, entries.indptr, entries.indices, task.rng), np.diff(entries.indptr)
    freedom = n - np.where(task.name == "g", 0.0, found.sizes)
    scales = geometry.lengths[-1] * np.sqrt((1 - shrinkage + shrinkage * found.losses) / freedom)
    lengths = geometry.lengths[found.columns]
    values = shrinkage * geometry.lengths[-1] * found.coefficients / lengths
    errors = math.sqrt(shrinkage) * scales.repeat(counts) * found.deviations / lengths
    intercepts = geometry.centres[-1] - _by_model(values * geometry.centres[found.columns], found.starts)
    models = Models(found.starts, found.columns, values[:, None], intercepts[:, None], weights)
    return _Fits(models, errors[:, None], freedom, geometry, scales)


def _refitted(task: Task, entries: csr_array, sample: Sample) -> _Fits:
    """Each subset gets the normal approximation, with the rows weighted as they are at the averaged fit."""
    problem, width = task.problem, task.problem.loss.width
    fits = task.map(lambda subset: task.own_fitter.fit(subset), sample.subsets(), task.fitting_threads)
    values = np.concatenate([fit.coef.reshape(-1, width) for fit in fits])
    intercepts = np.array([fit.intercept for fit in fits]).reshape(-1, width)
    models = Models(
        entries.indptr.astype(np.int64), entries.indices.astype(np.int64), values, intercepts, sample.weights
    )
    mean = np.zeros((problem.n_columns, width))
    np.add.at(mean, models.columns, sample.weights.repeat(np.diff(models.starts))[:, None] * values)
    used, places = np.unique(models.columns, return_inverse=True)
    errors, geometries = [], informations(problem, problem.X @ mean + sample.weights @ intercepts, used)
    for geometry in geometries:
        errors.append(Regressions.of(geometry, models.starts, places, task.rng).deviations / geometry.lengths[places])
    ones = np.ones(len(fits))
    return _Fits(models, np.column_stack(errors), np.inf * ones, geometries[0], ones)


def _chance_of_positive(values: Floats, errors: Floats, freedom: Floats) -> Floats:
    """A t distribution's chances are nearly those of a normal one at a reduced score, which is much quicker."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        scores = np.nan_to_num(values / errors).clip(-1e9, 1e9)
    return ndtr(scores * (1 - 1 / (4 * freedom)) / np.sqrt(1 + scores**2 / (2 * freedom)))


def _draws(task: Task, fits: _Fits, rows: Ints, mean: Fit) -> Models:
    """Draw coefficients from these subsets. The noise takes evenly spaced quantiles, which steadies the intervals."""
    problem, geometry, models, rng = task.problem, fits.geometry, fits.models, task.rng
    counts, is_squared = np.diff(models.starts)[rows], problem.loss.name == "squared"
    starts = np.append(0, counts.cumsum())
    entries = np.arange(starts[-1]) + (models.starts[rows] - starts[:-1]).repeat(counts)
    columns, quantiles = models.columns[entries], (rng.permutation(len(rows)) + 0.5) / len(rows)
    places = columns if is_squared else np.unique(models.columns).searchsorted(columns)
    scales, noise = fits.scales[rows], np.zeros(len(rows))
    if is_squared:
        freedom = fits.freedom[rows]
        noise = scales * stdtrit(freedom, quantiles) * math.exp(-problem.log_precision / problem.n / 2)
        scales = scales * np.sqrt(freedom / rng.chisquare(freedom))
    elif isinstance(problem.loss, CheckLoss):
        residuals = problem.y - problem.predictor(mean.subset, mean.coef) - mean.intercept
        repeats = problem.weights if problem.frequency else None
        # A fit passes through as many rows as it has coefficients, which draws the residuals in.
        widening = problem.n / max(problem.n - counts.mean() - problem.intercept, 1)
        noise = np.quantile(residuals, quantiles, weights=repeats, method="inverted_cdf") * math.sqrt(widening)
    errors = Regressions.of(geometry, starts, places, rng).errors / geometry.lengths[places]
    errors *= math.sqrt(task.weighting.shrinkage) * scales.repeat(counts)
    shifts = noise - _by_model(errors * geometry.centres[places], starts)
    if problem.intercept:
        shifts += scales * rng.standard_normal(len(rows)) / geometry.ones_length
    values, intercepts = models.coefficients[entries] + errors[:, None], models.intercepts[rows] + shifts[:, None]
    return Models(starts, columns, values, intercepts, np.full(len(rows), 1 / len(rows)))


def _by_model(values: Floats, starts: Ints) -> Floats:
    return np.bincount(np.arange(len(starts) - 1).repeat(np.diff(starts)), values, len(starts) - 1).astype(float)
