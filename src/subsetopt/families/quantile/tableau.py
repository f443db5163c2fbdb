"""The condensed simplex tableau of a quantile regression.

A fit on K columns interpolates K rows. The other rows' residuals and the coefficients are linear in those K residuals:
`entries[c, s]` is the derivative of the quantity at place s by the c-th of them. Each residual has a dual, the slope of
the loss on the side where it is taken to be. The interpolated rows' duals then follow from X'u = 0. The fit is optimal
when every residual is on its side and those duals lie between the two slopes.

A coefficient with a penalty counts as one more residual, with slopes of its own.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, broadcast, magnitude, padded_zeros, positions, total, where
from subsetopt.kernels.linalg.dense import copy, copy_rows, dot, fill, remove_entry

# The rows of both `Tableau.places` and `Tableau.corners`
LABELS = 0  # a residual's row, or -1 - column for a coefficient
BELOW = 1  # the slopes of its loss
ABOVE = 2
# The other row of `corners`, which are the interpolated rows
DUALS = 3
# The other rows of `places`
VALUES = 3
SIDES = 4  # 1 or -1; 0 for a coefficient without a penalty, and LEAVING for one that the dual method is to take out
LENGTHS = 5  # one plus the squared length of the place's entries

LEAVING = 2.0

HEAD = np.dtype(
    [
        ("places", np.int64),
        ("corners", np.int64),
        ("objective", np.float64),
        ("pivots", np.int64),  # since the last reset
        ("moving", np.int64),  # a place whose dual was left between the slopes by a cut-off, or -1
        ("moving_dual", np.float64),
    ],
    align=True,
)


class Tableau(NamedTuple):
    """Several tableaux over the same rows, by slot."""

    heads: Any
    entries: Floats
    places: Floats
    corners: Floats
    n: int
    below: float  # the slopes of the loss
    above: float
    across: Floats  # room for one place's entries
    spare: Floats
    work: Any  # one counter

    @classmethod
    def allocate(cls, n: int, columns: int, slopes: tuple[float, float], slots: int) -> Self:
        most = min(columns, n) + 1
        entries, places, corners = padded_zeros(slots, most, n), padded_zeros(slots, 6, n), padded_zeros(slots, 4, most)
        spare = padded_zeros(3, n), np.zeros(1, np.int64)
        return cls(np.zeros(slots, HEAD), entries, places, corners, n, *slopes, padded_zeros(2, most), *spare)


@step
def reset(tableau: Tableau, slot: int, target: Floats) -> None:
    """Start from the fit on no columns. The target is perturbed a little, so that no residuals tie and steps gain."""
    head, places, n = tableau.heads[slot], tableau.places[slot], tableau.n
    head.places, head.corners, head.pivots, head.moving = n, 0, 0, -1
    sizes = broadcast(0.0)
    for b in blocks(n):
        sizes += magnitude(target[b])
        places[VALUES][b] = places[SIDES][b] = 0.0
        places[LENGTHS][b], places[LABELS][b] = 1.0, positions(b)
    perturbation, noise = 1e-11 * total(sizes) / n + 1e-40, 1
    for i in range(n):
        noise = noise * 48271 % 2147483647
        places[VALUES, i] = target[i] + perturbation * (noise / 2147483647 - 0.5)
        places[SIDES, i], places[BELOW, i], places[ABOVE, i] = 1.0, tableau.below, tableau.above


@step
def duplicate(tableau: Tableau, source: int, slot: int) -> None:
    head = tableau.heads[source]
    tableau.heads[slot] = head
    copy_rows(tableau.entries[source], tableau.entries[slot], head.corners, head.places)
    copy_rows(tableau.places[source], tableau.places[slot], 6, head.places)
    copy_rows(tableau.corners[source], tableau.corners[slot], 4, head.corners)
    tableau.work[0] += 30 + head.corners * head.places // 25


@inlined
def column_at(tableau: Tableau, slot: int, place: int) -> int:
    """Return the column whose coefficient is at a place, or -1 for a residual. Arrays by column have a spare last
    entry for that, which saves a branch that cannot be predicted."""
    return max(-1 - int(tableau.places[slot, LABELS, place]), -1)


@inlined
def read_across(tableau: Tableau, slot: int, place: int) -> None:
    """Gather a place's entries into `across[0]`."""
    entries, across, corners = tableau.entries[slot], tableau.across[0], tableau.heads[slot].corners
    fill(across, 0.0, corners)
    for c in range(corners):
        across[c] = entries[c, place]


