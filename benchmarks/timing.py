"""What the benchmarks share: timing, data folders and tables."""

import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from subsetopt.core.arrays import Floats

Result = TypeVar("Result")


def once(job: Callable[[], Result]) -> tuple[float, Result]:
    """Return the seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def warm(job: Callable[[], Result], repeats: int = 5) -> tuple[float, Result]:
    """Return the median seconds of whole calls after a first one, and the result. Slow jobs are repeated less."""
    _, result = once(job)
    seconds = [once(job)[0]]
    while len(seconds) < repeats and sum(seconds) < 2:
        seconds.append(once(job)[0])
    return statistics.median(seconds), result


def read_problem(folder: Path, name: str) -> tuple[Floats, Floats]:
    """Read FILE or FILE:TARGET from a folder of CSV files, as complete rows of numbers. The default target is y."""
    stem, _, target = name.partition(":")
    frame = pd.read_csv(folder / f"{stem}.csv").dropna()
    y = frame.pop(target or "y").to_numpy(float)
    return np.asarray(pd.get_dummies(frame, drop_first=True), float), y


def rounded(value: float) -> str:
    """Write a number to three significant digits."""
    return f"{float(f'{value:.3g}'):,.10g}"


def print_row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    texts = [rounded(cell) if isinstance(cell, float) else str(cell) for cell in cells]
    print("| " + " | ".join(texts) + " |", flush=True)


def print_header(names: Iterable[str]) -> None:
    names = list(names)
    print()
    print_row(*names)
    print("|" + "---|" * len(names))
