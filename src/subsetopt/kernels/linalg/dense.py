"""Operations on padded rows and on small symmetric matrices.

Entries from n to the end of its block are zero, before and after each operation. Matrix loops take one block of
columns at a time, so that it stays in a register while the rows go by.
"""

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import WIDTH, blocks, broadcast, largest, maximum, positions, total, where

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


@step
def copy_rows(source: Floats, matrix: Floats, rows: int, n: int) -> None:
    for b in blocks(n):
        for i in range(rows):
            matrix[i][b] = source[i][b]


@step
def subtract_outer(source: Floats, matrix: Floats, left: Floats, right: Floats, scale: float, n: int) -> None:
    """matrix = source - scale * left right'. Neither vector may be a row of `matrix`."""
    for b in blocks(n):
        scaled = scale * right[b]
        for i in range(n):
            matrix[i][b] = source[i][b] - left[i] * scaled


@step
def combine_rows(matrix: Floats, weights: Floats, out: Floats, rows: int, n: int) -> None:
    """out = weights' matrix"""
    for b in blocks(n):
        even, odd = broadcast(0.0), broadcast(0.0)  # two sums hide the latency of the additions
        for i in range(rows >> 1):
            even += weights[2 * i] * matrix[2 * i][b]
            odd += weights[2 * i + 1] * matrix[2 * i + 1][b]
        if rows & 1:
            even += weights[rows - 1] * matrix[rows - 1][b]
        out[b] = even + odd
