"""Least squares with a ridge, as a search sees it, and the choice among its three engines."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.errors import InputError
from subsetopt.core.limits import Limits
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.families.linear.family import MAX_BOUNDED_COLUMNS, strongest_terms
from subsetopt.families.linear.penalty import refuse_mixed_limits
from subsetopt.families.ridge.augmented import augmented_family
from subsetopt.families.ridge.explorer import RidgeExplorer
from subsetopt.families.ridge.fitter import WideFitter
from subsetopt.families.ridge.scanning import ScanningFamily
from subsetopt.families.ridge.screening import Screen
from subsetopt.families.ridge.shortlist import LONGEST, ShortlistScorer
from subsetopt.families.squared.reduced import ReducedProblem
from subsetopt.kernels.linalg.geometry import MAX_FACTORED
from subsetopt.search.exact.driver import Driver
from subsetopt.search.explorer import Explorer
from subsetopt.search.family import Enumeration, Family
from subsetopt.search.state import Search

FEW_COLUMNS = 100
_TALL = 50  # rows for each column, from which reducing them costs little more than a few passes
_MOST_COPIED = 1 << 25  # cells, for an enumeration
_MOST_SUBSETS = 10**13
_TRIAL_SECONDS = 0.25  # and as much again for each `_TRIAL_CELLS` of the data
_TRIAL_CELLS = 10_000_000
_MOST_ALONE = 15.0  # seconds of work on one thread, which is all that a trial gets under the default time limit
_WITHIN_SIGHT = 0.6  # bounds that have reached this share of their thresholds are worth the whole time limit


def ridge_family(problem: Problem, seconds: float = math.inf) -> Family:
    m = problem.n_columns
    is_tall = m <= MAX_BOUNDED_COLUMNS and len(problem.y) >= _TALL * m
    is_dense = m <= FEW_COLUMNS or is_tall or isinstance(problem, ReducedProblem)
    is_summed = problem.limits is not None and problem.limits.total is not None
    if problem.limits is not None:
        _check_limits(problem, problem.limits)
    return augmented_family(problem, seconds) if is_dense or is_summed else WideFamily(problem)


def _check_limits(problem: Problem, limits: Limits) -> None:
    refuse_mixed_limits(problem)
    if limits.total is not None and problem.n_columns > MAX_FACTORED:
        raise InputError(
            f"ridge= with sum_to= is limited to {MAX_FACTORED:,} columns. Pass fewer, or remove one of them."
        )


class WideFamily(Family):
    """Needs only products with the data. See `Family`."""

    fitter: WideFitter
    always_tried = 0
    estimates_moves = False
    has_doubtful_rank = False

    def __init__(self, problem: Problem) -> None:
        self.problem, self.fitter = problem, WideFitter(problem)
        self._screen, self._enumerates = Screen(self.fitter.unit_columns), False

    @property
    def largest_size(self) -> int:
        return self.fitter.full.rank

    @property
    def height(self) -> int:
        return 1 + self.fitter.unit_columns.cells // self.problem.n_columns

    def restricted(self, terms: Subset, seconds: float) -> Family:
        return ridge_family(self.problem.restricted(terms), seconds)

    def watch(self, guard: Callable[[float], None] | None) -> None:
        """No fit is long enough to stop."""

    def presolve(self, search: Search, seconds: float) -> None:
        """Try the bound from residuals for a share of what another engine would take, and else hand over to that one.

        The other engine takes up the open subproblems and the bounds.
        """
        (n, m), pool = self.problem.X.shape, search.pool
        driver = Driver(search, search.bounding_explorer)
        if _spend(driver, min(_TRIAL_SECONDS * (1 + self.fitter.unit_columns.cells / _TRIAL_CELLS), seconds / 2)):
            return
        dense_seconds = 1e-9 * m**3 + 1e-10 * n * m**2
        # Under limits the dense engine bounds any shape, but counts columns that add no rank.
        suits_dense = m <= 0.9 * n if self.problem.limits is None else self.largest_size == m
        if suits_dense and m <= MAX_BOUNDED_COLUMNS and dense_seconds <= seconds / 8:
            if pool.each_size or not _spend(driver, dense_seconds):
                search.family = augmented_family(self.problem, search.clock.preparation)
                pool.fitter = search.family.fitter
                search.family.watch(search.guard)
                search.raise_bounds(pool.fitter.floor)
        elif pool.each_size:
            self._enumerates = True  # one size at a time, since each wants a residual of its own
            self._prove_sizes(search, seconds / 4)
        elif len(live := np.flatnonzero(search.bounds < np.inf)):
            enumeration_seconds = self.enumeration(search, int(live[-1])).seconds()
            self._enumerates = enumeration_seconds <= seconds and not _spend(driver, enumeration_seconds / 4)
            reached = search.bounds[live] / self.fitter.unit >= _WITHIN_SIGHT * pool.goal().thresholds[live]
            self.always_tried = m if reached.all() else 0

    def _prove_sizes(self, search: Search, seconds: float) -> None:
        for size in np.flatnonzero(search.bounds < np.inf).tolist():
            driver = Driver(search, search.bounding_explorer, range(size, size + 1))
            enumeration_seconds = self.enumeration(search, size).seconds()
            is_proven = _spend(driver, share := min(seconds, enumeration_seconds / 4))
            seconds -= max(1e-9 * driver.work, 0.0 if is_proven else share)  # a cluster's work is not counted
            if seconds <= 0 or not (is_proven or enumeration_seconds <= 4 * seconds):
                return

    def can_bound(self, seconds: float) -> bool:
        return not self._enumerates

    def terms_larger_than(self, size: int) -> list[int]:
        return np.flatnonzero(self.fitter.sizes > size).tolist()

    def bounding_explorer(self, search: Search) -> Explorer:
        return RidgeExplorer(search, self._screen)

    def node_seconds(self) -> float:
        return 2e-5 + 1e-10 * self.fitter.unit_columns.cells

    def fit_seconds(self, columns: int) -> float:
        return self.fitter.seconds_to_fit(columns)

    def enumeration(self, search: Search, largest: int) -> Enumeration:
        problem, widths = self.problem, np.diff(self.problem.starts)
        terms = max(largest - int(widths[list(problem.rules.smallest)].sum()), 0) // int(widths.max())
        if math.prod(problem.X.shape) <= _MOST_COPIED and math.comb(problem.n_terms, min(terms, 12)) < _MOST_SUBSETS:
            scanning = self._scanning.enumeration(search, largest)
            if scanning.seconds() <= search.clock.limit:
                return scanning
        return _Bounding(search)

    def has_slow_fits(self) -> bool:
        return False

    def refitted_bounds(self, bounds: Floats, thresholds: Floats, kept: Ints, free: Ints) -> Floats:
        return bounds

    def largest_moved(self, sizes: range) -> int:
        return min(sizes[-1], max(LONGEST // 4, min(sizes.start, LONGEST)))

    def move_scorer(self, search: Search) -> ShortlistScorer:
        return ShortlistScorer(search, self.fitter.unit_columns, self.largest_moved(search.pool.sizes))

    def first_guess(self, sizes: range) -> Subset:
        return strongest_terms(self.problem, self.fitter.unit_columns.covariances**2, sizes)

    def addition_batch(self, chosen: int) -> int:
        return max(16, (1 << 22) // (chosen + self.height))

    def losses_after_adding(self, chosen: Ints, candidates: Ints) -> Floats:
        columns, ridge = self.fitter.unit_columns, self.problem.ridge
        factor = np.linalg.cholesky(columns.gram(chosen, chosen) + ridge * np.eye(len(chosen)))
        loadings = np.linalg.solve(factor, columns.gram(chosen, candidates))
        along = np.linalg.solve(factor, columns.covariances[chosen])
        gains = (columns.covariances[candidates] - along @ loadings) ** 2 / (1 + ridge - (loadings**2).sum(axis=0))
        return np.where(columns.scales[candidates] > 0, (1 - along @ along - gains) * self.fitter.unit, np.nan)

    @cached_property
    def _scanning(self) -> ScanningFamily:
        return ScanningFamily(self.problem, seconds=0.0)


@dataclass
class _Bounding:
    """Branch and bound in the place of an enumeration that could not end. Nobody can say how long it takes."""

    search: Search

    def __call__(self) -> Explorer:
        return self.search.bounding_explorer()

    def seconds(self) -> float:
        return math.inf


def _spend(driver: Driver, seconds: float) -> bool:
    """Do this many seconds of one thread's work, and say whether the tree is finished.

    The first part is counted, so that the choice that follows repeats. The rest is timed, on all threads or workers.
    """
    search = driver.search
    alone = min(seconds, _MOST_ALONE, search.clock.limit / 2)
    stop = driver.work + 1e9 * alone
    while driver.work < stop and search.pause():
        if driver.run_alone(int(min(stop - driver.work, 2e8)) + 1):
            return True
    return driver.finished or (seconds > alone and driver.run((seconds - alone) / search.count_threads()))
