"""The mixed model: the least loss of another family, among the subsets that reach a minimum score."""

from collections.abc import Callable

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.criteria import least_loss
from subsetopt.core.outcome import Fit
from subsetopt.core.rules import Subset
from subsetopt.families.forms import ResidualForm
from subsetopt.families.linear.family import LinearFamily
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.families.mrmr.descent import best_swaps, swap_gains
from subsetopt.families.mrmr.engine import Scorer
from subsetopt.families.mrmr.family import ScoreFamily
from subsetopt.families.mrmr.mixed_engine import Mixed, MixedByLeaves
from subsetopt.families.mrmr.task import ScoreTask
from subsetopt.search.explorer import Explorer
from subsetopt.search.pool import Pool
from subsetopt.search.state import Search

_TRIED_SWAPS = 12  # refitted at each step of the descent
_ALWAYS_TRIED = 64  # terms


class MixedFamily(ScoreFamily):
    """Serves several minimum scores at once, from the highest down. The i-th has the "size" task.size + i.

    Its pool must start with a subset that reaches them all.
    """

    patience = 0.0

    def __init__(self, regression: LinearFamily, task: ScoreTask, minimum_scores: Floats) -> None:
        self.regression, self.task, self.fitter = regression, task, regression.fitter
        self.minimum_scores = dict(enumerate(minimum_scores.tolist(), start=task.size))
        self._limits = {level: task.shortfall(score) for level, score in self.minimum_scores.items()}
        self.always_tried = regression.problem.n_columns if self.largest_size <= _ALWAYS_TRIED else 0

    @property
    def has_doubtful_rank(self) -> bool:
        return self.regression.has_doubtful_rank

    def pool(self, n_best: int) -> Pool:
        return _MixedPool(self, n_best)

    def watch(self, guard: Callable[[float], None] | None) -> None:
        self.regression.watch(guard)

    def bounding_explorer(self, search: Search) -> Explorer:
        """Prune on the score, and on the loss if the number of terms is sure to be the rank."""
        regression, problem, full = self.regression, search.problem, self.regression.fitter.full
        if full.rank == problem.n_terms == problem.n_columns and full.is_clear and regression.can_bound():
            kind, (loss, tree) = Mixed, regression.engine(search)
        else:
            widest = np.sort(np.diff(problem.starts))[-self.task.size :]
            kind, loss, tree = MixedByLeaves, regression.leaf_workspace(int(widest.sum())), self._tree(search)
        scorer = Scorer.allocate(self.overlaps(search), len(tree.owners))
        return Explorer(kind.allocate(scorer, loss, np.array([*self._limits.values()]), problem.starts), tree)

    def descend(self, search: Search) -> None:
        """Take swaps that lower the loss and keep the score, trying those that least squares favours."""
        task, pool = self.task, search.pool
        for level, minimum in self.minimum_scores.items():
            last = None
            while (best := pool.rankings[level if pool.each_size else 0][0].fit.subset) != last and search.pause():
                last, keeps_score = best, task.score(best) + swap_gains(task, best) >= minimum
                merits = np.where(keeps_score, _explained(self.regression.fitter, best), -np.inf)
                for subset in best_swaps(task.rules, best, merits, _TRIED_SWAPS):
                    pool.offer(subset)

    def mixed_integer_form(self) -> ResidualForm:
        return self.regression.mixed_integer_form()._replace(constraint=(super().mixed_integer_form(), self._limits))

    def _limit(self, search: Search) -> float:
        return max(self._limits.values())


class _MixedPool(Pool):
    """Keeps a ranking for each minimum score."""

    def __init__(self, family: MixedFamily, n_best: int) -> None:
        sizes = range(family.task.size, max(family.minimum_scores) + 1)
        super().__init__(family.fitter, least_loss(sizes[-1]), sizes, n_best, each_size=len(sizes) > 1)
        self.family, self._level = family, sizes.start

    def offer(self, subset: Subset) -> bool:
        if len(subset) != self.sizes.start:
            return False
        score, entered = self.family.task.score(subset), False
        for level, minimum in self.family.minimum_scores.items():
            if score >= minimum:
                self._level = level
                entered |= super().offer(subset)
        return entered

    def refit(self, subset: Subset) -> Fit:
        """A term that adds no rank still counts in the score, so it stays."""
        return self.fitter.fit(subset)._replace(size=self._level)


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
