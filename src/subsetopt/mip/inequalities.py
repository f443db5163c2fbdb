"""The paper's three valid inequalities, which tighten the relaxation at the price of solving it 2m + 1 times."""

from collections.abc import Sequence
from typing import Any

import pyomo.environ as pyo

from subsetopt.mip.solvers import Solver
from subsetopt.search.clock import Clock

_SAFETY = 1 - 1e-6  # the relaxations are solved only to the solver's tolerances


def add_valid_inequalities(model: Any, switches: Sequence[Any], ceiling: float, solver: Solver, clock: Clock) -> None:
    """Add them to a linked model in which u is at most `ceiling`. They last until it is linked again."""
    relaxed = model.clone()
    pyo.TransformationFactory("core.relax_integer_vars").apply_to(relaxed)
    for sets in relaxed.component_objects(pyo.SOSConstraint):
        sets.deactivate()

    def least() -> float:
        return _SAFETY * min(max(solver.solve(relaxed, clock).bound, 0.0), ceiling)

    rows, lowest = model.links.rows, least()
    for v, z in zip(model.v.values(), switches, strict=True):
        rows.add(v <= ceiling * z)
        rows.add(v >= lowest * z)
    for term, z in relaxed.z.items():
        if not z.fixed:
            z.bounds = (0, 0)
            without = least()
            z.bounds = (1, 1)
            rows.add(model.u >= without + (least() - without) * model.z[term])
            z.bounds = (0, 1)
