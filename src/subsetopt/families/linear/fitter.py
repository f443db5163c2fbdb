"""Fresh fits of given subsets, from which every reported number comes."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.errors import InputError
from subsetopt.core.outcome import ColumnFacts, Fit
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.families.linear.columns import Columns
from subsetopt.kernels.linalg.blocked import seconds_to_factor
from subsetopt.kernels.linalg.dense import EPSILON
from subsetopt.kernels.linalg.geometry import MAX_FACTORED, Geometry, geometry_of
from subsetopt.kernels.linalg.rank import COVERED


class FullFit(NamedTuple):
    """The fit on every column. If that was too costly, `loss` is zero and `rank` may be too high.

    Attributes:
        error: How far below `loss` the loss of a subset may be.
        is_clear: Whether the columns were found to have a clear gap, in the sense of `rank`.
    """

    loss: float
    rank: int
    dependent: Ints
    error: float = 0.0
    is_clear: bool = False


class LinearFitter:
    """Fits subsets by least squares, and is the base of the fitters for other losses. See `Fitter`.

    Attributes:
        power: The loss grows by this power of the target's scale.
    """

    power = 2

    def __init__(self, problem: Problem, geometry: Geometry | None = None, seconds: float = math.inf) -> None:
        """The reduction of the rows and the fit on all columns are left out if they would not end in `seconds`."""
        self.problem = problem
        self.geometry = geometry or geometry_of(problem, seconds=seconds)
        if geometry is None and self.geometry.is_reduced:
            seconds = max(seconds - seconds_to_factor(*problem.X.shape), seconds / 4)
        self._seconds = seconds
        length = float(self.geometry.lengths[-1])
        check_scale(length ** (self.power / 2))
        self.unit = length**self.power
        self.zero = self.unit * float(self.geometry.tolerances[-1]) ** self.power
        self._to_data = length / self.geometry.lengths
        self.columns = Columns(self.geometry)

    @property
    def can_fit_all(self) -> bool:
        """Whether one fit on all the columns ends within the seconds given for preparation."""
        return self.seconds_to_fit(self.problem.n_columns) <= self._seconds

    @property
    def dimensions(self) -> int:
        """The rank at which columns would fit any target."""
        return self.problem.greatest_rank

    @property
    def largest_size(self) -> int:
        return self.full.rank

    @cached_property
    def null_loss(self) -> float:
        """The loss of the model with no columns."""
        return self.fit(()).loss

    @property
    def ceiling(self) -> float:
        """A loss that no subset passes."""
        return self.null_loss

    def seconds_to_fit(self, count: int) -> float:
        """Estimate the time of a fit on this many columns. It is the same on every machine."""
        return self.columns.seconds_to_regress(count)

    def fit(self, subset: Subset) -> Fit:
        columns = self.problem.columns_of(subset)
        loss, rank, coef, offset = self._solve(columns)
        coef = coef * self._to_data.take(columns)
        centres = self.geometry.centres
        intercept = float(centres[-1] - coef.dot(centres.take(columns))) + offset
        return Fit(subset, rank, self._in_data_units(loss), coef, intercept)

    def losses_without_each(self, subset: Subset) -> Iterator[float]:
        """Yield the least loss without each term in turn."""
        return (self.fit(tuple(other for other in subset if other != term)).loss for term in subset)

    def size(self, subset: Subset) -> int:
        return self.columns.regress(self.problem.columns_of(subset))[1]

    def least_size(self, subset: Subset, enough: int) -> int:
        """Return a size that this subset and all that hold it reach. To be cheap, it may stop at `enough`."""
        columns = self.problem.columns_of(subset)
        return self.columns.least_rank(columns[: 2 << int(enough).bit_length() if enough <= len(columns) else 64])

    def canonical(self, fit: Fit) -> Fit:
        """Remove the terms that add no rank, latest first, as far as the constraints allow."""
        if fit.size == len(fit.coef):
            return fit
        columns = self.problem.columns_of(fit.subset)
        needed = self.problem.term_of_column[columns[self.columns.dependence(columns) < 1e-13]]
        return self._without_redundant(fit, set(fit.subset).difference(needed.tolist()))

    def used_terms(self, fit: Fit) -> Subset:
        """Return the terms with a coefficient other than zero, and those that the constraints add to them."""
        rules, terms = self.problem.rules, self.problem.term_of_column[self.problem.columns_of(fit.subset)]
        return rules.adding(rules.smallest, terms[fit.coef != 0].tolist())

    def _without_redundant(self, fit: Fit, suspects: Iterable[int]) -> Fit:
        subset, rules = fit.subset, self.problem.rules
        for term in sorted(suspects, reverse=True):
            smaller = rules.removing(subset, [term])
            if term in subset and rules.allows(smaller) and self.size(smaller) == fit.size:
                subset = smaller
        return fit if subset == fit.subset else self.fit(subset)

    def floor_within(self, subset: Subset) -> float:
        """Return a loss that no part of this subset undercuts. It holds only if `full.is_clear`."""
        if len(subset) == self.problem.n_terms:
            return self.floor
        loss, _, coef, _ = self._solve(self.problem.columns_of(subset))
        rounding = 4 * (len(coef) + 2) * EPSILON * (1 + float(np.abs(coef).sum())) * loss ** (1 - 1 / self.power)
        # The error of the full fit covers the relations. Under squared loss it grows with the root of the loss.
        growth = (loss * self.unit / self.full.loss) ** (1 - 1 / self.power) if self.full.loss else math.inf
        relations = 0.0 if self.full.rank == self.problem.n_columns else self.full.error * growth
        return max(0.0, self._in_data_units(loss) - rounding * self.unit - relations)

    @cached_property
    def full(self) -> FullFit:
        """The fit that bounds every other."""
        columns, m = self.columns, self.problem.n_columns
        most, every = self.dimensions, np.arange(m)
        unknown = FullFit(0.0, min(m, most), np.arange(0))
        if m >= most or m > MAX_FACTORED:
            # A few more columns than rows nearly always span everything, and then the rest need no work.
            sample = every if m <= 2 * most else np.linspace(0, m - 1, 2 * most).astype(np.int64)
            if m > MAX_FACTORED or columns.seconds_to_regress(len(sample)) > self._seconds:
                return unknown
            if columns.rank_alone(sample) >= most:
                return unknown
        if columns.seconds_to_regress(m) > self._seconds:
            return unknown
        rank, dependent = columns.regress(every)[1], every[:0]
        if rank < m:
            dependent = np.flatnonzero(columns.dependence(every) > 1e-8)
        loss, _, coef, _ = self._solve(every) if self.can_fit_all else (0.0, rank, np.zeros(0), 0.0)
        least, excess, is_clear = columns.certify(every, self._seconds)
        rounding = 4 * (m + 2) * EPSILON * (1 + (float(np.abs(coef).sum()) if is_clear else COVERED))
        error = self._error(loss, least, rounding, excess, is_clear)
        return FullFit(self._in_data_units(loss), rank, dependent, error * self.unit, is_clear)

    @property
    def floor(self) -> float:
        """A loss that no subset undercuts: that of the full fit, less what rounding may have added to it."""
        return max(self.full.loss - self.full.error, 0.0)

    def column_facts(self) -> ColumnFacts:
        columns, explained = self.geometry.columns[:-1], self.columns.explained()
        if self.full.rank == len(columns):
            return ColumnFacts((), {}, (), explained)
        constant = np.flatnonzero(~columns.any(axis=1)).tolist()
        duplicates = self.columns.duplicates()
        is_wide = len(columns) > self.dimensions  # so that relations go without saying
        dependent = set([] if is_wide else self.full.dependent.tolist())
        dependent -= {*constant, *duplicates, *duplicates.values()}
        return ColumnFacts(tuple(constant), duplicates, tuple(sorted(dependent)), explained)

    def _solve(self, columns: Ints) -> tuple[float, int, Floats, float]:
        """Return the loss, rank and coefficients on the standardised columns, and a shift of the intercept."""
        return *self.columns.regress(columns), self.columns.coefficients(columns), 0.0

    def _error(self, loss: float, least: float, rounding: float, excess: float, is_clear: bool) -> float:
        """Return `FullFit.error` in the kernels' units, given what `least_squares_floor` found."""
        return loss - min(loss, least) + (rounding + 2 * excess) * math.sqrt(least)

    def _in_data_units(self, loss: float) -> float:
        return loss * self.unit if loss * self.unit > self.zero else 0.0


def check_scale(root_of_loss: float) -> None:
    if not 1e-140 < root_of_loss < 1e140:
        raise InputError("The target is too large or too small for its loss to be a number. Rescale it.")
