"""Wald's estimate of what dropping terms costs: b' H^-1 b, for their coefficients b and their block H of the inverse
Hessian. It can be too high or too low, so it only chooses which bounds to try, and no claim rests on it."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, padded_zeros
from subsetopt.kernels.linalg.cholesky import Cholesky, invert_leading
from subsetopt.kernels.linalg.dense import combine_rows, copy

NO_GROUP = -1

_HEAD = np.dtype([("terms", np.int64), ("size", np.int64), ("eliminated", np.int64)])
_TERM = np.dtype(
    [
        ("term", np.int64),
        ("begin", np.int64),  # its coefficients
        ("end", np.int64),
        ("rank", np.int64),  # what it is sure to add to the size, or zero once it is decided
        ("group", np.int64),
        ("cost", np.float64),  # of dropping it alone, with the excess
        ("excess", np.float64),  # by how much a fit without it has shown the estimate to be too low
        ("shared_cost", np.float64),  # if it is dependent: half the most that it costs together with one other term
    ]
)
_RESOLVED = 1e-3  # a relation's damping makes variances huge. One that shrinks to this share is rid of that.


class Wald(NamedTuple):
    head: Any
    terms: Any  # those that were free at the last fit
    inverse: Floats
    coefficients: Floats
    diagonal: Floats
    values: Floats  # the coefficients and the diagonal, given that the group so far is dropped
    variances: Floats
    spare: Floats
    rows: Floats  # of the Cholesky factor of H on that group

    @classmethod
    def allocate(cls, n_terms: int, size: int) -> Self:
        inverse, rows = padded_zeros(2, size, size)
        vectors = *padded_zeros(5, size), rows
        return cls(np.zeros(1, _HEAD), np.zeros(n_terms, _TERM), inverse, *vectors)


@inlined
def is_unused(entry: Any) -> bool:
    return entry.rank > 0 and entry.group == NO_GROUP


@step
def estimate_costs(wald: Wald, factor: Cholesky, optimum: Floats) -> None:
    """Read a fit whose first coefficients are those of the listed terms."""
    size = wald.head[0].size
    invert_leading(factor, wald.inverse, wald.rows, size)
    copy(optimum, wald.coefficients, size)
    for j in range(size):
        wald.diagonal[j] = wald.inverse[j, j]
    for entry in wald.terms[: wald.head[0].terms]:
        if entry.end == entry.begin + 1:
            entry.cost = optimum[entry.begin] * optimum[entry.begin] / wald.diagonal[entry.begin] + entry.excess
        else:
            begin_group(wald)
            entry.cost = drop(wald, entry)


@step
def begin_group(wald: Wald) -> None:
    head = wald.head[0]
    head.eliminated = 0
    copy(wald.coefficients, wald.values, head.size)
    copy(wald.diagonal, wald.variances, head.size)


@step
def drop(wald: Wald, entry: Any) -> float:
    """Add a term to the group, and return what that adds to its cost."""
    head, rows, cost = wald.head[0], wald.rows, entry.excess
    for j in range(entry.begin, entry.end):
        if wald.variances[j] > 0:
            scale, row = 1 / math.sqrt(wald.variances[j]), rows[head.eliminated]
            along = wald.values[j] * scale
            for earlier in range(head.eliminated):
                wald.spare[earlier] = rows[earlier, j]
            combine_rows(rows, wald.spare, row, head.eliminated, head.size)
            for b in blocks(head.size):
                row[b] = entries = (wald.inverse[j][b] - row[b]) * scale
                wald.values[b] -= along * entries
                wald.variances[b] -= entries * entries
            head.eliminated, cost = head.eliminated + 1, cost + along * along
    return cost


@inlined
def _is_resolved(wald: Wald, entry: Any) -> bool:
    return wald.variances[entry.begin] < _RESOLVED * wald.diagonal[entry.begin]


@step
def share_cost(wald: Wald, entry: Any) -> None:
    """A dependent term costs nothing alone, so find what it costs with its dearest partner."""
    begin_group(wald)
    drop(wald, entry)
    for other in wald.terms[: wald.head[0].terms]:
        if other.rank and other.term != entry.term and _is_resolved(wald, other):
            j = other.begin
            entry.shared_cost = max(entry.shared_cost, wald.values[j] * wald.values[j] / abs(2 * wald.variances[j]))


@step
def clear_groups(wald: Wald) -> None:
    for entry in wald.terms[: wald.head[0].terms]:
        entry.group = NO_GROUP


@step
def dearest_unused(wald: Wald) -> int:
    """Return the place of the undecided term outside every group that matters most, or -1."""
    place, most = -1, -np.inf
    for u in range(wald.head[0].terms):
        entry = wald.terms[u]
        if is_unused(entry) and not entry.cost + entry.shared_cost <= most:
            place, most = u, entry.cost + entry.shared_cost
    return place


@step
def _next_member(wald: Wald, needed: float) -> int:
    """Return the place of the unused term that would add most to the group, or -1."""
    costs, place, most = wald.spare, -1, -np.inf
    for b in blocks(wald.head[0].size):
        costs[b] = wald.values[b] * wald.values[b] / wald.variances[b]
    for u in range(wald.head[0].terms):
        entry = wald.terms[u]
        if is_unused(entry):
            cost = entry.excess
            for j in range(entry.begin, entry.end):
                cost += costs[j]
            if entry.shared_cost and not _is_resolved(wald, entry):
                cost = max(cost, min(entry.shared_cost, needed))
            if cost > most:
                place, most = u, cost
    return place


@step
def fill_group(wald: Wald, group: int, needed: float) -> int:
    """Gather unused terms that together seem to cost this much. Return the least of their ranks, or zero on failure."""
    begin_group(wald)
    rank = 0
    while not rank or needed > 0:
        u = _next_member(wald, needed)
        if u < 0:
            return 0
        entry = wald.terms[u]
        entry.group, rank = group, min(rank, entry.rank) if rank else entry.rank
        needed -= drop(wald, entry)
    return rank
