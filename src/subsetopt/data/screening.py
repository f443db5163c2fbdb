"""Look for columns that are not what their type says, or that make poor candidates."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np

from subsetopt.data.census import Census
from subsetopt.data.notes import Notes
from subsetopt.data.table import Kind, Table, number_in
from subsetopt.errors import InputError
from subsetopt.wording import listing

ROWS_TO_TELL_AN_IDENTIFIER = 30
_DATE = re.compile(r"(\d{4}([-/])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d)([ T]\d\d?:\d\d.*)?")
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|key|no|nr|number|code|index))$|I[Dd]$")
_REMEDY = "categorical= makes a column a candidate, and exclude= leaves it out without this warning."


def unusable_columns(
    names: Sequence[Hashable],
    kinds: Mapping[int, Kind],
    census_of: Callable[[int], Census],
    n: float,
    positions: Sequence[int],
    notes: Notes,
) -> set[int]:
    """Return the dates and the text with too many levels, among columns that the user has not called categorical."""
    dates, free_text, spelled_numbers = [], [], []
    for j in sorted(kinds.keys() & positions):
        if kinds[j] == "date":
            dates.append(j)
        elif kinds[j] == "text":
            census = census_of(j)
            codes, levels = census.table.levels(census.position)
            if not levels:
                continue
            is_number = ~np.isnan([number_in(level) for level in levels])
            _refuse_stray_text(census, codes, levels, is_number)
            if is_number.all():
                spelled_numbers.append(j)
            if all(map(_DATE.fullmatch, levels)):
                dates.append(j)
            elif len(levels) > n / 2 or not census.is_complete:
                free_text.append(j)
    findings = [
        (spelled_numbers, "Numbers stored as text count as levels: {}. Convert them, or confirm it with categorical=."),
        (dates, "Dates and times are not candidates: {}. " + _REMEDY),
        (free_text, "Text with more levels than half the rows is not a candidate: {}. " + _REMEDY),
    ]
    for found, sentence in findings:
        if found:
            notes.caution(sentence.format(listing(names[j] for j in found)))
    return {*dates, *free_text}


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


def _refuse_stray_text(census: Census, codes: np.ndarray, levels: list[str], is_number: np.ndarray) -> None:
    """A column is numeric if most of its cells are, or if it has many numbers and little else, such as "?"."""
    table, position = census.table, census.position
    cells = np.bincount(codes + 1, census.rows)[1:]
    if is_number.all() or not (cells[is_number].sum() > cells.sum() / 2 or is_number.mean() > 0.9):
        return
    row = int(((codes >= 0) & ~is_number[codes]).argmax())
    others = int(cells[~is_number].sum()) - 1
    raise InputError(
        f"Column {table.names[position]!r} holds numbers, but has {levels[codes[row]]!r} in {table.row_name(row)}"
        f"{f', and text in {others:,} more' if others else ''}. "
        "Correct or empty such cells, or name the column in categorical= or exclude=."
    )
