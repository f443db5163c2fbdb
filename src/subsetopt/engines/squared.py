"""The exact engine for least squares."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.arrays import Floats
from subsetopt.engines import perspective, scan
from subsetopt.engines.branching import UNDECIDED, branch, keep_the_indispensable, mark_estimable
from subsetopt.engines.jit import inlined, kernel, step
from subsetopt.engines.reference import by_reference
from subsetopt.engines.simd import blocks, magnitude, minimum, padded_zeros, root, where
from subsetopt.engines.span import (
    COEFFICIENTS,
    COVARIANCES,
    CURVATURES,
    NORMS,
    RELAXED,
    VARIANCES,
    Span,
    allowance,
)
from subsetopt.engines.tree import (
    CLOSED,
    DROP,
    KEEP,
    NOWHERE,
    OFFER,
    REVISED,
    Goal,
    Tree,
    current,
    decide,
    examine,
    narrow,
    walk,
)
from subsetopt.engines.updates import advance

_MAX_TRIPLE_SCAN = 100  # free columns

# The perspective bound costs some five cheap nodes, and on collinear columns it earns nothing. So it runs on credit:
# each node that it closes pays for a few more tries, and credit creeps back while it rests. The walk is depth first,
# so the balance reflects the subtree at hand.
_MAX_CREDIT, _COST_OF_A_TRY, _REST = 20.0, 0.18, 0.002


class Squared(NamedTuple):
    span: Span
    estimable: Floats  # 1 at each position that no relation touches
    costs: Floats
    ordered: Floats
    spare: Floats
    matrix: Floats
    term_sums: Floats
    credit: Floats

    @classmethod
    def allocate(cls, span: Span) -> Self:
        m, n_terms = len(span.bench.columns) - 1, len(span.starts) - 1
        spare, matrix = padded_zeros(perspective.SPARE_ROWS, m), padded_zeros(m + 2, m)
        estimable, costs, ordered = padded_zeros(3, m + 1)
        return cls(span, estimable, costs, ordered, spare, matrix, np.zeros((n_terms, 2)), np.zeros(1))

    def explore(self, tree: Tree, goal: Goal, budget: int) -> bool:
        return _explore(self, tree, goal, budget)


@kernel
def _explore(engine: Squared, tree: Tree, goal: Goal, budget: int) -> bool:
    return walk(by_reference(engine), by_reference(tree), by_reference(goal), budget)


@examine.register(Squared)
def examine_squared(engine: Squared, tree: Tree, goal: Goal, source: int, slot: int) -> int:
    span, node = engine.span, current(tree)
    head, decided = span.heads[slot], node.decided
    advance(span, tree, source, slot)
    if source == NOWHERE:  # enough to reach the leaves of a new subproblem
        engine.credit[0] = max(engine.credit[0], head.free / 5)
    if node.decided > decided:
        return REVISED
    if node.size > node.high:
        return CLOSED
    bounds = tree.bounds[node.depth]
    kept_floor = head.kept_loss - span.rounding * (1 + head.spread) * math.sqrt(head.kept_loss)
    bounds[node.size] = max(bounds[node.size], kept_floor)
    if not narrow(tree, goal, head.loss - allowance(span, head, head.loss)):
        return CLOSED
    if node.low == node.size:
        return OFFER

    vectors, costs = span.vectors[slot], engine.costs
    mark_estimable(span, slot, engine.estimable)
    for b in blocks(head.free):  # dropping column j alone costs beta_j^2 / H_jj
        coefficients = vectors[COEFFICIENTS][b]
        costs[b] = where(engine.estimable[b] > 0, coefficients * coefficients / vectors[VARIANCES][b], 0.0)
    base = head.loss - allowance(span, head, node.ceiling)
    verdict = keep_the_indispensable(span, tree, goal, base, costs)
    if verdict == UNDECIDED and node.low <= node.size + 3 and _scan_additions(engine, tree, goal, kept_floor):
        verdict = keep_the_indispensable(span, tree, goal, base, costs) if narrow(tree, goal, 0.0) else CLOSED
    if verdict == UNDECIDED:
        credit = engine.credit[0]
        if credit > 0 and node.high - node.size >= 4 and head.free >= 18 and node.ceiling < np.inf:
            verdict = _apply_perspective(engine, tree, goal)
            credit += (verdict == CLOSED) - _COST_OF_A_TRY
        engine.credit[0] = min(credit + _REST, _MAX_CREDIT + len(tree.states) / 5)
    return branch(span, tree, costs) if verdict == UNDECIDED else verdict


@inlined
def _scan_additions(engine: Squared, tree: Tree, goal: Goal, kept_loss: float) -> bool:
    """Close what sizes the scans can, smallest first, and say whether there were any."""
    node, bounds, cursor = current(tree), tree.bounds[current(tree).depth], tree.cursor[0]
    vectors, gram, free = engine.span.vectors[node.slot], engine.span.gram[node.slot], engine.span.heads[node.slot].free
    closed = False
    for size in range(node.low, min(node.size + 3, node.high) + 1):
        if bounds[size] == np.inf:
            continue
        margin, added = kept_loss - goal.thresholds[size], size - node.size
        if added == 3 and free > _MAX_TRIPLE_SCAN:
            break
        if added == 1:
            passed = scan.no_single_wins(vectors[COVARIANCES], vectors[NORMS], margin, free)
        else:
            passed = scan.no_pair_wins(gram, vectors[COVARIANCES], vectors[NORMS], margin, free, engine.matrix)
            cursor.work += 30 + free**2 // 20
        if passed and added == 3:
            passed = scan.no_triple_wins(engine.matrix, free)
            cursor.work += 50 + free**3 // 80
        if not passed:
            break
        bounds[size], closed = np.inf, True
    return closed


@step
def _apply_perspective(engine: Squared, tree: Tree, goal: Goal) -> int:
    """Bound every live size, and fix the columns that the bounds decide. Leave priorities for branching in `costs`."""
    span, node, costs, ordered = engine.span, current(tree), engine.costs, engine.ordered
    slot, bounds, thresholds = node.slot, tree.bounds[node.depth], goal.thresholds
    head, vectors = span.heads[slot], span.vectors[slot]
    free, most = head.free, node.size + head.free
    tree.cursor[0].work += 300 + 60 * free + free**2 + free**3 // 300

    target = _set_price(head, node, bounds, thresholds)
    if not 0 <= head.renewed - free < 3:
        perspective.renew_curvatures(span, slot, engine.estimable, engine.spare, engine.matrix)
        head.renewed = free
    perspective.relax(span, slot, engine.spare)
    bound = perspective.price_columns(span, slot, engine.spare, costs) - allowance(span, head, node.ceiling)
    if not bound > -np.inf:
        return UNDECIDED
    if len(tree.states) < len(span.bench.columns) - 1:
        _share_costs_within_terms(engine, slot)
    perspective.sort_costs(costs, engine.spare[0], ordered, free)

    # A size that drops k columns pays at least the k smallest costs. Dropping a dearer column takes the place of the
    # last of those, and keeping one of those brings in the next.
    keep_above, drop_below = -np.inf, np.inf
    for dropped in range(most - node.low + 1):
        size, last = most - dropped, ordered[dropped - 1] if dropped else 0.0
        bound += last
        if size <= node.high:
            bounds[size] = max(bounds[size], bound)
            if bounds[size] <= thresholds[size]:
                slack = thresholds[size] - bound
                keep_above, drop_below = max(keep_above, last + slack), min(drop_below, ordered[dropped] - slack)
    if not narrow(tree, goal, 0.0):
        return CLOSED
    decided, terms = node.decided, span.terms[slot]
    for j in range(free):
        if costs[j] > keep_above:
            decide(tree, 2 * terms[j] + KEEP)
        elif costs[j] < drop_below and engine.estimable[j]:
            decide(tree, 2 * terms[j] + DROP)

    for b in blocks(free):  # branch on a column that matters, and that the relaxation takes only in part
        relaxed = vectors[RELAXED][b]
        share = minimum(1.0, magnitude(relaxed) * root(vectors[CURVATURES][b] * (1 / head.price)))
        costs[b] = where(engine.estimable[b] > 0, relaxed * relaxed / vectors[VARIANCES][b] * (1.2 - share), 0.0)
    if 0 < most - target < free:  # for a fixed size, steer the price to where the relaxation has that size
        head.price = math.sqrt(head.price * (ordered[most - target - 1] + ordered[most - target]) / 2)
    return REVISED if node.decided > decided else UNDECIDED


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
        head.price = 0.92 * fall
    elif not head.price > 0:
        head.price = (thresholds[target] - head.loss) / max(node.size + head.free - target, 1)
    return target


@step
def _share_costs_within_terms(engine: Squared, slot: int) -> None:
    """A term's columns leave together, so each may carry their mean cost, which lifts the sum of the smallest."""
    terms, sums, free = engine.span.terms[slot], engine.term_sums, engine.span.heads[slot].free
    for j in range(free):
        sums[terms[j], 0] = sums[terms[j], 1] = 0.0
    for j in range(free):
        sums[terms[j], 0] += engine.costs[j]
        sums[terms[j], 1] += engine.estimable[j]
    for j in range(free):
        if engine.estimable[j]:
            engine.costs[j] = sums[terms[j], 0] / sums[terms[j], 1]
