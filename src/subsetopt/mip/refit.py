"""Fits a given subset under the constraints that a user added to a model."""

import math
from typing import Any

import numpy as np
import pyomo.environ as pyo

from subsetopt.core.errors import SolverError
from subsetopt.core.outcome import Fit
from subsetopt.core.rules import Subset
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.mip.formulation import Formulation
from subsetopt.mip.solvers import Solver, is_linear
from subsetopt.search.clock import Clock

_NOISE = 1e-7  # a scaled coefficient this near zero is zero, so that a sign constraint holds exactly
_HIGHS = Solver("highs", options={"qp_regularization_value": 1e-12})


class ConstrainedFitter:
    """A `Fitter` whose fits respect a model's constraints. Their size is their number of columns."""

    def __init__(self, plain: LinearFitter, formulation: Formulation) -> None:
        self._plain, self._formulation = plain, formulation

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plain, name)

    def fit(self, subset: Subset) -> Fit:
        """Return the best fit on these terms. If there is none, its size is one that no pool accepts."""
        data = self._formulation.data
        columns = data.problem.columns_of(subset)
        model = self._solved(subset)
        if model is None:
            return Fit(subset, -1, math.inf, np.zeros(len(columns)), 0.0)
        x, offset = np.array([model.x[j].value or 0.0 for j in columns.tolist()]), model.offset.value or 0.0
        x[np.abs(x) < _NOISE] = 0.0
        loss = data.unit * data.problem.loss.total(data.target - data.columns[:, columns] @ x - data.ones * offset)
        coef = x * data.coef_units[columns]
        intercept = data.centres[-1] - coef @ data.centres[columns] + offset * data.offset_unit
        return Fit(subset, len(columns), loss if loss > self._plain.zero else 0.0, coef, float(intercept))

    def canonical(self, fit: Fit) -> Fit:
        """Under constraints, a column that adds no rank may still lower the loss."""
        return fit

    def _solved(self, subset: Subset) -> Any:
        """Minimise the loss in a copy of the model that has no big M, so that nothing can leak."""
        model, problem = self._formulation.model.clone(), self._formulation.data.problem
        for name in ("links", "ratio", "table", "cuts", "objective"):
            model.del_component(name)
        model.objective = pyo.Objective(expr=model.loss)
        for term, z in model.z.items():
            value = int(term in subset)
            if not z.lb <= value <= z.ub or (z.fixed and z.value != value):
                return None
            z.domain, z.bounds = pyo.Reals, (value, value)
        for x, term in zip(model.x.values(), problem.term_of_column.tolist(), strict=True):
            if term not in subset:
                x.bounds = (0, 0)
        # HiGHS finds a least-squares fit to many more digits than SCIP, but takes fewer kinds of model.
        for solver in [_HIGHS, Solver("scip")] if is_linear(model) else [Solver("scip")]:
            ending = solver.solve(model, Clock(None)).ending
            if ending in ("finished", "infeasible"):
                return model if ending == "finished" else None
            if ending == "interrupted":
                raise KeyboardInterrupt
        raise SolverError("No solver could refit the chosen columns under the added constraints.")
