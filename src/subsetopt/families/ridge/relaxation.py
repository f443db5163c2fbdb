"""The perspective relaxation of a node, by coordinate descent on a working set of columns.

A free column with the coefficient b is taken by the share z = min(1, ridge |b| / cut), and pays ridge b^2 / z. The kept
columns are projected out. All this only looks for a good residual, so its errors cannot spoil a proof.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, broadcast, padded_zeros
from subsetopt.kernels.linalg.dense import copy, rescale, subtract

_HEAD = np.dtype(
    [
        ("count", np.int64),  # of columns in the working set
        ("kept", np.int64),
        ("factored", np.int64),  # rows of `loadings` that are up to date
        ("updates", np.int64),  # of the gradient since it was computed afresh
        ("reach", np.float64),  # no less than the sum of |b| at any moment since then
        ("work", np.int64),
    ]
)


class Relaxation(NamedTuple):
    """Rows go by position in the working set, unless noted."""

    head: Any
    ridge: float
    shift: float  # the rounding allowance that comes off the diagonal in the factorisation
    gram: Floats
    covariances: Floats
    signs: Floats  # two rows: 1 where the limits allow a positive coefficient, and -1 where they allow a negative one
    is_free: Floats
    gradient: Floats  # each column's inner product with the residual
    norms: Floats  # squared, of what the kept columns leave of each
    kept: Ints  # their positions
    loadings: Floats  # a row of the Cholesky factor for each kept column
    pivots: Floats  # by kept column: the factor's diagonal, or zero if rounding left none
    along: Floats  # by kept column

    @classmethod
    def allocate(cls, capacity: int, most_kept: int, ridge: float, error: float) -> Self:
        gram, loadings = padded_zeros(capacity, capacity), padded_zeros(most_kept + 1, capacity)
        kept, small, shift = np.zeros(most_kept + 1, np.int64), np.zeros((2, most_kept + 1)), (most_kept + 2) * error
        covariances, is_free, gradient, norms = padded_zeros(4, capacity)
        return cls(
            np.zeros(1, _HEAD),
            ridge,
            shift,
            gram,
            covariances,
            padded_zeros(2, capacity),
            is_free,
            gradient,
            norms,
            kept,
            loadings,
            *small,
        )


@inlined
def allowed_part(relaxation: Relaxation, at: int, product: float) -> float:
    """Return the absolute value, or zero if the column's coefficient may not have this sign."""
    return max(product * relaxation.signs[0, at], product * relaxation.signs[1, at])


@step
def factor(relaxation: Relaxation) -> None:
    """Bring the Cholesky rows of the kept columns up to date, and with them the norms."""
    head, loadings, norms = relaxation.head[0], relaxation.loadings, relaxation.norms
    n = head.count
    for i in range(head.factored, head.kept):
        at, row, pivot = relaxation.kept[i], loadings[i], 1 + relaxation.ridge - relaxation.shift
        copy(relaxation.gram[at], row, n)
        for earlier in range(i):
            subtract(row, loadings[earlier, at], loadings[earlier], n)
            pivot -= loadings[earlier, at] ** 2
        relaxation.pivots[i] = math.sqrt(max(pivot, 0.0))
        rescale(row, 1 / relaxation.pivots[i] if pivot > 0 else 0.0, n)
        head.work += (i + 2) * n // 6
    head.factored = head.kept
    for b in blocks(n):
        left = broadcast(1.0)
        for i in range(head.kept):
            left -= loadings[i][b] * loadings[i][b]
        norms[b] = left
    head.work += head.kept * n // 6


@step
def solve_forwards(relaxation: Relaxation, row: Floats, coef: Floats, ridge: float) -> None:
    """Set `along` to the inverse factor times the kept entries of row - ridge * coef."""
    for i in range(relaxation.head[0].kept):
        at = relaxation.kept[i]
        value = row[at] - ridge * coef[at]
        for earlier in range(i):
            value -= relaxation.loadings[earlier, at] * relaxation.along[earlier]
        relaxation.along[i] = value / relaxation.pivots[i] if relaxation.pivots[i] > 0 else 0.0


@step
def refresh(relaxation: Relaxation, coef: Floats) -> None:
    """Compute the gradient afresh."""
    head = relaxation.head[0]
    copy(relaxation.covariances, relaxation.gradient, head.count)
    head.updates, head.reach = 0, 0.0
    for at in range(head.count):
        if coef[at]:
            _follow(relaxation, at, coef[at])


@inlined
def _follow(relaxation: Relaxation, at: int, change: float) -> None:
    head = relaxation.head[0]
    subtract(relaxation.gradient, change, relaxation.gram[at], head.count)
    head.updates, head.reach, head.work = head.updates + 1, head.reach + abs(change), head.work + 15 + head.count // 7


@step
def refit_kept(relaxation: Relaxation, coef: Floats) -> None:
    """Make the kept coefficients the best for the free ones."""
    kept, along = relaxation.kept, relaxation.along
    solve_forwards(relaxation, relaxation.gradient, coef, relaxation.ridge)
    for i in range(relaxation.head[0].kept - 1, -1, -1):
        change = along[i] / relaxation.pivots[i] if relaxation.pivots[i] > 0 else 0.0
        for earlier in range(i):
            along[earlier] -= relaxation.loadings[earlier, kept[i]] * change
        coef[kept[i]] += change
        _follow(relaxation, kept[i], change)


@step
def descend(relaxation: Relaxation, coef: Floats, cut: float) -> None:
    """Make one sweep over the free columns. `along` holds what the kept ones will take up of its steps."""
    head, gradient, along, loadings = relaxation.head[0], relaxation.gradient, relaxation.along, relaxation.loadings
    along[: head.kept] = 0.0
    for at in range(head.count):
        if coef[at] == 0 and abs(gradient[at]) <= cut:
            continue
        if relaxation.is_free[at]:
            norm = max(relaxation.norms[at], 1e-12)
            pull = gradient[at] + norm * coef[at]
            for i in range(head.kept):
                pull -= loadings[i, at] * along[i]
            strength = allowed_part(relaxation, at, pull)
            length = min(max(strength - cut, 0.0) / norm, strength / (norm + relaxation.ridge))
            change = math.copysign(length, pull) - coef[at]
            if change:
                coef[at] = math.copysign(length, pull)
                _follow(relaxation, at, change)
                for i in range(head.kept):
                    along[i] -= change * loadings[i, at]
    head.work += 2 * head.count
    refit_kept(relaxation, coef)


@step
def shares(relaxation: Relaxation, coef: Floats, cut: float) -> tuple[float, float, float]:
    """Return the sum of the shares, what they pay, and how fast that sum falls with the logarithm of the cut."""
    taken = paid = fall = 0.0
    for at in range(relaxation.head[0].count):
        if coef[at] and relaxation.is_free[at]:
            share = min(1.0, relaxation.ridge * abs(coef[at]) / cut)
            taken, paid = taken + share, paid + relaxation.ridge * coef[at] ** 2 / share
            if share < 1:
                fall += share + relaxation.ridge / max(relaxation.norms[at], 1e-12)
    return taken, paid, fall
