"""Cheap stand-ins for a quantile regression on many rows, both built around the fit on all columns."""

import math
from dataclasses import dataclass

import numpy as np

from subsetopt.arrays import Floats
from subsetopt.engines.geometry import Geometry
from subsetopt.engines.simd import padded_zeros

_REACH = 3.0  # a row stays whole if its residual is within this many typical shifts of zero


@dataclass(frozen=True)
class Anchor:
    """The fit on all columns, in the kernels' units.

    Attributes:
        leverages: Of each row, relative to the mean.
        flatness: Moving the fitted values by a vector v adds about |v|^2 / flatness to the loss.
    """

    coefficients: Floats
    residuals: Floats
    leverages: Floats
    loss: float
    flatness: float

    @classmethod
    def of(cls, coefficients: Floats, residuals: Floats, basis: Floats, loss: float, width: float) -> "Anchor":
        """`basis` is orthonormal, a vector in each row, and `width` is the difference of the loss's slopes."""
        leverages = np.einsum("ij,ij->j", basis, basis) + 1 / len(residuals)
        near = float(np.quantile(np.abs(residuals), 0.2)) or 0.25 * float(np.abs(residuals).mean())
        density = 0.1 / max(near, 1e-100)
        return cls(coefficients, residuals.copy(), leverages / leverages.mean(), loss, 2 / (width * density))

    def merge_rows(self, rows: Geometry, worst_loss: float) -> tuple[Floats, int] | None:
        """Sum the rows far above the fit, and those far below. Return `ones` and the columns, and their length.

        The loss of a sum never exceeds the sum of the losses, so every bound on these rows holds for the data. It is
        exact for fits that move no merged row across zero, as those up to `worst_loss` hardly do. Return None if too
        few rows would merge.
        """
        n = len(self.residuals)
        excess = max(worst_loss - self.loss, 0.0) + 5 * self.flatness  # at least what a few idle columns are worth
        reach = _REACH * np.sqrt(excess * self.flatness / n * self.leverages)
        above, below = self.residuals > reach, self.residuals < -reach
        whole = np.flatnonzero(~(above | below))
        if len(whole) > 0.7 * n:
            return None
        merged = padded_zeros(len(rows.columns) + 1, len(whole) + 2)
        for out, vector in zip(merged, [rows.ones, *rows.columns], strict=True):
            out[: len(whole)] = vector[whole]
            out[len(whole) : len(whole) + 2] = (vector[:n] * above).sum(), (vector[:n] * below).sum()
        return merged, len(whole) + 2

    def least_squares_twin(self, reduced: Geometry) -> Floats:
        """Return the columns with a target whose squared losses are nearly in proportion to these losses."""
        columns = reduced.columns.copy()
        columns[-1] = self.coefficients @ columns[:-1]
        columns[-1, len(columns) - 1] = math.sqrt(self.loss * self.flatness)  # no column has a part along this axis
        columns[-1] /= np.linalg.norm(columns[-1])
        return columns
