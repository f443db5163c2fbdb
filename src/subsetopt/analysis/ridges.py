"""A grid of ridges: the paths along it, and the rule that chooses a ridge and a size from their held-out losses."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats, Ints, is_sparse
from subsetopt.core.deviance import CoxLoss, Deviance, LogisticLoss, MultinomialLoss, PoissonLoss
from subsetopt.core.errors import InputError
from subsetopt.core.options import Options
from subsetopt.core.outcome import Fit, Outcome
from subsetopt.core.problem import Problem
from subsetopt.search.clock import Clock
from subsetopt.search.exact.quick import QuickSearch

Point = tuple[float, int]
"""A ridge and a size."""

GRID = (1.0, 0.3, 0.1, 0.03, 0.003, 1e-4)
_FAINT = 1e-6  # joins the grid where the rows are many
_FEW_COLUMNS, _LEAST_CAP, _GREATEST_CAP = 100, 45, 200

# Both were chosen on held-out rows of twenty real tables. Their errors hardly move for temperatures from 8 to 20.
_TEMPERATURE = 12.0  # likelihood weights would have 2, and rest on too few points to smooth the folds' noise
_PRICE = 0.4  # of a column, in noise variances
_MOST_ROWS = 2000  # on which fits are compared


def grid_of(ridge: Any, problem: Problem) -> tuple[float, ...]:
    """Return the ridges that the option stands for, the largest first."""
    if isinstance(ridge, str):
        return (*GRID, _FAINT) if problem.n >= 4 * problem.n_columns else GRID
    grid = tuple(sorted(set(map(float, np.ravel(ridge))), reverse=True))
    if not grid[-1] and is_sparse(problem.X):
        raise InputError("A sparse matrix stays sparse only under a ridge above 0. Remove the 0 from ridge=.")
    return grid


def default_cap(problem: Problem, options: Options) -> int | None:
    """Return the size at which the paths stop unless told otherwise, since there are dozens of them."""
    if options.size is not None or options.max_size is not None or problem.n_columns <= _FEW_COLUMNS:
        return None
    least = max(options.min_size or 0, len(problem.columns_of(problem.rules.smallest)))
    return least + min(max(int(problem.n) // 4, _LEAST_CAP), _GREATEST_CAP)


def paths_along(
    ridges: Sequence[float],
    problem: Problem,
    options: Options,
    clock_for: Callable[[int], Clock],
    search: Callable[[Problem, Options, Clock], Outcome],
) -> dict[float, Outcome]:
    """Search at each ridge. They share the standardised columns, and each starts from some subsets of the last.

    `clock_for` gives a clock for the next of so many searches.
    """
    paths: dict[float, Outcome] = {}
    starts: list[Fit] = []
    for place, ridge in enumerate(ridges):
        is_quick = options.method == "auto"  # and then needs no share of the time kept for it
        method = QuickSearch([fit.subset for fit in starts]) if is_quick else options.method
        own, clock = replace(options, ridge=ridge, method=method), clock_for(1 if is_quick else len(ridges) - place)
        paths[ridge] = search(problem.with_ridge(ridge), own, clock)
        fits = fits_of(paths[ridge])
        starts = [fits[len(fits) // parts] for parts in (8, 4, 2)]
    return paths


def fits_of(path: Outcome) -> list[Fit]:
    return [ranking[0].fit for ranking in path.rankings]


def nearest_to_average(problem: Problem, fits: Mapping[Point, Fit], losses: Mapping[Point, float]) -> Point:
    """Return the point whose fit on all the rows best stands for the average of them all, at a price for its size.

    Which point has the least held-out loss is mostly chance. Their average, weighted by that loss, is steady.
    """
    rows = np.linspace(0, len(problem.y) - 1, min(len(problem.y), _MOST_ROWS)).astype(np.int64)
    used = problem.columns_of(tuple(sorted({term for fit in fits.values() for term in fit.subset})))
    coefs = np.zeros((len(used), len(fits), problem.loss.width))
    for place, fit in enumerate(fits.values()):
        at = used.searchsorted(problem.columns_of(fit.subset))
        coefs[at, place] = fit.coef.reshape(len(at), problem.loss.width)
    predictors = problem.X[np.ix_(rows, used)] @ coefs.reshape(len(used), len(fits) * problem.loss.width)
    predictors = (predictors + np.ravel([fit.intercept for fit in fits.values()])).reshape(len(rows), len(fits), -1)
    held_out = np.array([losses[point] for point in fits])
    if isinstance(problem.loss, Deviance):
        noise = _noise_of_deviance(problem, held_out.min())
        weights = np.exp((held_out.min() - held_out) / noise * problem.n / _TEMPERATURE)
    else:
        held_out += 1e-20 * held_out.max() + math.ulp(0.0)  # perfect fits differ by rounding alone
        noise, weights = held_out.min(), (held_out.min() / held_out) ** (problem.n / _TEMPERATURE)
    average = (weights / weights.sum()) @ predictors
    rises = _rises(problem, rows, average, predictors - average[:, None])
    distances = np.average(rises, axis=0, weights=problem.row_weights[rows])
    prices = _PRICE * noise / problem.n * np.array([size for _, size in fits])
    return list(fits)[int(np.argmin(distances + prices))]


def _noise_of_deviance(problem: Problem, least: float) -> float:
    """Return what stands for the noise variance. Counts and shares may be noisier than their likelihood says."""
    if isinstance(problem.loss, LogisticLoss) and not problem.frequency and (problem.y % 1).any():
        return max(least, 1 / float(problem.row_weights.mean()))
    return max(least, 1.0) if isinstance(problem.loss, PoissonLoss) else 1.0


def _rises(problem: Problem, rows: Ints, average: Floats, changes: Floats) -> Floats:
    """Return, by row and fit, about what changes to the predictors add to the loss if the average is true."""
    loss = problem.loss
    if isinstance(loss, MultinomialLoss):
        chances = loss.mean(average)[:, None, 1:]
        return (chances * changes**2).sum(axis=2) - (chances * changes).sum(axis=2) ** 2
    changes, curvatures = changes[..., 0], np.ones(len(rows))
    if isinstance(loss, CoxLoss):  # a shift of all the rows changes nothing, and only events count
        changes = changes - np.average(changes, axis=0, weights=problem.row_weights[rows])
        curvatures *= loss.observations(problem) / problem.n
    elif isinstance(loss, Deviance):
        curvatures = loss.variance(loss.mean(average[:, 0] + problem.with_offset(0.0)[rows]))
    return curvatures[:, None] * changes**2
