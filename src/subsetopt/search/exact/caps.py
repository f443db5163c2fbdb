"""Raises the bounds of a tree that cannot finish.

Depth-first search keeps the root's bounds almost to its end. A search for losses below some caps is far smaller, and
proves those caps.
"""

import math
from collections.abc import Callable, Iterator
from typing import cast

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.kernels.tree import Goal
from subsetopt.search.exact.driver import Driver
from subsetopt.search.exact.explorer import Explorer
from subsetopt.search.pool import Pool
from subsetopt.search.state import Search

_CAPS = 24


class _Capped:
    """Stands in for a pool, and wants nothing whose loss is above the cap of its size."""

    def __init__(self, pool: Pool, caps: Floats) -> None:
        self.fitter, self.sizes, self.offer = pool.fitter, pool.sizes, pool.offer
        self._pool, self._caps = pool, caps

    def goal(self) -> Goal:
        thresholds, ties, incumbents = self._pool.goal()
        return Goal(np.minimum(thresholds, self._caps), np.minimum(ties, self._caps), incumbents)


def prove_caps(
    search: Search, make_explorer: Callable[[], Explorer], caps: Floats, run: Callable[[Driver], bool]
) -> bool:
    """Let `run` search the open subproblems below these caps, in the kernels' units. Say whether it finished."""
    trial = Search(search.family, cast(Pool, _Capped(search.pool, caps)), search.options, search.clock, search.tuning)
    trial.raise_bounds(search.bounds)
    trial.watchers.append(lambda _: search.pause())
    for tree, frontier in search.frontiers.items():
        trial.frontiers[tree] = [subproblem for subproblem in frontier if (subproblem.bounds < caps).any()]
    try:
        finished = search.pause() and run(Driver(trial, make_explorer))
    finally:
        trial.close()
        search.nodes += trial.nodes
    if finished:
        search.raise_bounds(caps * search.fitter.unit)
    return finished


def narrow_gap(search: Search, work: int | None = None) -> None:
    """Prove rising caps until the time is up, or with a result that repeats, until this much work is done."""

    def run(driver: Driver) -> bool:
        nonlocal work
        if work is None:
            return driver.run(math.inf)
        finished = driver.run_alone(work)
        work -= driver.work
        return finished

    for caps in _each_size(search) if search.pool.each_size else _ever_smaller_gaps(search):
        if not prove_caps(search, search.bounding_explorer, caps, run):
            return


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
