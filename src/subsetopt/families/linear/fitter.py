"""Fresh fits of given subsets, from which every reported number comes."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.errors import InputError
from subsetopt.core.outcome import ColumnFacts, Fit
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.kernels.linalg.blocked import blocked_least_squares, seconds_to_factor
from subsetopt.kernels.linalg.dense import EPSILON
from subsetopt.kernels.linalg.geometry import MAX_FACTORED, Geometry, geometry_of
from subsetopt.kernels.linalg.orthogonal import QrWorkspace, least_squares
from subsetopt.kernels.linalg.rank import COVERED, least_squares_floor

_LEAST_BLOCKED = 64  # columns
_LEAST_BLOCKED_WORK = 50_000_000  # rows times columns squared
_FIRM = 1e4  # tolerances; columns that are this far apart keep their rank among any others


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


class Fitter:
    """Fits subsets of a problem by least squares. One thread at a time may use it.

    Attributes:
        unit: Kernels work on a target of unit length. A loss of theirs times this is in the data's units.
        zero: A loss up to this, in the data's units, is a perfect fit.
        can_fit_all: False if one fit on all the columns would take longer than the seconds given for preparation.
        guard: Is told the seconds that a fit still needs, and may raise to stop it.
    """

    power = 2
    guard: Callable[[float], None] = staticmethod(lambda seconds: None)

    def __init__(self, problem: Problem, geometry: Geometry | None = None, seconds: float = math.inf) -> None:
        """The reduction of the rows and the fit on all columns are left out if they would not end in `seconds`."""
        self.problem = problem
        self.geometry = geometry or geometry_of(problem, seconds=seconds)
        if geometry is None and self.geometry.is_reduced:
            seconds = max(seconds - seconds_to_factor(*problem.X.shape), seconds / 4)
        self._seconds = seconds
        length = float(self.geometry.lengths[-1])
        if not 1e-140 < length ** (self.power / 2) < 1e140:
            raise InputError("The target is too large or too small for its loss to be a number. Rescale it.")
        self.unit = length**self.power
        self.zero = self.unit * float(self.geometry.tolerances[-1]) ** self.power
        self._to_data = length / self.geometry.lengths
        self._room = QrWorkspace.allocate(self.geometry.columns, self.geometry.tolerances, min(problem.n_columns, 128))
        self._qr = self._room  # holds the last regression; a blocked one brings its own
        self._last_regression: tuple[bytes | None, tuple[float, int]] = None, (0.0, 0)
        self._least_ranks: dict[bytes, int] = {}

    def __getstate__(self) -> dict[str, Any]:
        """The guard reads a clock of this process."""
        state = vars(self) | {"_qr": self._room, "_last_regression": (None, (0.0, 0))}
        state.pop("guard", None)
        return state

    @property
    def can_fit_all(self) -> bool:
        return self.seconds_to_fit(self.problem.n_columns) <= self._seconds

    def seconds_to_fit(self, count: int) -> float:
        """Estimate the time of a fit on this many columns. It is the same on every machine."""
        return self._seconds_to_regress(count)

    def fit(self, subset: Subset) -> Fit:
        columns = self.problem.columns_of(subset)
        loss, rank, coef, offset = self._solve(columns)
        coef = coef * self._to_data[columns]
        centres = self.geometry.centres
        intercept = float(centres[-1] - coef @ centres[columns]) + offset
        return Fit(subset, rank, self._in_data_units(loss), coef, intercept)

    def rank(self, subset: Subset) -> int:
        return self._least_squares(self.problem.columns_of(subset))[1]

    def least_rank(self, subset: Subset, enough: int) -> int:
        """Return a rank that this subset and all that hold it reach. To be cheap, it may stop at `enough`."""
        columns = self.problem.columns_of(subset)
        columns = columns[: 2 << int(enough).bit_length() if enough <= len(columns) else 64]
        if (key := columns.tobytes()) not in self._least_ranks:
            tolerances = _FIRM * self.geometry.tolerances
            self._least_ranks[key] = blocked_least_squares(self.geometry.columns, tolerances, columns, self.guard)[2]
        return self._least_ranks[key]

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

    def independent_terms(self, subset: Subset) -> set[int]:
        """Return terms of the subset that it cannot lose without losing rank. Those of a near relation are left out."""
        columns = self.problem.columns_of(subset)
        return set(self.problem.term_of_column[columns[self._dependence(columns)[1] < 1e-13]].tolist())

    @cached_property
    def full(self) -> FullFit:
        """The fit that bounds every other."""
        geometry, m = self.geometry, self.problem.n_columns
        most = len(self.problem.y) - self.problem.intercept
        unknown = FullFit(0.0, min(m, most), np.arange(0))
        if m >= most or m > MAX_FACTORED:
            # A few more columns than rows nearly always span everything, and then the rest need no work.
            sample = np.arange(m) if m <= 2 * most else np.linspace(0, m - 1, 2 * most).astype(np.int64)
            if len(sample) > MAX_FACTORED or self._seconds_to_regress(len(sample)) > self._seconds:
                return unknown
            rank = least_squares(
                QrWorkspace.allocate(geometry.columns, geometry.tolerances, len(sample), False), sample, 0
            )[1]
            if rank >= most or m > MAX_FACTORED:
                return unknown
        if self._seconds_to_regress(m) > self._seconds:
            return unknown
        rank, dependence = self._dependence(np.arange(m))
        dependent = np.flatnonzero(dependence > 1e-8)
        loss, _, coef, _ = self._solve(np.arange(m)) if self.can_fit_all else (0.0, rank, np.zeros(0), 0.0)
        self._least_squares(np.arange(m))
        self._last_regression = None, (0.0, 0)
        least, excess, is_clear = least_squares_floor(self._qr, rank, m, self._seconds)
        rounding = 4 * (m + 2) * EPSILON * (1 + (float(np.abs(coef).sum()) if is_clear else COVERED))
        error = self._error(loss, least, rounding, excess, is_clear)
        return FullFit(self._in_data_units(loss), rank, dependent, error * self.unit, is_clear)

    @property
    def floor(self) -> float:
        """A loss that no subset undercuts: that of the full fit, less what rounding may have added to it."""
        return max(self.full.loss - self.full.error, 0.0)

    def column_facts(self) -> ColumnFacts:
        columns, target = self.geometry.columns[:-1], self.geometry.columns[-1]
        explained = np.einsum("ij,j->i", columns, target) ** 2
        if self.full.rank == len(columns):
            return ColumnFacts((), {}, (), explained)
        constant = np.flatnonzero(~columns.any(axis=1)).tolist()
        duplicates = _duplicates(columns, self.geometry.tolerances)
        dependent = set(self.full.dependent.tolist()).difference(constant, duplicates, duplicates.values())
        return ColumnFacts(tuple(constant), duplicates, tuple(sorted(dependent)), explained)

    def _solve(self, columns: Ints) -> tuple[float, int, Floats, float]:
        """Return the loss, rank and coefficients on the standardised columns, and a shift of the intercept."""
        loss, rank = self._least_squares(columns)
        return loss, rank, self._qr.coefficients(len(columns)), 0.0

    def _error(self, loss: float, least: float, rounding: float, excess: float, is_clear: bool) -> float:
        """Return `FullFit.error` in the kernels' units, given what `least_squares_floor` found."""
        return loss - min(loss, least) + (rounding + 2 * excess) * math.sqrt(least)

    def _dependence(self, columns: Ints) -> tuple[int, Floats]:
        """Return the rank of these columns, and the largest weight that each has in a linear relation among them."""
        rank, qr = self._least_squares(columns)[1], self._qr
        relations = qr.work[qr.order[rank : len(columns)], qr.height :][:, : len(columns)]
        return rank, np.abs(relations).max(axis=0, initial=0.0)

    def _least_squares(self, columns: Ints) -> tuple[float, int]:
        if (key := columns.tobytes()) != self._last_regression[0]:  # callers often ask about one subset twice
            self._last_regression = None, (0.0, 0)  # Ctrl-C may come before the next lines end
            self._last_regression = key, self._regress(columns)
        return self._last_regression[1]

    def _regress(self, columns: Ints) -> tuple[float, int]:
        geometry, count = self.geometry, len(columns)
        height = geometry.columns.shape[1]
        if _LEAST_BLOCKED <= count < height and height * count**2 >= _LEAST_BLOCKED_WORK:
            self._qr, loss, rank = blocked_least_squares(geometry.columns, geometry.tolerances, columns, self.guard)
            return loss, rank
        if count >= len(self._room.order):
            self._room = QrWorkspace.allocate(geometry.columns, geometry.tolerances, math.ceil(1.25 * count))
        self._qr = self._room
        return least_squares(self._qr, columns, count)

    def _seconds_to_regress(self, count: int) -> float:
        height = self.geometry.columns.shape[1]
        if count >= height:  # Gram-Schmidt ends when the rows are spanned
            return 3e-10 * height * count * (height + count)
        return seconds_to_factor(height + count, count)  # the added rows pay for the inverse

    def _in_data_units(self, loss: float) -> float:
        return loss * self.unit if loss * self.unit > self.zero else 0.0


def _duplicates(columns: Floats, tolerances: Floats) -> dict[int, int]:
    """Find parallel columns. They sort next to each other by their shadow on an arbitrary direction."""
    shadows = np.einsum("ij,j->i", columns, np.sin(1.0 + np.arange(columns.shape[1]) ** 2))
    order = np.argsort(np.abs(shadows), kind="stable")
    breaks = np.flatnonzero(np.diff(np.abs(shadows[order]), prepend=-1.0, append=np.inf) > 1e-7)
    found: dict[int, int] = {}
    for run in np.flatnonzero(np.diff(breaks) > 1):
        members = np.sort(order[breaks[run] : breaks[run + 1]])
        members = members[shadows[members] != 0]
        while len(members) > 1:
            first, rest = members[0], members[1:]
            aligned = columns[rest] * np.sign(shadows[rest] * shadows[first])[:, None]
            same = np.linalg.norm(aligned - columns[first], axis=1) <= np.maximum(tolerances[rest], tolerances[first])
            found |= dict.fromkeys(rest[same].tolist(), int(first))
            members = rest[~same]
    return dict(sorted(found.items()))
