"""Least squares within a box, with at most one equation, by a primal active-set method on an updated QR factor.

It works on any system of columns, dependent or not. The equation is one of the system's rows, which must be fitted
exactly. A column of the basis moves freely, and any other stays where it is: at a limit, or at zero.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import inlined, kernel, step
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.compiler.simd import blocks, padded_zeros
from subsetopt.kernels.linalg.dense import copy, dot, rescale, subtract

NO_ROW = -1
NO_BUDGET = 1 << 62
NOISE = 1e-13
"""A gradient under this share of the residuals' length is zero, and so is such a share of the equation's terms."""

_OUTSIDE = -1
_MAX_REMOVALS = 500  # before the factor is computed afresh

_HEAD = np.dtype(
    [
        ("members", np.int64),
        ("count", np.int64),  # in the basis
        ("summed", np.int64),  # of those, how many the equation holds
        ("stamp", np.int64),  # marks the present members
        ("epoch", np.int64),  # marks the columns that the present basis spans
        ("removals", np.int64),
        ("stalls", np.int64),  # steps since the loss last fell
        ("work", np.int64),
        ("loss", np.float64),  # infinite if the equation cannot be met
        ("bound", np.float64),  # see `certificate`
        ("is_solved", np.bool_),
        ("is_stuck", np.bool_),  # whether it ended only because its steps gained nothing
        ("is_certified", np.bool_),
        ("is_optimal", np.bool_),  # whether the certificate leaves no gap
    ],
    align=True,
)


class ActiveSet(NamedTuple):
    """A fit on some of the columns, its members. Each fit starts from the one before."""

    head: Any
    columns: Floats  # of at most unit length, one in each row, the target last
    tolerances: Floats  # as in `Geometry`
    low: Floats  # at most zero
    high: Floats  # at least zero
    row: int  # of the equation, where no column is negative; or NO_ROW
    coef: Floats  # by column
    gradient: Floats  # by column: its product with `dual`
    places: Ints  # by column: where it is in the basis
    stamps: Ints
    epochs: Ints
    members: Ints
    basis: Ints
    q: Floats  # an orthonormal vector in each row
    r: Floats  # row i holds the coordinates of the i-th column of the basis
    dual: Floats  # the residuals, with the equation's multiplier in its row
    along: Floats  # by place
    steps: Floats  # by place

    @classmethod
    def allocate(
        cls, columns: Floats, tolerances: Floats, low: Floats, high: Floats, row: int, most: int | None = None
    ) -> Self:
        """`columns` come from `padded_zeros`. A fit has at most `most` members."""
        m, height = len(columns) - 1, columns.shape[1]
        room = min(m, height, m if most is None else most) + 1
        (coef, gradient), (stamps, epochs, members) = np.zeros((2, m)), np.zeros((3, m), np.int64)
        by_column = coef, gradient, np.full(m, _OUTSIDE), stamps, epochs, members
        factor = np.empty(room, np.int64), padded_zeros(room, height), padded_zeros(room, room)
        vectors = padded_zeros(height), padded_zeros(room), padded_zeros(room)
        return cls(np.zeros(1, _HEAD), columns, tolerances, low, high, row, *by_column, *factor, *vectors)


@kernel
def fit_within_limits(state: ActiveSet, chosen: Ints, budget: int) -> bool:
    """Go on with the fit on these columns, and say whether it ended within the budget of work."""
    fit = by_reference(state)
    if not solve(fit, chosen, budget):
        return False
    fit.head[0].is_solved = False  # one more step removes the rounding errors of the last
    return solve(fit, chosen, NO_BUDGET)


@step
def solve(fit: ActiveSet, chosen: Ints, budget: int) -> bool:
    """Like `fit_within_limits`. It leaves `coef`, `dual` and the head's loss."""
    head, height = fit.head[0], fit.columns.shape[1]
    _set_members(fit, chosen)
    stop = head.work + budget
    while not head.is_solved:
        if head.work > stop:
            return False
        head.is_certified = False
        head.work += 100 + (head.members + 5 * head.count) * (16 + height) // 10
        if head.removals > _MAX_REMOVALS:
            _refactor(fit)
        slack = _find_steps(fit)
        if not _move(fit, slack):
            continue
        shortfall = fit.dual[fit.row] if fit.row != NO_ROW and not head.summed else 0.0
        if abs(shortfall) > slack:
            head.loss = np.inf
            head.is_solved = not _enter_towards(fit, shortfall)
        else:
            _project(fit, fit.dual)
            loss = squares_beside_equation(fit)
            head.stalls, head.loss = 0 if loss < head.loss else head.stalls + 1, min(loss, head.loss)
            is_perfect = loss < (NOISE / 10) ** 2
            head.is_stuck = head.stalls > 20 + 3 * head.members
            if is_perfect or head.is_stuck or not _enter_steepest(fit, math.sqrt(loss)):
                head.is_solved, head.loss = True, loss
    return True


