"""Moves under absolute or quantile loss: least squares screens the moves, and the warm simplex confirms them."""

from typing import NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.quantile import simplex
from subsetopt.families.quantile.certificate import Rows
from subsetopt.families.quantile.fitter import QuantileFitter, QuantileWorkspace, fit_quantile
from subsetopt.families.quantile.tableau import LABELS, LEAVING, SIDES, VALUES, Tableau, column_at, duplicate, reset
from subsetopt.kernels.compiler.jit import inlined, kernel
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.linalg.dense import dot
from subsetopt.kernels.linalg.orthogonal import new_direction
from subsetopt.kernels.linalg.sweep import retarget
from subsetopt.kernels.moves import Neighbourhood
from subsetopt.kernels.tabu import TabuRun, execute, true_loss

_MAX_PIVOTS = 3000  # before the tableau is rebuilt


class QuantileScorer(NamedTuple):
    moves: Neighbourhood
    tableau: Tableau
    rows: Rows
    covariances: Floats

    @classmethod
    def allocate(cls, fitter: QuantileFitter, moves: Neighbourhood) -> Self:
        rows, n, m = fitter.rows, len(fitter.problem.y), fitter.problem.n_columns
        tableau = Tableau.allocate(n, min(m, 2 * len(moves.sweep.chosen) + 1) + 1, fitter.loss.slopes, slots=1)
        return cls(moves, tableau, Rows.allocate(rows.columns, rows.ones, n), padded_zeros(m))

    def execute(self, run: TabuRun) -> None:
        self.tableau.heads["pivots"] = _MAX_PIVOTS  # a run must not depend on the one before
        _execute(self, run)


@kernel
def _execute(scorer: QuantileScorer, run: TabuRun) -> None:
    execute(by_reference(scorer), by_reference(run))


@inlined
def _fit_members(scorer: QuantileScorer) -> None:
    """Bring the tableau from the last members' optimum to that of these."""
    moves, tableau, rows, m = scorer.moves, scorer.tableau, scorer.rows, len(scorer.moves.term_of)
    head = tableau.heads[0]
    is_optimal = head.pivots < _MAX_PIVOTS and head.objective >= 0
    if not is_optimal:
        reset(tableau, 0, rows.columns[m])
        simplex.add_column(tableau, 0, rows.ones, m)
    for place in range(head.places):
        column = column_at(tableau, 0, place)
        rows.present[column] = True
        if 0 <= column < m and not moves.member[moves.term_of[column]]:
            tableau.places[0, SIDES, place] = LEAVING
    if is_optimal:
        simplex.dual(tableau, 0, np.inf)
    for column in range(m):
        if moves.member[moves.term_of[column]] and not rows.present[column]:
            simplex.add_column(tableau, 0, rows.columns[column], column)
        rows.present[column] = False
    simplex.primal(tableau, 0)


@true_loss.register(QuantileScorer)
def _loss_of_members(scorer: QuantileScorer) -> float:
    """Near its optimum the loss is roughly quadratic, with the duals for a gradient. So the next move is screened on a
    stand-in target: the fitted values plus the duals, scaled to the size of residuals. As the fit comes to interpolate
    most rows that model fails, and the true residuals take over."""
    _fit_members(scorer)
    tableau, columns, target, m = scorer.tableau, scorer.rows.columns, scorer.rows.duals, len(scorer.moves.term_of)
    head, places, n = tableau.heads[0], tableau.places[0], tableau.n
    scale = 1.7 * head.objective / (max(n - head.corners, 1) * -tableau.below * tableau.above)
    trust = max(1 - 1.5 * head.corners / n, 0.0)
    simplex.read_duals(tableau, 0, target)
    for i in range(n):
        target[i] = columns[m, i] + trust * scale * target[i]
    for place in range(head.places):
        if places[SIDES, place]:
            target[int(places[LABELS, place])] -= trust * places[VALUES, place]
    for column in range(m):
        scorer.covariances[column] = dot(columns[column], target, n)
    retarget(scorer.moves.sweep, scorer.covariances, 2 * scale * head.objective)
    scorer.moves.sweep.head[0].work += tableau.work[0] + m * (30 + n) // 20
    tableau.work[0] = 0
    return head.objective


@kernel
def score_additions(state: QuantileWorkspace, chosen: Ints, candidates: Ints, losses: Floats) -> None:
    """Each candidate starts from a copy of the optimal tableau, which leaves it a few pivots from its own optimum."""
    fit, spare = by_reference(state), len(chosen) + 1
    qr, tableau, rank = fit.qr, fit.tableau, fit_quantile(fit, chosen, 0)[1]
    for at in range(len(candidates)):
        if new_direction(qr, spare, candidates[at], rank):
            duplicate(tableau, 0, 1)
            simplex.add_column(tableau, 1, qr.work[spare], rank + 1)
            simplex.primal(tableau, 1)
            losses[at] = tableau.heads[1].objective
