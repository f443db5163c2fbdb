"""The exact engine for absolute and quantile loss.

A node's first bound is the loss with every free column in. Keeping a column leaves that fit as it is, so such a child
shares its parent's tableau, and dropping one runs the dual simplex. The second bound drops whole `groups`.
In a large tree under a criterion, `penalties` take the place of both.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.families.quantile import simplex
from subsetopt.families.quantile.certificate import Rows, certified_bound
from subsetopt.families.quantile.fitter import QuantileFitter
from subsetopt.families.quantile.many_rows import Merged
from subsetopt.families.quantile.penalties import PAST, Penalties, cutoff_for, flatness, refit, tighten
from subsetopt.families.quantile.tableau import (
    ABOVE,
    BELOW,
    LABELS,
    LEAVING,
    SIDES,
    VALUES,
    Tableau,
    column_at,
    duplicate,
    forget,
    remove_corner,
    reset,
)
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, padded_zeros
from subsetopt.kernels.linalg.dense import copy, copy_rows, fill
from subsetopt.kernels.ols.branching import branch
from subsetopt.kernels.ols.groups import Grouping, plan_groups
from subsetopt.kernels.ols.state import COEFFICIENTS, COLUMNS, COVARIANCES, NORMS, VARIANCES, OlsState
from subsetopt.kernels.ols.updates import advance
from subsetopt.kernels.tree import (
    CLOSED,
    DROP,
    FREE,
    KEEP,
    NOWHERE,
    OFFER,
    REVISED,
    Goal,
    Tree,
    current,
    decide,
    examine,
    narrow,
)

_LOCATION = np.dtype(
    [
        ("slot", np.int64),  # where the node's tableau is
        ("serial", np.int64),  # it is still there while that slot's `own_serial` equals this
        ("own_serial", np.int64),
        ("decided", np.int64),  # how many decisions this slot's own tableau reflects
    ]
)
_LEAST_SIZES = 5  # between the least and the greatest that are live. With fewer, groups are cheaper than penalties.


class Quantile(NamedTuple):
    ols: OlsState
    tableau: Tableau  # the last slot is for trials
    locations: Any
    penalties: Penalties
    rows: Rows
    grouping: Grouping
    term_of: Ints
    is_idle: Flags  # one flag: the rows cannot bound this node, so it only branches
    coefficients: Floats  # by position
    spare: Floats

    @classmethod
    def allocate(cls, fitter: QuantileFitter, ols: OlsState, merged: Merged | None, wait: int) -> Self:
        problem, rows = fitter.problem, fitter.rows
        m, slots, observations = problem.n_columns, len(ols.heads), len(problem.y)
        ones, columns, n = merged or (rows.ones, rows.columns, observations)
        tableau = Tableau.allocate(n, m + 1, fitter.loss.slopes, slots + 1)
        data = Rows.allocate(columns, ones, observations)
        saved = ols, tableau, np.zeros(slots, _LOCATION), Penalties.allocate(m, slots, wait)
        return cls(
            *saved, data, Grouping.allocate(m), problem.term_of_column, np.zeros(1, bool), *padded_zeros(2, m + 2)
        )


@examine.register(Quantile)
def examine_quantile(engine: Quantile, tree: Tree, goal: Goal, source: int, slot: int) -> int:
    ols, node, work = engine.ols, current(tree), engine.tableau.work
    decided, head = node.decided, ols.heads[slot]
    tree.cursor[0].work, work[0] = tree.cursor[0].work + work[0], 0
    if not (narrow(tree, goal, 0.0) and _advance(engine, tree, goal, source)):
        return CLOSED
    if node.decided > decided:
        return REVISED
    if head.free == 0:
        return OFFER
    if engine.is_idle[0]:
        copy(ols.vectors[slot, COEFFICIENTS], engine.coefficients, head.free)
    elif head.is_clear:
        _read_coefficients(engine, slot)
        if node.ceiling < np.inf and _raise_bounds(engine, tree, goal) and not narrow(tree, goal, 0.0):
            return CLOSED
    if node.high == node.size:
        for j in range(head.free):
            decide(tree, 2 * ols.terms[slot, j] + DROP)
        return REVISED

    # Branch on the column that matters most by a blend of three estimates: of its absence from this fit, of the same
    # under least squares, and of adding it to the kept columns.
    vectors, priorities = ols.vectors[slot], engine.spare
    for b in blocks(head.free):
        blend, covariances = 0.85 * engine.coefficients[b] + 0.15 * vectors[COEFFICIENTS][b], vectors[COVARIANCES][b]
        absence = blend * blend * (1 / vectors[VARIANCES][b] + 0.3 * vectors[NORMS][b])
        priorities[b] = absence + 0.12 * covariances * covariances / vectors[NORMS][b]
    return branch(ols, tree, priorities)


@inlined
def _advance(engine: Quantile, tree: Tree, goal: Goal, source: int) -> bool:
    """Bring the node's tableau and least-squares numbers up to date, and say whether any size is still live."""
    ols, node, locations = engine.ols, current(tree), engine.locations
    head = ols.heads[node.slot]
    solved = source != NOWHERE and locations[locations[source].slot].own_serial == locations[source].serial
    solved = solved and not engine.is_idle[0]
    was_dependent = solved and ols.heads[source].nullity > 0
    if solved:
        locations[node.slot].slot, locations[node.slot].serial = locations[source].slot, locations[source].serial
    if solved and not was_dependent:  # a fatal drop then costs nothing more
        solved = _follow_drops(engine, tree, goal, ols.heads[source])
        if node.high < 0:
            return False
    advance(ols, tree, source, node.slot)
    if engine.is_idle[0] or not head.is_clear:  # without a gap, nothing limits the coefficients in a certificate
        locations[node.slot].slot, locations[node.slot].serial = node.slot, -1
        return narrow(tree, goal, 0.0)
    if was_dependent:
        solved = not head.reshaped and _follow_drops(engine, tree, goal, head)
    if not (solved and _follow_keeps(engine, tree, goal)):
        _solve_afresh(engine, tree, goal)
    return narrow(tree, goal, 0.0)


