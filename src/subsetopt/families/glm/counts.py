"""The dual that logistic, multinomial and Poisson regression share.

Each observes counts c: of every class in a row, or of events. Fitted counts u = c - r >= 0, which for classes keep each
row's total, give by Fenchel's inequality

    loss(z) / 2 >= sum(c ln c) - sum(u ln u) - r' shift - r'z    for any predictors z.

The shift is the offset, plus one under Poisson loss.
"""

from typing import NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.deviance import x_log_x
from subsetopt.kernels.compiler.elementary import log
from subsetopt.kernels.compiler.jit import step
from subsetopt.kernels.compiler.simd import blocks, broadcast, count, largest, maximum, padded_zeros, total, where
from subsetopt.kernels.linalg.dense import EPSILON

_TOLERATED = 1e-9  # a fitted count this far below zero is paid for, not mended. Separation leaves such counts.


def padded(values: Floats, fill: float = 0.0) -> Floats:
    """Return a copy whose rows are padded to whole blocks."""
    rows = padded_zeros(*values.shape)
    rows[..., : values.shape[-1]], rows[..., values.shape[-1] :] = values, fill
    return rows


class Counts(NamedTuple):
    observed: Floats  # by outcome and row. The reference class is last.
    shift: Floats  # of the first outcome
    n: int
    constant: float  # sum(c ln c), less an allowance for rounding

    @classmethod
    def of(cls, observed: Floats, shift: Floats) -> Self:
        terms = x_log_x(observed)
        rounding = 64 * EPSILON * (np.abs(terms).sum() + observed.sum())
        return cls(padded(observed), padded(shift), len(shift), float(terms.sum() - rounding))


@step
def entropy_bound(counts: Counts, duals: Floats, fallback: Floats) -> tuple[float, float]:
    """Move the duals towards `fallback` until no fitted count is negative, and answer as `dual_value` does."""
    needed = broadcast(0.0)
    for c in range(len(duals)):
        observed, own, other = counts.observed[c], duals[c], fallback[c]
        for b in blocks(counts.n):
            excess = own[b] - observed[b]
            if count(excess > _TOLERATED):
                needed = maximum(needed, where(excess > _TOLERATED, excess / maximum(own[b] - other[b], excess), 0.0))
    share = largest(needed)
    if not share < 0.99:
        return -np.inf, 0.0
    sums = violations = broadcast(0.0)
    for c in range(len(duals)):
        observed, own, other = counts.observed[c], duals[c], fallback[c]
        for b in blocks(counts.n):
            own[b] = blended = own[b] + share * (other[b] - own[b])
            fitted = maximum(observed[b] - blended, 1e-300)
            sums += fitted * log(fitted)
            violations += maximum(blended - observed[b], 0.0)
    for b in blocks(counts.n):
        sums += duals[0][b] * counts.shift[b]
    return 2 * (counts.constant - total(sums)), 2 * total(violations)
