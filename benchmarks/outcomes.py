"""What the default criterion chooses for classes, counts and survival times. Nothing here is timed.

python -m benchmarks.outcomes noise
python -m benchmarks.outcomes prediction --data DATA --sets spam musk1
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import subsetopt as so
from benchmarks.rivals import abess
from benchmarks.timing import print_header, print_row, read_problem
from subsetopt.core.arrays import Floats
from subsetopt.datasets import make_autocorrelated

SHAPES = [(30, 10), (200, 30), (30, 1000), (80, 1000)]
NOISE: dict[str, Callable[[np.random.Generator, int], dict[str, Any]]] = {
    "two classes": lambda rng, n: {"y": rng.permutation(n) < n / 2},
    "a class of 10%": lambda rng, n: {"y": rng.permutation(n) < n / 10},
    "four classes": lambda rng, n: {"y": rng.permutation(n) % 4, "loss": "multinomial"},
    "counts": lambda rng, n: {"y": rng.poisson(1, n), "loss": "poisson"},
    "overdispersed counts": lambda rng, n: {"y": rng.negative_binomial(0.3, 0.02, n), "loss": "poisson"},
    "survival": lambda rng, n: {"y": rng.exponential(size=n), "event": rng.permutation(n) < 0.6 * n},
}


def noise(repeats: int, seconds: float) -> None:
    """Print the mean number of columns chosen when none matters."""
    print_header(["Target", *(f"{n} x {m:,}" for n, m in SHAPES)])
    for name, target in NOISE.items():
        rng, search = np.random.default_rng(0), {"time_limit": seconds, "n_jobs": 1}
        sizes = [
            [so.select(rng.normal(size=(n, m)), **target(rng, n), **search).size for _ in range(repeats)]
            for n, m in SHAPES
        ]
        print_row(name, *np.mean(sizes, axis=1).tolist())


def tables(folder: Path | None, names: list[str]) -> Iterator[tuple[str, list[Floats]]]:
    """Yield training and test columns, and then their targets."""
    for rows, columns in ((1000, 30), (150, 500)):
        X, signal = make_autocorrelated(rows + 3000, columns, active=5, rho=0.6, snr=1e6)
        y = np.random.default_rng(0).random(len(X)) < expit(3 * (signal - signal.mean()) / signal.std())
        yield "generated", [X[:rows], X[rows:], y[:rows], y[rows:]]
    for name in names if folder else ():
        X, y = read_problem(folder or Path(), name)
        yield name, train_test_split(X, y > 0, test_size=0.3, stratify=y, random_state=0)


def prediction(folder: Path | None, names: list[str], seconds: float) -> None:
    """Each method chooses its own size. Ours is also run at abess's, where the training deviances compare."""
    print_header(["Training data", "Method", "Size", "Training deviance", "Held-out mean deviance"])
    for name, (X, new, y, actual) in tables(folder, names):
        scaler = StandardScaler().fit(X)
        X, new = scaler.transform(X), scaler.transform(new)
        models = {"subsetopt": so.BestSubsetClassifier(time_limit=seconds).fit(X, y)}
        if abess.is_installed():
            models["abess"] = abess.classifier().fit(X, y.astype(int))
            size = np.count_nonzero(models["abess"].coef_)
            models["subsetopt at that size"] = so.BestSubsetClassifier(size=size, time_limit=seconds).fit(X, y)
        lasso = LogisticRegressionCV(
            Cs=np.logspace(-2, 1, 8),
            l1_ratios=[1],
            solver="liblinear",
            scoring="neg_log_loss",
            tol=1e-2,
            random_state=0,
        )
        models["L1, cross-validated"] = lasso.fit(X, y)
        for method, model in models.items():
            training = 2 * len(y) * log_loss(y, model.predict_proba(X))
            held_out = 2 * log_loss(actual, model.predict_proba(new))
            print_row(
                f"{name}, {len(X):,} x {X.shape[1]}",
                method,
                np.count_nonzero(model.coef_),
                f"{training:,.1f}",
                held_out,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["noise", "prediction"])
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=5, help="for each search")
    parser.add_argument("--data", type=Path, help="a folder of CSV files, each with a target y of 0 and 1")
    parser.add_argument("--sets", nargs="*", default=[])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.study == "noise":
        noise(arguments.repeats, arguments.seconds)
    else:
        prediction(arguments.data, arguments.sets, arguments.seconds)


if __name__ == "__main__":
    main()
