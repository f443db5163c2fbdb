"""A node's least-squares numbers, and how keeping or dropping a column changes them.

The free columns sit at positions 0 to `free - 1`. With the kept columns projected out, `gram` is their Gram matrix Q
and `inverse` is H, its inverse. If they are dependent, H and the coefficients are those of a basis, and `relations`
holds the linear relations in reduced echelon form.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.arrays import Floats, Ints
from subsetopt.engines import relations
from subsetopt.engines.dense import (
    EPSILON,
    copy,
    copy_rows,
    dot,
    fill,
    remove_cross,
    remove_entry,
    subtract,
    subtract_outer,
    whole_blocks,
)
from subsetopt.engines.geometry import Geometry
from subsetopt.engines.jit import inlined, step
from subsetopt.engines.orthogonal import Bench, lay_out, orthogonalise
from subsetopt.engines.simd import blocks, magnitude, padded_zeros, root, spread, total, where
from subsetopt.engines.tree import DROP, FREE, KEEP, NOWHERE, Tree, current, decide, entails_nothing

# The rows of `Span.vectors`, with an entry for each free column
COEFFICIENTS = 0  # in the fit with every free column
VARIANCES = 1  # the diagonal of H
COVARIANCES = 2  # with the target, beside Q
NORMS = 3  # the diagonal of Q
COLUMNS = 4  # which column of the problem it is
RELAXED = 5  # the perspective bound's x
CURVATURES = 6  # its d
EASE = 7  # how little the column needs a large d, from 0 to 1
DIRECTIONS = 8  # four rows that lead to d
N_VECTORS = 12

HEAD = np.dtype(
    [
        ("free", np.int64),
        ("size", np.int64),  # the rank of the kept columns
        ("nullity", np.int64),  # the number of relations
        ("loss", np.float64),  # with every free column
        ("kept_loss", np.float64),  # with none; never above the true value
        ("built_loss", np.float64),  # `kept_loss` at the last rebuild
        ("spread", np.float64),  # the sum of sqrt(H_jj) at the last rebuild, which scales rounding errors
        ("price", np.float64),  # of a column in the perspective bound: its lambda
        ("renewed", np.int64),  # how many columns were free when its d was last renewed
        ("fresh", np.bool_),  # not updated since the last rebuild
        ("reshaped", np.bool_),  # the last advance changed the basis
    ],
    align=True,
)

_MAX_ERROR = 1e-7  # the relative error that updates may bring before a node is rebuilt instead


class Span(NamedTuple):
    """The saved nodes of one thread, by slot."""

    heads: Any
    terms: Ints  # of each position
    vectors: Floats
    inverse: Floats
    gram: Floats
    relations: Floats
    pivots: Ints  # for each relation, a position where the others are zero
    spare: Floats
    bench: Bench
    starts: Ints
    rounding: float
    one_of_twins: bool  # whether one of two interchangeable columns is enough

    @classmethod
    def allocate(cls, geometry: Geometry, starts: Ints, slots: int, one_of_twins: bool) -> Self:
        m = len(geometry.columns) - 1
        inverse, gram, null = padded_zeros(3, slots, m, m)
        terms, pivots = np.empty((2, slots, m), np.int64)
        vectors, spare = padded_zeros(slots, N_VECTORS, m), padded_zeros(2, m)
        bench = Bench.allocate(geometry.columns, geometry.floors, m)
        heads, rounding = np.zeros(slots, HEAD), 4 * (m + 2) * EPSILON
        return cls(heads, terms, vectors, inverse, gram, null, pivots, spare, bench, starts, rounding, one_of_twins)


@inlined
def allowance(span: Span, head: Any, loss: float) -> float:
    """Return how far rounding may have raised a loss that was computed from H."""
    drift = 0.0 if head.fresh else head.spread**2 * loss
    return span.rounding * (drift + (1 + head.spread) * math.sqrt(loss))


@step
def advance(span: Span, tree: Tree, source: int, slot: int) -> None:
    """Apply the current node's new decisions to the numbers saved at `source`, and save the result at `slot`."""
    head, node = span.heads[slot], current(tree)
    trusted = source != NOWHERE and EPSILON * span.heads[source].spread ** 2 < _MAX_ERROR
    if trusted:
        terms, states = span.terms[slot], tree.states
        if source != slot:
            _copy_all_but_matrices(span, source, slot)
        head.reshaped = False
        for j in range(head.free - 1, -1, -1):
            if states[terms[j]] != FREE:
                tree.cursor[0].work += 40 + head.free**2 // 10
                if states[terms[j]] == KEEP:
                    _keep(span, source, slot, j)
                else:
                    _drop(span, source, slot, j)
                source = slot
        accurate = EPSILON * head.spread**2 < _MAX_ERROR and head.kept_loss >= _MAX_ERROR * head.built_loss
        trusted = accurate and source == slot
    if not trusted:
        _rebuild(span, tree, slot)
    if head.nullity:
        _shed_redundant_columns(span, tree, slot)
    node.size = head.size
    node.high = min(node.high, head.size + head.free - head.nullity)


