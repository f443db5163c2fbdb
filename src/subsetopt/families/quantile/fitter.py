"""Fresh fits for absolute and quantile loss."""

import math
from typing import NamedTuple, cast

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.errors import SolverError
from subsetopt.core.loss import CheckLoss
from subsetopt.core.problem import Problem
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.families.quantile.many_rows import Anchor, ManyRows
from subsetopt.families.quantile.simplex import add_column, primal
from subsetopt.families.quantile.tableau import LABELS, SIDES, Tableau, column_at, reset
from subsetopt.kernels.compiler.jit import kernel, step
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.compiler.simd import blocks, broadcast, maximum, total
from subsetopt.kernels.leaves import BELOW, fit_leaf
from subsetopt.kernels.linalg.dense import subtract
from subsetopt.kernels.linalg.geometry import geometry_of
from subsetopt.kernels.linalg.orthogonal import QrWorkspace, regress
from subsetopt.kernels.tree import Tree

_MAX_TABLEAU_WORK = 500_000_000  # rows times columns squared: about two seconds
_LEAST_MERGED = 2_000_000  # the same; under this, a fit is quicker without merging


class QuantileWorkspace(NamedTuple):
    """Room for one fit. The linear program sees an orthonormal basis and the least-squares residual, so it is well
    conditioned whatever the columns are."""

    qr: QrWorkspace
    tableau: Tableau
    ones: Floats


@step
def fit_quantile(state: QuantileWorkspace, chosen: Ints, coordinates: int) -> tuple[float, int, float]:
    """Return the least loss on the chosen columns (NaN on failure), their rank, and the coefficient of `ones`.

    As after `regress`, the workspace's target row ends up as the residual followed by minus the coefficients.
    """
    qr, tableau = state.qr, state.tableau
    rank = regress(qr, chosen, coordinates)[1]
    residual, weights = qr.work[len(chosen)], tableau.across[0]
    reset(tableau, 0, residual)
    add_column(tableau, 0, state.ones, rank)
    for i in range(rank):
        add_column(tableau, 0, qr.work[qr.order[i]], i)
    if not primal(tableau, 0):
        return np.nan, rank, 0.0

    # The optimal corner is that of the perturbed target. Solve for the same corner of the true one.
    corners, offset = tableau.heads[0].corners, 0.0
    for _ in range(2):  # the second pass refines the first
        for c in range(corners):
            weights[c] = residual[int(tableau.corners[0, LABELS, c])]
        for place in range(tableau.n):
            if not tableau.places[0, SIDES, place]:
                i, coefficient = column_at(tableau, 0, place), 0.0
                for c in range(corners):
                    coefficient -= tableau.entries[0, c, place] * weights[c]
                if i == rank:
                    subtract(residual, coefficient, state.ones, qr.height)
                    offset += coefficient
                else:
                    subtract(residual, coefficient, qr.work[qr.order[i]], qr.height + coordinates)
    losses = broadcast(0.0)
    for b in blocks(qr.height):
        losses += maximum(tableau.below * residual[b], tableau.above * residual[b])
    return total(losses), rank, offset


@kernel
def _fit_quantile(state: QuantileWorkspace, chosen: Ints) -> tuple[float, int, float]:
    return fit_quantile(by_reference(state), chosen, len(chosen))


@fit_leaf.register(QuantileWorkspace)
def _fit_leaf(workspace: QuantileWorkspace, tree: Tree, columns: Ints) -> tuple[float, int]:
    loss, rank, _ = fit_quantile(workspace, columns, 0)
    tree.cursor[0].work += 500 + workspace.tableau.work[0]
    workspace.tableau.work[0] = 0
    return loss * BELOW if loss > 0 else 0.0, rank  # a failure is NaN, and bounds nothing


