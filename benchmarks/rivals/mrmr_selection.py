"""mrmr_selection, the greedy mRMR package, on one thread."""

import importlib.metadata

import pandas as pd

from subsetopt.core.arrays import Floats


def is_installed() -> bool:
    return any(importlib.metadata.distributions(name="mrmr_selection"))


def choose(X: Floats, y: Floats, size: int) -> list[int]:
    """Return the columns that it picks at its defaults: the F statistic over the mean absolute correlation."""
    from mrmr import mrmr_regression

    return sorted(mrmr_regression(pd.DataFrame(X), pd.Series(y), K=size, n_jobs=1, show_progress=False))
