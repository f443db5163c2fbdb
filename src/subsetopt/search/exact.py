"""Branch and bound, started and helped along by tabu search."""

import math
from dataclasses import dataclass

import numpy as np

from subsetopt.engines.squared import Squared
from subsetopt.engines.tree import KEEP, Tree
from subsetopt.outcome import Status
from subsetopt.search.driver import Driver
from subsetopt.search.explorer import Explorer, Subproblem, entailing
from subsetopt.search.state import Search
from subsetopt.search.tabu import Scout

_SAVED_BYTES = 1 << 28  # for the nodes that one thread keeps


def make_explorer(search: Search) -> Explorer:
    problem, sizes = search.problem, search.pool.sizes.stop
    depth = problem.n_terms + 2
    slots = max(2, min(depth, _SAVED_BYTES // (24 * (problem.n_columns + 16) ** 2)))
    engine = Squared.allocate(search.fitter.geometry, np.array(problem.starts, np.int64), slots, search.pool.n_best == 1)
    return Explorer(engine, Tree.allocate(search.implications, sizes, depth, slots))


def whole_tree(search: Search) -> Subproblem:
    forced = [2 * term + KEEP for term in search.problem.rules.forced]
    decisions = entailing(np.arange(0), forced, search.implications)
    assert decisions is not None
    return Subproblem(decisions, search.bounds / search.fitter.unit)


@dataclass(frozen=True)
class Exact:
    def run(self, search: Search) -> Status:
        scout = Scout(search)
        driver = Driver(search, lambda: make_explorer(search), [whole_tree(search)])
        scout.glance(moves=10, work=50_000_000)
        if driver.run_alone(1_000_000):
            return "time_limit"
        seconds, moves = 0.02, 10
        while not driver.run(seconds) and search.pause():
            scout.survey(moves, work=int(seconds * 1e9 / 100))
            seconds, moves = 8 * seconds, 8 * moves
        return "time_limit"
