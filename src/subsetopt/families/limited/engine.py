"""The exact engine for least squares within limits.

A node's bound is the fit within the limits on all its columns. Where the columns are clearly independent, the engine
for plain least squares goes first, since its bounds are cheaper and stay true. Elsewhere they do not: it takes size for
rank, and a copy for redundant.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.limited.active_set import NO_BUDGET, NOISE, ActiveSet, solve
from subsetopt.families.limited.certificate import certify, gain_of_adding
from subsetopt.families.squared.engine import Squared
from subsetopt.families.squared.marks import mark_columns
from subsetopt.families.squared.pricing import Pricing, try_perspective
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.leaves import BELOW
from subsetopt.kernels.linalg.dense import argmax, copy, fill
from subsetopt.kernels.ols.branching import UNDECIDED, keep_the_indispensable
from subsetopt.kernels.ols.state import COEFFICIENTS, COLUMNS, VARIANCES, allowance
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

_SLICE_WORK = 5_000_000  # after which a long node returns, to go on from there
_LEAST_CLOSED = 0.02  # the share of a node's gap that the limits must close, before the bounds around their fit

# A fit within the limits costs several plain nodes. After each that changes nothing, more nodes go without one.
BACKOFF = np.dtype([("length", np.int64), ("left", np.int64)])
_LONGEST_BACKOFF = 60


class Limited(NamedTuple):
    whole: ActiveSet  # on the kept and the free columns
    leaf: ActiveSet  # on the kept columns, and perhaps one more
    starts: Ints
    term_of: Ints
    chosen: Ints  # the kept columns, and then the free ones
    reach: Floats  # by column: the most that it can supply of the sum, as a share
    by_reach: Ints  # the columns, from the greatest reach down; none if the sum is zero or not asked for
    is_relaxed: bool  # whether `squared` is in use
    squared: Squared
    pricing: Pricing  # for the bounds around the fit within the limits
    saved: Floats
    backoff: Any  # one BACKOFF


@examine.register(Limited)
def examine_limited(engine: Limited, tree: Tree, goal: Goal, source: int, slot: int) -> int:
    node, verdict = current(tree), UNDECIDED
    if engine.is_relaxed:
        verdict = examine(engine.squared, tree, goal, source, slot)
        if source == NOWHERE:
            engine.pricing.credit[0] = engine.squared.pricing.credit[0]
        if verdict in (CLOSED, REVISED):
            return verdict
    kept = _gather(engine, tree, KEEP, 0)
    every = _gather(engine, tree, FREE, kept)
    node.size, node.high = kept, min(node.high, every)
    _close_short_sizes(engine, tree)
    if not narrow(tree, goal, 0.0):
        return CLOSED
    if node.low == kept:
        bounds = tree.bounds[node.depth]
        bounds[kept] = max(bounds[kept], _bound_leaf(engine, tree, kept))
        return CLOSED if not narrow(tree, goal, 0.0) else OFFER if node.low == kept else REVISED
    if node.high == kept + 1:
        return _scan_last_column(engine, tree, goal, every)
    backoff = engine.backoff[0]
    if backoff.left:
        backoff.left -= 1
        return verdict if engine.is_relaxed else 2 * engine.term_of[_strongest(engine, kept, every)] + KEEP
    return _bound_by_fit(engine, tree, goal, every, verdict)


@step
def _bound_by_fit(engine: Limited, tree: Tree, goal: Goal, every: int, verdict: int) -> int:
    """Fit all the node's columns within the limits. `verdict` is the branch that plain least squares would take."""
    node, whole, backoff = current(tree), engine.whole.head[0], engine.backoff[0]
    is_solved = solve(engine.whole, engine.chosen[:every], _SLICE_WORK)
    bound = certify(engine.whole) if is_solved else 0.0
    tree.cursor[0].work, whole.work = tree.cursor[0].work + whole.work, 0
    if not is_solved:
        return REVISED
    longer, backoff.length = min(backoff.length + 1, _LONGEST_BACKOFF), 0
    if not narrow(tree, goal, bound):
        return CLOSED
    strongest = _strongest(engine, node.size, every)
    if whole.is_optimal and engine.whole.coef[strongest] == 0:  # no free column has a part, so any would be padding
        return CLOSED
    if engine.is_relaxed:
        relaxed = engine.squared.ols.heads[node.slot].loss
        gap = goal.thresholds[node.high] - relaxed
        if bound - relaxed > _LEAST_CLOSED * gap and node.ceiling < np.inf and bound > 0:
            verdict = _bound_around_fit(engine, tree, goal, bound)
            if verdict in (CLOSED, REVISED):
                return verdict
        elif _has_part(engine, verdict >> 1):
            backoff.left = backoff.length = longer
    elif bound == 0 and node.ceiling > NOISE:  # there are still columns enough for a perfect fit
        backoff.left = backoff.length = longer
    # Dropping a term that has no part in the fit would raise no bound.
    term = verdict >> 1 if verdict >= 0 and _has_part(engine, verdict >> 1) else engine.term_of[strongest]
    return 2 * term + KEEP


