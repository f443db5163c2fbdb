"""Raises the bounds of a tree that cannot finish.

Depth-first search keeps the root's bounds almost to its end. A search for losses below some caps is far smaller, and
proves those caps.
"""

import math
from collections.abc import Iterator
from typing import cast

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.kernels.tree import Goal
from subsetopt.search.exact.driver import Driver
from subsetopt.search.pool import Pool
from subsetopt.search.state import Search

_CAPS = 24
_LEAST_GROWTH = 1.5  # of the work, from one cap to the next
_LEAST_MEASURED = 1_000_000  # work; less is mostly overhead, and says nothing of the growth


class _Capped:
    """Stands in for a pool, and wants nothing whose loss is above the cap of its size."""

    def __init__(self, pool: Pool, caps: Floats) -> None:
        self.fitter, self.sizes, self.offer = pool.fitter, pool.sizes, pool.offer
        self._pool, self._caps = pool, caps

    def goal(self) -> Goal:
        thresholds, ties, incumbents = self._pool.goal()
        return Goal(np.minimum(thresholds, self._caps), np.minimum(ties, self._caps), incumbents)


def narrow_gap(search: Search, work: float = math.inf, enough: float = 0.0) -> float:
    """Prove rising caps until the time is up, or with a result that repeats, until this much work is done.

    The work grows by a steady factor from cap to cap. So this also returns a forecast of the seconds that a whole proof
    takes, and stops as soon as that is under `enough`.
    """
    all_caps = list(_each_size(search) if search.pool.each_size else _ever_smaller_gaps(search))
    last, growth, forecast = _LEAST_MEASURED, _LEAST_GROWTH, 0.0
    for left, caps in zip(range(len(all_caps), 0, -1), all_caps, strict=True):
        finished, spent = _prove_caps(search, caps, work)
        work, spent = work - spent, max(spent, _LEAST_MEASURED)
        growth = min(max(spent / last, _LEAST_GROWTH if finished else growth), 1e3)
        forecast = 1e-9 * last * growth ** min(left, _CAPS)
        if not finished or (last > 10 * _LEAST_MEASURED and forecast < enough):
            break
        last = spent
    return forecast


def _prove_caps(search: Search, caps: Floats, work: float) -> tuple[bool, int]:
    """Search the open subproblems below these caps, in the kernels' units. Return whether that ended, and its work."""
    if not search.pause():
        return False, 0
    trial = Search(search.family, cast(Pool, _Capped(search.pool, caps)), search.options, search.clock, search.tuning)
    trial.raise_bounds(search.bounds)
    trial.watchers.append(lambda _: search.pause())
    for tree, frontier in search.frontiers.items():
        trial.frontiers[tree] = [subproblem for subproblem in frontier if (subproblem.bounds < caps).any()]
    try:
        driver = Driver(trial, search.bounding_explorer)
        finished = driver.run(math.inf) if work == math.inf else driver.run_alone(int(work))
    finally:
        trial.close()
        search.nodes += trial.nodes
    if finished:
        search.raise_bounds(caps * search.fitter.unit)
    return finished, driver.work


def _each_size(search: Search) -> Iterator[Floats]:
    """On a path, whole proofs of the small sizes are worth most, and come soonest."""
    for size in np.flatnonzero(search.bounds < np.inf):
        yield np.where(np.arange(len(search.bounds)) == size, np.inf, -np.inf)


def _ever_smaller_gaps(search: Search) -> Iterator[Floats]:
    thresholds = search.pool.goal().thresholds
    has_threshold = (thresholds > 0) & (thresholds < np.inf)
    share = np.min(search.bounds[has_threshold] / search.fitter.unit / thresholds[has_threshold], initial=1.0)
    for fraction in np.linspace(share, 1, _CAPS + 1)[1:-1]:
        yield np.where(has_threshold, fraction * thresholds, -np.inf)
    yield np.full_like(thresholds, np.inf)
