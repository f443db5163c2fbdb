"""The bound from a residual.

For unit columns x_j, a unit target y and any vector a, every subset S has

    loss >= (a'y)^2 / (a'a + sum over S of (x_j'a)^2 / ridge),

by the Cauchy-Schwarz inequality on a'y = a'(y - X b) + b'X'a. A subset with t free columns has at most the t largest
terms, and x_j'a counts only if b_j may have its sign.

Here a = y - X b for the relaxation's b, so that all three come from inner products, each within `error`.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.families.ridge.relaxation import Relaxation, allowed_part
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.linalg.dense import EPSILON, dot

_ABOVE = 1 + 1e-11  # for the rounding of sums of positive terms
_HEAD = np.dtype(
    [
        ("numerator", np.float64),
        ("denominator", np.float64),  # with the kept columns' terms, and no others
        ("kept_cost", np.float64),  # a'a and the kept columns' penalty, without allowances
        ("slack", np.float64),  # by which each x_j'a may be off
        ("ranked", np.int64),
    ]
)


class Dual(NamedTuple):
    head: Any
    error: float
    largest: Floats  # the `ranked` greatest |x_j'a| among the free columns of the working set, in order
    sums: Floats  # by count: no more free columns than that add more to the denominator

    @classmethod
    def allocate(cls, sizes: int, error: float) -> Self:
        return cls(np.zeros(1, _HEAD), error, np.zeros(sizes + 1), np.zeros(sizes + 2))


@step
def measure(dual: Dual, relaxation: Relaxation, coef: Floats, ranked: int) -> None:
    """Read the inner products of the relaxation's residual, and rank this many of the largest."""
    head, state, gradient, largest = dual.head[0], relaxation.head[0], relaxation.gradient, dual.largest
    head.slack = (dual.error + EPSILON * (state.updates + state.count)) * (1 + state.reach)
    allowance = 2 * head.slack * (1 + state.reach)
    along_target = 1 - dot(coef, relaxation.covariances, state.count)
    squares = along_target - dot(coef, gradient, state.count)
    head.numerator = max(along_target - allowance, 0.0) ** 2
    head.denominator, head.kept_cost, head.ranked = squares + allowance, squares, ranked
    for at in relaxation.kept[: state.kept]:
        head.denominator += term_of(dual, relaxation, allowed_part(relaxation, at, gradient[at]))
        head.kept_cost += relaxation.ridge * coef[at] ** 2
    largest[:ranked] = 0.0
    for at in range(state.count):
        length, place = allowed_part(relaxation, at, gradient[at]) * relaxation.is_free[at], ranked - 1
        if length > largest[place]:
            while place and largest[place - 1] < length:
                largest[place], place = largest[place - 1], place - 1
            largest[place] = length
    state.work += 100 + 3 * state.count + ranked * (40 + ranked)


@inlined
def term_of(dual: Dual, relaxation: Relaxation, length: float) -> float:
    return (length + dual.head[0].slack) ** 2 / relaxation.ridge


@step
def accumulate(dual: Dual, relaxation: Relaxation, most: int, outside: float) -> None:
    """Fill `sums` up to one more than `most`, given that no free column outside the working set is above `outside`."""
    for count in range(most + 1):
        product = max(dual.largest[min(count, dual.head[0].ranked - 1)], outside)
        dual.sums[count + 1] = dual.sums[count] + _ABOVE * term_of(dual, relaxation, product)


@inlined
def bound(dual: Dual, count: int) -> float:
    """Return a loss that no subset with this many free columns undercuts."""
    return dual.head[0].numerator / (_ABOVE * dual.head[0].denominator + dual.sums[count])


@inlined
def indispensable_above(dual: Dual, count: int, threshold: float) -> float:
    """Without a column whose term is s, the others add at most sums[count + 1] - s. Return the s at which they lose."""
    return _ABOVE * (dual.sums[count + 1] + dual.head[0].denominator) - dual.head[0].numerator / threshold
