"""The exact engine for a ridge on many columns. It sees only a working set, and asks Python about the rest."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.problem import Problem
from subsetopt.families.ridge.dual import Dual, accumulate, bound, indispensable_above, measure, term_of
from subsetopt.families.ridge.relaxation import (
    Relaxation,
    allowed_part,
    descend,
    factor,
    refit_kept,
    refresh,
    shares,
    solve_forwards,
)
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, broadcast, largest, maximum, padded_zeros, where
from subsetopt.kernels.linalg.dense import copy, fill
from subsetopt.kernels.tree import (
    CLOSED,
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

# What the kernel asks for
NOTHING, COLUMNS, PRODUCTS = 0, 1, 2
PAUSE = 1 << 60  # work that ends the walk, and that the explorer takes off again

_MOST_SWEEPS, _MOST_FIRST_SWEEPS = 40, 200
_MOST_ROUNDS = 12  # of new columns for one node
_SETTLED = 1e-4  # the share of the loss by which a relaxation may still be from its bound
_HEAD = np.dtype(
    [
        ("request", np.int64),
        ("cut", np.float64),  # columns outside with a product above this should join
        ("outside", np.float64),  # the answer: no free column outside has a larger product. Negative until then.
        ("has_grown", np.bool_),
        ("is_complete", np.bool_),  # every column is in the working set
        ("is_first", np.bool_),  # the node was loaded, and so has no bounds of its own yet
        ("rounds", np.int64),
    ],
    align=True,
)


class RidgeEngine(NamedTuple):
    head: Any
    relaxation: Relaxation
    dual: Dual
    coefs: Floats  # by slot and position
    cuts: Floats  # by slot
    terms: Ints  # by position
    places: Ints  # by column: its position, or NOWHERE
    starts: Ints
    sizes: Ints  # by term
    is_counted: Any  # by column: whether it adds to the size
    whole_size: int

    @classmethod
    def allocate(cls, problem: Problem, relaxation: Relaxation, dual: Dual, is_counted: Any, slots: int) -> Self:
        capacity, head = len(relaxation.gram), np.zeros(1, _HEAD)
        head["outside"] = -1.0
        saved = padded_zeros(slots, capacity), np.zeros(slots)
        working = np.zeros(capacity, np.int64), np.full(problem.n_columns, NOWHERE)
        sizes = np.add.reduceat(is_counted, problem.starts[:-1], dtype=np.int64)
        return cls(head, relaxation, dual, *saved, *working, problem.starts, sizes, is_counted, int(sizes.sum()))


@examine.register(RidgeEngine)
def examine_ridge(engine: RidgeEngine, tree: Tree, goal: Goal, source: int, slot: int) -> int:
    head, state = engine.head[0], engine.relaxation.head[0]
    if source == NOWHERE:
        fill(engine.coefs[slot], 0.0, state.count)
        engine.cuts[slot], head.is_first, head.rounds = 0.0, True, 0
    elif source != slot:
        copy(engine.coefs[source], engine.coefs[slot], state.count)
        engine.cuts[slot] = engine.cuts[source]
    verdict = _bound_node(engine, tree, goal, engine.coefs[slot])
    tree.cursor[0].work += state.work + (PAUSE if head.request else 0)
    state.work, head.outside = 200 + 2 * state.count, -1.0
    if not head.request:
        head.is_first, head.rounds = head.is_first and verdict in (OFFER, REVISED), 0
    return verdict


@step
def _bound_node(engine: RidgeEngine, tree: Tree, goal: Goal, coef: Floats) -> int:
    head, node, relaxation = engine.head[0], current(tree), engine.relaxation
    is_gathered = _read_decisions(engine, tree, coef)
    if node.size > node.high:
        return CLOSED
    if not is_gathered:
        head.request = COLUMNS
        return REVISED
    factor(relaxation)
    if not _bound_smallest(engine, tree, goal, coef):
        return CLOSED
    if node.low == node.size:
        return OFFER

    refresh(relaxation, coef)
    if head.outside >= 0:  # Python has looked at this very residual
        measure(engine.dual, relaxation, coef, min(engine.dual.head[0].ranked, node.high - node.size + 1))
        if not _raise_bounds(engine, tree, goal, head.outside):
            return CLOSED
        if not head.has_grown or head.rounds >= _MOST_ROUNDS:
            return _keep_or_branch(engine, tree, goal, coef)
    closes_some = _relax(engine, tree, goal, coef)
    if head.is_complete:
        live = node.high - node.low
        if not _raise_bounds(engine, tree, goal, 0.0):
            return CLOSED
        return REVISED if closes_some and node.high - node.low < live else _keep_or_branch(engine, tree, goal, coef)
    if closes_some or head.is_first:
        head.request, head.rounds = PRODUCTS, head.rounds + 1
        return REVISED
    return _branch(engine, tree, coef)  # more columns could only lower the bounds


@inlined
def _read_decisions(engine: RidgeEngine, tree: Tree, coef: Floats) -> bool:
    """Set the node's size, and mark its kept and free columns. Say whether the working set has all that it needs."""
    node, relaxation, state = current(tree), engine.relaxation, engine.relaxation.head[0]
    size, dropped, is_gathered, state.kept = 0, 0, True, 0
    for decision in tree.trail[: node.decided]:
        term = decision >> 1
        if decision & 1 != KEEP:
            dropped += engine.sizes[term]
            continue
        size += engine.sizes[term]
        for column in range(engine.starts[term], engine.starts[term + 1]):
            if not engine.is_counted[column]:
                continue
            if engine.places[column] == NOWHERE or state.kept == len(relaxation.kept):
                is_gathered = False
                continue
            if relaxation.kept[state.kept] != engine.places[column]:
                relaxation.kept[state.kept], state.factored = engine.places[column], min(state.factored, state.kept)
            state.kept += 1
    node.size, node.high, free = size, min(node.high, engine.whole_size - dropped), 0
    for at in range(state.count):
        status = tree.states[engine.terms[at]]
        relaxation.is_free[at], free = status == FREE, free + (status == FREE)
        if status != FREE and status != KEEP:
            coef[at] = 0.0
    state.work += 2 * node.decided
    return is_gathered and (free > 0 or size + dropped == engine.whole_size)


