"""Logistic, Poisson, multinomial and Cox loss, as a search sees them."""

import math
from functools import cached_property

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.problem import Problem
from subsetopt.families.glm import engine  # noqa: F401 (it registers itself with the tree)
from subsetopt.families.glm.fitter import GlmFitter
from subsetopt.families.glm.leaves import Leaves
from subsetopt.families.glm.moves import GlmScorer, score_additions, surrogate
from subsetopt.families.glm.nodes import Glm
from subsetopt.families.linear.family import LinearFamily
from subsetopt.kernels.tabu import SweepScorer
from subsetopt.kernels.tree import Tree
from subsetopt.search.state import Search

_BATCH_SECONDS = 0.03
_TALL_ROWS, _TALL_RATIO = 500, 20  # rows, and rows for each column, from which the loss is nearly quadratic
_FAR = 10.0  # unless a column moves some predictor this far, as heavy tails and separation do


class GlmFamily(LinearFamily):
    fitter: GlmFitter
    always_tried = 45

    def make_fitter(self, problem: Problem, seconds: float) -> GlmFitter:
        return GlmFitter(problem, seconds)

    def engine(self, search: Search) -> tuple[Glm, Tree]:
        fitter, (ols, tree) = self.fitter, self.ols_and_tree(search, self.fitter.rows.saved_per_column)
        full = fitter.solution(np.arange(self.problem.n_columns)).coefficients
        return Glm.allocate(fitter.rows, ols, full, fitter.empty_loss), tree

    def can_bound(self, seconds: float = math.inf) -> bool:
        return super().can_bound(seconds) and self.node_seconds() <= seconds

    def node_seconds(self) -> float:
        return self.fitter.seconds_to_fit(self.problem.n_columns) / 5

    def leaf_workspace(self, capacity: int) -> Leaves:
        return Leaves.allocate(self.fitter, capacity)

    def leaf_seconds(self, size: int) -> float:
        return 2e-6 + self.fitter.seconds_to_fit(size) / 3

    @property
    def height(self) -> int:
        return super().height if self.estimates_moves else len(self.problem.y) * self.fitter.width

    @property
    def estimates_moves(self) -> bool:  # type: ignore[override]
        return self._surrogate is not None

    def move_scorer(self, search: Search) -> SweepScorer | GlmScorer:
        if self._surrogate is not None:
            return SweepScorer(self.neighbourhood(search, self._surrogate))
        return GlmScorer.allocate(self.fitter, self.neighbourhood(search, self.fitter.geometry.columns, True))

    def addition_batch(self, chosen: int) -> int:
        batch = int(_BATCH_SECONDS / self.leaf_seconds(chosen + 1))
        return batch if batch > 2 else 0

    def losses_after_adding(self, chosen: Ints, candidates: Ints) -> Floats:
        losses = np.full(len(candidates), np.nan)
        score_additions(self.leaf_workspace(len(chosen) + 1), chosen, candidates, losses)
        return losses * self.fitter.unit

    @cached_property
    def _surrogate(self) -> Floats | None:
        """On tall data with one predictor, columns and a target on which least squares can stand in for this loss."""
        fitter, n, m = self.fitter, len(self.problem.y), self.problem.n_columns
        is_tall = n >= max(_TALL_ROWS, _TALL_RATIO * m) and fitter.width == 1
        if not (is_tall and fitter.full.loss > 0 and fitter.full.rank):
            return None
        shifts = fitter.solution(np.arange(m)).coefficients[:-1, 0] * fitter.rows.extents[:-1]
        return surrogate(fitter) if np.abs(shifts).max() < _FAR else None
