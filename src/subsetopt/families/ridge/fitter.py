"""Fresh fits among many columns, each on a copy of its own few."""

import numpy as np

from subsetopt.core.outcome import ColumnFacts, Fit
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.families.linear.fitter import FullFit
from subsetopt.families.ridge.augmented import AugmentedFitter
from subsetopt.families.ridge.columns import UnitColumns, dense_geometry


class WideFitter:
    """See `Fitter`.

    Attributes:
        sizes: The size of each term.
    """

    floor = 0.0

    def __init__(self, problem: Problem) -> None:
        self.problem, nothing = problem, problem.restricted(())
        empty = AugmentedFitter(nothing)
        self.unit, self.zero = empty.unit, empty.zero
        self.null_loss = self.ceiling = empty.null_loss
        self.columns = UnitColumns(problem, dense_geometry(nothing, reduce=False).columns[-1])
        self.sizes = np.add.reduceat(self.columns.scales > 0, problem.starts[:-1], dtype=np.int64)
        self.full = FullFit(0.0, int(self.sizes.sum()), np.arange(0))
        self.largest_size = self.full.rank

    def fit(self, subset: Subset) -> Fit:
        fit = AugmentedFitter(self.problem.restricted(subset)).fit(tuple(range(len(subset))))
        return fit._replace(subset=subset, size=self.size(subset))

    def seconds_to_fit(self, count: int) -> float:
        return 3e-4 + 1e-9 * len(self.problem.y) * count * (20 + count / 4)

    def size(self, subset: Subset) -> int:
        return int(self.sizes[list(subset)].sum())

    def canonical(self, fit: Fit) -> Fit:
        """Remove the constant terms, latest first, as far as the constraints allow."""
        subset, rules = fit.subset, self.problem.rules
        for term in reversed(fit.subset if fit.size < len(fit.coef) else ()):
            smaller = rules.removing(subset, [term])
            if rules.allows(smaller) and self.size(smaller) == fit.size:
                subset = smaller
        return fit if subset == fit.subset else self.fit(subset)

    def column_facts(self) -> ColumnFacts:
        """The columns of a feature that has several are in another basis here, so nothing is said of them."""
        starts = self.problem.starts if self.problem.feature_starts is None else self.problem.feature_starts
        is_alone = np.repeat(np.diff(starts) == 1, np.diff(starts))
        constant = np.flatnonzero(is_alone & (self.columns.scales == 0))
        return ColumnFacts(tuple(constant.tolist()), {}, (), is_alone * self.columns.covariances**2)
