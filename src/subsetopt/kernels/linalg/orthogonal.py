"""Orthogonal factorisations. The rank of every subset is decided here."""

import math
from typing import NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import kernel, step
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.compiler.simd import LINE, padded_zeros
from subsetopt.kernels.linalg.dense import copy, dot, fill, rescale, subtract, whole_blocks


@kernel
def absorb_rows(factor: Floats, chunk: Floats, rows: int) -> None:
    """Update a QR factorisation with more rows, by Householder reflections. Both arrays hold a column in each row."""
    for j in range(len(chunk)):
        squares = dot(chunk[j], chunk[j], rows)
        if squares < 1e-200:  # columns are of order one, so this is rounding noise, and it would underflow
            continue
        diagonal = -math.copysign(math.sqrt(factor[j, j] ** 2 + squares), factor[j, j])
        head = factor[j, j] - diagonal
        factor[j, j] = diagonal
        scale = -1 / (diagonal * head)
        for later in range(j + 1, len(chunk)):
            amount = scale * (head * factor[later, j] + dot(chunk[j], chunk[later], rows))
            factor[later, j] -= amount * head
            subtract(chunk[later], amount, chunk[j], rows)


class QrWorkspace(NamedTuple):
    """Room for Gram-Schmidt on some of a problem's columns.

    A row of `work` is a vector of `height` entries, followed by its coordinates: the combination of columns that it
    equals. So an orthonormal vector ends with a column of the inverse triangular factor, a vector that vanishes ends
    with a linear relation, and the target's residual ends with minus its coefficients. The last row is spare.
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
        work = padded_zeros(capacity + 2, height + (capacity + 2 * LINE if coordinates else 0))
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
    for i in range(begin, end):
        pivot, clearance = -1, 1.0
        for at in range(i, end):
            squares = dot(work[order[at]], work[order[at]], height) / qr.row_tolerances[order[at]] ** 2
            if squares > clearance * (1 + 1e-9):  # near-equal rows keep their order
                pivot, clearance = at, squares
        if pivot < 0:
            return i - begin
        order[i], order[pivot] = order[pivot], order[i]
        unit = work[order[i]]
        rescale(unit, 1 / (math.sqrt(clearance) * qr.row_tolerances[order[i]]), height + coordinates)
        for at in range(i + 1, target + 1):
            subtract(work[order[at]], dot(unit, work[order[at]], height), unit, height + coordinates)
    return end - begin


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
