"""The likelihood losses: beside BranchGLM, on hard tables and on many rows."""

import argparse
import statistics
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import subsetopt as so
from benchmarks.rivals import branchglm
from benchmarks.timing import print_header, print_row, warm
from subsetopt.core.arrays import Floats

# As many columns of each table as BranchGLM finishes in seconds
SHARED = {"k_parkinsons": 22, "k_breastp": 24, "k_biodeg": 24, "k_spectf": 28, "spam": 26, "nmes1988": 18}
HARD: dict[str, dict[str, Any]] = {
    **{f"k_{name}": {"criterion": "aic"} for name in ("seismic", "breastp", "spectf", "biodeg", "german")},
    "spam": {},
    "satellite": {"loss": "multinomial"},
    "gse7390": {"loss": "cox", "y": "time", "event": "event", "max_size": 5},
}


def planted(n: int, m: int, seed: int = 0) -> tuple[Floats, Floats]:
    """Return correlated columns, and two classes that depend on the first ten."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, m))
    X += 0.5 * rng.standard_normal((n, 1))
    return X, 1.0 * (X[:, :10] @ np.linspace(-1.5, 1.5, 10) > rng.logistic(size=n))


def rival(folder: Path) -> None:
    if not branchglm.is_installed():
        raise SystemExit("BranchGLM is not installed.")
    print_header(["Data", "Criterion", "BranchGLM (s)", "subsetopt (s)", "Ratio", "Its value less ours"])
    ratios = []
    for name, count in SHARED.items():
        frame, loss = pd.read_csv(folder / f"{name}.csv"), "poisson" if name == "nmes1988" else "logistic"
        frame = frame[[*np.random.default_rng(0).permutation(frame.columns.drop("y"))[:count], "y"]]
        for criterion in ("aic", "bic"):
            theirs, value = branchglm.run(frame, loss, criterion)
            seconds, found = warm(partial(so.select, frame, "y", loss=loss, criterion=criterion, n_jobs=1))
            ratios.append(theirs / seconds)
            print_row(name, criterion, theirs, seconds, ratios[-1], f"{value - found.objective:z.3f}")
    print_row("Geometric mean", "", "", "", statistics.geometric_mean(ratios), "")


def hard(folder: Path) -> None:
    print_header(["Data", "Result", "Gap", "Seconds", "Nodes"])
    for name, options in HARD.items():
        options = {"y": "y", "loss": "logistic", "time_limit": 600} | options
        found = so.select(pd.read_csv(folder / f"{name}.csv"), **options)
        result = f"{found.status}: {found.objective:.4f} at size {found.size}"
        print_row(name, result, f"{found.gap:.1%}", found.seconds, f"{found.nodes:,}")


def rows(folder: Path) -> None:
    print_header(["Rows (30 columns)", "Status", "Seconds"])
    for n in (10_000, 100_000, 1_000_000):
        seconds, found = warm(partial(so.select, *planted(n, 30), loss="logistic"), 1)
        print_row(f"{n:,}", found.status, seconds)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rival, hard, rows)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(), help="of CSV files, for 'rival' and 'hard'")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", so.SubsetWarning)
    parts[arguments.part](arguments.folder)
