"""A function of the chosen terms and their pairs, made linear: as the loss, or as the constraint of model (20)."""

import itertools
from typing import Any

import numpy as np
import pyomo.environ as pyo

from subsetopt.core.rules import Rules, Subset
from subsetopt.families.forms import PairwiseForm
from subsetopt.mip.choice import choice_model, choose
from subsetopt.mip.ratio import Ratio
from subsetopt.mip.settings import Settings
from subsetopt.mip.solvers import TOLERANCE
from subsetopt.search.state import Search

_OBJECTIVE = 1e3  # what the excess to beat becomes in the model, far above a solver's absolute tolerances
_LEAST_RESOLVED = 0.01  # of the excess to beat. A smaller one is solved for again, at its own scale.
_CAP = 2.0  # on a coefficient, in units of the excess that matters


class Pairwise:
    """Minimises the excess of a form over its base. `Proof` uses it as it does a `Formulation`."""

    def __init__(self, form: PairwiseForm, rules: Rules, tighten: bool) -> None:
        self.form, self.sizes, self.unit = form, range(form.size, form.size + 1), 1.0
        self.ratio = Ratio(np.ones(self.sizes.stop), charge=-form.base / form.size)
        self.loss_limit = form.base + (float(form.costs.sum() + form.overlaps.sum()) or 1.0)
        self.model = choice_model(len(form.costs), rules)
        self.model.objective = pyo.Objective(expr=0)
        _add_pairs(self.model, form.size, tighten)

    def prepare(self, sizes: range, level: float, loss_limit: float, settings: Settings, search: Search) -> float:
        """Scale the model to an excess of `level`, and return the excess below which a solver cannot be believed."""
        scale = level if level > 0 else 1.0
        self.unit = scale / _OBJECTIVE
        self.model.objective.set_value(_OBJECTIVE * _excess(self.model, self.form, scale))
        return _LEAST_RESOLVED * scale

    def start_from(self, subset: Subset) -> None:
        choose(self.model, subset)


def constrain(model: Any, form: PairwiseForm, limit: float, size: int, tighten: bool) -> None:
    """Admit only the subsets whose form is at most `limit`, or very nearly. Each then counts as having this size."""
    _add_pairs(model, form.size, tighten)
    model.size.set_value(pyo.quicksum(model.z.values()) + size - form.size)
    parts = np.append(form.costs, form.overlaps)
    if limit < np.inf and parts.any():
        room = max(limit - form.base, float(parts[parts > 0].min()) / _CAP)
        model.excess_limit = pyo.Constraint(expr=_excess(model, form, room) <= 1 + 10 * TOLERANCE)


def _excess(model: Any, form: PairwiseForm, unit: float) -> Any:
    """Return the excess over `unit`. Capping its parts only lowers it, and only where it stays above the cap."""
    costs, overlaps = (np.minimum(parts, _CAP * unit) / unit for parts in (form.costs, form.overlaps))
    terms = (float(costs[j]) * (1 - z if form.is_favoured[j] else z) for j, z in model.z.items())
    return pyo.quicksum(terms) + pyo.quicksum(float(overlaps[pair]) * both for pair, both in model.both.items())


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
