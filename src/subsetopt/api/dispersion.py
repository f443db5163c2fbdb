"""How much more a useless column gains in deviance than the likelihood says it should."""

import math

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.deviance import Deviance, LogisticLoss, PoissonLoss
from subsetopt.core.outcome import Fit
from subsetopt.core.problem import Problem
from subsetopt.families.linear.fitter import LinearFitter

_MOST_COLUMNS = 64  # of the pilot model
_BLOCK_CELLS = 1 << 20


def dispersion(fitter: LinearFitter) -> float:
    """Return the factor by which "ric" divides a deviance.

    Counts and shares are often noisier than their likelihood allows. Their dispersion is measured on a pilot model
    that grows while some column clearly helps. The fit on all columns would not do: on wide data it has no residual.
    """
    problem = fitter.problem
    weights = problem.row_weights  # unless they count rows, large or uneven ones overstate the evidence
    of_weights = 1.0 if problem.frequency else float(weights @ weights / weights.sum())
    has_shares = isinstance(problem.loss, LogisticLoss) and not problem.frequency and (problem.y % 1).any()
    if not (has_shares or isinstance(problem.loss, PoissonLoss)) or not problem.n_terms:
        return of_weights
    fit, most = fitter.fit(()), min(_MOST_COLUMNS, (problem.n - 2) / 4)
    price = max(math.log(problem.n), 2 * math.log(problem.n_columns))
    at_once = min(len(problem.y) // 10_000, _MOST_COLUMNS // 2)  # with many rows, fits cost and spare terms do not
    counts = problem.y if problem.frequency else weights * problem.y
    floor = max(float(counts.min(where=counts > 0, initial=1.0)), 1e-12)  # one, unless the counts are in smaller units
    while True:
        residuals, variances = _residuals(problem, fit)
        freedom = problem.n - fit.size - problem.intercept
        found = max(_pearson(problem, residuals, variances) * problem.n / freedom, floor)
        gains = np.maximum.reduceat(_gains(problem, fit, residuals, variances), problem.starts[:-1])
        gains[list(fit.subset)] = 0.0
        gains[np.diff(problem.starts) > most - len(fit.coef)] = 0.0
        leaders = np.argsort(-gains)[: max(1 + len(fit.subset) // 2, at_once)].tolist()
        best = [term for term in leaders if gains[term] > price * found]
        if not best:
            return found
        fit = fitter.fit(tuple(sorted({*fit.subset, *best})))


def _residuals(problem: Problem, fit: Fit) -> tuple[Floats, Floats]:
    """Return the residuals, and the variances that the model gives a row of unit weight."""
    loss = problem.loss
    assert isinstance(loss, Deviance)
    means = loss.mean(problem.with_offset(problem.predictor(fit.subset, fit.coef) + fit.intercept))
    return problem.y - means, np.maximum(loss.variance(means), 1e-300)


def _pearson(problem: Problem, residuals: Floats, variances: Floats) -> float:
    """A ratio of sums, and not a mean of ratios: the rows of large variance are those that move a useless column."""
    weights = problem.row_weights
    return float((weights if problem.frequency else weights**2) @ residuals**2 / (weights @ variances))


def _gains(problem: Problem, fit: Fit, residuals: Floats, variances: Floats) -> Floats:
    """Return each column's score statistic: about what it would take off the deviance of the fit."""
    roots, own = np.sqrt(problem.row_weights * variances), problem.X[:, problem.columns_of(fit.subset)]
    centres = problem.X[0] * problem.intercept  # a large mean would swamp a column's own variation
    own = np.column_stack(
        [own - centres[problem.columns_of(fit.subset)], np.ones((len(roots), int(problem.intercept)))]
    )
    basis = np.linalg.qr(own * roots[:, None])[0] * roots[:, None]
    vectors = np.column_stack([problem.row_weights * residuals, basis])
    products, squares = np.zeros((vectors.shape[1], problem.n_columns)), np.zeros(problem.n_columns)
    step = 1 + _BLOCK_CELLS // problem.n_columns
    for begin in range(0, len(roots), step):
        rows = slice(begin, begin + step)
        block = problem.X[rows] - centres
        products += vectors[rows].T @ block
        squares += roots[rows] ** 2 @ block**2
    left = squares - (products[1:] ** 2).sum(axis=0)
    return products[0] ** 2 / np.where(left > 1e-9 * squares, left, np.inf)
