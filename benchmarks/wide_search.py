"""How low each method gets on wide data, and how soon. `benchmarks.wide` runs these."""

import functools
import itertools
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

import subsetopt as so
from benchmarks.rivals import abess, sequential
from benchmarks.timing import once, print_header, print_row, read_problem, warm
from subsetopt.core.arrays import Floats
from subsetopt.datasets import make_autocorrelated, make_grouped

# The supplement's rows and columns, in an order in which any few in a row are varied.
SHAPES = list(itertools.islice(zip(itertools.cycle((30, 40, 50, 60)), itertools.cycle((100, 150, 200))), 12))
POWERS = {"mse_a": 2, "mae_a": 1}
TIE = 1 + 1e-7


def select(X: Floats, y: Floats, **options: Any) -> so.Selection:
    """Select on one thread, without the warnings that wide data and time limits bring."""
    with warnings.catch_warnings(action="ignore", category=so.SubsetWarning):
        return so.select(X, y, n_jobs=1, progress=False, **options)


def cores(instances: int, heuristic_seconds: float, random_seconds: float, auto_seconds: float, processes: int) -> None:
    """Stepwise, the core-set methods and auto on the supplement's wide instances."""
    limits = {"stepwise": None, "core": heuristic_seconds, "core_random": random_seconds, "auto": auto_seconds}
    for criterion, method in itertools.product(POWERS, limits):  # compiles once, before the workers start
        select(*make_grouped(12, 20), criterion=criterion, method=method, time_limit=0.2)
    jobs = [(criterion, seed) for criterion in POWERS for seed in range(instances)]
    results = Parallel(processes, return_as="generator")(delayed(_race)(*job, limits) for job in jobs)

    print(f"Time limits in seconds: {limits}. Each cell is the criterion (size, seconds).")
    print_header(["Criterion", "Rows x columns", "Seed", *limits])
    values: dict[str, list[list[float]]] = {criterion: [] for criterion in POWERS}
    for (criterion, seed), runs in zip(jobs, results, strict=True):
        cells = [f"{value:.4g} ({size}, {seconds:.2g})" for value, size, seconds in runs]
        print_row(criterion, "{} x {}".format(*SHAPES[seed % len(SHAPES)]), seed, *cells)
        values[criterion].append([value for value, _, _ in runs])

    gaps = [f"Mean GAP_sol, {method}" for method in list(limits)[1:]]
    print_header(["Criterion", *gaps, "auto matches or beats core_random"])
    for criterion, rows in values.items():
        baseline, *others = np.array(rows).T
        wins = int((others[-1] <= others[-2] * TIE).sum())
        means = [f"{np.mean(1 - other / baseline):.1%}" for other in others]
        print_row(criterion, *means, f"{wins} of {instances} ({wins / instances:.0%})")


def _race(criterion: str, seed: int, limits: dict[str, float | None]) -> list[tuple[float, int, float]]:
    """Return each method's criterion, recomputed from its residuals, with its size and seconds."""
    n, m = SHAPES[seed % len(SHAPES)]
    X, y = make_grouped(n, m, seed)
    runs, power = [], POWERS[criterion]
    for method, limit in limits.items():
        found = select(X, y, criterion=criterion, method=method, time_limit=limit)
        loss = np.sum(np.abs(y - X @ found.coef - found.intercept) ** power)
        spread, p = np.sum(np.abs(y - y.mean()) ** power) / (n - 1), np.count_nonzero(found.coef)
        value = float((loss + p * spread / (n - 2)) / (n - p - 1))
        assert math.isclose(value, found.objective, rel_tol=1e-6), f"{method} misreports its {criterion}"
        runs.append((value, found.size, found.seconds))
    return runs


def rivals(sizes: list[int], seconds: float, max_fits: int, data: Path | None, sets: list[str]) -> None:
    """abess and SequentialFeatureSelector at equal size: squared error and time, on one thread."""
    problems = {
        "grouped": make_grouped(60, 200),
        "autocorrelated 0.5": make_autocorrelated(100, 1000, 10),
        "autocorrelated 0.9": make_autocorrelated(200, 5000, 10, rho=0.9),
    } | {name: read_problem(data, name) for name in sets if data}
    if not abess.is_installed():
        print("abess is not installed, so it is left out.")
    print("SSE is relative to ours. 'In its time' is our search with the rival's seconds as its time limit.")
    print_header(["Data", "Size", "Method", "Relative SSE", "Seconds", "Ours in its time: relative SSE", "Seconds"])
    with threadpool_limits(1):
        for (name, (X, y)), size in itertools.product(problems.items(), sizes):
            _compare(f"{name}, {X.shape[0]} x {X.shape[1]:,}", X, y, size, seconds, max_fits)


def _compare(label: str, X: Floats, y: Floats, size: int, seconds: float, max_fits: int) -> None:
    def ours(limit: float) -> so.Selection | None:
        try:
            return select(X, y, size=size, time_limit=limit)
        except so.InputError:  # the time was too short to reach the size
            return None

    def sse(columns: list[Any]) -> float:
        assert len(columns) == size, f"{len(columns)} columns were chosen at size {size}"
        design = np.column_stack([np.ones(len(y)), X[:, columns] - X[:, columns].mean(axis=0)])
        return float(np.sum((y - design @ np.linalg.lstsq(design, y)[0]) ** 2))

    ours(0.2)  # loads the kernels
    taken, best = once(lambda: select(X, y, size=size, time_limit=seconds))
    least = sse(best.features)
    assert math.isclose(least, best.loss_value, rel_tol=1e-6), "subsetopt misreports its loss"
    print_row(label, size, f"subsetopt ({best.status}, SSE {least:.6g})", 1.0, taken, "", "")
    for name, rival, timer in (("abess", abess, warm), ("SequentialFeatureSelector", sequential, once)):
        if rival is sequential and size * X.shape[1] > max_fits:
            print_row(label, size, name, f"not run: over {max_fits:,} fits", "", "", "")
        elif rival.is_installed():
            theirs, columns = timer(functools.partial(rival.choose, X, y, size))
            taken, rushed = timer(functools.partial(ours, theirs))
            hurried = sse(rushed.features) / least if rushed else "no answer"
            print_row(label, size, name, sse(columns) / least, theirs, hurried, taken)
