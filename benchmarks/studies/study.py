"""What a study is, and the measurements that several share."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import subsetopt as so
from subsetopt.datasets import make_grouped

Record = dict[str, Any]
SETTINGS = ("quick", "manual", "full")
SEEDS = (range(1), range(5), range(10))  # in each setting
CHEAP_SEEDS = (range(1), range(10), range(10))  # where the paper's ten take little time


@dataclass(frozen=True)
class Study:
    """
    Attributes:
        measure: Takes one value of each key of a grid, and returns records.
        grids: For each setting, the values to measure at. Every combination is one job.
        report: Prints Markdown from all the records, and returns a figure if the study has one.
    """

    name: str
    measure: Callable[..., list[Record]]
    grids: Mapping[str, Mapping[str, Sequence[Any]]]
    report: Callable[[pd.DataFrame], Figure | None]

    def jobs(self, setting: str) -> list[Record]:
        grid = self.grids[setting]
        return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def grids(**values: tuple[Sequence[Any], Sequence[Any], Sequence[Any]] | list[Any]) -> dict[str, Record]:
    """Return the grid of each setting, from a list that all share or a tuple with one list for each."""
    return {
        setting: {key: each[at] if isinstance(each, tuple) else each for key, each in values.items()}
        for at, setting in enumerate(SETTINGS)
    }


def select(n: int, m: int, seed: int, limit: float | None, method: Any = "exact", **options: Any) -> so.Selection:
    """Solve one of the paper's synthetic instances on one thread."""
    return so.select(*make_grouped(n, m, seed), method=method, time_limit=limit, n_jobs=1, progress=False, **options)


def outcome(found: so.Selection) -> Record:
    proven = found.status == "optimal"
    return {"seconds": found.seconds, "proven": proven, "objective": found.objective, "bound": found.bound}


def gap_to_stepwise(found: so.Selection, n: int, m: int, seed: int) -> float:
    """Return GAP_sol in percent: by how much an answer improves on stepwise selection."""
    return 100 * (1 - found.objective / select(n, m, seed, None, "stepwise", criterion=found.criterion).objective)


def check_agreement(records: pd.DataFrame, instance: list[str]) -> None:
    """Refuse timings in which one contender's bound is above another's answer."""
    for key, rivals in records.groupby(instance):
        best = rivals.objective.min()
        if rivals.bound.max() > best + 1e-5 * abs(best):
            raise AssertionError(f"The contenders disagree on the instance {key}:\n{rivals}")
