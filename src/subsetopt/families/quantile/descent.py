"""Come near the optimum of a quantile regression on many rows, by conjugate gradients. No claim rests on it.

With many rows the loss is nearly smooth, and its curvature is nearly a multiple of the columns' Gram matrix. So a few
passes over the data do what takes the simplex method hundreds.
"""

from typing import NamedTuple, Self

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import inlined, kernel, step
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.compiler.simd import blocks, broadcast, padded_zeros, total, where
from subsetopt.kernels.linalg.dense import copy, dot, rescale, subtract
from subsetopt.kernels.linalg.geometry import Geometry
from subsetopt.kernels.linalg.orthogonal import QrWorkspace, regress

_MAX_STEPS = 60
_STALLED = 1e-6  # a gain, in units of the mean loss. Ties and perfect fits never settle.
_SETTLED = 0.5  # a squared gradient, in units of what one idle column adds to it


class Descent(NamedTuple):
    qr: QrWorkspace  # on the reduced columns
    columns: Floats  # with all rows, the target last
    ones: Floats
    below: float  # the slopes of the loss
    above: float
    residuals: Floats
    duals: Floats
    direction: Floats  # in which the fitted values move
    small: Floats

    @classmethod
    def allocate(cls, reduced: Geometry, rows: Geometry, slopes: tuple[float, float], count: int) -> Self:
        qr = QrWorkspace.allocate(reduced.columns, reduced.tolerances, count)
        residuals, duals, direction = padded_zeros(3, len(rows.ones))
        return cls(qr, rows.columns, rows.ones, *slopes, residuals, duals, direction, padded_zeros(3, count + 1))


@kernel
def descend(state: Descent, chosen: Ints, offset: float) -> int:
    """Leave the residuals of a nearly optimal fit on these columns, and return their rank.

    It starts from the least-squares fit of the reduced target, plus `offset` times the ones.
    """
    descent, n, count = by_reference(state), len(state.ones), len(chosen)
    qr, residuals, direction = descent.qr, descent.residuals, descent.direction
    gradient, change, slopes = descent.small[0], descent.small[1], descent.small[2]
    rank = regress(qr, chosen, count)[1]
    copy(descent.columns[-1], residuals, n)
    subtract(residuals, offset, descent.ones, n)
    for j in range(count):
        subtract(residuals, -qr.work[count, qr.height + j], descent.columns[chosen[j]], n)
    last_squares, length = 1.0, 1 / n**0.5
    for _ in range(_MAX_STEPS):
        for b in blocks(n):
            descent.duals[b] = where(residuals[b] > 0, descent.above, descent.below)
        for j in range(count):
            gradient[j], change[j] = dot(descent.columns[chosen[j]], descent.duals, n), 0.0
        # Go to an orthonormal basis and back. `slopes` holds the last gradient in that basis.
        level = dot(descent.ones, descent.duals, n)
        squares, overlap, slopes[rank] = level**2, level * slopes[rank], level
        for i in range(rank):
            coordinates = qr.work[qr.order[i]][qr.height :]
            slope = dot(coordinates, gradient, count)
            squares, overlap, slopes[i] = squares + slope**2, overlap + slope * slopes[i], slope
            subtract(change, -slope, coordinates, count)
        if squares < _SETTLED * -descent.below * descent.above:
            break
        rescale(direction, max(squares - overlap, 0.0) / last_squares, n)  # Polak and Ribiere's rule
        subtract(direction, -level, descent.ones, n)
        for j in range(count):
            subtract(direction, -change[j], descent.columns[chosen[j]], n)
        last_squares, length = squares, _best_length(descent, length)
        if length * squares <= _STALLED * max(dot(descent.duals, residuals, n), 1e-6) / n:
            break
        subtract(residuals, length, direction, n)
    return rank


@inlined
def _best_length(descent: Descent, guess: float) -> float:
    """Find, to a few percent, where the loss stops falling along the direction. Return zero if it does not fall."""
    low, high = 0.0, 2 * guess
    while _falls(descent, high):
        low, high = high, 4 * high
    while high - low > 0.03 * high and high > 1e-6 * guess:
        middle = (low + high) / 2
        low, high = (middle, high) if _falls(descent, middle) else (low, middle)
    return low


@step
def _falls(descent: Descent, length: float) -> bool:
    rates = broadcast(0.0)
    for b in blocks(len(descent.ones)):
        change = descent.direction[b]
        rates += change * where(descent.residuals[b] > length * change, descent.above, descent.below)
    return total(rates) > 0
