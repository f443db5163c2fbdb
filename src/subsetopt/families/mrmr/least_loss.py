"""The search of the mixed model: the least loss among the subsets that score at least some floor."""

import itertools
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.criteria import least_loss
from subsetopt.core.outcome import Fit, Status
from subsetopt.core.rules import Subset
from subsetopt.families.linear.family import LinearFamily
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.families.mrmr.best_score import attempt, may_give_up, solver_of
from subsetopt.families.mrmr.engine import Overlaps, Scorer
from subsetopt.families.mrmr.mixed_engine import Mixed
from subsetopt.families.mrmr.moves import Swaps
from subsetopt.families.mrmr.shortfall import overlaps_of, score_tree
from subsetopt.families.mrmr.task import ScoreTask
from subsetopt.search.exact.driver import Driver
from subsetopt.search.exact.explorer import Explorer
from subsetopt.search.exact.methods import prove
from subsetopt.search.pool import Pool
from subsetopt.search.running import begin
from subsetopt.search.state import Search

_TRIED_SWAPS = 12  # refitted at each step of the descent
_NEVER_HOPELESS = 64  # terms; on more, "auto" makes only an attempt


class FloorPool(Pool):
    """Keeps a ranking for each floor, from the highest down. Floor i has the "size" task.size + i. See `Mixed`."""

    fitter: LinearFitter

    def __init__(self, fitter: LinearFitter, task: ScoreTask, floors: Floats, n_best: int) -> None:
        sizes = range(task.size, task.size + len(floors))
        super().__init__(fitter, least_loss(sizes[-1]), sizes, n_best, each_size=len(floors) > 1)
        self.task, self.floors, self._level = task, floors, task.size

    def offer(self, subset: Subset) -> bool:
        if len(subset) != self.task.size:
            return False
        score, entered = self.task.score(subset), False
        for level, floor in zip(self.sizes, self.floors, strict=True):
            if score >= floor:
                self._level = level
                entered |= super().offer(subset)
        return entered

    def leader(self, level: int) -> Subset:
        return self.rankings[level if self.each_size else 0][0].fit.subset

    def refit(self, subset: Subset) -> Fit:
        """A term that adds no rank still counts in the score, so it stays."""
        return self.fitter.fit(subset)._replace(size=self._level)


@dataclass(frozen=True)
class Mixing:
    """A maker of explorers that prune on the score, and on the loss if size and rank are sure to agree."""

    search: Search
    overlaps: Overlaps
    limits: Floats

    def __call__(self) -> Explorer:
        family = cast(LinearFamily, self.search.family)
        search, problem, fitter = self.search, self.search.problem, family.fitter
        loss: Any
        if fitter.full.rank == problem.n_terms == problem.n_columns and fitter.full.is_clear and family.can_bound():
            loss, tree = family.engine(search)
        else:
            widest = np.sort(np.diff(problem.starts))[-self.overlaps.size :]
            loss, tree = family.leaf_workspace(int(widest.sum())), score_tree(search, self.overlaps)
        scorer = Scorer.allocate(self.overlaps, len(tree.owners))
        return Explorer(Mixed.allocate(scorer, loss, self.limits, problem.starts), tree)


@dataclass(frozen=True)
class LeastLoss:
    """Runs the method that the options name. The pool already holds a subset that meets every floor."""

    pool: FloorPool

    def run(self, search: Search) -> Status:
        task, options = self.pool.task, search.options
        if solver := solver_of(options):
            return self._ask(solver, search)
        for level, floor in zip(self.pool.sizes, self.pool.floors, strict=True):
            self._descend(search, level, floor)
        if options.method in ("stepwise", "tabu"):
            return "heuristic"
        limits = np.array([task.shortfall(floor) for floor in self.pool.floors])
        driver = Driver(search, Mixing(search, overlaps_of(task, limits[-1], search.clock), limits))
        if may_give_up(options) and search.problem.n_terms > _NEVER_HOPELESS:
            return attempt(driver)
        prove(driver, None)
        return "time_limit"

    def _ask(self, solver: Any, search: Search) -> Status:
        """Solve one model for each floor."""
        pool, statuses = self.pool, set()
        if not pool.each_size:
            return solver.least_loss(pool.task, pool.floors[0], search)
        for level, floor in zip(pool.sizes, pool.floors, strict=True):
            part = begin(
                search.family,
                FloorPool(pool.fitter, pool.task, np.array([floor]), pool.n_best),
                search.options,
                search.clock,
            )
            part.pool.offer(pool.leader(level))
            statuses.add(solver.least_loss(pool.task, floor, part))
            for entry in part.pool.rankings[0]:
                pool.offer(entry.fit.subset)
            search.raise_bounds(part.bounds[-1], range(level, level + 1))
            search.nodes += part.nodes
        return "heuristic" if "heuristic" in statuses else "time_limit"

    def _descend(self, search: Search, level: int, floor: float) -> None:
        """Take swaps that lower the loss and keep the score, trying those that least squares favours."""
        pool, last = self.pool, None
        while pool.leader(level) != last and search.pause():
            last = pool.leader(level)
            swaps = Swaps(pool.task, last, np.arange(search.problem.n_terms))
            merits = np.where(pool.task.score(last) + swaps.gains() >= floor, _explained(pool.fitter, last), -np.inf)
            for *_, subset in itertools.islice(swaps.allowed(merits), _TRIED_SWAPS):
                pool.offer(subset)


def _explained(fitter: LinearFitter, subset: Subset) -> Floats:
    """Return the share of the target's variance that is explained once each member gives way to each term.

    A term of several columns is credited with the sum of what they add alone.
    """
    problem, columns = fitter.problem, fitter.geometry.columns
    explained = np.empty((len(subset), problem.n_terms))
    for leaving in range(len(subset)):
        basis = np.linalg.qr(columns[problem.columns_of(subset[:leaving] + subset[leaving + 1 :])].T)[0]
        along = columns @ basis
        covariances = columns[:-1] @ (columns[-1] - basis @ along[-1])
        gains = covariances**2 / np.maximum(1 - (along[:-1] ** 2).sum(axis=1), 1e-10)
        explained[leaving] = along[-1] @ along[-1] + np.add.reduceat(gains, problem.starts[:-1])
    return explained