@step
def pivot(tableau: Tableau, slot: int, corner: int, place: int, side: float) -> None:
    """Exchange a corner with a place, whose entries are in `across[0]`. The corner takes `side` in its new place."""
    head, entries, places = tableau.heads[slot], tableau.entries[slot], tableau.places[slot]
    across, column, corners = tableau.across[0], tableau.spare[0], head.corners
    reciprocal, value, values, lengths = 1 / across[corner], places[VALUES, place], places[VALUES], places[LENGTHS]
    across[corner] = 0.0
    for b in blocks(head.places):
        is_pivot = positions(b) == place
        column[b] = where(is_pivot, 1 + reciprocal, entries[corner][b] * reciprocal)
        entries[corner][b] = where(is_pivot, reciprocal, column[b])
        values[b] = where(is_pivot, -value * reciprocal, values[b] - value * column[b])
    for b in blocks(head.places):
        multipliers, even, odd = column[b], broadcast(1.0), broadcast(0.0)
        for c in range(corners >> 1):
            first = entries[2 * c][b] - across[2 * c] * multipliers
            second = entries[2 * c + 1][b] - across[2 * c + 1] * multipliers
            entries[2 * c][b], entries[2 * c + 1][b] = first, second
            even, odd = even + first * first, odd + second * second
        if corners & 1:
            last = entries[corners - 1][b] - across[corners - 1] * multipliers
            entries[corners - 1][b], even = last, even + last * last
        lengths[b] = even + odd
    for i in (LABELS, BELOW, ABOVE):
        tableau.corners[slot, i, corner], places[i, place] = places[i, place], tableau.corners[slot, i, corner]
    places[SIDES, place] = side
    head.pivots += 1
    tableau.work[0] += 80 + corners * head.places // 20


@inlined
def remove_corner(tableau: Tableau, slot: int, corner: int) -> None:
    head = tableau.heads[slot]
    copy(tableau.entries[slot, head.corners - 1], tableau.entries[slot, corner], head.places)
    for i in range(4):
        remove_entry(tableau.corners[slot, i], corner, head.corners)
    head.corners -= 1


@step
def forget(tableau: Tableau, slot: int, place: int) -> None:
    """Stop tracking a coefficient. Its column stays in the fit for good."""
    head, entries, places = tableau.heads[slot], tableau.entries[slot], tableau.places[slot]
    for c in range(head.corners):
        remove_entry(entries[c], place, head.places)
    for i in range(6):
        remove_entry(places[i], place, head.places)
    head.places -= 1


@step
def take_sides(tableau: Tableau, slot: int) -> None:
    """Put each residual on the side where it is, and compute the duals and the loss from that.

    Among many equal targets, some are perturbed alike. Those leave exact zeros, which stay on the side that they had.
    """
    head, places, duals = tableau.heads[slot], tableau.places[slot], tableau.spare[0]
    for b in blocks(head.places):
        values, sides = places[VALUES][b], places[SIDES][b]
        sides = where(values == 0, sides, magnitude(sides) * where(values < 0, -1.0, 1.0))
        places[SIDES][b] = sides
        duals[b] = where(sides > 0, places[ABOVE][b], where(sides < 0, places[BELOW][b], 0.0))
    head.objective = dot(duals, places[VALUES], head.places)
    for c in range(head.corners):
        tableau.corners[slot, DUALS, c] = -dot(duals, tableau.entries[slot, c], head.places)
    tableau.work[0] += 30 + head.corners * head.places // 20
