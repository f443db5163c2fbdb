"""How keeping or dropping a column changes a node's least-squares numbers."""

import math
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, broadcast, magnitude, total
from subsetopt.kernels.linalg.dense import (
    copy,
    copy_rows,
    remove_cross,
    remove_entry,
    subtract,
    subtract_outer,
    swap,
    swap_cross,
)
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
    OlsState,
)
from subsetopt.kernels.tree import DROP, FREE, KEEP, NOWHERE, Tree, current, decide, entails_nothing

# A column may stand in for its duplicate if it is not much nearer to the span of the kept columns, in length or in rank
# tolerances, and if that changes the root of a loss by under this share, or by under the rank tolerance.
_STAND_IN_NORMS, _STAND_IN_SHARE = 0.04, 1e-8


@step
def advance(ols: OlsState, tree: Tree, source: int, slot: int) -> None:
    """Apply the current node's new decisions to the numbers saved at `source`, and save the result at `slot`."""
    head, node = ols.heads[slot], current(tree)
    trusted = source != NOWHERE and _can_update(ols, ols.heads[source])
    if trusted:
        terms, states = ols.terms[slot], tree.states
        if source != slot:
            _copy_all_but_matrices(ols, source, slot)
        head.reshaped = False
        for j in range(head.free - 1, -1, -1):
            if states[terms[j]] != FREE:
                tree.cursor[0].work += 40 + head.free**2 // 10
                if states[terms[j]] == KEEP:
                    _keep(ols, source, slot, j)
                else:
                    _drop(ols, source, slot, j)
                source, head.fresh = slot, False
        trusted = _can_update(ols, head) and head.kept_loss >= MAX_ERROR * head.built_loss and source == slot
    if not trusted:
        rebuild(ols, tree, slot)
    if head.nullity:
        _shed_redundant_columns(ols, tree, slot)
    elif not head.is_clear:
        _drop_spanned_columns(ols, tree, slot)
    node.size = head.size
    node.high = min(node.high, head.size + head.free - head.nullity)


@inlined
def _can_update(ols: OlsState, head: Any) -> bool:
    return head.is_clear and head.inflation < ols.max_inflation


@inlined
def _copy_all_but_matrices(ols: OlsState, source: int, slot: int) -> None:
    head = ols.heads[source]
    ols.heads[slot] = head
    copy_rows(ols.vectors[source], ols.vectors[slot], N_VECTORS, head.free)
    terms, inherited = ols.terms[slot], ols.terms[source]
    for j in range(head.free):
        terms[j] = inherited[j]
    for i in range(head.nullity):
        copy(ols.relations[source][i], ols.relations[slot][i], head.free)
        ols.pivots[slot, i] = ols.pivots[source, i]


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
def _keep(ols: OlsState, source: int, slot: int, j: int) -> None:
    head, vectors = ols.heads[slot], ols.vectors[slot]
    if source != slot:
        copy_rows(ols.inverse[source], ols.inverse[slot], head.free, head.free)
    if head.nullity and relations.discard_if_spanned(ols.relations[slot], ols.pivots[slot], head, j):
        copy_rows(ols.gram[source], ols.gram[slot], head.free, head.free)
    else:
        if not vectors[NORMS, j] * max((2 * ols.max_inflation) ** 2, 2 * vectors[VARIANCES, j]) > 1:
            head.kept_loss = -np.inf  # only a rebuild can tell whether it adds rank
        gram, spare = ols.gram, ols.spare[0]
        head.kept_loss -= _eliminate(
            gram[source], gram[slot], vectors[COVARIANCES], vectors[NORMS], spare, j, head.free
        )
        head.size += 1
    _remove(ols, slot, j)


@inlined
def _drop(ols: OlsState, source: int, slot: int, j: int) -> None:
    head, vectors, inverse = ols.heads[slot], ols.vectors[slot], ols.inverse
    if source != slot:
        copy_rows(ols.gram[source], ols.gram[slot], head.free, head.free)
    if head.nullity and relations.extract(ols.relations[slot], ols.pivots[slot], head, j, ols.spare[1]):
        head.reshaped = True
        if vectors[VARIANCES, j] or not relations.is_pair(ols.spare[1], head.free):
            _shift_basis(ols, source, slot, j)
        elif source != slot:  # a twin that has no share of the fit
            copy_rows(inverse[source], inverse[slot], head.free, head.free)
    else:
        if not vectors[VARIANCES, j] > 0:
            head.inflation = np.inf
        border, diagonal = vectors[COEFFICIENTS], vectors[VARIANCES]
        head.loss += _eliminate(inverse[source], inverse[slot], border, diagonal, ols.spare[0], j, head.free)
    _remove(ols, slot, j)


