"""A likelihood under a ridge or limits, as a search sees it."""

import math

from subsetopt.core.problem import Problem
from subsetopt.families.linear.family import LinearFamily
from subsetopt.families.penalised.descent import Descent
from subsetopt.families.penalised.engine import Penalised
from subsetopt.families.penalised.fitter import PenalisedFitter
from subsetopt.kernels.tree import Tree, slots_for
from subsetopt.search.state import Search

# The fit on all of a node's columns is made up to this many coefficients, and up to the second if rows outnumber them.
FEW_COEFFICIENTS, MANY_COEFFICIENTS = 100, 400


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

    def engine(self, search: Search) -> tuple[Penalised, Tree]:
        m, width, stop = self.problem.n_columns, self.problem.loss.width, search.pool.sizes.stop
        most_whole = min(max(FEW_COEFFICIENTS, len(self.problem.y) // 2), MANY_COEFFICIENTS) // width
        slots = slots_for(stop + 2, 8 * m * (3 + 2 * width))
        tree = Tree.allocate(search.implications, stop, stop + 2, slots)
        return Penalised.allocate(self.fitter, stop, min(most_whole, m), slots), tree

    def descend(self, search: Search) -> None:
        Descent(search, self.fitter).run()
