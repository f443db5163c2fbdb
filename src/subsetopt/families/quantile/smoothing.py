"""Bracket the least loss on some columns in a few passes over many rows, without the simplex method.

With its corner rounded off, as in Huber's loss, the loss has slopes u that Newton's method soon makes nearly orthogonal
to the columns. The bracket is some tens of idle columns wide, which is enough far from every threshold.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.quantile.many_rows import Anchor, ManyRows
from subsetopt.kernels.compiler.jit import kernel
from subsetopt.kernels.compiler.simd import blocks, broadcast, count, maximum, minimum, padded_zeros, total
from subsetopt.kernels.linalg.dense import EPSILON, copy, dot, subtract

_CHUNK = 1024  # rows, whose columns are still in the cache when they are read again
_MOST_PASSES = 8
_LEAST_EIGENVALUE = 1e-7  # of the Gram matrix, above which its rounding moves a length by far less than _MARGIN
_MARGIN = 1.1


@dataclass(frozen=True)
class Smoothing:
    """The inner products of the ones and the columns. Any thread may use it."""

    many_rows: ManyRows
    anchor: Anchor  # the fit on all columns
    first: int  # 0 with an intercept, and 1 without. The ones are vector 0, and column j is vector j + 1.
    gram: Floats
    products: Floats  # with the anchor's fitted values
    squares: float  # of those
    leverage: float  # the root of the greatest

    @classmethod
    def of(cls, many_rows: ManyRows, anchor: Anchor) -> Self | None:
        """Return None unless the columns are clearly independent."""
        rows, n = many_rows.rows, many_rows.n
        design, first = np.vstack([rows.ones[:n], rows.columns[:-1, :n]]), int(not rows.ones.any())
        gram = design @ design.T
        values, axes = np.linalg.eigh(gram[first:, first:])
        if not values.min(initial=1.0) > _LEAST_EIGENVALUE:
            return None
        basis = (axes / np.sqrt(values)).T @ design[first:]
        leverage = _MARGIN * math.sqrt(np.einsum("ij,ij->j", basis, basis).max())
        fitted = rows.columns[-1, :n] - anchor.residuals
        return cls(many_rows, anchor, first, gram, design @ fitted, float(fitted @ fitted), leverage)

    def estimate(self, columns: Ints) -> float:
        """Estimate the least loss on these columns, without reading the rows."""
        chosen = self._chosen(columns)
        products = self.products[chosen]
        lost = self.squares - float(np.linalg.solve(self.gram[np.ix_(chosen, chosen)], products) @ products)
        return math.sqrt(self.anchor.loss**2 + 2 * self.anchor.loss * max(lost, 0.0) / self.anchor.flatness)

    def bracket(self, columns: Ints, thresholds: Floats) -> tuple[float, float, int]:
        """Return bounds below and above the least loss, and the work. Stop once no threshold lies between them.

        Let p be the projection of u on the columns. No entry of p passes `leverage` |p|, so u - p lies between the
        slopes once it is divided by 1 + `leverage` |p| / (the gentler slope). And p'y is at most |p|, as |y| is 1.
        The allowance for rounding in X'u and u'y is 4 eps sqrt(n).
        """
        chosen, rows, n = self._chosen(columns), self.many_rows.rows, self.many_rows.n
        below, above = self.many_rows.loss.slopes
        inverse = np.linalg.inv(self.gram[np.ix_(chosen, chosen)])
        rounding = 4 * EPSILON * math.sqrt(n) * (1 + math.sqrt(len(chosen) / _LEAST_EIGENVALUE))
        fit, gradient, duals = inverse @ self.products[chosen], np.empty(len(chosen)), padded_zeros(_CHUNK)
        width = 8 * self.anchor.flatness / math.sqrt(n) * self.estimate(columns) / self.anchor.loss
        lower, upper, work = 0.0, math.inf, 0
        for _ in range(_MOST_PASSES):
            loss, value, rounded = _pass(rows.ones, rows.columns, n, chosen, fit, width, below, above, gradient, duals)
            step = inverse @ gradient
            length = _MARGIN * math.sqrt(abs(step @ gradient)) + rounding
            lower = max(lower, (value - length) / (1 + self.leverage * length / min(-below, above)))
            upper, work = min(upper, loss), work + 30_000 + n * (len(chosen) + 2) // 5
            if not ((lower <= thresholds) & (thresholds < upper)).any():
                break
            fit += step * width * n / max(rounded, 1)
        return lower, upper, work

    def _chosen(self, columns: Ints) -> Ints:
        return np.append(0, columns + 1)[self.first :]


@kernel
def _pass(
    ones: Floats,
    columns: Floats,
    n: int,
    chosen: Ints,
    fit: Floats,
    width: float,
    below: float,
    above: float,
    gradient: Floats,
    duals: Floats,
) -> tuple[float, float, int]:
    """Write X'u, for u the residuals over `width` and clipped. Return the loss, u'y and the rows not clipped."""
    losses, value, rounded = broadcast(0.0), 0.0, 0
    for j in range(len(chosen)):
        gradient[j] = 0.0
    for first in range(0, n, _CHUNK):
        rows, target = min(_CHUNK, n - first), columns[-1][first:]
        copy(target, duals, rows)
        for j in range(len(chosen)):
            subtract(duals, fit[j], (columns[chosen[j] - 1] if chosen[j] else ones)[first:], rows)
        for b in blocks(rows):
            losses += maximum(below * duals[b], above * duals[b])
            slopes = duals[b] * (1 / width)
            duals[b] = minimum(broadcast(above), maximum(broadcast(below), slopes))
            rounded += count(duals[b] == slopes)
        value += dot(duals, target, rows)
        for j in range(len(chosen)):
            gradient[j] += dot(duals, (columns[chosen[j] - 1] if chosen[j] else ones)[first:], rows)
    return total(losses), value, rounded
