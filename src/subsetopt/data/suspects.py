"""Columns of numbers that may not be measurements. They stay as they are, with a warning."""

import re
from collections.abc import Hashable, Sequence

import numpy as np

from subsetopt.data.notes import Notes
from subsetopt.data.table import Table
from subsetopt.wording import listing

ROWS_TO_TELL_AN_IDENTIFIER = 30
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|key|no|nr|number|code|index))$|I[Dd]$")


class Identifiers:
    """Finds named columns of distinct whole numbers that count the rows, or are named like an identifier.

    Values are compared within each batch of rows, which is evidence enough for a caution.
    """

    def __init__(self, positions: Sequence[int]) -> None:
        self._suspects = np.array(positions, np.int64)
        self._names: Sequence[Hashable] = ()
        self._ranges: dict[int, tuple[float, float]] = {}
        self._rows = 0

    def add(self, table: Table) -> None:
        self._names, self._rows = table.names, self._rows + len(table)
        if isinstance(table.names, range):
            return
        for rows in (ROWS_TO_TELL_AN_IDENTIFIER, len(table)):  # the first few clear most columns cheaply
            self._suspects = self._suspects[_distinct_and_whole(table.values[:rows, self._suspects])]
        for j in self._suspects.tolist():
            least, greatest = self._ranges.get(j, (np.inf, -np.inf))
            self._ranges[j] = min(least, table.values[:, j].min()), max(greatest, table.values[:, j].max())

    def report(self, notes: Notes, given_rows: int) -> None:
        """`given_rows` also counts the rows that were dropped, which leave holes in a count."""
        if isinstance(self._names, range) or self._rows < ROWS_TO_TELL_AN_IDENTIFIER:
            return
        found = [
            self._names[j]
            for j in self._suspects.tolist()
            if np.ptp(self._ranges[j]) < given_rows or _IDENTIFIER_NAME.search(str(self._names[j]))
        ]
        if found:
            notes.caution(f"Probably an identifier, not a measurement: {listing(found)}. If so, name it in exclude=.")


def _distinct_and_whole(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values, axis=0)
    return (values == np.floor(values)).all(axis=0) & (ordered[1:] > ordered[:-1]).all(axis=0)
