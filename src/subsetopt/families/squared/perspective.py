"""The perspective bound, which prices every dropped column at once.

Take d >= 0 with diag(1 / d) - H positive semidefinite. For any w, with a = w / d - H w, a subset that drops the set D
of free columns has

    loss >= r - w.a + sum over D of d_j (beta_j + a_j)^2.

`free` counts the columns up to the spare twins, which come last and have no part in any of this.

Only d needs a certificate. Everything else here merely looks for a good w, so its errors cannot spoil a proof.
"""

import math

from subsetopt.core.arrays import Floats
from subsetopt.families.squared.marks import Marks, total_by_term
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import (
    blocks,
    broadcast,
    lines,
    magnitude,
    maximum,
    minimum,
    positions,
    root,
    span,
    start,
    total,
    where,
)
from subsetopt.kernels.linalg.dense import combine_rows, fill, subtract
from subsetopt.kernels.ols.state import (
    COEFFICIENTS,
    CURVATURES,
    DIRECTIONS,
    EASE,
    NORMS,
    RELAXED,
    VARIANCES,
    OlsState,
)

SPARE_ROWS = 10

_MAX_SWEEPS = 30  # and fewer on few columns, where branching is cheap
_SETTLED = 0.001  # a sweep that gains less than this share of a column's price is the last
_DAMPING = 0.9  # of the curvature that a coordinate step assumes, so that it overshoots a little


@step
def renew_curvatures(ols: OlsState, slot: int, priced: Floats, spare: Floats, factor: Floats, free: int) -> None:
    """Find a large d, and certify it. It stays valid in all the node's descendants.

    Let C be H with its diagonal scaled to 1 - ease. The least trace of a diagonal matrix above C is a max-cut
    relaxation. A few power steps on a unit vector v_j in four dimensions for each column come close to it.
    """
    vectors, inverse = ols.vectors[slot], ols.inverse[slot]
    scales, diagonal = spare[4], spare[5]
    for b in blocks(free):
        scales[b] = where(priced[b] > 0, root((1 - vectors[EASE][b]) / vectors[VARIANCES][b]), 0.0)
    turns = 5
    for j in range(free):
        if priced[j] and vectors[CURVATURES, j] == 0:  # a column with no direction yet gets an arbitrary one
            turns = 20
            for axis in range(4):
                vectors[DIRECTIONS + axis, j] = 0.5 - (j * (2 * axis + 3) * 0.6180339887) % 1
    for _ in range(turns):
        _turn_directions(inverse, vectors, spare, free)
    for attempt in range(12):
        for b in blocks(free):
            diagonal[b] *= 1.05 + 0.04 * attempt
        if _dominates(diagonal, inverse, scales, factor, free):
            for b in blocks(free):
                vectors[CURVATURES][b] = scales[b] * scales[b] / diagonal[b]
            return


@inlined
def _turn_directions(inverse: Floats, vectors: Floats, spare: Floats, n: int) -> None:
    """Turn each v_j towards t_j, the sum of C_jk v_k over the other columns. Leave C_jj + |t_j| in spare[5]."""
    scales, directions, pulls = spare[4], vectors[DIRECTIONS:], spare[6:]
    for b in blocks(n):
        for axis in range(4):
            spare[axis][b] = directions[axis][b] * scales[b]
    _multiply_four(spare, inverse, pulls, n)
    for b in blocks(n):
        p, q, r, s = pulls[0][b], pulls[1][b], pulls[2][b], pulls[3][b]
        own, scale = 1 - vectors[EASE][b], scales[b]
        vp, vq, vr, vs = directions[0][b], directions[1][b], directions[2][b], directions[3][b]
        p, q, r, s = p * scale - own * vp, q * scale - own * vq, r * scale - own * vr, s * scale - own * vs
        pull = root(p * p + q * q + r * r + s * s)
        spare[5][b] = own + pull
        inertia = 0.1 * pull  # all turn at once, and without it they could swing back and forth
        p, q, r, s = p + inertia * vp, q + inertia * vq, r + inertia * vr, s + inertia * vs
        shrink = where(scale > 0, 1 / root(p * p + q * q + r * r + s * s + 1e-30), 0.0)
        directions[0][b], directions[1][b] = p * shrink, q * shrink
        directions[2][b], directions[3][b] = r * shrink, s * shrink


