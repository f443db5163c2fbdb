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
from benchmarks.tables import OUTCOMES, SIDE, candidates
from subsetopt.core.registry import CRITERIA

_REGRESSORS = {
    "select": "BestSubsetRegressor",
    "cross_validate": "BestSubsetRegressorCV",
    "average": "AveragedRegressor",
    "mrmr": "MRMRSelector",
}
_CLASSIFIERS = {"select": "BestSubsetClassifier", "cross_validate": "BestSubsetClassifierCV"}
_COMMANDS = {
    "cross_validate": ["select", "--cv=5"],
    "validate": ["select", "--validate=5"],
    "stability": ["select", "--stability=100"],
    "split_inference": None,
}
_LIKELIHOODS: dict[str, tuple[str, dict[str, Any]]] = {
    "logistic": ("is_high", {}),
    "multinomial": ("third", {}),
    "poisson": ("count", {"loss": "poisson"}),
    "cox": ("duration", {"event": "event"}),
}


@dataclass(frozen=True)
class Job:
    """The name of one of the package's functions, its keywords and its target. Each method returns a call, or None."""

    function: str = "select"
    options: dict[str, Any] = field(default_factory=dict)
    target: str = "y"

    def by_function(self, frame: pd.DataFrame, _: Path, **common: Any) -> Callable[[], Any] | None:
        target, used = None if "formula" in self.options else self.target, frame.drop(columns=self._unused)
        return lambda: getattr(so, self.function)(used, target, **self.options, **common)

    def by_estimator(self, frame: pd.DataFrame, _: Path, **common: Any) -> Callable[[], Any] | None:
        estimators = _CLASSIFIERS if self.target in ("is_high", "third") else _REGRESSORS
        if self.function not in estimators:
            return None
        options, X = self.options | common, frame.drop(columns=[self.target, *self._unused])
        weights = X.pop(options.pop("weights")) if "weights" in options else None
        if "formula" in options:
            options["formula"] = options["formula"].partition("~")[2]
        estimator = getattr(so, estimators[self.function])(**options)
        result = {"cross_validate": "cross_validation_", "average": "average_"}.get(self.function, "selection_")
        return lambda: getattr(estimator.fit(X, frame[self.target], weights), result)

    def by_command(self, _: pd.DataFrame, file: Path, **common: Any) -> Callable[[], Any] | None:
        if (words := _COMMANDS.get(self.function, [self.function])) is None:
            return None
        columns = {} if "formula" in self.options else {"target": self.target, "exclude": self._unused}
        flags = list(_flags(self.options | common | columns))
        return lambda: json.loads(command(*words, file, *flags, "--json"))

    @property
    def _unused(self) -> list[str]:
        named = [each for value in self.options.values() for each in (value if isinstance(value, list) else [value])]
        return [name for name in (*OUTCOMES, *SIDE) if name not in (self.target, *named)]


def jobs_for(frame: pd.DataFrame) -> dict[str, Job]:
    a, b, c, d, e, *others = candidates(frame)
    rules = {"include": [a], "requires": {b: [c]}, "at_most_one": [[d, e]]}
    methods = ("exact", "tabu", "stepwise", "backward", "core", "core_random", "mip")
    number = frame[candidates(frame)].select_dtypes("number").columns[0]
    lagged = f"y ~ lag({number}, 1) + lag({number}, 2) + " + " + ".join([a, b, c, d, e, *others[:100]])
    return {
        **{name: Job(options={"criterion": name}) for name in CRITERIA},
        "absolute": Job(options={"loss": "absolute"}),
        "quantile": Job(options={"quantile": 0.9}),
        **{name: Job("select", options, target) for name, (target, options) in _LIKELIHOODS.items()},
        "size 4": Job(options={"size": 4}),
        "size 4, absolute": Job(options={"size": 4, "loss": "absolute"}),
        "tolerance": Job(options={"tolerance": 0.7}),
        **{name: Job(options={"method": name}) for name in methods},
        "stepwise, absolute": Job(options={"method": "stepwise", "loss": "absolute"}),
        "stepwise, logistic": Job("select", {"method": "stepwise"}, "is_high"),
        "path": Job("path"),
        "path, absolute": Job("path", {"loss": "absolute"}),
        "path, logistic": Job("path", {}, "is_high"),
        "100 best": Job(options={"n_best": 100}),
        "within": Job(options={"within": 6}),
        "average": Job("average"),
        "average, logistic": Job("average", {"criterion": "bic"}, "is_high"),
        "ridge": Job(options={"ridge": 0.1}),
        "ridge, logistic": Job("select", {"ridge": 0.1}, "is_high"),
        "bounds": Job(options={"bounds": (-0.5, 0.5)}),
        "positive, poisson": Job("select", {"positive": True, "loss": "poisson"}, "count"),
        "sum_to": Job(options={"positive": True, "sum_to": 1, "size": 4}),
        "formula": Job(options={"formula": f"y ~ {a} * {b} * {c} + " + " + ".join([d, e, *others[:100]])}),
        "lags": Job(options={"formula": lagged, "groups": "person", "time": "year"}),
        "absorb": Job(options={"absorb": ["person", "year"]}),
        "absorb, few links": Job(options={"absorb": ["person", "firm"]}),
        "together": Job(options={"together": [[a, b, c], [d, e]]}),
        "constraints": Job(options=rules),
        "weights": Job(options={"weights": "w"}),
        "fill": Job(options={"missing": "fill"}),
        "mrmr": Job("mrmr", {"size": 5}),
        "mrmr, ranks": Job("mrmr", {"size": 5, "measure": "spearman"}),
        "mrmr, information": Job("mrmr", {"size": 5, "measure": "mutual_information"}),
        "mrmr, slack": Job("mrmr", {"size": 5, "slack": 0.2}),
        **{name: Job(name) for name in ("cross_validate", "validate", "stability", "split_inference")},
        "cross_validate, ridges": Job("cross_validate", {"ridge": "auto"}),
        "cross_validate, logistic": Job("cross_validate", {}, "is_high"),
        "cross_validate, groups": Job("cross_validate", {"groups": "person"}),
        "validate, time": Job("validate", {"time": "year"}),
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
        elif isinstance(value, tuple):
            yield f"{flag}={value[0]}:{value[1]}"
        else:
            yield flag if value is True else f"{flag}={value}"
