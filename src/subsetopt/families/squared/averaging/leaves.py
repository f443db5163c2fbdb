"""The last levels of the tree, where the terms are single columns, breadth first and eight nodes at a time.

A node is the lower triangle of [[-loss, b'], [b, H]] for the fit with all its undecided columns, where b holds their
coefficients and H is the inverse of their Gram matrix. The column that is decided next is in the last row. Keeping it
leaves the other rows as they are, and dropping it is a step of Gaussian elimination.

In the number of a subset, bit i is set if it drops the i-th column to be decided. The first three bits are its lane,
and the others its block. So a block that keeps a column keeps its number, its triangle and its loss.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.core.weighting import Weighting
from subsetopt.kernels.compiler.elementary import exp
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import (
    LINE,
    blocks,
    broadcast,
    count,
    lines,
    maximum,
    padded_zeros,
    root,
    total,
    where,
)
from subsetopt.kernels.linalg.dense import dot, fill, rescale, subtract

MOST_COLUMNS = 13  # their triangles then fit in a core's cache
LANE_COLUMNS = LINE.bit_length() - 1
LOG_RANGE = 250.0
"""Some subset of a node must have a log weight within this of its bound, or the weights could underflow."""


class Leaves(NamedTuple):
    """In the arrays by block, and in `priors`, the last axis is the lane."""

    columns: int
    power: float
    shift: float
    exponent: int  # twice the power, which must be whole if there are columns
    least_ratio: float  # its power is far below any weight that counts, and far above subnormal numbers
    inverse: Floats  # of the factor that the leaves start from; row 0 is spare
    lane_drops: Floats  # by bit: 1 where it is set; the last row is all ones
    lane_kept: Ints  # how many of its columns each lane keeps; too many for a lane that is not used
    dropped: Ints  # by block: how many columns its bits drop
    firsts: Ints  # by block: where its triangle starts, row after row
    triangles: Floats
    of_loss: Floats  # by block: the factor of the weight that comes from the loss
    priors: Floats  # by the columns that a block keeps: the other factor, at the current level
    live: Ints  # the blocks that are not closed
    is_open: Flags

    @classmethod
    def allocate(cls, columns: int, weighting: Weighting) -> Self:
        in_lanes = min(columns, LANE_COLUMNS)
        levels, lane_kept = columns - in_lanes, np.full(LINE, 1 << 30)
        lane_kept[: 1 << in_lanes] = members_of_leaves(in_lanes).sum(axis=1)
        rows = np.append(columns + 1, np.repeat(levels - np.arange(levels), 1 << np.arange(levels)))
        ends = (rows * (rows + 1) // 2).cumsum()
        return cls(
            columns=columns,
            power=weighting.power,
            shift=weighting.shift,
            exponent=round(2 * weighting.power),
            least_ratio=math.exp(-1.5 * LOG_RANGE / weighting.power),
            inverse=padded_zeros(columns + 1, columns + 2),
            lane_drops=np.array([*~members_of_leaves(LANE_COLUMNS).T, np.ones(LINE)]),
            lane_kept=lane_kept,
            dropped=levels - members_of_leaves(levels).sum(axis=1),
            firsts=np.append(0, ends[:-1]),
            triangles=padded_zeros(ends[-1], LINE),
            of_loss=padded_zeros(len(rows), LINE),
            priors=padded_zeros(levels + 1, LINE),
            live=np.zeros(len(rows), np.int64),
            is_open=np.zeros(len(rows), bool),
        )


def members_of_leaves(columns: int) -> Flags:
    """Return, for each subset, whether it keeps each column."""
    return np.arange(1 << columns)[:, None] >> np.arange(columns) & 1 == 0


@step
def descend(leaves: Leaves, factor: Floats, remainders: Floats, threshold: float) -> tuple[int, float]:
    """Go from a node down to its subsets, closing each block in which no bound is above the threshold.

    `remainders` is that of the plan, with the node's own level, size and count at the origin. Weights and bounds are
    shares of the node's bound. Return the number of live blocks, and the sum of the closed bounds.
    """
    live, firsts, triangles, of_loss = leaves.live, leaves.firsts, leaves.triangles, leaves.of_loss
    levels, n, closed = len(leaves.priors) - 1, 1, 0.0
    shift, exponent, least = leaves.shift, leaves.exponent, leaves.least_ratio
    floor = shift + factor[0, 0] ** 2
    _start(leaves, factor)
    for lanes in blocks(LINE):
        of_loss[0][lanes] = _root_of_power(maximum(floor / (shift - triangles[0][lanes]), least), exponent)
    for level in range(levels):
        _gather_priors(leaves, remainders, LANE_COLUMNS + level, level)
        n, more = _close(leaves, n, level, threshold) if threshold else (n, 0.0)
        for at in range(n):
            live[n + at] = child = live[at] + (1 << level)
            _drop(triangles[firsts[live[at]] :], triangles[firsts[child] :], levels - level, leaves.lane_drops[-1])
        for block in live[n : 2 * n]:
            for lanes in blocks(LINE):
                ratio = floor / (shift - triangles[firsts[block]][lanes])
                of_loss[block][lanes] = _root_of_power(maximum(ratio, least), exponent)
        n, closed = 2 * n, closed + more
    _gather_priors(leaves, remainders, leaves.columns, levels)
    return n, closed


@inlined
def _root_of_power(base: Any, exponent: int) -> Any:
    """Return base^(exponent / 2), by repeated squaring. That takes a quarter of the time of exp and log."""
    result = root(base) if exponent & 1 else broadcast(1.0)
    exponent >>= 1
    while exponent:
        if exponent & 1:
            result *= base
        base, exponent = base * base, exponent >> 1
    return result


@inlined
def _start(leaves: Leaves, factor: Floats) -> None:
    """Make block 0, in whose lanes the first columns are decided in every way."""
    inverse, triangle, rows = leaves.inverse, leaves.triangles, leaves.columns + 1
    fill(triangle[0], -(factor[0, 0] ** 2), LINE)
    for i in range(1, rows):
        first, coefficient = i * (i + 1) >> 1, factor[i, 0]
        fill(inverse[i], 0.0, rows)
        inverse[i, i] = 1.0
        for j in range(1, i):
            subtract(inverse[i], factor[i, j], inverse[j], rows)
            coefficient -= factor[i, j] * triangle[j * (j + 1) >> 1, 0]
        rescale(inverse[i], 1 / factor[i, i], rows)
        fill(triangle[first], coefficient / factor[i, i], LINE)
        for j in range(1, i + 1):
            fill(triangle[first + j], dot(inverse[i], inverse[j], j + 1), LINE)
    for bit in range(min(leaves.columns, LANE_COLUMNS)):
        _drop(triangle, triangle, leaves.columns - bit, leaves.lane_drops[bit])
    leaves.live[0] = 0


@inlined
def _drop(source: Floats, target: Floats, last: int, drops: Floats) -> None:
    """Write the rows before `last`, with that row eliminated in the lanes where `drops` is 1."""
    row = last * (last + 1) >> 1
    for b, c in lines(LINE):
        scale_b, scale_c, at = drops[b] / source[row + last][b], drops[c] / source[row + last][c], 0
        for i in range(last):
            first, second = scale_b * source[row + i][b], scale_c * source[row + i][c]
            for j in range(i + 1):
                old, pivot = source[at + j], source[row + j]
                target[at + j][b], target[at + j][c] = old[b] - first * pivot[b], old[c] - second * pivot[c]
            at += i + 1


@inlined
def _close(leaves: Leaves, n: int, level: int, threshold: float) -> tuple[int, float]:
    """Remove the blocks that close from `live`, with no branch on each. Return what `descend` does."""
    live, dropped, of_loss, priors, is_open = leaves.live, leaves.dropped, leaves.of_loss, leaves.priors, leaves.is_open
    left, closed = 0, broadcast(0.0)
    for at in range(n):
        sums, above = broadcast(0.0), 0
        for lanes in blocks(LINE):
            bounds = priors[level - dropped[live[at]]][lanes] * of_loss[live[at]][lanes]
            sums, above = sums + bounds, above + count(bounds > threshold)
        is_open[at] = above > 0
        closed += sums * (0.0 if above else 1.0)
    for at in range(n):
        live[left] = live[at]
        left += is_open[at]
    return left, total(closed)


@inlined
def _gather_priors(leaves: Leaves, remainders: Floats, depth: int, level: int) -> None:
    most = min(remainders.shape[1], remainders.shape[2])
    priors, lane_kept, row = leaves.priors, leaves.lane_kept, leaves.inverse[0]
    for kept in range(depth + 2):
        row[kept] = remainders[depth, kept, kept] - remainders[0, 0, 0] if kept < min(most, depth + 1) else -np.inf
    for b in blocks(depth + 2):
        row[b] = where(row[b] > -np.inf, exp(row[b]), 0.0)
    for kept in range(level + 1):
        for lane in range(LINE):
            priors[kept, lane] = row[min(kept + lane_kept[lane], depth + 1)]
