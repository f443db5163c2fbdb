"""The exact engine for the mixed model: the least loss among the subsets whose mRMR shortfall is within a limit.

One tree serves several limits. Every subset has the same size p, so the walk's sizes are free to stand for them:
"size" p + i has the thresholds and the bounds of the i-th limit, from the tightest up.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.arrays import Floats, Ints
from subsetopt.engines.branching import UNDECIDED
from subsetopt.engines.jit import hook, inlined, kernel
from subsetopt.engines.orthogonal import Bench, regress
from subsetopt.engines.quantile import Quantile
from subsetopt.engines.quantile_fit import QuantileBench, fit_quantile
from subsetopt.engines.reference import by_reference
from subsetopt.engines.score import Scorer, bound_shortfall, branch_on_score
from subsetopt.engines.squared import Squared
from subsetopt.engines.tree import CLOSED, NO_TERM, OFFER, Goal, Tree, current, examine, narrow, walk


class Mixed(NamedTuple):
    """`loss` bounds the loss at every node if it is an engine. If it is a bench, it only fits the leaves."""

    scorer: Scorer
    loss: Any
    limits: Floats
    goal: Goal  # what the loss engine must beat: the highest threshold among the live limits
    starts: Ints
    columns: Ints

    @classmethod
    def allocate(
        cls, scorer: Scorer, loss: Squared | Quantile | Bench | QuantileBench, limits: Floats, starts: Ints
    ) -> Self:
        sizes = scorer.overlaps.size + 1
        goal = Goal(np.full(sizes, -np.inf), np.full(sizes, -np.inf), np.full((sizes, 1), NO_TERM))
        return cls(scorer, loss, limits, goal, starts, np.empty(starts[-1], np.int64))

    def explore(self, tree: Tree, goal: Goal, budget: int) -> bool:
        return _explorer_for(type(self.loss).__name__)(self, tree, goal, budget)


@functools.cache
def _explorer_for(loss: str) -> Callable[[Mixed, Tree, Goal, int], bool]:
    """Give each kind of loss its own files in the cache, since two processes could mix up those of one function."""

    def explore(engine: Mixed, tree: Tree, goal: Goal, budget: int) -> bool:
        return walk(by_reference(engine), by_reference(tree), by_reference(goal), budget)

    explore.__qualname__ = f"explore_{loss}"
    return kernel(explore)


@hook
def _bound_loss(loss: Any, engine: Mixed, tree: Tree, source: int) -> Any:
    """Raise the bound at size p against `engine.goal`. Return what `examine` would, or UNDECIDED."""


@examine.register(Mixed)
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
    verdict = _bound_loss(engine.loss, engine, tree, source)
    floor = bounds[size]
    node.low, node.high, bounds[size] = low, high, tightest
    if verdict == CLOSED or floor == np.inf or not narrow(tree, goal, floor):
        return CLOSED
    if verdict == OFFER:
        for level in range(node.low, node.high + 1):
            bounds[level] = np.inf
        return OFFER
    is_open = verdict == UNDECIDED or (verdict >= 0 and node.tied)
    return branch_on_score(engine.scorer, tree) if is_open else verdict


@_bound_loss.register(Squared)
@_bound_loss.register(Quantile)
def _ask_engine(loss: Any, engine: Mixed, tree: Tree, source: int) -> int:
    return examine(loss, tree, engine.goal, source, current(tree).slot)


@inlined
def _lay_out_leaf(engine: Mixed, tree: Tree) -> int:
    """Write the kept columns and return their number, or return 0 if the node is no leaf."""
    scorer, count = engine.scorer, 0
    if scorer.heads[current(tree).slot].kept == scorer.overlaps.size:
        for at in range(scorer.overlaps.size):
            for column in range(engine.starts[scorer.chosen[at]], engine.starts[scorer.chosen[at] + 1]):
                engine.columns[count], count = column, count + 1
    return count


@inlined
def _settle_leaf(tree: Tree, loss: float) -> int:
    node = current(tree)
    tree.bounds[node.depth, node.low] = loss * (1 - 1e-10) if loss > 0 else 0.0
    return OFFER


@_bound_loss.register(Bench)
def _fit_squared(loss: Bench, engine: Mixed, tree: Tree, source: int) -> int:
    count = _lay_out_leaf(engine, tree)
    if not count:
        return UNDECIDED
    tree.cursor[0].work += 100 + (count + 1) ** 2 * (40 + loss.height) // 10
    return _settle_leaf(tree, regress(loss, engine.columns[:count], 0)[0])


@_bound_loss.register(QuantileBench)
def _fit_quantile(loss: QuantileBench, engine: Mixed, tree: Tree, source: int) -> int:
    count = _lay_out_leaf(engine, tree)
    if not count:
        return UNDECIDED
    least = fit_quantile(loss, engine.columns[:count], 0)[0]
    tree.cursor[0].work, loss.tableau.work[0] = tree.cursor[0].work + 500 + loss.tableau.work[0], 0
    return _settle_leaf(tree, least)
