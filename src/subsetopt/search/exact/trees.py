"""Chooses the engine of branch and bound for a problem, and builds it for each thread."""

from collections.abc import Callable
from functools import partial

import numpy as np

from subsetopt.families.quantile.engine import Quantile
from subsetopt.families.quantile.fitter import QuantileFitter
from subsetopt.families.quantile.many_rows import Merged
from subsetopt.families.quantile.remerging import RemergingExplorer
from subsetopt.families.squared.engine import Squared
from subsetopt.kernels.linalg.geometry import Geometry
from subsetopt.kernels.ols.state import OlsState
from subsetopt.kernels.tree import KEEP, Tree
from subsetopt.search.exact.explorer import Explorer, Subproblem, entailing
from subsetopt.search.state import Search

MAX_BOUNDED_COLUMNS = 1000
"""Above this many columns, a single node of branch and bound would take seconds."""

_LEAST_REBASED = 14  # terms; a tree on fewer ends sooner than new bases are found
SAVED_BYTES = 1 << 28  # for the nodes that one thread keeps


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
    return search.fitter.can_fit_all and not saturated and problem.n_columns <= min(2 * rank + 16, MAX_BOUNDED_COLUMNS)


def bounding(search: Search) -> Callable[[], Explorer]:
    """Return a maker of explorers that branch and bound."""
    return partial(_bounding_explorer, search)


def _bounding_explorer(search: Search) -> Explorer:
    fitter = search.fitter
    if isinstance(fitter, QuantileFitter) and fitter.many_rows and fitter.anchor and fitter.full.is_clear:
        return RemergingExplorer(partial(_quantile_engine, search, fitter), fitter.many_rows, fitter.anchor)
    return Explorer(*bounding_engine(search))


def bounding_engine(search: Search) -> tuple[Squared | Quantile, Tree]:
    problem, fitter = search.problem, search.fitter
    if isinstance(fitter, QuantileFitter):
        return _quantile_engine(search, fitter, merged=None)
    has_wide_terms = problem.n_columns > problem.n_terms >= _LEAST_REBASED and fitter.full.is_clear
    ols, tree = _ols_and_tree(search, 0, *(search.rebased if has_wide_terms else (fitter.geometry, 0.0)))
    return Squared.allocate(ols), tree


def _quantile_engine(search: Search, fitter: QuantileFitter, merged: Merged | None) -> tuple[Quantile, Tree]:
    ols, tree = _ols_and_tree(search, merged.n if merged else len(search.problem.y), fitter.geometry)
    return Quantile.allocate(search.problem, fitter.rows, ols, merged), tree


def _ols_and_tree(search: Search, tableau_rows: int, geometry: Geometry, errors: float = 0.0) -> tuple[OlsState, Tree]:
    depth, m = search.problem.n_terms + 2, search.problem.n_columns + 16
    slots = max(4, min(depth, SAVED_BYTES // (8 * m * (3 * m + tableau_rows))))
    problem, forced = search.problem, search.problem.rules.forced
    is_plain = problem.n_terms == problem.n_columns and not problem.rules.requires
    is_plain = is_plain and (not forced or search.fitter.rank(forced) == len(forced))
    ols = OlsState.allocate(geometry, problem.starts, slots, search.pool.n_best == 1, is_plain, errors)
    return ols, Tree.allocate(search.implications, search.pool.sizes.stop, depth, slots)
