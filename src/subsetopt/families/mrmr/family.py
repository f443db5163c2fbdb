"""The mRMR score as a loss to minimise, so that every part of the search serves it unchanged.

A subset's shortfall is the greatest relevance of any term, less the subset's score. It is never negative.
"""

import math
import threading
from typing import Any

import numpy as np

from subsetopt.core.criteria import Linear
from subsetopt.core.outcome import Fit
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.families.forms import PairwiseForm
from subsetopt.families.mrmr.descent import best_swaps, swap_gains
from subsetopt.families.mrmr.engine import Overlaps, Scorer
from subsetopt.families.mrmr.measures import directions_of
from subsetopt.families.mrmr.moves import SwapScorer
from subsetopt.families.mrmr.task import ScoreTask
from subsetopt.kernels.tree import Tree
from subsetopt.search.clock import Clock
from subsetopt.search.explorer import Explorer
from subsetopt.search.family import Family
from subsetopt.search.pool import Pool
from subsetopt.search.state import Search

MAX_TABLED = 2048
"""Redundancy is stored for this many of the most relevant terms, in 32 MB."""

_TABLE_STEP = 128  # rows
_SAVED_BYTES = 1 << 27  # for the nodes that one thread keeps
_TABULATING = threading.Lock()  # threads that start together share one table


class ShortfallFitter:
    """A `Fitter` whose sizes count terms."""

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


class ScoreFamily(Family):
    """The search for the greatest score."""

    is_forward = True
    patience = 0.01
    size_advice = "Change the size, or remove a constraint."
    _overlaps: Overlaps | None = None

    def __init__(self, problem: Problem, task: ScoreTask) -> None:
        self.task, self.fitter = task, ShortfallFitter(problem, task)

    @property
    def largest_size(self) -> int:
        return len(self.task.relevance)

    @property
    def height(self) -> int:
        return self.task.size

    def pool(self, n_best: int) -> Pool:
        """Return a pool whose objective is the negative of the score."""
        sizes = range(self.task.size, self.task.size + 1)
        criterion = Linear("negative score", np.ones(sizes.stop), np.full(sizes.stop, -self.task.shortfall(0.0)))
        return Pool(self.fitter, criterion, sizes, n_best, each_size=False)

    def overlaps(self, search: Search) -> Overlaps:
        with _TABULATING:
            if self._overlaps is None:
                self._overlaps = _tabulate(self.task, self._limit(search), search.clock)
            return self._overlaps

    def bounding_explorer(self, search: Search) -> Explorer:
        overlaps, tree = self.overlaps(search), self._tree(search)
        return Explorer(Scorer.allocate(overlaps, len(tree.owners)), tree)

    def move_scorer(self, search: Search) -> SwapScorer:
        return SwapScorer.allocate(self.overlaps(search), search.implications)

    def descend(self, search: Search) -> None:
        """Let the terms that are outside the table improve the best subset."""
        pool, last = search.pool, None
        while self.largest_size > MAX_TABLED and pool.best and pool.best.fit.subset != last and search.pause():
            last = pool.best.fit.subset
            gains = swap_gains(self.task, last)
            for subset in best_swaps(self.task.rules, last, np.where(gains > 0, gains, -np.inf), count=1):
                pool.offer(subset)

    def mixed_integer_form(self) -> Any:
        """The base is the shortfall of the most relevant terms, so an offset or a scale of the relevance drops out."""
        task = self.task
        leaders = np.argsort(-task.relevance, kind="stable")[: task.size]
        costs = np.abs(task.relevance - task.relevance[leaders[-1]]) / task.size
        base, is_leader = task.shortfall(float(task.relevance[leaders].mean())), np.isin(range(len(costs)), leaders)
        return PairwiseForm(task.size, base, is_leader, costs, task.pair_weight * np.triu(task.redundancy_matrix()))

    def _limit(self, search: Search) -> float:
        """Return the greatest shortfall that is of interest."""
        return search.pool.goal().thresholds[self.task.size]

    def _tree(self, search: Search) -> Tree:
        """Return room for a walk in which every branch keeps a term first."""
        depth = self.task.size + 2
        slots = max(4, min(depth, _SAVED_BYTES // (24 * self.largest_size)))
        return Tree.allocate(search.implications, search.pool.sizes.stop, depth, slots)


def _tabulate(task: ScoreTask, limit: float, clock: Clock) -> Overlaps:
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
