"""The likelihood losses: beside BranchGLM, and on hard tables."""

import argparse
import math
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import subsetopt as so
from benchmarks.rivals import branchglm
from benchmarks.timing import print_header, print_row, warm

# As many columns of each table as BranchGLM finishes in seconds
SHARED = {"k_parkinsons": 22, "k_breastp": 24, "k_biodeg": 24, "k_spectf": 28, "spam": 26, "nmes1988": 18}
HARD: dict[str, dict[str, Any]] = {
    **{f"k_{name}": {"criterion": "aic"} for name in ("seismic", "breastp", "spectf", "biodeg", "german")},
    "spam": {},
    "satellite": {"loss": "multinomial"},
    "gse7390": {"loss": "cox", "y": "time", "event": "event", "max_size": 5},
}


def rival(folder: Path) -> None:
    if not (is_installed := branchglm.is_installed()):
        print("BranchGLM is not installed, so it is not compared.")
    print_header(["Data", "Criterion", "BranchGLM (s)", "subsetopt (s)", "Ratio", "Its value less ours"])
    times = []
    for name, count in SHARED.items():
        frame, loss = pd.read_csv(folder / f"{name}.csv"), "poisson" if name == "nmes1988" else "logistic"
        frame = frame[[*np.random.default_rng(0).permutation(frame.columns.drop("y"))[:count], "y"]]
        for criterion in ("aic", "bic"):
            theirs, value = branchglm.run(frame, loss, criterion) if is_installed else (math.nan, math.nan)
            seconds, found = warm(partial(so.select, frame, "y", loss=loss, criterion=criterion, n_jobs=1))
            times.append((theirs, seconds, theirs / seconds))
            print_row(name, criterion, *times[-1], f"{value - found.objective:z.3f}")
    print_row("Geometric mean", "", *np.exp(np.log(times).mean(axis=0)), "")


def hard(folder: Path) -> None:
    print_header(["Data", "Result", "Gap", "Seconds", "Nodes"])
    for name, options in HARD.items():
        options = {"y": "y", "loss": "logistic", "time_limit": 600} | options
        found = so.select(pd.read_csv(folder / f"{name}.csv"), **options)
        result = f"{found.status}: {found.objective:.4f} at size {found.size}"
        print_row(name, result, f"{found.gap:.1%}", found.seconds, f"{found.nodes:,}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rival, hard)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, help="of CSV files")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", so.SubsetWarning)
    parts[arguments.part](arguments.folder)
