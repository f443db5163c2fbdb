"""The engine's state, and the fit of a node on its kept and free columns.

Each fit leaves a quadratic model of the loss in its slot. The fits below it start from that model's optimum, and keep
its Hessian for as long as that serves.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.glm.certificate import raise_bound, reach_of
from subsetopt.families.glm.likelihood import Likelihood, Newton
from subsetopt.families.glm.newton import choose, copy_all, recall, restrict, start_warm
from subsetopt.families.glm.rows import Rows
from subsetopt.families.glm.wald import Wald, estimate_costs
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.linalg.dense import EPSILON, copy, fill, subtract
from subsetopt.kernels.ols.state import OlsState
from subsetopt.kernels.tree import DROP, FREE, KEEP, NOWHERE, Goal, Tree, current, narrow

_TOLERANCE = 0.05  # of a node's bound, as a share of the loss of one row
_EXPLAINED = 0.1  # an old Hessian is judged as if its last step had left this share of the rise, for each predictor

_SLOT = np.dtype(
    [
        ("home", np.int64),  # the slot that has the node's model, or its nearest ancestor's
        ("serial", np.int64),  # the model is still there while that slot's `own_serial` equals this
        ("own_serial", np.int64),
        ("columns", np.int64),  # in this slot's own model
    ]
)


class Models(NamedTuple):
    slots: Any
    hessians: Floats
    optima: Floats
    curvatures: Floats
    places: Ints  # of each column in the model
    latest: Ints  # the serial of the last fit, in an array of one

    @classmethod
    def allocate(cls, fit: Newton, slots: int) -> Self:
        size, places = len(fit.hessian), np.zeros((slots, fit.capacity + 1), np.int64)
        numbers = padded_zeros(slots, size, size), padded_zeros(slots, size), np.zeros((slots, *fit.curvature.shape))
        return cls(np.zeros(slots, _SLOT), *numbers, places, np.zeros(1, np.int64))


class Glm(NamedTuple):
    likelihood: Likelihood
    ols: OlsState
    fit: Newton  # of the node
    trial: Newton
    wald: Wald
    models: Models
    full: Floats  # the coefficients of the fit on all columns, from which a fit without a model starts
    extents: Floats  # the largest magnitude in each column
    excesses: Floats  # by term, for `Wald`; negative until it has been looked at
    ranks: Ints  # room for one of each term or group
    spare: Floats
    empty_loss: float

    @classmethod
    def allocate(cls, rows: Rows, ols: OlsState, full: Floats, empty_loss: float) -> Self:
        m, n_terms = len(full) - 1, len(ols.starts) - 1
        fit, trial = rows.workspace(m), rows.workspace(m)
        return cls(
            likelihood=rows.likelihood,
            ols=ols,
            fit=fit,
            trial=trial,
            wald=Wald.allocate(n_terms, len(fit.hessian)),
            models=Models.allocate(fit, len(ols.heads)),
            full=full,
            extents=rows.extents,
            excesses=np.full(n_terms, -1.0),
            ranks=np.zeros(n_terms, np.int64),
            spare=padded_zeros(m),
            empty_loss=empty_loss,
        )


@inlined
def inherit_model(models: Models, source: int, slot: int) -> None:
    own, parent = models.slots[slot], models.slots[source]
    own.home, own.serial = (slot, -1) if source == NOWHERE else (parent.home, parent.serial)


@inlined
def has_fit(engine: Glm, tree: Tree) -> bool:
    """Say whether the last fit was on the node's very columns."""
    models, starts, columns = engine.models, engine.ols.starts, 0
    own = models.slots[current(tree).slot]
    for term in range(len(tree.states)):
        columns += (tree.states[term] != DROP) * (starts[term + 1] - starts[term])
    return own.serial == models.latest[0] and columns == models.slots[own.home].columns


@inlined
def least_loss(engine: Glm) -> float:
    """Estimate the least loss on the node's columns."""
    return engine.fit.head[0].loss - engine.fit.head[0].decrement


@step
def reach(engine: Glm, tree: Tree) -> float:
    """Return the coefficients that the node's bounds must cover. More of them pay for taking relations as exact."""
    head = engine.ols.heads[current(tree).slot]
    return reach_of(head.conditioning + head.excess / (4 * EPSILON))


@step
def start_from_model(engine: Glm, tree: Tree, newton: Newton) -> float:
    """Go to the model's least point on the chosen columns, and return how far the model rises."""
    models = engine.models
    home = models.slots[current(tree).slot].home
    size = (models.slots[home].columns + newton.design.has_intercept) * newton.width
    newton.head[0].can_reuse = newton.can_reuse_curvature
    return restrict(newton, models.hessians[home], models.optima[home], models.places[home], size)


@step
def refit(engine: Glm, tree: Tree, goal: Goal) -> bool:
    """Fit the node's columns and raise its bounds. If any size stays live, save the model and return True."""
    node, fit, models = current(tree), engine.fit, engine.models
    own, head = models.slots[node.slot], fit.head[0]
    _choose_columns(engine, tree)
    tolerance = _TOLERANCE * min(node.ceiling, engine.empty_loss) / fit.design.n
    if models.slots[own.home].own_serial == own.serial:
        head.decrement = _EXPLAINED * fit.width * start_from_model(engine, tree, fit) + tolerance / 4
        copy_all(models.curvatures[own.home], fit.curvature)
    else:
        recall(fit, engine.full)
    start_warm(engine.likelihood, fit, engine.empty_loss)
    for c in range(len(fit.fallback)):
        fill(fit.fallback[c], 0.0, fit.design.n)
    models.latest[0] += 1
    bound = raise_bound(engine.likelihood, fit, fit, reach(engine, tree), node.ceiling, tolerance)
    if not narrow(tree, goal, bound):
        return False
    if bound > 0:
        copy_all(fit.duals, fit.fallback)
    _save_model(models, fit, node.slot)
    estimate_costs(engine.wald, fit.factor, models.optima[node.slot])
    size = engine.wald.head[0].size
    head.work += size * size * (30 + size) // 15
    return True


@inlined
def _choose_columns(engine: Glm, tree: Tree) -> None:
    """List the free terms. Their columns come first, where the factor gives their block of the inverse."""
    fit, listing, starts, count = engine.fit, engine.wald.head[0], engine.ols.starts, 0
    listing.terms = listing.size = 0
    for state in (FREE, KEEP):
        for term in range(len(tree.states)):
            if tree.states[term] == state:
                for column in range(starts[term], starts[term + 1]):
                    fit.chosen[count], count = column, count + 1
                if state == FREE:
                    entry = engine.wald.terms[listing.terms]
                    entry.term, entry.excess = term, max(engine.excesses[term], 0.0)
                    entry.begin, entry.end = listing.size, count * fit.width
                    listing.terms, listing.size = listing.terms + 1, entry.end
    choose(fit, count)


@inlined
def _save_model(models: Models, fit: Newton, slot: int) -> None:
    own, head, hessian = models.slots[slot], fit.head[0], models.hessians[slot]
    own.home, own.columns = slot, head.count - fit.design.has_intercept
    own.serial = own.own_serial = models.latest[0]
    for i in range(head.size):
        for j in range(i + 1):
            hessian[i, j] = hessian[j, i] = fit.hessian[i, j]
    copy(fit.coefficients, models.optima[slot], head.size)
    subtract(models.optima[slot], -1.0, fit.step, head.size)
    copy_all(fit.curvature, models.curvatures[slot])
    for a in range(head.count):
        models.places[slot, fit.chosen[a]] = a
