"""Turn the column costs of the perspective bound into a bound at each size, decisions, and a term to branch on."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.families.squared import perspective, scan
from subsetopt.families.squared.marks import Marks, mark_widths, move_twins_last, total_by_term
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, padded_zeros, where
from subsetopt.kernels.ols.branching import UNDECIDED, branch_among_relations
from subsetopt.kernels.ols.state import NORMS, RELAXED, OlsState, allowance
from subsetopt.kernels.tree import CLOSED, DROP, KEEP, REVISED, Goal, Tree, current, decide, narrow

LEAST_PRICED = 15
"""With fewer free columns than this, the bound costs more than it saves."""

# The bound costs many cheap nodes, and on some collinear columns it earns nothing. So it runs on credit: each node that
# it closes pays for a few more tries, and credit creeps back while it rests. The walk is depth first, so the balance
# reflects the subtree at hand.
_MAX_CREDIT, _COST_OF_A_TRY, _COST_OF_A_SWEEP, _REST = 20.0, 0.12, 0.006, 0.002
_DEAR_UP_TO = 32  # free columns; with more, a node that goes without the bound costs ever more and closes ever less


class Pricing(NamedTuple):
    """Rows by position, unless noted."""

    marks: Marks
    costs: Floats
    ordered: Floats
    cheapest: Floats  # by count: the sum of that many of the smallest costs
    keep_above: Floats  # by width
    drop_below: Floats  # by width
    spare: Floats
    matrix: Floats
    credit: Floats  # one number
    least: int  # free columns

    @classmethod
    def allocate(cls, m: int, least: int) -> Self:
        spare, matrix = padded_zeros(perspective.SPARE_ROWS, m), padded_zeros(m + scan.SPARE_ROWS, m)
        rows = dict(zip(cls._fields[1:], padded_zeros(5, m + 1), strict=False))
        return cls(Marks(*padded_zeros(4, m)), **rows, spare=spare, matrix=matrix, credit=np.zeros(1), least=least)


@inlined
def lend_credit(pricing: Pricing, free: int, is_first: bool) -> None:
    """Lend enough to reach the leaves of a new subproblem. On a small one, a thread goes by what it has seen."""
    if is_first or free > 1.5 * _DEAR_UP_TO:
        pricing.credit[0] = max(pricing.credit[0], free / 5)


@inlined
def try_perspective(pricing: Pricing, ols: OlsState, tree: Tree, goal: Goal) -> int:
    """Apply the bound if it is likely to pay. Return what `examine` would, or UNDECIDED."""
    node, credit, verdict = current(tree), pricing.credit, UNDECIDED
    is_large = node.high - node.size >= 4 and ols.heads[node.slot].free >= pricing.least
    if credit[0] > 0 and is_large and node.ceiling < np.inf:
        verdict = _apply_perspective(pricing, ols, tree, goal)
    credit[0] = min(credit[0] + (verdict == CLOSED) + _REST, _MAX_CREDIT + len(tree.states) / 5)
    return verdict


@step
def _apply_perspective(pricing: Pricing, ols: OlsState, tree: Tree, goal: Goal) -> int:
    """Bound every live size, and fix the terms that the bounds decide."""
    node, costs, ordered, cheapest = current(tree), pricing.costs, pricing.ordered, pricing.cheapest
    slot, bounds, head, marks = node.slot, tree.bounds[node.depth], ols.heads[node.slot], pricing.marks
    free, most, decided = head.free, node.size + head.free, node.decided
    target = _set_price(head, node, bounds, goal.thresholds)
    distinct = move_twins_last(marks, ols, slot) if head.nullity else free
    if not 0 <= head.renewed - distinct < max(3, distinct // 25):
        perspective.renew_curvatures(ols, slot, marks.priced, pricing.spare, pricing.matrix, distinct)
        head.renewed = distinct
        tree.cursor[0].work += distinct**2 + distinct**3 // 60
    mark_widths(marks, ols, slot)
    sweeps = perspective.relax(ols, slot, marks, pricing.spare, distinct)
    tree.cursor[0].work += 300 + 30 * free + free**2 // 3 + sweeps * distinct * (10 + distinct // 16)
    pricing.credit[0] -= (_COST_OF_A_TRY + _COST_OF_A_SWEEP * sweeps) * min(1.0, _DEAR_UP_TO / free) ** 2
    base = perspective.price_columns(ols, slot, pricing.spare, costs, distinct) - allowance(ols, head, node.ceiling)
    if not base > -np.inf:
        return UNDECIDED

    # A term's columns leave together, so each may carry their mean cost, which lifts the sum of the smallest.
    total_by_term(ols, slot, marks.estimable, costs)
    for b in blocks(free):
        costs[b] = where(marks.priced[b] > 0, costs[b] / marks.widths[b], 0.0)
    perspective.sort_costs(costs, pricing.spare[0], ordered, free)
    for count in range(free):
        cheapest[count + 1] = cheapest[count] + ordered[count]
    for size in range(node.low, node.high + 1):  # a size that drops k columns pays at least the k smallest costs
        bounds[size] = max(bounds[size], base + cheapest[most - size])
    if not narrow(tree, goal, 0.0):
        return CLOSED

    _fix_terms(pricing, ols, tree, goal, base)
    if 0 < most - target < free:  # for a fixed size, steer the price to where the relaxation has that size
        head.price = math.sqrt(head.price * (ordered[most - target - 1] + ordered[most - target]) / 2)
    return REVISED if node.decided > decided else _branch(pricing, ols, tree)


@inlined
def _set_price(head: Any, node: Any, bounds: Floats, thresholds: Floats) -> int:
    """Aim at the largest size that is still far from closed, and price a column at the threshold's fall there."""
    widest, target = 0.0, node.low
    for size in range(node.low, node.high + 1):
        widest = max(widest, thresholds[size] - bounds[size])
        if thresholds[size] - bounds[size] > widest / 2:
            target = size
    below, above = max(target - 1, 0), min(target + 1, len(thresholds) - 1)
    fall = (thresholds[below] - thresholds[above]) / max(above - below, 1)
    if 0 < fall < np.inf:
        head.price = 0.95 * fall
    elif not head.price > 0:
        head.price = (thresholds[target] - head.loss) / max(node.size + head.free - target, 1)
    return target


