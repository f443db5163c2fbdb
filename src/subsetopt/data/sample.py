"""The rows to be fitted: their target and their weights."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from subsetopt.arrays import Flags, Floats
from subsetopt.data.expression import Expression
from subsetopt.data.factors import Number
from subsetopt.data.limits import MIN_ROWS
from subsetopt.data.menu import Part
from subsetopt.data.notes import Notes
from subsetopt.data.table import Table, as_array, as_table, is_pandas
from subsetopt.errors import InputError
from subsetopt.options import Options
from subsetopt.wording import counted


@dataclass(frozen=True)
class Sample:
    """Three tables with the same rows: the user's, the columns that make the target, and the weights if any."""

    table: Table
    response: Table
    weighting: Table | None
    frequency: bool

    @classmethod
    def gather(cls, table: Table, y: Any, target: Part | None, weights: int | None, options: Options) -> "Sample":
        """`target` and `weights` locate those in the table, unless the call gives their values."""
        if target is None and y is None:
            raise InputError("There is no target. Give y, as values or as the name of a column, or give formula=.")
        response = table.taking(target.positions) if target else beside(table, y, "y")
        weighting = None
        if options.weights is not None:
            weighting = beside(table, options.weights, "weights") if weights is None else table.taking([weights])
        return cls(table, response, weighting, options.weight_kind == "frequency")

    @cached_property
    def weights(self) -> Floats | None:
        return None if self.weighting is None else np.ascontiguousarray(self.weighting.numbers([0])[:, 0])

    @property
    def repeats(self) -> Floats | None:
        """How many rows each row stands for, if not one."""
        return self.weights if self.frequency else None

    @property
    def n(self) -> float:
        return len(self.table) if self.repeats is None else float(np.nansum(self.repeats))

    def keeping(self, rows: Flags) -> "Sample":
        weighting = None if self.weighting is None else self.weighting.keeping(rows)
        return Sample(self.table.keeping(rows), self.response.keeping(rows), weighting, self.frequency)

    def target(self, code: str | None) -> Floats:
        """Return the target's values, transformed by `code` if there is any."""
        if code is None:
            return np.ascontiguousarray(self.response.numbers([0])[:, 0])
        expression = Expression.learn(code, tuple(map(Number, self.response.names)), self.response)
        if expression.width != 1:
            raise InputError(f"The target must be one column, but {code!r} has {expression.width}.")
        return expression.encode(self.response)[:, 0]


def is_name(value: Any) -> bool:
    """Say whether an argument names a column, rather than holding a value for each row."""
    return isinstance(value, str | int | np.integer)


def without_zero_weights(sample: Sample, notes: Notes) -> Sample:
    """Delete the rows of zero weight. This comes first, so that nothing else ever sees them."""
    weights = sample.weights
    if weights is None:
        return sample
    for row in np.flatnonzero(weights < 0)[:1]:
        raise InputError(f"weights= cannot be negative, but is {weights[row]:g} in {sample.table.row_name(row)}.")
    note_zero_weights(int((weights == 0).sum()), notes)
    return sample.keeping(weights != 0)


def note_zero_weights(rows: int, notes: Notes) -> None:
    if rows:
        notes.append(f"Left out {counted(rows, 'row')} of zero weight.")


def check_rows(n: float, notes: Sequence[str] = ()) -> None:
    """Refuse too few rows. The notes may say where the others went."""
    if n < MIN_ROWS:
        raise InputError(" ".join([f"Too few rows: selection needs at least {MIN_ROWS}, and there are {n:g}.", *notes]))


def check_varies(y: Floats, name: Hashable) -> None:
    if (y == y[0]).all():
        called = "" if name is None else f" {name!r}"
        raise InputError(f"The target{called} is constant, always {y[0]:g}, so there is nothing to explain.")


def beside(table: Table, values: Any, what: str) -> Table:
    """Return one value for each row of the table, as a table. Values go by position, never by index."""
    has_index = is_pandas(values, "Series") or is_pandas(values, "DataFrame")
    if (
        has_index
        and is_pandas(table.row_labels, "Index")
        and not values.index.equals(table.row_labels)
        and len(values) == len(table)
    ):
        raise InputError(
            f"The index of {what} differs from the index of X, so their rows may not match. "
            f"Pass {what}.loc[X.index] to match them by index, or {what}.to_numpy() to match them by position."
        )
    if not has_index:
        values = as_array(values, what)
    if values.shape not in ((len(table),), (len(table), 1)):
        raise InputError(
            f"{what} must have one value for each of the {counted(len(table), 'row')} of X, "
            f"but has the shape {values.shape}."
        )
    column = as_table(values if has_index else values.reshape(-1, 1))
    name = column.names[0] if isinstance(column.names[0], str) else what
    return replace(column, names=[name], row_labels=table.row_labels)
