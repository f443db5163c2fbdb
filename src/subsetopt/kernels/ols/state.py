"""A node's least-squares numbers. `updates` changes them, and `rebuild` computes them afresh.

The free columns sit at positions 0 to `free - 1`. With the kept columns projected out, `gram` is their Gram matrix Q
and `inverse` is H, its inverse. If they are dependent, H and the coefficients are those of a basis, and `relations`
holds the linear relations in reduced echelon form.

A node whose columns have no clear gap in the sense of `rank` has no relations. Its numbers are those of the fit on all
its columns, it is never updated, and a column that is near the span of the others has an infinite H_jj.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import inlined
from subsetopt.kernels.compiler.simd import padded_empty, padded_zeros
from subsetopt.kernels.linalg.dense import EPSILON
from subsetopt.kernels.linalg.geometry import Geometry
from subsetopt.kernels.linalg.orthogonal import QrWorkspace
from subsetopt.kernels.linalg.rank import APART

MAX_ERROR = 1e-7
"""The relative error that updates may bring before a node is rebuilt instead."""

# The rows of `OlsState.vectors`, with an entry for each free column
COEFFICIENTS = 0  # in the fit with every free column
VARIANCES = 1  # the diagonal of H
COVARIANCES = 2  # with the target, beside Q
NORMS = 3  # the diagonal of Q
COLUMNS = 4  # which column of the problem it is
RELAXED = 5  # the perspective bound's x
CURVATURES = 6  # its d
EASE = 7  # how little the column needs a large d, from 0 to 1
DIRECTIONS = 8  # four rows: the unit vectors of the max-cut relaxation from which d comes
N_VECTORS = 12

HEAD = np.dtype(
    [
        ("free", np.int64),
        ("size", np.int64),  # the rank of the kept columns
        ("nullity", np.int64),  # the number of relations
        ("loss", np.float64),  # with every free column
        ("kept_loss", np.float64),  # with the kept columns alone; never above the true value
        ("built_loss", np.float64),  # `kept_loss` at the last rebuild
        ("conditioning", np.float64),  # the sum of sqrt(H_jj) at the last rebuild, over kept and free columns
        ("inflation", np.float64),  # that of sqrt(H_jj Q_jj) over free ones, which scales the errors of updates
        ("extent", np.float64),  # the most that a subset's coefficients add up to, which scales those of a rebuild
        ("excess", np.float64),  # how far decisions about rank may have raised the root of a loss
        ("squared_excess", np.float64),  # the same under squared loss, whose coefficients `extent` limits
        ("suspect", np.int64),  # without a clear gap, the free column nearest to the span of the others, or -1
        ("price", np.float64),  # of a column in the perspective bound: its lambda
        ("renewed", np.int64),  # how many distinct columns were free when its d was last renewed
        ("is_clear", np.bool_),  # whether the columns have a clear gap
        ("only_pairs", np.bool_),  # whether the last rebuild's relations were all pairs that add the same rank
        ("fresh", np.bool_),  # not updated since the last rebuild
        ("reshaped", np.bool_),  # the last advance changed the basis
    ],
    align=True,
)


class OlsState(NamedTuple):
    """The saved nodes of one thread, by slot."""

    heads: Any
    terms: Ints  # of each position
    vectors: Floats
    inverse: Floats
    gram: Floats
    relations: Floats
    pivots: Ints  # for each relation, a position where the others are zero
    spare: Floats
    qr: QrWorkspace
    starts: Ints
    widest: int  # the most columns in one term
    term_totals: Floats
    rounding: float
    max_inflation: float  # up to which a node may be updated
    one_of_duplicates: bool  # whether one of two interchangeable columns is enough
    is_plain: bool  # whether every answer has independent columns

    @classmethod
    def allocate(
        cls, geometry: Geometry, starts: Ints, slots: int, one_of_duplicates: bool, is_plain: bool, errors: float = 0.0
    ) -> Self:
        """`errors` counts the rounding errors that each of the columns holds already."""
        m = len(geometry.columns) - 1
        inverse, gram, null = padded_empty(3, slots, m, m)
        terms, pivots = np.empty((2, slots, m), np.int64)
        vectors, spare = padded_empty(slots, N_VECTORS, m), padded_zeros(2, m)
        qr = QrWorkspace.allocate(geometry.columns, geometry.tolerances, m)
        saved = np.zeros(slots, HEAD), terms, vectors, inverse, gram, null, pivots
        layout = starts, int((starts[1:] - starts[:-1]).max()), np.zeros(len(starts))
        floor = geometry.tolerances[:m].max(
            where=geometry.tolerances[:m] < 1, initial=EPSILON
        )  # of the columns that vary
        limits = (4 * (m + 2) + errors) * EPSILON, min(math.sqrt(MAX_ERROR / EPSILON), 1 / (APART * floor))
        return cls(*saved, spare, qr, *layout, *limits, one_of_duplicates, is_plain)


@inlined
def allowance(ols: OlsState, head: Any, loss: float) -> float:
    """Return how far rounding may have raised a loss that was computed from H."""
    drift = head.conditioning + (0.0 if head.fresh else head.inflation**2)
    return ols.rounding * drift * loss + root_allowance(ols, head) * math.sqrt(loss)


@inlined
def root_allowance(ols: OlsState, head: Any) -> float:
    """Return how far a fresh loss may be too high, per unit of its root."""
    return ols.rounding * (1 + head.extent) + 2 * head.squared_excess
