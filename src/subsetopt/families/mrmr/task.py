"""The mRMR problem as numbers alone."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.rules import Rules, Subset


class Redundancy(Protocol):
    """A symmetric measure, never negative, of what two terms share. It need not be stored as a matrix."""

    def between(self, rows: Ints, columns: Ints) -> Floats:
        """Return a new array with the measure for each pair of terms. Its value for a term and itself is ignored."""


@dataclass(frozen=True, eq=False)
class ScoreTask:
    """Choose `size` terms that `rules` allow, so as to maximise

        (sum of their relevance) / size - weight * (sum of redundancy over their ordered pairs) / size^2.

    Attributes:
        relevance: By term.
    """

    relevance: Floats
    redundancy: Redundancy
    weight: float
    size: int
    rules: Rules

    @property
    def scale(self) -> float:
        """Rounding in a score is relative to this plus the score's shortfall. It may be zero."""
        return abs(float(self.relevance.max()))

    @property
    def pair_weight(self) -> float:
        """What a unit of redundancy between two chosen terms takes off the score."""
        return 2 * self.weight / self.size**2

    def redundancy_block(self, rows: Ints, columns: Ints) -> Floats:
        """Return the redundancy of each pair of terms, and zero where a term meets itself."""
        block = self.redundancy.between(rows, columns)
        block[rows[:, None] == columns] = 0.0
        return block

    def redundancy_matrix(self) -> Floats:
        """Return the redundancy of all terms, with a zero diagonal."""
        terms = np.arange(len(self.relevance))
        return self.redundancy_block(terms, terms)

    def score(self, subset: Subset) -> float:
        """Return the score of a subset of `size` terms."""
        terms = np.array(subset, np.int64)
        shared = self.redundancy_block(terms, terms).sum()
        return float(self.relevance[terms].sum() / self.size - self.weight * shared / self.size**2)

    def shortfall(self, score: float) -> float:
        """Return how far a score lies below the greatest relevance, which none exceeds."""
        return float(self.relevance.max()) - score
