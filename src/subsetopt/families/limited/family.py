"""Least squares within limits, as a search sees it."""

from functools import cached_property

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.families.limited.engine import BACKOFF, Limited
from subsetopt.families.limited.fitter import LimitedFitter
from subsetopt.families.limited.moves import LimitedScorer, score_additions
from subsetopt.families.linear.enumeration import Enumeration
from subsetopt.families.linear.family import LinearFamily
from subsetopt.families.squared.engine import Squared
from subsetopt.families.squared.pricing import LEAST_PRICED, Pricing
from subsetopt.families.squared.reduced import ReducedProblem
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.linalg.geometry import Geometry
from subsetopt.kernels.ols.state import OlsState
from subsetopt.kernels.tree import Tree
from subsetopt.search.explorer import Explorer
from subsetopt.search.state import Search

_BATCH_WORK = 20_000_000  # rows times columns, in a few hundredths of a second
_RELAXED_NODE_SECONDS = 0.25


class LimitedFamily(LinearFamily):
    fitter: LimitedFitter
    always_tried = 64

    def make_fitter(self, problem: Problem, seconds: float) -> LimitedFitter:
        return LimitedFitter(problem, problem.geometry if isinstance(problem, ReducedProblem) else None, seconds)

    def can_bound(self, seconds: float = np.inf) -> bool:
        """A fit within limits bounds data of any shape, and can be stopped."""
        return True

    def has_slow_fits(self) -> bool:
        return False

    def engine(self, search: Search) -> tuple[Limited, Tree]:
        problem, fitter, m, stop = self.problem, self.fitter, self.problem.n_columns, search.pool.sizes.stop
        if self._is_relaxed:
            ols, tree = self.ols_and_tree(search)
        else:  # a kernel has one type, so it needs a state even where it is not used
            ols = OlsState.allocate(_NO_GEOMETRY, np.arange(2), 1, False, False)
            tree = Tree.allocate(search.implications, stop, stop + 2, 1)
        priced, least = m if self._is_relaxed else 1, 4 if search.tuning.every_bound else LEAST_PRICED
        reach = fitter.limits.reach
        return Limited(
            whole=fitter.workspace(),
            leaf=fitter.workspace(stop),
            starts=problem.starts,
            term_of=problem.term_of_column,
            chosen=np.empty(m, np.int64),
            reach=reach,
            by_reach=np.argsort(-reach) if fitter.limits.total else np.arange(0),
            is_relaxed=self._is_relaxed,
            squared=Squared(ols, Pricing.allocate(priced, least)),
            pricing=Pricing.allocate(priced, least),
            saved=padded_zeros(priced),
            backoff=np.zeros(1, BACKOFF),
        ), tree

    def node_seconds(self) -> float:
        return 2e-9 * self.problem.n_columns * self.height * (2 if self._is_relaxed else 4)

    def enumeration(self, search: Search, largest: int) -> Enumeration:
        return _BoundingEnumeration(self, search, largest)

    def leaf_seconds(self, size: int) -> float:
        return 1e-9 * (300 + 2 * size * (16 + self.height))

    def move_scorer(self, search: Search) -> LimitedScorer:
        m, moves = self.problem.n_columns, self.neighbourhood(search, self.fitter.geometry.columns, refits=True)
        return LimitedScorer(
            moves, self.fitter.workspace(2 * search.pool.sizes.stop), np.empty(m, np.int64), padded_zeros(m)
        )

    def first_guess(self, sizes: range) -> Subset:
        """Under a sum, take the terms that can supply most of it until it is met, and of those the best alone."""
        problem, limits = self.problem, self.fitter.limits
        if not limits.total:
            return super().first_guess(sizes)
        rules, widths, firsts = problem.rules, np.diff(problem.starts), problem.starts[:-1]
        subset, reach = rules.smallest, np.minimum(np.add.reduceat(limits.reach, firsts), 1.0)
        for term in np.lexsort((-np.add.reduceat(self.fitter.columns.explained(), firsts), -reach / widths)).tolist():
            if reach[list(subset)].sum() >= 1 - 1e-14:
                break
            larger = rules.adding(subset, [term])
            if widths[list(larger)].sum() <= sizes[-1] and rules.allows(larger):
                subset = larger
        return subset

    def addition_batch(self, chosen: int) -> int:
        return max(16, _BATCH_WORK // ((chosen + 4) * self.height))

    def losses_after_adding(self, chosen: Ints, candidates: Ints) -> Floats:
        losses = np.full(len(candidates), np.nan)
        score_additions(self.fitter.workspace(len(chosen) + 1), np.append(chosen, 0), candidates, losses)
        return losses * self.fitter.unit

    @cached_property
    def _is_relaxed(self) -> bool:
        """Whether the engine for plain least squares can take part: only then is size rank, and no column a copy."""
        full = self.fitter.full
        return full.is_clear and full.rank == self.problem.n_columns and super().can_bound(_RELAXED_NODE_SECONDS)


class _BoundingEnumeration(Enumeration):
    """The one engine serves here too, and takes at most about as long as fitting every subset."""

    def __call__(self) -> Explorer:
        return self.family.bounding_explorer(self.search)


_NO_GEOMETRY = Geometry(padded_zeros(2, 1), np.ones(2), np.zeros(2), np.ones(2), np.zeros(1), 1.0)
