"""A model that users can add their own constraints to."""

import os
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pyomo.environ as pyo
from pyomo.repn import generate_standard_repn

from subsetopt.api.measuring import baseline_of
from subsetopt.api.selection import takes
from subsetopt.api.size_limits import sizes_and_criterion
from subsetopt.core.errors import InputError, nearest
from subsetopt.core.options import Options
from subsetopt.core.outcome import Outcome, Status
from subsetopt.core.registry import refuse_limits, refuse_ridge
from subsetopt.data import Design, prepare
from subsetopt.families.registry import family_of
from subsetopt.mip import writing
from subsetopt.mip.choice import dot
from subsetopt.mip.formulation import Formulation
from subsetopt.mip.method import Mip
from subsetopt.mip.proof import Proof
from subsetopt.mip.ratio import ratio_of
from subsetopt.mip.refit import ConstrainedFitter
from subsetopt.mip.scaling import Scaled
from subsetopt.results.selection import Selection
from subsetopt.search.clock import Clock
from subsetopt.search.family import Fitter
from subsetopt.search.pool import Pool
from subsetopt.search.running import conduct
from subsetopt.search.state import Search, begin

_WIDENINGS = (1.0, 1e2, 1e4)  # losses up to these multiples of the empty model's are tried in turn


class _ByName(dict[Hashable, Any]):
    def __missing__(self, name: Hashable) -> Any:
        raise InputError(f"The model has no candidate {name!r}.{nearest(name, self)}")


class Model:
    """A selection problem in Pyomo. `build` makes one.

    Attributes:
        pyomo: The `ConcreteModel`. It takes any further variables and constraints.
        use: For each candidate feature, the binary that says whether it is chosen.
        coef: For each encoded column, its coefficient in the data's units, as an expression.
        intercept: The same for the intercept.
    """

    def __init__(self, design: Design, options: Options, mip: Mip) -> None:
        self._design, self._options, self._mip = design, options, mip
        self._family = family_of(design.problem)
        fitter = self._fitter = self._family.fitter
        sizes, self._criterion, _ = sizes_and_criterion(fitter, options)
        ratio = ratio_of(self._criterion, sizes)
        if ratio is None:
            raise InputError(
                f"No single model expresses the criterion {self._criterion.name!r} for sizes up to {sizes[-1]}. "
                "Choose a built-in criterion, lower max_size=, or fix size=."
            )
        data = Scaled.of(self._family.mixed_integer_form())
        self._formulation = Formulation(data, ratio, sizes)
        self._null_loss = fitter.fit(()).loss
        model = self.pyomo = self._formulation.model
        self._own_rows = {id(row) for row in model.component_data_objects(pyo.Constraint)}
        model.added = pyo.ConstraintList()

        encoding = design.encoding
        self.use = _ByName({encoding.names[f]: z for t, z in model.z.items() for f in encoding.features_of((t,))})
        amounts = [unit * x for unit, x in zip(data.coef_units.tolist(), model.x.values(), strict=True)]
        self.coef = _ByName(zip(encoding.labels(encoding.order), amounts, strict=True))
        shift = dot(data.coef_units * data.centres[:-1], model.x)
        self.intercept = float(data.centres[-1]) - shift + data.offset_unit * model.offset

    def add(self, *constraints: Any) -> None:
        """Add constraints, such as `model.coef["area"] >= 0`."""
        for constraint in constraints:
            if not (hasattr(constraint, "is_expression_type") and constraint.is_expression_type()):
                raise InputError(f"A constraint must compare the model's variables, which {constraint!r} does not.")
        for constraint in constraints:
            self.pyomo.added.add(constraint)

    def solve(self) -> Selection:
        """Return the best subset, with coefficients that respect every constraint. The time limit starts now."""
        clock, options = Clock(self._options.time_limit), self._options
        self._scale_added_rows()
        fitter = cast(Fitter, ConstrainedFitter(self._fitter, self._formulation))
        pool = Pool(fitter, self._criterion, self._formulation.sizes, options.n_best, each_size=False)
        search = begin(self._family, pool, options, clock)
        rankings, history = conduct(search, self)
        facts = self._fitter.column_facts()
        outcome = Outcome(rankings, self._criterion.name, facts, search.nodes, clock.elapsed, history)
        return Selection.from_search(self._design, replace(outcome, measures=baseline_of(self._fitter)), options)

    def write(self, path: str | os.PathLike[str]) -> float:
        """Write an LP or MPS file, by the suffix. Return the factor that takes its objective to the data's units."""
        formulation, data = self._formulation, self._formulation.data
        writing.check_suffix(path)
        self._scale_added_rows()
        ceiling = max(formulation.ratio.value(self._null_loss, size) for size in formulation.sizes) / data.unit
        rng = np.random.default_rng(self._options.random_state)
        formulation.link(formulation.sizes, ceiling, self._mip.limits(data, self._null_loss, Clock(None), rng))
        try:
            return writing.write(formulation, self._design.encoding, self.intercept, path)
        finally:
            self._unlink()

    def run(self, search: Search) -> Status | None:
        """Search as a method does. A constrained fit can be worse than the empty model, so the limit may widen."""
        is_sound, limit = self._mip.can_prove(self._formulation.data), 0.0
        for widening in _WIDENINGS:
            limit = max(limit, widening * self._null_loss)
            try:
                status = Proof(self._mip, search, self._formulation, is_sound, limit, False).run()
            finally:
                self._unlink()
            is_sound = status != "heuristic"
            winning = search.pool.goal().ties * search.fitter.unit
            if winning.max() <= limit or search.clock.remaining <= 0:
                return status
            if np.isfinite(winning.max()):
                limit = float(winning.max())
        if not search.pool.rankings:
            raise InputError(
                f"No fit meets the constraints with a loss under {_WIDENINGS[-1]:,.0f} times that of the empty model. "
                "Check whether they contradict each other or the size limits."
            )
        return "heuristic"

    def _unlink(self) -> None:
        """Remove what holds only for the constraints of one solve."""
        self.pyomo.del_component("links")
        self.pyomo.cuts.clear()
        self.pyomo.u.setub(None)

    def _scale_added_rows(self) -> None:
        """Bring the user's linear constraints to order one: in the data's units they may be under any tolerance."""
        for row in self.pyomo.component_data_objects(pyo.Constraint, active=True):
            if id(row) not in self._own_rows and row.body.polynomial_degree() == 1:
                largest = max(map(abs, generate_standard_repn(row.body).linear_coefs), default=1.0)
                if not 0.5 < largest < 2:
                    lower, upper = (None if end is None else end / largest for end in (row.lower, row.upper))
                    row.set_value((lower, row.body / largest, upper))


@takes(Options)
def build(X: Any, y: Any, options: Options) -> Model:
    """Return the mixed-integer model of a call to `select`, to constrain, solve or write. `method` may be a `Mip`.

    >>> X = np.random.default_rng(0).normal(size=(30, 4))
    >>> model = build(X, 2 * X[:, 1] - X[:, 3] + np.sin(range(30)), criterion="mae", max_size=2)
    >>> model.add(model.coef[3] >= 0)
    >>> bool(model.solve().coef[3] >= 0)
    True
    """
    refuse_ridge(vars(options), "a mixed-integer model")
    refuse_limits(vars(options), "a mixed-integer model")
    mip = Mip() if options.method in ("auto", "mip") else options.method
    if not isinstance(mip, Mip):
        raise InputError(f"A mixed-integer model takes method='mip' or a Mip, not {options.method!r}.")
    return Model(prepare(X, y, options), replace(options, method=mip), mip)
