"""A least-squares fit that takes columns in and out by rank-one updates, and knows what any other column would add.

It guides heuristics only. Its numbers drift, and no claim rests on them.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, padded_zeros, where
from subsetopt.kernels.linalg.dense import (
    combine_rows,
    copy,
    dot,
    fill,
    remove_cross,
    remove_entry,
    subtract,
    subtract_outer,
)

SPANNED = 1e-10
"""A column with less squared length than this left is taken as spanned."""

_CACHED_ENTRIES = 1 << 22
_HEAD = np.dtype([("size", np.int64), ("loss", np.float64), ("work", np.int64)])


class Sweep(NamedTuple):
    head: Any
    columns: Floats  # of unit length, the target last
    chosen: Ints
    inverse: Floats  # of the chosen columns' Gram matrix
    coefficients: Floats  # of the target on the chosen columns
    loadings: Floats  # of every column on the chosen ones: a row for each of those
    norms: Floats  # of every column's residual, squared
    covariances: Floats  # of every column's residual with the target's
    totals: Floats  # the last two before any column is chosen
    gram_rows: Floats  # a cache: row j of the Gram matrix may be at j % len(gram_rows)
    cached: Ints
    spare: Floats
    small: Floats

    @classmethod
    def allocate(cls, columns: Floats, capacity: int) -> Self:
        m = len(columns) - 1
        slots = max(1, min(m, _CACHED_ENTRIES // max(m, 1)))
        wide, narrow = padded_zeros(capacity + slots + 5, m), padded_zeros(capacity + 3, capacity + 1)
        wide[0, :m], wide[1, :m] = columns[:m].any(axis=1), np.einsum("ij,j->i", columns[:m], columns[m])
        return cls(
            head=np.zeros(1, _HEAD),
            columns=columns,
            chosen=np.empty(capacity, np.int64),
            inverse=narrow[2:],
            coefficients=narrow[0],
            loadings=wide[5 : 5 + capacity],
            norms=wide[2],
            covariances=wide[3],
            totals=wide[:2],
            gram_rows=wide[5 + capacity :],
            cached=np.full(slots, -1),
            spare=wide[4],
            small=narrow[1],
        )


@inlined
def clear(sweep: Sweep) -> None:
    head, m = sweep.head[0], len(sweep.columns) - 1
    head.size, head.loss = 0, 1.0
    copy(sweep.totals[0], sweep.norms, m)
    copy(sweep.totals[1], sweep.covariances, m)
    fill(sweep.coefficients, 0.0, len(sweep.coefficients))


@inlined
def retarget(sweep: Sweep, covariances: Floats, loss: float) -> None:
    """Switch to another target, given its covariance with every column and its loss on the chosen ones."""
    size, m = sweep.head[0].size, len(sweep.columns) - 1
    for i in range(size):
        sweep.small[i] = covariances[sweep.chosen[i]]
    combine_rows(sweep.inverse, sweep.small, sweep.coefficients, size, size)
    combine_rows(sweep.loadings, sweep.small, sweep.spare, size, m)
    for b in blocks(m):
        sweep.covariances[b] = covariances[b] - sweep.spare[b]
    sweep.head[0].loss = loss


@inlined
def _cache_gram_row(sweep: Sweep, j: int) -> int:
    slot, columns = j % len(sweep.cached), sweep.columns
    row = sweep.gram_rows[slot]
    if sweep.cached[slot] != j:
        sweep.cached[slot] = j
        for other in range(len(columns) - 1):
            row[other] = dot(columns[j], columns[other], columns.shape[1])
    return slot


@step
def _gram_entry(sweep: Sweep, i: int, j: int) -> float:
    slot = i % len(sweep.cached)
    if sweep.cached[slot] == i:
        return sweep.gram_rows[slot, j]
    return dot(sweep.columns[i], sweep.columns[j], sweep.columns.shape[1])


@step
def add_column(sweep: Sweep, j: int) -> None:
    """Take column j in, unless the chosen ones span it or there is no room."""
    head, m, norm = sweep.head[0], len(sweep.columns) - 1, sweep.norms[j]
    size = head.size
    if not norm > SPANNED or size == len(sweep.chosen):
        return
    gram, row = sweep.gram_rows[_cache_gram_row(sweep, j)], sweep.loadings[size]
    small, coefficient = sweep.small, sweep.covariances[j] / norm
    for i in range(size):
        small[i] = gram[sweep.chosen[i]]
    combine_rows(sweep.loadings, small, row, size, m)
    for b in blocks(m):
        left = gram[b] - row[b]
        row[b] = left * (1 / norm)
        sweep.norms[b] -= left * row[b]
        sweep.covariances[b] -= left * coefficient
    fill(small, 0.0, size + 1)
    fill(sweep.inverse[size], 0.0, size + 1)
    for i in range(size):
        small[i], sweep.inverse[i, size] = sweep.loadings[i, j], 0.0
        subtract(sweep.loadings[i], small[i], row, m)
    small[size], sweep.coefficients[size] = -1.0, 0.0  # after `clear`, drops may have left something there
    subtract(sweep.coefficients, coefficient, small, size + 1)
    subtract_outer(sweep.inverse, sweep.inverse, small, small, -1 / norm, size + 1)
    sweep.chosen[size], sweep.norms[j] = j, 0.0
    head.size, head.loss = size + 1, head.loss - coefficient**2 * norm
    head.work += 100 + m * (size + 4 + sweep.columns.shape[1] * (len(sweep.cached) < m)) // 12


@step
def drop_column(sweep: Sweep, i: int) -> None:
    """Take the i-th chosen column out."""
    head, m, row, small = sweep.head[0], len(sweep.columns) - 1, sweep.spare, sweep.small
    size, scale, coefficient = head.size, 1 / sweep.inverse[i, i], sweep.coefficients[i]
    copy(sweep.inverse[i], small, size)
    for b in blocks(m):
        row[b] = sweep.loadings[i][b]
        sweep.norms[b] = where(sweep.norms[b] > 0, sweep.norms[b], 0.0) + row[b] * row[b] * scale
        sweep.covariances[b] += row[b] * (coefficient * scale)
    for other in range(size):
        subtract(sweep.loadings[other], small[other] * scale, row, m)
    subtract(sweep.coefficients, coefficient * scale, small, size)
    subtract_outer(sweep.inverse, sweep.inverse, small, small, scale, size)
    remove_cross(sweep.inverse, i, size)
    remove_entry(sweep.coefficients, i, size)
    copy(sweep.loadings[size - 1], sweep.loadings[i], m)
    sweep.chosen[i] = sweep.chosen[size - 1]
    head.size, head.loss = size - 1, head.loss + coefficient**2 * scale
    head.work += 100 + m * (size + 4) // 16


@step
def quadratic_form(block: Floats, n: int) -> tuple[float, int]:
    """Return v' M^-1 v and the rank of M, given M's lower triangle with v as one more row. It is overwritten."""
    form, rank = 0.0, 0
    for j in range(n):
        if block[j, j] > SPANNED:
            form, rank = form + block[n, j] ** 2 / block[j, j], rank + 1
            for i in range(j + 1, n + 1):
                factor = block[i, j] / block[j, j]
                for other in range(j + 1, min(i + 1, n)):
                    block[i, other] -= factor * block[other, j]
    return form, rank


@inlined
def gain_of_adding(sweep: Sweep, columns: Ints, n: int, block: Floats) -> tuple[float, int]:
    """Return what the first n `columns` would together take off the loss, and add to the size."""
    size = sweep.head[0].size
    for a in range(n):
        for b in range(a):
            block[a, b] = _gram_entry(sweep, columns[a], columns[b])
        for i in range(size if a else 0):
            shared = _gram_entry(sweep, sweep.chosen[i], columns[a])
            for b in range(a):
                block[a, b] -= shared * sweep.loadings[i, columns[b]]
        block[a, a], block[n, a] = sweep.norms[columns[a]], sweep.covariances[columns[a]]
    sweep.head[0].work += 20 + n * (n + 8) * (size + n) // 4
    return quadratic_form(block, n)


@inlined
def cost_of_dropping(sweep: Sweep, places: Ints, n: int, block: Floats) -> float:
    """Return what the loss would gain without the chosen columns at the first n `places`."""
    for a in range(n):
        for b in range(a + 1):
            block[a, b] = sweep.inverse[places[a], places[b]]
        block[n, a] = sweep.coefficients[places[a]]
    return quadratic_form(block, n)[0]
