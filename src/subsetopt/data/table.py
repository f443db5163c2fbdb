"""One view of every kind of table. Only frames and text bring in pandas."""

import datetime
import numbers
import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.core.errors import InputError
from subsetopt.core.problem import column_ranges
from subsetopt.core.wording import listing
from subsetopt.data.limits import check_cells
from subsetopt.data.names import Names, plain
from subsetopt.data.text import read_levels

Kind = Literal["text", "category", "date"]
_NUMERIC_DTYPES = "fiub"
_NUMERIC_OBJECTS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATE_OBJECTS = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}


@dataclass(frozen=True, eq=False)
class Table:
    """Rows by named columns.

    Attributes:
        names: The columns' names, or a range for an array.
        values: Every cell as a float, with NaN for a gap. Cells that are not numbers hold zero.
        kinds: The columns that are not numbers or Booleans.
        frame: The same cells as a pandas frame, unless the source was a numeric array.
        row_labels: What the user calls each row.
        units: The unit of each column that has one, such as "%".
    """

    names: Sequence[Hashable]
    values: Floats
    row_labels: Any
    kinds: Mapping[int, Kind] = field(default_factory=dict)
    frame: Any = None
    units: Mapping[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def lookup(self) -> Names:
        return Names(self.names)

    def position(self, name: Hashable) -> int:
        return self.lookup.position(name, "The model")

    @cached_property
    def extremes(self) -> Floats:
        """The least and the greatest cell of each column, or NaN if it has a gap."""
        return column_ranges(self.values)

    def ranges(self, positions: Sequence[int]) -> Floats:
        """Return the `extremes` of these columns, passing over any gaps."""
        ranges = self.extremes[:, list(positions)]
        for place in np.flatnonzero(np.isnan(ranges[0])).tolist():
            column = self.values[:, positions[place]]
            ranges[:, place] = np.fmin.reduce(column), np.fmax.reduce(column)
        return ranges

    def keeping(self, rows: Flags) -> "Table":
        """Return the table with only these rows."""
        if rows.all():
            return self
        labels = (self.row_labels if hasattr(self.row_labels, "name") else np.asarray(self.row_labels))[rows]
        values, frame = self.values[rows], None if self.frame is None else self.frame[rows]
        kinds = _read_objects(frame, self.kinds, values)  # a column may have been text only for a row that is gone
        return Table(self.names, values, labels, kinds, frame, self.units)

    def as_numbers(self, positions: Iterable[int]) -> "Table":
        """Return the table with these columns read as numbers, but for those with text that `numbers` will refuse."""
        text = sorted(self.kinds.keys() & positions) if self.kinds else []
        if not text:
            return self
        values, kinds, units = self.values.copy(order="F"), dict(self.kinds), dict(self.units)
        for j in text:
            codes, levels = self.levels(j)
            reading = read_levels(self.names[j], levels)
            if not reading.is_stray.any():
                values[:, j] = np.append(reading.values, np.nan)[codes]
                units |= {j: reading.unit} if reading.unit else {}
                del kinds[j]
        return replace(self, values=values, kinds=kinds, units=units)

    def taking(self, positions: Sequence[int]) -> "Table":
        """Return these columns, to be read as numbers."""
        kinds = {place: self.kinds[j] for place, j in enumerate(positions) if j in self.kinds}
        frame = self.frame.iloc[:, list(positions)] if kinds else None
        return Table([self.names[j] for j in positions], self.block(positions), self.row_labels, kinds, frame)

    def row_name(self, row: int) -> str:
        unit = "line" if getattr(self.row_labels, "name", None) == "line" else "row"  # as `read_table` labels text
        return f"{unit} {plain(self.row_labels[row])!r}"

    def block(self, positions: Sequence[int]) -> Floats:
        """Return these columns of `values`, without a copy if they are neighbours."""
        if positions and list(positions) == list(range(positions[0], positions[0] + len(positions))):
            return self.values[:, positions[0] : positions[0] + len(positions)]
        return self.values[:, list(positions)]

    def empty_among(self, positions: Sequence[int]) -> list[int]:
        """Return those of these columns that hold nothing but gaps."""
        gaps = np.isnan(self.values[0])  # the first row clears most columns
        return [j for j in positions if gaps[j] and np.isnan(self.values[:, j]).all()] if gaps.any() else []

    def numbers(self, positions: Sequence[int]) -> Floats:
        """Return these columns as numbers, with NaN for gaps. Other text, and infinity, are refused."""
        block = self.block(positions)
        if not self.kinds.keys().isdisjoint(positions):
            block = np.column_stack([self._parsed(j) if j in self.kinds else self.values[:, j] for j in positions])
        infinite = np.isinf(block)
        if infinite.any():
            row, column = np.argwhere(infinite)[0]
            raise InputError(
                f"Column {self.names[positions[column]]!r} is infinite in {self.row_name(row)}. "
                "Correct that cell or leave it empty."
            )
        return block

    def levels(self, position: int) -> tuple[Ints, list[str]]:
        """Return the column's distinct values as text, in order, and each row's place among them; -1 for a gap."""
        if position not in self._known_levels:
            self._known_levels[position] = self._factorised(position)
        return self._known_levels[position]

    @cached_property
    def _known_levels(self) -> dict[int, tuple[Ints, list[str]]]:
        return {}

    def _factorised(self, position: int) -> tuple[Ints, list[str]]:
        import pandas as pd

        column: Any = self.values[:, position] if self.frame is None else self.frame.iloc[:, position]
        if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
            column = column.map(level_text, na_action="ignore")  # 1 and "1" are one level, and cannot be sorted
        if column.dtype.kind == "f" and (abs(column) >= 2 ** (24 if column.dtype.itemsize == 4 else 53)).any():
            raise InputError(
                f"The codes in column {self.names[position]!r} are too long for floating point, so different ones may "
                'have merged. Load the column as text or as "Int64".'
            )
        if isinstance(column.dtype, pd.StringDtype):  # pandas takes longer to sort a few levels than to find them
            codes, distinct = column.array.factorize()
            found = distinct.tolist()
            order = sorted(range(len(found)), key=found.__getitem__)
            codes, levels = np.append(np.argsort(order), -1)[codes], [found[k] for k in order]
        else:
            codes, distinct = pd.factorize(column, sort=True)
            levels = [level_text(value) for value in distinct.tolist()]
        codes.flags.writeable = False
        return codes, levels

    def _parsed(self, position: int) -> Floats:
        codes, levels = self.levels(position)
        reading = read_levels(self.names[position], levels)
        stray = np.flatnonzero(np.append(reading.is_stray, False)[codes])
        if len(stray):
            raise InputError(
                f"Column {self.names[position]!r} must hold numbers, "
                f"but has {levels[codes[stray[0]]]!r} in {self.row_name(stray[0])}."
            )
        return np.append(reading.values, np.nan)[codes]


def level_text(value: Any) -> str:
    """Spell a value as a level, in the same way whichever type the table stored it in."""
    if isinstance(value, str | bool | np.bool_):
        return str(value)
    if isinstance(value, numbers.Real) and float(value).is_integer():
        return str(int(value))  # type: ignore[call-overload]
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else str(value)


def is_pandas(data: Any, kind: str) -> bool:
    """Say whether this is an instance of the pandas class `kind`, without importing pandas."""
    return "pandas" in sys.modules and isinstance(data, getattr(sys.modules["pandas"], kind))


def as_table(data: Any) -> Table:
    """Read an array, nested lists, a sparse matrix, a dict of columns, or a pandas, Polars or Arrow table."""
    if hasattr(data, "__dask_graph__") and hasattr(data, "columns"):
        raise InputError("This function needs all rows in memory. Call .compute() on the Dask frame, or on a sample.")
    if hasattr(data, "to_pandas"):
        data = _to_pandas(data)
    if isinstance(data, Mapping) or is_pandas(data, "Series") or is_pandas(data, "DataFrame"):
        return _from_frame(data)
    if hasattr(data, "toarray"):
        check_cells(data.shape[0], data.shape[-1])
        data = data.toarray()
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _from_frame(data)
    array = as_array(data, "X")
    if array.ndim != 2:
        found = f"has the shape {array.shape}" if array.ndim else f"is of type {type(data).__name__}"
        raise InputError(f"X must be a table of rows by columns, such as an array or a data frame, but it {found}.")
    if array.dtype.kind in _NUMERIC_DTYPES:
        return Table(range(array.shape[1]), array.astype(np.float64, copy=False), range(len(array)))
    return replace(_from_frame(array), names=range(array.shape[1]), row_labels=range(len(array)))


def _to_pandas(data: Any) -> Any:
    """Arrow and Polars would turn integers with a gap into floats, in which long codes merge."""
    if type(data).__module__.partition(".")[0] not in ("pyarrow", "polars") or not hasattr(data, "schema"):
        return data.to_pandas()
    import pandas as pd
    import pyarrow as pa

    return data.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get)


