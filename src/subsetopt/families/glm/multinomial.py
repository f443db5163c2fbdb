"""Multinomial regression. Class 0 is the reference, and each other class has a predictor.

The state holds each of those classes' probabilities, and then their complements, which are summed from the other
classes so that they stay accurate near zero.
"""

from typing import NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.families.glm.counts import Counts, entropy_bound, padded
from subsetopt.families.glm.likelihood import (
    Newton,
    Shape,
    dual_value,
    evaluate,
    form_hessian,
    place_block,
    weigh_columns,
)
from subsetopt.kernels.compiler.elementary import exp, log
from subsetopt.kernels.compiler.simd import blocks, broadcast, maximum, total, where


class Multinomial(NamedTuple):
    counts: Counts
    weights: Floats

    @classmethod
    def of(cls, y: Floats, weights: Floats, classes: int) -> Self:
        observed = weights * (y == np.roll(np.arange(classes), -1)[:, None])
        return cls(Counts.of(observed, np.zeros(len(y))), padded(weights))

    def shape(self, capacity: int) -> Shape:
        classes = len(self.counts.observed)
        return Shape(predictors=classes - 1, outcomes=classes, state=2 * (classes - 1))

    def intercepts(self) -> Floats:
        logs = np.log(self.counts.observed.sum(axis=1) + 1e-30)
        return logs[:-1] - logs[-1]


@evaluate.register(Multinomial)
def _evaluate(likelihood: Multinomial, newton: Newton) -> float:
    observed, predictors, state, width = likelihood.counts.observed, newton.predictors, newton.state, newton.width
    sums = broadcast(0.0)
    for b in blocks(likelihood.counts.n):
        top, weights = broadcast(0.0), likelihood.weights[b]
        for c in range(width):
            top = maximum(top, predictors[c][b])
        odds, shortfall = exp(0 - top), observed[width][b] * top
        for c in range(width):
            state[width + c][b] = odds  # of the classes before c
            state[c][b] = own = exp(predictors[c][b] - top)
            odds, shortfall = odds + own, shortfall + observed[c][b] * (top - predictors[c][b])
        sums += weights * log(odds) + shortfall
        scale, later = 1 / odds, broadcast(0.0)
        for c in range(width - 1, -1, -1):
            chance, complement = state[c][b] * scale, (state[width + c][b] + later) * scale
            later += state[c][b]
            state[c][b], state[width + c][b] = chance, complement
            newton.residuals[c][b] = weights * where(observed[c][b] > 0, complement, 0 - chance)
    return 2 * total(sums)


@form_hessian.register(Multinomial)
def _form_hessian(likelihood: Multinomial, newton: Newton) -> None:
    chances, covariances, width = newton.curvature, newton.scratch[0], newton.width
    for c in range(width):
        for d in range(c + 1):
            other, sign = (chances[width + c], 1.0) if c == d else (chances[d], -1.0)
            for b in blocks(likelihood.counts.n):
                covariances[b] = sign * likelihood.weights[b] * chances[c][b] * other[b]
            weigh_columns(newton, covariances)
            place_block(newton, c, d)


@dual_value.register(Multinomial)
def _dual_value(
    likelihood: Multinomial, newton: Newton, point: Newton, curvature: Floats, fallback: Floats
) -> tuple[float, float]:
    duals, changes, width = newton.duals, newton.changes, newton.width
    for b in blocks(likelihood.counts.n):
        mean = reference = broadcast(0.0)
        for c in range(width):
            mean += curvature[c][b] * changes[c][b]
        for c in range(width):
            duals[c][b] = point.residuals[c][b] - likelihood.weights[b] * curvature[c][b] * (changes[c][b] - mean)
            reference -= duals[c][b]
        duals[width][b] = reference
    return entropy_bound(likelihood.counts, duals, fallback)