@step
def _take_own_slot(engine: Quantile, node: Any, source: int) -> None:
    """Give the node a tableau of its own, which starts as the one at `source`."""
    slot, location, penalties, m = node.slot, engine.locations[node.slot], engine.penalties, len(engine.term_of)
    if source != slot:
        duplicate(engine.tableau, source, slot)
        penalties.heads[slot] = penalties.heads[source]
        copy_rows(penalties.slopes[source], penalties.slopes[slot], 2, m)
        copy_rows(penalties.guesses[source], penalties.guesses[slot], 2, m)
    location.own_serial += 1
    location.slot, location.serial, location.decided = slot, location.own_serial, node.decided


@step
def _mark_present(engine: Quantile, tree: Tree) -> None:
    for column in range(len(engine.term_of)):
        engine.rows.present[column] = tree.states[engine.term_of[column]] != DROP


@step
def _follow_drops(engine: Quantile, tree: Tree, goal: Goal, ols_head: Any) -> bool:
    """Take newly dropped columns out of the fit, and raise the bounds. Say whether the tableau can be used further."""
    node, tableau = current(tree), engine.tableau
    slot, location, dropped = node.slot, engine.locations[node.slot].slot, 0
    for at in range(engine.locations[location].decided, node.decided):
        dropped += tree.trail[at] & 1 == DROP
    if not dropped:
        return True
    _take_own_slot(engine, node, location)
    head, places = tableau.heads[slot], tableau.places[slot]
    for corner in range(head.corners - 1, -1, -1):  # a penalty can hold a coefficient at zero
        column = -1 - int(tableau.corners[slot, LABELS, corner])
        if column >= 0 and tree.states[engine.term_of[column]] == DROP:
            remove_corner(tableau, slot, corner)
    for place in range(head.places - 1, -1, -1):
        if places[LABELS, place] < 0:
            state = tree.states[engine.term_of[column_at(tableau, slot, place)]]
            if state == KEEP and places[BELOW, place] == places[ABOVE, place]:
                forget(tableau, slot, place)
            elif state == DROP:
                places[SIDES, place] = LEAVING
    cutoff = cutoff_for(engine.penalties, slot, tree, goal)
    simplex.dual(tableau, slot, cutoff)
    return _certify(engine, tree, goal, ols_head) and head.objective <= cutoff


@inlined
def _follow_keeps(engine: Quantile, tree: Tree, goal: Goal) -> bool:
    """Lift the penalties of newly kept columns, which now pay in full. Say whether the tableau can be used further."""
    node, penalties = current(tree), engine.penalties
    slot, location = node.slot, engine.locations[node.slot].slot
    if not penalties.heads[location].price or penalties.heads[location].size == node.size:
        return True
    _take_own_slot(engine, node, location)
    penalties.heads[slot].size, slopes = node.size, penalties.slopes[slot]
    for column in range(len(engine.term_of)):
        if tree.states[engine.term_of[column]] == KEEP:
            slopes[0, column] = slopes[1, column] = 0.0
    refit(engine.tableau, slot, slopes)
    return _certify(engine, tree, goal, engine.ols.heads[slot])


@step
def _certify(engine: Quantile, tree: Tree, goal: Goal, ols_head: Any) -> bool:
    """Raise the bounds by the node's own tableau, and say whether the data bore its objective out."""
    node, tableau = current(tree), engine.tableau
    penalty, bounds = engine.penalties.heads[node.slot], tree.bounds[node.depth]
    _mark_present(engine, tree)
    bound = certified_bound(tableau, node.slot, engine.rows, ols_head, engine.penalties.slopes[node.slot], 0.0)
    for size in range(node.low, node.high + 1):
        bounds[size] = max(bounds[size], bound - penalty.price * (size - penalty.size))
    narrow(tree, goal, 0.0)
    return max(bound, 0.0) >= tableau.heads[node.slot].objective * (1 - 1e-6) - 1e-10


