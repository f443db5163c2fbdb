"""Products with a problem's unit columns, which leave the data as it is: sparse, or dense in any layout."""

import math
from dataclasses import replace
from typing import Any, cast

import numpy as np

from subsetopt.core.arrays import Floats, Ints, is_sparse
from subsetopt.core.problem import CACHED_CELLS, Problem
from subsetopt.families.linear.fitter import check_scale
from subsetopt.families.linear.penalty import FeatureBases, stands_alone
from subsetopt.families.squared.reduced import ReducedProblem
from subsetopt.kernels.linalg.dense import EPSILON
from subsetopt.kernels.linalg.geometry import Geometry, Scaling, geometry_of, reduced

_CHUNK_CELLS = 1 << 19  # that are made dense at once
_MOST_OFFSET = 1000.0  # a column's sum of squares over its centred one; beyond this, products lose too many digits


def dense_geometry(problem: Problem, seconds: float = math.inf, reduce: bool = True) -> Geometry:
    """Standardise all the columns. Tall sparse data is made dense only a chunk of rows at a time."""
    X, y = cast(Any, problem.X), problem.y
    if isinstance(problem, ReducedProblem):
        return problem.geometry
    if not is_sparse(X):
        return geometry_of(problem, reduce, seconds)
    step = 1 + _CHUNK_CELLS // (1 + problem.n_columns)
    if not reduce or len(y) <= max(step, problem.n_columns + 2) or not problem.n_columns:
        return geometry_of(replace(problem, X=X.toarray()), reduce, seconds)
    least, greatest = np.append(X.min(axis=0).toarray(), y.min()), np.append(X.max(axis=0).toarray(), y.max())
    scaling = Scaling.of(least, greatest, np.append(X[:1].toarray(), y[0]), problem.intercept)
    by_row, roots = X.tocsr(), np.sqrt(problem.row_weights)
    parts, unit = (slice(begin, begin + step) for begin in range(0, len(y), step)), float(roots.max())
    return reduced(scaling, ((by_row[rows].toarray(), y[rows], roots[rows] / unit) for rows in parts), unit)


