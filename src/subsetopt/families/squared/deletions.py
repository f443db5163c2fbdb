"""The least-squares loss after each deletion, from one factorisation."""

import numpy as np

from subsetopt.core.arrays import Floats, Ints

_LEAST_PIVOT = 1e-5  # of unit columns; nearer to dependence, the inverse is not trusted


def floors_after_deleting(vectors: Floats, chosen: Ints, widths: Ints) -> Floats:
    """Return just under the loss without each term, or zeros. The target is the last vector.

    Deleting the columns t costs b_t' inverse(H_tt) b_t, with H the inverse of the Gram matrix.
    """
    from scipy.linalg import lapack

    count = len(chosen)
    factor = _triangle(vectors[np.append(chosen, -1)])
    if not 0 < count < len(factor):
        return np.zeros(len(widths))
    inverse, singular = lapack.dtrtri(factor[:count, :count])
    if singular or not np.abs(inverse).max() < 1 / _LEAST_PIVOT:
        return np.zeros(len(widths))
    coef, starts = inverse @ factor[:count, count], widths.cumsum() - widths
    costs = coef[starts] ** 2 / (inverse[starts] ** 2).sum(axis=1)
    for term in np.flatnonzero(widths > 1):
        own = slice(starts[term], starts[term] + widths[term])
        costs[term] = np.square(np.linalg.solve(_triangle(inverse[own]).T, coef[own])).sum()
    return (factor[count, count] ** 2 + costs) * (1 - 1e-8)


def _triangle(vectors: Floats) -> Floats:
    return np.asarray(np.linalg.qr(vectors.T, mode="r"))
