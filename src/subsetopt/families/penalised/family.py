"""A likelihood under a ridge or limits, as a search sees it."""

import math
from dataclasses import replace

import numpy as np

from subsetopt.core.problem import Problem
from subsetopt.families.glm import engine  # noqa: F401 (it registers itself with the tree)
from subsetopt.families.glm.nodes import Glm
from subsetopt.families.linear.family import LinearFamily
from subsetopt.families.penalised.descent import Descent
from subsetopt.families.penalised.engine import Penalised
from subsetopt.families.penalised.fitter import PenalisedFitter
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.linalg.geometry import RANK_TOLERANCE
from subsetopt.kernels.tree import Tree, slots_for
from subsetopt.search.state import Search

# The fit on all of a node's columns is made up to this many coefficients, and up to the second if rows outnumber them.
FEW_COEFFICIENTS, MANY_COEFFICIENTS = 100, 400
_SLIGHT_RIDGE = 0.1


class PenalisedFamily(LinearFamily):
    fitter: PenalisedFitter
    always_tried = 30
    is_forward = True
    patience = 0.0

    def make_fitter(self, problem: Problem, seconds: float) -> PenalisedFitter:
        return PenalisedFitter(problem, seconds)

    def can_bound(self, seconds: float = math.inf) -> bool:
        """The engine bounds data of any shape, and its fits can be stopped."""
        return True

    def engine(self, search: Search) -> tuple[Penalised | Glm, Tree]:
        m, width, stop = self.problem.n_columns, self.problem.loss.width, search.pool.sizes.stop
        if self._suits_trials(search):
            return self._engine_of_trials(search)
        most_whole = min(max(FEW_COEFFICIENTS, len(self.problem.y) // 2), MANY_COEFFICIENTS) // width
        slots = slots_for(stop + 2, 8 * m * (3 + 2 * width))
        tree = Tree.allocate(search.implications, stop, stop + 2, slots)
        return Penalised.allocate(self.fitter, stop, min(most_whole, m), slots), tree

    def descend(self, search: Search) -> None:
        Descent(search, self.fitter).run()

    def _suits_trials(self, search: Search) -> bool:
        """A slight ridge leaves the bounds from gains weak. With enough rows, those of the plain likelihood are not."""
        problem, m = self.problem, self.problem.n_columns
        is_tall = 2 * m <= len(problem.y) and m * problem.loss.width <= MANY_COEFFICIENTS
        is_quick = self.fitter.seconds_to_fit(m) <= search.clock.limit / 4  # its nodes cannot be stopped
        return problem.limits is None and problem.ridge <= _SLIGHT_RIDGE and is_tall and is_quick

    def _engine_of_trials(self, search: Search) -> tuple[Glm, Tree]:
        """That engine reads sizes off least squares. Under a ridge no column repeats another, so it is given axes."""
        fitter, m = self.fitter, self.problem.n_columns
        axes = padded_zeros(m + 1, m + 1)
        np.fill_diagonal(axes, np.append(fitter.is_counted, True))
        geometry = replace(fitter.geometry, columns=axes, tolerances=np.full(m + 1, RANK_TOLERANCE))
        ols, tree = self.ols_and_tree(search, fitter.rows.saved_per_column, geometry)
        start = np.zeros((m + 1, self.problem.loss.width))
        return Glm.allocate(fitter.rows, ols, start, fitter.null_loss / fitter.unit), tree
