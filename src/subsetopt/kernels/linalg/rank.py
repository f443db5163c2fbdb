"""Decides whether the rank that Gram-Schmidt found for some columns also speaks for their subsets.

It does when there is a clear gap: every column of the basis stands well apart from the others, and every other column
is a combination of them up to rounding, as dummies and totals are. Powers and smooth spectra have no such gap. Their
rank depends on the order of pivoting, and a subset outside the basis can fit what the basis cannot.
"""

import math

from subsetopt.core.arrays import Floats
from subsetopt.kernels.compiler.jit import inlined, kernel, step
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.compiler.simd import blocks, broadcast, magnitude, root, total, where
from subsetopt.kernels.linalg.dense import copy, dot, fill, rescale, subtract
from subsetopt.kernels.linalg.orthogonal import QrWorkspace, orthogonalise

COVERED = 1e6
"""Where no gap limits the coefficients, allowances cover the fits whose standardised coefficients add up to this."""

NEGLIGIBLE = 1e-14
"""Without a gap, only a remainder under this length is left out of a fit."""

# Lengths, as multiples of the rank tolerance
APART = 2.0  # a column this far from the span of the others adds rank in every subset
_GAP = 1e4  # what it needs instead before a relation in which it has a part is trusted
_ROUNDING = 0.01  # a column whose part in a relation is under this has none
_EXACT = 0.03  # a relation holds if it leaves less than this


@step
def measure_basis(qr: QrWorkspace, rank: int, coordinates: int) -> float:
    """Write sqrt(H_jj) for each coordinate to the spare row, and return their sum.

    That is one over the distance from column j to the span of the rest of the basis, and zero outside the basis.
    """
    work, height, sums = qr.work, qr.height, 0.0
    for b in blocks(coordinates):
        variances = broadcast(0.0)
        for at in range(rank):
            variances += work[qr.order[at]][height:][b] * work[qr.order[at]][height:][b]
        work[-1][height:][b] = root(variances)
        sums += total(root(variances))
    return sums


@inlined
def nearness(qr: QrWorkspace, coordinate: int) -> float:
    """Return the rank tolerance of a column of the basis over its distance from the others, once that is measured."""
    closeness = qr.work[-1, qr.height + coordinate]
    return closeness * qr.tolerances[qr.sources[coordinate]] if closeness else 0.0


@step
def certify(qr: QrWorkspace, rank: int, count: int, coordinates: int) -> tuple[float, float]:
    """Check a measured basis for a clear gap.

    Return the most that a relation leaves, or infinity if there is no gap. Taking the relations as exact raises the
    root of a subset's loss by up to that times its coefficients. Those grow when a column gives way to one in which it
    has only a small part, so also return what two such exchanges may raise it by.
    """
    for j in range(coordinates):
        if not nearness(qr, j) * APART < 1:
            return math.inf, 0.0
    left, closeness, height = qr.work[-1], qr.work[-1][qr.height :], qr.height
    remainder = exchanged = exchange = 0.0
    for at in range(rank, count):
        relation = qr.work[qr.order[at]][height:]
        distance = _distance_to_twin(qr, qr.order[at], coordinates)
        if distance < math.inf:
            remainder = max(remainder, distance)
            continue
        tolerance, growth = _tolerance(qr, relation, coordinates), 0.0
        fill(left, 0.0, height)
        for j in range(coordinates):
            if abs(relation[j]) > _ROUNDING * tolerance * closeness[j]:
                if not nearness(qr, j) * _GAP < 1:
                    return math.inf, 0.0
                subtract(left, relation[j], qr.columns[qr.sources[j]], height)
                growth = max(growth, closeness[j] / abs(relation[j]))
        length = math.sqrt(dot(left, left, height))  # from the columns, since parts that are small alone can add up
        if not length <= _EXACT * tolerance:
            return math.inf, 0.0
        remainder, exchanged, exchange = max(remainder, length), max(exchanged, length * growth), max(exchange, growth)
    return remainder, min(exchanged * exchange, remainder * COVERED)


