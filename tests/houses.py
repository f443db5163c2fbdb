"""A small mixed table, and short cuts for the tests of data and results."""

import numpy as np
import pandas as pd

from subsetopt.core.options import Options
from subsetopt.data import prepare


def houses(rows=48, seed=3):
    """Prices that depend on area and zone, but not on age or garden."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(40, 160, rows).round(1),
            "zone": np.resize(["east", "north", "west"], rows),
            "age": rng.uniform(0, 50, rows).round(1),
            "garden": rng.random(rows) < 0.5,
        }
    )
    return frame.assign(price=(2 * frame.area + 90 * (frame.zone == "north") + rng.normal(0, 9, rows)).round(1))


def design(X, y=None, **options):
    return prepare(X, y, Options(**options))


def labels(prepared):
    """The names of the problem's columns."""
    return prepared.encoding.labels(prepared.encoding.order)


def same_span(A, B):
    return np.linalg.matrix_rank(A) == np.linalg.matrix_rank(B) == np.linalg.matrix_rank(np.hstack([A, B]))


def with_gaps(frame, **rows):
    """Empty these rows of these columns."""
    return frame.assign(**{name: frame[name].mask(frame.index.isin(some)) for name, some in rows.items()})
