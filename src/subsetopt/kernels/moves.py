"""The neighbourhood of a subset: adding, dropping and swapping terms within the constraints.

A simple term is one column that no constraint touches. Those are scored a block at a time, and can be swapped. The
others are added or dropped, together with what the constraints entail.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.core.problem import Problem
from subsetopt.kernels.compiler.jit import hook, inlined, step
from subsetopt.kernels.compiler.simd import blocks, broadcast, largest, maximum, padded_zeros, where
from subsetopt.kernels.linalg.dense import argmax, fill
from subsetopt.kernels.linalg.sweep import (
    SPANNED,
    Sweep,
    add_column,
    clear,
    cost_of_dropping,
    drop_column,
    gain_of_adding,
)
from subsetopt.kernels.tree import DROP, KEEP, Implications

NEVER = 1 << 60
NOTHING = -1
MOVE = np.dtype([("score", np.float64), ("dropped", np.int64), ("added", np.int64)])
_MAX_BLOCK = 1000  # a term that brings more columns than this with it is never moved


class Neighbourhood(NamedTuple):
    """Moves that least squares scores. Another kind needs the fields before `sweep`, and the three hooks below."""

    head: Any  # the size, the loss and the work so far, in an array of one
    member: Flags  # by term
    frozen_until: Ints  # the step from which a term may move again
    move: Any  # the best, in an array of one
    implications: Implications
    drift: float  # how far rounding may have moved a loss
    sweep: Sweep
    enters_from: Floats  # `frozen_until` by column, for simple terms that are out; else infinite
    simple: Flags
    others: Ints  # the terms that are not simple
    starts: Ints
    term_of: Ints
    gains: Floats
    indices: Ints
    block: Floats

    @classmethod
    def allocate(cls, problem: Problem, sweep: Sweep, implications: Implications, widest: int = _MAX_BLOCK) -> Self:
        """A move may bring or take at most `widest` columns."""
        n_terms, m = problem.n_terms, problem.n_columns
        simple = (problem.starts[1:] - problem.starts[:-1] == 1) & (
            implications.starts[2::2] == implications.starts[:-1:2]
        )
        (others,) = (~simple).nonzero()
        width = min(m, widest, _MAX_BLOCK) if len(others) else 0
        enters_from, gains = padded_zeros(2, m)
        return cls(
            head=sweep.head,
            drift=1e-13,
            sweep=sweep,
            member=np.zeros(n_terms, bool),
            frozen_until=np.zeros(n_terms, np.int64),
            enters_from=enters_from,
            move=np.zeros(1, MOVE),
            simple=simple,
            others=others,
            starts=problem.starts,
            term_of=problem.term_of_column,
            implications=implications,
            gains=gains,
            indices=np.empty(m, np.int64),
            block=np.empty((width + 1, width)),
        )


@hook
def refresh(moves: Any, halt: Ints) -> None:
    """Fit the members afresh, which clears the drift of the updates. Once `halt` is set, the fit is left unfinished."""


@hook
def toggle(moves: Any, term: int, frozen_until: int) -> None:
    """Add a term that is out or drop one that is in, and freeze it for a while."""


@hook
def find_move(moves: Any, now: int, window: Ints, scales: Floats) -> None:
    """Set `move` to the best one that is not frozen. Its score is infinite if there is none."""


@refresh.register(Neighbourhood)
def _refresh(moves: Neighbourhood, halt: Ints) -> None:
    clear(moves.sweep)
    fill(moves.enters_from, np.inf, len(moves.term_of))
    for column in range(len(moves.term_of)):
        term = moves.term_of[column]
        if halt[0]:
            return
        if moves.member[term]:
            add_column(moves.sweep, column)
        elif moves.simple[term]:
            moves.enters_from[column] = moves.frozen_until[term]


@step
def set_membership(moves: Any, term: int, inside: bool) -> None:
    """Mark a term as in or out, and with it what the constraints entail. The sweep is not told."""
    rules, decision = moves.implications, 2 * term + (KEEP if inside else DROP)
    moves.member[term] = inside
    for at in range(rules.starts[decision], rules.starts[decision + 1]):
        moves.member[rules.entailed[at] >> 1] = rules.entailed[at] & 1 == KEEP


@toggle.register(Neighbourhood)
def _toggle(moves: Neighbourhood, term: int, frozen_until: int) -> None:
    sweep, entering = moves.sweep, not moves.member[term]
    set_membership(moves, term, entering)
    moves.frozen_until[term] = frozen_until
    if not entering:
        for i in range(sweep.head[0].size - 1, -1, -1):
            if not moves.member[moves.term_of[sweep.chosen[i]]]:
                drop_column(sweep, i)
    if moves.simple[term]:
        moves.enters_from[moves.starts[term]] = np.inf if entering else frozen_until
        if entering:
            add_column(sweep, moves.starts[term])
    for other in moves.others:  # a drop can also free a column that was spanned
        for column in range(moves.starts[other], moves.starts[other + 1] * moves.member[other]):
            add_column(sweep, column)


@inlined
def _consider(move: Any, score: float, dropped: int, added: int) -> None:
    if score < move.score:
        move.score, move.dropped, move.added = score, dropped, added


@step
def _score(loss: float, size: int, change: float, growth: int, window: Ints, scales: Floats) -> float:
    """Score a move by its loss over the scale of its size, or by its change per column if it nears the window."""
    low, high = window[0], window[1]
    if low <= size <= high:
        return max(loss + change, 1e-13) / scales[size + growth] if low <= size + growth <= high else np.inf
    approaches = 0 < growth <= high - size if size < low else growth < 0
    return change / abs(growth) if approaches else np.inf


@find_move.register(Neighbourhood)
def _find_move(moves: Neighbourhood, now: int, window: Ints, scales: Floats) -> None:
    sweep, move, m = moves.sweep, moves.move[0], len(moves.term_of)
    head, move.score = sweep.head[0], np.inf
    if head.size < window[1]:
        j = _best_entrant(moves, sweep.norms, 0.0, 0.0, now)
        if moves.gains[j] >= 0:
            _consider(move, _score(head.loss, head.size, -moves.gains[j], 1, window, scales), NOTHING, moves.term_of[j])
    for i in range(head.size):
        term = moves.term_of[sweep.chosen[i]]
        if moves.simple[term] and moves.frozen_until[term] <= now:
            cost = sweep.coefficients[i] ** 2 / sweep.inverse[i, i]
            _consider(move, _score(head.loss, head.size, cost, -1, window, scales), term, NOTHING)
            if window[0] <= head.size <= window[1]:
                _consider_swap(moves, i, cost, now, scales[head.size])
    for term in moves.others:
        if moves.frozen_until[term] <= now:
            _consider_toggle(moves, term, window, scales)
    head.work += 100 + (head.size + 2) * (100 + m) // 7


@step
def _best_entrant(moves: Neighbourhood, loadings: Floats, shift: float, scale: float, now: int) -> int:
    """Return the column that gains most once the one with these loadings has left. `gains` is -1 if none may enter."""
    sweep = moves.sweep
    for b in blocks(len(moves.term_of)):
        covariance = sweep.covariances[b] + shift * loadings[b]
        norm = sweep.norms[b] + scale * loadings[b] * loadings[b]
        moves.gains[b] = where((moves.enters_from[b] <= now) & (norm > SPANNED), covariance * covariance / norm, -1.0)
    return argmax(moves.gains, len(moves.term_of))


@inlined
def _consider_swap(moves: Neighbourhood, i: int, cost: float, now: int, size_scale: float) -> None:
    """Consider the best replacement for the i-th chosen column."""
    sweep, m = moves.sweep, len(moves.term_of)
    loadings, covariances, norms, enters_from = sweep.loadings[i], sweep.covariances, sweep.norms, moves.enters_from
    scale, loss = 1 / sweep.inverse[i, i], sweep.head[0].loss + cost
    shift, needed = sweep.coefficients[i] * scale, max(loss - moves.move[0].score * size_scale, 0.0)
    excess = broadcast(0.0)
    for b in blocks(m):  # most columns have no replacement good enough, and this shows it without a division
        covariance, norm = covariances[b] + shift * loadings[b], norms[b] + scale * loadings[b] * loadings[b]
        excess = maximum(excess, where(enters_from[b] <= now, covariance * covariance - needed * norm, 0.0))
    if largest(excess) > 0:
        j = _best_entrant(moves, loadings, shift, scale, now)
        if moves.gains[j] >= 0:
            score = max(loss - moves.gains[j], 1e-13) / size_scale
            _consider(moves.move[0], score, moves.term_of[sweep.chosen[i]], moves.term_of[j])


@inlined
def _consider_toggle(moves: Neighbourhood, term: int, window: Ints, scales: Floats) -> None:
    sweep, rules, indices, inside = moves.sweep, moves.implications, moves.indices, moves.member[term]
    head, decision, n = sweep.head[0], 2 * term + (DROP if inside else KEEP), 0
    first = rules.starts[decision]
    for at in range(first - 1, rules.starts[decision + 1]):
        taken = decision if at < first else rules.entailed[at]
        other = taken >> 1
        if moves.member[other] == (taken & 1 == KEEP):
            continue
        if inside:
            for i in range(head.size):
                if moves.term_of[sweep.chosen[i]] == other:
                    indices[n], n = i, n + 1
        elif moves.member[other]:  # a rival is in the way
            return
        else:
            for column in range(moves.starts[other], moves.starts[other + 1]):
                indices[n], n = column, n + 1
    if n >= len(moves.block):
        return
    if inside:
        cost = cost_of_dropping(sweep, indices, n, moves.block)
        _consider(moves.move[0], _score(head.loss, head.size, cost, -n, window, scales), term, NOTHING)
    else:
        gain, growth = gain_of_adding(sweep, indices, n, moves.block)
        if growth:
            _consider(moves.move[0], _score(head.loss, head.size, -gain, growth, window, scales), NOTHING, term)
