"""The exact engine for a likelihood under a ridge or limits.

A node has two fits, and each gives a certificate that bounds every size. That on its kept columns says how much the
free ones can gain, and serves data of any shape. That on all its columns says what leaving them out must cost. A
certificate stays true below its node, so a child tries the inherited ones before it fits anything.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.glm.likelihood import Likelihood
from subsetopt.families.glm.newton import MAX_STEPS, choose, remember, start_afresh
from subsetopt.families.penalised.certificate import certify
from subsetopt.families.penalised.fitter import PenalisedFitter
from subsetopt.families.penalised.newton import PenalisedNewton, find_step, penalised_loss, take_step
from subsetopt.kernels.compiler.jit import step
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.leaves import BELOW
from subsetopt.kernels.linalg.cholesky import invert_leading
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

_KEPT, _WHOLE = 0, 1  # the two fits
_SLICE_WORK = 5_000_000  # after which a long fit returns, to go on from there
_PRECISION = 1e-7  # of a fit before its last step, which about squares that

# Along a path of the tree each fit's columns only grow or only shrink, so their count says whether it is up to date.
FIT = np.dtype(
    [("count", np.int64), ("steps", np.int64), ("is_done", np.bool_), ("base", float), ("value", float)], True
)


class Penalised(NamedTuple):
    likelihood: Likelihood
    fit: PenalisedNewton
    counted: Ints  # the columns that add to the size
    term_of: Ints
    listed: Ints  # the kept ones, and then the free ones
    most_whole: int  # columns in a fit on all
    is_limited: bool
    reach: float
    empty_loss: float
    zero: float
    heads: Any  # by slot and fit
    coefficients: Floats  # by slot, fit, column and predictor
    gains: Floats  # by slot, fit and column
    scores: Floats  # by slot and column: Wald's estimate of what dropping it costs, which only orders the branches
    largest: Floats  # the free columns' gains, from the largest down
    inverses: Floats

    @classmethod
    def allocate(cls, fitter: PenalisedFitter, most_kept: int, most_whole: int, slots: int) -> Self:
        problem, m, width = fitter.problem, fitter.problem.n_columns, fitter.problem.loss.width
        return cls(
            likelihood=fitter.rows.likelihood,
            fit=fitter.workspace(min(max(most_kept, most_whole), m)),
            counted=np.flatnonzero(fitter.is_counted),
            term_of=problem.term_of_column,
            listed=np.zeros(m, np.int64),
            most_whole=most_whole,
            is_limited=problem.limits is not None,
            reach=fitter.reach,
            empty_loss=fitter.null_loss / fitter.unit,
            zero=fitter.zero / fitter.unit / 2,
            heads=np.zeros((slots, 2), FIT),
            coefficients=np.zeros((slots, 2, m + 1, width)),
            gains=np.zeros((slots, 2, m)),
            scores=np.zeros((slots, m)),
            largest=np.zeros(m + 1),
            inverses=padded_zeros(2, (most_whole + 1) * width, (most_whole + 1) * width),
        )


@examine.register(Penalised)
def examine_penalised(engine: Penalised, tree: Tree, goal: Goal, source: int, slot: int) -> int:
    node = current(tree)
    if source != slot:
        _inherit(engine, source, slot)
    kept = _gather(engine, tree, KEEP, 0)
    every = _gather(engine, tree, FREE, kept)
    node.size, node.high, decided = kept, min(node.high, every), node.decided
    if not narrow(tree, goal, 0.0):
        return CLOSED
    for turn in range(4):  # first the certificates as they are, and then after each fit
        which = turn & 1
        if turn >= 2:
            if which == _WHOLE and (every > engine.most_whole or node.high <= kept + 1):
                break
            if not _refit(engine, tree, which, every):
                return REVISED
        if not _bound_sizes(engine, tree, goal, which, every):
            return CLOSED
        if node.decided != decided:
            return REVISED
        if turn == 2 and node.low == kept:
            return OFFER
        if turn == 2 and engine.is_limited and _can_only_pad(engine, slot, every):
            return CLOSED
    is_scored = engine.heads[slot, _WHOLE].count == every
    scores = engine.scores[slot] if is_scored else engine.gains[slot, _KEPT]
    strongest = engine.listed[kept]
    for column in engine.listed[kept:every]:
        strongest = column if scores[column] > scores[strongest] else strongest
    return 2 * engine.term_of[strongest] + KEEP


@step
def _inherit(engine: Penalised, source: int, slot: int) -> None:
    is_new, m = source == NOWHERE, len(engine.term_of)
    for which in range(2):
        head = engine.heads[slot, which]
        if is_new:
            head.count, head.base = -1, -np.inf
        else:
            engine.heads[slot, which] = engine.heads[source, which]
        for j in range(m + 1):
            for c in range(engine.fit.newton.width):
                engine.coefficients[slot, which, j, c] = 0.0 if is_new else engine.coefficients[source, which, j, c]
        for j in range(m):
            engine.gains[slot, which, j] = 0.0 if is_new else engine.gains[source, which, j]
    for j in range(m):
        engine.scores[slot, j] = 0.0 if is_new else engine.scores[source, j]


@step
def _gather(engine: Penalised, tree: Tree, state: int, count: int) -> int:
    """Append the columns of the terms in this state to the first `count` of `listed`, and return the new count."""
    for column in engine.counted:
        if tree.states[engine.term_of[column]] == state:
            engine.listed[count], count = column, count + 1
    tree.cursor[0].work += 100 + 10 * len(engine.counted)  # with the node's other passes over the columns
    return count


@step
def _refit(engine: Penalised, tree: Tree, which: int, every: int) -> bool:
    """Bring a fit and its certificate up to date, unless that takes more than a slice of work."""
    node, likelihood, fit, newton = current(tree), engine.likelihood, engine.fit, engine.fit.newton
    head, gains = engine.heads[node.slot, which], engine.gains[node.slot, which]
    count, listed = every if which == _WHOLE else node.size, every if node.high > node.size else node.size
    if head.count != count:
        head.count, head.steps, head.is_done = count, 0, False
    if head.is_done:
        return True
    saved, cutoff = engine.coefficients[node.slot, which], node.ceiling if count == listed else np.inf
    for a in range(count):
        newton.chosen[a] = engine.listed[a]
    choose(newton, count)
    for i in range(newton.head[0].size):
        newton.coefficients[i] = saved[newton.chosen[i // newton.width], i % newton.width]
    value, newton.head[0].work = penalised_loss(likelihood, fit), 0
    if not head.steps and not value <= engine.empty_loss:
        start_afresh(likelihood, newton)
        value = newton.head[0].loss
    while not head.is_done and newton.head[0].work < _SLICE_WORK:
        decrement, head.steps = find_step(likelihood, fit, value), head.steps + 1
        head.is_done = not decrement > _PRECISION * value or value <= engine.zero or head.steps >= MAX_STEPS
        if head.is_done or value - decrement > cutoff:
            base = certify(likelihood, fit, engine.listed[:listed], engine.reach, gains)
            head.base = base if base > -np.inf else head.base
            head.is_done |= _least(engine, node.slot, which, listed) > cutoff
        head.value = take_step(likelihood, fit, value, decrement)
        head.is_done, value = head.is_done or not head.value < value, head.value
    remember(newton, saved)
    if head.is_done and which == _WHOLE and value <= cutoff:
        _score(engine, node.slot, count)
    tree.cursor[0].work += newton.head[0].work
    return head.is_done


@step
def _score(engine: Penalised, slot: int, count: int) -> None:
    newton, inverse, size = engine.fit.newton, engine.inverses[0], count * engine.fit.newton.width
    invert_leading(newton.factor, inverse, engine.inverses[1], size)
    for a in range(count):
        engine.scores[slot, newton.chosen[a]] = 0.0
    for i in range(size):
        engine.scores[slot, newton.chosen[i // newton.width]] += newton.coefficients[i] ** 2 / inverse[i, i]
    newton.head[0].work += size * size * (size + 40) // 20


@step
def _least(engine: Penalised, slot: int, which: int, count: int) -> float:
    """Return a certificate's bound on the first `count` columns of `listed`."""
    total = 0.0
    for column in engine.listed[:count]:
        total += engine.gains[slot, which, column]
    return engine.heads[slot, which].base - total


