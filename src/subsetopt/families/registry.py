"""Finds the family of a problem's loss."""

import functools
import math
import pkgutil

from subsetopt.core.problem import Problem
from subsetopt.core.registry import LOSSES
from subsetopt.families.linear.family import LinearFamily

_LIMITED = "subsetopt.families.limited.family:LimitedFamily"
_resolve = functools.cache(pkgutil.resolve_name)


def family_of(problem: Problem, seconds: float = math.inf) -> LinearFamily:
    """Return a family that spends at most about `seconds` on its preparation."""
    if problem.limits and not problem.ridge:
        return _resolve(_LIMITED)(problem, seconds)
    support = LOSSES[problem.loss.name]
    return _resolve(support.ridge_family if problem.ridge else support.family)(problem, seconds)
