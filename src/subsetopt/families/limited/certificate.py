"""A lower bound on the loss within the limits, which rests on the data and not on the solver.

Take any vector d, and any multiplier t of the equation a'b = s. Let g = X'd + t a. Then every b within the limits has

    loss(b) = 2 (d'y + t s - g'b) - d'd + |y - X b - d|^2 >= 2 (d'y + t s - sum of max(g_j low_j, g_j high_j)) - d'd.
"""

import math

import numpy as np

from subsetopt.families.limited.active_set import (
    NOISE,
    ActiveSet,
    can_follow,
    multiplier,
    share,
    squares_beside_equation,
)
from subsetopt.kernels.compiler.jit import step
from subsetopt.kernels.linalg.dense import EPSILON, dot


@step
def certify(fit: ActiveSet) -> float:
    """Return the bound for a solved fit's members. It leaves g in `gradient`, and sets `is_optimal`.

    Rounding keeps g_j from being exactly zero, which an infinite limit would need. A g_j that a change in the column's
    thirteenth digit explains counts as zero. That is the promise that docs/proofs.md makes for every bound.
    """
    head, height = fit.head[0], fit.columns.shape[1]
    if head.is_certified:
        return head.bound
    head.is_certified = head.is_optimal = True
    if head.loss == np.inf or head.loss < (NOISE / 10) ** 2:
        head.bound = np.inf if head.loss == np.inf else 0.0
        return head.bound
    squares, shift = squares_beside_equation(fit), abs(multiplier(fit))
    length, value = math.sqrt(squares), dot(fit.columns[-1], fit.dual, height)
    magnitude = length + shift * abs(share(fit, -1))  # of the terms in `value`
    for j in fit.members[: head.members]:
        slope, reach = dot(fit.columns[j], fit.dual, height), length + shift * share(fit, j)
        limit = fit.high[j] if slope > 0 else fit.low[j]
        if abs(slope) <= reach * (fit.tolerances[j] / 10 if abs(limit) == np.inf else NOISE):
            slope = 0.0
        else:
            value, magnitude = value - slope * limit, magnitude + reach * abs(limit)
            head.is_optimal = head.is_optimal and not can_follow(fit, j, slope)
        fit.gradient[j] = slope
    head.work += head.members * (24 + height) // 10
    head.bound = max(2 * value - squares - 4 * (height + head.members) * EPSILON * magnitude, 0.0)
    return head.bound


@step
def gain_of_adding(fit: ActiveSet, j: int) -> float:
    """Return the most by which one more column can take a certified fit's loss below its bound.

    Let e be the column's squared distance from the span of the members. The identity above, with any coefficient b for
    the column, loses 2 g b and regains at least e b^2. The e is lowered by 1e-11, or is zero if the span is not known.
    """
    head, column, height = fit.head[0], fit.columns[j], fit.columns.shape[1]
    slope, distance = dot(column, fit.dual, height), 0.0
    limit = fit.high[j] if slope > 0 else fit.low[j]
    head.work += (16 + height) // 5
    if slope == 0 or limit == 0:
        return 0.0
    if head.count == head.members:
        distance = dot(column, column, height) - 1e-11
        for i in range(head.count):
            distance -= dot(fit.q[i], column, height) ** 2
        head.work += head.count * (16 + height) // 10
    if distance <= 0:
        return 2 * slope * limit
    best = math.copysign(min(abs(slope) / distance, abs(limit)), slope)
    return best * (2 * slope - distance * best)
