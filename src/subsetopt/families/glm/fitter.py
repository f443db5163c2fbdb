"""Fresh fits by Newton's method. Under separation the loss is its infimum, with large but finite coefficients."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.outcome import Fit
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.families.glm.certificate import certified_bound, reach_of
from subsetopt.families.glm.likelihood import Likelihood, Newton
from subsetopt.families.glm.newton import (
    WORK_BETWEEN_LOOKS,
    choose,
    find_step,
    minimise,
    restrict,
    start_afresh,
    start_warm,
)
from subsetopt.families.glm.rows import checked_loss, rows_of
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.kernels.compiler.jit import kernel
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.linalg.geometry import geometry_of

_DAMPING = 1e-14
_PRECISION = 1e-20  # of the loss, so that the coefficients have ten digits
_LOSS_PRECISION = 1e-9  # when only the loss is wanted
_WELL_CONDITIONED = 1e3  # with an entry of the inverse factor above this, a fit is made on an orthogonal basis
_FLAT = 1e-7  # a direction with less curvature than this for each row may diverge
_FAR = 5.0  # and does if the fit has moved some predictor this far along it
_MOST_MODELLED = 200  # columns, beyond which taking a start from their model costs more than it saves
_REMEMBERED = 16  # fits


class _Overrun(Exception):
    """A fit has used up the work that it was given."""


class Model(NamedTuple):
    """The quadratic model of the loss at a fit, as `restrict` takes it."""

    hessian: Floats
    optimum: Floats
    places: Ints
    empty_loss: float = 0.0


_NO_MODEL = Model(np.zeros((0, 0)), np.zeros(0), np.zeros(0, np.int64))


class Solution(NamedTuple):
    """A fit in the kernels' units.

    Attributes:
        bound: A certified bound on the loss.
        coefficients: By column and predictor, and then the intercepts.
        hessian: With padded rows, on the basis that was fitted.
        is_whitened: Whether that was an orthogonal basis, and not columns of the design.
        diverging: The positions of the columns whose coefficients have no finite optimum.
    """

    loss: float
    bound: float
    rank: int
    coefficients: Floats
    hessian: Floats
    is_whitened: bool
    diverging: Ints


@kernel
def _advance(
    data: Likelihood, state: Newton, count: int, start: Model, precision: float, zero: float, reach: float
) -> float:
    """Begin a fit on `count` columns, or if that is negative carry on. Return NaN until it ends, then a bound.

    With no `reach` the fit is made only for its loss.
    """
    likelihood, newton, size = by_reference(data), by_reference(state), len(start.hessian)
    head = newton.head[0]
    if count >= 0:
        choose(newton, count)
        if size:
            restrict(newton, start.hessian, start.optimum, start.places, size)
            head.can_reuse, head.decrement = newton.can_reuse_curvature, np.inf
            start_warm(likelihood, newton, start.empty_loss)
        else:
            start_afresh(likelihood, newton)
    if not minimise(likelihood, newton, precision, zero, WORK_BETWEEN_LOOKS):
        return np.nan
    if not reach:
        return 0.0
    head.can_reuse = False
    find_step(likelihood, newton)
    return certified_bound(likelihood, newton, newton, newton, reach, 0.0)


class GlmFitter(LinearFitter):
    """Fits subsets under logistic, Poisson, multinomial or Cox loss. Rank is that of the unweighted columns.

    Attributes:
        width: The number of coefficients of a column.
    """

    power = 1

    def __init__(self, problem: Problem, seconds: float = math.inf) -> None:
        unweighted = replace(problem, weights=None, intercept=problem.intercept or not problem.loss.has_intercept)
        super().__init__(problem, geometry_of(unweighted, seconds=seconds), seconds)
        self.rows = rows_of(problem, self.geometry)
        self.unit, self.zero = self.rows.unit, self.rows.zero
        self.width = problem.loss.width
        deviations = self.geometry.lengths[:-1] / math.sqrt(len(problem.y))
        self.to_standard = self.rows.scales / deviations
        self._standard_centres = (self.rows.centres - self.geometry.centres[:-1]) / deviations
        self._newton: Newton | None = None
        self._solutions: dict[bytes, Solution] = {}
        self._full: Solution | None = None
        self._has_overrun = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_newton": None}

    @property
    def can_fit_all(self) -> bool:
        """Separation takes many more steps than the estimate allows for, so only the fit itself can tell."""
        m = self.problem.n_columns
        if super().can_fit_all and self._full is None and not self._has_overrun and m < self.problem.greatest_rank:
            try:
                self._full = self._fit_basis(np.arange(m), self._seconds)
            except _Overrun:
                self._has_overrun = True
        return super().can_fit_all and not self._has_overrun

    @cached_property
    def empty_loss(self) -> float:
        """The loss with no columns, in the kernels' units."""
        return self.solution(np.arange(0)).loss

    def seconds_to_fit(self, count: int) -> float:
        size = (count + 1) * self.width
        return 1e-9 * (len(self.problem.y) * (60 * self.width + 5 * size + size**2 / 5) + size**3 / 6)

    def fit(self, subset: Subset) -> Fit:
        columns = self.problem.columns_of(subset)
        solution, rows = self.solution(columns), self.rows
        coef = solution.coefficients[:-1] / rows.scales[columns, None]
        intercept = (solution.coefficients[-1] - rows.centres[columns] @ coef) * rows.design.has_intercept
        separating = tuple(sorted(set(self.problem.term_of_column[columns[solution.diverging]].tolist())))
        loss = self._in_data_units(solution.loss)
        if self.problem.loss.name == "multinomial":
            return Fit(subset, solution.rank, loss, coef, intercept, separating)
        return Fit(subset, solution.rank, loss, coef[:, 0], float(intercept[0]), separating)

    def floor_within(self, subset: Subset) -> float:
        solution = self.solution(self.problem.columns_of(subset))
        return min(solution.bound * self.unit, self._in_data_units(solution.loss))

    def losses_without_each(self, subset: Subset) -> Iterator[float]:
        columns = self.problem.columns_of(subset)
        solution, terms = self.solution(columns), self.problem.term_of_column[columns]
        if (model := self._model(columns, solution)) is None:
            yield from super().losses_without_each(subset)
            return
        newton = self._room_for(len(columns))
        for term in subset:
            others = columns[terms != term]
            newton.chosen[: len(others)] = others
            yield self._in_data_units(self._converge(newton, len(others), model, _LOSS_PRECISION, 0.0)[0])

    def solution(self, columns: Ints) -> Solution:
        if len(columns) == self.problem.n_columns:
            self._full = self._full or self._fit_basis(columns)
            return self._full
        if (key := columns.tobytes()) not in self._solutions:
            if len(self._solutions) >= _REMEMBERED:
                self._solutions.clear()
            self._solutions[key] = self._fit_basis(columns)
        return self._solutions[key]

    def whitened_curvature(self, columns: Ints, solution: Solution) -> Floats:
        """Return X'WX for the orthonormal combinations of `Columns.basis`, and then the ones at a length of one."""
        hessian, mixing = solution.hessian[:, : len(solution.hessian)], self._by_predictor(self._whitening(columns))
        return (hessian if solution.is_whitened else mixing @ hessian @ mixing.T) / self.rows.design.n

    def _solve(self, columns: Ints) -> tuple[float, int, Floats, float]:
        solution = self.solution(columns)
        return solution.loss, solution.rank, solution.coefficients[:-1], 0.0

    def _error(self, loss: float, least: float, rounding: float, excess: float, is_clear: bool) -> float:
        """Without a gap, a fit on a basis bounds nothing."""
        return max(loss - self._full.bound, 0.0) if is_clear and self._full else loss

    def _fit_basis(self, columns: Ints, seconds: float = math.inf) -> Solution:
        """Fit independent columns among these, or an orthogonal basis of them if they are ill conditioned."""
        if len(columns):
            self.columns.guard(self.seconds_to_fit(len(columns)))
        (basis, inverse), design = self.columns.basis(columns), self.rows.design
        rank, count, magnitudes = len(basis), len(basis) + design.has_intercept, np.abs(inverse)
        is_whitened = bool(magnitudes.max(initial=0.0) > _WELL_CONDITIONED)
        start = self._full_model if self._full and rank and not is_whitened else _NO_MODEL
        newton, size = self._room_for(max(rank, len(start.places) - 1)), count * self.width
        newton.chosen[:rank] = columns[basis]
        if is_whitened:
            vectors, whitening = padded_zeros(rank + 1, design.n), self._whitening(columns)
            np.matmul(whitening, design.columns[np.append(columns[basis], -1)], out=vectors)
            newton = newton._replace(design=design._replace(columns=vectors, longest=math.sqrt(design.n)))
            newton.chosen[:rank] = np.arange(rank)
        loss, bound = self._converge(newton, rank, start, _PRECISION, reach_of(float(magnitudes.sum())), seconds)

        coefficients = np.zeros((len(columns) + 1, self.width))
        found: Any = newton.coefficients[:size].reshape(count, self.width)
        found = whitening[:count, :count].T @ found if is_whitened else found
        coefficients[basis], coefficients[-1] = found[:rank], found[rank:].sum(axis=0)
        solution = Solution(loss, bound, rank, coefficients, newton.hessian[:size].copy(), is_whitened, basis[:0])
        has_small_pivot = rank > 0 and newton.factor.reciprocals[:size].max() ** -2 < 1e4 * _FLAT * design.n
        if has_small_pivot and np.abs(newton.predictors).max() > 2 * _FAR:
            return solution._replace(diverging=basis[self._diverging(columns, solution, basis, found)])
        return solution

    def _model(self, columns: Ints, solution: Solution) -> Model | None:
        """Return the model at a fit, if that was made on these very columns."""
        if solution.is_whitened or solution.rank < len(columns):
            return None
        places = np.zeros(self.problem.n_columns + 1, np.int64)
        places[columns], places[-1] = np.arange(len(columns)), len(columns)
        return Model(solution.hessian, solution.coefficients.ravel(), places, self.empty_loss)

    @cached_property
    def _full_model(self) -> Model:
        """Other fits start from that on all columns, unless it has gone far. Under separation they would stay there."""
        every = np.arange(self.problem.n_columns)
        full = self.solution(every)
        is_near = not len(full.diverging) and len(every) <= _MOST_MODELLED
        return (self._model(every, full) if is_near else None) or _NO_MODEL

    def _whitening(self, columns: Ints) -> Floats:
        """Each row combines a basis of these columns and the ones into one of orthogonal columns of length root n."""
        basis, inverse = self.columns.basis(columns)
        whitening = np.eye(len(basis) + 1)
        whitening[:-1, :-1] = inverse * self.to_standard[columns[basis]]
        whitening[:-1, -1] = inverse @ self._standard_centres[columns[basis]]
        return whitening

    def _by_predictor(self, whitening: Floats) -> Floats:
        """Return the same map on the coefficients that are fitted."""
        fitted = whitening if self.rows.design.has_intercept else whitening[:-1, :-1]
        return np.einsum("ab,cd->acbd", fitted, np.eye(self.width)).reshape(2 * [len(fitted) * self.width])

    def _diverging(self, columns: Ints, solution: Solution, basis: Ints, coefficients: Any) -> Ints:
        """Return the places in the basis that share in a flat direction along which the fit has gone far."""
        whitening = self._whitening(columns)
        values, directions = np.linalg.eigh(self.whitened_curvature(columns, solution))
        along = np.linalg.solve(self._by_predictor(whitening).T, coefficients.ravel()) @ directions * (values < _FLAT)
        ray = whitening[: len(coefficients)].T @ (directions @ along).reshape(coefficients.shape)
        parts = np.abs(ray[:-1]).max(axis=1)
        is_flat = np.abs(values) @ along**2 < _FLAT * (parts @ parts)  # not only because an outlier sets the scale
        if not is_flat or np.abs(ray.T @ self.rows.design.columns[np.append(columns[basis], -1)]).max() <= _FAR:
            return basis[:0]
        return np.flatnonzero(parts > 1e-3 * parts.max())

    def _converge(
        self, newton: Newton, count: int, start: Model, precision: float, reach: float, seconds: float = math.inf
    ) -> tuple[float, float]:
        """Return the least loss on the chosen columns, and a bound on it."""
        likelihood, zero, may_stop = self.rows.likelihood, self.zero / self.unit / 2, count > 0
        newton.head["work"] = 0
        while math.isnan(bound := _advance(likelihood, newton, count, start, precision, zero, reach)):
            count = -1
            if newton.head["work"][0] > 1e9 * seconds:
                raise _Overrun
            if may_stop:
                self.columns.guard(1e-9 * WORK_BETWEEN_LOOKS)
        return checked_loss(float(newton.head["loss"][0])), bound

    def _room_for(self, count: int) -> Newton:
        if self._newton is None or self._newton.capacity < count:
            capacity = min(self.problem.n_columns, max(32, math.ceil(1.25 * count)))
            self._newton = Newton.allocate(self.rows.likelihood, self.rows.design, capacity, _DAMPING)
        return self._newton
