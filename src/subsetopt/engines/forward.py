"""Exact search by forward enumeration, for data so wide that the fit on all columns bounds nothing.

Each kept set is fitted afresh. Under squared loss the last two levels are closed by the tests of `scan`, on a Gram
matrix that is never updated: the kept columns' Cholesky rows are subtracted as it streams by.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.arrays import Floats, Ints
from subsetopt.engines.dense import EPSILON, argmax, copy_rows, dot, subtract
from subsetopt.engines.geometry import Geometry
from subsetopt.engines.jit import hook, inlined, kernel, step
from subsetopt.engines.orthogonal import Bench, regress
from subsetopt.engines.quantile_fit import QuantileBench, fit_quantile
from subsetopt.engines.reference import by_reference
from subsetopt.engines.scan import no_single_wins
from subsetopt.engines.simd import WIDTH, blocks, largest, maximum, padded_zeros, positions, spread, where
from subsetopt.engines.tree import (
    CLOSED,
    DROP,
    FREE,
    KEEP,
    NOWHERE,
    OFFER,
    Goal,
    Tree,
    current,
    entails_nothing,
    examine,
    narrow,
    walk,
)
from subsetopt.problem import Problem

_HEAD = np.dtype(
    [
        ("applied", np.int64),  # decisions
        ("terms", np.int64),  # no later term is free
        ("columns", np.int64),  # kept
        ("size", np.int64),
        ("eliminated", np.int64),  # Cholesky rows; the scans hold only while this equals the size
        ("kept_loss", np.float64),  # by those rows, and never above the true value
        ("verified", np.int64),  # no pair among this many first columns wins
    ]
)
_NORMS, _COVARIANCES = 0, 1  # the rows of `SquaredForward.vectors`. A column that is not free has an infinite norm.


class Forward(NamedTuple):
    """What enumeration needs under any loss."""

    heads: Any
    starts: Ints
    term_of: Ints
    chosen: Ints

    @classmethod
    def allocate(cls, problem: Problem, slots: int, capacity: int) -> Self:
        return cls(np.zeros(slots, _HEAD), problem.starts, problem.term_of_column, np.empty(capacity, np.int64))


class QuantileForward(NamedTuple):
    forward: Forward
    state: QuantileBench

    def explore(self, tree: Tree, goal: Goal, budget: int) -> bool:
        return _explore_quantile(self, tree, goal, budget)


class SquaredForward(NamedTuple):
    forward: Forward
    bench: Bench
    triangle: Floats  # see `gram_triangle`; without it, only one level is scanned
    root: Floats
    vectors: Floats
    rows: Floats
    spare: Floats

    @classmethod
    def allocate(cls, forward: Forward, geometry: Geometry, triangle: Floats) -> Self:
        columns, m, capacity = geometry.columns, len(forward.term_of), len(forward.chosen)
        root, vectors = padded_zeros(2, m), padded_zeros(len(forward.heads), 2, m)
        root[_NORMS, :m] = np.where(columns[:m].any(axis=1), 1 - _shift(columns), np.inf)
        root[_COVARIANCES, :m] = np.einsum("ij,j->i", columns[:m], columns[m])
        bench = Bench.allocate(columns, geometry.floors, capacity, coordinates=False)
        return cls(
            forward, bench, triangle, root, vectors, padded_zeros(min(capacity, bench.height) + 2, m), padded_zeros(m)
        )

    def explore(self, tree: Tree, goal: Goal, budget: int) -> bool:
        return _explore_squared(self, tree, goal, budget)


@inlined
def _shift(columns: Floats) -> float:
    """Return the rounding allowance that comes off the diagonal. See `scan`."""
    return 4 * (columns.shape[1] + 2) * EPSILON


@inlined
def _row_start(i: int) -> int:
    whole = i // WIDTH
    return (whole + 1) * WIDTH * (whole * WIDTH // 2 + i % WIDTH)


def gram_triangle(columns: Floats) -> Floats:
    """Return the Gram matrix below its diagonal, row after row, each padded to whole blocks."""
    triangle = padded_zeros(_row_start(len(columns) - 1))
    _fill_triangle(columns, triangle)
    return triangle


@kernel
def _fill_triangle(columns: Floats, triangle: Floats) -> None:
    for i in range(len(columns) - 1):
        for j in range(i):
            triangle[_row_start(i) + j] = dot(columns[i], columns[j], columns.shape[1])


@kernel
def _explore_squared(engine: SquaredForward, tree: Tree, goal: Goal, budget: int) -> bool:
    return walk(by_reference(engine), by_reference(tree), by_reference(goal), budget)


@kernel
def _explore_quantile(engine: QuantileForward, tree: Tree, goal: Goal, budget: int) -> bool:
    return walk(by_reference(engine), by_reference(tree), by_reference(goal), budget)


@hook
def _fit(engine: Any, tree: Tree, columns: Ints) -> Any:
    """Return a lower bound on the loss of these columns, as close as can be, and their rank."""


@hook
def _look_ahead(engine: Any, tree: Tree, goal: Goal, source: int) -> Any:
    """Close what sizes can be closed without branching. Return a term that stands in the way of more, or -1."""


@examine.register(SquaredForward)
@examine.register(QuantileForward)
def _examine(engine: Any, tree: Tree, goal: Goal, source: int, slot: int) -> int:
    forward, node, starts = engine.forward, current(tree), engine.forward.starts
    head, bounds = forward.heads[slot], tree.bounds[node.depth]
    if source == NOWHERE:
        head.applied, head.terms, head.columns = 0, len(tree.states), 0
    else:
        forward.heads[slot] = forward.heads[source]
    tree.cursor[0].work += 30

    count = head.columns
    for at in range(head.applied, node.decided):
        term = tree.trail[at] >> 1
        for column in range(starts[term], starts[term + 1] if tree.trail[at] & 1 == KEEP else 0):
            if count == len(forward.chosen):  # only a subset that is padded has so many columns
                return CLOSED
            forward.chosen[count], count = column, count + 1
    if source == NOWHERE or count > head.columns:
        loss, size = _fit(engine, tree, forward.chosen[:count])
        is_padded = source != NOWHERE and size == head.size
        if size > node.high or (is_padded and entails_nothing(tree.implications, tree.trail[head.applied] | DROP)):
            return CLOSED
        node.size = head.size = size
        bounds[size] = max(bounds[size], loss)
    while head.terms and tree.states[head.terms - 1] != FREE:
        head.terms -= 1
    node.high = min(node.high, node.size + starts[head.terms])
    if not narrow(tree, goal, 0.0):
        return CLOSED
    term = _look_ahead(engine, tree, goal, source) if node.high > node.size else -1
    head.applied, head.columns = node.decided, count
    if node.low == node.size:
        return OFFER
    if not narrow(tree, goal, 0.0):
        return CLOSED
    if node.tied:
        term = 0
        while tree.states[term] != FREE:
            term += 1
    return 2 * (term if term >= 0 else head.terms - 1) + KEEP


@_fit.register(QuantileForward)
def _fit_quantile(engine: QuantileForward, tree: Tree, columns: Ints) -> tuple[float, int]:
    loss, rank, _ = fit_quantile(engine.state, columns, 0)
    tree.cursor[0].work += 500 + engine.state.tableau.work[0]
    engine.state.tableau.work[0] = 0
    return loss * (1 - 1e-10) if loss > 0 else 0.0, rank


@_look_ahead.register(QuantileForward)
def _see_nothing(engine: QuantileForward, tree: Tree, goal: Goal, source: int) -> int:
    return -1


@_fit.register(SquaredForward)
def _fit_squared(engine: SquaredForward, tree: Tree, columns: Ints) -> tuple[float, int]:
    loss, rank = regress(engine.bench, columns, 0)
    tree.cursor[0].work += 100 + (len(columns) + 1) ** 2 * (40 + engine.bench.height) // 10
    return loss * (1 - 1e-10), rank


@_look_ahead.register(SquaredForward)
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
    head, vectors, columns = forward.heads[node.slot], engine.vectors[node.slot], engine.bench.columns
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
    for i in range(head.verified, n):
        gram, worst = engine.triangle[_row_start(i) :], spread(-1.0)
        for b in blocks(i):
            entries = gram[b]
            for kept in range(rank):
                entries -= rows[kept, i] * rows[kept][b]
            worst = maximum(worst, where(positions(b) < i, entries * entries - shifted[i] * shifted[b], -1.0))
        if largest(worst) >= 0:
            head.verified = i
            return False
    return True
