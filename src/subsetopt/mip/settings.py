"""How a model is written and solved, and what follows from that for given data."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.errors import InputError, warn
from subsetopt.core.options import check_choice
from subsetopt.mip import big_m
from subsetopt.mip.scaling import Scaled
from subsetopt.mip.solvers import VENDORS, Solver
from subsetopt.search.clock import Clock


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `Mip`, which describes them."""

    solver: Literal["auto", "highs", "scip", "gurobi", "cplex"] = "auto"
    formulation: Literal["auto", "big_m", "logical"] = "auto"
    big_m: Literal["derived", "sampled"] | float = "derived"
    valid_inequalities: bool = False
    warm_start: bool = True
    solver_options: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, ("auto", *VENDORS))
        check_choice("formulation", self.formulation, ("auto", "big_m", "logical"))
        if isinstance(self.big_m, str):
            check_choice("big_m", self.big_m, ("derived", "sampled"))
        elif not (isinstance(self.big_m, numbers.Real) and 0 < self.big_m < math.inf):
            raise InputError(f"big_m= must be 'derived', 'sampled' or a positive number, not {self.big_m!r}.")
        if self.formulation == "logical" and self.big_m != "derived":
            raise InputError("The logical form has no big M. Remove big_m=, or set formulation='big_m'.")
        if self.formulation == "logical" and self.solver == "highs":
            raise InputError("HiGHS cannot take the logical form. Choose solver='scip' or formulation='big_m'.")
        if self.solver_options and self.solver == "auto":
            raise InputError("solver_options= are in one solver's own spelling. Name it with solver=.")

    def is_logical(self, data: Scaled) -> bool:
        """Say whether the model does without a big M."""
        if self.formulation == "logical" or self.big_m != "derived" or data.is_independent:
            return self.formulation == "logical"
        if self.formulation == "big_m" or self.solver == "highs":
            raise InputError(
                "The columns are linearly dependent, so no big M is valid. Choose formulation='logical', which HiGHS "
                "cannot take but SCIP can, or big_m='sampled', an estimate that proves nothing."
            )
        return True

    def solver_for(self, threads: int, is_linear: bool) -> Solver:
        if self.solver == "highs" and not is_linear:
            raise InputError(
                "HiGHS cannot take quadratic constraints, which squared loss needs, nor SOS sets. "
                "Choose solver='scip', or a linear model such as that of criterion='mae'."
            )
        name = self.solver if self.solver != "auto" else "highs" if is_linear else "scip"
        return Solver(name, threads, self.solver_options or {})

    def limits(self, data: Scaled, loss: float, clock: Clock, rng: np.random.Generator) -> Floats | None:
        """Return each scaled coefficient's big M for fits up to this loss, or None for the logical form."""
        if self.is_logical(data):
            return None
        if self.big_m == "derived":
            return big_m.derived(data, loss / data.unit, clock)
        if self.big_m == "sampled":
            return big_m.sampled(data, loss / data.unit, clock, rng)
        return self.big_m / data.coef_units * data.varying

    def can_prove(self, data: Scaled) -> bool:
        """Say whether the solver's bound holds for the true problem, and warn if the data is why not."""
        if self.big_m == "derived" and not data.is_well_conditioned:
            warn(
                "Some columns are too nearly collinear for a solver's tolerances, so its proof is not accepted. "
                'method="exact" can prove the answer.'
            )
        return self.big_m == "derived" and data.is_well_conditioned