class QuantileFitter(LinearFitter):
    """Fits subsets under absolute or quantile loss.

    Attributes:
        rows: The standardised data with all its rows. `geometry` has the same angles and serves questions of rank.
        many_rows: Set if the rows are many for the columns.
        anchor: The fit on all columns, once it is made, if the rows are many and it is not perfect.
    """

    power = 1

    def __init__(self, problem: Problem, seconds: float = math.inf) -> None:
        super().__init__(problem, seconds=seconds)
        self.loss, n, m = cast(CheckLoss, problem.loss), len(problem.y), problem.n_columns
        self.rows = geometry_of(problem, reduce=False) if self.geometry.is_reduced else self.geometry
        is_tall = self.geometry.is_reduced and n >= max(500, 20 * m)
        self.many_rows = ManyRows(self.rows, self.geometry, self.loss, n) if is_tall else None
        self.anchor: Anchor | None = None
        self._state = self.workspace(min(m, 64))

    @property
    def can_fit_all(self) -> bool:
        work = len(self.problem.y) * self.problem.n_columns**2
        return (self.many_rows is not None or work < _MAX_TABLEAU_WORK) and super().can_fit_all

    def seconds_to_fit(self, count: int) -> float:
        return (3e-9 if self.many_rows is None else 0.6e-9) * len(self.problem.y) * count**2

    def workspace(self, capacity: int, coordinates: bool = True, slots: int = 1) -> QuantileWorkspace:
        rows, tableau = self.rows, Tableau.allocate(len(self.problem.y), capacity + 1, self.loss.slopes, slots)
        qr = QrWorkspace.allocate(rows.columns, rows.tolerances, capacity, coordinates)
        return QuantileWorkspace(qr, tableau, rows.ones)

    def _solve(self, columns: Ints) -> tuple[float, int, Floats, float]:
        self.columns.guard(self.seconds_to_fit(len(columns)))
        many_rows, work = self.many_rows, len(self.problem.y) * (len(columns) + 2) ** 2
        solution = _fit_on_merged_rows(many_rows, columns) if many_rows and work >= _LEAST_MERGED else None
        loss, rank, coef, offset = solution or self._fit_on_all_rows(columns)
        if many_rows and self.anchor is None and len(columns) == self.problem.n_columns and loss > 0:
            self.anchor = many_rows.guide(coef, offset)
        return loss, rank, coef, offset * float(self.rows.lengths[-1]) / (self.rows.ones_length or 1.0)

    def _error(self, loss: float, least: float, rounding: float, excess: float, is_clear: bool) -> float:
        """Without a gap, a fit on a basis bounds nothing."""
        return rounding + excess * math.sqrt(len(self.problem.y)) if is_clear else loss

    def _fit_on_all_rows(self, columns: Ints) -> tuple[float, int, Floats, float]:
        if len(columns) >= len(self._state.qr.order):
            self._state = self.workspace(math.ceil(1.25 * len(columns)))
        loss, rank, offset = _fit_quantile(self._state, columns)
        if math.isnan(loss):
            raise SolverError("The simplex method did not converge on these data.")
        return loss, rank, self._state.qr.coefficients(len(columns)), offset


def _fit_on_merged_rows(many_rows: ManyRows, columns: Ints) -> tuple[float, int, Floats, float] | None:
    """Fit rows that are merged around a rough fit. Their least loss is a bound, so a fit that meets it is optimal."""
    anchor, basis = many_rows.approach(columns)
    independent, count = columns[basis], len(basis)
    for excess in (1, 10, 100):
        merged = many_rows.merge(anchor, excess * anchor.flatness, independent)
        if merged is None or merged.n > many_rows.n / 3:
            break
        qr = QrWorkspace.allocate(merged.columns, many_rows.rows.tolerances[[*independent, -1]], count)
        tableau = Tableau.allocate(merged.n, count + 1, many_rows.loss.slopes, slots=1)
        bound, rank, offset = _fit_quantile(QuantileWorkspace(qr, tableau, merged.ones), np.arange(count))
        loss = many_rows.loss.total(many_rows.residuals(independent, qr.coefficients(count), offset))
        if rank == count and abs(loss - bound) < 1e-12 * loss:
            coef = np.zeros(len(columns))
            coef[basis] = qr.coefficients(count)
            return loss, rank, coef, offset
    return None
