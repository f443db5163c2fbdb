"""A problem's columns, centred, weighted and scaled to unit length, in as few dimensions as keep their angles."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.problem import Problem
from subsetopt.kernels.compiler.simd import LINE, padded_zeros
from subsetopt.kernels.linalg.blocked import CHUNK_ROWS, absorb_block, seconds_to_factor
from subsetopt.kernels.linalg.orthogonal import absorb_rows

RANK_TOLERANCE = 1e-12
"""A column adds no rank, and a fit is perfect, when projection leaves under this share of the uncentred length."""

MAX_FACTORED = 2000
"""Above this many columns, work that is cubic in them is not attempted."""

_CACHED_CELLS = 1 << 16
_KERNEL_ROWS = 256  # in a chunk
_LEAST_BLOCKED = 256  # columns; on fewer, a reduction costs little more than a pass over the data


@dataclass(frozen=True)
class Geometry:
    """The columns, and then the target. Column j of the data is `centres[j] + lengths[j] * columns[j]`.

    Attributes:
        columns: One unit vector in each row, or zeros for a constant column.
        tolerances: The length under which what is left of each counts as nothing.
        ones: The unit vector of the intercept, to which the columns are orthogonal. Only if the rows are not reduced.
        ones_length: The length of the weighted column of ones.
    """

    columns: Floats
    tolerances: Floats
    centres: Floats
    lengths: Floats
    ones: Floats
    ones_length: float
    is_reduced: bool = False


@dataclass(frozen=True)
class Scaling:
    """A shift and a power of two for each column and the target. They bring any data to order one without loss.

    Attributes:
        absorbed: The length that absorbed effects took from each. Its rounding is still in what they left.
    """

    shifts: Floats
    scales: Floats
    intercept: bool
    absorbed: Floats | float = 0.0

    @classmethod
    def of(cls, least: Floats, greatest: Floats, first_row: Floats, intercept: bool) -> "Scaling":
        exponents = np.frexp(np.maximum(greatest, -least))[1]
        return cls(first_row * intercept, np.ldexp(1.0, -np.maximum(np.minimum(exponents, 1000), -1000)), intercept)

    def write(self, X: Floats, y: Floats, row_scales: Floats | None, out: Floats) -> None:
        """Fill `out` with the ones, the columns and the target, each as a row."""
        used = out[:, : len(y)]
        out[:, len(y) :] = 0
        used[0] = self.intercept
        np.subtract(X.T, self.shifts[:-1, None], out=used[1:-1])
        np.subtract(y, self.shifts[-1], out=used[-1])
        out[1:] *= self.scales[:, None]
        if row_scales is not None:
            used *= row_scales


def geometry_of(problem: Problem, reduce: bool = True, seconds: float = math.inf) -> Geometry:
    """Standardise a problem. With `reduce`, tall data shrinks to its triangular factor, if `seconds` allow."""
    X, y, weights = problem.X, problem.y, problem.weights
    least, greatest = np.concatenate([problem.ranges, [[y.min()], [y.max()]]], axis=1)
    scaling = Scaling.of(least, greatest, np.concatenate([X[0], y[:1]]), problem.intercept)
    if problem.absorbed_lengths is not None:
        scaling = replace(scaling, absorbed=problem.absorbed_lengths)
    row_scales = None if weights is None else weights**problem.loss.weight_power
    unit = 1.0 if row_scales is None else float(row_scales.max())
    row_scales = None if row_scales is None else row_scales / unit
    is_affordable = X.shape[1] < _LEAST_BLOCKED or seconds_to_factor(*X.shape) <= seconds
    if reduce and is_affordable and X.shape[1] <= min(len(y) - 3, MAX_FACTORED):
        return reduced(scaling, [(X, y, row_scales)], unit)

    vectors = padded_zeros(X.shape[1] + 2, len(y))
    scaling.write(X, y, row_scales, vectors)
    ones_length = math.sqrt(vectors[0] @ vectors[0])
    vectors[0] /= ones_length or 1.0
    along_ones = np.einsum("ij,j->i", vectors[1:], vectors[0])
    for part in _slices(len(along_ones), 1 + _CACHED_CELLS // len(y)):
        vectors[1:][part] -= along_ones[part, None] * vectors[0]
    return _standardised(scaling, vectors, along_ones, ones_length, unit)


def reduced(scaling: Scaling, batches: Iterable[tuple[Floats, Floats, Floats | None]], unit: float) -> Geometry:
    """Reduce batches of (X, y, row scales over `unit`) to one triangular factor, a chunk of rows at a time."""
    width = len(scaling.scales) + 1
    if is_blocked := width >= _LEAST_BLOCKED:
        factor, chunk = np.zeros((width, width)), np.empty((width, CHUNK_ROWS))
    else:
        factor, chunk = padded_zeros(width, width), padded_zeros(width, _KERNEL_ROWS + LINE)
    for X, y, row_scales in batches:
        for rows in _slices(len(y), chunk.shape[1]):
            scaling.write(X[rows], y[rows], None if row_scales is None else row_scales[rows], chunk)
            if is_blocked:
                absorb_block(factor, chunk)
            else:
                absorb_rows(factor, chunk, len(y[rows]))
    along_ones = factor[1:, 0] * np.sign(factor[0, 0])
    vectors = padded_zeros(width, width - 1)
    vectors[:, : width - 1] = factor[:, 1:width]
    return _standardised(scaling, vectors, along_ones, abs(factor[0, 0]), unit, is_reduced=True)


def _slices(n: int, size: int) -> Iterator[slice]:
    return (slice(begin, begin + size) for begin in range(0, n, size))


def _standardised(
    scaling: Scaling, vectors: Floats, along_ones: Floats, ones_length: float, unit: float, is_reduced: bool = False
) -> Geometry:
    columns = vectors[1:]
    centres = scaling.shifts * scaling.scales + along_ones / (ones_length or 1.0)
    lengths = np.sqrt(np.einsum("ij,ij->i", columns, columns))
    removed = np.hypot(centres * ones_length, scaling.absorbed * scaling.scales / unit)
    tolerances = RANK_TOLERANCE * np.hypot(lengths, removed)
    constant = lengths <= tolerances
    columns[constant], lengths[constant], tolerances[constant] = 0.0, 1.0, 1.0
    columns /= lengths[:, None]
    in_data_units = centres / scaling.scales, lengths * unit / scaling.scales
    return Geometry(columns, tolerances / lengths, *in_data_units, vectors[0], ones_length * unit, is_reduced)
