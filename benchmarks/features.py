"""Every feature, through each interface, on small and large tables. Cells are milliseconds for a whole call.

* marks an answer without a proof, "limit" a search that used its whole time, and "refused" a job that does not apply.
"""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import subsetopt as so
from benchmarks.jobs import command, jobs_for
from benchmarks.tables import TABLES, table
from benchmarks.timing import once, print_header, print_row, rounded, warm
from subsetopt.kernels.compiler.jit import compilation

INTERFACES = ("function", "estimator", "command")
Calls = dict[str, Callable[[], Any] | None]


def calls_around_the_search(interface: str, frame: pd.DataFrame, file: Path) -> Calls:
    """Reading, predicting and reporting, with a model of size 4 so that the search is no part of it."""
    X, quick = frame.drop(columns=["y", "w"]), {"max_size": 4, "method": "stepwise"}
    if interface == "estimator":
        return {"predict": partial(so.BestSubsetRegressor(**quick).fit(X, frame["y"]).predict, X)}
    best, model, page = so.select(X, frame["y"], **quick), file.with_suffix(".json"), file.with_suffix(".html")
    best.save(model)
    if interface == "command":
        search = ["select", file, "--target=y", "--max-size=4", "--method=stepwise"]
        return {
            "start": partial(command, "--version"),
            "predict": partial(command, "predict", model, file),
            "report": partial(command, *search, "--report", page),
        }
    frame.to_parquet(parquet := file.with_suffix(".parquet"))
    return {
        "read CSV": partial(so.read_table, file, "y"),
        "read CSV with pandas": partial(pd.read_csv, file),
        "read Parquet": partial(so.read_table, parquet, "y"),
        "predict": partial(best.predict, X),
        "save and load": lambda: (best.save(model), so.load(model)),
        "report": partial(best.report, page, X, frame["y"]),
    }


def calls_of(interface: str, frame: pd.DataFrame, file: Path, time_limit: float) -> Calls:
    jobs = jobs_for(frame).items()
    searches = {name: getattr(job, f"by_{interface}")(frame, file, time_limit=time_limit) for name, job in jobs}
    return searches | calls_around_the_search(interface, frame, file)


def statuses(result: Any) -> set[str]:
    """Return the statuses in a result, or in the command's JSON."""
    if isinstance(result, dict):
        return {result.get("status", "optimal")}.union(*map(statuses, result.values()))
    if isinstance(result, list | so.Path):
        return set().union(*map(statuses, result.values() if isinstance(result, so.Path) else result))
    if hasattr(result, "status"):
        return {result.status}
    return statuses(result.best) if hasattr(result, "best") else set()


def cell(call: Callable[[], Any], time_limit: float) -> str:
    """Time a call. It is repeated only if it was quick, or had to compile a kernel."""
    try:
        compiling = compilation.seconds
        seconds, result = once(call)
        if seconds < 0.5 or compilation.seconds > compiling:
            seconds, result = warm(call, repeats=3)
    except so.InputError:
        return "refused"
    is_proven = statuses(result) <= {"optimal"}
    if not is_proven and time_limit <= seconds < 1.1 * time_limit:
        return "limit"
    return rounded(1000 * seconds) + "*" * (not is_proven)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--jobs", nargs="+", help="by default, all")
    parser.add_argument("--time-limit", type=float, default=3)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", so.SubsetWarning)
    frames = {"loading": table("100x10", seed=1)} | {name: table(name, arguments.seed) for name in arguments.tables}
    with tempfile.TemporaryDirectory() as folder:
        files = {name: Path(folder, f"{name}.csv") for name in frames}
        for name, frame in frames.items():
            frame.to_csv(files[name], index=False)
        for interface in arguments.interfaces:
            loading, *columns = (calls_of(interface, frames[n], files[n], arguments.time_limit) for n in frames)
            print_header([interface.capitalize(), *arguments.tables])
            for job, load in loading.items():
                if load is not None and job in (arguments.jobs or loading):
                    load()
                    print_row(job, *(cell(calls[job], arguments.time_limit) for calls in columns))


if __name__ == "__main__":
    main()
