"""The exact engine for least squares."""

import math
from typing import NamedTuple, Self

import numpy as np

from subsetopt.arrays import Floats, Ints
from subsetopt.engines import perspective, scan
from subsetopt.engines.dense import argmax
from subsetopt.engines.geometry import Geometry
from subsetopt.engines.jit import inlined, kernel, step
from subsetopt.engines.reference import by_reference
from subsetopt.engines.simd import blocks, count, magnitude, minimum, padded_zeros, positions, root, where
from subsetopt.engines.span import (
    COEFFICIENTS,
    COVARIANCES,
    CURVATURES,
    NORMS,
    RELAXED,
    VARIANCES,
    Span,
    advance,
    allowance,
)
from subsetopt.engines.branching import UNDECIDED, branch, keep_the_indispensable, mark_estimable
from subsetopt.engines.tree import (
    CLOSED,
    DROP,
    KEEP,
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

KNOBS = np.array([3, 0.3, 1.04, 1.1, 4, 1, 30, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], float)
STATS = np.zeros((8, 64))


class Squared(NamedTuple):
    span: Span
    estimable: Floats  # 1 at each position that no relation touches
    costs: Floats
    ordered: Floats
    spare: Floats
    matrix: Floats
    term_sums: Floats
    knobs: Floats
    stats: Floats

    @classmethod
    def allocate(cls, geometry: Geometry, starts: Ints, slots: int, one_of_twins: bool) -> Self:
        m = len(geometry.columns) - 1
        estimable, costs, ordered = padded_zeros(3, m)
        spare, matrix = padded_zeros(perspective.SPARE_ROWS, m), padded_zeros(m + 2, m)
        span = Span.allocate(geometry, starts, slots, one_of_twins)
        return cls(span, estimable, costs, ordered, spare, matrix, np.zeros((len(starts) - 1, 2)), KNOBS, STATS)

    def explore(self, tree: Tree, goal: Goal, budget: int) -> bool:
        return _explore(self, tree, goal, budget)


@kernel
def _explore(engine: Squared, tree: Tree, goal: Goal, budget: int) -> bool:
    return walk(by_reference(engine), by_reference(tree), by_reference(goal), budget)


@examine.register(Squared)
def _examine(engine: Squared, tree: Tree, goal: Goal, source: int, slot: int) -> int:
    span, node = engine.span, current(tree)
    head, decided = span.heads[slot], node.decided
    advance(span, tree, source, slot)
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
    if verdict == UNDECIDED and _perspective_pays(engine, tree):
        verdict = _apply_perspective(engine, tree, goal)
    return branch(span, tree, costs) if verdict == UNDECIDED else verdict


@inlined
def _scan_additions(engine: Squared, tree: Tree, goal: Goal, kept_loss: float) -> bool:
    """Close what sizes the scans can, smallest first, and say whether there were any."""
    node, bounds, cursor = current(tree), tree.bounds[tree.cursor[0].depth], tree.cursor[0]
    vectors, gram, free = engine.span.vectors[node.slot], engine.span.gram[node.slot], engine.span.heads[node.slot].free
    closed = False
    for size in range(node.low, min(node.size + 3, node.high) + 1):
        if bounds[size] == np.inf:
            continue
        margin, added = kept_loss - goal.thresholds[size], size - node.size
        if added == 3 and free > engine.knobs[6]:
            break
        engine.stats[1, added] += 1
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


@inlined
def _perspective_pays(engine: Squared, tree: Tree) -> bool:
    node = current(tree)
    return node.ceiling < np.inf and node.high - node.size >= engine.knobs[5] and engine.span.heads[node.slot].free >= engine.knobs[7]


@step
def _apply_perspective(engine: Squared, tree: Tree, goal: Goal) -> int:
    """Bound every live size, and fix the columns that the bounds decide. Leave priorities for branching in `costs`."""
    span, node, bounds, thresholds = engine.span, current(tree), tree.bounds[tree.cursor[0].depth], goal.thresholds
    slot, costs, ordered = node.slot, engine.costs, engine.ordered
    head, vectors = span.heads[slot], span.vectors[slot]
    free, most = head.free, node.size + head.free
    tree.cursor[0].work += 300 + 40 * free + free**2 + free**3 // 100
    engine.stats[0, 0] += 1

    threat = node.low
    for size in range(node.low, node.high + 1):
        if thresholds[size] - bounds[size] > thresholds[threat] - bounds[threat]:
            threat = size
    below, above = max(threat - 1, 0), min(threat + 1, len(thresholds) - 1)
    fall = (thresholds[below] - thresholds[above]) / max(above - below, 1)
    if 0 < fall < np.inf and (engine.knobs[8] == 0 or head.price == 0):
        head.price = fall
    elif head.price == 0:
        head.price = (thresholds[threat] - head.loss) / max(most - threat, 1)

    perspective.renew_curvatures(span, slot, engine.estimable, engine.spare, engine.matrix, engine.knobs)
    perspective.relax(span, slot, engine.spare, int(engine.knobs[4]))
    bound = perspective.price_columns(span, slot, engine.spare, costs) - allowance(span, head, node.ceiling)
    if not bound > -np.inf:
        return UNDECIDED
    if len(tree.states) < len(span.bench.columns) - 1:
        _share_costs_within_terms(engine, slot)
    perspective.sort_costs(costs, engine.spare[0], ordered, free)

    keep_above, drop_below = -np.inf, np.inf
    for dropped in range(most - node.low + 1):
        size = most - dropped
        last = ordered[dropped - 1] if dropped else 0.0
        bound += last
        if size <= node.high:
            bounds[size] = max(bounds[size], bound)
            slack = thresholds[size] - bound
            if bounds[size] <= thresholds[size]:
                # Dropping a dearer column replaces the last of these, and keeping one of them brings in the next.
                keep_above = max(keep_above, last + slack)
                drop_below = min(drop_below, ordered[dropped] - slack)
    if not narrow(tree, goal, 0.0):
        return CLOSED
    price = head.price
    if 0 < most - threat < free:
        head.price = math.sqrt(price * (ordered[most - threat - 1] + ordered[most - threat]) / 2)

    decided, terms = node.decided, span.terms[slot]
    for j in range(free):
        if costs[j] > keep_above:
            decide(tree, 2 * terms[j] + KEEP)
        elif costs[j] < drop_below and engine.estimable[j]:
            decide(tree, 2 * terms[j] + DROP)
    for b in blocks(free):
        relaxed = vectors[RELAXED][b]
        share = minimum(1.0, magnitude(relaxed) * root(vectors[CURVATURES][b] * (1 / price)))
        costs[b] = where(engine.estimable[b] > 0, relaxed * relaxed / vectors[VARIANCES][b] * (1.05 + engine.knobs[9] - share), 0.0)
    return REVISED if node.decided > decided else UNDECIDED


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
