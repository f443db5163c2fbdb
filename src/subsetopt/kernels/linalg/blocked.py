"""Factorisations of hundreds of columns, by LAPACK's blocked routines and a chunk of rows at a time.

They are several times quicker than the kernels there, and can be stopped between chunks. SciPy is imported on use,
since small problems never need it.
"""

from collections.abc import Callable

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.linalg.orthogonal import QrWorkspace

CHUNK_ROWS = 1024
_PANEL = 32  # columns that LAPACK reflects at once
_CLEARANCE = 10  # if every column is this many tolerances from the span of the others, pivoting would keep them all


def seconds_to_factor(rows: int, columns: int) -> float:
    """Estimate the time of a blocked QR factorisation on one core. It is the same on every machine."""
    return 1e-10 * rows * columns * (columns + 50)


def absorb_block(factor: Floats, chunk: Floats) -> None:
    """Do as `absorb_rows` does, on contiguous arrays without padding."""
    from scipy.linalg import lapack

    lapack.dtpqrt(0, min(_PANEL, len(factor)), factor.T, chunk.T, overwrite_a=True, overwrite_b=True)


def blocked_least_squares(
    columns: Floats, tolerances: Floats, chosen: Ints, guard: Callable[[float], None]
) -> tuple[QrWorkspace, float, int]:
    """Do as `least_squares` does with all coordinates, on a new workspace that holds these columns' triangular factor.

    `guard` is told the seconds that are still needed, and may raise.
    """
    count, height, rows = len(chosen), columns.shape[1], np.append(chosen, -1)
    factor = np.zeros((count + 1, count + 1))
    for begin in range(0, height, CHUNK_ROWS):
        guard(seconds_to_factor(height - begin, count))
        absorb_block(factor, np.ascontiguousarray(columns[rows, begin : begin + CHUNK_ROWS]))
    triangle, tolerances, order, rank = factor.T, tolerances[rows], np.arange(count + 1), count
    inverse = _inverse_if_independent(triangle[:-1, :-1], tolerances[:-1])
    if inverse is None:
        guard(3 * seconds_to_factor(count, count))
        order[:-1], rank = _pivot(triangle, tolerances[:-1])
        inverse = _inverse(triangle[:rank, :rank])
    qr = _laid_out(triangle, inverse, tolerances, order)
    return qr, float(triangle[rank:, -1] @ triangle[rank:, -1]), rank


def _inverse(triangle: Floats) -> Floats:
    from scipy.linalg import lapack

    return lapack.dtrtri(triangle)[0] if len(triangle) else triangle


def _inverse_if_independent(triangle: Floats, tolerances: Floats) -> Floats | None:
    """The length of row j of the inverse is one over the distance from column j to the span of the others."""
    if not (np.abs(triangle.diagonal()) > _CLEARANCE * tolerances).all():
        return None
    inverse = _inverse(triangle)
    with np.errstate(over="ignore", invalid="ignore"):
        return inverse if (_CLEARANCE * tolerances * np.linalg.norm(inverse, axis=1) < 1).all() else None


def _pivot(triangle: Floats, tolerances: Floats) -> tuple[Ints, int]:
    """Factor again in place, by the rule of `orthogonalise`, with the target last. Return the order and the rank."""
    from scipy.linalg import qr_multiply

    scales = (1 - np.linspace(0, 1e-9, len(tolerances))) / tolerances  # near-equal columns keep their order
    target, pivoted, order = qr_multiply(triangle[:-1, :-1] * scales, triangle[:-1, -1], pivoting=True)
    triangle[:-1, :-1], triangle[:-1, -1] = pivoted / scales[order], target
    return order, int(np.logical_and.accumulate(np.abs(pivoted.diagonal()) > 1).sum())


def _laid_out(triangle: Floats, inverse: Floats, tolerances: Floats, order: Ints) -> QrWorkspace:
    """Return the workspace as Gram-Schmidt would leave it. The basis has become the first axes."""
    from scipy.linalg import solve_triangular

    count, rank = len(order) - 1, len(inverse)
    basis, rest, columns = order[:rank], order[rank:], padded_zeros(count + 1, count + 1)
    columns[order, : count + 1] = triangle.T
    qr = QrWorkspace.allocate(columns, tolerances, count)
    qr.order[:], qr.sources[:count], qr.row_tolerances[:] = order, np.arange(count), tolerances
    vectors, coordinates = qr.work[:, : qr.height], qr.work[:, qr.height :]
    vectors[basis, np.arange(rank)] = 1.0
    vectors[rest, rank : count + 1] = triangle[rank:, rank:].T
    coordinates[np.ix_(basis, basis)] = inverse.T
    # Substitution is backward stable, and a product with the inverse is not.
    coordinates[np.ix_(rest, basis)] = -solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:]).T
    coordinates[rest[:-1], rest[:-1]] = 1.0
    return qr