@step
def _set_members(fit: ActiveSet, chosen: Ints) -> None:
    """The fit stays solved if no column is new, and those that leave had no part in it."""
    head = fit.head[0]
    is_same = head.stamp > 0
    for j in chosen:
        is_same = is_same and fit.stamps[j] == head.stamp
        fit.stamps[j] = head.stamp + 1
    head.stamp += 1
    for j in fit.members[: head.members]:
        if fit.stamps[j] != head.stamp and (fit.coef[j] != 0 or fit.places[j] != _OUTSIDE):
            fit.coef[j], is_same = 0.0, False
            if fit.places[j] != _OUTSIDE:
                _remove(fit, fit.places[j])
    for at in range(len(chosen)):
        fit.members[at] = chosen[at]
    head.members, head.work = len(chosen), head.work + 2 * len(chosen)
    if not is_same:
        head.is_solved, head.loss, head.stalls, head.epoch = False, np.inf, 0, head.epoch + 1


@inlined
def share(fit: ActiveSet, j: int) -> float:
    """Return the weight of a column in the equation, or for the target its right side."""
    return 0.0 if fit.row == NO_ROW else fit.columns[j, fit.row]


@inlined
def multiplier(fit: ActiveSet) -> float:
    return 0.0 if fit.row == NO_ROW else fit.dual[fit.row]


@inlined
def can_follow(fit: ActiveSet, j: int, direction: float) -> bool:
    return fit.coef[j] < fit.high[j] if direction > 0 else fit.coef[j] > fit.low[j]


@step
def squares_beside_equation(fit: ActiveSet) -> float:
    if fit.row == NO_ROW:
        return dot(fit.dual, fit.dual, len(fit.columns[0]))
    held, fit.dual[fit.row] = fit.dual[fit.row], 0.0
    squares = dot(fit.dual, fit.dual, len(fit.columns[0]))
    fit.dual[fit.row] = held
    return squares


@step
def _find_steps(fit: ActiveSet) -> float:
    """Find the steps to the best fit of the basis, and its `dual`. Return by how much the equation may be missed."""
    head, dual, q, along, height = fit.head[0], fit.dual, fit.q, fit.along, fit.columns.shape[1]
    copy(fit.columns[-1], dual, height)
    terms = abs(share(fit, -1))
    for j in fit.members[: head.members]:
        if fit.coef[j] != 0:
            subtract(dual, fit.coef[j], fit.columns[j], height)
            terms += abs(fit.coef[j]) * share(fit, j)
    for i in range(head.count):
        along[i] = dot(q[i], dual, height)
    shortfall = multiplier(fit)  # which is what that row holds so far
    if head.summed:  # shift the target in the equation's row until the fit meets the true one there
        missing, squares = shortfall, 0.0
        for i in range(head.count):
            missing, squares = missing - q[i, fit.row] * along[i], squares + q[i, fit.row] ** 2
        dual[fit.row] += missing / squares
        for i in range(head.count):
            along[i] += q[i, fit.row] * missing / squares
    for i in range(head.count):
        subtract(dual, along[i], q[i], height)
    _substitute(fit)
    for i in range(head.count if head.summed == 1 else 0):  # the equation alone sets this step, often to exactly zero
        if share(fit, fit.basis[i]) > 0:
            fit.steps[i] = shortfall / share(fit, fit.basis[i])
    return NOISE * terms


@step
def _substitute(fit: ActiveSet) -> None:
    """Turn the coordinates in `along`, which it spoils, into `steps` on the columns of the basis."""
    for i in range(fit.head[0].count - 1, -1, -1):
        fit.steps[i] = fit.along[i] / fit.r[i, i]
        subtract(fit.along, fit.steps[i], fit.r[i], i)


@step
def _move(fit: ActiveSet, slack: float) -> bool:
    """Take the steps, and say so. Or take them as far as the first limit, where that column leaves the basis."""
    head, coef, steps = fit.head[0], fit.coef, fit.steps
    length, blocked, limit = 1.0, _OUTSIDE, 0.0
    for i in range(head.count):
        j = fit.basis[i]
        end = fit.high[j] if steps[i] > 0 else fit.low[j]
        room = abs(end - coef[j])
        # The equation alone sets the last of its columns, and rounding must not push that one out.
        is_pinned = head.summed == 1 and 0 < (abs(steps[i]) - room) * share(fit, j) <= slack
        if room < length * abs(steps[i]) and not is_pinned:
            length, blocked, limit = room / abs(steps[i]), i, end
    for i in range(head.count):
        j = fit.basis[i]
        coef[j] = min(max(coef[j] + length * steps[i], fit.low[j]), fit.high[j])
    if blocked != _OUTSIDE:
        coef[fit.basis[blocked]] = limit
        _remove(fit, blocked)
    return blocked == _OUTSIDE


