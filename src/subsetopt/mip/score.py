"""The mRMR score as a linear expression: alone, and as the constraint of the mixed model (20)."""

import itertools
import math
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pyomo.environ as pyo

from subsetopt.core.arrays import Flags, Floats
from subsetopt.core.outcome import Status
from subsetopt.core.rules import Subset
from subsetopt.mip.choice import choice_model, chosen
from subsetopt.mip.proof import TOLERANCE
from subsetopt.mip.solvers import Solver
from subsetopt.search.clock import Clock

if TYPE_CHECKING:
    from subsetopt.families.mrmr.task import ScoreTask

_OBJECTIVE = 1e3  # what the expected deficit becomes in the model, far above a solver's absolute tolerances
_LEAST_RESOLVED = 0.01  # of the expected deficit. A smaller one is solved for again, at its own scale.
_CAP = 2.0  # on a coefficient, in units of the deficit that matters


class _Deficit(NamedTuple):
    """How far a subset's score is below `top`, the mean of the `size` greatest relevances.

    It is a sum of parts that are never negative, so nothing cancels, and a common offset or scale drops out. A term
    that `is_top` pays its cost if it is left out, any other if it is chosen, and each chosen pair pays its overlap.
    """

    top: float
    is_top: Flags
    costs: Floats
    overlaps: Floats

    @classmethod
    def of(cls, task: "ScoreTask") -> Self:
        leaders = np.argsort(-task.relevance, kind="stable")[: task.size]
        costs = np.abs(task.relevance - task.relevance[leaders[-1]]) / task.size
        overlaps = task.pair_weight * np.triu(task.redundancy_matrix())
        return cls(float(task.relevance[leaders].mean()), np.isin(np.arange(len(costs)), leaders), costs, overlaps)

    def at(self, subset: Subset) -> float:
        is_chosen = np.isin(np.arange(len(self.costs)), subset)
        return float(self.costs[is_chosen != self.is_top].sum() + self.overlaps[np.ix_(is_chosen, is_chosen)].sum())

    @property
    def least_part(self) -> float:
        """A deficit below this is zero."""
        parts = np.append(self.costs, self.overlaps)
        return float(parts[parts > 0].min()) if parts.any() else 1.0

    def expression(self, model: Any, unit: float) -> Any:
        """Return the deficit over `unit`. Capping its parts only lowers it, and only where it stays above the cap."""
        costs, overlaps = (np.minimum(parts, _CAP * unit) / unit for parts in (self.costs, self.overlaps))
        terms = (float(costs[j]) * (1 - z if self.is_top[j] else z) for j, z in model.z.items())
        return pyo.quicksum(terms) + pyo.quicksum(float(overlaps[pair]) * both for pair, both in model.both.items())


def maximise(task: "ScoreTask", solver: Solver, clock: Clock, tighten: bool) -> tuple[Subset | None, float, Status]:
    """Return the best subset found, a limit on the score, and the status."""
    model, deficit = choice_model(len(task.relevance), task.rules), _Deficit.of(task)
    _add_pairs(model, task.size, tighten)
    model.objective = pyo.Objective(expr=0)
    unit = deficit.at(tuple(np.flatnonzero(deficit.is_top))) or deficit.least_part  # a guess, which ignores the rules
    best, least = None, math.inf
    while True:
        model.objective.set_value(_OBJECTIVE * deficit.expression(model, unit))
        verdict = solver.solve(model, clock)
        if verdict.ending == "infeasible" and best is None:
            return None, -math.inf, "optimal"
        if verdict.has_solution and (found := deficit.at(chosen(model))) < least:
            best, least = chosen(model), found
        is_resolved = least >= _LEAST_RESOLVED * unit and verdict.ending != "infeasible"
        bound = max(verdict.bound / _OBJECTIVE * unit, 0.0) if is_resolved else 0.0
        if best is not None and (least == 0 or (verdict.ending == "finished" and bound >= (1 - TOLERANCE) * least)):
            return best, task.score(best), "optimal"
        if verdict.ending != "finished" or best is None or _LEAST_RESOLVED <= least / unit <= 1:
            stops: dict[str, Status] = {"time_limit": "time_limit", "interrupted": "interrupted"}
            return best, deficit.top - max(bound - TOLERANCE * unit, 0.0), stops.get(verdict.ending, "heuristic")
        unit = least


def require(model: Any, task: "ScoreTask", floor: float, tighten: bool) -> None:
    """Limit a model to the subsets of the task's size that score at least `floor`, or very nearly."""
    _add_pairs(model, task.size, tighten)
    model.size.set_value(pyo.quicksum(model.z.values()))  # mRMR counts terms, not columns
    deficit = _Deficit.of(task)
    if floor > -math.inf and (deficit.costs.any() or deficit.overlaps.any()):
        room = max(deficit.top - floor, deficit.least_part / _CAP)
        model.score_floor = pyo.Constraint(expr=deficit.expression(model, room) <= 1 + 10 * TOLERANCE)


def _add_pairs(model: Any, size: int, tighten: bool) -> None:
    """Fix the number of terms, and add `both[j, k]`, which is one if the two are chosen."""
    z = model.z
    pairs = list(itertools.combinations(range(len(z)), 2))
    both = model.both = pyo.Var(pairs, bounds=(0, 1))
    model.count = pyo.Constraint(expr=pyo.quicksum(z.values()) == size)
    model.products = pyo.Constraint(pairs, rule=lambda _, j, k: both[j, k] >= z[j] + z[k] - 1)
    if tighten and pairs:  # a chosen term is in a pair with each other chosen term
        model.partners = pyo.Constraint(
            list(z), rule=lambda _, j: sum(both[min(j, k), max(j, k)] for k in z if k != j) == (size - 1) * z[j]
        )
