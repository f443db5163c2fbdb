"""The regression models: minimise u subject to loss + charge * size <= u * divisors[size].

With the divisor n - 1 - size and v_j = u z_j, these are the paper's models (6), (9) and, with a charge, (24).
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyomo.environ as pyo

from subsetopt.core.arrays import Floats
from subsetopt.core.rules import Subset
from subsetopt.mip.choice import choice_model, choose, dot
from subsetopt.mip.inequalities import add_valid_inequalities
from subsetopt.mip.ratio import Ratio
from subsetopt.mip.scaling import Scaled
from subsetopt.mip.settings import Settings
from subsetopt.mip.solvers import HEADROOM, TOLERANCE, is_linear
from subsetopt.search.state import Search

_LEAST_RESOLVED = 0.1  # of a smaller scaled loss, a solver's absolute tolerances are more than TOLERANCE


class Formulation:
    """A Pyomo model. It is whole once `link` has tied the coefficients and products to the binaries.

    Attributes:
        counted: For each column, the binary that lets it have a coefficient and adds it to the size.
        switches: The binaries that u is multiplied by. `model.v` holds the products.
    """

    def __init__(self, data: Scaled, ratio: Ratio, sizes: range, optional: Collection[int] = ()) -> None:
        """The `optional` columns may stay out of a chosen term, so that its size can be as low as its rank."""
        self.data, self.ratio, self.sizes, self.unit = data, ratio, sizes, data.unit
        problem = data.problem
        model = self.model = choice_model(problem.n_terms, problem.rules)
        terms = problem.term_of_column.tolist()
        model.w = pyo.Var(sorted(optional), domain=pyo.Binary)
        model.within_term = pyo.Constraint(sorted(optional), rule=lambda _, j: model.w[j] <= model.z[terms[j]])
        self.counted = [model.w[j] if j in model.w else model.z[term] for j, term in enumerate(terms)]
        model.size = pyo.Expression(expr=pyo.quicksum(self.counted))
        model.x = pyo.Var(range(problem.n_columns))
        model.offset = pyo.Var()
        model.u = pyo.Var(domain=pyo.NonNegativeReals)
        model.objective = pyo.Objective(expr=model.u)
        self._add_loss()
        self.switches, allowance = self._add_products()
        charged = model.loss + ratio.charge / data.unit * model.size
        model.ratio = pyo.Constraint(expr=charged == allowance if data.slopes else charged <= allowance)

    def prepare(self, sizes: range, level: float, loss_limit: float, settings: Settings, search: Search) -> float:
        """Link the model for ratios up to `level`, and return the ratio below which a solver cannot tell fits apart."""
        least = _LEAST_RESOLVED * self.unit
        resolution = 0.0 if search.fitter.floor >= least else least / float(self.ratio.divisors[sizes].min())
        ceiling = max(level, 2 * resolution) * HEADROOM / self.unit + TOLERANCE
        loss = min(float(self.ratio.losses(ceiling * self.unit)[sizes].max()), loss_limit * HEADROOM)
        self.link(sizes, ceiling, settings.limits(self.data, loss, search.clock, search.rng))
        if settings.valid_inequalities:
            solver = settings.solver_for(search.options.threads, is_linear(self.model))
            add_valid_inequalities(self.model, self.switches, ceiling, solver, search.clock)
        return resolution

    def link(self, sizes: range, ceiling: float | None, big_m: Floats | None) -> None:
        """Allow these sizes and u up to `ceiling`. Without `big_m`, use the logical form, which needs no ceiling."""
        model = self.model
        model.del_component("links")
        links = model.links = pyo.Block()
        links.sizes = pyo.Constraint(expr=(sizes.start, model.size, sizes[-1]))
        links.rows = pyo.ConstraintList()
        model.u.setub(ceiling)
        if big_m is None:
            self._link_logically(links)
            return
        for x, z, limit in zip(model.x.values(), self.counted, big_m.tolist(), strict=True):
            links.rows.add(x <= limit * z)
            links.rows.add(-limit * z <= x)
        for v, z in zip(model.v.values(), self.switches, strict=True):
            links.rows.add(v <= model.u)
            links.rows.add(v <= ceiling * z)
            links.rows.add(model.u - ceiling * (1 - z) <= v)

    def start_from(self, subset: Subset) -> None:
        """Set the binaries to a subset, with those of its optional columns and its size."""
        model, problem = self.model, self.data.problem
        choose(model, subset)
        for j, w in model.w.items():
            w.set_value(int(problem.term_of_column[j] in subset))
        if self.ratio.step is None:
            for size, switch in zip(self.sizes, self.switches, strict=True):
                switch.set_value(int(size == len(problem.columns_of(subset))))

    def _add_loss(self) -> None:
        model, data = self.model, self.data
        rows = range(len(data.target))
        if data.slopes is None:
            model.t = pyo.Var(rows)
            residuals = list(model.t.values())
            model.loss = pyo.Expression(expr=pyo.quicksum(t**2 for t in residuals))
        else:
            below, above = data.slopes
            model.over = pyo.Var(rows, domain=pyo.NonNegativeReals)
            model.under = pyo.Var(rows, domain=pyo.NonNegativeReals)
            residuals = [model.over[i] - model.under[i] for i in rows]
            model.loss = pyo.Expression(expr=pyo.quicksum(above * model.over[i] - below * model.under[i] for i in rows))
        # What centring leaves of a zero is rounding, and solvers reject or warn of entries so small.
        columns = np.where(np.abs(data.columns) < 1e-12, 0.0, data.columns)
        ones, target = data.ones.tolist(), data.target.tolist()
        model.residuals = pyo.Constraint(
            rows, rule=lambda _, i: dot(columns[i], model.x) + ones[i] * model.offset + residuals[i] == target[i]
        )

    def _add_products(self) -> tuple[Sequence[Any], Any]:
        """Return the switches, and u * divisors[size] as a linear expression."""
        model, divisors, step = self.model, self.ratio.divisors, self.ratio.step
        if step is not None:
            switches = self.counted if step else []
            model.v = pyo.Var(range(len(switches)), domain=pyo.NonNegativeReals)
            return switches, float(divisors[0]) * model.u - step * pyo.quicksum(model.v.values())
        # A divisor that falls unevenly is looked up in a table, with a binary for each size.
        places = range(len(self.sizes))
        model.has_size = pyo.Var(places, domain=pyo.Binary)
        model.v = pyo.Var(places, domain=pyo.NonNegativeReals)
        model.table = pyo.ConstraintList()
        model.table.add(pyo.quicksum(model.has_size.values()) == 1)
        model.table.add(dot(np.array(self.sizes, float), model.has_size) == model.size)
        model.table.add(pyo.quicksum(model.v.values()) == model.u)
        return list(model.has_size.values()), dot(divisors[self.sizes], model.v)

    def _link_logically(self, links: Any) -> None:
        """Pyomo has no indicator constraints. Sets of type SOS1, in which one of two must be zero, say the same."""
        model = self.model
        links.slacks = pyo.VarList(domain=pyo.NonNegativeReals)

        def named(expression: Any) -> Any:
            slack = links.slacks.add()
            links.rows.add(slack == expression)
            return slack

        pairs = [(x, named(1 - z)) for x, z in zip(model.x.values(), self.counted, strict=True)]
        for v, z in zip(model.v.values(), self.switches, strict=True):
            pairs += [(v, named(1 - z)), (named(model.u - v), z)]
        links.either = pyo.SOSConstraint(range(len(pairs)), rule=lambda _, k: (list(pairs[k]), [1, 2]), sos=1)