@step
def _gather(engine: Limited, tree: Tree, state: int, count: int) -> int:
    """Append the columns of the terms in this state to the first `count` of `chosen`, and return the new count."""
    for column in range(len(engine.term_of)):
        if tree.states[engine.term_of[column]] == state:
            engine.chosen[count], count = column, count + 1
    tree.cursor[0].work += 20 + len(engine.term_of)
    return count


@step
def _close_short_sizes(engine: Limited, tree: Tree) -> None:
    """Close each size at which the kept columns and the free ones of most reach supply under 1 - 1e-9 of the sum."""
    if not len(engine.by_reach):
        return
    node, supplied = current(tree), 0.0
    for column in engine.chosen[: node.size]:
        supplied += engine.reach[column]
    size = node.size
    for column in engine.by_reach:
        if supplied >= 1 - 1e-9 or size > node.high:
            break
        if tree.states[engine.term_of[column]] == FREE:
            supplied, size = supplied + engine.reach[column], size + 1
    node.low = max(node.low, size if supplied >= 1 - 1e-9 else node.high + 1)


@step
def _bound_leaf(engine: Limited, tree: Tree, count: int) -> float:
    """Return a lower bound on the loss of the first `count` columns of `chosen`."""
    head = engine.leaf.head[0]
    solve(engine.leaf, engine.chosen[:count], NO_BUDGET)
    bound = certify(engine.leaf)
    tree.cursor[0].work, head.work = tree.cursor[0].work + head.work, 0
    return bound


@step
def _scan_last_column(engine: Limited, tree: Tree, goal: Goal, every: int) -> int:
    """With room for one more column, drop each term that is wider, that loses or that pads. Branch on any other."""
    kept, leaf = current(tree).size, engine.leaf
    base = _bound_leaf(engine, tree, kept) * BELOW
    for column in engine.chosen[kept : every if 0 < base < np.inf else kept]:  # most need no fit
        if base - gain_of_adding(leaf, column) / BELOW > goal.thresholds[kept + 1]:
            decide(tree, 2 * engine.term_of[column] + DROP)
    tree.cursor[0].work, leaf.head[0].work = tree.cursor[0].work + leaf.head[0].work, 0
    stop = tree.cursor[0].work + _SLICE_WORK
    for at in range(kept, every):
        engine.chosen[kept] = column = engine.chosen[at]
        term = engine.term_of[column]
        if tree.cursor[0].work > stop:
            return REVISED
        if tree.states[term] != FREE:
            continue
        if engine.starts[term + 1] - engine.starts[term] == 1:
            bound = _bound_leaf(engine, tree, kept + 1)
            pads = leaf.head[0].is_optimal and leaf.coef[column] == 0
            if bound <= goal.thresholds[kept + 1] and bound < np.inf and not pads:
                return 2 * term + KEEP
        decide(tree, 2 * term + DROP)
    return CLOSED


@inlined
def _strongest(engine: Limited, kept: int, every: int) -> int:
    """Return the free column with the largest coefficient."""
    strongest, coef = engine.chosen[kept], engine.whole.coef
    for column in engine.chosen[kept:every]:
        strongest = column if abs(coef[column]) > abs(coef[strongest]) else strongest
    return strongest


@inlined
def _has_part(engine: Limited, term: int) -> bool:
    has_part = False
    for column in range(engine.starts[term], engine.starts[term + 1]):
        has_part = has_part or engine.whole.coef[column] != 0
    return has_part


@step
def _bound_around_fit(engine: Limited, tree: Tree, goal: Goal, bound: float) -> int:
    """Apply the bounds of plain least squares around c, the fit within the limits. Return what `examine` would.

    The certificate leaves loss(b) >= bound + |X (b - c)|^2, which is a problem without limits whose full fit is c. Its
    g also charges 2 g_j c_j for dropping a column that is at a limit. `base` allows for rounding in X c and in H.
    """
    ols, fit, pricing, node = engine.squared.ols, engine.whole, engine.pricing, current(tree)
    head, vectors, costs = ols.heads[node.slot], ols.vectors[node.slot], pricing.costs
    if not head.is_clear or head.nullity:
        return UNDECIDED
    magnitude = 1.0
    for column in fit.members[: fit.head[0].members]:
        magnitude += abs(fit.coef[column])
    loss, head.loss = head.loss, bound - 2 * ols.rounding * magnitude * math.sqrt(node.ceiling)
    copy(vectors[COEFFICIENTS], engine.saved, head.free)
    fill(costs, 0.0, head.free)
    for j in range(head.free):
        column = int(vectors[COLUMNS, j])
        vectors[COEFFICIENTS, j] = coef = fit.coef[column]
        costs[j] = coef * coef / vectors[VARIANCES, j] + 2 * max(fit.gradient[column] * coef, 0.0)
    dearest = ols.terms[node.slot, argmax(costs, head.free)]
    verdict = keep_the_indispensable(ols, tree, goal, head.loss - allowance(ols, head, node.ceiling), costs)
    if verdict == UNDECIDED:
        mark_columns(pricing.marks, ols, node.slot)
        verdict = try_perspective(pricing, ols, tree, goal)
    copy(engine.saved, vectors[COEFFICIENTS], head.free)
    head.loss = loss
    return 2 * dearest + KEEP if verdict == UNDECIDED else verdict
