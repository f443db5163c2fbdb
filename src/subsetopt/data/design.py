"""Turn the arguments of a call into a problem."""

from typing import Any

import numpy as np

from subsetopt.core.options import Options
from subsetopt.core.problem import Problem
from subsetopt.data.encoding import Encoding
from subsetopt.data.limits import MIN_ROWS, check_columns
from subsetopt.data.preparation import Design, Preparation, loss_of
from subsetopt.data.sample import SIDE_COLUMNS, check_varies
from subsetopt.data.sources import opened
from subsetopt.data.table import Table, as_table

_SHAPING_OPTIONS = (
    "include",
    "exclude",
    "together",
    "requires",
    "at_most_one",
    "formula",
    "categorical",
    *SIDE_COLUMNS,
)
_DEFAULTS = Options()


def prepare(X: Any, y: Any, options: Options) -> Design:
    """Check and encode the data of a call. A float array whose columns and rows all stay is not copied."""
    table = as_table(opened(X, y, options))
    check_columns(len(table.names))
    if _is_ready(table, y, options):
        return _as_it_stands(table, y, options)
    preparation = Preparation([table], y, options)
    (sample,) = preparation.samples()
    matrix, target = preparation.encode(sample)
    check_varies(target, preparation.target_name)
    return preparation.design(
        Problem(matrix, target, weights=sample.weights, **preparation.problem_fields), sample.kept
    )


def _is_ready(table: Table, y: Any, options: Options) -> bool:
    """Say whether these are finite arrays with no option that shapes them, which small calls must get past quickly."""
    return (
        table.frame is None
        and all(getattr(options, name) is getattr(_DEFAULTS, name) for name in _SHAPING_OPTIONS)
        and options.missing != "fill"
        and type(y) is np.ndarray
        and (y.dtype, y.shape) == (np.float64, (len(table),))
        and len(table) >= MIN_ROWS
        and len(table.names) > 0
        and bool(np.isfinite(y).all() and np.isfinite(table.values).all())
    )


def _as_it_stands(table: Table, y: np.ndarray, options: Options) -> Design:
    check_varies(y, None)
    width = len(table.names)
    starts = np.arange(width + 1)
    problem = Problem(table.values, np.ascontiguousarray(y), starts, intercept=options.intercept, loss=loss_of(options))
    return Design(problem, Encoding(table.names, table.names, range(width), range(width + 1), missing=options.missing))
