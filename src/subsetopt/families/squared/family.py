"""Least squares, as a search sees it."""

from functools import cached_property

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.families.forms import ResidualForm
from subsetopt.families.linear.enumeration import Enumeration
from subsetopt.families.linear.family import LinearFamily
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.families.squared import term_basis
from subsetopt.families.squared.additions import score_additions
from subsetopt.families.squared.deletions import floors_after_deleting
from subsetopt.families.squared.engine import Squared
from subsetopt.families.squared.forward_scan import SquaredForward, gram_triangle
from subsetopt.families.squared.pricing import LEAST_PRICED, Pricing
from subsetopt.families.squared.reduced import ReducedProblem
from subsetopt.kernels.forward import Forward
from subsetopt.kernels.linalg.geometry import Geometry
from subsetopt.kernels.linalg.orthogonal import QrWorkspace
from subsetopt.kernels.tabu import SweepScorer
from subsetopt.kernels.tree import Tree
from subsetopt.search.state import Search

_LEAST_REBASED = 14  # terms; a tree on fewer ends sooner than new bases are found
_MAX_TRIANGLE_COLUMNS = 6000  # 144 MB
_BATCH_WORK = 100_000_000  # multiplications in a few hundredths of a second


class SquaredFamily(LinearFamily):
    always_tried = 64
    prices_twins = True

    def make_fitter(self, problem: Problem, seconds: float) -> LinearFitter:
        return LinearFitter(problem, problem.geometry if isinstance(problem, ReducedProblem) else None, seconds)

    def engine(self, search: Search) -> tuple[Squared, Tree]:
        problem, every_bound = self.problem, search.tuning.every_bound
        rebases = problem.n_columns > problem.n_terms >= (0 if every_bound else _LEAST_REBASED)
        ols, tree = self.ols_and_tree(search, 0, *(self._rebased if rebases and self.fitter.full.is_clear else ()))
        return Squared(ols, Pricing.allocate(problem.n_columns, 4 if every_bound else LEAST_PRICED)), tree

    def node_seconds(self) -> float:
        return 2e-9 * self.problem.n_columns**2

    def enumeration(self, search: Search, largest: int) -> Enumeration:
        return _ScanningEnumeration(self, search, largest)

    def leaf_workspace(self, capacity: int) -> QrWorkspace:
        geometry = self.fitter.geometry
        return QrWorkspace.allocate(geometry.columns, geometry.tolerances, capacity, coordinates=False)

    def leaf_seconds(self, size: int) -> float:
        return 1e-9 * (300 + size**2 * (40 + self.height) / 10)

    def move_scorer(self, search: Search) -> SweepScorer:
        return SweepScorer(self.neighbourhood(search, self.fitter.geometry.columns))

    def floors_after_deleting(self, subset: Subset) -> Floats:
        chosen, widths = self.problem.columns_of(subset), np.diff(self.problem.starts)[list(subset)]
        return floors_after_deleting(self.fitter.geometry.columns, chosen, widths) * self.fitter.unit

    def mixed_integer_form(self) -> ResidualForm:
        return ResidualForm(self.fitter, self.fitter.geometry)

    def addition_batch(self, chosen: int) -> int:
        return max(16, _BATCH_WORK // ((chosen + 4) * self.height))

    def losses_after_adding(self, chosen: Ints, candidates: Ints) -> Floats:
        losses = np.full(len(candidates), np.nan)
        score_additions(self.leaf_workspace(len(chosen) + 1), chosen, candidates, losses)
        return losses * self.fitter.unit

    @cached_property
    def _rebased(self) -> tuple[Geometry, float]:
        return term_basis.rebased(self.fitter)


class _ScanningEnumeration(Enumeration):
    """Scans for the last column or, with half a Gram matrix, for the last two."""

    def engine(self, forward: Forward, workspace: QrWorkspace) -> SquaredForward:
        return SquaredForward.allocate(forward, workspace, self._triangle)

    def seconds(self) -> float:
        counts, fit = np.append(np.zeros(2), self.subset_counts()), self.family.leaf_seconds(self.largest)
        if self._scans_pairs:
            return float(counts[:-2].sum() * fit + counts[-1] * 6e-11 * (2 + self.largest)) + self._triangle_seconds
        return float(counts[:-1].sum() * fit + counts[-1] * 1e-9 * (1 + self.family.height / 20))

    @property
    def _scans_pairs(self) -> bool:
        return self.largest >= 3 and self.family.problem.n_columns <= _MAX_TRIANGLE_COLUMNS

    @property
    def _triangle_seconds(self) -> float:
        return 3e-11 * self.family.problem.n_columns * self.family.fitter.geometry.columns.size

    @cached_property
    def _triangle(self) -> Floats:
        if not self._scans_pairs:
            return np.zeros(0)
        self.search.guard(self._triangle_seconds)
        return gram_triangle(self.family.fitter.geometry.columns)
