"""Least squares on the levels of some categoricals, without their dummies.

The categorical with the most levels is solved for exactly, by group means. What that leaves for the others, a Schur
complement, is solved by conjugate gradients. The residual is then projected again, until rounding alone is left.
"""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.core.errors import InputError
from subsetopt.data.limits import MAX_CELLS, MAX_LEVELS

_ROUNDING = 1e-15  # the error that may be left, as a share of a column's length; rank is judged at 1e-12
_MOST_ROUNDS = 8
_MOST_STEPS = 20_000
_STEP_TOLERANCE = 1e-10
_BLOCK_CELLS = 4_000_000
_REMEDY = "Absorb fewer columns, and give the others to categorical= and include=."


class Projection:
    """Takes the effects of some categoricals out of any columns. Each categorical is a code from 0 up for each row.

    Attributes:
        starts: Where each categorical's levels start among all the levels, and where the last ends.
        rank: That of all the dummies, which span the intercept.
        components: The number of sets of rows that share no level of the two largest categoricals.
    """

    def __init__(self, codes: Sequence[Ints], weights: Floats | None = None) -> None:
        n, counts = len(codes[0]), [int(each.max()) + 1 for each in codes]
        self.starts = np.append(0, np.cumsum(counts))
        self._weights = np.ones(n) if weights is None else weights
        levels = np.column_stack(codes) + self.starts[:-1]
        shape, rows = (n, self.starts[-1]), np.arange(0, levels.size + 1, len(codes))
        self._dummies = sparse.csr_array((np.ones(levels.size), levels.ravel(), rows), shape)
        self._summing = sparse.csr_array((self._weights.repeat(len(codes)), levels.ravel(), rows), shape).T

        order = np.argsort(np.negative(counts), kind="stable")
        is_free, self.components = _independent_levels([codes[k] for k in order])
        places = np.concatenate([np.arange(self.starts[k], self.starts[k + 1]) for k in order])[is_free]
        self._first, self._others = np.split(places, [max(counts)])
        self.rank = len(places)

        gram = (self._summing @ self._dummies).tocsr()
        self._masses = gram.diagonal()[self._first, None]
        self._cross, self._inner = gram[self._first][:, self._others], gram[self._others][:, self._others]
        self._means = sparse.diags_array(1 / self._masses[:, 0]) @ self._cross
        diagonal = self._inner.diagonal() - (self._cross * self._means).sum(axis=0)
        self._diagonal = np.maximum(diagonal, 1e-12 * self._inner.diagonal())[:, None]
        is_sparse = np.square(np.diff(self._cross.indptr), dtype=float).sum() <= 16 * self._cross.nnz
        self._complement = (self._inner - self._cross.T @ self._means).tocsr() if is_sparse else None

    def apply(self, X: Floats, threads: int = 1) -> tuple[Floats, Floats, Floats]:
        """Return what is left of the columns, each level's effect on them, and the weighted length of what went.

        The columns keep their means, so a fit keeps its intercept. Each categorical's effects average zero.
        """
        n, m = X.shape
        left, effects, removed = np.empty((n, m)), np.empty((self.starts[-1], m)), np.empty(m)

        def project(part: slice) -> None:
            left[:, part], effects[:, part], removed[part] = self._project(np.array(X[:, part], order="C"))

        width = max(8, _BLOCK_CELLS // n)
        with ThreadPoolExecutor(threads) as executor:
            list(executor.map(project, [slice(begin, begin + width) for begin in range(0, m, width)]))
        return left, effects, removed

    def _project(self, block: Floats) -> tuple[Floats, Floats, Floats]:
        scales = np.ldexp(1.0, np.frexp(np.abs(block).max(axis=0))[1].clip(-1000, 1000))  # or squares could overflow
        block /= scales
        lengths = last = self._lengths(block)
        means = self._weights @ block / self._weights.sum()
        block -= means
        effects, removed = np.zeros((self.starts[-1], block.shape[1])), np.zeros(block.shape[1])
        for _ in range(_MOST_ROUNDS):
            step = self._solve(self._summing @ block)
            effects += step
            block -= (fitted := self._dummies @ step)
            change = self._lengths(fitted)
            removed += change
            # Each round shrinks the error by about one factor, so the next change would be change * (change / last).
            if (change * np.minimum(change, last) <= _ROUNDING * lengths * last).all():
                return (block + means) * scales, self._centred(effects) * scales, removed * scales
            last = np.maximum(change, _ROUNDING * lengths)
        raise _unconverged()

    def _solve(self, sums: Floats) -> Floats:
        """Return the effects that have these sums by level. A redundant level's is zero."""
        effects, means = np.zeros_like(sums), sums[self._first] / self._masses
        effects[self._others] = others = self._conjugate_gradients(sums[self._others] - self._cross.T @ means)
        effects[self._first] = means - self._means @ others
        return effects

    def _conjugate_gradients(self, residual: Floats) -> Floats:
        """Solve the Schur complement for all the columns at once, which SciPy's version cannot."""
        solution, direction = np.zeros_like(residual), residual / self._diagonal
        size = _dots(residual, direction)
        goal = _STEP_TOLERANCE**2 * size
        for _ in range(_MOST_STEPS):
            if not (is_open := size > goal).any():
                return solution
            if self._complement is None:
                image = self._inner @ direction - self._cross.T @ (self._means @ direction)
            else:
                image = self._complement @ direction
            curvature = _dots(direction, image)
            if (curvature[is_open] <= 0).any():
                break
            stride = np.divide(size, curvature, out=np.zeros_like(size), where=is_open)
            solution += stride * direction
            residual -= stride * image
            scaled = residual / self._diagonal
            size, last = _dots(residual, scaled), size
            direction = scaled + np.divide(size, last, out=np.zeros_like(size), where=is_open) * direction
        raise _unconverged()

    def _lengths(self, block: Floats) -> Floats:
        return np.sqrt(np.einsum("i,ij,ij->j", self._weights, block, block))

    def _centred(self, effects: Floats) -> Floats:
        shares = self._summing.sum(axis=1) / self._weights.sum()
        for begin, end in itertools.pairwise(self.starts):
            effects[begin:end] -= shares[begin:end] @ effects[begin:end]
        return effects


def _independent_levels(codes: Sequence[Ints]) -> tuple[Flags, int]:
    """Mark levels whose dummies are a basis for all, and count the components. The largest categorical comes first.

    Two categoricals are a graph with a row for each edge, and each of its components makes one level redundant.
    """
    counts = [int(each.max()) + 1 for each in codes]
    is_free = np.ones(sum(counts[:2]), bool)
    if len(codes) == 1:
        return is_free, 1
    edges = sparse.coo_array((np.ones(len(codes[0])), (codes[0], counts[0] + codes[1])), (len(is_free),) * 2)
    components, labels = connected_components(edges, directed=False)
    commonest_first = counts[0] + np.argsort(-np.bincount(codes[1]), kind="stable")  # the best linked make good anchors
    is_free[commonest_first[np.unique(labels[commonest_first], return_index=True)[1]]] = False
    return (is_free if len(codes) == 2 else np.append(is_free, _further_levels(codes, counts))), components


def _further_levels(codes: Sequence[Ints], counts: Sequence[int]) -> Flags:
    """Mark the levels of the third and later categoricals that add rank, by what the first two leave of them."""
    n, total = len(codes[0]), sum(counts[2:])
    if total > (most := min(MAX_LEVELS, MAX_CELLS // n)):
        raise InputError(
            f"Beyond its two largest columns, absorb= can count the degrees of freedom of {most:,} levels exactly, "
            f"and these have {total:,}. Absorb fewer columns, or join two into one."
        )
    dummies = sparse.hstack([sparse.csc_array((np.ones(n), (np.arange(n), each))) for each in codes[2:]]).tocsc()
    dummies = dummies @ sparse.diags_array(dummies.sum(axis=0) ** -0.5)
    pair, width, parts = Projection(codes[:2]), max(8, _BLOCK_CELLS // n), []
    for begin in range(0, total, width):
        left = pair.apply(dummies[:, begin : begin + width].toarray())[0]
        parts.append(dummies.T @ (left - left.mean(axis=0)))
    gram, is_free = np.hstack(parts), np.zeros(total, bool)
    # One row that breaks a pattern leaves about 1 / n, and rounding about 1e-16 times the root of n.
    if gram.diagonal().max() > (tolerance := 1e-11):
        factor, pivots, rank, _ = lapack.dpstrf(gram, tol=tolerance)
        if factor[rank - 1, rank - 1] ** 2 < 100 * tolerance:
            raise InputError(f"The levels in absorb= are so nearly dependent that their rank is in doubt. {_REMEDY}")
        is_free[pivots[:rank] - 1] = True
    return is_free


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->j", a, b)


def _unconverged() -> InputError:
    return InputError(
        "The effects in absorb= cannot be removed to the precision that a proof needs, since their levels are too "
        f"weakly linked or the weights too unequal. {_REMEDY}"
    )
