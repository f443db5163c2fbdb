"""`lag(x, k)` in a formula. Each lag becomes a column of that name, before any row is dropped or sampled."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from subsetopt.core.arrays import Flags, Ints
from subsetopt.core.errors import InputError
from subsetopt.data.expression import lag_name
from subsetopt.data.row_labels import holds_dates, read_groups, read_periods
from subsetopt.data.table import Table, as_table

_LONGEST = 2**31
_CALL = re.compile(r"`[^`]*`|(?<![\w.])lag\s*\(\s*(?:`([^`]*)`|(\w+))\s*(?:,\s*(?:k\s*=\s*)?(\d+)\s*)?\)")


@dataclass(frozen=True)
class Lags:
    """
    Attributes:
        sources: For each lag's name, its column and its number of periods.
        time: The column of times, or None for the index.
        groups: The column of groups, if there is one.
    """

    sources: Mapping[Hashable, tuple[Hashable, int]]
    time: Hashable = None
    groups: Hashable = None

    def inputs(self, columns: Iterable[Hashable]) -> list[Hashable]:
        """Return the columns with each lag replaced by what it is computed from."""
        keys = [key for key in (self.time, self.groups) if key is not None]
        needs = ([self.sources[name][0], *keys] if name in self.sources else [name] for name in columns)
        return list(dict.fromkeys(name for some in needs for name in some))

    def add(self, table: Table, columns: Iterable[Hashable]) -> tuple[Table, Flags]:
        """Return the table with the lags among these columns that it lacks, and which rows have them all."""
        has_history = np.ones(len(table), bool)
        wanted = [str(name) for name in columns if name in self.sources and table.lookup.find(name) is None]
        if not wanted:
            return table, has_history
        if table.frame is None or (self.time is None and not holds_dates(table.row_labels)):
            raise InputError(f"{wanted[0]} needs a data frame with the times of its rows, as in training.")
        keys, periods = self._keys(table)
        order, lagged = np.argsort(keys), {}
        for name in wanted:
            source, k = self.sources[name]
            earlier = order[keys.searchsorted(keys - k, sorter=order)]
            is_found = (keys[earlier] == keys - k) & (periods >= k)
            column = table.frame.iloc[:, table.lookup.position(source, "lag()")]
            lagged[name] = column.array.take(np.where(is_found, earlier, -1), allow_fill=True)
            has_history &= is_found | (periods < 0)  # a gap in the times is reported as a gap
        import pandas as pd

        frame: Any = pd.concat([table.frame, pd.DataFrame(lagged, table.frame.index)], axis=1)
        frame.attrs = dict(table.frame.attrs)
        if isinstance(units := frame.attrs.get("units"), dict):
            frame.attrs["units"] = units | {k: units[self.sources[k][0]] for k in wanted if self.sources[k][0] in units}
        return as_table(frame), has_history

    def to_record(self) -> dict[str, Any]:
        return {"sources": list(self.sources.values()), "time": self.time, "groups": self.groups}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Lags":
        if not all(type(k) is int and 0 < k < _LONGEST for _, k in record["sources"]):
            raise ValueError("a lag is wrong")
        sources: Any = {lag_name(column, k): (column, k) for column, k in record["sources"]}
        return cls(sources, *(None if record[key] is None else str(record[key]) for key in ("time", "groups")))

    def _keys(self, table: Table) -> tuple[Ints, Ints]:
        """Return a number for each row that counts up through the periods of its group, and its period."""
        periods = read_periods(table, self.time).codes
        groups = 0 * periods if self.groups is None else read_groups(table, self.groups, "groups").codes
        is_placed = (periods >= 0) & (groups >= 0)
        keys = np.where(is_placed, groups * (periods.max() + 1) + periods, -1 - np.arange(len(table)))
        order = np.argsort(keys, kind="stable")
        for tie in np.flatnonzero(np.diff(keys[order]) == 0)[:1]:
            first, second = map(table.row_name, order[tie : tie + 2])
            remedy = "In a panel, name its units in groups=." if self.groups is None else "Remove one of them."
            raise InputError(f"lag() needs one row for each time in a group, but {first} and {second} tie. {remedy}")
        return keys, np.where(is_placed, periods, -1)


def lags_in(formula: Any) -> dict[Hashable, tuple[Hashable, int]]:
    """Return the column and the number of periods of each lag in a formula, by its name."""
    calls = _CALL.findall(formula) if isinstance(formula, str) else []
    pairs = [(quoted or word, int(k or 1)) for quoted, word, k in calls if quoted or word]
    return {lag_name(column, k): (column, k) for column, k in pairs if 0 < k < _LONGEST}
