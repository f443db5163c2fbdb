"""How predictions are scored. A loss is plain Python; its family holds the code that fits and bounds it."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from subsetopt.core.arrays import Floats


@dataclass(frozen=True)
class Loss:
    """Its fields are its saved form, and each but the name is also an option.

    Attributes:
        total_name: What people call the sum over the rows.
        mean_name: The same for the mean.
        weight_power: Weighting a row is the same as scaling it by this power of its weight.
    """

    name: str
    weight_power: ClassVar[float] = 0.5

    @property
    def total_name(self) -> str:
        raise NotImplementedError

    @property
    def mean_name(self) -> str:
        raise NotImplementedError

    @property
    def inflation(self) -> float:
        """How much a useless column gains in likelihood, as a multiple of what it gains under least squares."""
        return 1.0

    def by_row(self, y: Floats, predictor: Floats | float) -> Floats:
        """Return the loss of each row, given its linear predictor."""
        raise NotImplementedError

    def total(self, y: Floats, predictor: Floats | float = 0.0, weights: Floats | None = None) -> float:
        losses = self.by_row(y, predictor)
        return float(losses.sum() if weights is None else (losses * weights).sum())

    def likelihood(self, n: float, log_precision: float) -> tuple[float, float]:
        """Return a and b such that minus twice the greatest log-likelihood of a fit is a ln(loss) + b."""
        raise NotImplementedError

    def parameters(self, coefficients: Floats) -> Floats:
        """Return how many parameters the information criteria count."""
        return coefficients


class SquaredLoss(Loss):
    """The likelihood is that of normal errors, whose variance counts as a parameter."""

    total_name = "sum of squared errors"
    mean_name = "mean squared error"

    def by_row(self, y: Floats, predictor: Floats | float) -> Floats:
        return (y - predictor) ** 2

    def likelihood(self, n: float, log_precision: float) -> tuple[float, float]:
        return n, n * (math.log(2 * math.pi / n) + 1) - log_precision

    def parameters(self, coefficients: Floats) -> Floats:
        return coefficients + 1


@dataclass(frozen=True)
class CheckLoss(Loss):
    """Piecewise linear in the residual. The likelihood is that of asymmetric Laplace errors."""

    quantile: float = 0.5
    weight_power = 1.0
    mean_name = "mean check loss"

    @property
    def total_name(self) -> str:
        return f"check loss at quantile {self.quantile:g}"

    @property
    def slopes(self) -> tuple[float, float]:
        """Those below and above zero."""
        return self.quantile - 1, self.quantile

    @property
    def inflation(self) -> float:
        normal = NormalDist()
        return self.quantile * (1 - self.quantile) / normal.pdf(normal.inv_cdf(self.quantile)) ** 2

    def by_row(self, y: Floats, predictor: Floats | float) -> Floats:
        (below, above), residuals = self.slopes, y - predictor
        return np.maximum(below * residuals, above * residuals)

    def likelihood(self, n: float, log_precision: float) -> tuple[float, float]:
        below, above = self.slopes
        return 2 * n, 2 * n * (1 - math.log(n * -below * above / (above - below))) - 2 * log_precision


class AbsoluteLoss(CheckLoss):
    total_name = "sum of absolute errors"
    mean_name = "mean absolute error"
    slopes = -1.0, 1.0


SQUARED = SquaredLoss("squared")
