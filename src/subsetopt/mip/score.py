"""The mRMR score as a linear expression: alone, and as the constraint of the mixed model (20)."""

import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pyomo.environ as pyo

from subsetopt.mip.choice import choice_model, chosen, dot
from subsetopt.mip.proof import TOLERANCE
from subsetopt.mip.solvers import Solver
from subsetopt.outcome import Status
from subsetopt.rules import Subset
from subsetopt.search.clock import Clock

if TYPE_CHECKING:
    from subsetopt.relevance.task import ScoreTask


def maximise(task: "ScoreTask", solver: Solver, clock: Clock, tighten: bool) -> tuple[Subset | None, float, Status]:
    """Return the best subset found, a limit on the score, and the status."""
    model = choice_model(len(task.relevance), task.rules)
    model.objective = pyo.Objective(expr=-_add_total(model, task, tighten))
    verdict = solver.solve(model, clock)
    if verdict.ending == "infeasible":
        return None, -math.inf, "optimal"
    subset = chosen(model) if verdict.has_solution else None
    limit = min(-verdict.bound / task.size**2, float(np.sort(task.relevance)[-task.size :].mean()))
    if subset is not None and verdict.ending == "finished" and limit <= task.score(subset) + TOLERANCE:
        return subset, task.score(subset), "optimal"
    stops: dict[str, Status] = {"time_limit": "time_limit", "interrupted": "interrupted"}
    return subset, limit, stops.get(verdict.ending, "heuristic")


def require(model: Any, task: "ScoreTask", floor: float, tighten: bool) -> None:
    """Limit a model to the subsets of the task's size that score at least `floor`."""
    total = _add_total(model, task, tighten)
    model.size.set_value(pyo.quicksum(model.z.values()))  # mRMR counts terms, not columns
    if floor > -math.inf:
        model.score_floor = pyo.Constraint(expr=total >= floor * task.size**2 - TOLERANCE)


def _add_total(model: Any, task: "ScoreTask", tighten: bool) -> Any:
    """Fix the number of terms, and return the score times its square, in which the coefficients are of order one."""
    z, redundancy = model.z, task.redundancy_matrix()
    pairs = list(itertools.combinations(range(len(z)), 2))
    both = model.both = pyo.Var(pairs, bounds=(0, 1))
    model.count = pyo.Constraint(expr=pyo.quicksum(z.values()) == task.size)
    model.products = pyo.Constraint(pairs, rule=lambda _, j, k: both[j, k] >= z[j] + z[k] - 1)
    if tighten and pairs:  # a chosen term is in a pair with each other chosen term
        model.partners = pyo.Constraint(
            list(z), rule=lambda _, j: sum(both[min(j, k), max(j, k)] for k in z if k != j) == (task.size - 1) * z[j]
        )
    overlap = pyo.quicksum(2 * task.weight * float(redundancy[pair]) * both[pair] for pair in pairs)
    return dot(task.size * task.relevance, z) - overlap