@inlined
def _multiply_four(rows: Floats, matrix: Floats, out: Floats, n: int) -> None:
    for b, c in lines(n):
        pb = qb = rb = sb = pc = qc = rc = sc = broadcast(0.0)
        for i in range(n):
            p, q, r, s, first, second = rows[0, i], rows[1, i], rows[2, i], rows[3, i], matrix[i][b], matrix[i][c]
            pb, qb, rb, sb = pb + p * first, qb + q * first, rb + r * first, sb + s * first
            pc, qc, rc, sc = pc + p * second, qc + q * second, rc + r * second, sc + s * second
        out[0][b], out[1][b], out[2][b], out[3][b] = pb, qb, rb, sb
        out[0][c], out[1][c], out[2][c], out[3][c] = pc, qc, rc, sc


@step
def _dominates(diagonal: Floats, inverse: Floats, scales: Floats, factor: Floats, n: int) -> bool:
    """Say whether diag(diagonal) - C is positive definite, by symmetric elimination from the last row up."""
    for b in blocks(n):
        here, scale, inflated = positions(b), scales[b], diagonal[b] * (1 - 1e-9)
        for i in span(start(b), n):
            factor[i][b] = where(here == i, inflated, 0.0) - inverse[i][b] * scale * scales[i]
    for top in range(n, 0, -4):  # four rows are eliminated from each other, and then together from the rest
        rest = max(top - 4, 0)
        for last in range(top - 1, rest - 1, -1):
            row = factor[last]
            if not row[last] > 0:
                return False
            for i in span(rest, last):
                subtract(factor[i], row[i] * (1 / row[last]), row, last)
        for b in blocks(rest):
            p, q, r, s = factor[rest + 3], factor[rest + 2], factor[rest + 1], factor[rest]
            pb, qb = p[b] * (1 / p[rest + 3]), q[b] * (1 / q[rest + 2])
            rb, sb = r[b] * (1 / r[rest + 1]), s[b] * (1 / s[rest])
            for i in span(start(b), rest):
                factor[i][b] = factor[i][b] - p[i] * pb - q[i] * qb - r[i] * rb - s[i] * sb
    return True


