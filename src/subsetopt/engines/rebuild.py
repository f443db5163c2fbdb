"""A node's least-squares numbers, computed afresh from the columns."""

from subsetopt.engines.dense import (
    dot,
    fill,
    subtract_outer,
    whole_blocks,
)
from subsetopt.engines.jit import inlined, step
from subsetopt.engines.orthogonal import lay_out, orthogonalise
from subsetopt.engines.simd import blocks, magnitude, root, spread, total, where
from subsetopt.engines.span import COEFFICIENTS, COLUMNS, COVARIANCES, N_VECTORS, NORMS, RELAXED, VARIANCES, Span
from subsetopt.engines.tree import FREE, KEEP, Tree


@step
def rebuild(span: Span, tree: Tree, slot: int) -> None:
    """Orthogonalise the kept columns and read Q, and then the free ones and read H."""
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
