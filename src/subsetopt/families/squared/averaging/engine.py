"""An engine for the shared tree that sums the weights of subsets, and bounds those of the nodes that it closes.

Terms are decided in a fixed order. A node is a lower triangular factor of the target, in row 0, and the undecided
columns, with the kept ones projected out. Keeping the column of the last row removes that row, and dropping it rotates
the row into the others. So the losses are as accurate as a fresh fit's.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.families.squared.averaging.leaves import Leaves, descend
from subsetopt.families.squared.averaging.tally import Tally, add_leaves
from subsetopt.families.squared.averaging.terms import Terms, is_allowed
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, padded_zeros
from subsetopt.kernels.linalg.dense import copy
from subsetopt.kernels.linalg.orthogonal import QrWorkspace, regress
from subsetopt.kernels.tree import CLOSED, DROP, FREE, KEEP, Goal, Tree, entails_nothing, examine

_HEAD = np.dtype(
    [
        ("factor", np.int64),  # the slot whose first rows are this node's factor
        ("rows", np.int64),
        ("position", np.int64),  # in the order of the terms
        ("size", np.int64),
        ("columns", np.int64),  # kept
        ("count", np.int64),  # of the kept terms that are not forced
        ("key", np.float64),
    ]
)


class Plan(NamedTuple):
    """What the threads share."""

    terms: Terms
    order: Ints  # the forced terms, those that decide padding, other branching terms, and then those of the leaves
    padding_known: int  # the position by which the terms that decide padding have come, or 0 if there are none
    remainders: Floats  # by position, size and count: a bound on a node's log weight, without the part from the loss
    threshold: float  # finite; a node whose log weight cannot pass this is closed
    keys: Floats  # a uniform number for each term, and one more


class Summation(NamedTuple):
    """The root is in the last slot, which is where NOWHERE points."""

    plan: Plan
    heads: Any
    factors: Floats
    tolerances: Floats  # by row: a smaller pivot adds no rank
    spare: Floats
    leaves: Leaves
    tally: Tally
    qr: QrWorkspace
    chosen: Ints

    @classmethod
    def allocate(cls, fitter: LinearFitter, plan: Plan, leaves: Leaves, tally: Tally, slots: int) -> Self:
        geometry, starts, m = fitter.geometry, plan.terms.starts, fitter.problem.n_columns
        columns = np.concatenate([*(np.arange(starts[term], starts[term + 1]) for term in plan.order), [m]])
        heads, factors = np.zeros(slots + 1, _HEAD), padded_zeros(slots + 1, m + 1, m + 1)
        heads[-1] = slots, m + 1, 0, 0, 0, 0, plan.keys[-1]
        vectors = np.pad(geometry.columns[columns].T, ((0, m + 1), (0, 0)))
        factors[-1, :, : m + 1] = np.flip(np.linalg.qr(vectors, mode="r"))
        # What a relation leaves of its last column is the rounding of all its columns.
        tolerances = np.zeros(m + 1)
        tolerances[fitter.full.dependent] = 8 * geometry.tolerances[fitter.full.dependent].max(
            where=geometry.columns[fitter.full.dependent].any(axis=1), initial=1e-100
        )
        qr = QrWorkspace.allocate(geometry.columns, geometry.tolerances, m, coordinates=False)
        spare, chosen = padded_zeros(m + 1), np.empty(m, np.int64)
        return cls(plan, heads, factors, tolerances[columns[::-1]], spare, leaves, tally, qr, chosen)


@examine.register(Summation)
def _examine(engine: Summation, tree: Tree, goal: Goal, source: int, slot: int) -> int:
    plan, leaves = engine.plan, engine.leaves
    engine.heads[slot] = engine.heads[source]
    head, branching = engine.heads[slot], len(plan.order) - leaves.columns
    tree.cursor[0].work += 40
    while head.position < branching and tree.states[plan.order[head.position]] != FREE:
        if not _apply(engine, tree, slot):
            return CLOSED
    if head.size >= plan.remainders.shape[1] or head.count >= plan.remainders.shape[2]:
        return CLOSED

    # No subset of the node has a loss under that of all its columns, and weight falls with loss.
    factor = engine.factors[head.factor]
    bound = plan.remainders[head.position, head.size, head.count]
    bound -= leaves.power * math.log(leaves.shift + factor[0, 0] ** 2)
    if bound <= plan.threshold:
        engine.tally.head[0].unvisited += math.exp(bound - plan.threshold)
        return CLOSED
    if head.position < branching:
        return 2 * plan.order[head.position] + KEEP
    share = math.exp(plan.threshold - bound)
    live, closed = descend(leaves, factor, plan.remainders[head.position :, head.size :, head.count :], share)
    engine.tally.head[0].unvisited += closed / share if closed else 0.0
    add_leaves(engine.tally, leaves, live, bound, tree.states, head.key)
    tree.cursor[0].work += 100 + leaves.columns**3 + 30 * live
    return CLOSED


@inlined
def _apply(engine: Summation, tree: Tree, slot: int) -> bool:
    """Carry out the decision on the next term. Say whether the node can still hold a subset that is not padded."""
    head, terms = engine.heads[slot], engine.plan.terms
    term, size = engine.plan.order[head.position], head.size
    is_kept = tree.states[term] == KEEP
    for _ in range(terms.starts[term + 1] - terms.starts[term]):
        head.rows -= 1
        source = engine.factors[head.factor]
        if is_kept and abs(source[head.rows, head.rows]) > engine.tolerances[head.rows]:
            head.size += 1
        else:
            _drop(source, engine.factors[slot], head.rows, engine.spare)
            head.factor = slot
            tree.cursor[0].work += head.rows * (12 + head.rows // 8)
        head.columns += is_kept
    head.position += 1
    if is_kept:
        head.key += engine.plan.keys[term]
        head.count += not terms.is_forced[term]
        if head.size == size and not terms.is_forced[term] and entails_nothing(terms.implications, 2 * term + DROP):
            return False
    return head.position != engine.plan.padding_known or not _is_padded(engine, tree, head)


@inlined
def _drop(source: Floats, factor: Floats, last: int, row: Floats) -> None:
    """Write the rows before `last`, with that row rotated into them. Entries right of the diagonal mean nothing."""
    copy(source[last], row, last)
    for i in range(last - 1, -1, -1):
        radius = math.sqrt(source[i, i] ** 2 + row[i] ** 2)
        cosine, sine = (source[i, i] / radius, row[i] / radius) if radius > 1e-140 else (1.0, 0.0)
        for b in blocks(i + 1):
            old, incoming = source[i][b], row[b]
            factor[i][b], row[b] = cosine * old + sine * incoming, cosine * incoming - sine * old


@step
def _is_padded(engine: Summation, tree: Tree, head: Any) -> bool:
    """Check the size by a fresh fit, since a fixed order of pivots can misjudge it. Then try to spare each term."""
    terms = engine.plan.terms
    if _rank_without(engine, tree, -1) != head.size:
        engine.tally.head[0].has_misjudged_rank = True
    for spared in engine.plan.order[: head.position if head.size < head.columns else 0]:
        may_go = tree.states[spared] == KEEP and is_allowed(terms, tree.states, 2 * spared + DROP)
        if may_go and _rank_without(engine, tree, spared) == head.size:
            return True
    return False


@step
def _rank_without(engine: Summation, tree: Tree, spared: int) -> int:
    starts, n = engine.plan.terms.starts, 0
    for term in engine.plan.order[: engine.plan.padding_known]:
        if term != spared and tree.states[term] == KEEP:
            for column in range(starts[term], starts[term + 1]):
                engine.chosen[n], n = column, n + 1
    tree.cursor[0].work += 100 + n * n * (40 + engine.qr.height) // 10
    return regress(engine.qr, engine.chosen[:n], 0)[1]
