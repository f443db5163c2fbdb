"""Decides whether the rank that Gram-Schmidt found for some columns also speaks for their subsets.

It does when there is a clear gap: every column of the basis stands well apart from the others, and every other column
is a combination of them up to rounding, as dummies and totals are. Powers and smooth spectra have no such gap. Their
rank depends on the order of pivoting, and a subset outside the basis can fit what the basis cannot.
"""

import math

from subsetopt.core.arrays import Floats
from subsetopt.kernels.compiler.jit import inlined, kernel, step
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.compiler.simd import blocks, broadcast, root, total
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

_MAX_SWEEPS, _REFINED = 500, 1e-15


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
def certify(qr: QrWorkspace, rank: int, count: int, coordinates: int) -> tuple[float, float, float]:
    """Check a measured basis for a clear gap.

    Return the most that a relation leaves, or infinity if there is no gap. Taking the relations as exact raises the
    root of a subset's loss by up to that times its coefficients. Those grow when a column gives way to one in which it
    has only a small part. So also return what two such exchanges may raise it by, and multiply the coefficients by.
    """
    for j in range(coordinates):
        if not nearness(qr, j) * APART < 1:
            return math.inf, 0.0, 0.0
    relation, closeness = qr.work[-2][qr.height :], qr.work[-1][qr.height :]
    remainder, exchanged, exchange, spread = 0.0, 0.0, 0.0, 1.0
    for at in range(rank, count):
        length, is_twin = exact_relation(qr, qr.order[at], coordinates)
        if length == math.inf:
            return math.inf, 0.0, 0.0
        growth, parts, least = 0.0, 0.0, 1.0
        for j in range(0 if is_twin else coordinates):  # twins change places without changing any coefficient
            if relation[j]:
                if not nearness(qr, j) * _GAP < 1:
                    return math.inf, 0.0, 0.0
                growth = max(growth, closeness[j] / abs(relation[j]))
                parts, least = parts + abs(relation[j]), min(least, abs(relation[j]))
        spread = max(spread, parts / least)
        remainder, exchanged, exchange = max(remainder, length), max(exchanged, length * growth), max(exchange, growth)
    return remainder, min(exchanged * exchange, remainder * COVERED), spread * spread


@step
def exact_relation(qr: QrWorkspace, row: int, coordinates: int) -> tuple[float, bool]:
    """Write the relation of a dependent row, rid of its rounding errors, to the first spare row's coordinates.

    Return the length that it leaves, or infinity if it does not hold. Also say whether the column repeats another.
    """
    found, relation = qr.work[row][qr.height :], qr.work[-2][qr.height :]
    tolerance = _tolerance(qr, found, coordinates)
    if _guess_twin(qr, found, relation, coordinates):
        length = _evaluate(qr, relation, 0.0, coordinates)
        if length <= _EXACT * qr.row_tolerances[row]:
            return length, True
    copy(found, relation, coordinates)
    length = _evaluate(qr, relation, _ROUNDING * tolerance, coordinates)
    if length > _EXACT * tolerance:
        _refine(qr, relation, coordinates)
        length = _evaluate(qr, relation, _ROUNDING * tolerance, coordinates)
    return length if length <= _EXACT * tolerance else math.inf, False


@inlined
def _guess_twin(qr: QrWorkspace, found: Floats, relation: Floats, coordinates: int) -> bool:
    """Round a relation to ones and zeros, and say whether that makes its column plus or minus one other."""
    parts = 0.0
    fill(relation, 0.0, coordinates)
    for j in range(coordinates):
        if abs(found[j]) > 0.5:
            relation[j], parts = math.copysign(1.0, found[j]), parts + abs(found[j])
    return abs(parts - 2) < 0.01


@step
def _evaluate(qr: QrWorkspace, relation: Floats, rounding: float, coordinates: int) -> float:
    """Zero the parts of a relation that could be rounding. Put what the rest leave in the spare row, and measure it.

    That comes from the columns, since parts that are small alone can add up.
    """
    left, closeness = qr.work[-1], qr.work[-1][qr.height :]
    fill(left, 0.0, qr.height)
    for j in range(coordinates):
        if abs(relation[j]) > rounding * closeness[j]:
            subtract(left, -relation[j], qr.columns[qr.sources[j]], qr.height)
        else:
            relation[j] = 0.0
    return math.sqrt(dot(left, left, qr.height))


@inlined
def _refine(qr: QrWorkspace, relation: Floats, coordinates: int) -> None:
    """Shrink what `_evaluate` left, by coordinate descent on the relation's own columns.

    A near relation among some of them, as single precision gives, puts errors into the coefficients that no zero mends.
    """
    left, closeness, before = qr.work[-1], qr.work[-1][qr.height :], math.inf
    for _ in range(_MAX_SWEEPS):
        squares = dot(left, left, qr.height)
        if not _REFINED**2 < squares < 0.99 * before:
            return
        before = squares
        for j in range(coordinates):
            if relation[j] and closeness[j]:
                amount = dot(qr.columns[qr.sources[j]], left, qr.height)
                relation[j] -= amount
                subtract(left, amount, qr.columns[qr.sources[j]], qr.height)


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
    remainder, exchanged, _ = certify(qr, rank, count, count)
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
