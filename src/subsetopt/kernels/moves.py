"""The neighbourhood of a subset: adding, dropping and swapping terms within the constraints.

A simple term is one column that no constraint touches. Those are scored a block at a time, and can be swapped. The
others are added or dropped, together with what the constraints entail.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.core.problem import Problem
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, largest, maximum, padded_zeros, spread, where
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
    sweep: Sweep
    member: Flags  # by term
    frozen_until: Ints  # the step from which a term may move again
    enters_from: Floats  # the same by column, for simple terms that are out; else infinite
    move: Any  # the best, in an array of one
    simple: Flags
    others: Ints  # the terms that are not simple
    starts: Ints
    term_of: Ints
    implications: Implications
    gains: Floats
    indices: Ints
    block: Floats

    @classmethod
    def allocate(cls, problem: Problem, sweep: Sweep, implications: Implications, widest: int = _MAX_BLOCK) -> Self:
        """A move may bring or take at most `widest` columns."""
        n_terms, m = problem.n_terms, problem.n_columns
        simple = (np.diff(problem.starts) == 1) & (np.diff(implications.starts[::2]) == 0)
        others = np.flatnonzero(~simple)
        width = min(m, widest, _MAX_BLOCK) if len(others) else 0
        enters_from, gains = padded_zeros(2, m)
        return cls(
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


@step
def refresh(hood: Neighbourhood, halt: Ints) -> None:
    """Fit the members afresh, which clears the drift of the updates. Once `halt` is set, the fit is left unfinished."""
    clear(hood.sweep)
    fill(hood.enters_from, np.inf, len(hood.term_of))
    for column in range(len(hood.term_of)):
        term = hood.term_of[column]
        if halt[0]:
            return
        if hood.member[term]:
            add_column(hood.sweep, column)
        elif hood.simple[term]:
            hood.enters_from[column] = hood.frozen_until[term]


@step
def set_membership(hood: Neighbourhood, term: int, inside: bool) -> None:
    """Mark a term as in or out, and with it what the constraints entail. The sweep is not told."""
    rules, decision = hood.implications, 2 * term + (KEEP if inside else DROP)
    hood.member[term] = inside
    for at in range(rules.starts[decision], rules.starts[decision + 1]):
        hood.member[rules.entailed[at] >> 1] = rules.entailed[at] & 1 == KEEP


@step
def toggle(hood: Neighbourhood, term: int, frozen_until: int) -> None:
    """Add a term that is out or drop one that is in, and freeze it for a while."""
    sweep, entering = hood.sweep, not hood.member[term]
    set_membership(hood, term, entering)
    hood.frozen_until[term] = frozen_until
    if not entering:
        for i in range(sweep.head[0].size - 1, -1, -1):
            if not hood.member[hood.term_of[sweep.chosen[i]]]:
                drop_column(sweep, i)
    if hood.simple[term]:
        hood.enters_from[hood.starts[term]] = np.inf if entering else frozen_until
        if entering:
            add_column(sweep, hood.starts[term])
    for other in hood.others:  # a drop can also free a column that was spanned
        for column in range(hood.starts[other], hood.starts[other + 1] * hood.member[other]):
            add_column(sweep, column)


@inlined
def _consider(move: Any, score: float, dropped: int, added: int) -> None:
    if score < move.score:
        move.score, move.dropped, move.added = score, dropped, added


@step
def _score(loss: float, size: int, change: float, growth: int, window: Ints, bars: Floats) -> float:
    """Score a move by its loss over the bar at its size, or by its change per column if it nears the window."""
    low, high = window[0], window[1]
    if low <= size <= high:
        return max(loss + change, 1e-13) / bars[size + growth] if low <= size + growth <= high else np.inf
    approaches = 0 < growth <= high - size if size < low else growth < 0
    return change / abs(growth) if approaches else np.inf


@step
def find_move(hood: Neighbourhood, now: int, window: Ints, bars: Floats) -> None:
    """Set `move` to the best one that is not frozen. Its score is infinite if there is none."""
    sweep, move, m = hood.sweep, hood.move[0], len(hood.term_of)
    head, move.score = sweep.head[0], np.inf
    if head.size < window[1]:
        j = _best_entrant(hood, sweep.norms, 0.0, 0.0, now)
        if hood.gains[j] >= 0:
            _consider(move, _score(head.loss, head.size, -hood.gains[j], 1, window, bars), NOTHING, hood.term_of[j])
    for i in range(head.size):
        term = hood.term_of[sweep.chosen[i]]
        if hood.simple[term] and hood.frozen_until[term] <= now:
            cost = sweep.coefficients[i] ** 2 / sweep.inverse[i, i]
            _consider(move, _score(head.loss, head.size, cost, -1, window, bars), term, NOTHING)
            if window[0] <= head.size <= window[1]:
                _consider_swap(hood, i, cost, now, bars[head.size])
    for term in hood.others:
        if hood.frozen_until[term] <= now:
            _consider_toggle(hood, term, window, bars)
    head.work += 100 + (head.size + 2) * (100 + m) // 7


@step
def _best_entrant(hood: Neighbourhood, loadings: Floats, shift: float, scale: float, now: int) -> int:
    """Return the column that gains most once the one with these loadings has left. `gains` is -1 if none may enter."""
    sweep = hood.sweep
    for b in blocks(len(hood.term_of)):
        covariance = sweep.covariances[b] + shift * loadings[b]
        norm = sweep.norms[b] + scale * loadings[b] * loadings[b]
        hood.gains[b] = where((hood.enters_from[b] <= now) & (norm > SPANNED), covariance * covariance / norm, -1.0)
    return argmax(hood.gains, len(hood.term_of))


@inlined
def _consider_swap(hood: Neighbourhood, i: int, cost: float, now: int, bar: float) -> None:
    """Consider the best replacement for the i-th chosen column."""
    sweep, m = hood.sweep, len(hood.term_of)
    loadings, covariances, norms, enters_from = sweep.loadings[i], sweep.covariances, sweep.norms, hood.enters_from
    scale, loss = 1 / sweep.inverse[i, i], sweep.head[0].loss + cost
    shift, needed = sweep.coefficients[i] * scale, max(loss - hood.move[0].score * bar, 0.0)
    excess = spread(0.0)
    for b in blocks(m):  # most columns have no replacement good enough, and this shows it without a division
        covariance, norm = covariances[b] + shift * loadings[b], norms[b] + scale * loadings[b] * loadings[b]
        excess = maximum(excess, where(enters_from[b] <= now, covariance * covariance - needed * norm, 0.0))
    if largest(excess) > 0:
        j = _best_entrant(hood, loadings, shift, scale, now)
        if hood.gains[j] >= 0:
            score = max(loss - hood.gains[j], 1e-13) / bar
            _consider(hood.move[0], score, hood.term_of[sweep.chosen[i]], hood.term_of[j])


@inlined
def _consider_toggle(hood: Neighbourhood, term: int, window: Ints, bars: Floats) -> None:
    sweep, rules, indices, inside = hood.sweep, hood.implications, hood.indices, hood.member[term]
    head, decision, n = sweep.head[0], 2 * term + (DROP if inside else KEEP), 0
    first = rules.starts[decision]
    for at in range(first - 1, rules.starts[decision + 1]):
        taken = decision if at < first else rules.entailed[at]
        other = taken >> 1
        if hood.member[other] == (taken & 1 == KEEP):
            continue
        if inside:
            for i in range(head.size):
                if hood.term_of[sweep.chosen[i]] == other:
                    indices[n], n = i, n + 1
        elif hood.member[other]:  # a rival is in the way
            return
        else:
            for column in range(hood.starts[other], hood.starts[other + 1]):
                indices[n], n = column, n + 1
    if n >= len(hood.block):
        return
    if inside:
        cost = cost_of_dropping(sweep, indices, n, hood.block)
        _consider(hood.move[0], _score(head.loss, head.size, cost, -n, window, bars), term, NOTHING)
    else:
        gain, growth = gain_of_adding(sweep, indices, n, hood.block)
        if growth:
            _consider(hood.move[0], _score(head.loss, head.size, -gain, growth, window, bars), NOTHING, term)
