"""Chooses the exact engine for a problem, and builds it for each thread."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from subsetopt.arrays import Floats
from subsetopt.engines.forward import Forward, QuantileForward, SquaredForward, gram_triangle
from subsetopt.engines.quantile import Quantile
from subsetopt.engines.quantile_fit import QuantileBench, QuantileFitter
from subsetopt.engines.span import Span
from subsetopt.engines.squared import Squared
from subsetopt.engines.term_basis import rebased
from subsetopt.engines.tree import KEEP, Tree
from subsetopt.search.explorer import Engine, Explorer, Subproblem, entailing
from subsetopt.search.state import Search

MAX_BOUNDED_COLUMNS = 1000
"""Above this many columns, a single node of branch and bound would take seconds."""

_MAX_TRIANGLE_COLUMNS = 6000  # 144 MB
_LEAST_REBASED = 14  # terms; a tree on fewer ends sooner than new bases are found
_SAVED_BYTES = 1 << 28  # for the nodes that one thread keeps


def whole_tree(search: Search, sizes: range) -> Subproblem:
    """Return the subproblem of all subsets of these sizes."""
    decisions = entailing(np.arange(0), [2 * term + KEEP for term in search.problem.rules.forced], search.implications)
    assert decisions is not None, "forced terms never contradict the rules"
    bounds = np.full_like(search.bounds, np.inf)
    bounds[sizes.start : sizes.stop] = search.bounds[sizes.start : sizes.stop] / search.fitter.unit
    return Subproblem(decisions, bounds)


def can_bound(search: Search) -> bool:
    """Say whether the fit on all columns is tight enough, and small enough, for branch and bound to start from."""
    problem, rank = search.problem, search.fitter.full.rank
    saturated = rank >= len(problem.y) - problem.intercept
    return not saturated and problem.n_columns <= min(2 * rank + 16, MAX_BOUNDED_COLUMNS)


def bounding_engine(search: Search) -> tuple[Squared | Quantile, Tree]:
    problem, fitter = search.problem, search.fitter
    depth, m = problem.n_terms + 2, problem.n_columns + 16
    merged = fitter.merged_rows(search.pool.goal()) if isinstance(fitter, QuantileFitter) else None
    tableau_rows = 0 if problem.loss.is_squared else merged[1] if merged else len(problem.y)
    slots = max(4, min(depth, _SAVED_BYTES // (8 * m * (3 * m + tableau_rows))))
    has_priced_terms = problem.loss.is_squared and problem.n_columns > problem.n_terms >= _LEAST_REBASED
    geometry, errors = rebased(fitter) if has_priced_terms else (fitter.geometry, 0.0)
    span = Span.allocate(geometry, problem.starts, slots, search.pool.n_best == 1, errors)
    tree = Tree.allocate(search.implications, search.pool.sizes.stop, depth, slots)
    if isinstance(fitter, QuantileFitter):
        return Quantile.allocate(problem, fitter.rows, span, merged), tree
    return Squared.allocate(span), tree


def bounding(search: Search) -> Callable[[], Explorer]:
    """Return a maker of explorers that branch and bound."""
    return lambda: Explorer(*bounding_engine(search))


class Enumeration:
    """A maker of explorers that enumerate the subsets up to size `largest`."""

    def __init__(self, search: Search, largest: int) -> None:
        self.search, self.largest = search, largest
        problem = search.problem
        self._scans_pairs = problem.loss.is_squared and largest >= 3 and problem.n_columns <= _MAX_TRIANGLE_COLUMNS

    def __call__(self) -> Explorer:
        search, problem, rules = self.search, self.search.problem, self.search.problem.rules
        depth = self.largest + len(rules.linked) + 3
        slots = max(4, min(depth, _SAVED_BYTES // (16 * problem.n_columns + 1)))
        # Only constraints and terms of several columns can bring in more columns than the size counts.
        extra = len(rules.linked) + len(rules.forced) + problem.n_columns - problem.n_terms
        capacity = min(problem.n_columns, depth + extra)
        forward = Forward.allocate(problem, slots, capacity)
        engine: Engine
        if isinstance(search.fitter, QuantileFitter):
            engine = QuantileForward(forward, QuantileBench.allocate(problem, search.fitter.rows, capacity, False))
        else:
            engine = SquaredForward.allocate(forward, search.fitter.geometry, self._triangle)
        return Explorer(engine, Tree.allocate(search.implications, search.pool.sizes.stop, depth, slots))

    def seconds(self) -> float:
        """Estimate the time on one core from the number of subsets. It is the same on every machine."""
        problem, size = self.search.problem, self.largest
        counts, height = np.append(np.zeros(2), self._subset_counts()), self.search.fitter.geometry.columns.shape[1]
        if not problem.loss.is_squared:
            return 1e-9 * float(counts.sum()) * (500 + len(problem.y) * (size + 2) ** 2)
        fit = 300 + size**2 * (40 + height) / 10
        if self._scans_pairs:
            return 1e-9 * float(counts[:-2].sum() * fit + counts[-1] * 0.06 * (2 + size))
        return 1e-9 * float(counts[:-1].sum() * fit + counts[-1] * (1 + height / 20))

    def _subset_counts(self) -> Floats:
        """Count the subsets of each size as if all columns were independent and there were no constraints."""
        problem = self.search.problem
        widths, forced = np.diff(problem.starts), list(problem.rules.smallest)
        room = max(self.largest - int(widths[forced].sum()), 0)
        counts = np.eye(1, room + 1)[0]
        for width, terms in zip(*np.unique(np.delete(widths, forced), return_counts=True), strict=True):
            ways = np.zeros(room + 1)
            ways[::width] = [min(math.comb(terms, k), 10**30) for k in range(room // width + 1)]
            counts = np.minimum(np.convolve(counts, ways)[: room + 1], 1e30)
        return counts

    @cached_property
    def _triangle(self) -> Floats:
        return gram_triangle(self.search.fitter.geometry.columns) if self._scans_pairs else np.zeros(0)
