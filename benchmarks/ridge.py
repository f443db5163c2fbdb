"""A ridge: proofs on wide data, and held-out error beside the lasso.

Run `python -m benchmarks.ridge proofs` or `priced`, or `python -m benchmarks.ridge prediction FOLDER FILE[:TARGET]...`.
"""

import argparse
import statistics
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LassoCV
from sklearn.model_selection import RepeatedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import subsetopt as so
from benchmarks.timing import once, print_header, print_row, read_problem, warm
from subsetopt.datasets import make_autocorrelated

_JOBS = [(1000, 1000, 0.02, 10), (10_000, 500, 0.02, 10), (1000, 100_000, 0.4, 10), (500, 100_000, 0.4, 5)]
_MILLION = (500, 1_000_000, 0.4, 5)
_PRICED = [(1000, 1000, 0.1, 0.02), (1000, 1000, 0.9, 0.02), (10_000, 500, 0.5, 0.02)]
_PRICED += [(1000, 10_000, 0.5, 0.2), (1000, 10_000, 0.9, 0.2), (1000, 50_000, 0.1, 0.4)]


def proofs(million: bool) -> None:
    """Ten of the columns are active, so size 5 has many close rivals."""
    so.select(*make_autocorrelated(100, 3000, active=2), ridge=0.4, size=2)  # compiles
    print_header(["Rows x columns", "Ridge", "Size", "Status", "Nodes", "Seconds"])
    for n, m, ridge, size in [*_JOBS, *[_MILLION] * million]:
        X, y = make_autocorrelated(n, m, active=10, snr=5)
        X = np.asfortranarray(X)
        seconds, best = once(partial(so.select, X, y, ridge=ridge, size=size, n_jobs=1, time_limit=120))
        print_row(f"{n:,} x {m:,}", ridge, size, best.status, best.nodes, seconds)


def priced() -> None:
    """Each column has a price and a box, as L0BnB and el0ps pose the problem. The data have unit lengths."""
    print_header(["Rows x columns", "Correlation", "Ridge", "Status", "Size", "Nodes", "Seconds"])
    for n, m, rho, ridge in _PRICED:
        X, y = (each - each.mean(axis=0) for each in make_autocorrelated(n, m, active=10, rho=rho, snr=5))
        X, y = (np.asfortranarray(each / np.linalg.norm(each, axis=0)) for each in (X, y))
        options = {"ridge": ridge, "bounds": (-0.45, 0.45), "criterion": lambda loss, size, _: loss / 2 + 0.005 * size}
        seconds, best = warm(partial(so.select, X, y, **options, n_jobs=1))
        print_row(f"{n:,} x {m:,}", rho, ridge, best.status, best.size, best.nodes, seconds)


def prediction(folder: Path, sets: list[str], repeats: int) -> None:
    """Squared error and columns, each summed over the held-out quarters, as a share of the lasso's."""
    print_header(["Data", "Rows x columns", "Error", "Columns"])
    shares = []
    for name in sets:
        (X, y), totals = read_problem(folder, name), np.zeros((2, 2))
        for train, test in RepeatedKFold(n_splits=4, n_repeats=repeats, random_state=0).split(X):
            ours = so.BestSubsetRegressorCV(ridge="auto").fit(X[train], y[train])
            lasso = make_pipeline(StandardScaler(), LassoCV(max_iter=2000)).fit(X[train], y[train])
            for row, (model, coef) in enumerate([(ours, ours.coef_), (lasso, lasso[-1].coef_)]):
                totals[row] += np.sum((model.predict(X[test]) - y[test]) ** 2), np.count_nonzero(coef)
        shares.append((totals[0] / totals[1]).tolist())
        print_row(name, f"{len(X)} x {X.shape[1]:,}", *shares[-1])
    print_row("Geometric mean", "", *map(statistics.geometric_mean, zip(*shares, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    proving, predicting = (commands.add_parser(job.__name__, help=job.__doc__) for job in (proofs, prediction))
    commands.add_parser("priced", help=priced.__doc__).set_defaults(job=priced)
    proving.set_defaults(job=proofs)
    proving.add_argument("--million", action="store_true", help="add a million columns, which take 8 GB to make")
    predicting.set_defaults(job=prediction)
    predicting.add_argument("folder", type=Path, help="of CSV files")
    predicting.add_argument("sets", nargs="+", metavar="FILE[:TARGET]")
    predicting.add_argument("--repeats", type=int, default=2, help="of the four folds")
    options = vars(parser.parse_args())
    warnings.simplefilter("ignore")
    options.pop("job")(**options)


if __name__ == "__main__":
    main()
