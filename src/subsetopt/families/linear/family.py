"""The part of a family that follows from having a linear predictor, whatever the loss."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.families.linear.enumeration import SLOW_FIT, Enumeration
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.kernels.linalg.geometry import Geometry
from subsetopt.kernels.linalg.sweep import Sweep
from subsetopt.kernels.moves import Neighbourhood
from subsetopt.kernels.ols.state import OlsState
from subsetopt.kernels.tree import Tree, slots_for
from subsetopt.search.explorer import Explorer
from subsetopt.search.family import Family
from subsetopt.search.state import Search

MAX_BOUNDED_COLUMNS = 1000  # above this, a single node would take seconds
_REBUILD_SECONDS = 1e-9  # times the cube of the columns
_FEW_TERMS = 40
_NARROW = 32  # columns that a move may bring, however short the time


class LinearFamily(Family):
    """A subclass supplies a fitter, an engine, a leaf fitter, a move scorer and their costs. See `Family`."""

    fitter: LinearFitter
    prices_twins = False  # whether copies of a column cost the bounds nothing

    def __init__(self, problem: Problem, seconds: float = math.inf) -> None:
        self.problem, self.fitter = problem, self.make_fitter(problem, seconds)

    def make_fitter(self, problem: Problem, seconds: float) -> LinearFitter:
        raise NotImplementedError

    def engine(self, search: Search) -> tuple[Any, Tree]:
        """Return one thread's state for some `examine`, and its tree."""
        raise NotImplementedError

    def leaf_workspace(self, capacity: int) -> Any:
        """Return the state with which `fit_leaf` fits up to this many columns."""
        raise NotImplementedError

    def leaf_seconds(self, size: int) -> float:
        raise NotImplementedError

    @property
    def largest_size(self) -> int:
        return self.fitter.largest_size

    @property
    def height(self) -> int:
        return self.fitter.geometry.columns.shape[1]

    @property
    def has_doubtful_rank(self) -> bool:
        """In wide data, the rank of all columns cannot reveal near relations."""
        full, problem = self.fitter.full, self.problem
        return not full.is_clear or problem.n_columns > full.rank >= problem.greatest_rank

    def restricted(self, terms: Subset, seconds: float) -> Self:
        return type(self)(self.problem.restricted(terms), seconds)

    def watch(self, guard: Callable[[float], None] | None) -> None:
        self.fitter.columns.watcher = guard

    def can_bound(self, seconds: float = math.inf) -> bool:
        """The fit on all columns must be tight enough, and small enough."""
        rank, m = self.fitter.full.rank, self.problem.n_columns
        is_small = m <= MAX_BOUNDED_COLUMNS and _REBUILD_SECONDS * m**3 <= seconds
        if not (is_small and self.fitter.can_fit_all and rank < self.fitter.dimensions):
            return False
        return m <= 2 * rank + 16 or (self.prices_twins and m - len(self.fitter.columns.duplicates()) <= 2 * rank + 16)

    def terms_larger_than(self, size: int) -> list[int]:
        fitter, widths = self.fitter, np.diff(self.problem.starts)
        wide = [t for t in np.flatnonzero(widths > size).tolist() if fitter.seconds_to_fit(widths[t]) > SLOW_FIT]
        return [term for term in wide if fitter.least_size((term,), enough=size + 1) > size]

    def bounding_explorer(self, search: Search) -> Explorer:
        return Explorer(*self.engine(search))

    def ols_and_tree(
        self, search: Search, rows: int = 0, geometry: Geometry | None = None, errors: float = 0.0
    ) -> tuple[OlsState, Tree]:
        """Allocate a tree whose nodes each save their least-squares numbers, and so many rows of the engine's own."""
        problem, forced = self.problem, self.problem.rules.forced
        depth, m = problem.n_terms + 2, problem.n_columns + 16
        slots = slots_for(depth, 8 * m * (3 * m + rows))
        is_plain = problem.n_terms == problem.n_columns and not problem.rules.requires
        is_plain = is_plain and (not forced or self.fitter.size(forced) == len(forced))
        geometry = geometry or self.fitter.geometry
        ols = OlsState.allocate(geometry, problem.starts, slots, search.pool.n_best == 1, is_plain, errors)
        return ols, Tree.allocate(search.implications, search.pool.sizes.stop, depth, slots)

    def enumeration(self, search: Search, largest: int) -> Enumeration:
        return Enumeration(self, search, largest)

    def fit_seconds(self, columns: int) -> float:
        return self.fitter.seconds_to_fit(columns)

    def has_slow_fits(self) -> bool:
        """That is when the terms are few and one is slow to fit, or when every subset is."""
        problem, seconds_to_fit = self.problem, self.fitter.seconds_to_fit
        forced = len(problem.columns_of(problem.rules.smallest))
        widest = int(np.diff(problem.starts).max(initial=0))
        is_slow = widest > 1 and problem.n_terms <= _FEW_TERMS and seconds_to_fit(widest) > SLOW_FIT
        return is_slow or (forced > 1 and seconds_to_fit(forced) > 10 * SLOW_FIT)

    def refitted_bounds(self, bounds: Floats, thresholds: Floats, kept: Ints, free: Ints) -> Floats:
        """Close the sizes that a node cannot reach or cannot win at, by the cheapest tests first."""
        fitter, widths = self.fitter, np.diff(self.problem.starts)
        bounds = np.where(bounds > thresholds, np.inf, bounds)
        bounds[widths[kept].sum() + widths[free].sum() + 1 :] = np.inf
        if fitter.full.is_clear and fitter.full.rank == self.problem.n_columns:  # a size is then a sum of widths
            sizes = widths[kept].sum(keepdims=True)
            for width in widths[free]:
                sizes = np.union1d(sizes, sizes + width)
            bounds[~np.isin(np.arange(len(bounds)), sizes)] = np.inf
        elif bounds.min() < np.inf:
            bounds[: fitter.least_size(tuple(kept.tolist()), enough=np.flatnonzero(bounds < np.inf)[-1] + 1)] = np.inf
        if bounds.min() < np.inf and len(free) and fitter.can_fit_all and fitter.full.is_clear:
            bounds = np.maximum(bounds, fitter.floor_within(tuple(np.union1d(kept, free).tolist())) / fitter.unit)
        return np.where(bounds > thresholds, np.inf, bounds)

    def neighbourhood(self, search: Search, columns: Floats, refits: bool = False) -> Neighbourhood:
        """Screen moves by least squares on these columns. With `refits`, the scorer also fits each move that is made.

        A move cannot be stopped, so it may bring only as many columns as take an eighth of the time limit.
        """
        seconds = search.clock.limit / 8
        widest = min(seconds / (0.5e-9 * columns.size), self.problem.n_columns)
        if refits:
            widest = min(widest, math.sqrt(seconds / self.fitter.seconds_to_fit(1)))
        sweep = Sweep.allocate(columns, search.pool.sizes.stop - 1)
        return Neighbourhood.allocate(self.problem, sweep, search.implications, max(int(widest), _NARROW))

    def first_guess(self, sizes: range) -> Subset:
        return strongest_terms(self.problem, self.fitter.columns.explained(), sizes)


def strongest_terms(problem: Problem, explained: Floats, sizes: range) -> Subset:
    """Take the terms that fit best alone, given the share of the target that each column explains."""
    rules, widths = problem.rules, np.diff(problem.starts)
    subset, shares = rules.smallest, np.add.reduceat(explained, problem.starts[:-1])
    for term in np.argsort(-shares / widths, kind="stable").tolist():
        if widths[list(subset)].sum() >= sizes.start:
            break
        larger = rules.adding(subset, [term])
        if widths[list(larger)].sum() <= sizes[-1] and rules.allows(larger):
            subset = larger
    return subset
