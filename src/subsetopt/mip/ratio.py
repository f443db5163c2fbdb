"""A criterion in the one shape that the models minimise."""

from dataclasses import dataclass

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.criteria import Criterion, Linear, Logarithmic

_LEAST_DIVISOR = 1e-6  # a solver would take a smaller coefficient for zero


@dataclass(frozen=True, eq=False)
class Ratio:
    """u = (loss + charge * size) / divisors[size], which ranks subsets as the criterion does.

    For "mse", "mae", their adjusted forms and the loss itself, u is the criterion.

    Attributes:
        step: By how much the divisor falls with each column, or None if it does not fall evenly.
    """

    divisors: Floats
    charge: float = 0.0
    step: float | None = 0.0

    @classmethod
    def plain(cls, largest: int) -> "Ratio":
        """Return the loss itself, for the sizes up to `largest`."""
        return cls(np.ones(largest + 1))

    def value(self, loss: float, size: int) -> float:
        return (loss + self.charge * size) / float(self.divisors[size])

    def losses(self, u: float) -> Floats:
        """Return, for each size, the loss at which the ratio is u."""
        return u * self.divisors - self.charge * np.arange(len(self.divisors))


def ratio_of(criterion: Criterion, sizes: range) -> Ratio | None:
    """Return the ratio that stands for a criterion on these sizes, or None if each size needs its own model."""
    if len(sizes) == 1:
        return Ratio.plain(sizes[-1])
    if isinstance(criterion, Linear):
        slopes, offsets = criterion.slopes[: sizes.stop], criterion.offsets
        charge = float((offsets[1] - offsets[0]) / slopes[1])
        return Ratio(np.ones(sizes.stop), charge) if slopes[0] == slopes[1] else Ratio(1 / slopes, charge, step=1.0)
    if isinstance(criterion, Logarithmic) and np.isfinite(criterion.offsets[sizes]).all():
        divisors = np.exp((criterion.offsets[sizes].min() - criterion.offsets[: sizes.stop]) / criterion.slope)
        if divisors[sizes].min() >= _LEAST_DIVISOR:
            return Ratio(divisors, step=None)
    return None
