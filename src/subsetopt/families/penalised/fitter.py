"""Fresh fits of a likelihood under a ridge or limits."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.loss import SQUARED
from subsetopt.core.outcome import ColumnFacts, Fit
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Rules, Subset
from subsetopt.families.glm.certificate import reach_of
from subsetopt.families.glm.fitter import GlmFitter
from subsetopt.families.glm.likelihood import Likelihood
from subsetopt.families.glm.newton import MAX_STEPS, WORK_BETWEEN_LOOKS, choose, start_afresh
from subsetopt.families.glm.rows import checked_loss, rows_of
from subsetopt.families.limited.fitter import at_limits, without_padding
from subsetopt.families.linear.fitter import FullFit, LinearFitter
from subsetopt.families.linear.penalty import FeatureBases, refuse_mixed_limits
from subsetopt.families.penalised.newton import PenalisedNewton, find_step, penalised_loss, take_step
from subsetopt.kernels.compiler.jit import kernel
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.linalg.geometry import MAX_FACTORED, geometry_of

_PRECISION = 1e-13  # of the loss before the last step, which about squares that
_FAR = 10.0  # a predictor that separation may have caused
_FLAT = 1e-8  # a pivot's share of its diagonal entry, under which the fit is ill conditioned
_REMEMBERED = 256  # fits


@kernel
def _advance(data: Likelihood, state: PenalisedNewton, count: int, zero: float) -> tuple[float, bool]:
    """Begin a fit on `count` columns, or if that is negative carry on. Return its value, and whether it has ended."""
    likelihood, fit = by_reference(data), by_reference(state)
    head = fit.newton.head[0]
    if count >= 0:
        choose(fit.newton, count)
        start_afresh(likelihood, fit.newton)
    value, head.work, is_done = penalised_loss(likelihood, fit), 0, False
    while not is_done and head.work < WORK_BETWEEN_LOOKS:
        decrement, head.steps = find_step(likelihood, fit, value), head.steps + 1
        before, value = value, take_step(likelihood, fit, value, decrement)
        is_done = not (decrement > _PRECISION * before and zero < value < before and head.steps < MAX_STEPS)
    return value, is_done


class PenalisedFitter(LinearFitter):
    """Size counts the columns that vary, since a copy may be of use. Under a ridge they are those of `FeatureBases`.

    Attributes:
        is_counted: Whether each column adds to the size.
    """

    power = 1

    def __init__(self, problem: Problem, seconds: float = math.inf) -> None:
        refuse_mixed_limits(problem)
        centred = replace(problem, loss=SQUARED, intercept=problem.intercept or not problem.loss.has_intercept)
        super().__init__(problem, geometry_of(centred, seconds=seconds), seconds)
        self._bases = FeatureBases.of(problem, self.geometry) if problem.ridge else FeatureBases(self.geometry, {})
        bases, m, weight = self._bases.geometry, problem.n_columns, float(problem.row_weights.mean())
        X = problem.X.copy() if self._bases.mixings else problem.X
        for begin, mixing in self._bases.mixings.items():
            X[:, begin : begin + len(mixing)] = X[:, begin : begin + len(mixing)] @ mixing.T
        rows = rows_of(replace(problem, X=X), replace(bases, lengths=bases.lengths / math.sqrt(weight)))
        self.is_counted = np.asarray(bases.columns[:m].any(axis=1))
        self.unit, self.zero = rows.unit, rows.zero

        limits, free = problem.limits, np.full(m, np.inf)
        self._low: Floats = -free if limits is None else limits.low
        self._high: Floats = free if limits is None else limits.high
        self._squares = (bases.lengths[:m] / rows.scales) ** 2 / self.unit  # of the design's centred columns
        self._scaled_low = np.append(self._low * rows.scales, -np.inf)
        self._scaled_high = np.append(self._high * rows.scales, np.inf)
        coupling = 1 / (problem.loss.width + 1) if problem.loss.name == "multinomial" else 0.0
        ridges = np.append(problem.ridge * self._squares, 0.0)
        design = rows.design._replace(ridges=ridges, has_ridge=bool(problem.ridge), coupling=coupling)
        self.rows = rows._replace(design=design)
        self._workspace: PenalisedNewton | None = None
        self._fits: dict[Subset, Fit] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_workspace": None, "_fits": {}}

    @cached_property
    def full(self) -> FullFit:
        """The fit on all columns is left to the search, which can stop it."""
        return FullFit(0.0, int(self.is_counted.sum()), np.arange(0))

    @cached_property
    def reach(self) -> float:
        """The largest coefficient that bounds must cover, where nothing else limits it."""
        m = self.problem.n_columns
        if self.problem.ridge or m > MAX_FACTORED or self.columns.seconds_to_regress(m) > self._seconds:
            return reach_of(0.0)
        return reach_of(float(np.abs(self.columns.basis(np.arange(m))[1]).sum()))

    def workspace(self, capacity: int) -> PenalisedNewton:
        return PenalisedNewton.allocate(
            self.rows.likelihood, self.rows.design, self._scaled_low, self._scaled_high, capacity
        )

    def seconds_to_fit(self, count: int) -> float:
        size = (count + 1) * self.problem.loss.width
        return 1e-9 * (len(self.problem.y) * (60 * self.problem.loss.width + 5 * size + size**2 / 3) + size**3 / 4)

    def size(self, subset: Subset) -> int:
        return int(self.is_counted[self.problem.columns_of(subset)].sum())

    def least_size(self, subset: Subset, enough: int) -> int:
        return self.size(subset)

    def fit(self, subset: Subset) -> Fit:
        if subset not in self._fits:
            if len(self._fits) >= _REMEMBERED:
                self._fits.clear()
            self._fits[subset] = self._fit(subset)
        return self._fits[subset]

    def canonical(self, fit: Fit) -> Fit:
        return without_padding(self, fit, 1 / self.rows.scales) if self.problem.limits else super().canonical(fit)

    def column_facts(self) -> ColumnFacts:
        """Copies and relations go unsaid, since a ridge or a limit makes use of them."""
        constant = np.flatnonzero(~self.geometry.columns[:-1].any(axis=1))
        return ColumnFacts(tuple(constant.tolist()), {}, (), self.columns.explained())

    def promise(self, subset: Subset) -> Floats:
        """Return how steeply each term, for each of its columns, would lower the loss of this subset."""
        columns, starts = self.problem.columns_of(subset), self.problem.starts
        residuals = self._converge(columns[self.is_counted[columns]])[1].newton.residuals
        slopes = self.rows.design.columns[:-1] @ residuals.T
        slopes[np.where(slopes > 0, self._high[:, None], self._low[:, None]) == 0] = 0.0
        return np.add.reduceat((slopes**2).sum(axis=1) / self._squares, starts[:-1]) / np.diff(starts)

    def _fit(self, subset: Subset) -> Fit:
        columns, rows, width = self.problem.columns_of(subset), self.rows, self.problem.loss.width
        is_counted = self.is_counted[columns]
        count = int(is_counted.sum())
        value, state = self._converge(columns[is_counted])
        found = state.newton.coefficients[: (count + rows.design.has_intercept) * width].reshape(-1, width)
        scaled = np.zeros((len(columns), width))
        scaled[is_counted] = found[:count]
        ends = np.array([each[columns, None] for each in (self._low, self._high, self._scaled_low, self._scaled_high)])
        coef = at_limits(scaled / rows.scales[columns, None], ends[:2], scaled == ends[2:])
        intercept = (found[count:].sum(axis=0) - rows.centres[columns] @ coef) * rows.design.has_intercept
        coef, loss = self._bases.unmixed(columns, coef), self._in_data_units(value)
        if rows.design.coupling:
            return Fit(subset, count, loss, coef, intercept)
        fit = Fit(subset, count, loss, coef[:, 0], float(intercept[0]))
        return self._refined(fit, columns) if not self.problem.ridge and _is_delicate(state) else fit

    def _refined(self, fit: Fit, columns: Ints) -> Fit:
        """Refit the columns that are not at a limit with the fitter that knows separation and near dependence."""
        problem, low, high = self.problem, self._low[columns], self._high[columns]
        is_inside = (low < fit.coef) & (fit.coef < high)
        inside, coef = columns[is_inside], np.where(is_inside, 0.0, fit.coef)
        if not len(inside):
            return fit
        offset, starts = problem.with_offset(problem.X[:, columns] @ coef), np.arange(len(inside) + 1)
        rest = GlmFitter(replace(problem, X=problem.X[:, inside], starts=starts, offset=offset, rules=Rules()))
        rest.columns.watcher = self.columns.watcher
        refit = rest.fit(tuple(range(len(inside))))
        coef[is_inside] = refit.coef
        if refit.loss < fit.loss and ((low <= coef) & (coef <= high)).all():
            fit = fit._replace(loss=refit.loss, coef=coef, intercept=refit.intercept)
        diverging = np.flatnonzero(is_inside)[list(refit.separating)]
        diverging = diverging[np.isinf(np.where(fit.coef > 0, high, low)[diverging])]
        return fit._replace(separating=tuple(np.unique(problem.term_of_column[columns[diverging]]).tolist()))

    def _converge(self, columns: Ints) -> tuple[float, PenalisedNewton]:
        if self._workspace is None or self._workspace.newton.capacity < len(columns):
            self._workspace = self.workspace(min(self.problem.n_columns, max(32, math.ceil(1.25 * len(columns)))))
        state, count, is_done = self._workspace, len(columns), False
        state.newton.chosen[:count] = columns
        while not is_done:
            if len(columns):
                self.columns.guard(self.seconds_to_fit(count) if count > 0 else 1e-9 * WORK_BETWEEN_LOOKS)
            (value, is_done), count = _advance(self.rows.likelihood, state, count, self.zero / self.unit / 2), -1
        return checked_loss(value), state


def _is_delicate(state: PenalisedNewton) -> bool:
    newton, size = state.newton, int(state.newton.head["size"][0])
    is_flat = (newton.factor.reciprocals[:size] ** 2 * state.diagonal[:size]).max(initial=0.0) > 1 / _FLAT
    return bool(is_flat or np.abs(newton.predictors).max() > _FAR)
