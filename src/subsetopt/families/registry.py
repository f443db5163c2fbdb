"""Finds the family of a problem's loss."""

import functools
import math
import pkgutil

from subsetopt.core.problem import Problem
from subsetopt.core.registry import LOSSES
from subsetopt.families.linear.family import LinearFamily

_resolve = functools.cache(pkgutil.resolve_name)


def family_of(problem: Problem, seconds: float = math.inf) -> LinearFamily:
    """Return a family that spends at most about `seconds` on its preparation."""
    support = LOSSES[problem.loss.name]
    name = support.ridge_family if problem.ridge else support.limited_family if problem.limits else support.family
    return _resolve(name)(problem, seconds)
