"""The methods by name."""

from subsetopt.engines.fitter import Fitter
from subsetopt.options import Options
from subsetopt.problem import Problem
from subsetopt.search.exact import Exact
from subsetopt.search.state import Method
from subsetopt.search.tabu import Tabu


def fitter_for(problem: Problem) -> Fitter:
    return Fitter(problem)


def method_for(options: Options) -> Method:
    if not isinstance(options.method, str):
        return options.method
    return {"auto": Exact, "exact": Exact, "tabu": Tabu}[options.method]()
