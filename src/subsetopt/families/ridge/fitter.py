"""Fresh fits among many columns, each on a copy of its own few."""

import numpy as np

from subsetopt.core.outcome import ColumnFacts, Fit
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.families.linear.fitter import FullFit
from subsetopt.families.ridge.columns import UnitColumns


class WideFitter:
    """See `Fitter`.

    Attributes:
        sizes: The size of each term.
    """

    floor = 0.0

    def __init__(self, problem: Problem) -> None:
        if "columns" not in problem.shared:
            problem.shared["columns"] = UnitColumns(problem)
        self.problem = problem
        self.columns: UnitColumns = problem.shared["columns"]
        self.unit, self.zero = self.columns.unit, self.columns.zero
        self.null_loss = self.ceiling = self.unit
        self.sizes = np.add.reduceat(self.columns.scales > 0, problem.starts[:-1], dtype=np.int64)
        self.full = FullFit(0.0, int(self.sizes.sum()), np.arange(0))
        self.largest_size = self.full.rank

    def fit(self, subset: Subset) -> Fit:
        columns, ridge = self.problem.columns_of(subset), self.problem.ridge
        coef, residual = self.columns.fit(columns, ridge)
        loss = self.unit * (self.columns.length(residual) ** 2 + ridge * float(coef @ coef))
        return Fit(subset, self.size(subset), loss * (loss > self.zero), *self.columns.in_data_units(columns, coef))

    def seconds_to_fit(self, count: int) -> float:
        return 5e-5 + 1e-9 * len(self.problem.y) * count * (5 + count / 20)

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
