"""abess (Zhu et al. 2022), a splicing heuristic, at its default settings on one thread."""

import importlib.util
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats


def is_installed() -> bool:
    return importlib.util.find_spec("abess") is not None


def fit(X: Floats, y: Floats, size: int | None = None) -> Any:
    """Return the fitted estimator. Without a size, abess chooses one by its own criterion."""
    from abess import LinearRegression

    return LinearRegression(support_size=None if size is None else [size], thread=1).fit(X, y)


def classifier() -> Any:
    """Return its logistic regression, unfitted."""
    from abess import LogisticRegression

    return LogisticRegression(thread=1)


def choose(X: Floats, y: Floats, size: int) -> list[int]:
    """Return the columns that it picks at this size."""
    return np.flatnonzero(fit(X, y, size).coef_).tolist()
