"""Two simplex methods on one tableau.

The dual method suits dropping a column: its objective is a rising lower bound, so it can stop early. But it moves one
residual across zero at a time. The primal method moves any number in one step, so it serves new columns and many rows.
"""

import math

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.families.quantile.tableau import (
    ABOVE,
    BELOW,
    DUALS,
    LABELS,
    LEAVING,
    LENGTHS,
    SIDES,
    VALUES,
    Tableau,
    pivot,
    read_across,
    remove_corner,
    take_sides,
)
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import (
    blocks,
    broadcast,
    largest,
    magnitude,
    maximum,
    minimum,
    positions,
    smallest,
    total,
    where,
)
from subsetopt.kernels.linalg.dense import argmax, combine_rows, subtract

_LEAST_PIVOT = 1e-9
_DUAL_TOLERANCE = 1e-11
_MANY_ROWS = 6000  # from here on the primal method reoptimises faster


@step
def add_column(tableau: Tableau, slot: int, column: Floats, index: int) -> None:
    """Bring a column of unit length into the fit, unless the fit spans it. The fit need not be optimal afterwards."""
    head, places, corners = tableau.heads[slot], tableau.places[slot], tableau.corners[slot]
    corner, across = head.corners, tableau.across[0]
    if corner + 1 >= len(tableau.entries[slot]):
        return
    entries = tableau.entries[slot, corner]
    for c in range(corner):
        across[c] = column[int(corners[LABELS, c])]
    combine_rows(tableau.entries[slot], across, entries, corner, head.places)
    left = slope = 0.0
    for place in range(head.places):
        if places[SIDES, place]:
            entries[place] -= column[int(places[LABELS, place])]
            left = max(left, abs(entries[place]))
            slope += entries[place] * (tableau.above if places[SIDES, place] > 0 else tableau.below)
    tableau.work[0] += 50 + head.places * (20 + corner) // 20
    if left > 10 * _LEAST_PIVOT:
        place = _line_search(tableau, slot, corner, -math.copysign(1.0, slope), abs(slope))
        if place < 0:  # the loss is flat that way
            place = _line_search(tableau, slot, corner, math.copysign(1.0, slope), 0.0)
        head.corners, corners[LABELS, corner] = corner + 1, -1 - index
        corners[BELOW, corner] = corners[ABOVE, corner] = 0.0
        read_across(tableau, slot, place)
        pivot(tableau, slot, corner, place, 0.0)
        for b in blocks(head.places):
            places[SIDES][b] = magnitude(places[SIDES][b]) * where(places[VALUES][b] < 0, -1.0, 1.0)


@step
def _line_search(tableau: Tableau, slot: int, corner: int, direction: float, descent: float) -> int:
    """Return the residual at whose zero the loss stops falling along a corner's direction, or -1 if none crosses.

    Each residual that crosses zero takes some off the rate of `descent`. So this is a weighted median, by bisection.
    """
    places, entries, n = tableau.places[slot], tableau.entries[slot, corner], tableau.heads[slot].places
    steps, weights = tableau.spare[1], tableau.spare[2]
    nearest, farthest = broadcast(np.inf), broadcast(-1.0)
    for b in blocks(n):
        rates = -direction * entries[b] * places[SIDES][b]
        crosses = rates > _LEAST_PIVOT
        steps[b] = where(crosses, magnitude(places[VALUES][b]) / rates, np.inf)
        weights[b] = where(crosses, rates * (places[ABOVE][b] - places[BELOW][b]), 0.0)
        nearest, farthest = minimum(nearest, steps[b]), maximum(farthest, where(crosses, steps[b], -1.0))
    low, high = smallest(nearest), largest(farthest)
    middle = low
    while low < high:
        passed, before, after = broadcast(0.0), broadcast(low), broadcast(high)
        for b in blocks(n):
            reached = steps[b] <= middle
            passed += where(reached, weights[b], 0.0)
            before = maximum(before, where(reached, steps[b], low))
            after = minimum(after, where(reached, high, steps[b]))
        low, high = (low, largest(before)) if total(passed) >= descent else (smallest(after), high)
        middle = math.sqrt(low * high)
        middle = middle if low <= middle < high else low
        tableau.work[0] += 10 + n // 12
    for b in blocks(n):
        weights[b] = where(steps[b] == high, weights[b], 0.0)
    return argmax(weights, n) if high >= 0 else -1


@step
def primal(tableau: Tableau, slot: int) -> bool:
    """Descend to the optimum from any fit, and say whether it was reached.

    The perturbed target has hardly any ties, so nearly every step lowers its loss. The limit guards against the rest,
    and against a ruined tableau.
    """
    head, duals, excesses = tableau.heads[slot], tableau.corners[slot, DUALS], tableau.across[1]
    below, above = tableau.corners[slot, BELOW], tableau.corners[slot, ABOVE]
    for _ in range(1000 + 200 * head.corners):
        take_sides(tableau, slot)
        if not head.corners:
            return True
        for b in blocks(head.corners):
            excesses[b] = maximum(duals[b] - above[b], below[b] - duals[b])
        corner = argmax(excesses, head.corners)
        if not excesses[corner] > 10 * _DUAL_TOLERANCE:
            return True
        direction = 1.0 if duals[corner] > above[corner] else -1.0
        place = _line_search(tableau, slot, corner, direction, excesses[corner])
        if place < 0:
            break
        read_across(tableau, slot, place)
        pivot(tableau, slot, corner, place, direction)
    return False


