"""A node's least-squares numbers, computed afresh from the columns."""

import math

from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.linalg.dense import copy, dot, fill, subtract_outer, sum_of_magnitudes, whole_blocks
from subsetopt.kernels.linalg.orthogonal import lay_out, orthogonalise
from subsetopt.kernels.linalg.rank import (
    APART,
    COVERED,
    NEGLIGIBLE,
    certify,
    complete_basis,
    exact_relation,
    measure_basis,
    nearness,
)
from subsetopt.kernels.ols.relations import support_beside
from subsetopt.kernels.ols.state import (
    COEFFICIENTS,
    COLUMNS,
    COVARIANCES,
    N_VECTORS,
    NORMS,
    RELAXED,
    VARIANCES,
    OlsState,
)
from subsetopt.kernels.tree import FREE, KEEP, Tree, current


@step
def rebuild(ols: OlsState, tree: Tree, slot: int) -> None:
    """Orthogonalise the kept columns and read Q, and then the free ones and read H."""
    head, qr, starts = ols.heads[slot], ols.qr, ols.starts
    kept = free = 0
    for term in range(len(tree.states)):
        kept += (tree.states[term] == KEEP) * (starts[term + 1] - starts[term])
        free += (tree.states[term] == FREE) * (starts[term + 1] - starts[term])
    target, coordinates = kept + free, whole_blocks(free) + whole_blocks(kept)
    for row in range(N_VECTORS):
        fill(ols.vectors[slot, row], 0.0, free)
    i = j = 0
    for term in range(len(tree.states)):
        for column in range(starts[term], starts[term + 1]):
            if tree.states[term] == KEEP:
                lay_out(qr, i, column, whole_blocks(free) + i, coordinates)
                i += 1
            elif tree.states[term] == FREE:
                lay_out(qr, kept + j, column, j, coordinates)
                ols.terms[slot, j], ols.vectors[slot, COLUMNS, j] = term, column
                j += 1
    lay_out(qr, target, len(qr.columns) - 1, coordinates, coordinates)

    head.free, head.price, head.renewed, head.fresh, head.reshaped = free, 0.0, 0, True, True
    head.size = orthogonalise(qr, 0, kept, target, coordinates)
    _read_gram(ols, slot, kept)
    kept_extent = sum_of_magnitudes(qr.work[target][qr.height :], coordinates)
    rank = head.size + orthogonalise(qr, head.size, target, target, coordinates)
    head.conditioning = measure_basis(qr, rank, coordinates)
    remainder, exchanged, spread = certify(qr, rank, target, coordinates)
    head.is_clear, head.nullity = remainder < math.inf, 0
    if head.is_clear:
        _read_inverse(ols, slot, kept, rank)
        _read_relations(ols, slot, kept, rank, coordinates)
        _scale_errors(ols, slot, kept_extent)
        head.excess = max(remainder * head.conditioning, exchanged)
        head.squared_excess = max(remainder * head.extent, min(exchanged, remainder * head.extent * spread))
    else:
        complete_basis(qr, rank, target, coordinates)
        _read_without_gap(ols, slot, target, coordinates)
        if ols.is_plain and head.size < kept:  # all its subsets are padded
            current(tree).high = -1
    tree.cursor[0].work += 500 + target**2 * (30 + qr.height) // 10


@inlined
def _read_gram(ols: OlsState, slot: int, kept: int) -> None:
    """Form Q with its diagonal lowered by the rounding allowance, so that losses computed from it err low."""
    head, gram, vectors = ols.heads[slot], ols.gram[slot], ols.vectors[slot]
    work, height = ols.qr.work, ols.qr.height
    residual = work[kept + head.free]
    for i in range(head.free):
        fill(gram[i], 0.0, head.free)
        for j in range(i + 1):
            gram[i, j] = gram[j, i] = dot(work[kept + i], work[kept + j], height)
        vectors[NORMS, i] = gram[i, i] = gram[i, i] * (1 - ols.rounding)
        vectors[COVARIANCES, i] = dot(work[kept + i], residual, height)
    head.built_loss = head.kept_loss = dot(residual, residual, height) * (1 - ols.rounding)


@inlined
def _read_inverse(ols: OlsState, slot: int, kept: int, rank: int) -> None:
    head, inverse, vectors, qr = ols.heads[slot], ols.inverse[slot], ols.vectors[slot], ols.qr
    work, order, height, free = qr.work, qr.order, qr.height, head.free
    residual = work[kept + free]
    head.loss = dot(residual, residual, height)
    for j in range(free):
        fill(inverse[j], 0.0, free)
    for at in range(head.size, rank):
        subtract_outer(inverse, inverse, work[order[at]][height:], work[order[at]][height:], -1.0, free)
    for j in range(free):
        vectors[RELAXED, j] = vectors[COEFFICIENTS, j] = -residual[height + j]
        vectors[VARIANCES, j] = inverse[j, j]


@inlined
def _read_relations(ols: OlsState, slot: int, kept: int, rank: int, coordinates: int) -> None:
    head, qr = ols.heads[slot], ols.qr
    head.only_pairs = True
    for at in range(rank, kept + head.free):
        row = qr.order[at]
        if row >= kept:
            exact_relation(qr, row, coordinates)
            copy(qr.work[-2][qr.height :], ols.relations[slot][head.nullity], head.free)
            ols.pivots[slot, head.nullity] = row - kept
            others, other = support_beside(ols.relations[slot][head.nullity], row - kept, head.free)
            # A twin with a large offset has a coarser tolerance, so it may add no rank where the other does.
            blur = APART * qr.row_tolerances[row] * math.sqrt(ols.vectors[slot, VARIANCES, other])
            head.only_pairs &= others <= 1 and blur < abs(ols.relations[slot][head.nullity, other])
            head.nullity += 1


@inlined
def _scale_errors(ols: OlsState, slot: int, kept_extent: float) -> None:
    """Bound what rounding errors grow by. On smooth or nearly noiseless data, that falls once a few terms are kept.

    No fit is further from that of the kept columns than the root of their loss, which limits its coefficients. Updates
    ignore the scale of the free columns, except where entries of long relations cancel.
    """
    head, vectors = ols.heads[slot], ols.vectors[slot]
    distance = math.sqrt(head.built_loss) + ols.rounding * head.conditioning
    head.extent, head.inflation = min(head.conditioning, kept_extent + distance * head.conditioning), head.conditioning
    if head.only_pairs:
        head.inflation = 0.0
        for j in range(head.free):
            head.inflation += math.sqrt(vectors[VARIANCES, j] * vectors[NORMS, j])


@inlined
def _read_without_gap(ols: OlsState, slot: int, count: int, coordinates: int) -> None:
    """Read the completed basis. Each cost beta_j^2 / H_jj is backward stable, but the rest of H is of no use."""
    head, vectors, qr = ols.heads[slot], ols.vectors[slot], ols.qr
    residual, height, nearest = qr.work[count], qr.height, 0.0
    head.loss, head.suspect = dot(residual, residual, height), -1
    head.excess = head.squared_excess = NEGLIGIBLE * COVERED
    head.conditioning = head.extent = head.inflation = min(measure_basis(qr, count, coordinates), COVERED)
    for j in range(head.free):
        vectors[COEFFICIENTS, j], vectors[VARIANCES, j] = -residual[height + j], qr.work[-1, height + j] ** 2
        if not nearness(qr, j) * APART < 1:  # it may add no rank, and a cost would count it towards the size
            vectors[VARIANCES, j] = math.inf
        if vectors[VARIANCES, j] > COVERED**2 and nearness(qr, j) > nearest:
            head.suspect, nearest = j, nearness(qr, j)
