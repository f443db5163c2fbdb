"""How strongly two terms, or a term and the target, are associated. Each measure treats the target as a last term."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.loss import SQUARED
from subsetopt.core.problem import Problem
from subsetopt.families.mrmr.information import Variables, joint_entropies
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.linalg.geometry import geometry_of

_MAX_BINS = 16
_MAX_CELLS = 1 << 22  # in one product of columns


@dataclass(frozen=True, eq=False)
class Correlation:
    """The root mean square of two terms' canonical correlations.

    That is the absolute correlation of two columns, the correlation ratio of a column and a categorical, and Cramér's
    V of two categoricals.

    Attributes:
        bases: For each term, orthonormal rows that span its centred columns, and zeros for the rest of its width.
    """

    bases: Floats
    starts: Ints
    ranks: Ints

    @classmethod
    def of(cls, problem: Problem) -> Self:
        geometry = geometry_of(replace(problem, intercept=True, loss=SQUARED))
        bases, starts = geometry.columns, np.append(problem.starts, problem.n_columns + 1)
        for term in np.flatnonzero(np.diff(starts) > 1):
            own = slice(starts[term], starts[term + 1])
            _, lengths, axes = np.linalg.svd(bases[own], full_matrices=False)
            axes = axes[lengths > geometry.tolerances[own][bases[own].any(axis=1)].max(initial=0.0)]
            bases[own] = np.pad(axes, ((0, len(bases[own]) - len(axes)), (0, 0)))
        return cls(bases, starts, np.add.reduceat(bases.any(axis=1), starts[:-1], dtype=np.int64))

    def between(self, rows: Ints, columns: Ints) -> Floats:
        if len(self.bases) == len(self.ranks):
            if 4 * len(columns) > len(self.bases):  # cheaper than copying that many columns
                return np.abs((self.bases[rows] @ self.bases.T)[:, columns])
            return np.abs(self.bases[rows] @ self.bases[columns].T)
        (left, left_starts), (right, right_starts) = self._stack(rows), self._stack(columns)
        parts = np.array_split(left, 1 + len(left) * len(right) // _MAX_CELLS)
        squares = np.vstack([np.add.reduceat((part @ right.T) ** 2, right_starts, axis=1) for part in parts])
        ranks = np.minimum.outer(self.ranks[rows], self.ranks[columns]).clip(min=1)
        return np.sqrt(np.add.reduceat(squares, left_starts) / ranks)

    def directions(self) -> Floats:
        """Return a vector for each term, such that the magnitude of a product is never above the correlation."""
        if len(self.bases) == len(self.ranks):
            return self.bases
        return self.bases[self.starts[:-1]] * (self.ranks == 1)[:, None]

    def _stack(self, terms: Ints) -> tuple[Floats, Ints]:
        widths = self.starts[terms + 1] - self.starts[terms]
        starts = widths.cumsum() - widths
        return self.bases[np.repeat(self.starts[terms] - starts, widths) + np.arange(widths.sum())], starts


@dataclass(frozen=True, eq=False)
class Information:
    """Mutual information in nats, between columns that are cut into bins of equal weight."""

    variables: Variables
    entropies: Floats

    @classmethod
    def of(cls, problem: Problem) -> Self:
        shares, bins = _shares(problem), int(np.clip(round(problem.n ** (1 / 3)), 2, _MAX_BINS))
        binned = [_binned(column, shares, bins) for column in problem.X.T]
        binned.append(_binned(problem.y, shares, max(bins, problem.loss.width + 1)))  # each class is a bin
        terms = np.split(np.array(binned), problem.starts[1:])
        codes = np.array([t[0] if len(t) == 1 else np.unique(t, axis=1, return_inverse=True)[1].ravel() for t in terms])
        return cls(Variables(codes, codes.max(axis=1) + 1, shares), np.array([_entropy(row, shares) for row in codes]))

    def between(self, rows: Ints, columns: Ints) -> Floats:
        codes, levels, shares = self.variables
        joint, cells = np.empty((len(rows), len(columns))), np.zeros(8 * len(shares) + _MAX_BINS**2)
        for term, out in zip(rows.tolist(), joint, strict=True):
            joint_entropies(self.variables, term, np.array(columns), cells, out)
        for i, j in np.argwhere(np.isnan(joint)):  # between terms of many levels, most cells are empty
            pairs = codes[rows[i]] * levels[columns[j]] + codes[columns[j]]
            joint[i, j] = _entropy(np.unique(pairs, return_inverse=True)[1], shares)
        return np.maximum(self.entropies[rows, None] + self.entropies[columns] - joint, 0.0)


@dataclass(frozen=True, eq=False)
class Given:
    """A matrix of the user's, by term."""

    matrix: Floats

    def between(self, rows: Ints, columns: Ints) -> Floats:
        return self.matrix[np.ix_(rows, columns)]


def measure_of(problem: Problem, name: str) -> Correlation | Information:
    if name == "mutual_information":
        return Information.of(problem)
    if problem.loss.width > 1:  # classes have no order, so they stand after the terms as a categorical would
        X = np.hstack([problem.X, problem.y[:, None] == np.arange(1, problem.loss.width + 1)])
        found = measure_of(replace(problem, X=X, starts=np.append(problem.starts, X.shape[1]), loss=SQUARED), name)
        assert isinstance(found, Correlation)
        return Correlation(found.bases[:-1], found.starts[:-1], found.ranks[:-1])
    if name == "spearman":
        shares = _shares(problem)
        X = np.array([_ranks(column, shares)[0] for column in problem.X.T]).T
        problem = replace(problem, X=X, y=_ranks(problem.y, shares)[0])
    return Correlation.of(problem)


def directions_of(measure: object, n_terms: int) -> Floats:
    """Return the vectors from which a kernel can bound a measure by itself. Only a correlation has useful ones."""
    return measure.directions() if isinstance(measure, Correlation) else padded_zeros(n_terms, 1)


def _entropy(codes: Ints, shares: Floats) -> float:
    masses = np.bincount(codes, shares)
    return -float(masses[masses > 0] @ np.log(masses[masses > 0]))


def _shares(problem: Problem) -> Floats:
    return problem.row_weights / problem.row_weights.sum()


def _ranks(column: Floats, shares: Floats) -> tuple[Floats, Ints]:
    """Return each value's weighted mid-rank, between 0 and 1, and its place among the distinct values."""
    places = np.unique(column, return_inverse=True)[1]
    masses = np.bincount(places, shares)
    return (masses.cumsum() - masses / 2)[places], places


def _binned(column: Floats, shares: Floats, bins: int) -> Ints:
    ranks, places = _ranks(column, shares)
    # The nudge keeps rounding from deciding the bin of a rank that lies on an edge.
    return places if places.max() < bins else (ranks * bins + 1e-9).astype(np.int64).clip(max=bins - 1)
