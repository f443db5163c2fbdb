"""Fresh fits among many columns, from the few that each subset holds."""

import numpy as np

from subsetopt.core.outcome import ColumnFacts, Fit
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.families.linear.fitter import FullFit, LinearFitter
from subsetopt.families.linear.penalty import stands_alone
from subsetopt.families.ridge.augmented import LimitedAugmentedFitter
from subsetopt.families.ridge.columns import UnitColumns


class WideFitter(LinearFitter):
    """It has no `geometry`, which would be a copy of the data, and makes no fit on all columns.

    Attributes:
        sizes: The size of each term.
    """

    can_fit_all = False

    def __init__(self, problem: Problem) -> None:
        if "columns" not in problem.shared:
            problem.shared["columns"] = UnitColumns(problem)
        self.problem = problem
        self.unit_columns: UnitColumns = problem.shared["columns"]
        self.unit, self.zero = self.unit_columns.unit, self.unit_columns.zero
        self.sizes = np.add.reduceat(self.unit_columns.scales > 0, problem.starts[:-1], dtype=np.int64)
        self.full = FullFit(0.0, int(self.sizes.sum()), np.arange(0))

    def fit(self, subset: Subset) -> Fit:
        columns, ridge = self.problem.columns_of(subset), self.problem.ridge
        coef, residual = self.unit_columns.fit(columns, ridge)
        loss = self.unit * (self.unit_columns.length(residual) ** 2 + ridge * float(coef @ coef))
        fit = Fit(subset, self.size(subset), loss * (loss > self.zero), *self.unit_columns.in_data_units(columns, coef))
        limits = self.problem.limits
        if limits is None or ((limits.low[columns] <= fit.coef) & (fit.coef <= limits.high[columns])).all():
            return fit
        within = LimitedAugmentedFitter(self.problem.restricted(subset)).fit(tuple(range(len(subset))))
        return within._replace(subset=subset, size=fit.size)

    def seconds_to_fit(self, count: int) -> float:
        return 5e-5 + 1e-9 * len(self.problem.y) * count * (5 + count / 20)

    def size(self, subset: Subset) -> int:
        return int(self.sizes[list(subset)].sum())

    def canonical(self, fit: Fit) -> Fit:
        """Remove the terms that are constant, or that limits leave at zero, as far as the constraints allow."""
        if self.problem.limits is not None:
            used = self.used_terms(fit)
            return self.canonical(self.fit(used)) if len(used) < len(fit.subset) else fit
        return self._without_redundant(fit, fit.subset if fit.size < len(fit.coef) else ())

    def column_facts(self) -> ColumnFacts:
        """The columns of a feature that has several are in another basis here, so nothing is said of them."""
        is_alone = stands_alone(self.problem)
        constant = np.flatnonzero(is_alone & (self.unit_columns.scales == 0))
        return ColumnFacts(tuple(constant.tolist()), {}, (), is_alone * self.unit_columns.covariances**2)
