"""Branch and bound by fresh fits, for terms so wide that a kernel would spend too long in one node.

Such terms are few, so the tree is small enough for Python, and every fit can be stopped at the time limit.
"""

import numpy as np

from subsetopt.kernels.tree import DROP, KEEP
from subsetopt.search.explorer import Subproblem, entailing
from subsetopt.search.state import Search


def branch_by_refitting(search: Search) -> None:
    """Search until the proof is done or the time is up. The widest term is dropped first, so cheap fits come first."""
    widths, stack = np.diff(search.problem.starts), [search.whole_tree(search.pool.sizes)]
    while stack and search.pause():
        decisions, bounds = stack.pop()
        kept = np.sort(decisions[decisions & 1 == KEEP] >> 1)
        free = np.setdiff1d(np.arange(len(widths)), decisions >> 1)
        bounds = search.family.refitted_bounds(bounds, search.pool.goal().thresholds, kept, free)
        if bounds.min() < np.inf and len(free):
            search.nodes += 1
            term = int(free[widths[free].argmax()])
            children = (entailing(decisions, [2 * term + way], search.implications) for way in (KEEP, DROP))
            stack += [Subproblem(child, bounds) for child in children if child is not None]
        elif bounds.min() < np.inf:
            search.pool.offer(tuple(kept.tolist()))
        least = np.min([np.full_like(bounds, np.inf), *(node.bounds for node in stack)], axis=0)
        search.raise_bounds(least * search.fitter.unit)
