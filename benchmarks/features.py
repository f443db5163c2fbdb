"""Every feature, through each interface, on small and large tables. Cells are milliseconds for a whole call.

* marks an answer without a proof, "limit" a search that used its whole time, and "refused" a job that does not apply.
By default the functions get every table but the largest, and the other interfaces, which only wrap them, get one.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import subsetopt as so
from benchmarks.jobs import command, jobs_for
from benchmarks.tables import OUTCOMES, SIDE, TABLES, USUAL_TABLES, candidates, table
from benchmarks.timing import print_header, print_row, rounded
from subsetopt.kernels.compiler.jit import compilation
from subsetopt.search.clock import Clock

INTERFACES = {"function": USUAL_TABLES, "estimator": ["1000x30"], "command": ["1000x30"]}
Calls = dict[str, Callable[[], Any]]
_QUICK_SECONDS = 0.1  # a call under this is the best of three


def calls_around_the_search(interface: str, frame: pd.DataFrame, file: Path) -> Calls:
    """Reading, predicting and reporting, with a model of size 4 so that the search is no part of it."""
    X, y, quick = frame[candidates(frame)], frame["y"], {"max_size": 4, "method": "stepwise"}
    if interface == "estimator":
        return {
            "predict": partial(so.BestSubsetRegressor(**quick).fit(X, y).predict, X),
            "predict, logistic": partial(so.BestSubsetClassifier(**quick).fit(X, frame["is_high"]).predict_proba, X),
        }
    best, model, page = so.validate(X, y, cv=2, **quick).best, file.with_suffix(".json"), file.with_suffix(".html")
    best.save(model)
    if interface == "command":
        search = ["--target=y", "--max-size=4", "--method=stepwise", "--exclude=" + ",".join(OUTCOMES[1:] + SIDE)]
        return {
            "start": partial(command, "--version"),
            "predict": partial(command, "predict", model, file),
            "intervals": partial(command, "predict", model, file, "--interval=0.9"),
            "report": partial(command, "select", file, *search, "--report", page),
        }
    frame.to_parquet(parquet := file.with_suffix(".parquet"))
    return {
        "read CSV": partial(so.read_table, file, "y"),
        "read CSV with pandas": partial(pd.read_csv, file),
        "read Parquet": partial(so.read_table, parquet, "y"),
        "predict": partial(best.predict, X),
        "intervals": partial(best.predict, X, interval=0.9),
        "statistics, importance": lambda: (best.statistics, best.importance),
        "summary": best.summary,
        "save and load": lambda: (best.save(model), so.load(model)),
        "report": partial(best.report, page, X, y),
    }


def statuses(result: Any) -> set[str]:
    """Return the statuses in a result, or in the command's JSON."""
    if isinstance(result, dict):
        return {result.get("status", "optimal")}.union(*map(statuses, result.values()))
    if isinstance(result, list | so.Path):
        return set().union(*map(statuses, result.values() if isinstance(result, so.Path) else result))
    if hasattr(result, "status"):
        return {result.status}
    return statuses(result.best) if hasattr(result, "best") else set()


def cell(call: Callable[[], Any], time_limit: float, clock: Callable[[], float]) -> str:
    """Time a call. It is repeated only if it was quick, or had to compile a kernel."""
    times: list[float] = []
    while not times or (min(times) < _QUICK_SECONDS and len(times) < 3):
        compiling, start = compilation.seconds, clock()
        try:
            result = call()
        except so.InputError:
            return "refused"
        times += [clock() - start] * (compilation.seconds == compiling)
    is_proven = statuses(result) <= {"optimal", "exact", "complete"}
    if not is_proven and time_limit <= min(times) < time_limit + _QUICK_SECONDS:
        return "limit"
    return rounded(1000 * min(times)) + "*" * (not is_proven)


def print_table(interface: str, frames: dict[Path, pd.DataFrame], arguments: argparse.Namespace) -> None:
    common = {"time_limit": arguments.time_limit, "n_jobs": 1 if arguments.processor_time else -1}
    timed = partial(cell, time_limit=arguments.time_limit, clock=arguments.processor_time or time.perf_counter)
    jobs = {file: jobs_for(frame) for file, frame in frames.items()}
    print_header([interface.capitalize(), *(file.stem for file in frames)])
    for name in next(iter(jobs.values())):
        calls = (getattr(jobs[file][name], f"by_{interface}")(frame, file, **common) for file, frame in frames.items())
        if name in (arguments.jobs or [name]) and (cells := [timed(call) for call in calls if call]):
            print_row(name, *cells)
    around = [calls_around_the_search(interface, frame, file) for file, frame in frames.items()]
    for name in around[0]:
        if name in (arguments.jobs or [name]):
            print_row(name, *(timed(calls[name]) for calls in around))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--tables", nargs="+", choices=TABLES)
    parser.add_argument("--jobs", nargs="+", help="by default, all")
    parser.add_argument("--time-limit", type=float, default=0.5)
    parser.add_argument("--seed", type=int, default=0)
    busy = "for a busy machine: one thread, whose time the limit counts too. Not for the command."
    parser.add_argument("--processor-time", action="store_const", const=time.process_time, help=busy)
    arguments = parser.parse_args()
    if arguments.processor_time:
        Clock._now = staticmethod(time.process_time)  # type: ignore[method-assign]
    warnings.simplefilter("ignore", so.SubsetWarning)
    with tempfile.TemporaryDirectory() as folder:
        for interface in arguments.interfaces:
            names = arguments.tables or INTERFACES[interface]
            frames = {Path(folder, f"{name}.csv"): table(name, arguments.seed) for name in names}
            for file, frame in frames.items():
                frame.to_csv(file, index=False)
            print_table(interface, frames, arguments)


if __name__ == "__main__":
    main()