@inlined
def hold(tableau: Tableau, slot: int, column: int, value: float) -> None:
    """Fix a coefficient of an optimal fit at this value, without its penalty. The dual method must follow."""
    head, places, corners = tableau.heads[slot], tableau.places[slot], tableau.corners[slot]
    for place in range(head.places):
        if places[LABELS, place] == -1 - column:
            head.objective -= value * places[ABOVE if places[SIDES, place] > 0 else BELOW, place]
            places[VALUES, place], places[SIDES, place] = places[VALUES, place] - value, LEAVING
            return
    for corner in range(head.corners):
        if corners[LABELS, corner] == -1 - column:
            head.objective -= value * corners[DUALS, corner]
            subtract(places[VALUES], -value, tableau.entries[slot, corner], head.places)
            remove_corner(tableau, slot, corner)
            return


@step
def dual(tableau: Tableau, slot: int, cutoff: float) -> None:
    """Take out the LEAVING coefficients of an optimal fit, and climb to the new optimum or until past `cutoff`.

    After a limited number of steps the primal method takes over, so this cannot cycle. Past `cutoff`, only the duals
    and the objective are valid.
    """
    head, places = tableau.heads[slot], tableau.places[slot]
    steps = 50 + 2 * tableau.n if tableau.n < _MANY_ROWS else 0
    while head.objective <= cutoff:
        best, at = broadcast(0.0), broadcast(0.0)
        for b in blocks(head.places):  # steepest edge
            values, sides = places[VALUES][b], places[SIDES][b]
            misplaced = where(values * sides < (-1e-17 if steps > 0 else -np.inf), values * values, 0.0)
            scores = (
                where(sides == LEAVING, maximum(broadcast(1e-200), values * values), misplaced) / places[LENGTHS][b]
            )
            at, best = where(scores > best, positions(b), at), maximum(best, scores)
        if not largest(best) > 0:
            if steps <= 0:
                primal(tableau, slot)
            return
        _dual_step(tableau, slot, int(largest(where(best == largest(best), at, 0.0))), cutoff)
        steps -= 1


@inlined
def _dual_step(tableau: Tableau, slot: int, place: int, cutoff: float) -> None:
    """Move a place's dual towards the side where its value is, as far as the corners' duals can follow.

    A residual's dual stops at the other slope. A coefficient's has no limit, so its column leaves the fit.
    """
    head, places, duals = tableau.heads[slot], tableau.places[slot], tableau.corners[slot, DUALS]
    across, urgency, value, side = tableau.across[0], tableau.across[1], places[VALUES, place], places[SIDES, place]
    direction, least_pivot = math.copysign(1.0, value), 0.0 if side == LEAVING else _LEAST_PIVOT
    below, above = tableau.corners[slot, BELOW], tableau.corners[slot, ABOVE]
    read_across(tableau, slot, place)
    for b in blocks(head.corners):
        rates = direction * across[b]
        room = maximum(where(rates > 0, duals[b] - below[b], above[b] - duals[b]), 0.0)
        # The tolerance lets a large pivot win over a tiny one that blocks at nearly the same step.
        urgency[b] = where(magnitude(rates) > least_pivot, magnitude(rates) / (room + _DUAL_TOLERANCE), 0.0)
    corner, width = argmax(urgency, head.corners), places[ABOVE, place] - places[BELOW, place]
    tableau.work[0] += 50 + head.places // 8
    if side != LEAVING and (not head.corners or urgency[corner] * width <= 1):
        subtract(duals, direction * width, across, head.corners)
        head.objective, places[SIDES, place] = head.objective + width * abs(value), direction
        return
    falls = direction * across[corner] > 0
    length = max(duals[corner] - below[corner] if falls else above[corner] - duals[corner], 0.0) / abs(across[corner])
    subtract(duals, direction * length, across, head.corners)
    head.objective += length * abs(value)
    head.moving, head.moving_dual = place, places[ABOVE if side > 0 else BELOW, place] + direction * length
    if head.objective <= cutoff:
        pivot(tableau, slot, corner, place, -1.0 if falls else 1.0)
        duals[corner], head.moving = head.moving_dual, -1
        if side == LEAVING:
            remove_corner(tableau, slot, corner)


@step
def read_duals(tableau: Tableau, slot: int, out: Floats) -> None:
    """Write every row's dual, clipped to the slopes of the loss. `out` needs a spare last entry past its padding."""
    head, places, corners = tableau.heads[slot], tableau.places[slot], tableau.corners[slot]
    for place in range(head.places):
        out[max(int(places[LABELS, place]), -1)] = tableau.above if places[SIDES, place] > 0 else tableau.below
    for c in range(head.corners):
        out[max(int(corners[LABELS, c]), -1)] = min(max(corners[DUALS, c], tableau.below), tableau.above)
    if head.moving >= 0 and places[LABELS, head.moving] >= 0:
        out[int(places[LABELS, head.moving])] = min(max(head.moving_dual, tableau.below), tableau.above)
