"""Coefficients of given columns, with standard errors that assume little of the noise."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.core.loss import Derivatives
from subsetopt.core.problem import Problem
from subsetopt.families.registry import family_of

_EXACT = 1 - 1e-9  # at this leverage, a row or cluster shows nothing of its own noise
_SLIGHT = 0.01  # a cluster's summed leverage, up to which a scalar correction does


class Estimates(NamedTuple):
    """What the rows do not determine is NaN. With several coefficients for a column, those come together."""

    coef: Floats
    errors: Floats
    rank: int


def estimate(problem: Problem, clusters: Ints | None) -> Estimates:
    """Fit all the columns, among which is any intercept. Each cluster, or else each observation, is independent."""
    loss = problem.loss
    # Where a constant has no effect, only an intercept lets the fitter see that it adds no rank.
    fitter = family_of(replace(problem, intercept=not loss.has_intercept)).fitter
    fit = fitter.fit(tuple(range(problem.n_terms)))
    lengths = np.linalg.norm(problem.X, axis=0)
    lengths[lengths == 0] = 1
    X = problem.X / lengths * fitter.geometry.columns[:-1].any(axis=1)
    derivatives, rank = loss.derivatives(replace(problem, X=X), problem.X @ fit.coef), fit.size * loss.width
    _, singular, directions = np.linalg.svd(derivatives.roots, full_matrices=False)
    whiten = directions[:rank].T / np.maximum(singular[:rank], 1e-150)  # times its transpose, the inverse information

    whitened = derivatives._replace(scores=derivatives.scores @ whiten, roots=derivatives.roots @ whiten)
    shifts, unseen = _by_observation(problem, whitened, clusters)
    influence = shifts @ whiten.T
    errors = np.sqrt(np.einsum("ij,ij->j", influence, influence)) / lengths.repeat(loss.width)
    rests_on_one = (np.abs(unseen @ whiten.T) > 1e-8 * np.linalg.norm(whiten, axis=1)).any(axis=0)
    is_determined = (directions[:rank] ** 2).sum(axis=0) > 1 - 1e-9
    is_determined &= ~np.isin(problem.term_of_column, fit.separating).repeat(loss.width)
    coef = np.where(is_determined, fit.coef.ravel(), np.nan)
    return Estimates(coef, np.where(is_determined & ~rests_on_one, errors, np.nan), rank)


def _by_observation(problem: Problem, whitened: Derivatives, clusters: Ints | None) -> tuple[Floats, Floats]:
    """Return how far each cluster moves the fit, and the directions that one of them alone determines.

    With A its share of the information, leaving a cluster out moves the fit by inverse(I - A) times its score. That
    makes the errors HC3 for single rows, and the jackknife's CR3 for clusters.
    """
    scores, n = whitened.scores, len(problem.y)
    each = (len(whitened.roots) - whitened.shared) // n
    roots = whitened.roots[: n * each].reshape(n, each, scores.shape[1])
    repeats = problem.row_weights if problem.frequency and clusters is None else np.ones(n)
    roots, scores = roots / np.sqrt(repeats)[:, None, None], scores / np.sqrt(repeats)[:, None]
    leverage, codes = np.einsum("ijk,ijk->i", roots, roots), np.arange(n) if clusters is None else clusters
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    starts = sizes.cumsum() - sizes
    scores, leverage = np.add.reduceat(scores[order], starts), np.bincount(codes, leverage)

    is_scalar: Flags = (leverage <= _SLIGHT) | ((sizes * each == 1) & (leverage < _EXACT))
    shifts, unseen = scores / np.where(is_scalar, 1 - leverage, 1.0)[:, None], [np.zeros((0, scores.shape[1]))]
    for cluster in np.flatnonzero(~is_scalar):
        own = roots[order[starts[cluster] : starts[cluster] + sizes[cluster]]].reshape(-1, scores.shape[1])
        _, singular, directions = np.linalg.svd(own, full_matrices=False)
        shares = np.where(singular**2 < _EXACT, singular**2, 0.0)
        shifts[cluster] += (shares / (1 - shares) * (directions @ scores[cluster])) @ directions
        unseen.append(directions[singular**2 >= _EXACT])
    is_jackknife, count = whitened.is_smooth, len(sizes)
    scale = 1.0 if clusters is None else np.sqrt((count - 1) / count if is_jackknife else count / (count - 1))
    return scale * (shifts if is_jackknife else scores), np.vstack(unseen)
