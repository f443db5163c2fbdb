"""Poisson regression. A prior weight multiplies both the count and its mean, so it becomes part of the offset."""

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
from subsetopt.kernels.compiler.elementary import exp
from subsetopt.kernels.compiler.simd import blocks, broadcast, magnitude, total, where


class Poisson(NamedTuple):
    counts: Counts
    log_ratios: Floats  # of the mean to the count, or to one for a count of zero, when the predictor is zero

    @classmethod
    def of(cls, y: Floats, weights: Floats, offset: Floats) -> Self:
        log_ratios = offset + np.log(np.where(y > 0, 1 / np.where(y > 0, y, 1.0), weights))
        return cls(Counts.of((weights * y)[None], 1 + offset + np.log(weights)), padded(log_ratios, -np.inf))

    def shape(self, capacity: int) -> Shape:
        return Shape()

    def intercepts(self) -> Floats:
        logs = self.counts.shift[: self.counts.n] - 1
        return np.log([(self.counts.observed.sum() + 1e-30) / np.exp(logs - logs.max()).sum()]) - logs.max()


@evaluate.register(Poisson)
def _evaluate(likelihood: Poisson, newton: Newton) -> float:
    """A count c adds 2c (e^d - 1 - d), where d is the log ratio. A series keeps that accurate for huge counts."""
    observed, sums = likelihood.counts.observed[0], broadcast(0.0)
    predictors, residuals, means = newton.predictors[0], newton.residuals[0], newton.state[0]
    for b in blocks(likelihood.counts.n):
        count, d = observed[b], predictors[b] + likelihood.log_ratios[b]
        ratio = exp(d)
        series = d * d * (1 / 2 + d * (1 / 6 + d * (1 / 24 + d * (1 / 120 + d * (1 / 720)))))
        is_close = magnitude(d) < 0.01
        means[b] = where(count > 0, count * ratio, ratio)
        residuals[b] = 0 - where(count > 0, count * where(is_close, d + series, ratio - 1), ratio)
        sums += where(count > 0, count * where(is_close, series, ratio - 1 - d), ratio)
    return 2 * total(sums)


@form_hessian.register(Poisson)
def _form_hessian(likelihood: Poisson, newton: Newton) -> None:
    weigh_columns(newton, newton.curvature[0])
    place_block(newton, 0, 0)


@dual_value.register(Poisson)
def _dual_value(
    likelihood: Poisson, newton: Newton, point: Newton, curvature: Floats, fallback: Floats
) -> tuple[float, float]:
    duals, residuals, changes = newton.duals[0], point.residuals[0], newton.changes[0]
    for b in blocks(likelihood.counts.n):
        duals[b] = residuals[b] - curvature[0][b] * changes[b]
    return entropy_bound(likelihood.counts, newton.duals, fallback)
