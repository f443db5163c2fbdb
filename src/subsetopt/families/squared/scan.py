"""Close the sizes just above the kept one by testing every way to add one, two or three columns.

Let Q be the free columns' Gram matrix, c their covariances with the target and r the kept loss. Adding the set S
leaves a loss above T exactly when Q - c c' / (r - T) is positive definite on S. Q's diagonal and r were lowered by the
rounding allowance, so a test that passes is a proof. One that fails proves nothing, and the tree goes on to branch.
"""

from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import (
    blocks,
    broadcast,
    count,
    largest,
    magnitude,
    maximum,
    positions,
    root,
    span,
    start,
    where,
)

SPARE_ROWS = 4  # below the matrix


@step
def no_single_wins(covariances: Floats, norms: Floats, margin: float, n: int) -> bool:
    """Say whether every column takes less than `margin` off the loss."""
    failures = 0
    for b in blocks(n):
        failures += count((covariances[b] * covariances[b] >= margin * norms[b]) & (positions(b) < n))
    return margin > 0 and not failures


@step
def no_pair_wins(gram: Floats, covariances: Floats, norms: Floats, margin: float, n: int, out: Floats) -> bool:
    """Say whether every pair does. If so, `out` holds the shifted matrix scaled to a unit diagonal, for triples.

    Only the blocks that reach below its diagonal are written. The diagonal is NaN, which `maximum` passes over.
    """
    if not no_single_wins(covariances, norms, margin, n):
        return False
    scales, shifts = out[n], out[n + 1]
    for b in blocks(n):
        scales[b] = where(positions(b) < n, 1 / root(norms[b] - covariances[b] * covariances[b] * (1 / margin)), 0.0)
        shifts[b] = covariances[b] * scales[b]
    worst = broadcast(0.0)
    for b in blocks(n):
        scale, shift, here = scales[b], shifts[b] * (1 / margin), positions(b)
        for i in span(start(b), n):
            entries = where(here == i, np.nan, gram[i][b] * scale * scales[i] - shift * shifts[i])
            out[i][b] = entries
            worst = maximum(worst, magnitude(entries))
    return largest(worst) < 1


@step
def no_triple_wins(matrix: Floats, n: int) -> bool:
    """Say whether every triple does, given the matrix from a `no_pair_wins` that passed."""
    slacks = matrix[n:]
    for top in range(n - 1, 1, -4):  # four rows go together, which saves loads and the ends of short loops
        for k in range(4):
            row = matrix[max(top - k, 0)]
            for b in blocks(top):
                slacks[k][b] = where(positions(b) < top - k, 1 - row[b] * row[b], np.nan)
        p, q, r, s = matrix[top], matrix[top - 1], matrix[top - 2], matrix[max(top - 3, 0)]
        worst = broadcast(-1.0)
        for b in blocks(top - 1):
            for j in span(start(b) + 1, top):
                entries = matrix[j][b]
                upper = maximum(_excess(entries, p, slacks[0], j, b), _excess(entries, q, slacks[1], j, b))
                lower = maximum(_excess(entries, r, slacks[2], j, b), _excess(entries, s, slacks[3], j, b))
                worst = maximum(worst, maximum(upper, lower))
        if largest(worst) >= 0:
            return False
    return True


@inlined
def _excess(entries: Any, row: Floats, slack: Floats, j: int, b: Any) -> Any:
    """Return minus the determinants on a row's own column, column j, and each column of a block.

    They are NaN unless both come before the row's own. So a later row has a number wherever an earlier one has.
    """
    partial = entries - row[j] * row[b]
    return partial * partial - slack[j] * slack[b]
