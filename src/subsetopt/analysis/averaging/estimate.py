"""What a sum or a sampler finds, by position."""

from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.core.rules import Subset

PROVEN_ERROR = 0.00099
"""The share of the weight that an exact average may leave unvisited. The rest of 0.001 covers rounding."""


class Sample(NamedTuple):
    """Subsets that stand for all: a row of `members` marks the terms of each, and the weights add up to one."""

    members: csr_array
    weights: Floats

    @classmethod
    def by_priority(cls, members: csr_array, log_weights: Floats, priorities: Floats, most: int) -> Self:
        """Keep the subsets of highest log priority, which is the log weight less that of a uniform number.

        Each then counts for the greater of its weight and the next priority, so that weighted sums are unbiased.
        """
        order = np.argsort(-priorities, kind="stable")[: np.count_nonzero(priorities > -np.inf)]
        kept = np.maximum(log_weights[order[:most]], priorities[order[most]] if len(order) > most else -np.inf)
        weights = np.exp(kept - kept.max())
        matters = weights > 1e-12
        return cls(members[order[:most][matters]], weights[matters] / weights[matters].sum())

    def thinned(self, most: int, rng: np.random.Generator) -> Self:
        if len(self.weights) <= most:
            return self
        log_weights = np.log(self.weights)
        return self.by_priority(self.members, log_weights, log_weights + rng.exponential(size=len(log_weights)), most)

    def evenly(self, count: int) -> Ints:
        """Return this many rows, each about as often as its weight asks."""
        return self.weights.cumsum().searchsorted((np.arange(count) + 0.5) / count)

    def subsets(self) -> list[Subset]:
        return [tuple(terms.tolist()) for terms in np.split(self.members.indices, self.members.indptr[1:-1])]


class Estimate(NamedTuple):
    """
    Attributes:
        inclusion: The probability of each term.
        error: If exact, how far any probability may be off. If sampled, the largest standard error.
        best: The heaviest subset that was seen.
        ceiling: No subset that was not seen has a greater log weight.
        discord: For each term, the range of the chains' own estimates.
    """

    status: Literal["exact", "sampled"]
    inclusion: Floats
    error: float
    sample: Sample
    best: Subset
    ceiling: float = np.inf
    discord: Floats | None = None


class Sum(NamedTuple):
    """One pass over the tree. Its estimate is true only if `is_proven`."""

    estimate: Estimate
    log_total: float

    @property
    def is_proven(self) -> bool:
        return self.estimate.error <= PROVEN_ERROR


def unvisited_share(log_unvisited: float, log_total: float) -> float:
    """Return U / (Z + U). A term with weight A of the visited Z has a probability within that of A / Z."""
    return float(np.exp(log_unvisited - np.logaddexp(log_unvisited, log_total)))


def subset_of(marks: Flags) -> Subset:
    return tuple(np.flatnonzero(marks).tolist())
