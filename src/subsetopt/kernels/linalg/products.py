"""Products with some of the columns of a tall matrix, which holds one column in each row.

Several columns go through a loop together, so that each load serves several sums. The last group may be short, so
`chosen` holds `SPARE` more valid entries past `count`, and results have room for as many more.
"""

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import step
from subsetopt.kernels.compiler.simd import blocks, broadcast, total
from subsetopt.kernels.linalg.dense import fill

SPARE = 3
CHUNK = 1024
"""Rows are taken this many at a time, which keeps what is used again in the cache."""


@step
def combine_columns(columns: Floats, chosen: Ints, count: int, n: int, weights: Floats, out: Floats) -> None:
    """out[c] = the sum over a of weights[a * len(out) + c] * columns[chosen[a]]"""
    width = len(out)
    for begin in range(0, n, CHUNK):
        rows = min(CHUNK, n - begin)
        for c in range(width):
            sums = out[c][begin:]
            fill(sums, 0.0, rows)
            for a in range(0, count, 4):
                x0, x1 = columns[chosen[a]][begin:], columns[chosen[a + 1]][begin:]
                x2, x3 = columns[chosen[a + 2]][begin:], columns[chosen[a + 3]][begin:]
                w0 = weights[a * width + c]
                w1 = weights[(a + 1) * width + c] if a + 1 < count else 0.0
                w2 = weights[(a + 2) * width + c] if a + 2 < count else 0.0
                w3 = weights[(a + 3) * width + c] if a + 3 < count else 0.0
                for b in blocks(rows):
                    sums[b] = sums[b] + w0 * x0[b] + w1 * x1[b] + w2 * x2[b] + w3 * x3[b]


@step
def correlate(columns: Floats, chosen: Ints, count: int, n: int, vectors: Floats, out: Floats) -> None:
    """out[a * len(vectors) + c] = columns[chosen[a]] . vectors[c]"""
    width = len(vectors)
    fill(out, 0.0, (count + SPARE) * width)
    for begin in range(0, n, CHUNK):
        for a in range(0, count, 4):
            x0, x1 = columns[chosen[a]][begin:], columns[chosen[a + 1]][begin:]
            x2, x3 = columns[chosen[a + 2]][begin:], columns[chosen[a + 3]][begin:]
            for c in range(width):
                vector = vectors[c][begin:]
                s0 = s1 = s2 = s3 = broadcast(0.0)
                for b in blocks(min(CHUNK, n - begin)):
                    v = vector[b]
                    s0, s1, s2, s3 = s0 + v * x0[b], s1 + v * x1[b], s2 + v * x2[b], s3 + v * x3[b]
                out[a * width + c] += total(s0)
                out[(a + 1) * width + c] += total(s1)
                out[(a + 2) * width + c] += total(s2)
                out[(a + 3) * width + c] += total(s3)
    for at in range(count * width, (count + SPARE) * width):
        out[at] = 0.0


@step
def add_gram(columns: Floats, chosen: Ints, count: int, n: int, weights: Floats, out: Floats, scaled: Floats) -> None:
    """Add X' diag(weights) X to the lower triangle of `out`. `scaled` is room for two rows of a chunk."""
    u, v = scaled[0], scaled[1]
    for begin in range(0, n, CHUNK):
        rows, w = min(CHUNK, n - begin), weights[begin:]
        for i in range(0, count, 2):
            x0, x1 = columns[chosen[i]][begin:], columns[chosen[i + 1]][begin:]
            for b in blocks(rows):
                u[b], v[b] = w[b] * x0[b], w[b] * x1[b]
            for j in range(0, min(i + 2, count), 3):
                x0, x1 = columns[chosen[j]][begin:], columns[chosen[j + 1]][begin:]
                x2 = columns[chosen[j + 2]][begin:]
                u0 = u1 = u2 = v0 = v1 = v2 = broadcast(0.0)
                for b in blocks(rows):
                    u0, v0 = u0 + u[b] * x0[b], v0 + v[b] * x0[b]
                    u1, v1 = u1 + u[b] * x1[b], v1 + v[b] * x1[b]
                    u2, v2 = u2 + u[b] * x2[b], v2 + v[b] * x2[b]
                out[i, j] += total(u0)
                out[i, j + 1] += total(u1)
                out[i, j + 2] += total(u2)
                out[i + 1, j] += total(v0)
                out[i + 1, j + 1] += total(v1)
                out[i + 1, j + 2] += total(v2)
