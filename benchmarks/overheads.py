"""What surrounds the search: start-up, small calls, set-up on tall data, terms, and memory over time."""

import os
import resource
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd
import scipy.linalg

import subsetopt as so
from benchmarks.timing import once, print_header, print_row, warm
from subsetopt.datasets import make_autocorrelated, make_grouped

_BARE = "import numba, pandas, scipy.linalg; from sklearn.datasets import load_diabetes; load_diabetes(as_frame=True)"


def start_up() -> None:
    with tempfile.TemporaryDirectory() as cache:
        run = partial(subprocess.run, capture_output=True, check=True, env=os.environ | {"NUMBA_CACHE_DIR": cache})
        command = [sys.executable, "-m", "subsetopt"]
        example = [*command, "select", "--example", "diabetes"]
        bare, first = warm(partial(run, [sys.executable, "-c", _BARE]))[0], once(partial(run, example))[0]
        print_row("First run of the example (s)", first, f"{first / bare:.1f} times the imports")
        print_row(
            "First run under absolute loss after that (s)", once(partial(run, [*example, "--loss=absolute"]))[0], ""
        )
        print_row("Later runs (s)", warm(partial(run, example))[0], f"{bare:.2f} for the imports and the data alone")
    with tempfile.TemporaryDirectory() as cache:
        compile_all = partial(run, [*command, "compile"], env=os.environ | {"NUMBA_CACHE_DIR": cache})
        print_row("`subsetopt compile` on all cores (s)", once(compile_all)[0], "")


def small_calls() -> None:
    X, y = make_grouped(100, 10)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    print_row("100 x 10 array (ms)", 1000 * warm(partial(so.select, X, y), 200)[0], "")
    print_row("100 x 10 frame (ms)", 1000 * warm(partial(so.select, frame, "y"), 200)[0], "")


def tall() -> None:
    X, y = make_autocorrelated(1_000_000, 50, 12)
    factorising = warm(partial(scipy.linalg.qr, X, mode="r", check_finite=False), 1)[0]
    print_row("1,000,000 x 50 (s)", warm(partial(so.select, X, y))[0], f"{factorising:.2f} for SciPy's QR")
    tracemalloc.start()
    so.select(X, y)
    print_row("Its peak memory (MB)", tracemalloc.get_traced_memory()[1] / 1e6, f"{X.nbytes / 1e6:.0f} of data")
    tracemalloc.stop()


def terms() -> None:
    """Thirty numeric columns and ten categoricals of five levels, with effects from none to strong."""
    groups, seconds = np.arange(30, 70).reshape(10, 4).tolist(), defaultdict(list)
    for seed, effect in enumerate((0, 0.25, 0.5, 1) * 2):
        rng, (X, y) = np.random.default_rng(seed), make_grouped(1000, 30, seed)
        codes = rng.integers(5, size=(1000, 10))
        y = y + effect * rng.normal(size=(5, 10))[codes, np.arange(10)].sum(axis=1)
        frame = pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(codes).add_prefix("c").astype("category"))
        dummies = pd.get_dummies(frame, drop_first=True).to_numpy(float)
        for job, search in {"ric": so.select, "aic": partial(so.select, criterion="aic"), "path": so.path}.items():
            calls = (partial(search, dummies, together=groups), partial(search, dummies), partial(search, frame))
            seconds[job].append([warm(partial(call, y, n_jobs=1))[0] for call in calls])
    for job, rows in seconds.items():
        grouped, apart, encoded = 1000 * np.exp(np.log(rows).mean(axis=0))
        beside = f"{apart:.2f} ungrouped; {encoded:.2f} from a frame of categoricals"
        print_row(f"70 columns, 40 of them in 10 groups, {job} (ms)", grouped, beside)


def memory_over_time() -> None:
    peaks = []
    for seconds in (1, 8):
        with warnings.catch_warnings(action="ignore"):
            found = so.select(*make_grouped(100, 90), criterion="aic", method="exact", time_limit=seconds)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    print_row(
        "Growth of peak memory from a 1 s search to an 8 s one (MB)", peaks[1] - peaks[0], f"{found.nodes:,} nodes"
    )


if __name__ == "__main__":
    print_header(["What", "subsetopt", "Beside"])
    for part in (start_up, small_calls, memory_over_time, terms, tall):
        part()
