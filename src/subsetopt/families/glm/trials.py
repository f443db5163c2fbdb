"""Bounds from trials: fits of a node without a group of its free terms.

A trial starts from the node's model, borrows its Hessian, and stops once a certificate passes the threshold. Most need
no step at all, since the move to the model's least point already gives duals.
"""

import numpy as np

from subsetopt.families.glm.certificate import certified_bound, raise_bound
from subsetopt.families.glm.newton import NO_BUDGET, choose, minimise, start_warm
from subsetopt.families.glm.nodes import Glm, least_loss, reach, start_from_model
from subsetopt.families.glm.wald import NO_GROUP, clear_groups, dearest_unused, fill_group, is_unused
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks
from subsetopt.kernels.ols.branching import UNDECIDED
from subsetopt.kernels.tree import CLOSED, DROP, REVISED, Goal, Tree, current, decide, narrow

MARGIN = 1.05
"""A trial is made if Wald's estimate is this many times what it must show."""

_FAR = 4.0  # a term that moves some predictor by this much is beyond a quadratic model


@step
def _begin_trial(engine: Glm, tree: Tree, group: int) -> None:
    fit, trial, count, width = engine.fit, engine.trial, 0, engine.fit.width
    for entry in engine.wald.terms[: engine.wald.head[0].terms]:
        if entry.group != group:
            for a in range(entry.begin // width, entry.end // width):
                trial.chosen[count], count = fit.chosen[a], count + 1
    for a in range(engine.wald.head[0].size // width, fit.head[0].count - fit.design.has_intercept):
        trial.chosen[count], count = fit.chosen[a], count + 1
    choose(trial, count)
    start_from_model(engine, tree, trial)
    trial.head[0].is_borrowed, trial.head[0].decrement = True, np.inf


@step
def bound_without(engine: Glm, tree: Tree, group: int, cutoff: float) -> float:
    """Try to show that the loss without a group is above the cutoff, and return the bound that was found."""
    fit, trial, likelihood, covered = engine.fit, engine.trial, engine.likelihood, reach(engine, tree)
    _begin_trial(engine, tree, group)
    for c in range(fit.width):
        changes, after, before = trial.changes[c], trial.predictors[c], fit.predictors[c]
        for b in blocks(fit.design.n):
            changes[b] = after[b] - before[b]
    bound = certified_bound(likelihood, trial, fit, fit, covered, cutoff)
    if bound > cutoff:
        return bound
    start_warm(likelihood, trial, engine.empty_loss)
    return raise_bound(likelihood, trial, fit, covered, cutoff, np.inf)


@step
def correct_an_estimate(engine: Glm, tree: Tree) -> bool:
    """Fit the node without a term that moves some rows far, if one has not been looked at. Say whether there was one.

    Wald's estimate for such a term can be far too low, and under separation it is zero (Hauck and Donner, 1977).
    """
    wald, fit, trial, loss = engine.wald, engine.fit, engine.trial, least_loss(engine)
    for entry in wald.terms[: wald.head[0].terms]:
        if entry.rank and engine.excesses[entry.term] < 0:
            engine.excesses[entry.term] = shift = 0.0
            for j in range(entry.begin, entry.end):
                shift = max(shift, abs(wald.coefficients[j]) * engine.extents[fit.chosen[j // fit.width]])
            if shift > _FAR and loss + entry.cost < current(tree).ceiling:
                entry.group = 0
                _begin_trial(engine, tree, 0)
                start_warm(engine.likelihood, trial, engine.empty_loss)
                minimise(engine.likelihood, trial, 0.1 / fit.design.n, 0.0, NO_BUDGET)
                # Only a gross error is likely to hold at other nodes too.
                excess = 0.7 * (trial.head[0].loss - loss - 2 * entry.cost)
                if excess > 0:
                    engine.excesses[entry.term] = entry.excess = excess
                    entry.cost += excess
                return True
    return False


@step
def _ceiling_from(tree: Tree, goal: Goal, size: int) -> float:
    """Return the largest threshold among the live sizes from this one up."""
    node, ceiling = current(tree), -np.inf
    for larger in range(max(size, node.low), node.high + 1):
        if tree.bounds[node.depth, larger] < np.inf:
            ceiling = max(ceiling, goal.thresholds[larger])
    return ceiling


@step
def _plan_groups(engine: Glm, tree: Tree, goal: Goal, size: int) -> int:
    """Form groups of unused terms that promise to close the sizes from this one up. Return how many, or zero."""
    node, wald, count = current(tree), engine.wald, 0
    engine.trial.head[0].work += wald.head[0].size * (20 + 2 * wald.head[0].size)
    while size <= node.high:
        needed = MARGIN * (_ceiling_from(tree, goal, size) - least_loss(engine))
        rank = fill_group(wald, count, needed) if needed < np.inf else 0
        if not rank:
            return 0
        engine.ranks[count], size, count = rank, size + rank, count + 1
    return count


@step
def _certify_group(engine: Glm, tree: Tree, group: int, cutoff: float) -> float:
    """Return a bound on the loss without a group. While that is not above the cutoff, unused terms join the group."""
    while True:
        bound, u = bound_without(engine, tree, group, cutoff), dearest_unused(engine.wald)
        if bound > cutoff or u < 0 or engine.wald.terms[u].rank < engine.ranks[group]:
            return bound
        engine.wald.terms[u].group = group


@inlined
def drop_groups(engine: Glm, tree: Tree, goal: Goal) -> int:
    """Close the node by disjoint groups of free terms, or else rule out the terms that fewer groups leave over.

    A subset with a term from each of the first groups is larger than the kept terms by at least their ranks. Any
    smaller one lacks a whole group, so its loss is at least the least of their bounds. A subset with a term from
    outside all groups is larger by one more.
    """
    node, wald, outside = current(tree), engine.wald, 0
    count = _plan_groups(engine, tree, goal, node.size)
    if not count and node.high > node.size:
        clear_groups(wald)
        dearest, outside = wald.terms[dearest_unused(wald)], 1
        dearest.group = len(wald.terms)  # which holds it back
        count = _plan_groups(engine, tree, goal, node.size + 1)
        dearest.group = NO_GROUP
    size, least, bounds = node.size + outside, np.inf, tree.bounds[node.depth]
    for group in range(count):
        cutoff = _ceiling_from(tree, goal, size)
        least = min(least, _certify_group(engine, tree, group, cutoff))
        if not least > cutoff:
            return UNDECIDED if narrow(tree, goal, 0.0) else CLOSED
        if not outside:
            for closed in range(size, min(size + engine.ranks[group], node.high + 1)):
                bounds[closed] = max(bounds[closed], least)
        size += engine.ranks[group]
    if not count:
        return UNDECIDED
    if not outside:
        return CLOSED
    decided = node.decided
    for entry in wald.terms[: wald.head[0].terms]:
        if is_unused(entry):
            decide(tree, 2 * entry.term + DROP)
    return REVISED if node.decided > decided or node.contradicted else UNDECIDED
