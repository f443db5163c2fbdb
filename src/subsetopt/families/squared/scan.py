"""Close the sizes just above the kept one by testing every way to add one, two or three columns.

Let Q be the free columns' Gram matrix, c their covariances with the target and r the kept loss. Adding the set S
leaves a loss above T exactly when Q - c c' / (r - T) is positive definite on S. Q's diagonal and r were lowered by the
rounding allowance, so a test that passes is a proof. One that fails proves nothing, and the tree goes on to branch.
"""

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.kernels.compiler.jit import step
from subsetopt.kernels.compiler.simd import (
    blocks,
    broadcast,
    count,
    largest,
    magnitude,
    maximum,
    positions,
    root,
    start,
    where,
)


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
        for i in range(start(b), n):
            entries = where(here == i, np.nan, gram[i][b] * scale * scales[i] - shift * shifts[i])
            out[i][b] = entries
            worst = maximum(worst, magnitude(entries))
    return largest(worst) < 1


@step
def no_triple_wins(matrix: Floats, n: int) -> bool:
    """Say whether every triple does, given the matrix from a `no_pair_wins` that passed."""
    slack = matrix[n]
    for i in range(n - 1, 1, -1):
        row, worst = matrix[i], broadcast(-1.0)
        for b in blocks(i):
            slack[b] = 1 - row[b] * row[b]
        for b in blocks(i):
            entries, slacks = row[b], slack[b]
            for j in range(start(b) + 1, i):
                partial = matrix[j][b] - row[j] * entries
                worst = maximum(worst, partial * partial - slack[j] * slacks)
        if largest(worst) >= 0:
            return False
    return True
