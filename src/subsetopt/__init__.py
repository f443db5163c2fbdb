"""Find the best subset of columns for a linear regression, and prove it."""

import importlib
from typing import TYPE_CHECKING, Any

from subsetopt.api import path, select
from subsetopt.errors import InputError, SubsetWarning, UnprovenWarning
from subsetopt.options import Options
from subsetopt.result import Path, Selection
from subsetopt.saving import load
from subsetopt.search.tabu import Tabu

if TYPE_CHECKING:
    from subsetopt.files import read_table

# These import large libraries, so they load on first use.
_LAZY = {
    "read_table": "files",
    "mrmr": "relevance",
    "CoreHeuristic": "search.core",
    "CoreRandom": "search.core",
    "Mip": "mip",
    "BestSubsetRegressor": "estimators",
    "BestSubsetRegressorCV": "estimators",
    "BestSubsetSelector": "estimators",
    "MRMRSelector": "estimators",
    "cross_validate": "resampling",
    "validate": "resampling",
    "stability": "resampling",
    "split_inference": "inference",
}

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
    "read_table",
    "select",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
