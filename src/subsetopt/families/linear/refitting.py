"""Branch and bound by fresh fits, for terms so wide that a kernel would spend too long in one node.

Such terms are few, so the tree is small enough for Python, and every fit can be stopped at the time limit.
"""

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.tree import DROP, KEEP
from subsetopt.search.exact.explorer import Subproblem, entailing
from subsetopt.search.exact.trees import whole_tree
from subsetopt.search.state import Search

SLOW_FIT = 0.002  # seconds, from which Python adds little to a fit
_FEW_TERMS = 40


def has_slow_leaves(search: Search) -> bool:
    """Say whether the terms are few and one is slow to fit, or whether every subset is."""
    problem, seconds_to_fit = search.problem, search.fitter.seconds_to_fit
    forced = len(problem.columns_of(problem.rules.smallest))
    widest = int(np.diff(problem.starts).max(initial=0))
    is_slow = widest > 1 and problem.n_terms <= _FEW_TERMS and seconds_to_fit(widest) > SLOW_FIT
    return is_slow or (forced > 1 and seconds_to_fit(forced) > 10 * SLOW_FIT)


def branch_by_refitting(search: Search) -> None:
    """Search until the proof is done or the time is up. The widest term is dropped first, so cheap fits come first."""
    widths, stack = np.diff(search.problem.starts), [whole_tree(search, search.pool.sizes)]
    while stack and search.pause():
        decisions, bounds = stack.pop()
        kept = np.sort(decisions[decisions & 1 == KEEP] >> 1)
        free = np.setdiff1d(np.arange(len(widths)), decisions >> 1)
        bounds = _raised(search, bounds.copy(), kept, free)
        if bounds.min() < np.inf and len(free):
            search.nodes += 1
            term = int(free[widths[free].argmax()])
            children = (entailing(decisions, [2 * term + way], search.implications) for way in (KEEP, DROP))
            stack += [Subproblem(child, bounds) for child in children if child is not None]
        elif bounds.min() < np.inf:
            search.pool.offer(tuple(kept.tolist()))
        least = np.min([np.full_like(bounds, np.inf), *(node.bounds for node in stack)], axis=0)
        search.bounds = np.maximum(search.bounds, least * search.fitter.unit)


def _raised(search: Search, bounds: Floats, kept: Ints, free: Ints) -> Floats:
    """Close the sizes that a node cannot reach or cannot win at, by the cheapest tests first."""
    fitter, thresholds, widths = search.fitter, search.pool.goal().thresholds, np.diff(search.problem.starts)
    bounds[bounds > thresholds] = np.inf
    bounds[widths[kept].sum() + widths[free].sum() + 1 :] = np.inf
    if fitter.full.is_clear and fitter.full.rank == search.problem.n_columns:  # a size is then a sum of widths
        sizes = widths[kept].sum(keepdims=True)
        for width in widths[free]:
            sizes = np.union1d(sizes, sizes + width)
        bounds[~np.isin(np.arange(len(bounds)), sizes)] = np.inf
    elif bounds.min() < np.inf:
        bounds[: fitter.least_rank(tuple(kept.tolist()), enough=np.flatnonzero(bounds < np.inf)[-1] + 1)] = np.inf
    if bounds.min() < np.inf and len(free) and fitter.can_fit_all and fitter.full.is_clear:
        bounds = np.maximum(bounds, fitter.floor_within(tuple(np.union1d(kept, free).tolist())) / fitter.unit)
        bounds[bounds > thresholds] = np.inf
    return bounds
