"""Columns of numbers that may not be measurements. They stay as they are, with a warning."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from subsetopt.core.arrays import Flags, Floats
from subsetopt.core.wording import counted, listing
from subsetopt.data.notes import Notes
from subsetopt.data.table import Table

ROWS_TO_TELL_AN_IDENTIFIER = 30
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|key|no|nr|number|code|index))$|I[Dd]$")
_CODE_SIZES = [float("9" * digits + tail) for digits in range(2, 10) for tail in ("", ".9", ".99", "8", "7")]
_MISSING_CODES = np.sort([-9, *(sign * size for size in (*_CODE_SIZES, 777, 888, 7777, 8888) for sign in (-1, 1))])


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


class MissingCodes:
    """Finds values such as -999 or 9999 that lie well outside the other values of a named column."""

    def __init__(self, positions: Sequence[int]) -> None:
        self._positions = positions
        self._names: Sequence[Hashable] = ()
        self._least, self._greatest = np.full(len(positions), np.inf), np.full(len(positions), -np.inf)
        self._counts: Counter[tuple[int, float]] = Counter()

    def add(self, table: Table) -> None:
        if isinstance(table.names, range):
            return
        self._names, table = table.names, table.as_numbers(self._positions)
        least, greatest = table.ranges(self._positions)
        for k in np.flatnonzero(_is_code(least) | _is_code(greatest)).tolist():
            values = table.values[:, self._positions[k]]
            coded = _is_code(values)
            self._counts.update((k, code) for code in values[coded].tolist())
            others = values[~coded]
            least[k], greatest[k] = np.fmin.reduce(others, initial=np.inf), np.fmax.reduce(others, initial=-np.inf)
        self._least, self._greatest = np.fmin(self._least, least), np.fmax(self._greatest, greatest)

    def found(self) -> list[str]:
        return [
            f"{code:.12g} in {self._names[self._positions[k]]!r} ({counted(count, 'row')})"
            for (k, code), count in sorted(self._counts.items())
            if _stands_apart(code, count, self._least[k], self._greatest[k])
        ]


def report_missing_codes(notes: Notes, *searches: MissingCodes) -> None:
    if found := [each for search in searches for each in search.found()]:
        notes.caution(
            f"Probably a code for a missing value, but fitted as a number: {listing(found, str)}. "
            "If so, make it NaN, or read the file with na_values=."
        )


def _is_code(values: Floats) -> Flags:
    return _MISSING_CODES.take(_MISSING_CODES.searchsorted(values), mode="clip") == values


def _stands_apart(code: float, count: int, least: float, greatest: float) -> bool:
    """A long tail can end on 999 by chance, so a positive code must be further out than a negative one."""
    spread = greatest - least
    if not spread > 0:
        return False
    if code > 0:
        return code - greatest > (3 if count > 1 else 5) * spread
    if code == -9:
        return least >= 0 and count > 1
    return least >= 0 or least - code > spread
