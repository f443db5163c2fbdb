"""What is kept of the training rows so that an answer can be judged without them."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.outcome import Fit
from subsetopt.core.rules import Subset

_NO_PART = 1e-7  # a weight in a linear relation below this is rounding


class Baseline(NamedTuple):
    """What turns the loss and the size of any subset into its statistics.

    Attributes:
        n: The number of observations.
        weight: Their total weight.
        observations: The n of the information criteria.
        empty_loss: The loss of the model with no terms.
        fixed: The number of coefficients in that model.
        slope, constant: Minus twice the log-likelihood is slope ln(loss) + constant, or with no slope loss + constant.
        variance: The noise variance of Mallows's Cp, or NaN.
    """

    n: float
    weight: float
    observations: float
    empty_loss: float
    fixed: float
    slope: float
    constant: float
    variance: float


class Factor(NamedTuple):
    """Vectors that have the lengths and angles of some standardised columns, and last the target, but are not rows.

    Attributes:
        columns: The problem's column for each vector but the last, in order.
        starts: As in `Problem`.
    """

    vectors: Floats
    columns: Ints
    starts: Ints

    def importance(self, fit: Fit) -> Floats | None:
        """Return by what share the sum of squared errors rises without each term, if the factor holds them all."""
        spans = [np.arange(self.starts[term], self.starts[term + 1]) for term in fit.subset]
        if not np.isin(columns := np.concatenate(spans), self.columns).all():
            return None
        chosen, target = self.vectors[self.columns.searchsorted(columns)], self.vectors[-1]
        left, singular, right = np.linalg.svd(chosen, full_matrices=len(chosen) > chosen.shape[1])
        basis, inverse, relations = right[: fit.size], left[:, : fit.size] / singular[: fit.size], left[:, fit.size :]
        fitted = basis @ target
        rises = np.zeros(len(spans))
        for place, end in enumerate(np.cumsum([len(span) for span in spans])):
            own = slice(end - len(spans[place]), end)
            # The combinations of a term's rows of the inverse that no relation ties span what it alone adds.
            mixing, ties, _ = np.linalg.svd(relations[own])
            added = np.linalg.qr(inverse[own].T @ mixing[:, (ties > _NO_PART).sum() :])[0]
            rises[place] = np.sum((fitted @ added) ** 2)
        if fit.loss == 0:
            return np.where(rises > 1e-20, math.inf, 0.0)
        return rises / np.sum((target - fitted @ basis) ** 2)


@dataclass(eq=False)
class Measures:
    """
    Attributes:
        factor: Under plain least squares, that from which any answer's importance follows.
        refitted: Otherwise, the importance of each term of the subsets that were measured while the rows were at hand.
        scores: The statistics of those subsets that needed the rows.
        sampled_rows: How many rows the refits used, if not all.
    """

    baseline: Baseline
    factor: Factor | None = None
    refitted: dict[Subset, Floats] = field(default_factory=dict)
    scores: dict[Subset, dict[str, float]] = field(default_factory=dict)
    sampled_rows: int | None = None

    def importance(self, fit: Fit) -> Floats | None:
        """Return the share by which the loss rises without each term, or None if that was not measured."""
        if not fit.subset:
            return np.zeros(0)
        return self.factor.importance(fit) if self.factor else self.refitted.get(fit.subset)
