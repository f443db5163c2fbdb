"""Tabu search: take the best move even if it is uphill, forbid undoing it for a while, and jump when stuck."""

from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import hook, inlined, kernel, step
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.moves import NEVER, NOTHING, Neighbourhood, find_move, refresh, set_membership, toggle
from subsetopt.kernels.tree import NO_TERM


class Tour(NamedTuple):
    """One run of the search, and the best subsets that it met at each size."""

    legs: Ints  # each is (least size, greatest size, moves)
    bars: Floats  # by size: moves are compared by their loss over this
    budget: int  # of work
    seed: Any  # one unsigned 64-bit number, not zero
    halt: Ints  # another thread sets its one entry to end the run
    losses: Floats  # by size and place; a subset is recorded if it is below one of these
    subsets: Ints  # by size and place, ending with NO_TERM
    spent: Ints  # the work that it took, in an array of one


class LeastSquaresJudge(NamedTuple):
    """For squared loss the sweep's own scores are exact."""

    hood: Neighbourhood

    def travel(self, tour: Tour) -> None:
        _travel_squared(self, tour)


@hook
def true_loss(judge: Any) -> Any:
    """Return the loss of the members, and point the sweep at a target that ranks moves for this loss."""


@true_loss.register(LeastSquaresJudge)
def _sweep_loss(judge: LeastSquaresJudge) -> float:
    return judge.hood.sweep.head[0].loss


@kernel
def _travel_squared(judge: LeastSquaresJudge, tour: Tour) -> None:
    travel(by_reference(judge), by_reference(tour))


@inlined
def travel(judge: Any, tour: Tour) -> None:
    """Walk the legs from the neighbourhood's members."""
    hood, head, now = judge.hood, judge.hood.sweep.head[0], 0
    move, head.work = hood.move[0], 0
    refresh(hood, tour.halt)
    if tour.halt[0]:
        return
    _record(tour, hood, true_loss(judge))
    for leg in range(len(tour.legs)):
        window, moves, best, stalled = tour.legs[leg], 0, np.inf, 0
        now += 10  # thaws what the last leg froze
        while moves < window[2]:
            if tour.halt[0] or head.work > tour.budget:
                return
            now += 1
            find_move(hood, now, window, tour.bars)
            if move.score == np.inf or stalled > 20 + 2 * head.size:
                _jump(tour, hood, now)
                if tour.halt[0]:
                    return
                best, stalled, moves = np.inf, 0, moves + 1
            else:
                descending = not window[0] <= head.size <= window[1]
                if move.dropped != NOTHING:
                    toggle(hood, move.dropped, now + (0 if descending else 2 + _random(tour, 8)))
                if move.added != NOTHING:
                    toggle(hood, move.added, now + (0 if descending else 1 + _random(tour, min(head.size, 3) + 1)))
            loss = true_loss(judge)
            _record(tour, hood, loss)
            if window[0] <= head.size <= window[1]:
                score = loss / tour.bars[head.size]
                improved = score < best * (1 - 1e-9)
                best, stalled, moves = min(best, score), 0 if improved else stalled + 1, moves + (not improved)


@step
def _random(tour: Tour, stop: int) -> int:
    """Return a number below `stop`, by Marsaglia's xorshift."""
    state = tour.seed[0]
    state ^= state << np.uint64(13)
    state ^= state >> np.uint64(7)
    state ^= state << np.uint64(17)
    tour.seed[0] = state
    return int(np.int64(state >> np.uint64(11))) % stop


@inlined
def _jump(tour: Tour, hood: Neighbourhood, now: int) -> None:
    """Drop a random share of the members, and keep them out while the subset regrows."""
    share, size = 10 + _random(tour, 70), hood.sweep.head[0].size
    for term in range(len(hood.member)):
        if hood.frozen_until[term] != NEVER:
            hood.frozen_until[term] = 0
            if hood.member[term] and _random(tour, 100) < share:
                set_membership(hood, term, False)
                hood.frozen_until[term] = now + _random(tour, 2 * size + 2)
    refresh(hood, tour.halt)


@step
def _record(tour: Tour, hood: Neighbourhood, loss: float) -> None:
    """Put the members in place of the worst record at their size, unless they seem to be on record already."""
    size, worst = hood.sweep.head[0].size, 0
    losses, loss = tour.losses[size], loss - 1e-13  # a perfect fit must pass a threshold of zero despite the drift
    for place in range(len(losses)):
        if abs(loss - losses[place]) <= 1e-10 * abs(loss):
            return
        worst = place if losses[place] > losses[worst] else worst
    if loss < losses[worst]:
        subset, n = tour.subsets[size, worst], 0
        for term in range(len(hood.member)):
            if hood.member[term] and n < len(subset) - 1:
                subset[n], n = term, n + 1
        losses[worst], subset[n] = loss, NO_TERM