@inlined
def _fix_terms(pricing: Pricing, ols: OlsState, tree: Tree, goal: Goal, base: float) -> None:
    """Decide each term for which the other choice closes every live size.

    Let a size drop d columns, and a term have k columns that cost C in all. Dropping the term pays at least
    cheapest[d - k] + C, and keeping it at least cheapest[d + k] - C. `base` holds the rounding allowance.
    """
    node, cheapest, widths = current(tree), pricing.cheapest, pricing.marks.widths
    free, terms, bounds = ols.heads[node.slot].free, ols.terms[node.slot], tree.bounds[node.depth]
    for k in range(1, min(ols.widest, free) + 1):
        keep_above, drop_below = -np.inf, np.inf
        for size in range(node.low, node.high + 1):
            if bounds[size] < np.inf:
                dropped, room = node.size + free - size, goal.thresholds[size] - base
                if dropped >= k:
                    keep_above = max(keep_above, room - cheapest[dropped - k])
                if dropped + k <= free:
                    drop_below = min(drop_below, cheapest[dropped + k] * (1 - ols.rounding) - room)
        pricing.keep_above[k], pricing.drop_below[k] = keep_above, drop_below
    for j in range(free):
        if pricing.marks.estimable[j]:
            k = int(widths[j])
            if k * pricing.costs[j] > pricing.keep_above[k]:
                decide(tree, 2 * terms[j] + KEEP)
            elif k * pricing.costs[j] < pricing.drop_below[k]:
                decide(tree, 2 * terms[j] + DROP)


@inlined
def _branch(pricing: Pricing, ols: OlsState, tree: Tree) -> int:
    """Favour a term that has a long share x_j sqrt(Q_jj) in the relaxed fit, and a wide one, whose keeping closes more.

    The cost of dropping it, x_j^2 / H_jj, would overlook collinear columns, and those are what weakens the bound.
    """
    slot, marks, worth = current(tree).slot, pricing.marks, pricing.costs
    relaxed, norms = ols.vectors[slot, RELAXED], ols.vectors[slot, NORMS]
    for b in blocks(ols.heads[slot].free):
        worth[b] = relaxed[b] * relaxed[b] * norms[b]
    for j in range(ols.heads[slot].free if ols.widest > 1 else 0):
        worth[j] *= math.sqrt(ols.starts[ols.terms[slot, j] + 1] - ols.starts[ols.terms[slot, j]])
    total_by_term(ols, slot, marks.distinct, worth)
    return branch_among_relations(ols, tree, worth)
