"""The binaries that every model has, and the constraints on them alone."""

from typing import Any

import numpy as np
import pyomo.environ as pyo

from subsetopt.core.arrays import Floats
from subsetopt.core.rules import Rules, Subset


def choice_model(n_terms: int, rules: Rules) -> Any:
    """Return a model whose `z[t]` says whether term t is chosen, within the rules."""
    model = pyo.ConcreteModel("subsetopt")
    z = model.z = pyo.Var(range(n_terms), domain=pyo.Binary)
    model.rules = pyo.ConstraintList()
    for term in rules.forced:
        model.rules.add(z[term] >= 1)
    for term, needs in rules.requires.items():
        for need in needs:
            model.rules.add(z[term] <= z[need])
    for rivals in filter(None, rules.at_most_one):
        model.rules.add(sum(z[term] for term in rivals) <= 1)
    model.cuts = pyo.ConstraintList()
    return model


def chosen(model: Any) -> Subset:
    """Return the subset of the solution that a model holds."""
    return tuple(term for term, z in model.z.items() if (z.value or 0) > 0.5)


def choose(model: Any, subset: Subset) -> None:
    """Set the binaries to a subset."""
    for term, z in model.z.items():
        z.set_value(int(term in subset))


def rule_out(model: Any, subset: Subset) -> None:
    """Forbid this one subset."""
    model.cuts.add(sum(1 - z if term in subset else z for term, z in model.z.items()) >= 1)


def dot(coefficients: Floats, variables: Any) -> Any:
    """Return the sum of an indexed variable's entries, each times its coefficient."""
    places = np.flatnonzero(coefficients).tolist()
    return pyo.quicksum(c * variables[j] for c, j in zip(coefficients[places].tolist(), places, strict=True))