@step
def _can_only_pad(engine: Penalised, slot: int, every: int) -> bool:
    """Say whether the kept columns' fit has converged, and a limit of zero blocks every free column that could help."""
    least, head = _least(engine, slot, _KEPT, every), engine.heads[slot, _KEPT]
    return least == _least(engine, slot, _KEPT, head.count) >= (1 - _PRECISION) * head.value > engine.zero


@step
def _bound_sizes(engine: Penalised, tree: Tree, goal: Goal, which: int, every: int) -> bool:
    """Raise the bounds by a certificate, drop the terms that it rules out, and say whether any size is left.

    With k free columns, a subset gains at most the k largest gains. If one of them is j, it gains at most that of j
    and the k - 1 largest.
    """
    node, largest = current(tree), engine.largest
    gains, bounds, kept = engine.gains[node.slot, which], tree.bounds[node.depth], node.size
    bound, room = _least(engine, node.slot, which, kept), node.high - kept
    if not bound > 0:
        return True
    for at in range(room + 1):
        largest[at] = 0.0
    for column in engine.listed[kept:every]:
        at = room
        while at and largest[at - 1] < gains[column]:
            largest[at], at = largest[at - 1], at - 1
        largest[at] = gains[column]
    needed = np.inf  # the least gain with which a column might be part of a winner
    for size in range(kept, node.high + 1):
        if size > kept:
            if size >= node.low and bounds[size] < np.inf:
                needed = min(needed, bound * BELOW - goal.thresholds[size])
            bound -= largest[size - kept - 1]
        if size >= node.low:
            bounds[size] = max(bounds[size], bound * BELOW)
    if not narrow(tree, goal, 0.0):
        return False
    for column in engine.listed[kept : every if node.high > kept else kept]:
        if gains[column] < needed:
            decide(tree, 2 * engine.term_of[column] + DROP)
    return True
