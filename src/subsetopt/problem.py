"""A selection problem as numbers alone: no names, no gaps and no excluded columns."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from subsetopt.arrays import Floats, Ints
from subsetopt.rules import Rules, Subset


@dataclass(frozen=True)
class Loss:
    """How residuals are scored: "squared", "absolute", or "quantile" at `quantile`."""

    name: str = "squared"
    quantile: float = 0.5

    @property
    def is_squared(self) -> bool:
        return self.name == "squared"

    @property
    def slopes(self) -> tuple[float, float]:
        """The slopes of a piecewise linear loss below and above zero."""
        return (-1.0, 1.0) if self.name == "absolute" else (self.quantile - 1, self.quantile)

    def total(self, residuals: Floats, weights: Floats | None = None) -> float:
        """Return the weighted sum of the losses of these residuals."""
        below, above = self.slopes
        losses = residuals**2 if self.is_squared else np.maximum(below * residuals, above * residuals)
        return float(losses.sum() if weights is None else (losses * weights).sum())


@dataclass(frozen=True, eq=False)
class Problem:
    """Finite data whose columns are grouped into terms.

    Attributes:
        X: Rows by columns, in any memory layout. It is never written to.
        y: The target.
        starts: Term t owns the columns from `starts[t]` up to `starts[t + 1]`, at least one. It enters whole.
        weights: Positive row weights, or None.
        frequency: Whether the weights count repeated rows rather than measure precision.
    """

    X: Floats
    y: Floats
    starts: Ints
    weights: Floats | None = None
    frequency: bool = False
    intercept: bool = True
    loss: Loss = Loss()
    rules: Rules = field(default_factory=Rules)

    def __post_init__(self) -> None:
        object.__setattr__(self, "starts", np.array(self.starts, np.int64))  # the one layout that kernels expect

    @property
    def n_terms(self) -> int:
        return len(self.starts) - 1

    @property
    def n_columns(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def n(self) -> float:
        """The number of observations that the criteria count."""
        return float(self.weights.sum()) if self.frequency and self.weights is not None else len(self.y)

    @cached_property
    def log_precision(self) -> float:
        """The sum of the logarithms of the precision weights."""
        return 0.0 if self.frequency or self.weights is None else float(np.log(self.weights).sum())

    @cached_property
    def loss_about_mean(self) -> float:
        """The loss about the weighted mean, or about zero without an intercept."""
        centre = np.average(self.y, weights=self.weights) if self.intercept else 0.0
        return self.loss.total(self.y - centre, self.weights)

    @cached_property
    def term_of_column(self) -> Ints:
        return np.repeat(np.arange(self.n_terms), np.diff(self.starts))

    def columns_of(self, subset: Subset) -> Ints:
        """Return the columns of these terms, in order."""
        if self.n_terms == self.n_columns:
            return np.array(subset, np.int64)
        chosen = np.zeros(self.n_terms, bool)
        chosen[list(subset)] = True
        return np.flatnonzero(chosen[self.term_of_column])
