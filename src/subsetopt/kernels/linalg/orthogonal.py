"""Orthogonal factorisations. The rank of every subset is decided here."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import inlined, kernel, step
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.compiler.simd import LINE, blocks, broadcast, padded_zeros, start, total
from subsetopt.kernels.linalg.dense import copy, dot, fill, rescale, subtract, whole_blocks


@kernel
def absorb_rows(factor: Floats, chunk: Floats, rows: int) -> None:
    """Update a QR factorisation with more rows, by Householder reflections. Both arrays hold a column in each row."""
    last = len(chunk) - 1
    for j in range(0, last, 2):  # two reflections meet two columns at a time, which halves the loads
        u, v = chunk[j], chunk[j + 1]
        head_u, scale_u = _reflect(factor, chunk, j, rows)
        amount = scale_u * (head_u * factor[j + 1, j] + dot(u, v, rows))
        factor[j + 1, j] -= amount * head_u
        subtract(v, amount, u, rows)
        head_v, scale_v = _reflect(factor, chunk, j + 1, rows)
        overlap = dot(u, v, rows)
        for p in range(j + 2, last + 1, 2):
            q = min(p + 1, last)  # it may be p, so both are read before either is written
            up = uq = vp = vq = broadcast(0.0)
            for b in blocks(rows):
                up, uq = up + u[b] * chunk[p][b], uq + u[b] * chunk[q][b]
                vp, vq = vp + v[b] * chunk[p][b], vq + v[b] * chunk[q][b]
            pu, qu = scale_u * (head_u * factor[p, j] + total(up)), scale_u * (head_u * factor[q, j] + total(uq))
            pv = scale_v * (head_v * factor[p, j + 1] + total(vp) - pu * overlap)
            qv = scale_v * (head_v * factor[q, j + 1] + total(vq) - qu * overlap)
            factor[p, j], factor[q, j] = factor[p, j] - pu * head_u, factor[q, j] - qu * head_u
            factor[p, j + 1], factor[q, j + 1] = factor[p, j + 1] - pv * head_v, factor[q, j + 1] - qv * head_v
            for b in blocks(rows):
                chunk[p][b], chunk[q][b] = chunk[p][b] - pu * u[b] - pv * v[b], chunk[q][b] - qu * u[b] - qv * v[b]
    if last % 2 == 0:
        _reflect(factor, chunk, last, rows)


@step
def _reflect(factor: Floats, chunk: Floats, j: int, rows: int) -> tuple[float, float]:
    """Fold column j into the diagonal. Return the reflection's entry there, and two over its squared length."""
    squares = dot(chunk[j], chunk[j], rows)
    if squares < 1e-200:  # columns are of order one, so this is rounding noise, and it would underflow
        return 0.0, 0.0
    diagonal = -math.copysign(math.sqrt(factor[j, j] ** 2 + squares), factor[j, j])
    head, factor[j, j] = factor[j, j] - diagonal, diagonal
    return head, -1 / (diagonal * head)


class QrWorkspace(NamedTuple):
    """Room for Gram-Schmidt on some of a problem's columns.

    A row of `work` is a vector of `height` entries, followed by its coordinates: the combination of columns that it
    equals. So an orthonormal vector ends with a column of the inverse triangular factor, a vector that vanishes ends
    with a linear relation, and the target's residual ends with minus its coefficients. The last two rows are spare.
    """

    columns: Floats  # of unit length, one in each row, the target last
    tolerances: Floats  # a column adds no rank when projection leaves less than this
    height: int
    work: Floats
    row_tolerances: Floats
    order: Ints  # rows of `work`, in the order of pivoting
    sources: Ints  # the column behind each coordinate

    @classmethod
    def allocate(cls, columns: Floats, tolerances: Floats, capacity: int, coordinates: bool = True) -> Self:
        height = columns.shape[1]
        work = padded_zeros(capacity + 3, height + (capacity + 2 * LINE if coordinates else 0))
        order, sources = np.empty(capacity + 1, np.int64), np.empty(capacity + 2 * LINE, np.int64)
        return cls(columns, tolerances, height, work, np.empty(capacity + 1), order, sources)

    def coefficients(self, count: int) -> Floats:
        """Return the coefficients of the last regression, which was on `count` columns."""
        return 0.0 - self.work[count, self.height : self.height + count]


@step
def lay_out(qr: QrWorkspace, row: int, column: int, coordinate: int, coordinates: int) -> None:
    """Put a column in a row, with a one at `coordinate` if that is among the `coordinates`."""
    work = qr.work[row]
    fill(work, 0.0, qr.height + coordinates)
    copy(qr.columns[column], work, qr.height)
    if coordinate < coordinates:
        work[qr.height + coordinate], qr.sources[coordinate] = 1.0, column
    qr.row_tolerances[row] = qr.tolerances[column]
    qr.order[row] = row


