"""Fixing and branching on the free columns of a `OlsState`, for any loss."""

from subsetopt.core.arrays import Floats
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, count, positions, where
from subsetopt.kernels.linalg.dense import argmax
from subsetopt.kernels.ols.relations import is_pair, support_beside
from subsetopt.kernels.ols.state import NORMS, OlsState
from subsetopt.kernels.tree import CLOSED, DROP, KEEP, REVISED, Goal, Tree, current, decide, narrow

UNDECIDED = -4  # a bound neither closed nor revised the node


@inlined
def mark_estimable(ols: OlsState, slot: int, estimable: Floats) -> None:
    """Write 1 for each free column that no relation touches, and 0 for the others and the padding."""
    head = ols.heads[slot]
    for b in blocks(head.free):
        marks = where(positions(b) < head.free, 1.0, 0.0)
        for i in range(head.nullity):
            marks = where(ols.relations[slot][i][b] == 0, marks, 0.0)
        estimable[b] = marks


@step
def keep_the_indispensable(ols: OlsState, tree: Tree, goal: Goal, base: float, costs: Floats) -> int:
    """Keep each column j whose absence alone is fatal: base + costs[j] > ceiling.

    Each adds one to the size, which closes the smallest sizes and may lower the ceiling. So count before keeping.
    Dependent columns and the padding must cost nothing.
    """
    node = current(tree)
    free = ols.heads[node.slot].free
    while True:
        slack, needed = max(node.ceiling - base, 0.0), 0
        for b in blocks(free):
            needed += count(costs[b] > slack)
        if node.size + needed <= node.low:
            break
        node.low = node.size + needed
        if not narrow(tree, goal, 0.0):
            return CLOSED
    if not needed:
        return UNDECIDED
    for j in range(free):
        if costs[j] > slack:
            decide(tree, 2 * ols.terms[node.slot, j] + KEEP)
    return REVISED


@inlined
def branch(ols: OlsState, tree: Tree, priorities: Floats) -> int:
    """Return the decision to try first."""
    node = current(tree)
    head, terms = ols.heads[node.slot], ols.terms[node.slot]
    if node.tied:
        earliest = terms[0]
        for j in range(head.free):
            earliest = min(earliest, terms[j])
        return 2 * earliest + KEEP
    if not head.is_clear and head.suspect >= 0:  # the children of a node without a gap may have one
        return 2 * terms[head.suspect] + DROP
    if head.nullity:  # no bound sees a dependent column, so break the relations first
        return 2 * terms[support_beside(ols.relations[node.slot][0], -1, head.free)[1]] + DROP
    return 2 * terms[argmax(priorities, head.free)] + KEEP


@inlined
def branch_among_relations(ols: OlsState, tree: Tree, priorities: Floats) -> int:
    """Like `branch`, except that relations wait until one of their columns has the highest priority."""
    node = current(tree)
    head, norms = ols.heads[node.slot], ols.vectors[node.slot, NORMS]
    if node.tied or not head.nullity:
        return branch(ols, tree, priorities)
    j = argmax(priorities, head.free)
    for i in range(head.nullity):
        relation = ols.relations[node.slot][i]
        if relation[j] and not is_pair(relation, head.free):
            for b in blocks(head.free):  # without its longest part, the rest are furthest from dependent
                priorities[b] = relation[b] * relation[b] * norms[b]
            j = argmax(priorities, head.free)
            break
    return 2 * ols.terms[node.slot, j] + KEEP
