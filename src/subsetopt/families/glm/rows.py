"""A problem's rows as the family's kernels want them: a likelihood, and columns on a common scale."""

import math
from typing import NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.errors import InputError
from subsetopt.core.problem import CACHED_CELLS, Problem
from subsetopt.families.glm.cox import Cox
from subsetopt.families.glm.likelihood import Design, Likelihood, Newton
from subsetopt.families.glm.logistic import Logistic
from subsetopt.families.glm.multinomial import Multinomial
from subsetopt.families.glm.poisson import Poisson
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.linalg.dense import EPSILON
from subsetopt.kernels.linalg.geometry import Geometry

_SEARCH_DAMPING = 1e-12
_SAMPLE = 256  # rows that show where the bulk of a column lies


class Rows(NamedTuple):
    """Column j of the data is `centres[j] + scales[j] * design.columns[j]`. Its loss is `unit` times the kernels'."""

    likelihood: Likelihood
    design: Design
    centres: Floats
    scales: Floats
    unit: float
    extents: Floats  # the largest magnitude in each of the design's columns

    def workspace(self, capacity: int) -> Newton:
        """Return room for a search to fit up to this many columns."""
        return Newton.allocate(self.likelihood, self.design, capacity, _SEARCH_DAMPING)

    @property
    def zero(self) -> float:
        """A loss, in the data's units, that counts as none."""
        return self.design.n * max(1e-9 * min(self.unit, 1.0), 1e-14 * self.unit)

    @property
    def saved_per_column(self) -> int:
        """About how many numbers a saved node holds for each column."""
        m, shape = len(self.centres), self.likelihood.shape(0)
        return m * shape.predictors**2 + shape.state * self.design.n // (m + 16)


def checked_loss(loss: float) -> float:
    if not math.isfinite(loss):
        raise InputError("The offset or the target is too large for the loss to be a number. Rescale it.")
    return max(loss, 0.0)


def rows_of(problem: Problem, geometry: Geometry) -> Rows:
    """`geometry` has the problem's columns, unweighted."""
    n, m = len(problem.y), problem.n_columns
    weights = problem.row_weights
    unit = float(weights.mean())
    likelihood, order = _likelihood(problem, weights / unit, unit)
    centres, scales = _bulk(problem.X, geometry, bool(problem.ridge))
    columns, step = padded_zeros(m + 1, n), max(64, CACHED_CELLS // (m + 1))
    for begin in range(0, n, step):
        rows = problem.X[begin : begin + step] if order is None else problem.X[order[begin : begin + step]]
        columns[:m, begin : begin + len(rows)] = ((rows - centres) / scales).T
    columns[:m][~geometry.columns[:m].any(axis=1)], columns[m, :n] = 0.0, 1.0
    longest = math.sqrt(np.einsum("ij,ij->i", columns, columns).max())
    has_intercept = problem.intercept and problem.loss.has_intercept
    design = Design(columns, n, has_intercept, likelihood.intercepts(), longest, np.zeros(m + 1))
    return Rows(likelihood, design, centres, scales, unit, np.maximum(columns.max(axis=1), -columns.min(axis=1)))


def _likelihood(problem: Problem, weights: Floats, unit: float) -> tuple[Likelihood, Ints | None]:
    """Return the likelihood, and the order in which it wants the rows if that is not their own."""
    y, name, offset = problem.y, problem.loss.name, problem.with_offset(0.0)
    if name == "multinomial":
        return Multinomial.of(y, weights, problem.loss.width + 1), None
    if name != "cox":
        return (Logistic if name == "logistic" else Poisson).of(y, weights, offset), None
    events = problem.events
    order = Cox.order(y, events)
    cox = Cox.of(y[order], events[order], weights[order], offset[order], unit, problem.frequency, problem.n_columns)
    return cox, order


def _bulk(X: Floats, geometry: Geometry, has_ridge: bool) -> tuple[Floats, Floats]:
    """Return each column's median, and its typical distance from that.

    A far outlier soon has no weight in a fit. A mean and a standard deviation would leave the other rows all alike.
    A ridge is on the standard deviation's scale anyway, and its bases of categoricals have no bulk.
    """
    sample = X[:: 1 + len(X) // _SAMPLE]
    centres = np.sort(sample, axis=0)[len(sample) // 2] * (geometry.ones_length > 0)
    distances, rounding = np.sort(np.abs(sample - centres), axis=0), 16 * EPSILON * np.abs(centres)
    typical = distances[(len(sample) + (distances <= rounding).sum(axis=0) - 1) // 2, np.arange(X.shape[1])]
    deviations = geometry.lengths[:-1] / math.sqrt(len(X))
    return centres, np.where((typical > rounding) & (not has_ridge), np.minimum(typical, deviations), deviations)
