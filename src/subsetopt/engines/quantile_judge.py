"""Tabu search under absolute or quantile loss: least squares screens the moves, and the simplex confirms them."""

from typing import NamedTuple, Self

import numpy as np

from subsetopt.arrays import Flags, Floats, Ints
from subsetopt.engines import simplex
from subsetopt.engines.certificate import Rows
from subsetopt.engines.dense import dot
from subsetopt.engines.geometry import Geometry
from subsetopt.engines.jit import kernel, step
from subsetopt.engines.moves import NOTHING, Neighbourhood, set_membership
from subsetopt.engines.reference import by_reference
from subsetopt.engines.simd import padded_zeros
from subsetopt.engines.sweep import retarget
from subsetopt.engines.tableau import LABELS, LEAVING, SIDES, VALUES, Tableau, column_at, duplicate, reset
from subsetopt.engines.tabu import Tour, best_move, travel, true_loss
from subsetopt.problem import Problem

KNOBS = np.array([0.5, 0.6, 0, 0, 0.0])
_CURRENT, _TRIAL = 0, 1  # the tableau's slots
_MAX_PIVOTS = 3000  # before the tableau is rebuilt


class QuantileJudge(NamedTuple):
    hood: Neighbourhood
    tableau: Tableau
    rows: Rows
    saved: Flags
    covariances: Floats
    knobs: Floats

    @classmethod
    def allocate(cls, problem: Problem, rows: Geometry, hood: Neighbourhood) -> Self:
        n, m = len(problem.y), problem.n_columns
        tableau = Tableau.allocate(n, min(m, 2 * len(hood.sweep.chosen) + 1) + 1, problem.loss.slopes, slots=2)
        return cls(hood, tableau, Rows.allocate(rows), np.empty(problem.n_terms, bool), padded_zeros(m), KNOBS)

    def travel(self, tour: Tour) -> None:
        self.tableau.heads["pivots"][_CURRENT] = _MAX_PIVOTS  # a tour must not depend on the one before
        _travel(self, tour)


@kernel
def _travel(judge: QuantileJudge, tour: Tour) -> None:
    travel(by_reference(judge), by_reference(tour))


@step
def _fit_members(judge: QuantileJudge, slot: int, cutoff: float) -> float:
    """Bring a tableau to the members' optimum and return its loss, or stop at a lower bound above `cutoff`."""
    hood, tableau, present, m = judge.hood, judge.tableau, judge.rows.present, len(judge.hood.term_of)
    head, places = tableau.heads[slot], tableau.places[slot]
    for _ in range(2):  # a column that was spanned may enter once the others have left
        for place in range(head.places):
            present[column_at(tableau, slot, place)] = True
        missing, corners = 0, head.corners
        for column in range(m):
            if hood.member[hood.term_of[column]] and not present[column]:
                simplex.add_column(tableau, slot, judge.rows.columns[column], column)
                missing += 1
            present[column] = False
        if missing or not head.pivots:
            simplex.primal(tableau, slot)
        complete = head.corners == corners + missing
        for place in range(head.places):
            column = column_at(tableau, slot, place)
            if 0 <= column < m and not hood.member[hood.term_of[column]]:
                places[SIDES, place] = LEAVING
        simplex.dual(tableau, slot, cutoff)
        if complete or head.objective > cutoff:
            break
    hood.sweep.head[0].work += tableau.work[0] + m
    tableau.work[0] = 0
    return head.objective


@true_loss.register(QuantileJudge)
def _loss_of_members(judge: QuantileJudge) -> float:
    """Near its optimum the loss is roughly quadratic, with the duals for a gradient. So screen on a stand-in target:
    the fitted values, plus a blend of the residuals and the duals scaled to their size."""
    tableau, sweep, target, m = judge.tableau, judge.hood.sweep, judge.rows.duals, len(judge.hood.term_of)
    head, places, n = tableau.heads[_CURRENT], tableau.places[_CURRENT], tableau.n
    if head.pivots >= _MAX_PIVOTS or not head.objective >= 0:
        reset(tableau, _CURRENT, judge.rows.columns[m])
        simplex.add_column(tableau, _CURRENT, judge.rows.ones, m)
        simplex.primal(tableau, _CURRENT)
    loss = _fit_members(judge, _CURRENT, np.inf)

    simplex.read_duals(tableau, _CURRENT, target)
    scale = loss / (max(n - head.corners, 1) * -tableau.below * tableau.above) / judge.knobs[1]
    blend = judge.knobs[0]
    for i in range(n):
        target[i] = judge.rows.columns[m, i] + (1 - blend) * scale * target[i]
    for place in range(head.places):
        if places[SIDES, place]:
            target[int(places[LABELS, place])] -= (1 - blend) * places[VALUES, place]
    for column in range(m):
        judge.covariances[column] = dot(judge.rows.columns[column], target, n)
    retarget(sweep, judge.covariances, 2 * scale * loss)
    sweep.head[0].work += n * m // 20
    return loss


@best_move.register(QuantileJudge)
def _confirmed_move(judge: QuantileJudge, window: Ints, bars: Floats) -> int:
    hood, tableau = judge.hood, judge.tableau
    size = hood.sweep.head[0].size
    if len(hood.shortlist) == 1 or not window[0] <= size <= window[1]:
        return 0
    for term in range(len(hood.member)):
        judge.saved[term] = hood.member[term]
    best, best_score = 0, np.inf
    for place in range(len(hood.shortlist)):
        move = hood.shortlist[place]
        if move.score == np.inf:
            break
        if move.dropped != NOTHING:
            set_membership(hood, move.dropped, False)
        if move.added != NOTHING:
            set_membership(hood, move.added, True)
        duplicate(tableau, _CURRENT, _TRIAL)
        bar = bars[size + move.growth]
        score = _fit_members(judge, _TRIAL, best_score * bar) / bar
        if score < best_score:
            best, best_score = place, score
        for term in range(len(hood.member)):
            hood.member[term] = judge.saved[term]
    return best
