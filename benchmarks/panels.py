"""Whole calls on two-way panels of 1,000,000 x 30 with 100,000 absorbed levels, linked in three ways."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import subsetopt as so
from benchmarks.timing import once, print_header, print_row
from subsetopt.core.arrays import Ints

ROWS, COLUMNS = 1_000_000, 30


def layouts(rng: np.random.Generator) -> Iterator[tuple[str, Ints, Ints]]:
    yield "100,000 people in 10 years", rng.integers(0, 100_000, ROWS), rng.integers(0, 10, ROWS)
    yield "50,000 buyers and 50,000 sellers", rng.integers(0, 50_000, ROWS), rng.integers(0, 50_000, ROWS)
    worker = np.sort(rng.integers(0, 90_000, ROWS))
    spell = ((np.diff(worker, prepend=-1) > 0) | (rng.random(ROWS) < 0.03)).cumsum()
    yield "90,000 workers in 10,000 firms, 3% moving a year", worker, rng.integers(0, 10_000, spell[-1] + 1)[spell]


def panel(rng: np.random.Generator, first: Ints, second: Ints) -> pd.DataFrame:
    """Five columns matter. Each column also follows the effects, so that all would seem to without them."""
    effect = rng.normal(size=first.max() + 1)[first] + rng.normal(size=second.max() + 1)[second]
    X = rng.normal(size=(ROWS, COLUMNS)) + effect[:, None]
    y = X[:, :5].sum(axis=1) + 3 * effect + rng.normal(size=ROWS)
    return pd.DataFrame(X).add_prefix("x").assign(first=first, second=second, y=y)


def main() -> None:
    rng, select = np.random.default_rng(0), partial(so.select, y="y", absorb=["first", "second"], progress=False)
    select(panel(rng, *rng.integers(0, 9, (2, ROWS)))[:1000])  # loads the kernels
    print_header(["Panel", "Seconds", "Processor seconds", "Size", "Status"])
    for name, first, second in layouts(rng):
        frame = panel(rng, first, second)
        start = time.process_time()
        seconds, best = once(partial(select, frame))
        print_row(name, seconds, time.process_time() - start, best.size, best.status)


if __name__ == "__main__":
    main()
