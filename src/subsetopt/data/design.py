"""Turn the arguments of a call into a problem."""

from dataclasses import replace
from typing import Any

import numpy as np

from subsetopt.core.options import Options
from subsetopt.core.problem import Problem
from subsetopt.core.registry import DEVIANCES
from subsetopt.data.absorption import absorb
from subsetopt.data.coefficient_limits import limits_of
from subsetopt.data.encoding import Encoding
from subsetopt.data.limits import MIN_ROWS, check_columns
from subsetopt.data.notes import Notes
from subsetopt.data.panel import Panel
from subsetopt.data.preparation import Design, Preparation, ridge_fields
from subsetopt.data.sample import SIDE_COLUMNS, check_varies
from subsetopt.data.sources import opened
from subsetopt.data.sparse import of_rows_alone, stays_sparse, with_sparse_columns
from subsetopt.data.table import Table, as_table
from subsetopt.data.target import BINARY, is_binary, loss_of

_SHAPING_OPTIONS = (
    "include",
    "exclude",
    "together",
    "requires",
    "at_most_one",
    "formula",
    "categorical",
    *("groups", "time", "absorb"),
    *SIDE_COLUMNS,
)
_DEFAULTS = Options()


def prepare(X: Any, y: Any, options: Options) -> Design:
    """Check and encode the data of a call. A float array whose columns and rows all stay is not copied."""
    return absorb(encode(opened(X, y, options), y, options)[0], options)


def encode(X: Any, y: Any, options: Options) -> tuple[Design, Table]:
    """Return the design before any effects are absorbed, and the table with a column for each lag.

    The table of a matrix that stays sparse has its rows, and none of its columns.
    """
    if stays_sparse(X, y, options):
        design, table = encode(np.zeros((X.shape[0], 1)), y, of_rows_alone(options))
        return with_sparse_columns(design, X, options), table
    table = as_table(X)
    check_columns(len(table.names))
    if _is_ready(table, y, options) and np.isfinite(table.extremes).all():
        return _as_it_stands(table, y, options), table
    panel, table = Panel.read(table, options)
    preparation = Preparation([table], y, options, panel)
    (sample,) = preparation.samples()
    matrix, target = preparation.encode(sample)
    fields = preparation.problem_fields | preparation.target.fields(target, sample, preparation.target_name)
    design = preparation.design(Problem(matrix, weights=sample.weights, **fields), sample.kept)
    encoding = design.encoding if panel.lags is None else replace(design.encoding, lags=panel.lags)
    notes = (*panel.notes(), *design.notes)
    return replace(design, encoding=encoding, notes=notes, panel=panel.taking(sample.kept)), table


def _is_ready(table: Table, y: Any, options: Options) -> bool:
    """Say whether these are arrays of amounts that no option shapes, which small calls must get past quickly."""
    return (
        table.frame is None
        and all(getattr(options, name) is getattr(_DEFAULTS, name) for name in _SHAPING_OPTIONS)
        and options.missing != "fill"
        and options.loss not in DEVIANCES
        and type(y) is np.ndarray
        and (y.dtype, y.shape) == (np.float64, (len(table),))
        and len(table) >= MIN_ROWS
        and len(table.names) > 0
        and bool(np.isfinite(y).all())
    )


def _as_it_stands(table: Table, y: np.ndarray, options: Options) -> Design:
    check_varies(y, None)
    notes, loss = Notes(), loss_of(options.asked_loss or "squared", options)
    if options.asked_loss is None and is_binary(y):
        notes.caution(BINARY)
    width, ranges = len(table.names), table.extremes
    encoding = Encoding(
        table.names, table.names, range(width), range(width + 1), missing=options.missing, ranges=ranges
    )
    fields = {"loss": loss, "limits": limits_of(encoding, options), **ridge_fields(encoding, options)}
    problem = Problem(
        table.values, np.ascontiguousarray(y), np.arange(width + 1), intercept=options.intercept, **fields
    )
    vars(problem)["ranges"] = ranges  # which saves tall data a second pass
    return Design(problem, encoding, notes=tuple(notes))
