"""The score as a loss to minimise, so that the pool, the driver and the claims serve it unchanged.

A subset's shortfall is the greatest relevance of any term, less the subset's score. It is never negative.
"""

import math
from dataclasses import dataclass

import numpy as np

from subsetopt.core.criteria import Linear
from subsetopt.core.outcome import Fit
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.families.mrmr.engine import Overlaps, Scorer
from subsetopt.families.mrmr.measures import directions_of
from subsetopt.families.mrmr.task import ScoreTask
from subsetopt.kernels.tree import Tree
from subsetopt.search.clock import Clock
from subsetopt.search.exact.explorer import Explorer
from subsetopt.search.pool import Pool
from subsetopt.search.state import Search

MAX_TABLED = 2048
"""Redundancy is stored for this many of the most relevant terms, in 32 MB."""

_TABLE_STEP = 128  # rows
_SAVED_BYTES = 1 << 27  # for the nodes that one thread keeps


class ShortfallFitter:
    """Stands in for a `Fitter`. Its "size" counts terms."""

    unit = 1.0

    def __init__(self, problem: Problem, task: ScoreTask) -> None:
        self.problem, self.task, self.zero = problem, task, 1e-12 * task.scale
        most_relevant = np.sort(task.relevance)[-task.size :]
        self.floor = max(task.shortfall(float(most_relevant.mean())) - self.zero, 0.0)

    def fit(self, subset: Subset) -> Fit:
        loss = self.task.shortfall(self.task.score(subset)) if len(subset) == self.task.size else math.inf
        return Fit(subset, len(subset), loss if loss > self.zero else 0.0, np.zeros(len(subset)), 0.0)

    def canonical(self, fit: Fit) -> Fit:
        return fit


def score_pool(problem: Problem, task: ScoreTask, n_best: int) -> Pool:
    """Return a pool whose objective is the negative of the score."""
    sizes = range(task.size, task.size + 1)
    criterion = Linear("negative score", np.ones(sizes.stop), np.full(sizes.stop, -task.shortfall(0.0)))
    return Pool(ShortfallFitter(problem, task), criterion, sizes, n_best, each_size=False)


def overlaps_of(task: ScoreTask, limit: float, clock: Clock) -> Overlaps:
    """Lay a task out for the kernels, which look for shortfalls up to `limit`.

    The table leaves out the terms whose relevance alone rules them out, and takes at most half the time that is left.
    """
    costs = (task.relevance.max() - task.relevance) / task.size
    order = np.argsort(costs, kind="stable")
    contenders = np.count_nonzero(costs <= limit - costs[order[: task.size - 1]].sum())
    width, done, reserve = min(int(contenders), MAX_TABLED), 0, clock.remaining / 2
    table = np.empty((width, width))
    while done < width and (not done or clock.remaining >= reserve):
        rows = slice(done, min(done + _TABLE_STEP, width))
        table[rows, : rows.stop] = task.pair_weight * task.redundancy_block(order[rows], order[: rows.stop])
        table[:done, rows], done = table[rows, :done].T, rows.stop
    table, directions = np.ascontiguousarray(table[:done, :done]), directions_of(task.redundancy, len(costs))
    allowance = 1e-13 * task.scale
    return Overlaps(costs, order, np.argsort(order), table, directions, task.pair_weight, int(task.size), allowance)


def score_tree(search: Search, overlaps: Overlaps) -> Tree:
    """Return room for a walk in which every branch keeps a term first."""
    depth = overlaps.size + 2
    slots = max(4, min(depth, _SAVED_BYTES // (24 * len(overlaps.costs))))
    return Tree.allocate(search.implications, search.pool.sizes.stop, depth, slots)


@dataclass(frozen=True)
class Scoring:
    """A maker of explorers that minimise the shortfall."""

    search: Search
    overlaps: Overlaps

    def __call__(self) -> Explorer:
        tree = score_tree(self.search, self.overlaps)
        return Explorer(Scorer.allocate(self.overlaps, len(tree.owners)), tree)
