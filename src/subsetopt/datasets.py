"""Generated problems for examples, tests and benchmarks."""

import math

import numpy as np

from subsetopt.core.arrays import Floats


def make_grouped(n: int, m: int, random_state: int | None = 0) -> tuple[Floats, Floats]:
    """Return X and y as section 8 of Park & Klabjan's online supplement describes them.

    The target is normal with a standard deviation of 5. Columns come in fives: a leader that has correlation 0.2 with
    the target, and four followers whose correlations with the leader are uniform on (0.5, 0.8).

    >>> X, y = make_grouped(100, 20)
    >>> X.shape, y.shape
    ((100, 20), (100,))
    """
    rng = np.random.default_rng(random_state)
    y, X = rng.normal(0, 5, n), np.empty((n, m))
    for j in range(m):
        source, rho = (X[:, j - j % 5], rng.uniform(0.5, 0.8)) if j % 5 else (y, 0.2)
        X[:, j] = rho * (source - source.mean()) / source.std() + math.sqrt(1 - rho**2) * rng.normal(size=n)
    return X, y


def make_autocorrelated(
    n: int, m: int, active: int, rho: float = 0.5, snr: float = 2.0, random_state: int | None = 0
) -> tuple[Floats, Floats]:
    """Return columns with correlation rho^|i - j|, and a sum of `active` of them at this signal-to-noise ratio."""
    rng = np.random.default_rng(random_state)
    X = rng.normal(size=(n, m))
    for j in range(1, m):
        X[:, j] = rho * X[:, j - 1] + math.sqrt(1 - rho**2) * X[:, j]
    signal = X[:, rng.choice(m, active, replace=False)].sum(axis=1)
    return X, signal + rng.normal(size=n) * (signal.std() / math.sqrt(snr) if active else 1.0)
