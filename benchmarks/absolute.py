"""Absolute loss: beside HiGHS on the paper's model, on the paper's largest size, and on many rows."""

import argparse
import math
import statistics
from collections.abc import Callable
from functools import partial

import subsetopt as so
from benchmarks.timing import once, print_header, print_row, warm
from subsetopt.datasets import make_grouped


def mip() -> None:
    print_header(["Seed (100 x 20)", "HiGHS (s)", "subsetopt (s)", "Ratio"])
    ratios = []
    for seed in range(3):
        search = partial(so.select, *make_grouped(100, 20, seed), criterion="mae", n_jobs=1, time_limit=None)
        seconds, found = warm(search)
        theirs, their_answer = once(partial(search, method=so.Mip(solver="highs", warm_start=False)))
        if not math.isclose(found.objective, their_answer.objective, rel_tol=1e-6):
            raise SystemExit(f"The answers differ at seed {seed}.")
        ratios.append(theirs / seconds)
        print_row(seed, theirs, seconds, ratios[-1])
    print_row("Geometric mean", "", "", statistics.geometric_mean(ratios))


def largest(columns: int) -> None:
    print_header([f"Seed (100 x {columns})", "Status", "Seconds", "Nodes"])
    for seed in range(10):
        found = so.select(*make_grouped(100, columns, seed), criterion="mae")
        print_row(seed, found.status, found.seconds, f"{found.nodes:,}")


def rows() -> None:
    print_header(["Job (20 columns)", "1,000 rows (s)", "10,000 (s)", "Step", "100,000 (s)", "Step"])
    for job in ({"criterion": "mae"}, {"criterion": "ric"}, {"size": 5}):
        search = partial(so.select, loss="absolute", n_jobs=1, time_limit=None, **job)
        few, more, most = (
            statistics.geometric_mean(warm(partial(search, *make_grouped(n, 20, seed)), 1)[0] for seed in range(3))
            for n in (1_000, 10_000, 100_000)
        )
        print_row(*(f"{key}={value}" for key, value in job.items()), few, more, more / few, most, most / more)


if __name__ == "__main__":
    parts: dict[str, Callable[..., None]] = {part.__name__: part for part in (mip, largest, rows)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("columns", type=int, nargs="?", default=50, help="for the part `largest`")
    arguments = parser.parse_args()
    parts[arguments.part](*[arguments.columns] if arguments.part == "largest" else [])
