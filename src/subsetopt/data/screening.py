"""Look for columns that are not what their type says, or that make poor candidates."""

import re
from collections.abc import Sequence

import numpy as np

from subsetopt.data.notes import Notes
from subsetopt.data.sample import Sample
from subsetopt.data.table import Table, number_in
from subsetopt.errors import InputError
from subsetopt.wording import listing

ROWS_TO_TELL_AN_IDENTIFIER = 30
_DATE = re.compile(r"(\d{4}([-/])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d)([ T]\d\d?:\d\d.*)?")
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|key|no|nr|number|code|index))$|I[Dd]$")
_REMEDY = "categorical= makes a column a candidate, and exclude= leaves it out without this warning."


def unusable_columns(sample: Sample, positions: Sequence[int], notes: Notes) -> set[int]:
    """Return the dates and the text with too many levels, among columns that the user has not called categorical."""
    table = sample.table
    dates, free_text, spelled_numbers = [], [], []
    for j in sorted(table.kinds.keys() & positions):
        if table.kinds[j] == "date":
            dates.append(j)
        elif table.kinds[j] == "text" and not np.isnan(table.values[:, j]).all():
            codes, levels = table.levels(j)
            is_number = ~np.isnan([number_in(level) for level in levels])
            _refuse_stray_text(table, j, codes, levels, is_number)
            if is_number.all():
                spelled_numbers.append(j)
            if all(map(_DATE.fullmatch, levels)):
                dates.append(j)
            elif len(levels) > sample.n / 2:
                free_text.append(j)
    findings = [
        (spelled_numbers, "Numbers stored as text count as levels: {}. Convert them, or confirm it with categorical=."),
        (dates, "Dates and times are not candidates: {}. " + _REMEDY),
        (free_text, "Text with more levels than half the rows is not a candidate: {}. " + _REMEDY),
    ]
    for found, sentence in findings:
        if found:
            notes.caution(sentence.format(listing(table.names[j] for j in found)))
    return {*dates, *free_text}


def note_identifiers(table: Table, positions: Sequence[int], notes: Notes) -> None:
    """Point out named columns of distinct whole numbers that count the rows, or are named like an identifier."""
    if isinstance(table.names, range) or len(table) < ROWS_TO_TELL_AN_IDENTIFIER:
        return
    head = table.values[:ROWS_TO_TELL_AN_IDENTIFIER, positions]
    found = []
    for j in np.array(positions, np.int64)[_distinct_and_whole(head)]:
        column = table.values[:, j]
        counts_rows = np.ptp(column) == len(column) - 1
        if (counts_rows or _IDENTIFIER_NAME.search(str(table.names[j]))) and _distinct_and_whole(column):
            found.append(table.names[j])
    if found:
        notes.caution(f"Probably an identifier, not a measurement: {listing(found)}. If so, name it in exclude=.")


def _distinct_and_whole(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values, axis=0)
    return (values == np.floor(values)).all(axis=0) & (ordered[1:] > ordered[:-1]).all(axis=0)


def _refuse_stray_text(
    table: Table, position: int, codes: np.ndarray, levels: list[str], is_number: np.ndarray
) -> None:
    """A column is numeric if most of its cells are, or if it has many numbers and little else, such as "?"."""
    numeric_cells = is_number[codes[codes >= 0]]
    if numeric_cells.all() or not (numeric_cells.mean() > 0.5 or is_number.mean() > 0.9):
        return
    row = int(((codes >= 0) & ~is_number[codes]).argmax())
    others = int((~numeric_cells).sum()) - 1
    raise InputError(
        f"Column {table.names[position]!r} holds numbers, but has {levels[codes[row]]!r} in {table.row_name(row)}"
        f"{f', and text in {others:,} more' if others else ''}. "
        "Correct or empty such cells, or name the column in categorical= or exclude=."
    )
