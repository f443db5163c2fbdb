"""How keeping or dropping a column changes a node's least-squares numbers."""

import math
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, magnitude, spread, total
from subsetopt.kernels.linalg.dense import copy, copy_rows, remove_cross, remove_entry, subtract, subtract_outer
from subsetopt.kernels.linalg.geometry import RANK_TOLERANCE
from subsetopt.kernels.ols import relations
from subsetopt.kernels.ols.rebuild import rebuild
from subsetopt.kernels.ols.state import (
    COEFFICIENTS,
    COLUMNS,
    COVARIANCES,
    MAX_ERROR,
    N_VECTORS,
    NORMS,
    RELAXED,
    VARIANCES,
    Span,
)
from subsetopt.kernels.tree import DROP, FREE, KEEP, NOWHERE, Tree, current, decide, entails_nothing

# A twin may stand in for another if it is not much nearer to the span of the kept columns, and if that changes the root
# of a loss by under this share, or by under the rank tolerance.
_TWIN_NORMS, _TWIN_SHARE = 0.01, 1e-8


@step
def advance(span: Span, tree: Tree, source: int, slot: int) -> None:
    """Apply the current node's new decisions to the numbers saved at `source`, and save the result at `slot`."""
    head, node = span.heads[slot], current(tree)
    trusted = source != NOWHERE and _can_update(span, span.heads[source])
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
        trusted = _can_update(span, head) and head.kept_loss >= MAX_ERROR * head.built_loss and source == slot
    if not trusted:
        rebuild(span, tree, slot)
    if head.nullity:
        _shed_redundant_columns(span, tree, slot)
    elif not head.is_clear:
        _drop_spanned_columns(span, tree, slot)
    node.size = head.size
    node.high = min(node.high, head.size + head.free - head.nullity)


@inlined
def _can_update(span: Span, head: Any) -> bool:
    return head.is_clear and head.spread < span.max_spread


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
        if not vectors[NORMS, j] * (2 * span.max_spread) ** 2 > 1:  # only a rebuild can tell whether it adds rank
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
    head.reshaped, head.renewed = True, 0  # columns that are now estimable have no curvature yet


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
        elif others == 1 and span.one_of_twins:
            earlier, later = (j, other) if term < terms[other] else (other, j)
            if _can_stand_in(span, tree, slot, earlier, later):
                decide(tree, 2 * terms[later] + DROP)


@inlined
def _can_stand_in(span: Span, tree: Tree, slot: int, j: int, other: int) -> bool:
    head, terms, norms = span.heads[slot], span.terms[slot], span.vectors[slot, NORMS]
    is_exact = head.excess < max(_TWIN_SHARE * math.sqrt(head.loss), RANK_TOLERANCE)
    are_simple = _is_simple(span, tree, terms[j]) and _is_simple(span, tree, terms[other])
    return is_exact and are_simple and norms[j] > _TWIN_NORMS * norms[other] > 0


@step
def _drop_spanned_columns(span: Span, tree: Tree, slot: int) -> None:
    """Drop each column that is within its rank tolerance of the kept ones, since it could only pad a subset."""
    vectors, terms = span.vectors[slot], span.terms[slot]
    for j in range(span.heads[slot].free):
        if vectors[NORMS, j] < span.bench.floors[int(vectors[COLUMNS, j])] ** 2 and _is_simple(span, tree, terms[j]):
            decide(tree, 2 * terms[j] + DROP)


@inlined
def _is_simple(span: Span, tree: Tree, term: int) -> bool:
    """Say whether a term is one free column that no constraint touches."""
    unlinked = tree.implications.starts[2 * term] == tree.implications.starts[2 * term + 2]
    return unlinked and tree.states[term] == FREE and span.starts[term + 1] - span.starts[term] == 1
