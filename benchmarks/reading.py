"""Reading clean CSV files, beside pandas: `python -m benchmarks.reading [MEGABYTES ...]`.

The figures are processor seconds, the least of several runs, so that threads give neither reader an advantage.
"""

import csv
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import subsetopt as so
from benchmarks.timing import print_header, print_row

SHAPES = ["tall", "whole numbers", "wide", "text", "quoted text"]


def table(shape: str, megabytes: float) -> pd.DataFrame:
    rng, cells = np.random.default_rng(0), int(megabytes * 1e6 / (2.9 if shape == "whole numbers" else 7.9))
    size = (100, cells // 100) if shape == "wide" else (cells // 10, 10)
    numbers = rng.integers(100, size=size) if shape == "whole numbers" else rng.normal(size=size).round(5)
    frame = pd.DataFrame(numbers).add_prefix("x")
    for name in frame.columns[1:4] if "text" in shape else ():
        frame[name] = rng.choice(["north", "south east", "west", "Zürich"], len(frame))
    return frame


def least_seconds(job: Callable[[], object]) -> float:
    seconds: list[float] = []
    while len(seconds) < 3 or sum(seconds) < 0.3:
        start = time.process_time()
        job()
        seconds.append(time.process_time() - start)
    return min(seconds)


def main(sizes: list[float]) -> None:
    print_header(["Table", "MB", "subsetopt, s", "pandas, s", "Ratio"])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        for megabytes in sizes:
            for shape in SHAPES:
                quoting = csv.QUOTE_NONNUMERIC if shape == "quoted text" else csv.QUOTE_MINIMAL
                table(shape, megabytes).to_csv(file, index=False, quoting=quoting)
                ours = least_seconds(lambda: so.read_table(file, "x0"))
                theirs = least_seconds(lambda: pd.read_csv(file))
                print_row(shape, file.stat().st_size / 1e6, ours, theirs, ours / theirs)


if __name__ == "__main__":
    main([float(each) for each in sys.argv[1:]] or [1, 10, 100])
