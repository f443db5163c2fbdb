"""The exact engine for logistic, Poisson, multinomial and Cox loss.

A node's first bound is the loss with every free column in. Keeping a term leaves that fit as it is, so such a child
shares it. The other bounds come from `trials`. Rank and linear relations come from least squares on the same columns.
"""

from subsetopt.families.glm.nodes import Glm, has_fit, inherit_model, least_loss, refit
from subsetopt.families.glm.trials import MARGIN, bound_without, correct_an_estimate, drop_groups
from subsetopt.families.glm.wald import NO_GROUP, begin_group, clear_groups, dearest_unused, drop, share_cost
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks
from subsetopt.kernels.ols.branching import UNDECIDED, branch, mark_estimable
from subsetopt.kernels.ols.state import COEFFICIENTS, VARIANCES
from subsetopt.kernels.ols.updates import advance
from subsetopt.kernels.tree import (
    CLOSED,
    DROP,
    FREE,
    KEEP,
    OFFER,
    REVISED,
    Goal,
    Tree,
    current,
    decide,
    examine,
    narrow,
)


@examine.register(Glm)
def examine_glm(engine: Glm, tree: Tree, goal: Goal, source: int, slot: int) -> int:
    node, head, fit, trial = current(tree), engine.ols.heads[slot], engine.fit.head[0], engine.trial.head[0]
    decided = node.decided
    inherit_model(engine.models, source, slot)
    advance(engine.ols, tree, source, slot)
    if node.decided > decided:
        return REVISED
    if not narrow(tree, goal, 0.0):
        return CLOSED
    if not head.is_clear:
        return _branch_without_bounds(engine, tree)
    verdict = CLOSED
    if has_fit(engine, tree) or refit(engine, tree, goal):
        verdict = _bound_or_branch(engine, tree, goal) if head.free else OFFER
    tree.cursor[0].work += 100 + fit.work + trial.work
    fit.work = trial.work = 0
    return verdict


@inlined
def _branch_without_bounds(engine: Glm, tree: Tree) -> int:
    """Without a clear gap nothing limits the coefficients, so no duals could be certified."""
    node, ols = current(tree), engine.ols
    free, vectors = ols.heads[node.slot].free, ols.vectors[node.slot]
    if not free:
        return OFFER
    if node.high == node.size:
        for j in range(free):
            decide(tree, 2 * ols.terms[node.slot, j] + DROP)
        return REVISED
    for b in blocks(free):
        engine.spare[b] = vectors[COEFFICIENTS][b] * vectors[COEFFICIENTS][b] / vectors[VARIANCES][b]
    return branch(ols, tree, engine.spare)


@inlined
def _bound_or_branch(engine: Glm, tree: Tree, goal: Goal) -> int:
    node, wald = current(tree), engine.wald
    _rank_terms(engine, tree)
    if correct_an_estimate(engine, tree):
        return REVISED
    dearest = wald.terms[dearest_unused(wald)]
    if dearest.cost > MARGIN * (node.ceiling - least_loss(engine)):
        dearest.group = 0
        if bound_without(engine, tree, 0, node.ceiling) > node.ceiling:  # no winner lacks the term
            decide(tree, 2 * dearest.term + KEEP)
            return REVISED
        engine.excesses[dearest.term] /= 2
    else:
        verdict = drop_groups(engine, tree, goal)
        if verdict != UNDECIDED:
            return verdict

    if node.low == node.size and _kept_terms_look_best(engine, tree, goal):
        for entry in wald.terms[: wald.head[0].terms]:
            entry.group = 0 if tree.states[entry.term] == FREE else NO_GROUP
        bounds = tree.bounds[node.depth]
        bounds[node.size] = max(bounds[node.size], bound_without(engine, tree, 0, goal.thresholds[node.size]))
        if not narrow(tree, goal, 0.0):
            return CLOSED
        if node.low == node.size:
            return OFFER
    # Relations wait for their turn. Breaking them all first would multiply the tree by the levels of every categorical.
    return branch(engine.ols, tree, engine.spare) if node.tied else 2 * dearest.term + KEEP


@step
def _rank_terms(engine: Glm, tree: Tree) -> None:
    """Note what each free term is sure to add to the size.

    A subset is spanned by terms that each add at least one, and a column that no relation touches always adds one.
    """
    ols, wald, estimable, slot = engine.ols, engine.wald, engine.ranks, current(tree).slot
    mark_estimable(ols, slot, engine.spare)
    for entry in wald.terms[: wald.head[0].terms]:
        estimable[entry.term] = -1
    for j in range(ols.heads[slot].free):
        estimable[ols.terms[slot, j]] = max(estimable[ols.terms[slot, j]], 0) + int(engine.spare[j])
    for entry in wald.terms[: wald.head[0].terms]:
        entry.rank, entry.shared_cost = estimable[entry.term] + (estimable[entry.term] <= 0), 0.0
    clear_groups(wald)
    for entry in wald.terms[: wald.head[0].terms]:
        if estimable[entry.term] == 0:
            share_cost(wald, entry)


@step
def _kept_terms_look_best(engine: Glm, tree: Tree, goal: Goal) -> bool:
    """Say whether the kept terms are all that is left, or may win while no other term seems worth its place."""
    node, wald, thresholds, loss = current(tree), engine.wald, goal.thresholds, least_loss(engine)
    if node.high == node.size:
        return True
    for entry in wald.terms[: wald.head[0].terms]:
        if entry.rank and entry.cost > thresholds[node.size] - thresholds[min(node.size + entry.rank, node.high)]:
            return False
    begin_group(wald)
    for entry in wald.terms[: wald.head[0].terms]:
        if entry.rank and loss <= thresholds[node.size]:
            loss += drop(wald, entry)
    return loss <= thresholds[node.size]
