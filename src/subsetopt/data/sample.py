"""The rows to be fitted. Their target and their side columns, such as weights, are read here and nowhere else."""

import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.core.errors import InputError
from subsetopt.core.options import Options
from subsetopt.core.wording import counted
from subsetopt.data.candidates import Part
from subsetopt.data.limits import MIN_ROWS
from subsetopt.data.table import Table, as_array, as_table, is_pandas

SIDE_COLUMNS = (
    "weights",
    "event",
    "offset",
)
"""The options that hold a value for each row, or name a column that does and is then no candidate."""


@dataclass(frozen=True)
class Sample:
    """Tables with the same rows.

    Attributes:
        table: The user's table.
        response: The columns that make the target.
        side: The side columns that the call has, by option.
        kept: Where these rows were in the table as it came, unless they are all of its rows.
    """

    table: Table
    response: Table
    side: Mapping[str, Table]
    frequency: bool
    kept: Ints | None = None

    @classmethod
    def gather(cls, table: Table, y: Any, target: Part | None, side: Mapping[str, int], options: Options) -> "Sample":
        """`target` and `side` locate those in the table, unless the call gives their values."""
        if target is None and y is None:
            raise InputError("There is no target. Give y, as values or as the name of a column, or give formula=.")
        response = table.taking(target.positions) if target else beside(table, y, "y")
        columns = {
            role: table.taking([side[role]]) if role in side else beside(table, given, role)
            for role in SIDE_COLUMNS
            if (given := getattr(options, role)) is not None
        }
        return cls(table, response, columns, options.weight_kind == "frequency")

    @cached_property
    def weights(self) -> Floats | None:
        return np.ascontiguousarray(self.side["weights"].numbers([0])[:, 0]) if "weights" in self.side else None

    @property
    def repeats(self) -> Floats | None:
        """How many rows each row stands for, if not one."""
        return self.weights if self.frequency else None

    @property
    def n(self) -> float:
        return len(self.table) if self.repeats is None else float(np.nansum(self.repeats))

    def keeping(self, rows: Flags) -> "Sample":
        if rows.all():
            return self
        side = {role: column.keeping(rows) for role, column in self.side.items()}
        kept = np.flatnonzero(rows) if self.kept is None else self.kept[rows]
        return Sample(self.table.keeping(rows), self.response.keeping(rows), side, self.frequency, kept)

    def essential_gaps(self) -> tuple[list[Hashable], Flags]:
        """Return the names of the target's columns and the side columns, and their gaps, which nothing can fill."""
        tables = [self.response, *self.side.values()]
        gaps = np.hstack([np.isnan(each.numbers(range(len(each.names)))) for each in tables])
        return [name for each in tables for name in each.names], gaps


def is_name(value: Any) -> bool:
    """Say whether an argument names a column, rather than holding a value for each row."""
    return isinstance(value, str | int | np.integer)


def side_columns(table: Table, options: Options) -> dict[str, int]:
    """Return the position of each side column that the call gives by name."""
    given = {role: getattr(options, role) for role in SIDE_COLUMNS}
    return {role: table.lookup.position(name, f"{role}=") for role, name in given.items() if is_name(name)}


class ZeroWeights:
    """Deletes the rows of zero weight. This comes first, so that nothing else ever sees them."""

    def remove(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        self.given_rows, rows, n = 0, 0, 0.0
        for given in samples:
            sample = given if given.weights is None else given.keeping(_nonzero(given.weights, given.table))
            self.given_rows, rows, n = self.given_rows + len(given.table), rows + len(sample.table), n + sample.n
            if len(sample.table):
                yield sample
        removed = self.given_rows - rows
        self.notes = [f"Left out {counted(removed, 'row')} of zero weight."] if removed else []
        check_rows(n, self.notes)


def _nonzero(weights: Floats, table: Table) -> Flags:
    for row in np.flatnonzero(weights < 0)[:1]:
        raise InputError(f"weights= cannot be negative, but is {weights[row]:g} in {table.row_name(row)}.")
    return weights != 0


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
    if is_pandas(values, "Categorical"):  # an array would not keep its type
        values, has_index = sys.modules["pandas"].Series(values), True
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