@inlined
def _copy_all_but_matrices(span: Span, source: int, slot: int) -> None:
    head = span.heads[source]
    span.heads[slot] = head
    copy_rows(span.vectors[source], span.vectors[slot], N_VECTORS, head.free)
    terms, inherited = span.terms[slot], span.terms[source]
    for j in range(head.free):
        terms[j] = inherited[j]
    for i in range(head.nullity):
        copy(span.relations[source][i], span.relations[slot][i], head.free)
        span.pivots[slot, i] = span.pivots[source, i]


@step
def _eliminate(
    source: Floats, matrix: Floats, border: Floats, diagonal: Floats, spare: Floats, j: int, n: int
) -> float:
    """Take the Schur complement on j of a matrix and its border. Return what that takes off the border's corner."""
    scale, entry = 1 / diagonal[j], border[j]
    for b in blocks(n):
        row = source[j][b]
        spare[b] = row
        border[b] -= entry * scale * row
        diagonal[b] -= row * (scale * row)
    subtract_outer(source, matrix, spare, spare, scale, n)
    return entry * entry * scale


@inlined
def _keep(span: Span, source: int, slot: int, j: int) -> None:
    head, vectors = span.heads[slot], span.vectors[slot]
    if source != slot:
        copy_rows(span.inverse[source], span.inverse[slot], head.free, head.free)
    if head.nullity and relations.discard_if_spanned(span.relations[slot], span.pivots[slot], head, j):
        copy_rows(span.gram[source], span.gram[slot], head.free, head.free)
    else:
        if not vectors[NORMS, j] > 0:
            head.kept_loss = -np.inf
        gram, spare = span.gram, span.spare[0]
        head.kept_loss -= _eliminate(
            gram[source], gram[slot], vectors[COVARIANCES], vectors[NORMS], spare, j, head.free
        )
        head.size += 1
    _remove(span, slot, j)


@inlined
def _drop(span: Span, source: int, slot: int, j: int) -> None:
    head, vectors, inverse = span.heads[slot], span.vectors[slot], span.inverse
    if source != slot:
        copy_rows(span.gram[source], span.gram[slot], head.free, head.free)
    if head.nullity and relations.extract(span.relations[slot], span.pivots[slot], head, j, span.spare[1]):
        _shift_basis(span, source, slot, j)
    else:
        if not vectors[VARIANCES, j] > 0:
            head.spread = np.inf
        border, diagonal = vectors[COEFFICIENTS], vectors[VARIANCES]
        head.loss += _eliminate(inverse[source], inverse[slot], border, diagonal, span.spare[0], j, head.free)
    _remove(span, slot, j)


@step
def _shift_basis(span: Span, source: int, slot: int, j: int) -> None:
    """Hand column j's share of the fit to the columns that span it, along the relation z that has z_j = 1."""
    head, vectors, inverse = span.heads[slot], span.vectors[slot], span.inverse[slot]
    row, z, free, variance = span.spare[0], span.spare[1], head.free, vectors[VARIANCES, j]
    subtract(vectors[COEFFICIENTS], vectors[COEFFICIENTS, j], z, free)
    subtract(vectors[RELAXED], vectors[RELAXED, j], z, free)
    lengths = spread(0.0)
    for b in blocks(free):
        row[b] = span.inverse[source][j][b] - variance / 2 * z[b]
        vectors[VARIANCES][b] -= 2 * z[b] * row[b]
        lengths += magnitude(z[b])
    subtract_outer(span.inverse[source], inverse, z, row, 1.0, free)
    subtract_outer(inverse, inverse, row, z, 1.0, free)
    head.spread += math.sqrt(abs(variance)) * total(lengths)
    head.reshaped = True


@step
def _remove(span: Span, slot: int, j: int) -> None:
    head, vectors = span.heads[slot], span.vectors[slot]
    remove_cross(span.inverse[slot], j, head.free)
    remove_cross(span.gram[slot], j, head.free)
    for i in range(N_VECTORS):
        remove_entry(vectors[i], j, head.free)
    for i in range(head.nullity):
        remove_entry(span.relations[slot][i], j, head.free)
        if span.pivots[slot, i] == head.free - 1:
            span.pivots[slot, i] = j
    head.free -= 1
    span.terms[slot, j] = span.terms[slot, head.free]
    head.fresh = False


