"""Absolute and quantile loss, as a search sees them."""

from functools import cached_property, partial

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.problem import Problem
from subsetopt.families.forms import ResidualForm
from subsetopt.families.linear.family import LinearFamily
from subsetopt.families.quantile.engine import Quantile
from subsetopt.families.quantile.fitter import QuantileFitter, QuantileWorkspace
from subsetopt.families.quantile.many_rows import Merged
from subsetopt.families.quantile.moves import QuantileScorer, score_additions
from subsetopt.families.quantile.remerging import FAR, RemergingExplorer
from subsetopt.families.quantile.smoothing import Smoothing
from subsetopt.kernels.tabu import SweepScorer
from subsetopt.kernels.tree import Tree
from subsetopt.search.explorer import Explorer
from subsetopt.search.state import Search

_BATCH_WORK = 5_000_000  # rows times columns, in a few hundredths of a second
_NODES_PER_COLUMN = 30  # before penalties start
_NEVER = 1 << 62
_MANY_ROWS = 20_000  # from here on, a fresh fit is quicker than a warm one on all rows


class QuantileFamily(LinearFamily):
    fitter: QuantileFitter
    always_tried = 45
    core_share = 1.0

    def make_fitter(self, problem: Problem, seconds: float) -> QuantileFitter:
        return QuantileFitter(problem, seconds)

    def engine(self, search: Search, merged: Merged | None = None) -> tuple[Quantile, Tree]:
        ols, tree = self.ols_and_tree(search, merged.n if merged else len(self.problem.y))
        has_price = not search.pool.each_size and self.fitter.many_rows is None
        wait = 0 if search.tuning.every_bound else _NODES_PER_COLUMN * self.problem.n_columns if has_price else _NEVER
        return Quantile.allocate(self.fitter, ols, merged, wait), tree

    def bounding_explorer(self, search: Search) -> Explorer:
        fitter, far = self.fitter, 1.0 if search.tuning.every_bound else FAR
        if fitter.many_rows and fitter.anchor and fitter.full.is_clear:
            return RemergingExplorer(
                partial(self.engine, search), fitter.many_rows, fitter.anchor, lambda: self._smoothing, far
            )
        return super().bounding_explorer(search)

    def node_seconds(self) -> float:
        return 2e-9 * self.problem.n_columns * (self.problem.n_columns + 2 * len(self.problem.y))

    def leaf_workspace(self, capacity: int) -> QuantileWorkspace:
        return self.fitter.workspace(capacity, coordinates=False)

    def leaf_seconds(self, size: int) -> float:
        return 1e-9 * (500 + len(self.problem.y) * (size + 2) ** 2)

    @property
    def estimates_moves(self) -> bool:  # type: ignore[override]
        return self._surrogate is not None

    def move_scorer(self, search: Search) -> SweepScorer | QuantileScorer:
        if self._surrogate is not None:
            return SweepScorer(self.neighbourhood(search, self._surrogate))
        return QuantileScorer.allocate(self.fitter, self.neighbourhood(search, self.fitter.geometry.columns, True))

    def mixed_integer_form(self) -> ResidualForm:
        return ResidualForm(self.fitter, self.fitter.rows, self.fitter.loss.slopes)

    def addition_batch(self, chosen: int) -> int:
        n = len(self.problem.y)
        return max(16, _BATCH_WORK // ((chosen + 4) * n)) if n < _MANY_ROWS else 0

    def losses_after_adding(self, chosen: Ints, candidates: Ints) -> Floats:
        losses = np.full(len(candidates), np.nan)
        score_additions(self.fitter.workspace(len(chosen) + 1, coordinates=False, slots=2), chosen, candidates, losses)
        return losses * self.fitter.unit

    @cached_property
    def _smoothing(self) -> Smoothing | None:
        many_rows, anchor = self.fitter.many_rows, self.fitter.anchor
        return Smoothing.of(many_rows, anchor) if many_rows and anchor else None

    @cached_property
    def _surrogate(self) -> Floats | None:
        """With an anchor, columns and a target on which least squares can stand in for this loss.

        Many rows that had no time for an anchor have none for the simplex method either. Their own target must do.
        """
        many_rows, anchor = self.fitter.many_rows, self.fitter.anchor
        if many_rows and not self.fitter.can_fit_all:
            return self.fitter.geometry.columns
        return many_rows.surrogate(anchor) if many_rows and anchor else None
