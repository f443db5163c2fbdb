"""Moves under a likelihood: least squares screens the moves, and Newton's method confirms them."""

import math
from typing import NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.glm.fitter import GlmFitter
from subsetopt.families.glm.leaves import Leaves, WarmFits, choose_basis, fit_warm
from subsetopt.families.glm.newton import remember
from subsetopt.kernels.compiler.jit import kernel, step
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.compiler.simd import blocks, broadcast, padded_zeros, total
from subsetopt.kernels.linalg.dense import dot, fill
from subsetopt.kernels.linalg.orthogonal import new_direction
from subsetopt.kernels.linalg.products import SPARE, correlate
from subsetopt.kernels.moves import Neighbourhood
from subsetopt.kernels.tabu import TabuRun, execute, true_loss


class GlmScorer(NamedTuple):
    moves: Neighbourhood
    fits: WarmFits
    every: Ints  # column
    to_unit: Floats  # what scales each column, once it is centred, to unit length
    scales: Floats  # the same, without the rows that have dropped out of the fit
    scores: Floats  # every column times the residuals
    weights: Floats  # the mean curvature of a row, for each predictor

    @classmethod
    def allocate(cls, fitter: GlmFitter, moves: Neighbourhood) -> Self:
        m, fits = fitter.problem.n_columns, WarmFits.allocate(fitter, len(moves.sweep.chosen))
        every, to_unit = np.arange(m + SPARE).clip(max=m), fitter.to_standard / math.sqrt(len(fitter.problem.y))
        scores = padded_zeros((m + SPARE) * fitter.width)
        return cls(moves, fits, every, to_unit, np.zeros(m), scores, np.zeros(fitter.width))

    def execute(self, run: TabuRun) -> None:
        self.fits.remembered[:] = 0.0  # a run must not depend on the one before
        _execute(self, run)


@kernel
def _execute(scorer: GlmScorer, run: TabuRun) -> None:
    execute(by_reference(scorer), by_reference(run))


@step
def _rescale_columns(scorer: GlmScorer) -> None:
    """A heavy-tailed column varies most in rows that are fitted all but perfectly, and those have no curvature.

    Squared residuals show that. They are noisy, so only a column that shrinks to under a third is corrected.
    """
    newton, n = scorer.fits.newton, scorer.fits.newton.design.n
    squares, ones = newton.origin[0], newton.design.columns[-1]
    fill(squares, 0.0, n)
    for c in range(newton.width):
        for b in blocks(n):
            squares[b] += newton.residuals[c][b] * newton.residuals[c][b]
    mass = dot(squares, ones, n) + 1e-300
    for j in range(len(scorer.scales)):
        column, first, second = newton.design.columns[j], broadcast(0.0), broadcast(0.0)
        for b in blocks(n):
            first, second = first + squares[b] * column[b], second + squares[b] * column[b] * column[b]
        mean = total(first) / mass
        share = (total(second) / mass - mean * mean) * n * scorer.to_unit[j] * scorer.to_unit[j]
        scorer.scales[j] = scorer.to_unit[j] / math.sqrt(min(max(3 * share, 1e-3), 1.0))


@true_loss.register(GlmScorer)
def _loss_of_members(scorer: GlmScorer) -> float:
    """If all rows had the same curvature, the loss near this fit would be a sum of squares. The next move is screened
    on that. With several predictors a column gets their root sum of squares, and the sign of the first."""
    sweep, newton, m = scorer.moves.sweep, scorer.fits.newton, len(scorer.to_unit)
    size, head, width, n = sweep.head[0].size, newton.head[0], newton.width, newton.design.n
    for i in range(size):
        newton.chosen[i] = sweep.chosen[i]
    loss = fit_warm(scorer.fits, size)
    remember(newton, scorer.fits.remembered)
    correlate(newton.design.columns, scorer.every, m, n, newton.residuals, scorer.scores)
    _rescale_columns(scorer)
    last = newton.design.columns[newton.chosen[max(head.count - 1, 0)]]  # the ones, if they are fitted
    for c in range(width):
        at, residuals = head.size - width + c, newton.residuals[c]
        scorer.weights[c] = 1e-30 + abs(newton.hessian[at, at] if head.count else dot(residuals, residuals, n))
        scorer.weights[c] /= dot(last, last, n)
    for j in range(m):
        squares = 0.0
        for c in range(width):
            squares += scorer.scores[j * width + c] ** 2 / scorer.weights[c]
        sweep.covariances[j] = math.copysign(math.sqrt(squares), scorer.scores[j * width]) * scorer.scales[j]
    for i in range(size):
        squares = 0.0
        for c in range(width):
            squares += newton.coefficients[i * width + c] ** 2 * scorer.weights[c]
        length = math.sqrt(squares) / scorer.scales[sweep.chosen[i]]
        sweep.coefficients[i] = math.copysign(length, newton.coefficients[i * width])
    sweep.head[0].loss = loss
    sweep.head[0].work += head.work + m * (width + 1) * (40 + n) // 9
    head.work = 0
    return loss


@kernel
def score_additions(state: Leaves, chosen: Ints, candidates: Ints, losses: Floats) -> None:
    """Each candidate starts from the fit on the chosen columns."""
    leaves = by_reference(state)
    rank = choose_basis(leaves, chosen)
    fit_warm(leaves.fits, rank)
    remember(leaves.fits.newton, leaves.fits.remembered)
    for at in range(len(candidates)):
        if new_direction(leaves.qr, len(chosen) + 1, candidates[at], rank):
            leaves.fits.newton.chosen[rank] = candidates[at]
            losses[at] = fit_warm(leaves.fits, rank + 1)


def surrogate(fitter: GlmFitter) -> Floats:
    """Return columns and a target whose sums of squares are in proportion to the quadratic model at the full fit."""
    every, vectors = np.arange(fitter.problem.n_columns), fitter.geometry.columns[:-1]
    solution, (basis, inverse) = fitter.solution(every), fitter.columns.basis(every)
    rank, curvature = solution.rank, fitter.whitened_curvature(every, solution)
    if len(curvature) > rank:  # the intercept is always refitted
        curvature = curvature[:-1, :-1] - np.outer(curvature[-1, :-1], curvature[-1, :-1]) / curvature[-1, -1]
    values, directions = np.linalg.eigh(curvature)
    columns = padded_zeros(len(vectors) + 1, rank + 1)
    root = directions * np.sqrt(values.clip(1e-6 * values[-1]))
    columns[:-1, :rank] = vectors @ (inverse @ vectors[basis]).T @ root
    columns[-1] = solution.coefficients[:-1, 0] / fitter.to_standard * math.sqrt(len(fitter.problem.y)) @ columns[:-1]
    columns[-1, rank] = math.sqrt(solution.loss)
    return np.divide(columns, np.linalg.norm(columns, axis=1, keepdims=True).clip(1e-300), out=columns)
