"""The data as a solver sees it: of order one, since solvers' tolerances are absolute."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from subsetopt.core.arrays import Flags, Floats
from subsetopt.core.problem import Problem
from subsetopt.families.forms import ResidualForm

_MAX_ZOOM = 1e3
_ROUNDING = 1e-14  # a singular value under this share of the largest stands for an exact relation
_MAX_CONDITION = 1e5
_LEAST_PART = 1e-6


@dataclass(frozen=True, eq=False)
class Scaled:
    """A regression with the residuals `target - columns @ x - ones * offset`. The weights are in the rows.

    Where residuals are squared, the rows of tall data are those of its triangular factor, which changes no loss.

    Attributes:
        unit: A loss here, times this, is in the data's units.
        coef_units: `x` times this is in the data's units.
        offset_unit: The same for `offset`, which is the intercept's distance from that of least squares.
        centres: Those of the columns and then the target, in the data's units.
        rank: That of the columns, if a clear gap certifies it.
        slopes: As in `ResidualForm`.
    """

    problem: Problem
    columns: Floats
    ones: Floats
    target: Floats
    unit: float
    coef_units: Floats
    offset_unit: float
    centres: Floats
    rank: int | None
    slopes: tuple[float, float] | None

    @classmethod
    def of(cls, form: ResidualForm) -> Self:
        """Give each column a root mean square of one, and the full fit a loss of about one in each row."""
        problem, fitter, geometry = form.fitter.problem, form.fitter, form.geometry
        vectors, ones = geometry.columns.T, geometry.ones
        if geometry.is_reduced:
            vectors = np.pad(vectors, ((1, 0), (0, 0)))
            ones = np.eye(1, len(vectors))[0] * problem.intercept
        rows, n = vectors.any(axis=1) | (ones != 0), len(problem.y)
        root, share = math.sqrt(n), fitter.full.loss / fitter.unit
        zoom = min(max((n / share) ** (1 / fitter.power) / root, 1.0), _MAX_ZOOM) if share else 10.0
        length = float(geometry.lengths[-1]) / zoom
        return cls(
            problem,
            columns=vectors[rows, :-1] * root,
            ones=ones[rows] * root,
            target=vectors[rows, -1] * root * zoom,
            unit=fitter.unit / (root * zoom) ** fitter.power,
            coef_units=length / geometry.lengths[:-1],
            offset_unit=length / geometry.ones_length if problem.intercept else 0.0,
            centres=geometry.centres,
            rank=fitter.full.rank if fitter.full.is_clear else None,
            slopes=form.slopes,
        )

    @cached_property
    def varying(self) -> Flags:
        """Which columns are not constant."""
        return np.asarray(self.columns.any(axis=0))

    @property
    def is_independent(self) -> bool:
        """Whether the loss limits the coefficient of every column that varies."""
        return len(self._singular_values) == self.varying.sum()

    @property
    def is_well_conditioned(self) -> bool:
        """Whether a solver's tolerances are fine enough to tell the columns apart."""
        if not (self._singular_values > 1 / _MAX_CONDITION).all():
            return False
        if self.is_independent:
            return True
        # A column that has only a tiny part in a relation leaves the others of that relation nearly dependent.
        rank = len(self._singular_values)
        triangle = linalg.qr(self.columns[:, self.varying], mode="r", pivoting=True)[0]
        parts = np.abs(linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:]))
        return not ((parts > 100 * _ROUNDING / self._singular_values[-1]) & (parts < _LEAST_PART)).any()

    @cached_property
    def _singular_values(self) -> Floats:
        """Those that are more than rounding, as shares of the largest."""
        if not self.varying.any():
            return np.empty(0)
        values = np.linalg.svd(self.columns[:, self.varying], compute_uv=False)
        return (values[values > _ROUNDING * values[0]] if self.rank is None else values[: self.rank]) / values[0]
