"""Moves within limits: least squares screens them, and the active-set method confirms them."""

from typing import NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.limited.active_set import NO_BUDGET, ActiveSet, can_follow, multiplier, reset, share, solve
from subsetopt.kernels.compiler.jit import kernel
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.linalg.dense import dot
from subsetopt.kernels.linalg.sweep import retarget
from subsetopt.kernels.moves import Neighbourhood
from subsetopt.kernels.tabu import TabuRun, execute, true_loss


class LimitedScorer(NamedTuple):
    moves: Neighbourhood
    fit: ActiveSet
    chosen: Ints
    covariances: Floats

    def execute(self, run: TabuRun) -> None:
        reset(self.fit)
        _execute(self, run)


@kernel
def _execute(scorer: LimitedScorer, run: TabuRun) -> None:
    execute(by_reference(scorer), by_reference(run))


@true_loss.register(LimitedScorer)
def _loss_of_members(scorer: LimitedScorer) -> float:
    """The next move is screened on a stand-in target: the fitted values, and the pull that the limits leave free."""
    moves, fit, count = scorer.moves, scorer.fit, 0
    head, sweep, m, height = fit.head[0], moves.sweep, len(moves.term_of), fit.columns.shape[1]
    for column in range(m):
        if moves.member[moves.term_of[column]]:
            scorer.chosen[count], count = column, count + 1
    solve(fit, scorer.chosen[:count], NO_BUDGET)
    if head.loss == np.inf:
        retarget(sweep, sweep.totals[1], 1.0)
    else:
        for column in range(m):
            pull = dot(fit.columns[column], fit.dual, height)
            resisted = 0.0 if can_follow(fit, column, pull) else pull
            scorer.covariances[column] = sweep.totals[1, column] + multiplier(fit) * share(fit, column) - resisted
        retarget(sweep, scorer.covariances, head.loss)
    sweep.head[0].work, head.work = sweep.head[0].work + head.work + m * (30 + height) // 10, 0
    return head.loss


@kernel
def score_additions(state: ActiveSet, chosen: Ints, candidates: Ints, losses: Floats) -> None:
    """Each candidate takes the last place in `chosen`. One that stays at zero is left unscored."""
    fit = by_reference(state)
    for at in range(len(candidates)):
        chosen[-1] = candidates[at]
        solve(fit, chosen, NO_BUDGET)
        if fit.coef[candidates[at]] != 0:
            losses[at] = fit.head[0].loss