@step
def _solve_afresh(engine: Quantile, tree: Tree, goal: Goal) -> None:
    node, tableau, rows, m = current(tree), engine.tableau, engine.rows, len(engine.term_of)
    slot = node.slot
    _take_own_slot(engine, node, slot)
    engine.penalties.heads[slot].price = 0.0
    for side in range(2):
        fill(engine.penalties.slopes[slot, side], 0.0, m)
        fill(engine.penalties.guesses[slot, side], 0.0, m)
    reset(tableau, slot, rows.columns[m])
    simplex.add_column(tableau, slot, rows.ones, m)
    for state in (KEEP, FREE):
        for column in range(m):
            if tree.states[engine.term_of[column]] == state:
                simplex.add_column(tableau, slot, rows.columns[column], column)
        for place in range(tableau.heads[slot].places - 1, -1, -1):
            if state == KEEP and not tableau.places[slot, SIDES, place]:
                forget(tableau, slot, place)
    simplex.primal(tableau, slot)
    _certify(engine, tree, goal, engine.ols.heads[slot])


@step
def _read_coefficients(engine: Quantile, slot: int) -> None:
    tableau, location, by_column = engine.tableau, engine.locations[slot].slot, engine.spare
    fill(by_column, 0.0, len(engine.term_of))
    for place in range(tableau.heads[location].places):
        by_column[column_at(tableau, location, place)] = tableau.places[location, VALUES, place]
    for j in range(engine.ols.heads[slot].free):
        engine.coefficients[j] = by_column[int(engine.ols.vectors[slot, COLUMNS, j])]


@inlined
def _raise_bounds(engine: Quantile, tree: Tree, goal: Goal) -> bool:
    """Tighten the penalties if the node has or deserves them, or else try the groups. Say whether bounds may be new.

    Penalties count columns, so those must be independent. A subproblem's root gets none, which keeps forecasts cheap.
    """
    node, tableau, penalties, thresholds = current(tree), engine.tableau, engine.penalties, goal.thresholds
    slot, location, head = node.slot, engine.locations[node.slot].slot, engine.ols.heads[node.slot]
    price = penalties.heads[location].price
    if not price:
        price = (thresholds[node.low] - thresholds[node.high]) / max(node.high - node.low, 1)
        is_large = tree.cursor[0].nodes > penalties.wait and node.high - node.low >= _LEAST_SIZES
        if not ((is_large or not penalties.wait) and node.depth and not head.nullity and price > 1e-6 * node.ceiling):
            return _drop_groups(engine, tree, goal)
    _take_own_slot(engine, node, location)
    penalties.heads[slot].price, penalties.heads[slot].size = price, node.size
    _mark_present(engine, tree)
    cutoff = cutoff_for(penalties, slot, tree, goal)
    if head.nullity or not tighten(penalties, tableau, engine.rows, engine.ols, node, cutoff, engine.coefficients):
        return False
    _certify(engine, tree, goal, head)
    _read_coefficients(engine, slot)
    return True


@step
def _drop_groups(engine: Quantile, tree: Tree, goal: Goal) -> bool:
    """If the plan promises to close the node, bound size + t by the least loss without one of t + 1 groups."""
    node, tableau, plan, present = current(tree), engine.tableau, engine.grouping, engine.rows.present
    location, trial, count = engine.locations[node.slot].slot, len(tableau.heads) - 1, node.high - node.size + 1
    loss, head, bounds = tableau.heads[location].objective, engine.ols.heads[node.slot], tree.bounds[node.depth]
    scale = flatness(tableau, engine.rows.observations - tableau.heads[location].corners, loss)
    for group in range(count):
        plan.needs[group] = (goal.thresholds[max(node.size + group, node.low)] - loss) * scale
    tableau.work[0] += 20 * head.free
    if not plan_groups(plan, engine.ols, node.slot, engine.coefficients, count):
        return False

    least, columns = np.inf, engine.ols.vectors[node.slot, COLUMNS]
    _mark_present(engine, tree)
    present[-1] = True  # which `column_at` gives for a residual
    for group in range(count):
        for j in range(head.free):
            present[int(columns[j])] = plan.groups[j] != group
        duplicate(tableau, location, trial)
        for place in range(tableau.heads[trial].places):
            if not present[column_at(tableau, trial, place)]:
                tableau.places[trial, SIDES, place] = LEAVING
        size = node.size + group
        cutoff = goal.thresholds[max(size, node.low)] * PAST
        simplex.dual(tableau, trial, cutoff)
        if tableau.heads[trial].objective <= cutoff:
            break
        least = min(least, certified_bound(tableau, trial, engine.rows, head, engine.penalties.slopes[location], 0.0))
        bounds[size] = max(bounds[size], least)
    return True
