"""Every feature as one job, and how each interface asks for it."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

import subsetopt as so
from subsetopt.core.registry import CRITERIA

_ESTIMATORS = {"select": "BestSubsetRegressor", "mrmr": "MRMRSelector", "cross_validate": "BestSubsetRegressorCV"}
_COMMANDS = {
    "cross_validate": ["select", "--cv=5"],
    "validate": ["select", "--validate=5"],
    "stability": ["select", "--stability=100"],
    "split_inference": None,
}


@dataclass(frozen=True)
class Job:
    """The name of one of the package's functions, and its keywords. Each method returns a call, or None."""

    function: str = "select"
    options: dict[str, Any] = field(default_factory=dict)

    def by_function(self, frame: pd.DataFrame, _: Path, **common: Any) -> Callable[[], Any] | None:
        target = None if "formula" in self.options else "y"
        return lambda: getattr(so, self.function)(frame, target, **self.options, **common, exclude=["w"])

    def by_estimator(self, frame: pd.DataFrame, _: Path, **common: Any) -> Callable[[], Any] | None:
        if self.function not in _ESTIMATORS:
            return None
        options, X = self.options | common, frame.drop(columns=["y", "w"])
        weights = frame[options.pop("weights")] if "weights" in options else None
        if "formula" in options:
            options["formula"] = options["formula"].partition("~")[2]
        estimator = getattr(so, _ESTIMATORS[self.function])(**options, n_jobs=-1)
        return lambda: getattr(estimator.fit(X, frame["y"], weights), "cross_validation_", estimator.selection_)

    def by_command(self, _: pd.DataFrame, file: Path, **common: Any) -> Callable[[], Any] | None:
        if (words := _COMMANDS.get(self.function, [self.function])) is None:
            return None
        target = [] if "formula" in self.options else ["--target=y"]
        flags = list(_flags(self.options | common | {"exclude": ["w"]}))
        return lambda: json.loads(command(*words, file, *target, *flags, "--json"))


def jobs_for(frame: pd.DataFrame) -> dict[str, Job]:
    a, b, c, d, e, *others = frame.columns.drop(["y", "w"])
    rules = {"include": [a], "requires": {b: [c]}, "at_most_one": [[d, e]]}
    return {
        **{name: Job(options={"criterion": name}) for name in CRITERIA},
        "absolute": Job(options={"loss": "absolute"}),
        "quantile": Job(options={"quantile": 0.9}),
        "size 4": Job(options={"size": 4}),
        "size 4, absolute": Job(options={"size": 4, "loss": "absolute"}),
        **{name: Job(options={"method": name}) for name in ("exact", "tabu", "stepwise", "core", "core_random", "mip")},
        "stepwise, absolute": Job(options={"method": "stepwise", "loss": "absolute"}),
        "path": Job("path"),
        "path, absolute": Job("path", {"loss": "absolute"}),
        "100 best": Job(options={"n_best": 100}),
        "formula": Job(options={"formula": f"y ~ {a} * {b} * {c} + " + " + ".join([d, e, *others[:100]])}),
        "groups": Job(options={"together": [[a, b, c], [d, e]]}),
        "constraints": Job(options=rules),
        "weights": Job(options={"weights": "w"}),
        "fill": Job(options={"missing": "fill"}),
        "mrmr": Job("mrmr", {"size": 5}),
        "mrmr, ranks": Job("mrmr", {"size": 5, "measure": "spearman"}),
        "mrmr, information": Job("mrmr", {"size": 5, "measure": "mutual_information"}),
        "mrmr, slack": Job("mrmr", {"size": 5, "slack": 0.2}),
        **{name: Job(name) for name in ("cross_validate", "validate", "stability", "split_inference")},
    }


def command(*words: object) -> str:
    """Run the command in a new process, and return what it prints."""
    done = subprocess.run([sys.executable, "-m", "subsetopt", *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        raise (so.InputError if "Traceback" not in done.stderr else RuntimeError)(done.stderr)
    return done.stdout


def _flags(options: dict[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, dict):
            yield from (f"{flag}={column}={','.join(needs)}" for column, needs in value.items())
        elif isinstance(value, list):
            yield from (f"{flag}={each if isinstance(each, str) else ','.join(each)}" for each in value)
        else:
            yield f"{flag}={value}"
