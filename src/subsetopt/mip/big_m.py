"""Limits on the coefficients of every fit whose loss is within a limit."""

import math
from fractions import Fraction
from typing import cast

import highspy
import numpy as np
from scipy import sparse

from subsetopt.core.arrays import Floats, Ints
from subsetopt.mip.scaling import Scaled
from subsetopt.search.clock import Clock

_SAFETY = 1 + 1e-5  # far above the error of the programs, which see orthonormal columns
_SAMPLES = 30
_DEVIATIONS = 1.65
_PRIMAL_SIMPLEX = 4  # only the objective changes between programs, so the last basis stays feasible


def derived(data: Scaled, limit: float, clock: Clock) -> Floats:
    """Return the largest size of each coefficient, given a limit on the loss. The columns must be independent."""
    sizes, varying = np.zeros(len(data.varying)), np.flatnonzero(data.varying)
    sizes[varying] = _largest(data, varying, len(varying), limit, clock)
    return sizes


def sampled(data: Scaled, limit: float, clock: Clock, rng: np.random.Generator) -> Floats:
    """Estimate the same for dependent columns, from fits on each column and random others. It may be too small."""
    sizes, varying = np.zeros(len(data.varying)), np.flatnonzero(data.varying)
    most = len(data.problem.y) - data.problem.absorbed - 2
    for j in varying:
        draws = []
        for _ in range(_SAMPLES):
            shuffled = np.append(j, rng.permutation(varying[varying != j]))
            draws.append(_largest(data, _independent(data, shuffled, most), 1, limit, clock)[0])
        sizes[j] = np.mean(draws) + _DEVIATIONS * np.std(draws, ddof=1)
    return sizes


def size_bound_exponent(X: Floats, y: Floats) -> int:
    """Return e such that 2^e limits the least-squares coefficients of every subset, from the data's size in bits.

    This is size(X'X) size(X'y) - 1. It holds for dependent columns too, but no solver can use a number so large.

    >>> size_bound_exponent(np.array([[1.0], [2.0]]), np.array([1.0, 1.0]))
    29
    """

    def bits(numbers: np.ndarray) -> int:
        return sum(2 + abs(r.numerator).bit_length() + r.denominator.bit_length() for r in numbers.flat)

    exact = np.frompyfunc(Fraction, 1, 1)
    columns, target = exact(np.asarray(X, float)), exact(np.asarray(y, float))
    return bits(columns.T @ columns) * bits(columns.T @ target) - 1


def _largest(data: Scaled, columns: Ints, count: int, limit: float, clock: Clock) -> Floats:
    """Return the largest sizes of the first `count` coefficients in a fit on these independent columns."""
    if clock.remaining <= 0:
        raise TimeoutError
    basis, triangle = np.linalg.qr(data.columns[:, columns])
    rows = np.linalg.inv(triangle)[:count]  # x = rows @ w, for the coefficients w on the basis
    lengths = np.linalg.norm(rows, axis=1)
    if data.slopes:
        return _SAFETY * lengths * _reaches(data, basis, rows / lengths[:, None], limit, clock)
    best = basis.T @ data.target
    spare = limit - float(np.sum((data.target - basis @ best) ** 2))
    return _SAFETY * (np.abs(rows @ best) + math.sqrt(max(spare, 0.0)) * lengths)


def _reaches(data: Scaled, basis: Floats, directions: Floats, limit: float, clock: Clock) -> Floats:
    """Maximise the size of `direction @ w` within a piecewise linear loss, by two linear programs for each."""
    n, width = basis.shape
    below, above = cast(tuple[float, float], data.slopes)
    identity, costs = sparse.eye_array(n), np.ones((1, n))
    free = np.column_stack([basis, data.ones])
    matrix = sparse.block_array([[free, identity, -identity], [None, above * costs, -below * costs]], format="csr")
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("simplex_strategy", _PRIMAL_SIMPLEX)
    highs.setOptionValue("time_limit", max(clock.remaining, 0.0))
    highs.addVars(matrix.shape[1], np.repeat([-np.inf, 0.0], [width + 1, 2 * n]), np.full(matrix.shape[1], np.inf))
    lower, upper = np.append(data.target, -np.inf), np.append(data.target, limit)
    highs.addRows(n + 1, lower, upper, matrix.nnz, matrix.indptr, matrix.indices, matrix.data)

    def reach(direction: Floats) -> float:
        highs.changeColsCost(width, np.arange(width, dtype=np.int32), -direction)
        highs.run()
        match highs.getModelStatus():
            case highspy.HighsModelStatus.kOptimal:
                return -highs.getObjectiveValue()
            case highspy.HighsModelStatus.kInfeasible:
                return 0.0  # no fit is within the limit
            case highspy.HighsModelStatus.kTimeLimit:
                raise TimeoutError
        # The triangle inequality is looser but always holds: |w| <= |target| + |residuals|.
        return float(np.linalg.norm(data.target)) + limit / min(-below, above)

    return np.array([max(reach(direction), reach(-direction)) for direction in directions])


def _independent(data: Scaled, columns: Ints, most: int) -> Ints:
    """Return the first `most` of these columns that the earlier ones do not span."""
    basis, kept = np.empty((len(data.columns), 0)), []
    for j in columns:
        column = data.columns[:, j]
        rest = column - basis @ (basis.T @ column)
        if np.linalg.norm(rest) > 1e-6 * np.linalg.norm(column):
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
            kept.append(j)
            if len(kept) >= most:
                break
    return np.array(kept)