@inlined
def _distance_to_twin(qr: QrWorkspace, row: int, coordinates: int) -> float:
    """If a row's column repeats one of the basis, make its relation say just that. Return infinity if it does not.

    Twins change places without changing any coefficient, so they need no gap beyond that of the one in the basis.
    """
    relation, left, closeness = qr.work[row][qr.height :], qr.work[-1], qr.work[-1][qr.height :]
    own = twin = -1
    for j in range(coordinates):
        if abs(relation[j]) > 0.5:
            if closeness[j] == 0:
                own = j
            elif twin < 0:
                twin = j
            else:
                return math.inf
    if twin < 0:
        return math.inf
    sign = math.copysign(1.0, relation[twin])
    copy(qr.columns[qr.sources[own]], left, qr.height)
    subtract(left, -sign, qr.columns[qr.sources[twin]], qr.height)
    length = math.sqrt(dot(left, left, qr.height))
    if not length <= _EXACT * min(qr.tolerances[qr.sources[own]], qr.tolerances[qr.sources[twin]]):
        return math.inf
    fill(relation, 0.0, coordinates)
    relation[own], relation[twin] = 1.0, sign
    return length


@step
def clean_relation(qr: QrWorkspace, row: int, coordinates: int) -> None:
    """Zero the entries that `certify` left out."""
    relation, closeness = qr.work[row][qr.height :], qr.work[-1][qr.height :]
    rounding = _ROUNDING * _tolerance(qr, relation, coordinates)
    for b in blocks(coordinates):
        relation[b] = where(magnitude(relation[b]) > rounding * closeness[b], relation[b], 0.0)


@step
def _tolerance(qr: QrWorkspace, relation: Floats, coordinates: int) -> float:
    """Return the rank tolerance of a combination of columns."""
    squares = 0.0
    for j in range(coordinates):
        if relation[j]:
            squares += (relation[j] * qr.tolerances[qr.sources[j]]) ** 2
    return math.sqrt(squares)


@step
def complete_basis(qr: QrWorkspace, rank: int, count: int, coordinates: int) -> None:
    """Make all the columns a basis, so that the fit on them bounds every subset whatever its rank.

    Gram-Schmidt is backward stable at any condition. A negligible remainder is replaced by one of just that length in
    a new dimension, which moves its column by about as much.
    """
    for at in range(rank, count):
        qr.row_tolerances[qr.order[at]] = NEGLIGIBLE
    for at in range(rank + orthogonalise(qr, rank, count, count, coordinates), count):
        rescale(qr.work[qr.order[at]], 1 / NEGLIGIBLE, qr.height + coordinates)


@kernel
def _certify_or_complete(state: QrWorkspace, rank: int, count: int, may_complete: bool) -> tuple[float, float]:
    qr = by_reference(state)
    conditioning = measure_basis(qr, rank, count)
    remainder, exchanged = certify(qr, rank, count, count)
    excess = max(remainder * conditioning, exchanged) if remainder < math.inf else math.inf
    if excess == math.inf:
        if not may_complete:
            return excess, 0.0
        complete_basis(qr, rank, count, count)
    return excess, dot(qr.work[count], qr.work[count], qr.height)


def least_squares_floor(qr: QrWorkspace, rank: int, count: int, seconds: float) -> tuple[float, float, bool]:
    """After a regression on `count` columns, return the loss that bounds their subsets, how far rank decisions may have
    raised its root, and whether there is a clear gap. The regression is spoilt. The loss is zero if there is no gap
    and completing the basis would take over `seconds`."""
    excess, loss = _certify_or_complete(qr, rank, count, 5e-10 * (count - rank) ** 2 * (qr.height + count) <= seconds)
    return (loss, excess, True) if excess < math.inf else (loss, NEGLIGIBLE * COVERED, False)
