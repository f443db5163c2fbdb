"""The depth-first walk that every exact engine shares.

A node is a list of decisions, each keeping or dropping a term, with a lower bound on the loss at every size. The walk
owns those, the constraints and the tie rule. An engine supplies `examine`, which raises the bounds and picks a term.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.rules import Rules
from subsetopt.kernels.compiler.jit import hook, inlined, kernel, step
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.compiler.simd import span

# A decision is 2 * term + KEEP or DROP, so that `decision ^ 1` is its opposite. The state of a term is the same bit.
KEEP, DROP, FREE = 0, 1, 2

# What `examine` returns when it has no decision to branch on
CLOSED = -1  # nothing in the node can win
REVISED = -2  # the node took more decisions, so examine it again
OFFER = -3  # the kept terms may win as they are

NOWHERE = -1  # no slot, or no decision
NO_TERM = np.iinfo(np.int64).max  # ends a list of terms

SAVED_BYTES = 1 << 28  # for the nodes that one thread keeps
_LEAST_RUN = 200_000  # of work before a branch is given away, since rebuilding it elsewhere takes about half of that

NODE = np.dtype(
    [
        ("depth", np.int64),
        ("decided", np.int64),  # how much of the trail belongs to this node
        ("postponed", np.int64),  # the decision to take once the child is closed
        ("slot", np.int64),  # where the engine last saved this node, or its parent
        ("size", np.int64),  # of the kept terms
        ("low", np.int64),  # the least and greatest live sizes
        ("high", np.int64),
        ("ceiling", np.float64),  # the largest threshold among them
        ("tied", np.bool_),  # at best the node ties, so only the order of terms is at stake
        ("contradicted", np.bool_),
    ],
    align=True,
)
CURSOR = np.dtype(
    [
        ("depth", np.int64),
        ("base", np.int64),  # shallower nodes have been given away
        ("nodes", np.int64),
        ("work", np.int64),  # roughly in nanoseconds, but the same on every run
        ("is_wanted", np.bool_),  # set by a thread that waits for a branch
    ],
    align=True,
)


class Goal(NamedTuple):
    """What a subset of each size must do to win. Thresholds are minus infinity at a forbidden size."""

    thresholds: Floats  # a loss above this loses
    ties: Floats  # a loss below this wins
    incumbents: Ints  # a loss in between wins if its terms come before these, which end with NO_TERM


class Implications(NamedTuple):
    """Decision d entails `entailed[starts[d]:starts[d + 1]]`, directly or not."""

    starts: Ints
    entailed: Ints

    @classmethod
    def of(cls, rules: Rules, n_terms: int) -> Self:
        counts, entailed = np.zeros(2 * n_terms + 1, np.int64), []
        for term in sorted(rules.linked):
            needs = rules.adding((), [term])
            rivals = {r for group in rules.at_most_one for t in needs if t in group for r in group if r != t}
            on_keep = [2 * t + KEEP for t in needs if t != term] + [2 * t + DROP for t in rules.needing(rivals)]
            on_drop = [2 * t + DROP for t in rules.needing([term]) if t != term]
            counts[2 * term + 1 : 2 * term + 3] = len(on_keep), len(on_drop)
            entailed += on_keep + on_drop
        return cls(counts.cumsum(), np.array(entailed, np.int64))


class Tree(NamedTuple):
    """One thread's path from its subproblem down to the current node.

    Engines save a node's numbers in slot `depth % len(owners)`. Memory so stays bounded however deep the tree is,
    and a node whose slot was taken is rebuilt from its decisions.
    """

    cursor: Any
    nodes: Any  # by depth
    bounds: Floats  # by depth and size; infinite once a size is closed
    trail: Ints  # decisions in the order taken
    states: Ints  # by term
    owners: Ints  # the depth whose numbers each slot holds
    implications: Implications

    @classmethod
    def allocate(cls, implications: Implications, sizes: int, depth: int, slots: int) -> Self:
        n_terms = len(implications.starts) // 2
        trail, states = np.empty(n_terms, np.int64), np.empty(n_terms, np.int64)
        bounds, owners = np.empty((depth, sizes)), np.empty(slots, np.int64)
        return cls(np.zeros(1, CURSOR), np.zeros(depth, NODE), bounds, trail, states, owners, implications)


def slots_for(depth: int, node_bytes: int) -> int:
    return max(4, min(depth, SAVED_BYTES // max(node_bytes, 1)))


@hook
def examine(engine: Any, tree: Tree, goal: Goal, source: int, slot: int) -> Any:
    """Update the node saved at `source` (or NOWHERE) into `slot`, and bound it. Return a decision or a verdict."""


@inlined
def current(tree: Tree) -> Any:
    return tree.nodes[tree.cursor[0].depth]


@inlined
def entails_nothing(implications: Implications, decision: int) -> bool:
    return implications.starts[decision] == implications.starts[decision + 1]


@step
def decide(tree: Tree, decision: int) -> None:
    """Take a decision at the current node, with all that the constraints make of it."""
    node, rules = current(tree), tree.implications
    first = rules.starts[decision]
    for at in range(first - 1, rules.starts[decision + 1]):
        taken = decision if at < first else rules.entailed[at]
        if tree.states[taken >> 1] == FREE:
            tree.states[taken >> 1] = taken & 1
            tree.trail[node.decided] = taken
            node.decided += 1
        elif tree.states[taken >> 1] != taken & 1:
            node.contradicted = True


@step
def _may_precede(tree: Tree, incumbent: Ints, has_room: bool) -> bool:
    """Say whether some subset of the node could come before `incumbent` in the order of terms."""
    at = term = 0
    while incumbent[at] != NO_TERM:
        if term == incumbent[at]:
            if tree.states[term] == DROP:
                return False
            at += 1
        elif tree.states[term] == KEEP or (tree.states[term] == FREE and has_room):
            return True
        term += 1
    return False


@step
def narrow(tree: Tree, goal: Goal, least: float) -> bool:
    """Raise every bound to `least`, close the sizes that cannot win, and say whether any is left."""
    node, thresholds, ties = current(tree), goal.thresholds, goal.ties
    bounds = tree.bounds[node.depth]
    low, high, ceiling, tied = NO_TERM, -1, -np.inf, True
    for size in span(max(node.low, node.size), node.high + 1):
        bound = max(bounds[size], least)
        if bound < ties[size]:
            tied = False
        elif bound > thresholds[size] or not _may_precede(tree, goal.incumbents[size], size > node.size):
            bounds[size] = np.inf
            continue
        bounds[size] = bound
        low, high, ceiling = min(low, size), size, max(ceiling, thresholds[size])
    node.low, node.high, node.ceiling, node.tied = low, high, ceiling, tied
    return high >= 0


@inlined
def _descend(tree: Tree, decision: int) -> None:
    """Make a child that takes the decision. Its parent takes the opposite one later."""
    parent, depth = current(tree), current(tree).depth + 1
    tree.nodes[depth] = parent
    parent.postponed = decision ^ 1
    tree.cursor[0].depth = tree.nodes[depth].depth = depth
    bounds, inherited = tree.bounds[depth], tree.bounds[parent.depth]
    for size in span(parent.low, parent.high + 1):
        bounds[size] = inherited[size]


@inlined
def _ascend(tree: Tree) -> None:
    """Leave a closed node for its parent, which turns into its second child."""
    cursor, decided = tree.cursor[0], current(tree).decided
    cursor.depth -= 1
    if cursor.depth >= cursor.base:
        node = current(tree)
        for at in span(node.decided, decided):
            tree.states[tree.trail[at] >> 1] = FREE
        if tree.owners[node.slot] != cursor.depth:
            node.slot = NOWHERE
        decide(tree, node.postponed)


@inlined
def walk(engine: Any, tree: Tree, goal: Goal, budget: int) -> bool:
    """Search until the budget of work is spent, the tree is closed, or there is a branch for a thread that wants one.

    Return True early to offer the kept terms.
    """
    cursor, slots = tree.cursor[0], len(tree.owners)
    stop, earliest = cursor.work + budget, cursor.work + _LEAST_RUN
    while cursor.depth >= cursor.base and cursor.work < stop:
        node = current(tree)
        verdict = CLOSED
        if not node.contradicted:
            source, node.slot = node.slot, cursor.depth if cursor.depth < slots else cursor.depth % slots
            tree.owners[node.slot] = cursor.depth
            verdict = examine(engine, tree, goal, source, node.slot)
        if verdict == OFFER:
            tree.bounds[node.depth, node.size] = np.inf
            return True
        if verdict == CLOSED:
            _ascend(tree)
        elif verdict != REVISED:
            cursor.nodes += 1
            _descend(tree, verdict)
            decide(tree, verdict)
            if cursor.is_wanted and cursor.work > earliest:
                break
    return False


def walker(engine: tuple[Any, ...]) -> Callable[[Any, Tree, Goal, int], bool]:
    """Return `walk` as a kernel for this kind of engine."""
    return _walker("_".join(type(part).__name__ for part in (engine, *engine) if isinstance(part, tuple)))


@functools.cache
def _walker(kind: str) -> Callable[[Any, Tree, Goal, int], bool]:
    def run(engine: Any, tree: Tree, goal: Goal, budget: int) -> bool:
        return walk(by_reference(engine), by_reference(tree), by_reference(goal), budget)

    run.__qualname__ = f"walk_{kind}"  # its own files in the cache, since two processes could mix up shared ones
    return kernel(run)
