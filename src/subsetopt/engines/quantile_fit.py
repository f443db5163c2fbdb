"""Fresh fits for absolute and quantile loss."""

import math
from typing import NamedTuple, Self

import numpy as np

from subsetopt.arrays import Floats, Ints
from subsetopt.engines.dense import subtract
from subsetopt.engines.fitter import Fitter
from subsetopt.engines.geometry import Geometry, geometry_of
from subsetopt.engines.jit import kernel, step
from subsetopt.engines.many_rows import Anchor
from subsetopt.engines.orthogonal import Bench, regress
from subsetopt.engines.reference import by_reference
from subsetopt.engines.simd import blocks, maximum, spread, total
from subsetopt.engines.simplex import add_column, primal
from subsetopt.engines.tableau import ROWS, SIDES, Tableau, column_at, reset
from subsetopt.engines.tree import Goal
from subsetopt.problem import Problem


class QuantileBench(NamedTuple):
    """Room for one fit. The linear program sees an orthonormal basis and the least-squares residual, so it is well
    conditioned whatever the columns are."""

    bench: Bench
    tableau: Tableau
    ones: Floats

    @classmethod
    def allocate(cls, problem: Problem, rows: Geometry, capacity: int, coordinates: bool = True) -> Self:
        tableau = Tableau.allocate(len(problem.y), capacity + 1, problem.loss.slopes, slots=1)
        return cls(Bench.allocate(rows.columns, rows.floors, capacity, coordinates), tableau, rows.ones)


@step
def fit_quantile(state: QuantileBench, chosen: Ints, coordinates: int) -> tuple[float, int, float]:
    """Return the least loss on the chosen columns (NaN on failure), their rank, and the coefficient of `ones`.

    As after `regress`, the bench's target row ends up as the residual followed by minus the coefficients.
    """
    bench, tableau = state.bench, state.tableau
    rank = regress(bench, chosen, coordinates)[1]
    residual, weights = bench.work[len(chosen)], tableau.across[0]
    reset(tableau, 0, residual)
    add_column(tableau, 0, state.ones, rank)
    for i in range(rank):
        add_column(tableau, 0, bench.work[bench.order[i]], i)
    if not primal(tableau, 0):
        return np.nan, rank, 0.0

    # The optimal corner is that of the shaken target. Solve for the same corner of the true one.
    corners, offset = tableau.heads[0].corners, 0.0
    for _ in range(2):  # the second pass refines the first
        for c in range(corners):
            weights[c] = residual[int(tableau.corners[0, ROWS, c])]
        for place in range(tableau.n):
            if not tableau.places[0, SIDES, place]:
                i, coefficient = column_at(tableau, 0, place), 0.0
                for c in range(corners):
                    coefficient -= tableau.entries[0, c, place] * weights[c]
                if i == rank:
                    subtract(residual, coefficient, state.ones, bench.height)
                    offset += coefficient
                else:
                    subtract(residual, coefficient, bench.work[bench.order[i]], bench.height + coordinates)
    losses = spread(0.0)
    for b in blocks(bench.height):
        losses += maximum(tableau.below * residual[b], tableau.above * residual[b])
    return total(losses), rank, offset


@kernel
def _fit_quantile(state: QuantileBench, chosen: Ints) -> tuple[float, int, float]:
    return fit_quantile(by_reference(state), chosen, len(chosen))


class QuantileFitter(Fitter):
    """Fits subsets under absolute or quantile loss.

    Attributes:
        rows: The standardised data with all its rows. `geometry` has the same angles and serves questions of rank.
        anchor: Set by the fit on all columns, if the rows are many.
    """

    power = 1

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.rows = geometry_of(problem, reduce=False) if self.geometry.is_reduced else self.geometry
        self.anchor: Anchor | None = None
        self._state = QuantileBench.allocate(problem, self.rows, min(problem.n_columns, 64))

    def merged_rows(self, goal: Goal) -> tuple[Floats, int] | None:
        """Return fewer rows that bound the losses near this goal just as well, if there are many."""
        held = goal.thresholds[goal.ties < goal.thresholds]
        return self.anchor.merge_rows(self.rows, held.max()) if self.anchor and len(held) else None

    def _solve(self, columns: Ints) -> tuple[float, int, Floats, float]:
        if len(columns) >= len(self._state.bench.order):
            self._state = QuantileBench.allocate(self.problem, self.rows, math.ceil(1.25 * len(columns)))
        loss, rank, offset = _fit_quantile(self._state, columns)
        if math.isnan(loss):
            raise ArithmeticError("The simplex method did not converge on these data.")
        bench, n, m = self._state.bench, len(self.problem.y), self.problem.n_columns
        coef = bench.coefficients(len(columns))
        if (
            len(columns) == m
            and self.anchor is None
            and self.geometry.is_reduced
            and n >= max(500, 20 * m)
            and loss > 0
        ):
            basis, (below, above) = bench.work[bench.order[:rank], :n], self.problem.loss.slopes
            self.anchor = Anchor.of(coef, bench.work[m, :n], basis, loss, above - below)
        return loss, rank, coef, offset * float(self.rows.lengths[-1]) / (self.rows.ones_length or 1.0)