@step
def _shed_redundant_columns(span: Span, tree: Tree, slot: int) -> None:
    """Remove the columns that the kept ones span, and drop the later of two that can stand in for each other."""
    head, terms, rules = span.heads[slot], span.terms[slot], tree.implications
    for i in range(head.nullity - 1, -1, -1):
        j = span.pivots[slot, i]
        others, other = relations.support_beside(span.relations[slot][i], j, head.free)
        term = terms[j]
        if others == 0:
            relations.discard(span.relations[slot], span.pivots[slot], head, i)
            _remove(span, slot, j)
            head.reshaped, left = True, 0
            for at in range(head.free):
                left += terms[at] == term
            if not left and tree.states[term] == FREE and entails_nothing(rules, 2 * term + DROP):
                decide(tree, 2 * term + DROP)
        elif (
            others == 1 and span.one_of_twins and _is_simple(span, tree, term) and _is_simple(span, tree, terms[other])
        ):
            decide(tree, 2 * max(term, terms[other]) + DROP)


@inlined
def _is_simple(span: Span, tree: Tree, term: int) -> bool:
    """Say whether a term is one free column that no constraint touches."""
    unlinked = tree.implications.starts[2 * term] == tree.implications.starts[2 * term + 2]
    return unlinked and tree.states[term] == FREE and span.starts[term + 1] - span.starts[term] == 1


@step
def _rebuild(span: Span, tree: Tree, slot: int) -> None:
    """Compute a node's numbers afresh from the columns."""
    head, bench, starts = span.heads[slot], span.bench, span.starts
    kept = free = 0
    for term in range(len(tree.states)):
        kept += (tree.states[term] == KEEP) * (starts[term + 1] - starts[term])
        free += (tree.states[term] == FREE) * (starts[term + 1] - starts[term])
    target, coordinates = kept + free, whole_blocks(free) + whole_blocks(kept)
    for row in range(N_VECTORS):
        fill(span.vectors[slot, row], 0.0, free)
    i = j = 0
    for term in range(len(tree.states)):
        for column in range(starts[term], starts[term + 1]):
            if tree.states[term] == KEEP:
                lay_out(bench, i, column, whole_blocks(free) + i, coordinates)
                i += 1
            elif tree.states[term] == FREE:
                lay_out(bench, kept + j, column, j, coordinates)
                span.terms[slot, j], span.vectors[slot, COLUMNS, j] = term, column
                j += 1
    lay_out(bench, target, len(bench.columns) - 1, coordinates, coordinates)

    head.free, head.price, head.renewed, head.fresh, head.reshaped = free, 0.0, 0, True, True
    head.size = orthogonalise(bench, 0, kept, target, coordinates)
    _read_gram(span, slot, kept)
    head.nullity = free - orthogonalise(bench, kept, target, target, coordinates)
    _read_inverse(span, slot, kept, coordinates)
    tree.cursor[0].work += 500 + target**2 * (30 + bench.height) // 10


@inlined
def _read_gram(span: Span, slot: int, kept: int) -> None:
    """Form Q with its diagonal lowered by the rounding allowance, so that losses computed from it err low."""
    head, gram, vectors = span.heads[slot], span.gram[slot], span.vectors[slot]
    work, height = span.bench.work, span.bench.height
    residual = work[kept + head.free]
    for i in range(head.free):
        fill(gram[i], 0.0, head.free)
        for j in range(i + 1):
            gram[i, j] = gram[j, i] = dot(work[kept + i], work[kept + j], height)
        vectors[NORMS, i] = gram[i, i] = gram[i, i] * (1 - span.rounding)
        vectors[COVARIANCES, i] = dot(work[kept + i], residual, height)
    head.built_loss = head.kept_loss = dot(residual, residual, height) * (1 - span.rounding)


@inlined
def _read_inverse(span: Span, slot: int, kept: int, coordinates: int) -> None:
    head, inverse, vectors, bench = span.heads[slot], span.inverse[slot], span.vectors[slot], span.bench
    work, order, height, free = bench.work, bench.order, bench.height, head.free
    basis_end, residual = kept + free - head.nullity, work[kept + free]
    head.loss = dot(residual, residual, height)
    for j in range(free):
        fill(inverse[j], 0.0, free)
    for at in range(kept, basis_end):
        subtract_outer(inverse, inverse, work[order[at]][height:], work[order[at]][height:], -1.0, free)
    for j in range(free):
        vectors[RELAXED, j] = vectors[COEFFICIENTS, j] = -residual[height + j]
        vectors[VARIANCES, j] = inverse[j, j]

    head.spread = 0.0
    for b in blocks(coordinates):
        variances = spread(0.0)
        for at in range(basis_end):
            if at < head.size or at >= kept:
                variances += work[order[at]][height:][b] * work[order[at]][height:][b]
        head.spread += total(root(variances))

    for i in range(head.nullity):
        row = order[basis_end + i]
        span.pivots[slot, i] = row - kept
        for b in blocks(free):
            # Without column j, z_j / sqrt(H_jj) of this one would be left. Under its floor, j has no part.
            z = work[row][height:][b]
            span.relations[slot][i][b] = where(
                magnitude(z) > bench.work_floors[row] * root(vectors[VARIANCES][b]), z, 0
            )
