"""Least squares beside lmSubsets, on generated problems and on any CSV files named."""

import argparse
import math
import statistics
from functools import partial
from pathlib import Path

import subsetopt as so
from benchmarks.rivals import lmsubsets
from benchmarks.timing import print_header, print_row, read_problem, warm
from subsetopt.core.arrays import Floats
from subsetopt.datasets import make_autocorrelated, make_grouped
from subsetopt.kernels.compiler.simd import WIDTH


def ours(X: Floats, y: Floats, job: str, n_jobs: int) -> float:
    """Do what lmSubsets does, which leaves out the empty model."""
    options = {"min_size": 1, "n_jobs": n_jobs, "time_limit": None}
    if job == "path":
        return sum(found.loss_value for found in so.path(X, y, **options).values())
    return so.select(X, y, criterion=job, **options).loss_value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("files", nargs="*", help="FILE or FILE:TARGET, without .csv")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    problems = {f"grouped {n} x {m}": make_grouped(n, m, arguments.seed) for n, m in [(100, 40), (100, 50), (1000, 60)]}
    problems["autocorrelated 1000 x 60"] = make_autocorrelated(1000, 60, 15, random_state=arguments.seed)
    problems |= {name.partition(":")[0]: read_problem(arguments.folder, name) for name in arguments.files}

    has_rival, ratios = lmsubsets.is_installed(), []
    if not has_rival:
        print("The R package lmSubsets is not installed, so only subsetopt is timed.")
    print(f"Kernels work on {WIDTH} floats at a time.")
    print_header(["Data", "Job", "lmSubsets (s)", "One thread (s)", "Ratio", "All cores (s)", "Ratio"])
    for name, (X, y) in problems.items():
        for job in ("bic", "aic", "path"):
            theirs, their_loss = lmsubsets.run(X, y, job) if has_rival else (math.nan, math.nan)
            if has_rival and not math.isclose(ours(X, y, job, -1), their_loss, rel_tol=1e-7):
                raise SystemExit(f"The answers differ on {name}, {job}.")
            one, every = (warm(partial(ours, X, y, job, n_jobs))[0] for n_jobs in (1, -1))
            ratios.append((theirs / one, theirs / every))
            print_row(name, job, theirs, one, theirs / one, every, theirs / every)
    if has_rival:
        one, every = map(statistics.geometric_mean, zip(*ratios, strict=True))
        print_row("Geometric mean", "", "", "", one, "", every)


if __name__ == "__main__":
    main()