@step
def _enter_steepest(fit: ActiveSet, length: float) -> bool:
    """Bring in the column along which the loss falls fastest, and say whether there was one."""
    head, members, shift = fit.head[0], fit.members[: fit.head[0].members], abs(multiplier(fit))
    for j in members:
        if fit.places[j] == _OUTSIDE:
            fit.gradient[j] = dot(fit.columns[j], fit.dual, fit.columns.shape[1])
    while True:
        best, steepest = _OUTSIDE, 0.0
        for j in members:
            slope = abs(fit.gradient[j])
            is_steep = slope > max(steepest, NOISE * (length + shift * share(fit, j)))
            if is_steep and fit.places[j] == _OUTSIDE and fit.epochs[j] != head.epoch:
                best, steepest = (j, slope) if can_follow(fit, j, fit.gradient[j]) else (best, steepest)
        if best == _OUTSIDE or _append(fit, best):
            return best != _OUTSIDE
        fit.epochs[best] = head.epoch


@step
def _enter_towards(fit: ActiveSet, shortfall: float) -> bool:
    """Bring in a column that can make up some of the equation's shortfall, and say whether there was one."""
    best, steepest = _OUTSIDE, -np.inf
    for j in fit.members[: fit.head[0].members]:
        if share(fit, j) > 0 and can_follow(fit, j, shortfall):
            slope = dot(fit.columns[j], fit.dual, fit.columns.shape[1]) * shortfall
            best, steepest = (j, slope) if slope > steepest else (best, steepest)
    return best != _OUTSIDE and _append(fit, best)


@step
def _project(fit: ActiveSet, vector: Floats) -> None:
    """Take the span of the basis out of a vector, and add its coordinates to `along`."""
    for i in range(fit.head[0].count):
        amount = dot(fit.q[i], vector, fit.columns.shape[1])
        subtract(vector, amount, fit.q[i], fit.columns.shape[1])
        fit.along[i] += amount


@step
def _append(fit: ActiveSet, j: int) -> bool:
    """Add a column to the basis and say so, unless rounding in the columns could explain what is new in it."""
    head, height = fit.head[0], fit.columns.shape[1]
    count, vector = head.count, fit.q[head.count]
    if count + 1 == len(fit.basis):
        return False
    copy(fit.columns[j], vector, height)
    for b in blocks(count + 1):
        fit.along[b] = 0.0
    _project(fit, vector)
    _project(fit, vector)  # twice is enough for orthogonality
    copy(fit.along, fit.r[count], count + 1)
    _substitute(fit)
    length, doubt = math.sqrt(dot(vector, vector, height)), fit.tolerances[j]
    for i in range(count):
        doubt += abs(fit.steps[i]) * fit.tolerances[fit.basis[i]]
    head.work += 50 + 4 * count * (16 + height) // 10
    is_first_summed = share(fit, j) > 0 and not head.summed  # no other column reaches the equation's row
    if length <= (0.0 if is_first_summed else doubt / 20):
        return False
    rescale(vector, 1 / length, height)
    fit.r[count, count], fit.basis[count], fit.places[j] = length, j, count
    head.count, head.summed = count + 1, head.summed + (share(fit, j) > 0)
    return True


@step
def _remove(fit: ActiveSet, place: int) -> None:
    """Take a column out of the basis, and make the factor triangular again by rotations."""
    head, q, r = fit.head[0], fit.q, fit.r
    fit.places[fit.basis[place]] = _OUTSIDE
    head.count, head.summed = head.count - 1, head.summed - (share(fit, fit.basis[place]) > 0)
    head.removals, head.epoch = head.removals + 1, head.epoch + 1
    head.work += (head.count - place) * (40 + head.count + fit.columns.shape[1]) // 4
    for i in range(place, head.count):
        copy(r[i + 1], r[i], i + 2)
        fit.basis[i] = fit.basis[i + 1]
        fit.places[fit.basis[i]] = i
    for i in range(place, head.count):
        length = math.sqrt(r[i, i] ** 2 + r[i, i + 1] ** 2)
        cosine, sine = r[i, i] / length, r[i, i + 1] / length
        for k in range(i, head.count):
            r[k, i], r[k, i + 1] = cosine * r[k, i] + sine * r[k, i + 1], cosine * r[k, i + 1] - sine * r[k, i]
        for b in blocks(fit.columns.shape[1]):
            q[i][b], q[i + 1][b] = cosine * q[i][b] + sine * q[i + 1][b], cosine * q[i + 1][b] - sine * q[i][b]


@step
def _refactor(fit: ActiveSet) -> None:
    head, count = fit.head[0], fit.head[0].count
    head.count = head.summed = head.removals = 0
    for j in fit.basis[:count]:
        fit.places[j] = _OUTSIDE
        _append(fit, j)


def reset(fit: ActiveSet) -> None:
    """Forget the last fit, so that the next does not depend on it."""
    head = fit.head[0]
    members = fit.members[: head["members"]]
    fit.coef[members], fit.places[members] = 0.0, _OUTSIDE
    fit.head[0] = (0, 0, 0, head["stamp"] + 1, head["epoch"] + 1, 0, 0, 0, np.inf, 0.0, False, False, False, False)
