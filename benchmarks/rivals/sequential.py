"""scikit-learn's SequentialFeatureSelector, which selects forwards by refitting each candidate."""

from typing import Any

import numpy as np
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression

from subsetopt.core.arrays import Floats


def is_installed() -> bool:
    return True  # subsetopt depends on scikit-learn


def selector(size: int | str, **options: Any) -> SequentialFeatureSelector:
    """Return an unfitted selector for least squares. `options` are its own, such as `cv` and `tol`."""
    return SequentialFeatureSelector(
        LinearRegression(), n_features_to_select=size, scoring="neg_mean_squared_error", **options
    )


def choose(X: Floats, y: Floats, size: int) -> list[int]:
    """Return the columns that it picks by training loss. That is our aim too, and spares it its five folds."""
    rows = np.arange(len(y))
    return selector(size, cv=[(rows, rows)]).fit(X, y).get_support(indices=True).tolist()
