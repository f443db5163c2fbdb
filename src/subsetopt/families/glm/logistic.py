"""Logistic regression, on shares of trials."""

from typing import NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.deviance import x_log_x
from subsetopt.families.glm.counts import Counts, entropy_bound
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
from subsetopt.kernels.compiler.simd import blocks, broadcast, magnitude, total, where


class Logistic(NamedTuple):
    counts: Counts  # successes and failures
    saturated: float  # the log-likelihood of the shares themselves

    @classmethod
    def of(cls, y: Floats, weights: Floats, offset: Floats) -> Self:
        shares = np.array([y, 1 - y])
        return cls(Counts.of(weights * shares, offset), float((weights * x_log_x(shares)).sum()))

    def shape(self, capacity: int) -> Shape:
        return Shape(outcomes=2)

    def intercepts(self) -> Floats:
        successes, failures = self.counts.observed.sum(axis=1) + 1e-30
        return np.array([np.log(successes / failures) - self.counts.shift.sum() / self.counts.n])


@evaluate.register(Logistic)
def _evaluate(likelihood: Logistic, newton: Newton) -> float:
    counts, sums = likelihood.counts, broadcast(0.0)
    successes, failures, offset = counts.observed[0], counts.observed[1], counts.shift
    predictors, residuals, variances = newton.predictors[0], newton.residuals[0], newton.state[0]
    for b in blocks(counts.n):
        variances[b] = exp(0 - magnitude(predictors[b] + offset[b]))
    for b in blocks(counts.n):
        eta, odds, yes, no = predictors[b] + offset[b], variances[b], successes[b], failures[b]
        likelier = 1 / (1 + odds)
        rarer = odds * likelier  # not 1 - likelier, which would lose the tiny chances that separation gives
        residuals[b] = yes * where(eta > 0, rarer, likelier) - no * where(eta > 0, likelier, rarer)
        variances[b] = (yes + no) * likelier * rarer
        sums += (yes + no) * log(1 + odds) + where(eta > 0, no, yes) * magnitude(eta)
    return 2 * (total(sums) + likelihood.saturated)


@form_hessian.register(Logistic)
def _form_hessian(likelihood: Logistic, newton: Newton) -> None:
    weigh_columns(newton, newton.curvature[0])
    place_block(newton, 0, 0)


@dual_value.register(Logistic)
def _dual_value(
    likelihood: Logistic, newton: Newton, point: Newton, curvature: Floats, fallback: Floats
) -> tuple[float, float]:
    duals, residuals, changes = newton.duals, point.residuals[0], newton.changes[0]
    for b in blocks(likelihood.counts.n):
        duals[0][b] = dual = residuals[b] - curvature[0][b] * changes[b]
        duals[1][b] = 0 - dual
    return entropy_bound(likelihood.counts, duals, fallback)
