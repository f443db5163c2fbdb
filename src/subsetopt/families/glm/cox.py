"""Cox's partial likelihood, with Efron's rule for ties.

Rows run from the latest time to the earliest, so each risk set holds the one before. A stage is the rows that join at
one time of death, with those who die last. With d deaths it has d risk sets, of which the k-th counts the dying at
1 - k / d of their risk, and each weighs as much as the mean death. Risks are relative to the greatest one so far, so no
risk set underflows however far separation spreads the predictors.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.glm.counts import padded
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
from subsetopt.kernels.compiler.jit import step
from subsetopt.kernels.compiler.simd import blocks, broadcast, magnitude, positions, total, where
from subsetopt.kernels.linalg.dense import EPSILON, dot
from subsetopt.kernels.linalg.products import SPARE, add_gram

# The rows of the state
_RISKS = 0  # by row, on the scale of its stage
_EXPECTED = 1  # deaths, by row
_CARRIES = 2  # by stage: what brings the risks before it to its scale
_RECIPROCALS = 3  # of each risk set's total risk


class Cox(NamedTuple):
    deaths: Floats  # the weight of each row that dies
    offset: Floats  # with the logarithm of the weight
    bounds: Ints  # stage s has the rows from bounds[2s], of which those from bounds[2s + 1] die, up to bounds[2s + 2]
    sets: Ints  # and the risk sets from sets[s] up to sets[s + 1]
    remaining: Floats  # by risk set: the share at which the dying count
    masses: Floats  # by risk set
    constant: float
    indices: Ints  # 0, 1, 2 and so on

    @staticmethod
    def order(times: Floats, events: Floats) -> Ints:
        return np.lexsort((events, -times))

    @classmethod
    def of(
        cls, times: Floats, events: Floats, weights: Floats, offset: Floats, unit: float, repeats: bool, columns: int
    ) -> Self:
        """Take rows in `order`, with their weights over `unit`. With `repeats`, a row dies as often as its weight."""
        dying = np.flatnonzero(events)
        firsts = np.flatnonzero(np.diff(times[dying], prepend=np.inf))
        rows, masses = np.diff(firsts, append=len(dying)), np.add.reduceat(weights[dying], firsts)
        ties = np.maximum(np.rint(masses * unit), 1).astype(np.int64) if repeats else rows
        bounds = np.append(0, np.column_stack([dying[firsts], dying[firsts] + rows]))
        sets = np.append(0, ties.cumsum())
        remaining = (sets[1:].repeat(ties) - np.arange(sets[-1])) / ties.repeat(ties)
        shares = (masses / ties).repeat(ties)
        # Weights under one can make the loss negative. It is then counted from its least possible value.
        least = (masses * np.log(masses * unit)).sum() + (shares * np.log(remaining)).sum()
        constant = float((weights[dying] * np.log(weights[dying] * unit)).sum() - min(least, 0.0))
        by_row = padded(weights * events), padded(offset + np.log(weights))
        return cls(*by_row, bounds, sets, remaining, padded(shares), constant, np.arange(columns + 1 + SPARE))

    def shape(self, capacity: int) -> Shape:
        return Shape(state=4, scratch=capacity + 1 + SPARE, length=len(self.remaining), can_reuse_curvature=False)

    def intercepts(self) -> Floats:
        return np.zeros(1)


@step
def _sum_over_sets(cox: Cox, state: Floats, values: Floats, out: Floats) -> None:
    """Write each risk set's sum of risk times value."""
    risks, bounds, sums = state[_RISKS], cox.bounds, 0.0
    for stage in range(len(cox.sets) - 1):
        joining = dying = 0.0
        for i in range(bounds[2 * stage], bounds[2 * stage + 1]):
            joining += risks[i] * values[i]
        for i in range(bounds[2 * stage + 1], bounds[2 * stage + 2]):
            dying += risks[i] * values[i]
        sums = sums * state[_CARRIES, stage] + joining
        for k in range(cox.sets[stage], cox.sets[stage + 1]):
            out[k] = sums + cox.remaining[k] * dying
        sums += dying


@step
def _sum_over_rows(cox: Cox, state: Floats, values: Floats, out: Floats) -> None:
    """Write each row's sum of risk times value over the risk sets that hold it: the transpose of the last."""
    risks, bounds, sums = state[_RISKS], cox.bounds, 0.0
    for stage in range(len(cox.sets) - 2, -1, -1):
        of_dying = sums
        for k in range(cox.sets[stage], cox.sets[stage + 1]):
            sums, of_dying = sums + values[k], of_dying + cox.remaining[k] * values[k]
        for i in range(bounds[2 * stage], bounds[2 * stage + 1]):
            out[i] = risks[i] * sums
        for i in range(bounds[2 * stage + 1], bounds[2 * stage + 2]):
            out[i] = risks[i] * of_dying
        sums *= state[_CARRIES, stage]