@inlined
def _bound_smallest(engine: RidgeEngine, tree: Tree, goal: Goal, coef: Floats) -> bool:
    """Bound the kept columns alone and with any one more, by elimination. Say whether a size is still live.

    With k of them, errors in the inner products move the Gram matrix by at most k + 2 times `error`. So with `shift`
    off its diagonal it lies below the true one, and so does every loss that it gives.
    """
    node, relaxation = current(tree), engine.relaxation
    bounds, kept, loss = tree.bounds[node.depth], relaxation.head[0].kept, 1 - relaxation.shift
    solve_forwards(relaxation, relaxation.covariances, coef, 0.0)
    for i in range(kept):
        loss = loss - relaxation.along[i] ** 2 if relaxation.pivots[i] > 0 else -np.inf
    bounds[node.size] = max(bounds[node.size], loss)
    if engine.head[0].is_complete and node.low <= node.size + 1 <= node.high:
        gains = broadcast(0.0)
        for b in blocks(relaxation.head[0].count):
            covariance, norm = relaxation.covariances[b], relaxation.norms[b] + (relaxation.ridge - relaxation.shift)
            for i in range(kept):
                covariance -= relaxation.along[i] * relaxation.loadings[i][b]
            gain = where(norm > 0, covariance * covariance / norm, np.inf)
            gains = maximum(gains, where(relaxation.is_free[b] > 0, gain, 0.0))
        bounds[node.size + 1] = max(bounds[node.size + 1], loss - largest(gains))
    return narrow(tree, goal, 0.0)


@inlined
def _relax(engine: RidgeEngine, tree: Tree, goal: Goal, coef: Floats) -> bool:
    """Descend until the size in sight closes or cannot. Say whether it would close, if no column outside mattered."""
    head, node, relaxation, dual = engine.head[0], current(tree), engine.relaxation, engine.dual
    most, cut = node.high - node.size, engine.cuts[node.slot]
    refit_kept(relaxation, coef)
    if not cut > 0:
        measure(dual, relaxation, coef, 1)
        cut = max(0.7 * dual.largest[0], 1e-12)
    count, closes = 1, False
    for sweeps in range(_MOST_FIRST_SWEEPS if head.is_first else _MOST_SWEEPS):
        if sweeps:
            descend(relaxation, coef, cut)
        taken, paid, fall = shares(relaxation, coef, cut)
        count = _nearest_live(tree, taken)
        measure(dual, relaxation, coef, min(count + 16, most + 1))
        accumulate(dual, relaxation, most, 0.0)
        engine.cuts[node.slot] = head.cut = cut
        relaxed, threshold = dual.head[0].kept_cost + paid * max(1.0, taken / count), goal.thresholds[node.size + count]
        closes = bound(dual, count) > threshold
        if _closes_all(dual, tree, goal) or (sweeps > 1 and relaxed - bound(dual, count) < _SETTLED * relaxed):
            break
        if sweeps > 1 and relaxed < threshold and not head.is_first:
            break
        cut = _next_cut(engine, tree, goal, cut, count, (taken - count) / fall if fall > 0 else np.nan)
    if closes and not head.is_complete:
        head.cut = _harmless(engine, tree, goal, count)
    return closes


