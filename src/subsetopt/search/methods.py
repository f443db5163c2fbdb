"""The methods by name. Each is imported on first use, since "mip" needs an extra."""

import importlib

from subsetopt.engines.fitter import Fitter
from subsetopt.engines.quantile_fit import QuantileFitter
from subsetopt.options import Options
from subsetopt.problem import Problem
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


def fitter_for(problem: Problem) -> Fitter:
    return Fitter(problem) if problem.loss.is_squared else QuantileFitter(problem)


def method_for(options: Options) -> Method:
    if not isinstance(options.method, str):
        return options.method
    module, name = _METHODS[options.method]
    return getattr(importlib.import_module(f"subsetopt.{module}"), name)()
