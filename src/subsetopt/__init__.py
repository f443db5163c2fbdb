"""Find the best subset of columns for a linear regression, and prove it."""

from subsetopt.api import path, select
from subsetopt.errors import InputError, SubsetWarning, UnprovenWarning
from subsetopt.options import Options
from subsetopt.result import Path, Selection
from subsetopt.saving import load
from subsetopt.search.tabu import Tabu

__all__ = [
    "InputError",
    "Options",
    "Path",
    "Selection",
    "SubsetWarning",
    "Tabu",
    "UnprovenWarning",
    "load",
    "path",
    "select",
]