@inlined
def _harmless(engine: RidgeEngine, tree: Tree, goal: Goal, count: int) -> float:
    """Return how large the products outside may be for the bound to close what it does, by bisection."""
    node, dual = current(tree), engine.dual
    low, high, closes_all = 0.0, 4 * max(dual.largest[0], engine.head[0].cut), _closes_all(dual, tree, goal)
    for _ in range(12):
        middle = (low + high) / 2
        accumulate(dual, engine.relaxation, node.high - node.size, middle)
        holds = _closes_all(dual, tree, goal) if closes_all else bound(dual, count) > goal.thresholds[node.size + count]
        low, high = (middle, high) if holds else (low, middle)
    return low if closes_all else min(low, engine.head[0].cut)


@inlined
def _nearest_live(tree: Tree, taken: float) -> int:
    """Return the number of free columns that the relaxation aims at."""
    node, nearest = current(tree), current(tree).high
    for size in range(node.low, node.high):
        is_nearer = abs(size - node.size - taken) < abs(nearest - node.size - taken)
        nearest = size if is_nearer and tree.bounds[node.depth, size] < np.inf else nearest
    return nearest - node.size


@inlined
def _next_cut(engine: RidgeEngine, tree: Tree, goal: Goal, cut: float, count: int, newton: float) -> float:
    """Move the cut to where the shares add up to `count`, or a column costs what the thresholds allow for one.

    The second holds only as long as there are live sizes in the direction that it leads.
    """
    node, largest = current(tree), engine.dual.largest
    size = node.size + count
    wanted = (largest[count - 1] + largest[count]) / 2 if math.isnan(newton) else cut * (1 + newton)
    below, above = max(size - 1, node.low), min(size + 1, node.high)
    fall = (goal.thresholds[below] - goal.thresholds[above]) / max(above - below, 1)
    if 0 < fall < np.inf:
        priced = math.sqrt(0.98 * fall * engine.relaxation.ridge)
        wanted = min(priced, wanted) if size == node.low else max(priced, wanted) if size == node.high else priced
    return max(min(max(wanted, 0.7 * cut), 1.4 * cut), 1e-12)


@inlined
def _closes_all(dual: Dual, tree: Tree, goal: Goal) -> bool:
    node = current(tree)
    for size in range(node.low, node.high + 1):
        if tree.bounds[node.depth, size] < np.inf and not bound(dual, size - node.size) > goal.thresholds[size]:
            return False
    return True


@step
def _raise_bounds(engine: RidgeEngine, tree: Tree, goal: Goal, outside: float) -> bool:
    node, bounds = current(tree), tree.bounds[current(tree).depth]
    accumulate(engine.dual, engine.relaxation, node.high - node.size, outside)
    for size in range(node.low, node.high + 1):
        bounds[size] = max(bounds[size], bound(engine.dual, size - node.size))
    return narrow(tree, goal, 0.0)


@step
def _keep_or_branch(engine: RidgeEngine, tree: Tree, goal: Goal, coef: Floats) -> int:
    """Keep each term without which every live size closes, or else branch."""
    node, relaxation, least = current(tree), engine.relaxation, 0.0
    decided = node.decided
    for size in range(node.low, node.high + 1):
        if tree.bounds[node.depth, size] < np.inf:
            least = max(least, indispensable_above(engine.dual, size - node.size, goal.thresholds[size]))
    for at in range(relaxation.head[0].count):
        length = allowed_part(relaxation, at, relaxation.gradient[at])
        if relaxation.is_free[at] and term_of(engine.dual, relaxation, length) > least:
            decide(tree, 2 * engine.terms[at] + KEEP)
    return REVISED if node.decided > decided else _branch(engine, tree, coef)


@step
def _branch(engine: RidgeEngine, tree: Tree, coef: Floats) -> int:
    """Keep first the column that does most for the relaxation. Drops then add no depth, however many there are."""
    relaxation, term, greatest = engine.relaxation, NOWHERE, -1.0
    for at in range(relaxation.head[0].count):
        norm = max(relaxation.norms[at], 0.0)
        worth = allowed_part(relaxation, at, relaxation.gradient[at] + norm * coef[at]) ** 2 / (norm + relaxation.ridge)
        if relaxation.is_free[at] and (term == NOWHERE or worth > greatest):
            term, greatest = engine.terms[at], worth
    return 2 * term + KEEP