@step
def relax(ols: OlsState, slot: int, marks: Marks, spare: Floats, free: int) -> int:
    """Improve x, the minimiser of the relaxed loss. Leave -w, near Q (x - beta), in spare[0]. Count the sweeps.

    This is coordinate descent. With s = sqrt(price d_j), a step to u is cut to zero if |u| Q_jj <= s, is left whole
    if |u| d_j >= s, and is shrunk along the line between those two otherwise.
    """
    head, vectors, gram = ols.heads[slot], ols.vectors[slot], ols.gram[slot]
    relaxed = vectors[RELAXED]
    gradient, steps, slopes, offsets = spare[0], spare[1], spare[2], spare[3]
    for b in blocks(free):
        steps[b] = relaxed[b] - vectors[COEFFICIENTS][b]
    combine_rows(gram, steps, gradient, free, free)
    for b in blocks(free):
        curvatures = vectors[CURVATURES][b]
        excess = _DAMPING * maximum(vectors[NORMS][b] - curvatures, 1e-9 * vectors[NORMS][b])
        is_column, reciprocal = marks.distinct[b] > 0, 1 / excess
        steps[b] = where(is_column, 1 / (curvatures + excess), 0.0)
        slopes[b] = where(is_column, 1 + curvatures * reciprocal, 0.0)
        offsets[b] = where(is_column, root(head.price * curvatures) * reciprocal, 0.0)
    if ols.widest > 1:
        for b in blocks(free):
            spare[4][b] = vectors[CURVATURES][b] * relaxed[b] * relaxed[b] / (head.price * marks.widths[b])
        total_by_term(ols, slot, marks.estimable, spare[4])
        for b in blocks(free):
            spare[4][b] = minimum(1.0, root(spare[4][b]))
    sweeps, gained = 0, math.inf
    while sweeps < min(_MAX_SWEEPS, max(12, free // 2)) and gained > _SETTLED * head.price:
        if ols.widest > 1:
            _shrink_whole_terms(ols, slot, marks, spare, free)
        gained, sweeps = _sweep(gram, relaxed, spare, vectors[NORMS], free), sweeps + 1
    _settle_gradient(ols, slot, marks, spare, free)
    for b in blocks(free):  # only a column whose gradient presses against s gains from a larger d
        limits = head.price * vectors[CURVATURES][b]
        pressure = where(limits > 0, minimum(1.0, gradient[b] * gradient[b] / limits), 1.0)
        vectors[EASE][b] = 0.5 * vectors[EASE][b] + 0.47 * (1 - pressure)
    return sweeps


@step
def _sweep(gram: Floats, relaxed: Floats, spare: Floats, norms: Floats, n: int) -> float:
    """Step along each coordinate in turn, and return about twice the gain. The gradient is updated after every four."""
    gradient, changes, gained = spare[0], spare[7], broadcast(0.0)
    ahead = gradient[0]  # the next group's first entry, which so need not wait for the update
    for group in range((n + 3) >> 2):
        j = 4 * group  # past n, every step is zero and any row will do
        p, q, r, s = gram[j], gram[min(j + 1, n - 1)], gram[min(j + 2, n - 1)], gram[min(j + 3, n - 1)]
        dp = _step(spare, j, relaxed[j], ahead)
        dq = _step(spare, j + 1, relaxed[j + 1], gradient[j + 1] + dp * p[j + 1])
        dr = _step(spare, j + 2, relaxed[j + 2], gradient[j + 2] + dp * p[j + 2] + dq * q[j + 2])
        ds = _step(spare, j + 3, relaxed[j + 3], gradient[j + 3] + dp * p[j + 3] + dq * q[j + 3] + dr * r[j + 3])
        changes[j], changes[j + 1], changes[j + 2], changes[j + 3] = dp, dq, dr, ds
        k = min(j + 4, n - 1)
        ahead = gradient[k] + dp * p[k] + dq * q[k] + dr * r[k] + ds * s[k]
        for b in blocks(n if abs(dp) + abs(dq) + abs(dr) + abs(ds) else 0):  # most of a sparse x stays at zero
            gradient[b] = gradient[b] + dp * p[b] + dq * q[b] + dr * r[b] + ds * s[b]
    for b in blocks(n):
        change = where(positions(b) < n, changes[b], 0.0)
        relaxed[b] += change
        gained += change * change * norms[b]
    return total(gained)


@inlined
def _step(spare: Floats, j: int, x: float, gradient: float) -> float:
    """Return the change in x_j. Each step waits for the last, so this is arranged to do little after the gradient."""
    length, slope, offset = spare[1, j], spare[2, j], spare[3, j]
    whole, rate, centre = gradient * -length, length * slope, x * slope - x
    if_positive, if_negative = centre - offset - gradient * rate, centre + offset - gradient * rate
    return max(min(if_positive, whole), min(max(if_negative, whole), -x))


@inlined
def _settle_gradient(ols: OlsState, slot: int, marks: Marks, spare: Floats, free: int) -> None:
    """Replace each entry of the gradient by what one more step on its own column would make it.

    The bound divides the square of an entry's error by d, so on collinear columns it is far tighter without those.
    """
    gradient, steps, slopes, offsets = spare[0], spare[1], spare[2], spare[3]
    if ols.widest > 1:
        _shrink_whole_terms(ols, slot, marks, spare, free)
    for b in blocks(free):
        unshrunk = ols.vectors[slot, RELAXED][b] - gradient[b] * steps[b]
        cut = magnitude(unshrunk) - maximum(0.0, magnitude(unshrunk) * slopes[b] - offsets[b])
        gradient[b] = where((cut > 0) & (steps[b] > 0), where(unshrunk < 0, cut, 0 - cut) / steps[b], 0.0)


@step
def _shrink_whole_terms(ols: OlsState, slot: int, marks: Marks, spare: Floats, free: int) -> None:
    """Make the steps of a term of k columns shrink as one, by the share z of it that the relaxation takes.

    Each u then shrinks to z u Q / (d + z (Q - d)). The best z has sum of d (u Q / (d + z (Q - d)))^2 = k price, and
    the inverse root of that sum is nearly linear in z. So one step of Newton's method for each sweep keeps up.
    """
    head, vectors = ols.heads[slot], ols.vectors[slot]
    gradient, steps, slopes, offsets = spare[0], spare[1], spare[2], spare[3]
    shares, sums, falls = spare[4], spare[5], spare[6]
    for b in blocks(free):
        curvatures, norms = vectors[CURVATURES][b], 1 / steps[b]
        blend = curvatures + shares[b] * (norms - curvatures)
        pull = (vectors[RELAXED][b] * norms - gradient[b]) / blend
        sums[b] = where(curvatures > 0, curvatures * pull * pull, 0.0)
        falls[b] = where(curvatures > 0, sums[b] * (norms - curvatures) / blend, 0.0)
    total_by_term(ols, slot, marks.estimable, sums)
    total_by_term(ols, slot, marks.estimable, falls)
    for b in blocks(free):
        change = (root(sums[b] / (head.price * marks.widths[b])) - 1) * sums[b] / falls[b]
        shares[b] = share = minimum(1.0, maximum(0.0, shares[b] + change))
        curvatures = vectors[CURVATURES][b]
        is_shared = (marks.widths[b] > 1) & (curvatures > 0)
        slopes[b] = where(is_shared, share / (share + (1 - share) * curvatures * steps[b]), slopes[b])
        offsets[b] = where(is_shared, 0.0, offsets[b])


@step
def price_columns(ols: OlsState, slot: int, spare: Floats, costs: Floats, free: int) -> float:
    """With w = -spare[0], set each column's cost d_j (beta_j + a_j)^2. Return r - w.a, less its rounding error."""
    head, vectors = ols.heads[slot], ols.vectors[slot]
    w, product = spare[0], spare[1]
    for b in blocks(free):
        w[b] = where(vectors[CURVATURES][b] > 0, 0 - w[b], 0.0)
    combine_rows(ols.inverse[slot], w, product, free, free)
    paid, squares = broadcast(0.0), broadcast(0.0)
    for b in blocks(free):
        curvatures = vectors[CURVATURES][b]
        ratio = where(curvatures > 0, w[b] / curvatures, 0.0)
        shifted = vectors[COEFFICIENTS][b] + ratio - product[b]
        costs[b] = curvatures * shifted * shifted
        paid += w[b] * (ratio - product[b])
        squares += w[b] * ratio
    return head.loss - total(paid) - ols.rounding * free * total(squares)


@step
def sort_costs(costs: Floats, ranks: Floats, ordered: Floats, n: int) -> None:
    """Sort by counting the smaller costs, which has no branches to mispredict. Equal costs share the first place."""
    fill(ordered, 0.0, n)
    for b, c in lines(n):
        first = second = broadcast(0.0)
        for i in range(n):
            first += where(costs[b] > costs[i], 1.0, 0.0)
            second += where(costs[c] > costs[i], 1.0, 0.0)
        ranks[b], ranks[c] = first, second
    for j in range(n):
        ordered[int(ranks[j])] = costs[j]
    greatest = ordered[0]
    for j in range(n):
        ordered[j] = greatest = max(ordered[j], greatest)
