"""How predictions are scored. A loss is plain Python; its family holds the code that fits and bounds it."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.derivatives import Derivatives, densities

if TYPE_CHECKING:
    from subsetopt.core.outcome import Fit
    from subsetopt.core.problem import Problem


@dataclass(frozen=True)
class Loss:
    """Its fields are its saved form. Each but the name is an option, or is read from the target.

    Attributes:
        total_name: What people call the sum over the rows.
        mean_name: The same for the mean.
        weight_power: Weighting a row is the same as scaling it by this power of its weight.
        has_intercept: Whether a shift of every predictor changes the loss.
    """

    name: str
    weight_power: ClassVar[float] = 0.5
    has_intercept: ClassVar[bool] = True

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

    @property
    def width(self) -> int:
        """How many coefficients a column has."""
        return 1

    def mean(self, predictor: Floats) -> Floats:
        """Return what is predicted, given the linear predictor."""
        return predictor

    def error_scale(self, mean: Floats) -> Floats | float:
        """Return the unit in which the errors of rows with these predictions are alike."""
        return 1.0

    def by_row(self, y: Floats, predictor: Floats | float) -> Floats:
        """Return the loss of each row, given its linear predictor."""
        raise NotImplementedError

    def total(self, y: Floats, predictor: Floats | float = 0.0, weights: Floats | None = None) -> float:
        losses = self.by_row(y, predictor)
        return float(losses.sum() if weights is None else (losses * weights).sum())

    def at(self, problem: "Problem", predictor: Floats | float) -> float:
        """Return the loss on a problem's rows, given their linear predictor without the offset."""
        return self.total(problem.y, problem.with_offset(predictor), problem.weights)

    def held_out(self, rows: "Problem", predictor: Floats, training: "Problem", fit: "Fit") -> float:
        """Return the loss on rows that took no part in a fit."""
        return self.at(rows, predictor)

    def derivatives(self, problem: "Problem", predictor: Floats) -> Derivatives:
        """Return those by the coefficients of the problem's columns, given the linear predictor without the offset."""
        raise NotImplementedError

    def strata(self, problem: "Problem") -> Floats | None:
        """Return the outcome of each row, if folds and samples should keep the share of each."""
        return None

    def among(self, y: Floats) -> "Loss":
        """Return the loss for a part of the rows, which may lack some classes."""
        return self

    def recoded(self, y: Floats, other: "Loss") -> Floats:
        """Return the target as the loss of such a part codes it, or NaN where it cannot."""
        return y

    def coefficient_names(self, columns: list[Hashable]) -> list[Hashable]:
        return columns

    def observations(self, problem: "Problem") -> float:
        """Return the n of the information criteria."""
        return problem.n

    def likelihood(self, n: float, log_precision: float) -> tuple[float, float]:
        """Return a and b such that minus twice the greatest log-likelihood of a fit is a ln(loss) + b."""
        raise NotImplementedError

    def parameters(self, coefficients: Floats) -> Floats:
        """Return how many parameters the information criteria count."""
        return self.width * coefficients


class SquaredLoss(Loss):
    """The likelihood is that of normal errors, whose variance counts as a parameter."""

    total_name = "sum of squared errors"
    mean_name = "mean squared error"

    def by_row(self, y: Floats, predictor: Floats | float) -> Floats:
        return (y - predictor) ** 2

    def derivatives(self, problem: "Problem", predictor: Floats) -> Derivatives:
        return Derivatives.of_rows(problem.X, problem.row_weights * (problem.y - predictor), problem.row_weights)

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

    def derivatives(self, problem: "Problem", predictor: Floats) -> Derivatives:
        residuals, weights = problem.y - predictor, problem.row_weights
        curvatures = densities(residuals, weights if problem.frequency else np.ones(len(weights)), self.quantile)
        slopes = self.quantile - (residuals < 0)
        return Derivatives.of_rows(problem.X, weights * slopes, weights * curvatures)._replace(is_smooth=False)

    def likelihood(self, n: float, log_precision: float) -> tuple[float, float]:
        below, above = self.slopes
        return 2 * n, 2 * n * (1 - math.log(n * -below * above / (above - below))) - 2 * log_precision


class AbsoluteLoss(CheckLoss):
    total_name = "sum of absolute errors"
    mean_name = "mean absolute error"
    slopes = -1.0, 1.0


SQUARED = SquaredLoss("squared")
