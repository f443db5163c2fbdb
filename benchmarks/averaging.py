"""Averages over subsets: their speed, how honest their errors are, and how well they predict.

python -m benchmarks.averaging published FOLDER
python -m benchmarks.averaging enumeration FOLDER
python -m benchmarks.averaging sampler FOLDER
python -m benchmarks.averaging errors
python -m benchmarks.averaging prediction FOLDER NAME[:TARGET]...

FOLDER holds ozone35.csv, growth41.csv and growth67.csv. The comparisons with BAS need it installed in R.
"""

import argparse
import statistics
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import subsetopt as so
from benchmarks.rivals import bas
from benchmarks.timing import once, print_header, print_row, read_problem
from subsetopt.core.arrays import Floats

PUBLISHED = [("ozone35", 178, "uniform", 60), ("growth41", 1681, "uniform", 3), ("growth67", 88, "beta_binomial", 10)]


def inclusion(X: Floats, y: Floats, **options: Any) -> tuple[float, Floats, so.Average]:
    """Return the processor's seconds for a whole call on one thread, and the probabilities by column."""
    start = time.process_time()
    found = so.average(X, y, n_jobs=1, **options)
    return time.process_time() - start, np.array([p for _, p in sorted(found.inclusion.items())]), found


def published(folder: Path) -> None:
    print_header(["data", "limit", "seconds", "status", "error"])
    for name, g, prior, limit in PUBLISHED:
        X, y = read_problem(folder, name)
        so.average(X[:, :26], y)  # compiles the sum and the chains
        seconds, found = once(lambda: so.average(X, y, g=g, model_prior=prior, time_limit=limit))  # noqa: B023
        print_row(name, limit, seconds, found.status, found.error)


def enumeration(folder: Path) -> None:
    X, y = read_problem(folder, "ozone35")
    runs = [inclusion(X[:, :22], y, model_prior="uniform") for _ in range(8)]
    ours, (theirs, probabilities) = statistics.median(run[0] for run in runs), bas.inclusion(X[:, :22], y, len(y))
    print_header(["columns", "subsetopt", "BAS", "ratio", "largest difference"])
    print_row(22, ours, theirs, theirs / ours, f"{np.abs(runs[0][1] - probabilities).max():.1e}")


def sampler(folder: Path, seeds: int = 3) -> None:
    """The error is the root mean square over terms and seeds. Time is in inverse proportion to its square."""
    X, y = read_problem(folder, "growth41")
    options = {"g": 1681, "model_prior": "uniform", "method": "sample"}
    truth = inclusion(X, y, max_error=0.0006, random_state=1000, **options)[1]
    runs = {
        "subsetopt": [inclusion(X, y, max_error=0.004, random_state=seed, **options)[:2] for seed in range(4 * seeds)],
        "BAS": [bas.inclusion(X, y, 1681, 1_000_000, seed) for seed in range(seeds)],
    }
    print_header(["sampler", "seconds", "error", "worst term", "seconds for an error of 0.002"])
    for name, each in runs.items():
        seconds, errors = np.mean([run[0] for run in each]), np.array([run[1] - truth for run in each])
        error = np.sqrt(np.mean(errors**2))
        print_row(name, seconds, error, np.abs(errors).max(axis=1).mean(), seconds * (error / 0.002) ** 2)


def errors(problems: int = 200) -> None:
    """Compare sampled probabilities with exact ones, on random problems of 10 to 20 correlated columns."""
    within = []
    for seed in range(problems):
        rng = np.random.default_rng(seed)
        n, m, rho = rng.choice([30, 60, 200]), rng.integers(10, 21), rng.choice([0.0, 0.5, 0.9, 0.99])
        X = rng.normal(size=(n, m))
        for j in range(1, m):
            X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
        y = X @ (rng.normal(size=m) * (rng.random(m) < 0.3)) + rng.choice([0.3, 1, 3]) * rng.normal(size=n)
        prior = {"model_prior": rng.choice(["uniform", "beta_binomial"]), "random_state": seed}
        _, sampled, found = inclusion(X, y, method="sample", max_error=0.005, **prior)
        within.append(np.abs(sampled - inclusion(X, y, **prior)[1]) <= 3 * found.error)
    print_header(["problems", "probabilities within three errors", "problems with all of them within"])
    print_row(problems, f"{np.concatenate(within).mean():.2%}", f"{np.mean([each.all() for each in within]):.1%}")


def prediction(folder: Path, names: list[str], seconds: float) -> None:
    print_header(["table", "held-out squared error, over LassoCV's"])
    ratios = []
    for name in names:
        (X, y), totals = read_problem(folder, name), np.zeros(2)
        for train, test in KFold(4, shuffle=True, random_state=0).split(X):
            ours = so.AveragedRegressor(time_limit=seconds, max_error=0.01, method="sample")
            for at, model in enumerate([ours, make_pipeline(StandardScaler(), LassoCV(cv=5, max_iter=2000))]):
                totals[at] += ((model.fit(X[train], y[train]).predict(X[test]) - y[test]) ** 2).sum()
        ratios.append(totals[0] / totals[1])
        print_row(name, ratios[-1])
    print_row("geometric mean", statistics.geometric_mean(ratios))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["published", "enumeration", "sampler", "errors", "prediction"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seconds", type=float, default=5, help="the limit for each fit that predicts")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.part in ("enumeration", "sampler") and not bas.is_installed():
        parser.error("R cannot load BAS.")
    if arguments.part == "errors":
        errors()
    elif arguments.part == "prediction":
        prediction(arguments.folder, arguments.names, arguments.seconds)
    else:
        {"published": published, "enumeration": enumeration, "sampler": sampler}[arguments.part](arguments.folder)


if __name__ == "__main__":
    main()
