"""Forward enumeration under squared loss, whose last two levels are closed by the tests of `scan`.

They run on a Gram matrix that is never updated: the kept columns' Cholesky rows are subtracted as it streams by.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.families.squared.scan import no_single_wins
from subsetopt.kernels.compiler.jit import inlined, kernel, step
from subsetopt.kernels.compiler.simd import (
    LINE,
    blocks,
    broadcast,
    largest,
    lines,
    maximum,
    padded_zeros,
    positions,
    span,
    where,
)
from subsetopt.kernels.forward import Forward, examine_forward, look_ahead
from subsetopt.kernels.linalg.dense import EPSILON, argmax, copy_rows, dot, subtract
from subsetopt.kernels.linalg.orthogonal import QrWorkspace
from subsetopt.kernels.linalg.rank import APART
from subsetopt.kernels.tree import KEEP, NOWHERE, Goal, Tree, current, examine

_LEAST_BLOCKED = 1_000_000_000  # rows times columns squared, from which BLAS builds the Gram matrix
_BLOCK_ROWS = 256
_NORMS, _COVARIANCES = 0, 1  # the rows of `SquaredForward.vectors`. A column that is not free has an infinite norm.


class SquaredForward(NamedTuple):
    forward: Forward
    workspace: QrWorkspace
    triangle: Floats  # see `gram_triangle`; without it, only one level is scanned
    root: Floats
    vectors: Floats
    rows: Floats
    spare: Floats

    @classmethod
    def allocate(cls, forward: Forward, qr: QrWorkspace, triangle: Floats) -> Self:
        columns, m, capacity = qr.columns, len(forward.term_of), len(forward.chosen)
        root, vectors = padded_zeros(2, m), padded_zeros(len(forward.heads), 2, m)
        # Taking off the rank tolerance too means that a column is eliminated only if it adds rank.
        norms = 1 - _shift(columns) - (APART * qr.tolerances[:m]) ** 2
        root[_NORMS, :m] = np.where(columns[:m].any(axis=1), norms, np.inf)
        root[_COVARIANCES, :m] = np.einsum("ij,j->i", columns[:m], columns[m])
        return cls(forward, qr, triangle, root, vectors, padded_zeros(min(capacity, qr.height) + 2, m), padded_zeros(m))


examine.register(SquaredForward)(examine_forward)


@inlined
def _shift(columns: Floats) -> float:
    """Return the rounding allowance that comes off the diagonal. See `scan`."""
    return 4 * (columns.shape[1] + 2) * EPSILON


@inlined
def _row_start(i: int) -> int:
    whole = i // LINE
    return (whole + 1) * LINE * (whole * LINE // 2 + i % LINE)


def gram_triangle(columns: Floats) -> Floats:
    """Return the Gram matrix below its diagonal, row after row, each padded to whole lines."""
    triangle = padded_zeros(_row_start(len(columns) - 1))
    m = len(columns) - 1
    if m * columns.size < _LEAST_BLOCKED:
        _fill_triangle(columns, triangle)
        return triangle
    for begin in range(0, m, _BLOCK_ROWS):
        end = min(begin + _BLOCK_ROWS, m)
        for i, row in enumerate(columns[begin:end] @ columns[:end].T, begin):
            triangle[_row_start(i) :][:i] = row[:i]
    return triangle


@kernel
def _fill_triangle(columns: Floats, triangle: Floats) -> None:
    for i in range(len(columns) - 1):
        for j in range(i):
            triangle[_row_start(i) + j] = dot(columns[i], columns[j], columns.shape[1])


@look_ahead.register(SquaredForward)
def _scan_ahead(engine: SquaredForward, tree: Tree, goal: Goal, source: int) -> int:
    forward, node = engine.forward, current(tree)
    head, bounds, vectors = forward.heads[node.slot], tree.bounds[node.depth], engine.vectors[node.slot]
    n = forward.starts[head.terms]
    _update(engine, tree, source, n)
    if head.eliminated != node.size:
        return -1
    norms, covariances, excess = vectors[_NORMS], vectors[_COVARIANCES], engine.spare
    for size in range(max(node.low, node.size + 1), min(node.size + (2 if len(engine.triangle) else 1), node.high) + 1):
        margin = head.kept_loss - goal.thresholds[size]
        if bounds[size] == np.inf:
            continue
        if not margin > 0:
            return -1
        tree.cursor[0].work += n // 8
        if not no_single_wins(covariances, norms, margin, n):
            for b in blocks(n):
                excess[b] = covariances[b] * covariances[b] - margin * norms[b]
            return forward.term_of[argmax(excess, n)]
        if size == node.size + 2 and not _no_pair_wins(engine, tree, margin, n):
            return forward.term_of[head.verified]
        bounds[size] = np.inf
    return -1


@inlined
def _update(engine: SquaredForward, tree: Tree, source: int, n: int) -> None:
    """Project the newly kept columns out of the first n, and mask every newly decided one."""
    forward, node = engine.forward, current(tree)
    head, vectors, columns = forward.heads[node.slot], engine.vectors[node.slot], engine.workspace.columns
    reach = n  # also covers the newly kept columns, since each must be projected out of the next
    for at in range(head.applied, node.decided):
        reach = max(reach, forward.starts[(tree.trail[at] >> 1) + 1] * (tree.trail[at] & 1 == KEEP))
    if source == NOWHERE:
        head.eliminated, head.kept_loss, head.verified = 0, 1 - _shift(columns), 0
    if source != node.slot:
        copy_rows(engine.root if source == NOWHERE else engine.vectors[source], vectors, 2, reach)
    norms, covariances = vectors[_NORMS], vectors[_COVARIANCES]
    for at in range(head.applied, node.decided):
        term = tree.trail[at] >> 1
        for j in range(forward.starts[term], forward.starts[term + 1]):
            if tree.trail[at] & 1 == KEEP and 1e-10 < norms[j] < np.inf:
                row, scale = engine.rows[head.eliminated], 1 / math.sqrt(norms[j])
                known = min(j, reach) if len(engine.triangle) else 0
                for b in blocks(known):
                    row[b] = engine.triangle[_row_start(j) :][b]
                for other in range(known, reach):
                    row[other] = dot(columns[j], columns[other], columns.shape[1])
                for earlier in range(head.eliminated):
                    subtract(row, engine.rows[earlier, j], engine.rows[earlier], reach)
                along = covariances[j] * scale
                for b in blocks(reach):
                    row[b] = where(positions(b) < reach, row[b] * scale, 0.0)
                    norms[b] -= row[b] * row[b]
                    covariances[b] -= along * row[b]
                head.eliminated, head.kept_loss, head.verified = head.eliminated + 1, head.kept_loss - along**2, 0
                tree.cursor[0].work += reach * (2 + head.eliminated) // 16 + (reach - known) * columns.shape[1] // 25
            norms[j] = np.inf


@step
def _no_pair_wins(engine: SquaredForward, tree: Tree, margin: float, n: int) -> bool:
    """Go on testing pairs from the last row verified, and stop at the first that fails."""
    head, vectors = engine.forward.heads[current(tree).slot], engine.vectors[current(tree).slot]
    rows, shifted, rank = engine.rows, engine.spare, head.eliminated + 1
    for b in blocks(n):
        rows[rank - 1][b] = vectors[_COVARIANCES][b] * (1 / math.sqrt(margin))
        shifted[b] = vectors[_NORMS][b] - rows[rank - 1][b] * rows[rank - 1][b]
    tree.cursor[0].work += 5 * n + (n * n - head.verified**2) * (2 + rank) // 40
    for i in span(head.verified, n):
        gram, worst = engine.triangle[_row_start(i) :], broadcast(-1.0)
        for b, c in lines(i):
            first, second = gram[b], gram[c]
            for kept in range(rank):
                first, second = first - rows[kept, i] * rows[kept][b], second - rows[kept, i] * rows[kept][c]
            worst = maximum(worst, where(positions(b) < i, first * first - shifted[i] * shifted[b], -1.0))
            worst = maximum(worst, where(positions(c) < i, second * second - shifted[i] * shifted[c], -1.0))
        if largest(worst) >= 0:
            head.verified = i
            return False
    return True
