"""Exact mRMR against greedy selection, on very wide data, and against its MIP form on HiGHS. All on one thread.

Run `python -m benchmarks.mrmr`.
"""

import argparse
import importlib.util
import math
import tracemalloc
import warnings
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import subsetopt as so
from benchmarks.rivals import mrmr_selection
from benchmarks.timing import once, print_header, print_row, warm
from subsetopt.core.arrays import Floats
from subsetopt.datasets import make_grouped

ROWS = 100


def score(X: Floats, y: Floats, columns: list[Any]) -> float:
    """Score a subset independently of the package."""
    r, size = np.abs(np.corrcoef(np.c_[X[:, columns], y].T)), len(columns)
    return float(r[-1, :-1].mean() - (r[:-1, :-1].sum() - size) / size**2)


def checked(X: Floats, y: Floats, **options: Any) -> Any:
    found = so.mrmr(X, y, n_jobs=1, **options)
    assert math.isclose(found.mrmr_score, score(X, y, found.features), abs_tol=1e-9)
    return found


def against_greedy(shapes: list[tuple[int, int]]) -> None:
    has_rival = mrmr_selection.is_installed()
    print("\nmrmr_selection maximises a quotient, so its subset is scored here by a criterion that is not its own.")
    print_header(
        [
            "columns",
            "size",
            "status",
            "score",
            "bound",
            "seconds",
            "peak MB",
            "greedy score",
            "mrmr_selection score",
            "mrmr_selection seconds",
        ]
    )
    for m, size in shapes:
        X, y = make_grouped(ROWS, m)
        tracemalloc.start()
        found = checked(X, y, size=size)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        seconds, _ = (warm if m <= 1000 else once)(partial(so.mrmr, X, y, size=size, n_jobs=1))
        rival: list[object] = ["not installed", ""]
        if has_rival:
            rival_seconds, columns = once(partial(mrmr_selection.choose, X, y, size))
            assert score(X, y, columns) <= -found.bound + 1e-9
            rival = [score(X, y, columns), rival_seconds]
        print_row(m, size, found.status, found.mrmr_score, -found.bound, seconds, peak, found.run.greedy_score, *rival)


def against_highs(cases: list[tuple[int, int, float | None]], cap: float) -> None:
    if not all(map(importlib.util.find_spec, ("pyomo", "highspy"))):
        print("\nHiGHS is not installed. Install subsetopt[mip].")
        return
    solver = so.Mip(solver="highs")
    checked(*make_grouped(20, 5), size=2, method=solver)
    print(f"\nThe mixed model has absolute loss. HiGHS is stopped after {cap:g} s.")
    print_header(
        [
            "columns",
            "size",
            "slack",
            "objective",
            "seconds",
            "HiGHS objective",
            "HiGHS status",
            "HiGHS seconds",
            "ratio",
        ]
    )
    for m, size, slack in cases:
        job = partial(checked, *make_grouped(ROWS, m), size=size, slack=slack, loss="absolute")
        seconds, found = warm(job)
        their_seconds, theirs = once(partial(job, method=solver, time_limit=cap))
        is_solved = theirs.status == "optimal"
        assert found.status == "optimal"
        assert not is_solved or math.isclose(found.objective, theirs.objective, rel_tol=1e-6)
        ratio = f"{'' if is_solved else 'over '}{their_seconds / seconds:,.0f}"
        print_row(m, size, slack, found.objective, seconds, theirs.objective, theirs.status, their_seconds, ratio)


def trade_off(m: int, size: int) -> None:
    (X, y), slacks = make_grouped(ROWS, m), [step / 20 for step in range(11)]
    job = partial(so.mrmr, X, y, size=size, loss="absolute", n_jobs=1)
    together, found = warm(partial(job, slack=slacks))
    apart, each = warm(lambda: [job(slack=slack) for slack in slacks])
    assert [(one.features, "optimal") for one in each] == [(one.features, one.status) for one in found.values()]
    print_header(["columns", "size", "slacks", "seconds in one search", "seconds one by one"])
    print_row(m, size, "0, 0.05, ..., 0.5", together, apart)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=float, default=30, help="seconds for each run of HiGHS")
    parser.add_argument("--quick", action="store_true", help="run tiny problems, to see that all works")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", so.UnprovenWarning)
    small = make_grouped(20, 5)
    checked(*small, size=2, slack=0.1, loss="absolute")  # loads the kernels
    if mrmr_selection.is_installed():
        mrmr_selection.choose(*small, 2)
    with threadpool_limits(1):
        if arguments.quick:
            against_greedy([(20, 4)])
            against_highs([(10, 3, None), (10, 3, 0.25)], arguments.cap)
            trade_off(10, 3)
        else:
            against_greedy([(30, 10), (100, 10), (100, 20), (1000, 10), (20_000, 4), (20_000, 10)])
            against_highs([(20, 10, None), (30, 10, None), (30, 10, 0.25), (40, 10, 0.25)], arguments.cap)
            trade_off(40, 10)


if __name__ == "__main__":
    main()