@evaluate.register(Cox)
def _evaluate(cox: Cox, newton: Newton) -> float:
    state, predictors, n, sets = newton.state, newton.predictors[0], newton.design.n, len(cox.remaining)
    risks, hazards, top, sums = state[_RISKS], newton.scratch[0], -np.inf, broadcast(0.0)
    for stage in range(len(cox.sets) - 1):
        before = top
        for i in range(cox.bounds[2 * stage], cox.bounds[2 * stage + 2]):
            top = max(top, predictors[i] + cox.offset[i])
        for i in range(cox.bounds[2 * stage], cox.bounds[2 * stage + 2]):
            risks[i] = predictors[i] + cox.offset[i] - top
        state[_CARRIES, stage] = before - top
    for b in blocks(len(cox.sets) - 1):
        state[_CARRIES][b] = exp(state[_CARRIES][b])
    for b in blocks(n):
        sums -= cox.deaths[b] * risks[b]
        risks[b] = exp(risks[b]) * where(positions(b) < cox.bounds[-1], 1.0, 0.0)
    _sum_over_sets(cox, state, newton.design.columns[-1], hazards)
    for b in blocks(sets):
        totals = where(positions(b) < sets, hazards[b], 1.0)
        sums += cox.masses[b] * log(totals)
        state[_RECIPROCALS][b] = 1 / totals
        hazards[b] = cox.masses[b] * state[_RECIPROCALS][b]
    _sum_over_rows(cox, state, hazards, state[_EXPECTED])
    for b in blocks(n):
        newton.residuals[0][b] = cox.deaths[b] - state[_EXPECTED][b]
    return 2 * (total(sums) + cox.constant)


@form_hessian.register(Cox)
def _form_hessian(cox: Cox, newton: Newton) -> None:
    """Each risk set adds the covariance of its rows: their second moments, less the square of their mean."""
    state, count, sets, weights = newton.curvature, newton.head[0].count, len(cox.remaining), newton.scratch[-1]
    weigh_columns(newton, state[_EXPECTED])
    for a in range(count):
        _sum_over_sets(cox, state, newton.design.columns[newton.chosen[a]], newton.scratch[a])
    for b in blocks(sets):  # the damping keeps a difference that cancels from being negative
        weights[b] = (newton.damping - 1) * cox.masses[b] * state[_RECIPROCALS][b] * state[_RECIPROCALS][b]
    add_gram(newton.scratch, cox.indices, count, sets, weights, newton.block, newton.scaled)
    place_block(newton, 0, 0)
    newton.head[0].work += count * (newton.design.n + 3 * sets) + sets * count * count // 30


@dual_value.register(Cox)
def _dual_value(cox: Cox, newton: Newton, point: Newton, curvature: Floats, fallback: Floats) -> tuple[float, float]:
    """In each risk set, let p be the rows' shares of the risk at the point, and t their changes less the mean under p.

    If no t is below -1, q = p (1 + t) is a distribution. Then ln sum(p e^z) >= q'z - KL(q, p) for any z, and
    KL(q, p) <= (1 + fall / 3 + 2 fall^2 / 3) sum(p t^2) / 2, where -fall is the least t. A step that falls too far is
    shortened. Its duals then keep part of the gradient, which under separation is tiny.
    """
    changes, duals, means, n = newton.changes[0], newton.duals[0], newton.scratch[0], newton.design.n
    least, fall = np.inf, 0.0
    _sum_over_sets(cox, curvature, changes, means)
    for stage in range(len(cox.sets) - 1):
        for i in range(cox.bounds[2 * stage], cox.bounds[2 * stage + 2]):
            least = min(least, changes[i])
        for k in range(cox.sets[stage], cox.sets[stage + 1]):
            mean = means[k] * curvature[_RECIPROCALS, k]
            fall, means[k] = max(fall, mean - least), cox.masses[k] * curvature[_RECIPROCALS, k] * mean
    _sum_over_rows(cox, curvature, means, duals)
    share, fall = 1 / max(fall, 1.0), min(fall, 1.0)
    variances = sizes = broadcast(0.0)
    for b in blocks(n):
        pull = share * (curvature[_EXPECTED][b] * changes[b] - where(positions(b) < cox.bounds[-1], duals[b], 0.0))
        variances += share * changes[b] * pull
        duals[b] = point.residuals[0][b] - pull
        size = 1 + magnitude(point.predictors[0][b] + cox.offset[b]) + share * share * changes[b] * changes[b]
        sizes += (cox.deaths[b] + curvature[_EXPECTED][b]) * size
    divergence = (1 + fall / 3 + 2 * fall * fall / 3) * total(variances)
    rounding = 16 * EPSILON * math.sqrt(n) * total(sizes)
    return point.head[0].unpenalised + 2 * dot(duals, point.predictors[0], n) - divergence - rounding, 0.0
