"""Read new rows, and give their linear predictor."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Flags, Floats
from subsetopt.core.errors import InputError, nearest, warn
from subsetopt.core.outcome import Fit
from subsetopt.core.wording import counted, listing
from subsetopt.data.encoding import Encoding
from subsetopt.data.factors import Category, Unknown
from subsetopt.data.ranges import warn_of_extrapolation
from subsetopt.data.sample import beside
from subsetopt.data.sparse import table_with
from subsetopt.data.table import Table, is_pandas
from subsetopt.data.units import check_units
from subsetopt.results.run import Run

_FEW_ROWS = 2


class NewRows(NamedTuple):
    """A table that has a model's inputs, and the encoded columns of its `usable` rows, which have no gaps."""

    table: Table
    usable: Flags
    columns: Floats


def read_rows(encoding: Encoding, features: Sequence[int], rows: Any, unknown: Unknown) -> NewRows:
    if unknown not in ("raise", "average"):
        raise InputError(f'unknown must be "raise" or "average", not {unknown!r}.')
    inputs = [*encoding.inputs(features), *encoding.absorbed]
    table, has_history = _with_lags(
        encoding, table_with(as_rows(rows, encoding.columns), encoding.columns, inputs), inputs
    )
    table = matched(table, encoding.columns, inputs)
    numeric = encoding.numeric_inputs(features)
    table = table.as_numbers(map(table.position, numeric))
    if encoding.units is not None:
        check_units(encoding.units, table, numeric)
    elif shares := [name for name in numeric if table.units.get(table.position(name)) == "%"]:
        warn(f"The model was saved without units. Check that it had {listing(shares)} in percent, not as fractions.")
    gaps = np.isnan(table.block([table.position(name) for name in inputs])) & has_history[:, None]
    usable = (gaps.sum(axis=1) == 0) | (encoding.missing == "fill")
    if not usable.all():
        gappy = listing(inputs[j] for j in np.flatnonzero(gaps.any(axis=0)))
        where = f"{counted(int((~usable).sum()), 'row')}, starting with {table.row_name(int(usable.argmin()))}"
        if encoding.missing == "raise":
            raise InputError(
                f'Values of {gappy} are missing in {where}. Fill them, or fit the model with missing="fill".'
            )
        warn(f"Values of {gappy} are missing, so the prediction is NaN for {where}.")
    usable &= has_history
    if not usable.any():
        return NewRows(table, usable, np.empty((0, len(encoding.places(features)))))
    return NewRows(table, usable, encoding.encode(table.keeping(usable), features, unknown))


def _with_lags(encoding: Encoding, table: Table, inputs: Sequence[Hashable]) -> tuple[Table, Flags]:
    if encoding.lags is None:
        return table, np.ones(len(table), bool)
    table, has_history = encoding.lags.add(table, inputs)
    if early := int((~has_history).sum()):
        warn(f"The prediction is NaN for {counted(early, 'row')} without the earlier rows that lag() needs.")
    return table, has_history


def linear_predictor(run: Run, fit: Fit, rows: Any, unknown: Unknown, offset: Any) -> tuple[Floats, Table]:
    """Return each row's predictor, or NaN for a row with gaps, and the rows as a table."""
    features = run.encoding.features_of(fit.subset)
    table, usable, columns = read_rows(run.encoding, features, rows, unknown)
    predictor = np.full((len(table), *fit.coef.shape[1:]), np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        predictor[usable] = columns @ fit.coef + fit.intercept
    if (effects := run.encoding.effects) is not None and usable.any():
        predictor[usable] += effects.by_row(fit, effects.codes(table.keeping(usable), unknown))
    check_finite(predictor, table, usable)
    if usable.any():
        _warn_of_weak_support(run.encoding, features, table.keeping(usable))
    if "offset" in run.sources:
        predictor += offsets_of(run, table, offset)
    elif offset is not None:
        raise InputError("The model was fitted without an offset. Remove offset=.")
    return predictor, table


def check_finite(values: Floats, table: Table, usable: Flags) -> None:
    is_finite = np.isfinite(values).all(axis=tuple(range(1, values.ndim)))
    for row in np.flatnonzero(usable & ~is_finite)[:1]:
        raise InputError(
            f"The prediction for {table.row_name(row)} is not a finite number. "
            "Look for a huge value in that row, or among the model's coefficients."
        )


def offsets_of(run: Run, table: Table, given: Any) -> Floats:
    source = run.sources["offset"]
    if isinstance(given, str):
        offsets = table.numbers([table.lookup.position(given, "offset=")])
    elif given is not None:
        offsets = beside(table, np.full(len(table), given) if np.ndim(given) == 0 else given, "offset").numbers([0])
    elif source is None:
        warn("The model was fitted with an offset, and these predictions take it as 0. Give the rows' own in offset=.")
        return np.zeros(len(table))
    else:
        table = matched(table, run.encoding.columns, source.inputs)
        known = np.isnan(table.numbers(list(map(table.position, source.inputs)))).sum(axis=1) == 0
        offsets = np.full((len(table), 1), np.nan)
        offsets[known] = source.encode(table.keeping(known))
    for row in np.flatnonzero(np.isnan(offsets))[:1]:
        if run.encoding.missing == "raise":
            raise InputError(f"The offset is missing in {table.row_name(row)}. Fill it, or remove that row.")
        warn(f"The prediction is NaN where the offset is missing, starting with {table.row_name(row)}.")
    return offsets[:, 0]


def _warn_of_weak_support(encoding: Encoding, features: Sequence[int], table: Table) -> None:
    """Name the values and the levels that the training rows say little about."""
    numeric = encoding.numeric_inputs(features)
    warn_of_extrapolation(table, numeric, encoding.ranges_of(numeric))
    factors = {f.column: f for feature in features for f in encoding.factors(feature) if isinstance(f, Category)}
    found = []
    for category in factors.values():
        is_rare = np.array([*category.rows, np.inf]) <= _FEW_ROWS  # the last is for a level that is unknown
        if is_rare.any():
            groups = category.codes(table, "average")
            for row in np.flatnonzero(is_rare[groups])[:1]:
                level = category.groups[groups[row]][0]
                shown = "missing" if level is None else repr(level)
                found.append(f"{category.column!r} is {shown} in {table.row_name(row)}")
    if found:
        warn(
            f"Some predictions rest on a level that only a row or two had in training: {listing(found, str, 3)}. "
            "min_level_rows= pools rare levels in a fit."
        )


def as_rows(rows: Any, columns: Sequence[Hashable]) -> Any:
    """Return a Series that is indexed by columns as a frame of one row. Any other Series is one column."""
    if not is_pandas(rows, "Series"):
        return rows
    named = any(isinstance(name, str) and name in rows.index for name in columns)
    in_order = len(rows) == len(columns) > 1 and not isinstance(rows.name, str)
    return rows.to_frame().T.infer_objects() if named or in_order else rows


def matched(table: Table, columns: Sequence[Hashable], inputs: Sequence[Hashable]) -> Table:
    """Return a table that has the inputs. Columns go by position only where one side has no names."""
    absent = [name for name in inputs if table.lookup.find(name) is None]
    if isinstance(table.names, range) or (absent and isinstance(columns, range)):
        if len(table.names) != len(columns):
            raise InputError(
                f"The rows have {counted(len(table.names), 'column')}, but the model was fitted on {len(columns):,}. "
                f"Pass them all in the same order, or pass a frame that has {listing(inputs) or 'any columns'}."
            )
        return replace(table, names=columns)
    if absent:
        raise InputError(f"The model needs {listing(absent)}, which the rows lack.{nearest(absent[0], table.names)}")
    return table
