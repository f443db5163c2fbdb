"""Compare with the selectors that scikit-learn users reach for, on one thread.

python -m benchmarks.estimators
"""

import argparse
from functools import partial

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

import subsetopt as so
from benchmarks.rivals import mlxtend, sequential
from benchmarks.timing import once, print_header, print_row, warm
from subsetopt.datasets import make_grouped


def against_enumeration(rows: int, columns: int) -> None:
    """Both find the subset of least loss at every size."""
    if not mlxtend.is_installed():
        print("\nmlxtend is not installed, so it is not compared.")
        return
    X, y = make_grouped(rows, columns)
    ours, path = warm(partial(so.path, X, y, n_jobs=1))
    theirs, subsets = once(partial(mlxtend.best_of_each_size, X, y))
    if subsets != {size: path[size].features for size in range(1, columns + 1)}:
        raise SystemExit("mlxtend and subsetopt chose different subsets.")
    print_header(["every size", "subsetopt (s)", "ExhaustiveFeatureSelector (s)", "ratio"])
    print_row(f"{rows} x {columns}", ours, theirs, theirs / ours)


def against_greedy(rows: int, columns: int, seeds: int) -> None:
    """Both choose a size over the same five folds. The greedy one stops at the first step that does not help."""
    timings = ["BestSubsetRegressorCV (s)", "SequentialFeatureSelector (s)", "ratio"]
    print_header(["five folds", "seed", *timings, "our size", "its size", "its SSE over the least at that size"])
    for seed in range(seeds):
        X, y = make_grouped(rows, columns, seed)
        folds = KFold(5, shuffle=True, random_state=seed)
        ours, model = warm(partial(so.BestSubsetRegressorCV(cv=folds).fit, X, y))
        theirs, selector = warm(partial(sequential.selector("auto", cv=folds, tol=1e-9).fit, X, y))
        kept, result = selector.transform(X), model.cross_validation_
        loss = np.sum((y - LinearRegression().fit(kept, y).predict(kept)) ** 2)
        excess = float(loss / result.path[kept.shape[1]].loss_value)
        if result.status != "optimal" or excess < 1 - 1e-9:
            raise SystemExit("A fold was not proven, or the greedy subset beat the proven one.")
        print_row(f"{rows} x {columns}", seed, ours, theirs, theirs / ours, model.size_, kept.shape[1], excess)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--enumerated", type=int, default=15, help="columns against mlxtend")
    parser.add_argument("--greedy", type=int, default=30, help="columns against SequentialFeatureSelector")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        against_enumeration(arguments.rows, arguments.enumerated)
        against_greedy(arguments.rows, arguments.greedy, arguments.seeds)


if __name__ == "__main__":
    main()
