"""Find the best subset of columns for a linear regression, and prove it."""

import importlib
from typing import TYPE_CHECKING, Any

from subsetopt.core.errors import InputError, SubsetWarning, UnprovenWarning
from subsetopt.core.options import Options
from subsetopt.results.loading import load
from subsetopt.results.path import Path
from subsetopt.results.selection import Selection

if TYPE_CHECKING:
    from subsetopt.analysis.averaging.average import average
    from subsetopt.analysis.inference import split_inference
    from subsetopt.analysis.resampling import cross_validate, stability, validate
    from subsetopt.api.mrmr import mrmr
    from subsetopt.api.selection import path, select
    from subsetopt.estimators import (
        BestSubsetClassifier,
        BestSubsetClassifierCV,
        BestSubsetRegressor,
        BestSubsetRegressorCV,
        BestSubsetSelector,
        MRMRSelector,
    )
    from subsetopt.estimators.averaged import AveragedRegressor
    from subsetopt.files import read_table
    from subsetopt.files.large import open_table
    from subsetopt.mip import Mip as Mip  # not in __all__, since a star import must work without the extra
    from subsetopt.results.average import Average
    from subsetopt.results.trade_off import TradeOff
    from subsetopt.search.heuristics.core import CoreHeuristic, CoreRandom
    from subsetopt.search.heuristics.tabu import Tabu

# These load on first use, so that importing the package, asking for help and predicting need no compiler.
_LAZY = {
    "api.selection": ("path", "select"),
    "api.mrmr": ("mrmr",),
    "estimators": (
        "BestSubsetClassifier",
        "BestSubsetClassifierCV",
        "BestSubsetRegressor",
        "BestSubsetRegressorCV",
        "BestSubsetSelector",
        "MRMRSelector",
    ),
    "files": ("read_table",),
    "files.large": ("open_table",),
    "analysis.averaging.average": ("average",),
    "results.average": ("Average",),
    "estimators.averaged": ("AveragedRegressor",),
    "analysis.inference": ("split_inference",),
    "mip": ("Mip",),
    "results.trade_off": ("TradeOff",),
    "analysis.resampling": ("cross_validate", "stability", "validate"),
    "search.heuristics.core": ("CoreHeuristic", "CoreRandom"),
    "search.heuristics.tabu": ("Tabu",),
}
_MODULE_OF = {name: module for module, names in _LAZY.items() for name in names}

__all__ = [
    "Average",
    "AveragedRegressor",
    "BestSubsetClassifier",
    "BestSubsetClassifierCV",
    "BestSubsetRegressor",
    "BestSubsetRegressorCV",
    "BestSubsetSelector",
    "CoreHeuristic",
    "CoreRandom",
    "InputError",
    "MRMRSelector",
    "Options",
    "Path",
    "Selection",
    "SubsetWarning",
    "Tabu",
    "TradeOff",
    "UnprovenWarning",
    "average",
    "cross_validate",
    "load",
    "mrmr",
    "open_table",
    "path",
    "read_table",
    "select",
    "split_inference",
    "stability",
    "validate",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
