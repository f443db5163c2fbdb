"""Newton's method for a loss plus a ridge, within limits. Each step minimises the quadratic model within the limits."""

from typing import NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Flags, Floats
from subsetopt.families.glm.likelihood import Design, Likelihood, Newton
from subsetopt.families.glm.newton import UNSEEN, find_gradient, find_hessian, measure, predict
from subsetopt.kernels.compiler.jit import step
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.linalg.cholesky import factorise, solve
from subsetopt.kernels.linalg.dense import copy, dot, fill

_DAMPING = 1e-13
_RIGID = 1e100  # a curvature that keeps a coefficient where it is
_SLIGHT = 1e-22  # a coefficient leaves its limit only if that promises more than this share of the loss


class PenalisedNewton(NamedTuple):
    """One fit in progress."""

    newton: Newton
    low: Floats  # by column, and then for the ones
    high: Floats
    target: Floats  # the coefficients after a whole step. One that meets a limit is that very number.
    pulls: Floats  # minus half the model's gradient at the target
    diagonal: Floats
    is_held: Flags  # at a limit

    @classmethod
    def allocate(cls, likelihood: Likelihood, design: Design, low: Floats, high: Floats, capacity: int) -> Self:
        newton = Newton.allocate(likelihood, design, capacity, _DAMPING)
        target, pulls, diagonal = padded_zeros(3, len(newton.step))
        return cls(newton, low, high, target, pulls, diagonal, np.zeros(len(target), bool))


@step
def penalised_loss(likelihood: Likelihood, fit: PenalisedNewton) -> float:
    predict(fit.newton, fit.newton.coefficients, fit.newton.predictors)
    return measure(likelihood, fit.newton)


@step
def find_step(likelihood: Likelihood, fit: PenalisedNewton, value: float) -> float:
    """Write the step and the changes that it makes. Return its decrement, which is zero only at the optimum."""
    newton, head = fit.newton, fit.newton.head[0]
    find_gradient(newton)
    find_hessian(likelihood, newton)
    _minimise_model(fit, _SLIGHT * value)
    predict(newton, newton.step, newton.changes)
    return dot(newton.gradient, newton.step, head.size)


@step
def _minimise_model(fit: PenalisedNewton, slight: float) -> None:
    """An active-set method: hold each coefficient that meets a limit, and release one that is pulled away from it."""
    newton, size = fit.newton, fit.newton.head[0].size
    fill(newton.step, 0.0, size)
    copy(newton.coefficients, fit.target, size)
    copy(newton.gradient, fit.pulls, size)
    for i in range(size):
        fit.is_held[i] = fit.target[i] == _limit(fit, i, fit.pulls[i])
        fit.diagonal[i] = newton.hessian[i, i]
    for _ in range(10 + 5 * size):
        is_blocked = _advance_target(fit)
        for i in range(size):
            newton.step[i] = fit.target[i] - newton.coefficients[i]
        released, most = -1, slight
        for i in range(size):
            fit.pulls[i] = pull = newton.gradient[i] - dot(newton.hessian[i], newton.step, size)
            if fit.is_held[i] and fit.target[i] != _limit(fit, i, pull) and pull * pull > most * fit.diagonal[i]:
                released, most = i, pull * pull / fit.diagonal[i]
        if not is_blocked:
            if released < 0:
                return
            fit.is_held[released] = False


@step
def _advance_target(fit: PenalisedNewton) -> bool:
    """Move towards the model's least point in the coefficients that are not held. Say whether a limit came first."""
    newton, move, size = fit.newton, fit.pulls, fit.newton.head[0].size
    for i in range(size):
        newton.hessian[i, i] = _RIGID if fit.is_held[i] else fit.diagonal[i]
    factorise(newton.factor, newton.hessian, size, newton.damping)
    solve(newton.factor, move, size)
    newton.head[0].work += size * (60 + 2 * size + size * size // 50)
    share, blocked = 1.0, -1
    for i in range(size):
        newton.hessian[i, i], move[i] = fit.diagonal[i], 0.0 if fit.is_held[i] else move[i]
        room = abs(_limit(fit, i, move[i]) - fit.target[i])
        if room < share * abs(move[i]):
            share, blocked = room / abs(move[i]), i
    for i in range(size):
        fit.target[i] = _limit(fit, i, move[i]) if i == blocked else _within(fit, i, fit.target[i] + share * move[i])
        fit.is_held[i] |= i == blocked
    return blocked >= 0


@step
def take_step(likelihood: Likelihood, fit: PenalisedNewton, value: float, decrement: float) -> float:
    """Go as far along the step as lowers the value, or stay. Return the new value."""
    newton, size = fit.newton, fit.newton.head[0].size
    copy(newton.coefficients, newton.departure, size)
    rounding = UNSEEN * (value + newton.design.n)
    length = 2 * value / decrement if decrement > 2 * value else 1.0  # the value cannot fall below zero
    while length > 1e-30:
        for i in range(size):
            between = _within(fit, i, newton.departure[i] + length * newton.step[i])
            newton.coefficients[i] = fit.target[i] if length == 1 else between
        after = penalised_loss(likelihood, fit)
        if after <= value - length * decrement / 100 + rounding:
            return after
        length /= 4
    copy(newton.departure, newton.coefficients, size)
    return penalised_loss(likelihood, fit)


@step
def _limit(fit: PenalisedNewton, i: int, direction: float) -> float:
    """Return the limit that coefficient i meets in this direction."""
    column = fit.newton.chosen[i // fit.newton.width]
    return fit.high[column] if direction > 0 else fit.low[column]


@step
def _within(fit: PenalisedNewton, i: int, coefficient: float) -> float:
    return min(max(coefficient, _limit(fit, i, -1.0)), _limit(fit, i, 1.0))
