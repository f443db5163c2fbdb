"""Apply fitted coefficients to new rows."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.errors import InputError, nearest, warn
from subsetopt.core.outcome import Fit
from subsetopt.core.wording import counted, listing
from subsetopt.data.encoding import Encoding
from subsetopt.data.factors import Unknown
from subsetopt.data.table import Table, as_table, is_pandas
from subsetopt.data.units import check_units


def predict(encoding: Encoding, fit: Fit, rows: Any, unknown: Unknown) -> Floats:
    """Return the fit's prediction for each row."""
    if unknown not in ("raise", "average"):
        raise InputError(f'unknown must be "raise" or "average", not {unknown!r}.')
    features = encoding.features_of(fit.subset)
    inputs = encoding.inputs(features)
    table = _matched(as_table(as_rows(rows, encoding.columns)), encoding.columns, inputs)
    numeric = encoding.numeric_inputs(features)
    table = table.as_numbers(map(table.position, numeric))
    if encoding.units is not None:
        check_units(encoding.units, table, numeric)
    elif shares := [name for name in numeric if table.units.get(table.position(name)) == "%"]:
        warn(f"The model was saved without units. Check that it had {listing(shares)} in percent, not as fractions.")
    gaps = np.isnan(table.block([table.position(name) for name in inputs]))
    usable = (gaps.sum(axis=1) == 0) | (encoding.missing == "fill")
    if not usable.all():
        gappy = listing(inputs[j] for j in np.flatnonzero(gaps.any(axis=0)))
        where = f"{counted(int((~usable).sum()), 'row')}, starting with {table.row_name(int(usable.argmin()))}"
        if encoding.missing == "raise":
            raise InputError(f'There are gaps in {gappy} in {where}. Fill them, or fit the model with missing="fill".')
        warn(f"There are gaps in {gappy}, so the prediction is NaN for {where}.")
    predictions = np.full(len(table), np.nan)
    if usable.any():
        X = encoding.encode(table.keeping(usable), features, unknown)
        with np.errstate(over="ignore", invalid="ignore"):
            predictions[usable] = X @ fit.coef + fit.intercept
    if (overflows := usable & ~np.isfinite(predictions)).any():
        raise InputError(
            f"The prediction for {table.row_name(int(overflows.argmax()))} is not a finite number. "
            "Look for a huge value in that row, or among the model's coefficients."
        )
    return predictions


def as_rows(rows: Any, columns: Sequence[Hashable]) -> Any:
    """Return a Series that is indexed by columns as a frame of one row. Any other Series is one column."""
    if not is_pandas(rows, "Series"):
        return rows
    named = any(isinstance(name, str) and name in rows.index for name in columns)
    in_order = len(rows) == len(columns) > 1 and not isinstance(rows.name, str)
    return rows.to_frame().T.infer_objects() if named or in_order else rows


def _matched(table: Table, columns: Sequence[Hashable], inputs: Sequence[Hashable]) -> Table:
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
