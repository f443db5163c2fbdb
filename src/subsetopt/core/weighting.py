"""The weight of a subset in an average over subsets."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.criteria import Criterion, Linear, Logarithmic

MODEL_PRIORS = ("beta_binomial", "uniform")


@dataclass(frozen=True)
class Weighting:
    """ln weight = by_size[size] + by_count[count] - power ln(shift + loss) - slope loss

    The count is that of the chosen terms that are not forced. A size past the end of `by_size` has no weight.

    Attributes:
        shrinkage: The factor from a subset's fitted slopes to their expected values.
    """

    by_size: Floats
    by_count: Floats
    power: float = 0.0
    shift: float = 1.0
    slope: float = 0.0
    shrinkage: float = 1.0

    @classmethod
    def of_zellner(cls, g: float, freedom: float, empty_loss: float, largest: int, by_count: Floats) -> Self:
        """(1 + g)^(-size / 2) (1 + g loss / empty_loss)^(-freedom / 2)"""
        power, shift = freedom / 2, empty_loss / g
        by_size = power * math.log(shift) - np.arange(largest + 1) / 2 * math.log1p(g)
        return cls(by_size, by_count, power, shift, shrinkage=g / (1 + g))

    @classmethod
    def of_criterion(cls, criterion: Criterion, zero: float, by_count: Floats) -> Self:
        """exp(-value / 2) of an information criterion. A perfect fit counts as one with the loss `zero`."""
        if isinstance(criterion, Logarithmic):
            return cls(-criterion.offsets / 2, by_count, criterion.slope / 2, zero)
        assert isinstance(criterion, Linear)
        return cls(-criterion.offsets / 2, by_count, slope=float(criterion.slopes[0]) / 2)

    @property
    def largest(self) -> int:
        return len(self.by_size) - 1

    def of_loss(self, loss: Any) -> Any:
        return -self.power * np.log(self.shift + loss) - self.slope * loss

    def log_weight(self, loss: float, size: int, count: int) -> float:
        if size > self.largest:
            return -math.inf
        return float(self.by_size[size] + self.by_count[count] + self.of_loss(loss))

    def rescaled(self, unit: float) -> Self:
        """Return the same weights, for losses that are given as multiples of `unit`."""
        by_size = self.by_size - self.power * math.log(unit)
        return replace(self, by_size=by_size, shift=self.shift / unit, slope=self.slope * unit)


def log_prior(name: str, free: int) -> Floats:
    """Return the logarithm of a subset's prior weight, by how many of the free terms it holds."""
    if name == "uniform":
        return np.zeros(free + 1)
    counts = np.arange(1.0, free + 1)
    return np.append(0.0, np.log(counts / (free + 1 - counts)).cumsum())
