"""The methods by name. Each is imported on first use, since "mip" needs an extra."""

import importlib
import math

from subsetopt.core.options import Options
from subsetopt.core.problem import Problem
from subsetopt.families.linear.fitter import Fitter
from subsetopt.families.quantile.fitter import QuantileFitter
from subsetopt.families.squared.reduced import ReducedProblem
from subsetopt.search.state import Method

_METHODS = {
    "auto": ("search.exact", "Auto"),
    "exact": ("search.exact", "Exact"),
    "tabu": ("search.tabu", "Tabu"),
    "stepwise": ("search.stepwise", "Stepwise"),
    "core": ("search.core", "CoreHeuristic"),
    "core_random": ("search.core", "CoreRandom"),
    "mip": ("mip", "Mip"),
}


def fitter_for(problem: Problem, seconds: float = math.inf) -> Fitter:
    """Return a fitter that spends at most about `seconds` on its preparation."""
    if not problem.loss.is_squared:
        return QuantileFitter(problem, seconds)
    return Fitter(problem, problem.geometry if isinstance(problem, ReducedProblem) else None, seconds)


def method_for(options: Options) -> Method:
    if not isinstance(options.method, str):
        return options.method
    module, name = _METHODS[options.method]
    return getattr(importlib.import_module(f"subsetopt.{module}"), name)()
