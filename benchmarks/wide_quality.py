"""What the criteria choose, and how well that predicts. Nothing is timed. `benchmarks.wide` runs these."""

import itertools
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import subsetopt as so
from benchmarks.rivals import abess
from benchmarks.timing import print_header, print_row, read_problem
from benchmarks.wide_search import select
from subsetopt.core.arrays import Floats
from subsetopt.datasets import make_autocorrelated

PROVEN_COLUMNS = 30
TEST_ROWS = 2000
NOISE_SHAPES = [(100, 20), (100, 50), (50, 200), (71, 4088)]
NOISE_CRITERIA = ["ric", "ebic", "bic", "aicc", "aic", "mse", "mse_a"]
SCENARIO_SHAPES = [(40, 10), (100, 50), (500, 50), (60, 200), (100, 500)]
SCENARIO_SIGNALS = list(itertools.product((3, 10), (0.0, 0.7), (1.0, 5.0)))  # active columns, correlation, SNR


def _best(X: Floats, y: Floats, criterion: str, patience: float) -> so.Selection:
    """Select as `_say_how` says."""
    n, m = X.shape
    method = so.Tabu(patience) if patience and m > PROVEN_COLUMNS else "auto"
    if m < n or criterion == "ric":
        return select(X, y, criterion=criterion, method=method)
    # EBIC can rise and then fall with the size, so a local search from the empty subset would flatter it.
    ends = [select(X, y, criterion=criterion, method=method, min_size=least, max_size=n // 2) for least in (0, n // 2)]
    return min(ends, key=lambda found: found.objective)


def _say_how(patience: float) -> None:
    print("On wide data, every criterion is capped at half the rows. All but ric are also searched at that cap.")
    if patience:
        print(f"Above {PROVEN_COLUMNS} columns, the search is Tabu(patience={patience}), which keeps the run short.")


def noise(repeats: int, patience: float, processes: int) -> None:
    """How many columns each criterion picks when the target is pure noise."""
    _say_how(patience)
    print(f"Each cell is the mean size over {repeats} data sets. The right answer is 0.")
    print_header(["Rows x columns", *NOISE_CRITERIA])
    for n, m in NOISE_SHAPES:
        sizes = Parallel(processes)(delayed(_noise_sizes)(n, m, seed, patience) for seed in range(repeats))
        print_row(f"{n} x {m:,}", *np.mean(sizes, axis=0).tolist())


def _noise_sizes(n: int, m: int, seed: int, patience: float) -> list[int]:
    X, y = make_autocorrelated(n, m, active=0, rho=0.0, random_state=seed)
    return [_best(X, y, criterion, patience).size for criterion in NOISE_CRITERIA]


def prediction(repeats: int, patience: float, processes: int, data: Path | None, sets: list[str]) -> None:
    """Held-out squared error of the default criterion, against BIC (EBIC on wide data), LassoCV and abess."""
    _say_how(patience)
    if not abess.is_installed():
        print("abess is not installed, so it is left out.")
    print(f"Each cell is the held-out error over {repeats} repeats, relative to the best method's in that scenario.")
    names = list(_fitters(patience))

    def relative_errors(splits: Iterable[list[Floats]]) -> Floats:
        errors = np.array(Parallel(processes)(delayed(_errors)(*split, patience) for split in splits))
        means = errors.reshape(-1, repeats, len(names)).mean(axis=1)
        return means / means.min(axis=1, keepdims=True)

    print_header(["Rows x columns", "Active", "Correlation", "SNR", *names])
    table, seeds = [], itertools.count()
    for n, m in SCENARIO_SHAPES:
        draws = [(*signal, next(seeds)) for signal in SCENARIO_SIGNALS for _ in range(repeats)]
        samples = (make_autocorrelated(n + TEST_ROWS, m, *draw) for draw in draws)
        table.append(relative_errors(train_test_split(*sample, train_size=n, shuffle=False) for sample in samples))
        for signal, row in zip(SCENARIO_SIGNALS, table[-1].tolist(), strict=True):
            print_row(f"{n} x {m}", *signal, *row)

    print_header(["Scenarios", *names])
    for (n, m), rows in zip(SCENARIO_SHAPES, table, strict=True):
        print_row(f"Mean at {n} x {m}", *rows.mean(axis=0).tolist())
    print_row(f"Mean of all {len(np.vstack(table))}", *np.vstack(table).mean(axis=0).tolist())
    print_row("Worst", *np.vstack(table).max(axis=0).tolist())

    if data:
        print_header(["Data, a quarter held out", "Rows x columns", *names])
        for name in sets:
            X, y = read_problem(data, name)
            splits = [train_test_split(X, y, random_state=seed) for seed in range(repeats)]
            print_row(name, f"{X.shape[0]:,} x {X.shape[1]:,}", *relative_errors(splits)[0].tolist())


def _fitters(patience: float) -> dict[str, Callable[[Floats, Floats], Any]]:
    fitters = {
        "ric": lambda X, y: _best(X, y, "ric", patience),
        "bic or ebic": lambda X, y: _best(X, y, "ebic" if X.shape[1] >= len(y) else "bic", patience),
        "LassoCV": lambda X, y: make_pipeline(StandardScaler(), LassoCV()).fit(X, y),
    }
    return fitters | ({"abess": abess.fit} if abess.is_installed() else {})


def _errors(X: Floats, X_test: Floats, y: Floats, y_test: Floats, patience: float) -> list[float]:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return [float(np.mean((y_test - fit(X, y).predict(X_test)) ** 2)) for fit in _fitters(patience).values()]
