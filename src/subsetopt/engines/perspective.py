"""The perspective bound, which prices every dropped column at once.

Take d >= 0 with diag(1 / d) - H positive semidefinite. For any w, with a = w / d - H w, a subset that drops the set D
of free columns has

    loss >= r - w.a + sum over D of d_j (beta_j + a_j)^2.

Only d needs a certificate. Everything else here merely looks for a good w, so its errors cannot spoil a proof.
"""

import math

import numpy as np

from subsetopt.arrays import Floats
from subsetopt.engines.dense import combine_rows, fill
from subsetopt.engines.jit import inlined, step
from subsetopt.engines.simd import WIDTH, blocks, maximum, positions, root, spread, start, total, where
from subsetopt.engines.span import COEFFICIENTS, CURVATURES, DIRECTIONS, NORMS, RELAXED, VARIANCES, Span

SPARE_ROWS = 10


@step
def renew_curvatures(span: Span, slot: int, estimable: Floats, spare: Floats, factor: Floats, knobs: Floats) -> None:
    """Find a large d, and certify it. It stays valid in all the node's descendants.

    With C for H scaled to a unit diagonal, the least trace of a diagonal matrix above C is a max-cut relaxation. A few
    power steps on a unit vector v_j in four dimensions for each column come close to it, at diag(|(C v)_j|).
    """
    vectors, inverse, free = span.vectors[slot], span.inverse[slot], span.heads[slot].free
    scales, diagonal = spare[8], spare[9]
    for b in blocks(free):
        scales[b] = where(estimable[b] > 0, 1 / root(vectors[VARIANCES][b]), 0.0)
    rounds = int(knobs[0])
    for j in range(free):
        if estimable[j] and vectors[CURVATURES, j] == 0:
            rounds = 20
            for axis in range(4):
                vectors[DIRECTIONS + axis, j] = 0.5 - (j * (2 * axis + 3) * 0.6180339887) % 1
    for _ in range(rounds):
        _turn_directions(inverse, vectors[DIRECTIONS:], scales, spare, free, knobs[1])
    margin = knobs[2]
    for _ in range(40):
        for b in blocks(free):
            diagonal[b] *= margin
        if _dominates(diagonal, inverse, scales, factor, free):
            for b in blocks(free):
                vectors[CURVATURES][b] = where(estimable[b] > 0, scales[b] * scales[b] / diagonal[b], 0.0)
            return
        margin = knobs[3]


@inlined
def _turn_directions(inverse: Floats, directions: Floats, scales: Floats, spare: Floats, n: int, damping: float) -> None:
    """Turn each v_j towards (C v)_j, and leave 1 + |(C v)_j - v_j| in spare[9]."""
    first, second, third, fourth = spare[0], spare[1], spare[2], spare[3]
    for axis in range(4):
        for b in blocks(n):
            spare[axis][b] = directions[axis][b] * scales[b]
    for b in blocks(n):
        p = q = r = s = spread(0.0)
        for i in range(n):
            row = inverse[i][b]
            p, q, r, s = p + first[i] * row, q + second[i] * row, r + third[i] * row, s + fourth[i] * row
        vp, vq, vr, vs = directions[0][b], directions[1][b], directions[2][b], directions[3][b]
        p, q, r, s = p * scales[b] - vp, q * scales[b] - vq, r * scales[b] - vr, s * scales[b] - vs
        pull = root(p * p + q * q + r * r + s * s)
        spare[9][b] = 1 + pull
        inertia = damping * pull
        p, q, r, s = p + inertia * vp, q + inertia * vq, r + inertia * vr, s + inertia * vs
        shrink = where(scales[b] > 0, 1 / root(p * p + q * q + r * r + s * s + 1e-30), 0.0)
        directions[0][b], directions[1][b] = p * shrink, q * shrink
        directions[2][b], directions[3][b] = r * shrink, s * shrink


@step
def _dominates(diagonal: Floats, inverse: Floats, scales: Floats, factor: Floats, n: int) -> bool:
    """Say whether diag(diagonal) - C is positive definite, by symmetric elimination from the last row up."""
    for b in blocks(n):
        here, scale, inflated = positions(b), scales[b], diagonal[b] * (1 - 1e-9)
        for i in range(start(b), n):
            factor[i][b] = where(here == i, inflated, 0.0) - inverse[i][b] * scale * scales[i]
    for last in range(n - 1, -1, -1):
        row = factor[last]
        if not row[last] > 0:
            return False
        reciprocal = 1 / row[last]
        for b in blocks(last):
            scaled = row[b] * reciprocal
            for i in range(start(b), last):
                factor[i][b] -= row[i] * scaled
    return True


@step
def relax(span: Span, slot: int, spare: Floats, sweeps: int) -> None:
    """Improve x, the minimiser of the relaxed loss, by coordinate descent. Leave Q (x - beta) in spare[0]."""
    head, vectors, gram = span.heads[slot], span.vectors[slot], span.gram[slot]
    relaxed, free = vectors[RELAXED], head.free
    gradient, steps, slopes, offsets = spare[0], spare[1], spare[2], spare[3]
    for b in blocks(free):
        steps[b] = relaxed[b] - vectors[COEFFICIENTS][b]
    combine_rows(gram, steps, gradient, free, free)
    for b in blocks(free):
        norms, curvatures = vectors[NORMS][b], vectors[CURVATURES][b]
        excess = 1 / maximum(norms - curvatures, 1e-9 * norms)
        steps[b], slopes[b], offsets[b] = 1 / norms, norms * excess, root(head.price * curvatures) * excess
    for _ in range(sweeps):
        for j in range(free):
            free_value = relaxed[j] - gradient[j] * steps[j]
            shrunk = min(max(abs(free_value) * slopes[j] - offsets[j], 0.0), abs(free_value))
            change = math.copysign(shrunk, free_value) - relaxed[j]
            relaxed[j] += change
            for b in blocks(free):
                gradient[b] += change * gram[j][b]


@step
def price_columns(span: Span, slot: int, spare: Floats, costs: Floats) -> float:
    """With w = -spare[0], set each column's cost d_j (beta_j + a_j)^2. Return r - w.a, less its rounding error."""
    head, vectors = span.heads[slot], span.vectors[slot]
    w, product, free = spare[0], spare[1], head.free
    for b in blocks(free):
        w[b] = where(vectors[CURVATURES][b] > 0, 0 - w[b], 0.0)
    combine_rows(span.inverse[slot], w, product, free, free)
    paid, squares = spread(0.0), spread(0.0)
    for b in blocks(free):
        curvatures = vectors[CURVATURES][b]
        ratio = where(curvatures > 0, w[b] / curvatures, 0.0)
        shifted = vectors[COEFFICIENTS][b] + ratio - product[b]
        costs[b] = curvatures * shifted * shifted
        paid += w[b] * (ratio - product[b])
        squares += w[b] * ratio
    return head.loss - total(paid) - span.rounding * free * total(squares)


@step
def sort_costs(costs: Floats, ranks: Floats, ordered: Floats, n: int) -> None:
    """Sort by counting the smaller costs, which has no branches to mispredict. Equal costs share the first place."""
    fill(ordered, 0.0, n)
    for b in blocks(n):
        smaller = spread(0.0)
        for i in range(n):
            smaller += where(costs[b] > costs[i], 1.0, 0.0)
        ranks[b] = smaller
    for j in range(n):
        ordered[int(ranks[j])] = costs[j]
    for j in range(1, n):
        ordered[j] = max(ordered[j], ordered[j - 1])
