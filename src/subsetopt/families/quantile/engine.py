"""The exact engine for absolute and quantile loss.

A node's first bound is the loss with every free column in. Keeping a column leaves that fit as it is, so such a child
shares its parent's tableau, and dropping one runs the dual simplex. The second bound drops whole `groups`.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.quantile import simplex
from subsetopt.families.quantile.certificate import Rows, certified_bound
from subsetopt.families.quantile.fitter import QuantileFitter
from subsetopt.families.quantile.many_rows import Merged
from subsetopt.families.quantile.tableau import LEAVING, SIDES, VALUES, Tableau, column_at, duplicate, forget, reset
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, padded_zeros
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
_PAST = 1 + 1e-10  # a cut-off this far past a threshold leaves room for the certificate's allowance


class Quantile(NamedTuple):
    ols: OlsState
    tableau: Tableau  # the last slot is for trials
    locations: Any
    rows: Rows
    grouping: Grouping
    term_of: Ints
    coefficients: Floats  # by position
    spare: Floats

    @classmethod
    def allocate(cls, fitter: QuantileFitter, ols: OlsState, merged: Merged | None = None) -> Self:
        problem, rows = fitter.problem, fitter.rows
        m, slots, observations = problem.n_columns, len(ols.heads), len(problem.y)
        ones, columns, n = merged or (rows.ones, rows.columns, observations)
        tableau = Tableau.allocate(n, m + 1, fitter.loss.slopes, slots + 1)
        data = Rows.allocate(columns, ones, observations)
        parts = np.zeros(slots, _LOCATION), data, Grouping.allocate(m), problem.term_of_column
        return cls(ols, tableau, *parts, *padded_zeros(2, m + 2))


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
    if head.is_clear:
        _read_coefficients(engine, slot)
        if node.ceiling < np.inf and _drop_groups(engine, tree, goal) and not narrow(tree, goal, 0.0):
            return CLOSED
    if node.high == node.size:
        for j in range(head.free):
            decide(tree, 2 * ols.terms[slot, j] + DROP)
        return REVISED

    # Branch on the column that matters most by a blend of three estimates: of its absence from this fit, of the same
    # under least squares, and of adding it to the kept columns.
    vectors, priorities = ols.vectors[slot], engine.spare
    for b in blocks(head.free):
        own, smooth, covariances = engine.coefficients[b], vectors[COEFFICIENTS][b], vectors[COVARIANCES][b]
        absence = (own * own + 0.3 * smooth * smooth) / vectors[VARIANCES][b]
        priorities[b] = absence + 0.2 * covariances * covariances / vectors[NORMS][b]
    return branch(ols, tree, priorities)


@inlined
def _advance(engine: Quantile, tree: Tree, goal: Goal, source: int) -> bool:
    """Bring the node's tableau and least-squares numbers up to date, and say whether any size is still live."""
    ols, node, locations = engine.ols, current(tree), engine.locations
    head = ols.heads[node.slot]
    solved = source != NOWHERE and locations[locations[source].slot].own_serial == locations[source].serial
    was_dependent = solved and ols.heads[source].nullity > 0
    if solved:
        locations[node.slot].slot, locations[node.slot].serial = locations[source].slot, locations[source].serial
    if solved and not was_dependent:  # a fatal drop then costs nothing more
        solved = _follow_drops(engine, tree, goal, ols.heads[source])
        if node.high < 0:
            return False
    advance(ols, tree, source, node.slot)
    if not head.is_clear:  # nothing limits the coefficients, so no duals could be certified
        locations[node.slot].slot, locations[node.slot].serial = node.slot, -1
        return narrow(tree, goal, 0.0)
    if was_dependent:
        solved = not head.reshaped and _follow_drops(engine, tree, goal, head)
    if not solved:
        _solve_afresh(engine, tree, goal)
    return narrow(tree, goal, 0.0)


@inlined
def _take_own_slot(engine: Quantile, node: Any) -> None:
    """Note that the node is about to have a tableau of its own."""
    location = engine.locations[node.slot]
    location.own_serial += 1
    location.slot, location.serial, location.decided = node.slot, location.own_serial, node.decided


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
    if location != slot:
        duplicate(tableau, location, slot)
    _take_own_slot(engine, node)
    head, sides, cutoff = tableau.heads[slot], tableau.places[slot, SIDES], node.ceiling * _PAST
    for place in range(head.places - 1, -1, -1):
        if not sides[place]:
            state = tree.states[engine.term_of[column_at(tableau, slot, place)]]
            if state == KEEP:
                forget(tableau, slot, place)
            elif state == DROP:
                sides[place] = LEAVING
    simplex.dual(tableau, slot, cutoff)
    _mark_present(engine, tree)
    bound = certified_bound(tableau, slot, engine.rows, ols_head)
    narrow(tree, goal, bound)
    return head.objective <= cutoff and bound >= head.objective * (1 - 1e-6) - 1e-10


@step
def _solve_afresh(engine: Quantile, tree: Tree, goal: Goal) -> None:
    node, tableau, rows, m = current(tree), engine.tableau, engine.rows, len(engine.term_of)
    slot = node.slot
    _take_own_slot(engine, node)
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
    _mark_present(engine, tree)
    narrow(tree, goal, certified_bound(tableau, slot, rows, engine.ols.heads[slot]))


@inlined
def _read_coefficients(engine: Quantile, slot: int) -> None:
    tableau, location, by_column = engine.tableau, engine.locations[slot].slot, engine.spare
    for place in range(tableau.heads[location].places):
        by_column[column_at(tableau, location, place)] = tableau.places[location, VALUES, place]
    for j in range(engine.ols.heads[slot].free):
        engine.coefficients[j] = by_column[int(engine.ols.vectors[slot, COLUMNS, j])]


@step
def _drop_groups(engine: Quantile, tree: Tree, goal: Goal) -> bool:
    """If the plan promises to close the node, bound size + t by the least loss without one of t + 1 groups."""
    node, tableau, plan, present = current(tree), engine.tableau, engine.grouping, engine.rows.present
    location, trial, count = engine.locations[node.slot].slot, len(tableau.heads) - 1, node.high - node.size + 1
    loss, head, bounds = tableau.heads[location].objective, engine.ols.heads[node.slot], tree.bounds[node.depth]
    # Near its optimum the loss is about L + b' H^-1 b / flatness. The constant suits normal errors.
    freedom = max(engine.rows.observations - tableau.heads[location].corners, 1)
    flatness = 2.8 * loss / (freedom * -tableau.below * tableau.above)
    for group in range(count):
        plan.needs[group] = (goal.thresholds[max(node.size + group, node.low)] - loss) * flatness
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
        cutoff = goal.thresholds[max(size, node.low)] * _PAST
        simplex.dual(tableau, trial, cutoff)
        if tableau.heads[trial].objective <= cutoff:
            break
        least = min(least, certified_bound(tableau, trial, engine.rows, head))
        bounds[size] = max(bounds[size], least)
    return True
