"""mlxtend's ExhaustiveFeatureSelector, which refits a scikit-learn model on every subset."""

import importlib.util

from sklearn.linear_model import LinearRegression

from subsetopt.core.arrays import Floats


def is_installed() -> bool:
    return importlib.util.find_spec("mlxtend") is not None


def best_of_each_size(X: Floats, y: Floats) -> dict[int, list[int]]:
    """Return the columns of least training loss at each size from 1. That spares it its five folds."""
    from mlxtend.feature_selection import ExhaustiveFeatureSelector

    selector = ExhaustiveFeatureSelector(
        LinearRegression(), max_features=X.shape[1], scoring="neg_mean_squared_error", cv=0, print_progress=False
    )
    worst_first = sorted(selector.fit(X, y).subsets_.values(), key=lambda subset: subset["avg_score"])
    return {len(subset["feature_idx"]): list(subset["feature_idx"]) for subset in worst_first}
