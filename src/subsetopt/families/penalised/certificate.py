"""Lower bounds on the penalised loss of every subset, which hold however inexact the fit that they come from.

A Newton step yields duals r, and the likelihood a value such that loss(z) >= value - 2 r'z for any predictors z. With
g = X'r measured on the data, a subset S therefore has

    loss + penalty >= base - the sum over S of gain_j,    gain_j = max(2 g_j b - penalty_j(b)) within the limits.

Where neither a ridge nor a limit keeps a coefficient finite, as for the intercept, `reach` stands in for a limit.
"""

import math

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.glm.likelihood import Likelihood, dual_value
from subsetopt.families.glm.ridge import ABOVE, slope_of
from subsetopt.families.penalised.newton import PenalisedNewton
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.linalg.dense import EPSILON, dot


@step
def certify(likelihood: Likelihood, fit: PenalisedNewton, columns: Ints, reach: float, gains: Floats) -> float:
    """After `find_step`, write the gains of these columns and return the base. If that is minus infinity, write none.

    Rounding in each entry of X'r is at most 4 eps times the lengths of r and of the column.
    """
    newton, design, products = fit.newton, fit.newton.design, fit.pulls[: fit.newton.width]
    n, width, duals = design.n, newton.width, newton.duals
    value, violation = dual_value(likelihood, newton, newton, newton.curvature, newton.fallback)
    newton.head[0].work += 50 + 2 * n * len(duals) + len(columns) * width * (60 + n) // 5
    if not value > -np.inf:
        return -np.inf
    squares = imbalance = 0.0
    for c in range(width):
        squares += dot(duals[c], duals[c], n)
        imbalance = max(imbalance, abs(dot(duals[c], design.columns[-1], n)) * design.has_intercept)
    error = 4 * EPSILON * design.longest * math.sqrt(squares)
    for j in columns:
        for c in range(width):
            products[c] = dot(duals[c], design.columns[j], n)
        slope = slope_of(design, products, error)  # with several predictors there are no limits
        upwards = _gain(slope + error, design.ridges[j], fit.high[j], reach)
        gains[j] = ABOVE * max(upwards, _gain(error - slope, design.ridges[j], -fit.low[j], reach))
    return value - 2 * reach * (imbalance + error + violation)


@inlined
def _gain(slope: float, ridge: float, limit: float, reach: float) -> float:
    """Return the most of 2 slope b - ridge b^2, for b from zero to the limit."""
    if slope <= 0:
        return 0.0
    best = min(limit, slope / ridge if ridge else reach)
    return best * (2 * slope - ridge * best)
