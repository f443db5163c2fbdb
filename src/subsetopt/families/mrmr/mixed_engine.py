"""The exact engine for the mixed model: the least loss among the subsets whose mRMR shortfall is within a limit.

One tree serves several limits. Every subset has the same size p, so the walk's sizes are free to stand for them:
"size" p + i has the thresholds and the bounds of the i-th limit, from the tightest up.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.mrmr.engine import Scorer, bound_shortfall, branch_on_score
from subsetopt.kernels.compiler.jit import hook
from subsetopt.kernels.leaves import fit_leaf
from subsetopt.kernels.ols.branching import UNDECIDED
from subsetopt.kernels.tree import CLOSED, NO_TERM, OFFER, Goal, Tree, current, examine, narrow


class Mixed(NamedTuple):
    """`loss` is the engine of another family, and bounds the loss at every node."""

    scorer: Scorer
    loss: Any
    limits: Floats
    goal: Goal  # what the loss engine must beat: the highest threshold among the live limits
    starts: Ints
    columns: Ints

    @classmethod
    def allocate(cls, scorer: Scorer, loss: Any, limits: Floats, starts: Ints) -> Self:
        sizes = scorer.overlaps.size + 1
        goal = Goal(np.full(sizes, -np.inf), np.full(sizes, -np.inf), np.full((sizes, 1), NO_TERM))
        return cls(scorer, loss, limits, goal, starts, np.empty(starts[-1], np.int64))


class MixedByLeaves(Mixed):
    """`loss` is a workspace for `fit_leaf`, so only the score prunes."""


@hook
def _bound_loss(engine: Mixed, tree: Tree, source: int) -> Any:
    """Raise the bound at size p against `engine.goal`. Return what `examine` would, or UNDECIDED."""


@examine.register(Mixed)
@examine.register(MixedByLeaves)
def _examine(engine: Mixed, tree: Tree, goal: Goal, source: int, slot: int) -> int:
    node, size = current(tree), engine.scorer.overlaps.size
    bounds = tree.bounds[node.depth]
    node.low = max(node.low, size)
    if not narrow(tree, goal, 0.0):
        return CLOSED
    shortfall = bound_shortfall(engine.scorer, tree, source, engine.limits[node.high - size])
    while node.low <= node.high and shortfall > engine.limits[node.low - size]:
        node.low += 1
    if not narrow(tree, goal, 0.0):
        return CLOSED

    # Show the loss engine a node with the one size p, and pass on what it proves to every live limit.
    low, high, tightest = node.low, node.high, bounds[size]
    engine.goal.thresholds[size] = engine.goal.ties[size] = node.ceiling * (1 + 1e-12)
    node.low, node.high, bounds[size] = size, size, 0.0
    verdict = _bound_loss(engine, tree, source)
    proven = bounds[size]
    node.low, node.high, bounds[size] = low, high, tightest
    if verdict == CLOSED or proven == np.inf or not narrow(tree, goal, proven):
        return CLOSED
    if verdict == OFFER:
        for level in range(node.low, node.high + 1):
            bounds[level] = np.inf
        return OFFER
    is_open = verdict == UNDECIDED or (verdict >= 0 and node.tied)
    return branch_on_score(engine.scorer, tree) if is_open else verdict


@_bound_loss.register(Mixed)
def _ask_engine(engine: Mixed, tree: Tree, source: int) -> int:
    return examine(engine.loss, tree, engine.goal, source, current(tree).slot)


@_bound_loss.register(MixedByLeaves)
def _fit_if_leaf(engine: Mixed, tree: Tree, source: int) -> int:
    scorer, node, count = engine.scorer, current(tree), 0
    if scorer.heads[node.slot].kept < scorer.overlaps.size:
        return UNDECIDED
    for at in range(scorer.overlaps.size):
        for column in range(engine.starts[scorer.chosen[at]], engine.starts[scorer.chosen[at] + 1]):
            engine.columns[count], count = column, count + 1
    tree.bounds[node.depth, node.low] = fit_leaf(engine.loss, tree, engine.columns[:count])[0]
    return OFFER
