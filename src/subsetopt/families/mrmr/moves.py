"""The moves of tabu search on the mRMR score: a term in the table of overlaps takes the place of a member."""

from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.families.mrmr.engine import Overlaps, overlap
from subsetopt.kernels.compiler.jit import kernel, step
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.moves import MOVE, NOTHING, find_move, refresh, toggle
from subsetopt.kernels.tabu import TabuRun, execute, true_loss
from subsetopt.kernels.tree import DROP, KEEP, Implications

_HEAD = np.dtype([("size", np.int64), ("work", np.int64)])


class Swaps(NamedTuple):
    """The first fields are those of `Neighbourhood`."""

    head: Any
    member: Flags
    frozen_until: Ints
    move: Any
    implications: Implications
    drift: float
    overlaps: Overlaps
    chosen: Ints  # the members
    prices: Floats  # what each of them adds to the shortfall of the others


class SwapScorer(NamedTuple):
    moves: Swaps

    @classmethod
    def allocate(cls, overlaps: Overlaps, implications: Implications) -> Self:
        m, size = len(overlaps.costs), overlaps.size
        common = np.zeros(1, _HEAD), np.zeros(m, bool), np.zeros(m, np.int64), np.zeros(1, MOVE), implications
        return cls(Swaps(*common, overlaps.allowance, overlaps, np.empty(size, np.int64), np.empty(size)))

    def execute(self, run: TabuRun) -> None:
        _execute(self, run)


@kernel
def _execute(scorer: SwapScorer, run: TabuRun) -> None:
    execute(by_reference(scorer), by_reference(run))


@true_loss.register(SwapScorer)
def _shortfall(scorer: SwapScorer) -> float:
    """Add it up afresh, since an update could lose every digit to one huge overlap."""
    moves, overlaps, head, shortfall = scorer.moves, scorer.moves.overlaps, scorer.moves.head[0], 0.0
    for i in range(head.size):
        term, shared = moves.chosen[i], 0.0
        for k in range(head.size):
            shared += overlap(overlaps, head, term, moves.chosen[k]) if k != i else 0.0
        moves.prices[i] = overlaps.costs[term] + shared
        shortfall += overlaps.costs[term] + shared / 2
    return shortfall


@refresh.register(Swaps)
def _list_members(moves: Swaps, halt: Ints) -> None:
    head = moves.head[0]
    head.size, head.work = 0, head.work + len(moves.member)
    for term in range(len(moves.member)):
        if moves.member[term]:
            moves.chosen[head.size], head.size = term, head.size + 1


@toggle.register(Swaps)
def _toggle(moves: Swaps, term: int, frozen_until: int) -> None:
    head, chosen = moves.head[0], moves.chosen
    moves.member[term], moves.frozen_until[term] = not moves.member[term], frozen_until
    if moves.member[term]:
        chosen[head.size] = term
    for i in range(head.size):
        chosen[i] = chosen[head.size - 1] if chosen[i] == term else chosen[i]
    head.size += 1 if moves.member[term] else -1


@find_move.register(Swaps)
def _find_swap(moves: Swaps, now: int, window: Ints, scales: Floats) -> None:
    """A subset that is too small takes an addition instead."""
    overlaps, head, move = moves.overlaps, moves.head[0], moves.move[0]
    move.score, is_full = np.inf, head.size == overlaps.size
    for place in range(len(overlaps.table)):
        term = overlaps.order[place]
        if moves.member[term] or moves.frozen_until[term] > now:
            continue
        price = overlaps.costs[term]
        for i in range(head.size):
            price += overlap(overlaps, head, moves.chosen[i], term)
        for i in range(head.size if is_full else 1):
            leaving = moves.chosen[i] if is_full else NOTHING
            change = price - overlap(overlaps, head, leaving, term) - moves.prices[i] if is_full else price
            if change < move.score and _is_allowed(moves, leaving, term, now):
                move.score, move.dropped, move.added = change, leaving, term
    head.work += 100 + 4 * head.size * (head.size + len(overlaps.table))


@step
def _is_allowed(moves: Swaps, leaving: int, entering: int, now: int) -> bool:
    """Say whether the member is free to go, and the outcome holds all that the two decisions entail."""
    rules = moves.implications
    if leaving != NOTHING and moves.frozen_until[leaving] > now:
        return False
    for decision in (2 * entering + KEEP, 2 * leaving + DROP):
        for at in range(rules.starts[max(decision, 0)], rules.starts[decision + 1]):  # none if nothing leaves
            term = rules.entailed[at] >> 1
            if (term == entering or (moves.member[term] and term != leaving)) != (rules.entailed[at] & 1 == KEEP):
                return False
    return True
