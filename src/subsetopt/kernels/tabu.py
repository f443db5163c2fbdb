"""Tabu search: take the best move even if it is uphill, forbid undoing it for a while, and jump when stuck."""

from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import hook, inlined, kernel, step
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.moves import NEVER, NOTHING, Neighbourhood, find_move, refresh, set_membership, toggle
from subsetopt.kernels.tree import NO_TERM


class TabuRun(NamedTuple):
    """One run of the search, and the best subsets that it met at each size."""

    phases: Ints  # each is (least size, greatest size, moves without a gain)
    scales: Floats  # by size: moves are compared by their loss over this
    budget: int  # of work
    seed: Any  # one unsigned 64-bit number, not zero
    halt: Ints  # another thread sets its one entry to end the run
    losses: Floats  # by size and place; a subset is recorded if it is below one of these
    subsets: Ints  # by size and place, ending with NO_TERM
    spent: Ints  # the work that it took, in an array of one


class SweepScorer(NamedTuple):
    """For squared loss the sweep's own scores are exact."""

    moves: Neighbourhood

    def execute(self, run: TabuRun) -> None:
        _execute_on_sweep(self, run)


@hook
def true_loss(scorer: Any) -> Any:
    """Return the loss of the members, and point the sweep at a target that ranks moves for this loss."""


@true_loss.register(SweepScorer)
def _sweep_loss(scorer: SweepScorer) -> float:
    return scorer.moves.head[0].loss


@kernel
def _execute_on_sweep(scorer: SweepScorer, run: TabuRun) -> None:
    execute(by_reference(scorer), by_reference(run))


@inlined
def execute(scorer: Any, run: TabuRun) -> None:
    """Walk the phases from the neighbourhood's members."""
    moves, head, now = scorer.moves, scorer.moves.head[0], 0
    move, head.work = moves.move[0], 0
    refresh(moves, run.halt)
    if run.halt[0]:
        return
    _record(run, moves, true_loss(scorer))
    for phase in range(len(run.phases)):
        window, idle, best, stalled = run.phases[phase], 0, np.inf, 0
        now += 10  # frees what the last phase froze
        while idle < window[2]:
            if run.halt[0] or head.work > run.budget:
                return
            now += 1
            find_move(moves, now, window, run.scales)
            if move.score == np.inf or stalled > 20 + 2 * head.size:
                _jump(run, moves, now)
                if run.halt[0]:
                    return
                best, stalled, idle = np.inf, 0, idle + 1
            else:
                descending = not window[0] <= head.size <= window[1]
                if move.dropped != NOTHING:
                    toggle(moves, move.dropped, now + (0 if descending else 2 + _random(run, 8)))
                if move.added != NOTHING:
                    toggle(moves, move.added, now + (0 if descending else 1 + _random(run, min(head.size, 3) + 1)))
            loss = true_loss(scorer)
            _record(run, moves, loss)
            if window[0] <= head.size <= window[1]:
                score = loss / run.scales[head.size]
                improved = score < best * (1 - 1e-9)
                best, stalled, idle = min(best, score), 0 if improved else stalled + 1, idle + (not improved)


@step
def _random(run: TabuRun, stop: int) -> int:
    """Return a number below `stop`, by Marsaglia's xorshift."""
    state = run.seed[0]
    state ^= state << np.uint64(13)
    state ^= state >> np.uint64(7)
    state ^= state << np.uint64(17)
    run.seed[0] = state
    return int(np.int64(state >> np.uint64(11))) % stop


@inlined
def _jump(run: TabuRun, moves: Any, now: int) -> None:
    """Drop a random share of the members, and keep them out while the subset regrows."""
    share, size = 10 + _random(run, 70), moves.head[0].size
    for term in range(len(moves.member)):
        if moves.frozen_until[term] != NEVER:
            moves.frozen_until[term] = 0
            if moves.member[term] and _random(run, 100) < share:
                set_membership(moves, term, False)
                moves.frozen_until[term] = now + _random(run, 2 * size + 2)
    refresh(moves, run.halt)


@step
def _record(run: TabuRun, moves: Any, loss: float) -> None:
    """Put the members in place of the worst record at their size, unless they seem to be on record already."""
    size, worst = moves.head[0].size, 0
    losses, loss = run.losses[size], loss - moves.drift  # a perfect fit must pass a threshold of zero
    for place in range(len(losses)):
        if abs(loss - losses[place]) <= 1e-10 * abs(loss):
            return
        worst = place if losses[place] > losses[worst] else worst
    if loss < losses[worst]:
        subset, n = run.subsets[size, worst], 0
        for term in range(len(moves.member)):
            if moves.member[term] and n < len(subset) - 1:
                subset[n], n = term, n + 1
        losses[worst], subset[n] = loss, NO_TERM
