"""Operations on padded rows and on small symmetric matrices.

Entries from n to the end of its block are zero, before and after each operation. Matrix loops take one line of
columns at a time, so that it stays in registers while the rows go by.
"""

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import (
    WIDTH,
    blocks,
    broadcast,
    largest,
    lines,
    magnitude,
    maximum,
    positions,
    total,
    where,
)

EPSILON = float(np.finfo(float).eps)


@inlined
def whole_blocks(n: int) -> int:
    return (n + WIDTH - 1) & -WIDTH


@inlined
def fill(row: Floats, value: float, n: int) -> None:
    for b in blocks(n):
        row[b] = value


@inlined
def copy(source: Floats, row: Floats, n: int) -> None:
    for b in blocks(n):
        row[b] = source[b]


@inlined
def dot(left: Floats, right: Floats, n: int) -> float:
    sums = others = broadcast(0.0)  # two sums take turns, which hides the latency of the additions
    for b in blocks(n):
        sums, others = others, sums + left[b] * right[b]
    return total(sums + others)


@inlined
def sum_of_magnitudes(row: Floats, n: int) -> float:
    sums = broadcast(0.0)
    for b in blocks(n):
        sums += magnitude(row[b])
    return total(sums)


@inlined
def subtract(row: Floats, scale: float, other: Floats, n: int) -> None:
    """row -= scale * other"""
    for b in blocks(n):
        row[b] -= scale * other[b]


@inlined
def rescale(row: Floats, scale: float, n: int) -> None:
    for b in blocks(n):
        row[b] *= scale


@inlined
def argmax(row: Floats, n: int) -> int:
    """Return the position of a largest entry below n, or 0 if there is none."""
    best, at = broadcast(-np.inf), broadcast(0.0)
    for b in blocks(n):
        values = where(positions(b) < n, row[b], -np.inf)
        at = where(values > best, positions(b), at)
        best = maximum(best, values)
    return int(largest(where(best == largest(best), at, 0.0)))


@inlined
def remove_entry(row: Floats, j: int, n: int) -> None:
    """Remove entry j of n, by moving the last one into its place."""
    row[j] = row[n - 1]
    row[n - 1] = 0.0


@step
def remove_cross(matrix: Floats, j: int, n: int) -> None:
    """Remove row and column j of n, as `remove_entry` does."""
    copy(matrix[n - 1], matrix[j], n)
    for i in range(n - 1):
        remove_entry(matrix[i], j, n)


@inlined
def swap(row: Floats, i: int, j: int) -> None:
    row[i], row[j] = row[j], row[i]


@step
def swap_cross(matrix: Floats, i: int, j: int, n: int) -> None:
    """Exchange rows i and j of n, and the same columns."""
    for b in blocks(n):
        matrix[i][b], matrix[j][b] = matrix[j][b], matrix[i][b]
    for row in range(n):
        swap(matrix[row], i, j)


@step
def copy_rows(source: Floats, matrix: Floats, rows: int, n: int) -> None:
    for b, c in lines(n):
        for i in range(rows):
            matrix[i][b], matrix[i][c] = source[i][b], source[i][c]


@step
def subtract_outer(source: Floats, matrix: Floats, left: Floats, right: Floats, scale: float, n: int) -> None:
    """matrix = source - scale * left right'. Neither vector may be a row of `matrix`."""
    for b, c in lines(n):
        first, second = scale * right[b], scale * right[c]
        for i in range(n):
            row, weight = source[i], left[i]
            matrix[i][b], matrix[i][c] = row[b] - weight * first, row[c] - weight * second


@step
def combine_rows(matrix: Floats, weights: Floats, out: Floats, rows: int, n: int) -> None:
    """out = weights' matrix"""
    for b, c in lines(n):
        even_b = even_c = odd_b = odd_c = broadcast(0.0)  # several sums hide the latency of the additions
        for i in range(rows >> 1):
            even, odd = matrix[2 * i], matrix[2 * i + 1]
            even_b, even_c = even_b + weights[2 * i] * even[b], even_c + weights[2 * i] * even[c]
            odd_b, odd_c = odd_b + weights[2 * i + 1] * odd[b], odd_c + weights[2 * i + 1] * odd[c]
        if rows & 1:
            even, weight = matrix[rows - 1], weights[rows - 1]
            even_b, even_c = even_b + weight * even[b], even_c + weight * even[c]
        out[b], out[c] = even_b + odd_b, even_c + odd_c
