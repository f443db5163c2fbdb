"""Exact search by forward enumeration, for data so wide that the fit on all columns bounds nothing.

Each kept set is fitted afresh. A family may close sizes sooner through `look_ahead`.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Ints
from subsetopt.core.problem import Problem
from subsetopt.kernels.compiler.jit import hook
from subsetopt.kernels.leaves import fit_leaf
from subsetopt.kernels.tree import (
    CLOSED,
    DROP,
    FREE,
    KEEP,
    NOWHERE,
    OFFER,
    Goal,
    Tree,
    current,
    entails_nothing,
    examine,
    narrow,
)

_HEAD = np.dtype(
    [
        ("applied", np.int64),  # decisions
        ("terms", np.int64),  # no later term is free
        ("columns", np.int64),  # kept
        ("size", np.int64),
        ("eliminated", np.int64),  # Cholesky rows; the scans hold only while this equals the size
        ("kept_loss", np.float64),  # by those rows, and never above the true value
        ("verified", np.int64),  # no pair among this many first columns wins
    ]
)


class Forward(NamedTuple):
    """What enumeration needs under any loss."""

    heads: Any
    starts: Ints
    term_of: Ints
    chosen: Ints

    @classmethod
    def allocate(cls, problem: Problem, slots: int, capacity: int) -> Self:
        return cls(np.zeros(slots, _HEAD), problem.starts, problem.term_of_column, np.empty(capacity, np.int64))


class PlainForward(NamedTuple):
    """Enumeration that fits every subset, in a workspace for `fit_leaf`."""

    forward: Forward
    workspace: Any


@hook
def look_ahead(engine: Any, tree: Tree, goal: Goal, source: int) -> Any:
    """Close what sizes can be closed without branching. Return a term that stands in the way of more, or -1."""


@examine.register(PlainForward)
def examine_forward(engine: Any, tree: Tree, goal: Goal, source: int, slot: int) -> int:
    forward, node, starts = engine.forward, current(tree), engine.forward.starts
    head, bounds = forward.heads[slot], tree.bounds[node.depth]
    if source == NOWHERE:
        head.applied, head.terms, head.columns = 0, len(tree.states), 0
    else:
        forward.heads[slot] = forward.heads[source]
    tree.cursor[0].work += 30

    count = head.columns
    for at in range(head.applied, node.decided):
        term = tree.trail[at] >> 1
        for column in range(starts[term], starts[term + 1] if tree.trail[at] & 1 == KEEP else 0):
            if count == len(forward.chosen):  # only a subset that is padded has so many columns
                return CLOSED
            forward.chosen[count], count = column, count + 1
    if source == NOWHERE or count > head.columns:
        loss, size = fit_leaf(engine.workspace, tree, forward.chosen[:count])
        is_padded = source != NOWHERE and size == head.size
        if size > node.high or (is_padded and entails_nothing(tree.implications, tree.trail[head.applied] | DROP)):
            return CLOSED
        node.size = head.size = size
        bounds[size] = max(bounds[size], loss)
    while head.terms and tree.states[head.terms - 1] != FREE:
        head.terms -= 1
    node.high = min(node.high, node.size + starts[head.terms])
    if not narrow(tree, goal, 0.0):
        return CLOSED
    term = look_ahead(engine, tree, goal, source) if node.high > node.size else -1
    head.applied, head.columns = node.decided, count
    if node.low == node.size:
        return OFFER
    if not narrow(tree, goal, 0.0):
        return CLOSED
    if node.tied:
        term = 0
        while tree.states[term] != FREE:
            term += 1
    return 2 * (term if term >= 0 else head.terms - 1) + KEEP


@look_ahead.register(PlainForward)
def _see_nothing(engine: PlainForward, tree: Tree, goal: Goal, source: int) -> int:
    return -1