@step
def orthogonalise(qr: QrWorkspace, begin: int, end: int, target: int, coordinates: int) -> int:
    """Make `order[begin:end]` orthonormal and project them out of the rows up to `target`. Return their rank.

    This is modified Gram-Schmidt with pivoting. The rows that add no rank end up last.
    """
    work, order, height = qr.work, qr.order, qr.height
    pivot, clearance = -1, 1.0
    for at in range(begin, end):
        pivot, clearance = _clearer(qr, at, dot(work[order[at]], work[order[at]], height), pivot, clearance)
    for i in range(begin, end):
        if pivot < 0:
            return i - begin
        order[i], order[pivot] = order[pivot], order[i]
        unit = work[order[i]]
        rescale(unit, 1 / (math.sqrt(clearance) * qr.row_tolerances[order[i]]), height + coordinates)
        pivot, clearance = -1, 1.0
        for first in range(i + 1, target + 1, 4):
            p, q = work[order[first]], work[order[min(first + 1, target)]]
            r, s = work[order[min(first + 2, target)]], work[order[min(first + 3, target)]]
            squares = _project_out(unit, p, q, r, s, height, coordinates)
            for at in range(first, min(first + 4, end)):
                pivot, clearance = _clearer(qr, at, squares[at - first], pivot, clearance)
    return end - begin


@inlined
def _clearer(qr: QrWorkspace, at: int, squares: float, pivot: int, clearance: float) -> tuple[int, float]:
    """Return whichever row is longer in rank tolerances, and the square of that. Near-equal rows keep their order."""
    squares /= qr.row_tolerances[qr.order[at]] ** 2
    return (at, squares) if squares > clearance * (1 + 1e-9) else (pivot, clearance)


@inlined
def _project_out(unit: Floats, p: Floats, q: Floats, r: Floats, s: Floats, height: int, coordinates: int) -> Any:
    """Project a unit vector out of four rows, which may repeat. Return the squared lengths that are left."""
    sp = sq = sr = ss = broadcast(0.0)
    for b in blocks(height):
        sp, sq, sr, ss = sp + unit[b] * p[b], sq + unit[b] * q[b], sr + unit[b] * r[b], ss + unit[b] * s[b]
    dp, dq, dr, ds = total(sp), total(sq), total(sr), total(ss)
    sp = sq = sr = ss = broadcast(0.0)
    for b in blocks(height + coordinates):
        u = unit[b]
        p[b], q[b], r[b], s[b] = lp, lq, lr, ls = p[b] - dp * u, q[b] - dq * u, r[b] - dr * u, s[b] - ds * u
        if start(b) < height:
            sp, sq, sr, ss = sp + lp * lp, sq + lq * lq, sr + lr * lr, ss + ls * ls
    return total(sp), total(sq), total(sr), total(ss)


@step
def regress(qr: QrWorkspace, chosen: Ints, coordinates: int) -> tuple[float, int]:
    """Regress the target on the chosen columns. Return the sum of squared errors, and the rank."""
    target = len(chosen)
    for i in range(target):
        lay_out(qr, i, chosen[i], i, whole_blocks(coordinates))
    lay_out(qr, target, len(qr.columns) - 1, whole_blocks(coordinates), whole_blocks(coordinates))
    rank = orthogonalise(qr, 0, target, target, coordinates)
    return dot(qr.work[target], qr.work[target], qr.height), rank


@step
def new_direction(qr: QrWorkspace, row: int, column: int, rank: int) -> bool:
    """Put in `row` the unit vector that a column adds to the last regression's basis. Say whether there is one."""
    lay_out(qr, row, column, 0, 0)
    left, height = qr.work[row], qr.height
    for i in range(rank):
        unit = qr.work[qr.order[i]]
        subtract(left, dot(unit, left, height), unit, height)
    length = math.sqrt(dot(left, left, height))
    if length <= qr.tolerances[column]:
        return False
    rescale(left, 1 / length, height)
    return True


@kernel
def least_squares(qr: QrWorkspace, chosen: Ints, coordinates: int) -> tuple[float, int]:
    return regress(by_reference(qr), chosen, coordinates)


def inverse_factor(columns: Floats, tolerances: Floats) -> Floats:
    """Return combinations of all the columns but the target that are orthonormal, one in each row."""
    m = len(columns) - 1
    qr = QrWorkspace.allocate(columns, tolerances, m)
    rank = least_squares(qr, np.arange(m), m)[1]
    return qr.work[qr.order[:rank], qr.height : qr.height + m]
