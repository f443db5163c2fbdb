"""The loss after adding each of many single columns to one fit. The losses rank candidates and prove nothing."""

import math

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.linear.fitter import Fitter
from subsetopt.families.quantile.fitter import QuantileFitter, QuantileWorkspace, fit_quantile
from subsetopt.families.quantile.simplex import add_column, primal
from subsetopt.families.quantile.tableau import Tableau, duplicate
from subsetopt.kernels.compiler.jit import kernel, step
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.linalg.dense import dot, rescale, subtract
from subsetopt.kernels.linalg.orthogonal import QrWorkspace, lay_out, regress

_BATCH_WORK = 100_000_000  # multiplications in a few hundredths of a second
_PIVOT_WORK = 20  # how many times dearer the simplex steps make a column


def batch_size(fitter: Fitter, chosen: int) -> int:
    """Return how many candidates to score between looks at the clock."""
    height = fitter.geometry.columns.shape[1] if fitter.problem.loss.is_squared else _PIVOT_WORK * len(fitter.problem.y)
    return max(16, _BATCH_WORK // ((chosen + 4) * height))


def losses_after_adding(fitter: Fitter, chosen: Ints, candidates: Ints) -> Floats:
    """Return the loss on the chosen columns and each candidate, in the data's units, or NaN if it adds no rank."""
    losses, capacity = np.full(len(candidates), np.nan), len(chosen) + 1
    if isinstance(fitter, QuantileFitter):
        problem, rows = fitter.problem, fitter.rows
        tableau = Tableau.allocate(len(problem.y), capacity + 1, problem.loss.slopes, slots=2)
        state = QuantileWorkspace(
            QrWorkspace.allocate(rows.columns, rows.tolerances, capacity, False), tableau, rows.ones
        )
        _score_quantile(state, chosen, candidates, losses)
    else:
        qr = QrWorkspace.allocate(fitter.geometry.columns, fitter.geometry.tolerances, capacity, False)
        _score_squared(qr, chosen, candidates, losses)
    return losses * fitter.unit


@step
def _new_direction(qr: QrWorkspace, row: int, column: int, rank: int) -> bool:
    """Put in `row` the unit vector that a column adds to the last regression's basis. Say whether there is one."""
    lay_out(qr, row, column, 0, 0)
    left, height = qr.work[row], qr.height
    for i in range(rank):
        unit = qr.work[qr.order[i]]
        subtract(left, dot(unit, left, height), unit, height)
    length = math.sqrt(dot(left, left, height))
    if length <= qr.tolerances[column]:
        return False
    rescale(left, 1 / length, height)
    return True


@kernel
def _score_squared(state: QrWorkspace, chosen: Ints, candidates: Ints, losses: Floats) -> None:
    qr, spare = by_reference(state), len(chosen) + 1
    rank = regress(qr, chosen, 0)[1]
    residual, direction, height = qr.work[len(chosen)], qr.work[spare], qr.height
    for at in range(len(candidates)):
        if _new_direction(qr, spare, candidates[at], rank):
            # Form the new residual, since a difference of squares would cancel near a perfect fit.
            rescale(direction, dot(direction, residual, height), height)
            subtract(direction, 1.0, residual, height)
            losses[at] = dot(direction, direction, height)


@kernel
def _score_quantile(state: QuantileWorkspace, chosen: Ints, candidates: Ints, losses: Floats) -> None:
    """Each candidate starts from a copy of the optimal tableau, which leaves it a few pivots from its own optimum."""
    fit, spare = by_reference(state), len(chosen) + 1
    qr, tableau, rank = fit.qr, fit.tableau, fit_quantile(fit, chosen, 0)[1]
    for at in range(len(candidates)):
        if _new_direction(qr, spare, candidates[at], rank):
            duplicate(tableau, 0, 1)
            add_column(tableau, 1, qr.work[spare], rank + 1)
            primal(tableau, 1)
            losses[at] = tableau.heads[1].objective
