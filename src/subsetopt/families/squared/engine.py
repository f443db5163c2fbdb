"""The exact engine for least squares."""

import math
from typing import NamedTuple

import numpy as np

from subsetopt.families.squared import scan
from subsetopt.families.squared.marks import mark_columns
from subsetopt.families.squared.pricing import Pricing, lend_credit, try_perspective
from subsetopt.kernels.compiler.jit import inlined
from subsetopt.kernels.compiler.simd import blocks, where
from subsetopt.kernels.ols.branching import UNDECIDED, branch_among_relations, keep_the_indispensable
from subsetopt.kernels.ols.state import COEFFICIENTS, COVARIANCES, NORMS, VARIANCES, OlsState, allowance, root_allowance
from subsetopt.kernels.ols.updates import advance
from subsetopt.kernels.tree import CLOSED, NOWHERE, OFFER, REVISED, Goal, Tree, current, examine, narrow

_MAX_TRIPLE_SCAN = 100  # free columns


class Squared(NamedTuple):
    ols: OlsState
    pricing: Pricing


@examine.register(Squared)
def examine_squared(engine: Squared, tree: Tree, goal: Goal, source: int, slot: int) -> int:
    ols, node = engine.ols, current(tree)
    head, decided = ols.heads[slot], node.decided
    advance(ols, tree, source, slot)
    if source == NOWHERE:
        lend_credit(engine.pricing, head.free, is_first=tree.cursor[0].nodes == 0)
    if node.decided > decided:
        return REVISED
    if node.size > node.high:
        return CLOSED
    bounds = tree.bounds[node.depth]
    kept_floor = head.kept_loss - root_allowance(ols, head) * math.sqrt(head.kept_loss)
    bounds[node.size] = max(bounds[node.size], kept_floor)
    if not narrow(tree, goal, head.loss - allowance(ols, head, head.loss)):
        return CLOSED
    if node.low == node.size:
        return OFFER

    vectors, costs, marks = ols.vectors[slot], engine.pricing.costs, engine.pricing.marks
    mark_columns(marks, ols, slot)
    for b in blocks(head.free):  # dropping column j alone costs beta_j^2 / H_jj
        coefficients = vectors[COEFFICIENTS][b]
        costs[b] = where(marks.estimable[b] > 0, coefficients * coefficients / vectors[VARIANCES][b], 0.0)
    base = head.loss - allowance(ols, head, node.ceiling)
    verdict = keep_the_indispensable(ols, tree, goal, base, costs)
    # The scans take each column to add one to the size. Without a gap, that holds only for independent subsets.
    can_scan = node.low <= node.size + 3 and (head.is_clear or ols.is_plain)
    if verdict == UNDECIDED and can_scan and _scan_additions(engine, tree, goal, kept_floor):
        verdict = keep_the_indispensable(ols, tree, goal, base, costs) if narrow(tree, goal, 0.0) else CLOSED
    if verdict == UNDECIDED and head.is_clear:
        verdict = try_perspective(engine.pricing, ols, tree, goal)
    if verdict != UNDECIDED:
        return verdict
    for b in blocks(head.free if head.nullity else 0):  # a dependent column competes by its cost within the basis
        coefficients, variances = vectors[COEFFICIENTS][b], vectors[VARIANCES][b]
        costs[b] = where(variances * vectors[NORMS][b] > 0.5, coefficients * coefficients / variances, 0.0)
    return branch_among_relations(ols, tree, costs)


@inlined
def _scan_additions(engine: Squared, tree: Tree, goal: Goal, kept_loss: float) -> bool:
    """Close what sizes the scans can, smallest first, and say whether there were any."""
    node, bounds, cursor = current(tree), tree.bounds[current(tree).depth], tree.cursor[0]
    vectors, gram, free = engine.ols.vectors[node.slot], engine.ols.gram[node.slot], engine.ols.heads[node.slot].free
    norms, closed = engine.pricing.ordered, False
    for b in blocks(free):  # one twin speaks for the rest, and two together would fail the test
        norms[b] = where(engine.pricing.marks.distinct[b] > 0, vectors[NORMS][b], np.inf)
    for size in range(node.low, min(node.size + 3, node.high) + 1):
        if bounds[size] == np.inf:
            continue
        margin, added = kept_loss - goal.thresholds[size], size - node.size
        if added == 3 and free > _MAX_TRIPLE_SCAN:
            break
        if added == 1:
            passed = scan.no_single_wins(vectors[COVARIANCES], norms, margin, free)
        else:
            passed = scan.no_pair_wins(gram, vectors[COVARIANCES], norms, margin, free, engine.pricing.matrix)
            cursor.work += 30 + free**2 // 20
        if passed and added == 3:
            passed = scan.no_triple_wins(engine.pricing.matrix, free)
            cursor.work += 50 + free**3 // 80
        if not passed:
            break
        bounds[size], closed = np.inf, True
    return closed