class UnitColumns:
    """Column j is `(matrix[:, j] - centres[j]) * scales[j]`, and inner products are weighted.

    Attributes:
        scales: Zero for a column that adds nothing to the size.
        target: Centred, and of unit length.
        covariances: The inner product of each column with the target.
        error: How far rounding may move an inner product of two unit vectors.
        unit, zero: As for a `Fitter`.
        cells: How many numbers a product with all the columns reads.
    """

    def __init__(self, problem: Problem) -> None:
        empty, m = dense_geometry(problem.restricted(()), reduce=False), problem.n_columns
        # Of a geometry, this has only what leads back to the data's units.
        units = replace(empty, centres=np.full(m + 1, empty.centres[-1]), lengths=np.full(m + 1, empty.lengths[-1]))
        self._bases, target = FeatureBases(units, {}), empty.columns[-1]
        check_scale(float(empty.lengths[-1]))
        self.unit = float(empty.lengths[-1]) ** 2
        self.zero = self.unit * float(empty.tolerances[-1]) ** 2
        self._whole_gram: Floats | None = None
        self._weights = None if problem.weights is None else problem.weights / problem.weights.max()
        self.matrix: Any = problem.X
        self.target = target[: len(problem.y)] / (1.0 if self._weights is None else np.sqrt(self._weights))
        if not stands_alone(problem).all() or problem.absorbed_lengths is not None or not self._standardise(problem):
            self._copy(problem)
        self.cells, self._limits = self.matrix.size, problem.limits

    def signs(self, columns: Ints | slice) -> Floats:
        """Return two rows: 1 where a coefficient may be positive, and -1 where it may be negative."""
        if self._limits is None:
            return np.array([[1.0], [-1.0]])
        return np.sign([self._limits.high[columns], self._limits.low[columns]])

    def allowed_part(self, products: Floats, columns: Ints | slice = slice(None)) -> Floats:
        """Return the absolute values, with zero where a coefficient may not have that sign."""
        return np.abs(products) if self._limits is None else (self.signs(columns) * products).max(axis=0)

    def products(self, vectors: Floats, columns: Ints | slice = slice(None)) -> Floats:
        """Return the inner products of centred vectors, one in each row, with these columns."""
        weighted = vectors if self._weights is None else vectors * self._weights
        products = weighted @ (self.matrix if isinstance(columns, slice) else self.matrix[:, columns])
        products *= self.scales[columns]
        return products

    def combination(self, columns: Ints, coef: Floats) -> Floats:
        coef = coef * self.scales[columns]
        return self.matrix[:, columns] @ coef - self.centres[columns] @ coef

    def in_data_units(self, columns: Ints, coef: Floats) -> tuple[Floats, float]:
        """Return the coefficients of whole features' own columns, and the intercept."""
        centres, lengths = self._bases.geometry.centres, self._bases.geometry.lengths
        coef = coef * (lengths[-1] / lengths[columns])
        return self._bases.unmixed(columns, coef), float(centres[-1] - coef @ centres[columns])

    def length(self, vector: Floats) -> float:
        return math.sqrt(vector @ (vector if self._weights is None else vector * self._weights))

    def vectors(self, columns: Ints) -> Floats:
        """Return these columns, one in each row."""
        block = self.matrix[:, columns]
        block = block.toarray() if is_sparse(block) else block
        block -= self.centres[columns]
        block *= self.scales[columns]
        return block.T

    def fit(self, columns: Ints, ridge: float) -> tuple[Floats, Floats]:
        """Return the coefficients and the residual. A ridge keeps the normal equations well enough conditioned."""
        vectors = self.vectors(columns)
        weighted = vectors if self._weights is None else vectors * self._weights
        coef: Any = np.linalg.solve(weighted @ vectors.T + ridge * np.eye(len(columns)), weighted @ self.target)
        return coef, self.target - coef @ vectors

    def gram(self, rows: Ints, columns: Ints) -> Floats:
        if self._whole_gram is None and 2 * len(rows) > len(self.scales):
            self._whole_gram = self._gram(self.matrix, self.matrix, slice(None), slice(None))
        if self._whole_gram is not None:
            return self._whole_gram[rows].take(columns, axis=1)
        left = self.matrix[:, rows]
        return self._gram(left, left if rows is columns else self.matrix[:, columns], rows, columns)

    def _gram(self, left: Any, right: Any, rows: Ints | slice, columns: Ints | slice) -> Floats:
        gram = (left.T if self._weights is None else left.T * self._weights) @ right
        gram = gram.toarray() if is_sparse(gram) else gram
        total = len(self.target) if self._weights is None else self._weights.sum()
        gram -= np.outer(total * self.centres[rows], self.centres[columns])
        gram *= self.scales[rows, None]
        gram *= self.scales[columns]
        return gram

    def _standardise(self, problem: Problem) -> bool:
        """Find the centres and scales in one pass, and say whether they are accurate enough."""
        weights = np.ones(len(self.target)) if self._weights is None else self._weights
        with np.errstate(all="ignore"):
            sums, along, squares = _moments(self.matrix, np.stack([weights, weights * self.target]), self._weights)
            self.centres = sums * (problem.intercept / weights.sum())
            centred = squares - sums * self.centres
            is_sound = (centred * _MOST_OFFSET > squares) & (squares > 1e-200) & (squares < 1e200)
            self.scales = np.where(is_sound, centred, np.inf) ** -0.5
            self.covariances = np.where(is_sound, along * self.scales, 0.0)
            offset = np.max(squares / centred, where=is_sound, initial=1.0)
        self.centres[~is_sound], self.error = 0.0, 4 * (len(weights) + 16) * EPSILON * float(offset)
        doubtful, units = np.flatnonzero(~is_sound), self._bases.geometry
        units.centres[:-1] = self.centres
        units.lengths[:-1] = np.sqrt(np.where(is_sound, centred, 1.0)) * math.sqrt(problem.row_weights.max())
        if is_sparse(self.matrix):
            doubtful = doubtful[np.diff(self.matrix.indptr)[doubtful] > 0]
        repairs = []
        for part in np.array_split(doubtful, 1 + len(doubtful) * len(weights) // _CHUNK_CELLS) if len(doubtful) else ():
            few = replace(problem, X=self.matrix[:, part], starts=np.arange(len(part) + 1))
            geometry = dense_geometry(few, reduce=False)
            exact = geometry.columns[:-1, : len(weights)] / np.sqrt(weights)
            units.centres[part], units.lengths[part] = geometry.centres[:-1], geometry.lengths[:-1]
            if not is_sparse(self.matrix) and (exact.any() or squares[part].max() >= 1e200):
                return False
            repairs += [type(self.matrix)(exact.T)] if is_sparse(self.matrix) else []
        if repairs:
            self._repair(doubtful, repairs)
        return True

    def _repair(self, columns: Ints, parts: list[Any]) -> None:
        """Store these columns of a sparse matrix as unit vectors. One with a large offset was nearly full anyway."""
        from scipy import sparse

        m = len(self.scales)
        stacked = sparse.hstack([self.matrix, *parts], format="csc")
        order = np.arange(m)
        order[columns] = m + np.arange(len(columns))
        self.matrix = stacked[:, order]
        self.scales[columns] = np.diff(self.matrix.indptr)[columns] > 0
        self.covariances[columns] = self.products(self.target, columns)

    def _copy(self, problem: Problem) -> None:
        """Keep the unit vectors themselves, for data whose features have several columns or large offsets."""
        self._bases = FeatureBases.of(problem, dense_geometry(problem, reduce=False))
        vectors = self._bases.geometry.columns
        self.matrix, self.target, self._weights = vectors[:-1].T, vectors[-1], None
        self.centres, self.scales = np.zeros(problem.n_columns), np.where(vectors[:-1].any(axis=1), 1.0, 0.0)
        self.covariances, self.error = self.products(self.target), 4 * (len(self.target) + 16) * EPSILON


def _moments(matrix: Any, vectors: Floats, weights: Floats | None) -> Floats:
    """Return the products of two vectors with each column, and each column's weighted sum of squares."""
    if is_sparse(matrix):
        return np.vstack([vectors @ matrix, vectors[0] @ matrix.power(2)])
    n, m = matrix.shape
    moments, by_column = np.empty((3, m)), matrix.strides[0] == matrix.itemsize
    step = 1 + CACHED_CELLS // n if by_column else m
    for begin in range(0, m, step):
        block, out = matrix[:, begin : begin + step], moments[:, begin : begin + step]
        out[0], out[1] = vectors[0] @ block, vectors[1] @ block
        if weights is not None:
            out[2] = np.einsum("ij,ij,i->j", block, block, weights)
        else:
            out[2] = np.vecdot(block.T, block.T) if by_column else np.einsum("ij,ij->j", block, block)
    return moments
