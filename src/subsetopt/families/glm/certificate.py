"""Lower bounds on the loss of every fit on some columns, which hold however inexact Newton's method is.

A Newton step z solves X'(residuals - Wz) = 0 for whatever W it used. So it yields duals r that are orthogonal to the
columns, and the likelihood says what they are worth. The orthogonality is then measured on the data, and paid for.
"""

import math

import numpy as np

from subsetopt.families.glm.likelihood import Likelihood, Newton, dual_value
from subsetopt.families.glm.newton import find_step, multiply_transposed, take_step
from subsetopt.families.glm.ridge import ABOVE, slope_of
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.linalg.dense import EPSILON, dot
from subsetopt.kernels.linalg.rank import COVERED

_PREDICTOR = 100.0  # a root mean square of the predictors that is covered however large the coefficients must be
_NEAR = 20  # a bound is tried once the decrement is under this many tolerances
_STALLED = 1e-15  # a decrement under this share of the loss


@inlined
def reach_of(conditioning: float) -> float:
    """Return the sum of coefficients that bounds must cover, given the sum of sqrt(H_jj) under least squares."""
    return max(COVERED, _PREDICTOR * conditioning)


@step
def certified_bound(
    likelihood: Likelihood, newton: Newton, point: Newton, lender: Newton, reach: float, wanted: float
) -> float:
    """Return a bound from the step `newton.changes` away from `point`, or zero if it would not be above `wanted`.

    A fit b has loss >= value - 2 (X'r)'b - 2 violation max|Xb|, and neither |b|_1 nor max|Xb| is above `reach`.
    Under a ridge, the column with the product g gains at most 2 g b - ridge b^2 <= g^2 / ridge instead.
    Rounding in each entry of X'r is at most 4 eps times the lengths of r and of the column.
    """
    head, design, n, width = newton.head[0], newton.design, newton.design.n, newton.width
    curvature = lender.curvature if head.is_borrowed else newton.curvature
    value, violation = dual_value(likelihood, newton, point, curvature, lender.fallback)
    head.work += 50 + 2 * n * len(newton.duals)
    if not value > wanted:
        return 0.0
    multiply_transposed(newton, newton.duals, newton.gradient)
    squares = imbalance = gains = 0.0
    for c in range(width):
        squares += dot(newton.duals[c], newton.duals[c], n)
    error, penalised = (
        4 * EPSILON * design.longest * math.sqrt(squares),
        (head.count - design.has_intercept) * design.has_ridge,
    )
    for a in range(penalised):
        slope = abs(slope_of(design, newton.gradient[a * width : (a + 1) * width], error)) + error
        gains += slope * slope / design.ridges[newton.chosen[a]]
    for i in range(penalised * width, head.size):
        imbalance = max(imbalance, abs(newton.gradient[i]))
    bound = value - ABOVE * gains - 2 * reach * (imbalance + error + violation)
    return bound if bound > 0 else 0.0


@step
def raise_bound(
    likelihood: Likelihood, newton: Newton, lender: Newton, reach: float, cutoff: float, tolerance: float
) -> float:
    """Take Newton steps until the bound passes the cutoff, or else comes within the tolerance of the least loss.

    With an infinite tolerance, give up as soon as the least loss is seen to be under the cutoff. `lender` has the
    curvature that goes with a borrowed Hessian, and duals that are orthogonal to the chosen columns.
    """
    head, bound, is_test = newton.head[0], 0.0, tolerance == np.inf
    while not (is_test and head.loss <= cutoff):
        find_step(likelihood, newton)
        loss, decrement = head.loss, head.decrement
        is_near = decrement < (loss / 4 if is_test else _NEAR * tolerance)
        falls_short = is_near and loss - decrement / 2 <= cutoff
        if loss - decrement > cutoff or (is_near and not is_test):
            wanted = min(cutoff, loss - decrement - tolerance) if falls_short else cutoff
            bound = max(bound, certified_bound(likelihood, newton, newton, lender, reach, wanted))
        is_settled = bound > cutoff or (falls_short and loss - 0.9 * decrement - bound < tolerance)
        if is_settled or not decrement > _STALLED * loss or not take_step(likelihood, newton):
            break
    return bound
