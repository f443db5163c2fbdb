"""Sparse matrices, which stay sparse under a ridge. Without one, the search needs their dense form."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from subsetopt.core.arrays import is_sparse
from subsetopt.core.deviance import Deviance
from subsetopt.core.errors import InputError
from subsetopt.core.limits import LIMIT_OPTIONS
from subsetopt.core.options import Options
from subsetopt.core.registry import has_ridge
from subsetopt.data.candidates import Candidates
from subsetopt.data.coefficient_limits import limits_of
from subsetopt.data.constraints import Constraints
from subsetopt.data.encoding import Encoding
from subsetopt.data.limits import check_cells, check_columns
from subsetopt.data.names import several
from subsetopt.data.notes import Notes
from subsetopt.data.preparation import Design, ridge_fields
from subsetopt.data.sample import SIDE_COLUMNS, is_name
from subsetopt.data.table import Table, as_table

_NAMING_COLUMNS = ("include", "exclude", "together", "requires", "at_most_one", *LIMIT_OPTIONS)
_FEW_CELLS = 1_000_000


def stays_sparse(X: Any, y: Any, options: Options) -> bool:
    """The matrix must be nothing but candidates, as they stand."""
    by_row = (getattr(options, role) for role in (*SIDE_COLUMNS, "groups", "time"))
    return (
        is_sparse(X)
        and X.ndim == 2
        and X.dtype.kind in "fiub"
        and has_ridge(vars(options))
        and options.formula is None
        and options.missing != "fill"
        and not several(options.categorical)
        and not several(options.absorb)
        and not any(map(is_name, (y, *(given for given in by_row if given is not False))))
        and (options.missing == "raise" or bool(np.isfinite(X.tocsc().data).all()))
    )


def of_rows_alone(options: Options) -> Options:
    """Return the options with which any one column gives the target, the weights and the rows that stay."""
    return replace(options, **{name: getattr(Options, name) for name in _NAMING_COLUMNS})


def with_sparse_columns(design: Design, X: Any, options: Options) -> Design:
    """Put the matrix in the place of that one column."""
    from scipy import sparse

    check_columns(X.shape[1])
    names, matrix = range(X.shape[1]), sparse.csc_array(X, dtype=np.float64)
    constraints = Constraints(Candidates(names, names, names, options.intercept), options)
    order, cuts, rules = constraints.layout()
    matrix = matrix if design.kept is None else matrix[design.kept]
    matrix = matrix if order == names else matrix[:, list(order)]
    if not matrix.has_canonical_format:
        matrix = matrix.copy()  # it may share its arrays with the user's
        matrix.sum_duplicates()
    for at in np.flatnonzero(~np.isfinite(matrix.data))[:1]:
        column, row = order[int(matrix.indptr.searchsorted(at, "right")) - 1], matrix.indices[at]
        raise InputError(
            f"Column {column} is {'NaN' if np.isnan(matrix.data[at]) else 'infinite'} in row "
            f"{row if design.kept is None else design.kept[row]}. Correct that cell, or leave out its row or column."
        )
    ranges = np.full((2, len(names)), np.nan)
    ranges[:, order] = matrix.min(axis=0).toarray().ravel(), matrix.max(axis=0).toarray().ravel()
    encoding, notes = Encoding(names, names, order, cuts, missing=options.missing, ranges=ranges), Notes(design.notes)
    constraints.report(notes)
    if isinstance(design.problem.loss, Deviance):  # only least squares has a sparse engine
        check_cells(*matrix.shape)
        matrix = matrix.toarray()
    fields = {"X": matrix, "starts": encoding.starts, "rules": rules, **ridge_fields(encoding, options)}
    fields["limits"] = limits_of(encoding, options)
    return replace(design, problem=replace(design.problem, **fields), encoding=encoding, notes=tuple(notes))


def table_with(rows: Any, columns: Sequence[Hashable], inputs: Sequence[Hashable]) -> Table:
    """Return new rows as a table. Of a large sparse matrix that has all the `columns`, it holds only the `inputs`."""
    if not (is_sparse(rows) and rows.shape[1:] == (len(columns),) and rows.shape[0] * len(columns) > _FEW_CELLS):
        return as_table(rows)
    return replace(as_table(rows.tocsc()[:, list(map(columns.index, inputs))]), names=list(inputs))
