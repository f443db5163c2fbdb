"""Fresh fits within the limits."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.core.errors import SolverError
from subsetopt.core.limits import Limits
from subsetopt.core.outcome import ColumnFacts, Fit
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.families.limited.active_set import NO_ROW, ActiveSet, fit_within_limits, reset
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.linalg.geometry import RANK_TOLERANCE, Geometry, geometry_of

_SLICE_WORK = 50_000_000  # between looks at the clock
_SETTLED = 1e-7  # a gradient that may be too slight for the loss to show a step along it
_TINY = 1e-9  # a standardised coefficient that may be a rounded zero


class LimitedFitter(LinearFitter):
    """A subset that cannot meet the limits has an infinite loss. Size counts columns, since a copy may be of use.

    What it inherits, such as `full` and `floor`, is least squares without the limits.
    """

    def __init__(self, problem: Problem, geometry: Geometry | None = None, seconds: float = math.inf) -> None:
        assert problem.limits is not None
        self.limits, self._given = problem.limits, geometry or geometry_of(problem, seconds=seconds)
        geometry, self._row = self._given, NO_ROW
        if self.limits.total is not None:
            self._row = len(geometry.columns) if geometry.is_reduced else len(problem.y)
            self._row = geometry.columns.shape[1] if problem.ridge else self._row  # after the ridge's rows
            geometry = with_sum_as_row(geometry, self.limits, self._row)
        super().__init__(problem, geometry, seconds)
        self._low, self._high = self.limits.low / self._to_data[:-1], self.limits.high / self._to_data[:-1]
        self._workspace = self.workspace(128)

    def workspace(self, most: int | None = None) -> ActiveSet:
        geometry = self.geometry
        return ActiveSet.allocate(geometry.columns, geometry.tolerances, self._low, self._high, self._row, most)

    @property
    def largest_size(self) -> int:
        return self.problem.n_columns

    @cached_property
    def null_loss(self) -> float:
        """It is a yardstick, so it need not meet the sum."""
        return float(self._given.lengths[-1]) ** 2

    @property
    def ceiling(self) -> float:
        """A subset that can meet the sum can do so with coefficients of one sign."""
        total = abs(self.limits.total or 0.0)
        return self.unit * (1 + total / self._to_data[:-1][self.limits.summed].min(initial=math.inf)) ** 2

    def size(self, subset: Subset) -> int:
        return len(self.problem.columns_of(subset))

    def least_size(self, subset: Subset, enough: int) -> int:
        return self.size(subset)

    def fit(self, subset: Subset) -> Fit:
        columns, limits, centres = self.problem.columns_of(subset), self.limits, self.geometry.centres
        loss, scaled = self._solve_within(columns)
        ends = np.array([each[columns] for each in (limits.low, limits.high, self._low, self._high)])
        coef = at_limits(scaled * self._to_data[columns], ends[:2], scaled == ends[2:])
        return Fit(subset, len(columns), self._in_data_units(loss), coef, float(centres[-1] - coef @ centres[columns]))

    def canonical(self, fit: Fit) -> Fit:
        return without_padding(self, fit, self._to_data)

    def column_facts(self) -> ColumnFacts:
        return LinearFitter(self.problem, self._given, self._seconds).column_facts()

    def _solve_within(self, columns: Ints) -> tuple[float, Floats]:
        if min(len(columns), self.geometry.columns.shape[1]) >= len(self._workspace.basis):
            self._workspace = self.workspace(2 * len(columns))
        reset(self._workspace)
        while not fit_within_limits(self._workspace, columns, _SLICE_WORK):
            self.columns.guard(self.seconds_to_fit(len(columns)))
        if self._workspace.head["is_stuck"][0] and self._steepest_descent(columns) > _SETTLED:
            raise SolverError("A fit within the limits on its coefficients did not converge.")
        return float(self._workspace.head["loss"][0]), self._workspace.coef[columns]

    def _steepest_descent(self, columns: Ints) -> float:
        """Return the largest gradient of the last fit that its limits do not block."""
        fit = self._workspace
        slopes = fit.columns[columns] @ fit.dual[: fit.columns.shape[1]]
        is_free = fit.coef[columns] != np.where(slopes > 0, fit.high[columns], fit.low[columns])
        return float(np.abs(slopes).max(where=is_free, initial=0.0))


def at_limits(coef: Floats, limits: Floats, is_at: Flags) -> Floats:
    """Make a coefficient that is at its low or high limit that very number, whatever a change of units rounds it to."""
    return np.where(is_at[1], limits[1], np.where(is_at[0], limits[0], np.clip(coef, *limits))) + 0.0


def without_padding(fitter: LinearFitter, fit: Fit, units: Floats) -> Fit:
    """Remove the terms without which the fit is as good, latest first, as far as the constraints allow.

    `units` has, by column, a coefficient of ordinary size.
    """
    if fit.loss == math.inf:
        return fit
    rules, columns = fitter.problem.rules, fitter.problem.columns_of(fit.subset)
    terms = fitter.problem.term_of_column[columns]
    used = fitter.used_terms(fit)
    if len(used) < len(fit.subset):
        return without_padding(fitter, fitter.fit(used), units)
    is_doubtful = np.abs(fit.coef) < _TINY * units[columns]
    if fitter.columns.regress(columns)[1] < len(columns):
        is_doubtful |= fitter.columns.dependence(columns) >= 1e-13
    for term in np.setdiff1d(terms[is_doubtful], terms[~is_doubtful])[::-1].tolist() if is_doubtful.any() else ():
        smaller = rules.removing(fit.subset, [term])
        if rules.allows(smaller) and (refit := fitter.fit(smaller)).loss <= fit.loss * (1 + 1e-12):
            return without_padding(fitter, refit, units)
    return fit


def with_sum_as_row(geometry: Geometry, limits: Limits, row: int) -> Geometry:
    """Add a row that is fitted exactly when the coefficients have their sum, so that it adds nothing to their loss.

    Least squares on the result is a relaxation. The heavier the row, the tighter that is and the worse conditioned.
    """
    assert limits.total is not None
    varies = np.asarray(geometry.columns.any(axis=1))
    lengths = np.where(varies, geometry.lengths, 0.0)
    usual = lengths[:-1][limits.summed & varies[:-1]]
    weight = min(10 * np.median(usual), 1000 * usual.min()) if len(usual) else geometry.lengths[-1]
    entries = weight * np.append(limits.summed, limits.total)
    longer = np.where(varies | (entries != 0), np.hypot(lengths, entries), geometry.lengths)
    columns = padded_zeros(len(longer), row + 1)
    np.multiply(geometry.columns[:, :row], (lengths / longer)[:, None], out=columns[:, :row])
    columns[:, row] = entries / longer
    tolerances = np.maximum(geometry.tolerances * lengths / longer, RANK_TOLERANCE)
    return replace(geometry, columns=columns, tolerances=tolerances, lengths=longer)
