"""Read the columns that say which group and which period each row belongs to."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Ints
from subsetopt.core.errors import InputError
from subsetopt.data.sample import beside, is_name
from subsetopt.data.table import Table, as_table, is_pandas
from subsetopt.data.text import read_levels, spelling, usual_spellings
from subsetopt.data.text_kinds import DATE

_DIGITS = re.compile(r"\d+", re.ASCII)
_YEAR_FIRST = re.compile(r"\d{4}\D", re.ASCII)


class RowLabels(NamedTuple):
    """A code for each row, or -1 for a gap, and what each code stands for.

    Attributes:
        position: Where the column is in the table, if it is there.
        respelled: Levels that were taken for another, which differs only in case or spacing.
    """

    name: Hashable
    codes: Ints
    levels: list[str]
    position: int | None = None
    respelled: tuple[str, ...] = ()

    def taking(self, rows: Ints | None) -> "RowLabels":
        """Return the labels of these rows, which have no gaps, without the levels that they lack."""
        codes = self.codes if rows is None else self.codes[rows]
        is_present = np.bincount(codes, minlength=len(self.levels)) > 0
        levels = [self.levels[k] for k in np.flatnonzero(is_present).tolist()]
        return self._replace(codes=(is_present.cumsum() - 1)[codes], levels=levels)


def read_groups(table: Table, given: Any, option: str) -> RowLabels:
    """Read values, or the column or index level of this name, as a categorical."""
    column, j, position = _column(table, given, option)
    codes, levels = column.levels(j)
    keys = list(map(spelling, levels)) if j in column.kinds else levels
    if len(set(keys)) == len(keys):
        return RowLabels(column.names[j], codes, levels, position)
    usual = usual_spellings(keys, np.bincount(codes + 1)[1:])
    respelled = tuple(level for k, level in enumerate(levels) if usual[k] != k)
    return RowLabels(column.names[j], np.array([*usual, -1])[codes], levels, position, respelled)


def read_periods(table: Table, given: Any) -> RowLabels:
    """Read times, or the index if `given` is None. The codes count the distinct times from the earliest."""
    import pandas as pd

    column, j, position = (_index(table, None), 0, None) if given is None else _column(table, given, "time")
    kind = column.kinds.get(j)
    if kind is None or kind == "date" or getattr(column.frame.dtypes.iloc[j], "ordered", False):
        codes, times = pd.factorize(column.values[:, j] if column.frame is None else column.frame.iloc[:, j], sort=True)
        return RowLabels(column.names[j], codes, [""] * len(times), position)
    codes, levels = column.levels(j)
    keys = _time_keys(column.names[j], levels)
    ranks, times = pd.factorize(pd.Series(keys), sort=True)
    return RowLabels(column.names[j], np.append(ranks, -1)[codes], [""] * len(times), position)


def holds_dates(index: Any) -> bool:
    """Say whether this is an index of dates, or of text that starts with one."""
    kind = index.inferred_type if is_pandas(index, "Index") and len(index) else None
    return kind in ("datetime64", "datetime", "date", "period") or (kind == "string" and _is_date(index[0]))


def are_sorted_dates(values: Any) -> bool:
    """Say whether an index or a column holds dates that run forwards or backwards, and do not stand still."""
    if is_pandas(values, "Series"):
        values = values.set_axis(values).index
    if not holds_dates(values):
        return False
    if values.inferred_type == "string":
        codes, levels = values.factorize()
        if codes.min() < 0 or (ranks := _date_ranks(levels.tolist())) is None:
            return False
        values = ranks.take(codes)
    return values.is_monotonic_increasing != values.is_monotonic_decreasing


def _is_date(cell: Any) -> bool:
    return isinstance(cell, str) and DATE.fullmatch(cell.strip()) is not None


def _date_ranks(levels: list[str]) -> Any:
    """Rank text as a file's dates, in a series. Return None if it is not all dates, or their order is in doubt."""
    import pandas as pd

    from subsetopt.files.words import date_readings

    text = pd.Series(levels).str.strip()
    orders = [dates.rank() for dates in date_readings(text, text[0])]
    return orders[0] if orders and orders[0].equals(orders[-1]) else None


def _column(table: Table, given: Any, option: str) -> tuple[Table, int, int | None]:
    """Return a table that holds the values, their place in it, and their place in the user's table."""
    if not is_name(given):
        if np.shape(given)[:1] != (len(table),):
            raise InputError(f"{option}= must name a column, or hold one label for each of the {len(table):,} rows.")
        return beside(table, given.to_numpy() if hasattr(given, "to_numpy") else given, option), 0, None
    if table.lookup.find(given) is None and given in getattr(table.row_labels, "names", ()):
        return _index(table, given), 0, None
    position = table.lookup.position(given, f"{option}=")
    return table, position, position


def _index(table: Table, level: Hashable) -> Table:
    index = table.row_labels if level is None else table.row_labels.get_level_values(level)
    return replace(as_table(index.to_frame(index=False)), names=[level])


def _time_keys(name: Hashable, levels: list[str]) -> list[Any]:
    """Order dates and numbers as such, and text like 2021-3 or 2021Q3 by its numbers. Other text has no sure order."""
    if levels and _is_date(levels[0]) and (ranks := _date_ranks(levels)) is not None:
        return ranks.tolist()
    shapes = {_DIGITS.sub("0", spelling(level)) for level in levels}
    if not (reading := read_levels(name, levels)).is_stray.any():
        return reading.values.tolist()
    if len(shapes) == 1 and all(_YEAR_FIRST.match(level.strip()) for level in levels):
        return [tuple(map(int, _DIGITS.findall(level))) for level in levels]
    odd = next((level for level in levels if not _YEAR_FIRST.match(level.strip())), levels[-1])
    raise InputError(
        f"time= needs dates, numbers or text of one form with the year first, but {name!r} has {odd!r}. "
        "Convert the column to dates."
    )