def as_array(data: Any, what: str) -> np.ndarray:
    """Return an array in which masked cells are gaps, and numbers have not been turned into text."""
    if type(data) is np.ndarray:
        return data
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan if data.dtype.kind in _NUMERIC_DTYPES else None, data.data)  # type: ignore[arg-type]
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"The rows of {what} differ in length.") from error
    return np.asarray(data, dtype=object) if array.dtype.kind == "U" else array


def _from_frame(frame: Any) -> Table:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        try:
            frame = pd.DataFrame(frame)
        except ValueError as error:
            raise InputError("Each column must be a list of values, and all must have the same length.") from error
    names = frame.columns.tolist()
    if not frame.columns.is_unique:
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"More than one column is called {listing(repeated)}. Give each column its own name.")
    unusual = [j for j, dtype in enumerate(frame.dtypes.tolist()) if dtype.kind not in _NUMERIC_DTYPES]
    given = frame.attrs.get("units")  # as `read_table` reports them
    units = {j: str(given[name]) for j, name in enumerate(names) if name in given} if isinstance(given, dict) else {}
    if not unusual:
        return Table(names, frame.to_numpy(np.float64), frame.index, frame=frame, units=units)
    values = np.empty(frame.shape, order="F")
    numeric = np.delete(np.arange(len(names)), unusual)
    values[:, numeric] = frame.iloc[:, numeric].to_numpy(np.float64)
    return Table(names, values, frame.index, _read_objects(frame, unusual, values), frame, units)


def _read_objects(frame: Any, positions: Iterable[int], values: Floats) -> dict[int, Kind]:
    """Fill in these columns of `values`, and return the kinds of those that are not numbers."""
    kinds = {}
    for j in positions:
        column = frame.iloc[:, j]
        if kind := _kind_of(column):
            kinds[j] = kind
            values[:, j] = 0.0
            values[column.array.isna(), j] = np.nan
        else:
            values[:, j] = column.to_numpy(np.float64, na_value=np.nan)
    return kinds


def _kind_of(column: Any) -> Kind | None:
    from pandas.api.types import infer_dtype

    content = infer_dtype(column, skipna=True)
    if content == "complex":
        raise InputError(f"Column {plain(column.name)!r} holds complex numbers. Split it into two real columns.")
    if content in _NUMERIC_OBJECTS:
        return None
    return "category" if content == "categorical" else "date" if content in _DATE_OBJECTS else "text"