@step
def _shift_basis(ols: OlsState, source: int, slot: int, j: int) -> None:
    """Hand column j's share of the fit to the columns that span it, along the relation z that has z_j = 1."""
    head, vectors, inverse = ols.heads[slot], ols.vectors[slot], ols.inverse[slot]
    row, z, free, variance = ols.spare[0], ols.spare[1], head.free, vectors[VARIANCES, j]
    subtract(vectors[COEFFICIENTS], vectors[COEFFICIENTS, j], z, free)
    subtract(vectors[RELAXED], vectors[RELAXED, j], z, free)
    lengths = broadcast(0.0)
    for b in blocks(free):
        row[b] = ols.inverse[source][j][b] - variance / 2 * z[b]
        vectors[VARIANCES][b] -= 2 * z[b] * row[b]
        lengths += magnitude(z[b])
    subtract_outer(ols.inverse[source], inverse, z, row, 1.0, free)
    subtract_outer(inverse, inverse, row, z, 1.0, free)
    growth = math.sqrt(abs(variance)) * total(lengths)
    head.conditioning += growth
    head.extent += growth * math.sqrt(head.built_loss)
    head.inflation += growth * (math.sqrt(abs(vectors[NORMS, j])) if head.only_pairs else 1.0)
    head.renewed = 0  # columns that are now estimable have no curvature yet


@step
def _remove(ols: OlsState, slot: int, j: int) -> None:
    head, vectors = ols.heads[slot], ols.vectors[slot]
    remove_cross(ols.inverse[slot], j, head.free)
    remove_cross(ols.gram[slot], j, head.free)
    for i in range(N_VECTORS):
        remove_entry(vectors[i], j, head.free)
    for i in range(head.nullity):
        remove_entry(ols.relations[slot][i], j, head.free)
        if ols.pivots[slot, i] == head.free - 1:
            ols.pivots[slot, i] = j
    head.free -= 1
    ols.terms[slot, j] = ols.terms[slot, head.free]


@inlined
def swap_columns(ols: OlsState, slot: int, j: int, k: int) -> None:
    """Exchange the positions of two free columns."""
    head, terms, pivots = ols.heads[slot], ols.terms[slot], ols.pivots[slot]
    swap_cross(ols.inverse[slot], j, k, head.free)
    swap_cross(ols.gram[slot], j, k, head.free)
    for i in range(N_VECTORS):
        swap(ols.vectors[slot, i], j, k)
    for i in range(head.nullity):
        swap(ols.relations[slot][i], j, k)
        pivots[i] = k if pivots[i] == j else j if pivots[i] == k else pivots[i]
    terms[j], terms[k] = terms[k], terms[j]


@step
def _shed_redundant_columns(ols: OlsState, tree: Tree, slot: int) -> None:
    """Remove the columns that the kept ones span, and drop the later of two that can stand in for each other."""
    head, terms, rules = ols.heads[slot], ols.terms[slot], tree.implications
    for i in range(head.nullity - 1, -1, -1):
        j = ols.pivots[slot, i]
        others, other = relations.support_beside(ols.relations[slot][i], j, head.free)
        term = terms[j]
        if others == 0:
            relations.discard(ols.relations[slot], ols.pivots[slot], head, i)
            _remove(ols, slot, j)
            head.reshaped, left = True, 0
            for at in range(head.free):
                left += terms[at] == term
            if not left and tree.states[term] == FREE and entails_nothing(rules, 2 * term + DROP):
                decide(tree, 2 * term + DROP)
        elif others == 1 and ols.one_of_duplicates:
            earlier, later = (j, other) if term < terms[other] else (other, j)
            if _can_stand_in(ols, tree, slot, earlier, later):
                decide(tree, 2 * terms[later] + DROP)


@inlined
def _can_stand_in(ols: OlsState, tree: Tree, slot: int, j: int, other: int) -> bool:
    head, terms, norms = ols.heads[slot], ols.terms[slot], ols.vectors[slot, NORMS]
    is_exact = head.excess < max(_STAND_IN_SHARE * math.sqrt(head.loss), RANK_TOLERANCE)
    are_simple = _is_simple(ols, tree, terms[j]) and _is_simple(ols, tree, terms[other])
    coarseness = max(_tolerance(ols, slot, j) / _tolerance(ols, slot, other), 1.0)
    return is_exact and are_simple and norms[j] > _STAND_IN_NORMS * coarseness**2 * norms[other] > 0


@inlined
def _tolerance(ols: OlsState, slot: int, j: int) -> float:
    return ols.qr.tolerances[int(ols.vectors[slot, COLUMNS, j])]


@step
def _drop_spanned_columns(ols: OlsState, tree: Tree, slot: int) -> None:
    """Drop each column that is within its rank tolerance of the kept ones, since it could only pad a subset."""
    vectors, terms = ols.vectors[slot], ols.terms[slot]
    for j in range(ols.heads[slot].free):
        if vectors[NORMS, j] < _tolerance(ols, slot, j) ** 2 and _is_simple(ols, tree, terms[j]):
            decide(tree, 2 * terms[j] + DROP)


@inlined
def _is_simple(ols: OlsState, tree: Tree, term: int) -> bool:
    """Say whether a term is one free column that no constraint touches."""
    unlinked = tree.implications.starts[2 * term] == tree.implications.starts[2 * term + 2]
    return unlinked and tree.states[term] == FREE and ols.starts[term + 1] - ols.starts[term] == 1
