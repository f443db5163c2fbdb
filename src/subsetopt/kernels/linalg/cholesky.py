"""Cholesky factors of small symmetric matrices that may be singular.

A = L'L with L lower triangular, so the last row is eliminated first. The leading block of L then belongs to the Schur
complement, and every vector operation runs over the start of a row. L's diagonal is kept apart, as reciprocals.
"""

import math
from typing import NamedTuple, Self

from subsetopt.core.arrays import Floats
from subsetopt.kernels.compiler.jit import step
from subsetopt.kernels.compiler.simd import blocks, padded_zeros, positions, where
from subsetopt.kernels.linalg.dense import combine_rows, dot, fill, subtract


class Cholesky(NamedTuple):
    lower: Floats
    reciprocals: Floats
    spare: Floats

    @classmethod
    def allocate(cls, n: int) -> Self:
        return cls(padded_zeros(n, n), *padded_zeros(2, n))


@step
def factorise(factor: Cholesky, matrix: Floats, n: int, damping: float) -> None:
    """Factor a matrix whose diagonal is raised by the share `damping`. A pivot that is only rounding is raised too."""
    lower, spare = factor.lower, factor.spare
    for i in range(n - 1, -1, -1):
        row = lower[i]
        for k in range(i + 1, n):
            spare[k - i - 1] = lower[k, i]
        combine_rows(lower[i + 1 :], spare, row, n - i - 1, i + 1)
        factor.reciprocals[i] = scale = 1 / math.sqrt(abs(matrix[i, i] - row[i]) + damping * abs(matrix[i, i]) + 1e-200)
        for b in blocks(i + 1):
            row[b] = where(positions(b) < i, (matrix[i][b] - row[b]) * scale, 0.0)


@step
def solve(factor: Cholesky, vector: Floats, n: int) -> float:
    """Replace v by A^-1 v, and return v' A^-1 v."""
    lower, reciprocals, form = factor.lower, factor.reciprocals, 0.0
    for i in range(n - 1, -1, -1):
        entry = vector[i] * reciprocals[i]
        subtract(vector, entry, lower[i], i)
        factor.spare[i], form = entry, form + entry * entry
    for i in range(n):
        vector[i] = (factor.spare[i] - dot(lower[i], vector, i)) * reciprocals[i]
    return form


@step
def invert_leading(factor: Cholesky, inverse: Floats, scratch: Floats, n: int) -> None:
    """Write the leading n by n block of A^-1, which is R R' for the inverse R of that block of L."""
    for i in range(n):
        fill(inverse[i], 0.0, n)
        fill(scratch[i], 0.0, n)
        combine_rows(inverse, factor.lower[i], inverse[i], i, i)
        inverse[i, i] = -1.0
        for j in range(i + 1):
            scratch[j, i] = inverse[i, j] = -inverse[i, j] * factor.reciprocals[i]
    for i in range(n):
        for b in blocks(i + 1):
            factor.spare[b] = inverse[i][b]
        combine_rows(scratch, factor.spare, inverse[i], i + 1, n)
