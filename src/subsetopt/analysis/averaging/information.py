"""How much each row says about a fit, under the losses other than least squares."""

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.derivatives import densities
from subsetopt.core.deviance import CoxLoss, Deviance, MultinomialLoss
from subsetopt.core.loss import CheckLoss
from subsetopt.core.problem import Problem
from subsetopt.kernels.linalg.geometry import Geometry, geometry_of


def informations(problem: Problem, predictor: Floats, columns: Ints) -> list[Geometry]:
    """Return these columns once for each of the loss's predictors, weighted so that their Gram matrix is about the
    inverse of the coefficients' covariance."""
    X, has_intercept = problem.X[:, columns], problem.intercept or not problem.loss.has_intercept
    starts = np.arange(len(columns) + 1)
    return [
        geometry_of(Problem(X, problem.y, starts, np.maximum(weights, 1e-12 * weights.max()), intercept=has_intercept))
        for weights in _row_weights(problem, predictor)
    ]


def _row_weights(problem: Problem, predictor: Floats) -> Floats:
    loss, weights = problem.loss, problem.row_weights
    if isinstance(loss, MultinomialLoss):  # as if each class were fitted against the first alone
        first, *others = loss.mean(predictor).T + 1e-100
        return weights * first * np.array(others) / (first + others)
    predictor = predictor[:, 0]
    if isinstance(loss, CoxLoss):  # the expected number of events, as in the equivalent Poisson fit
        times, log_hazards = loss.baseline(problem, predictor)
        log_hazards = np.append(-np.inf, log_hazards)[times.searchsorted(problem.y, "right")]
        return (weights * np.exp(log_hazards + problem.with_offset(predictor)))[None]
    if isinstance(loss, Deviance):
        return (weights * loss.variance(loss.mean(problem.with_offset(predictor))) + 1e-100)[None]
    assert isinstance(loss, CheckLoss)
    repeats, scales = (weights, 1.0) if problem.frequency else (np.ones(len(weights)), weights)
    density = np.average(densities((problem.y - predictor) * scales, repeats, loss.quantile), weights=repeats)
    return (repeats * (scales * min(density, 1e100)) ** 2 / (loss.quantile * (1 - loss.quantile)))[None]
