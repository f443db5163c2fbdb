"""The cells of a text file or a worksheet, and which of its rows and columns are the table."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from subsetopt.core.arrays import Flags, Ints
from subsetopt.core.errors import InputError, warn
from subsetopt.files.column import Column
from subsetopt.files.header import NUMBER
from subsetopt.files.numbers import PUNCTUATION

_ROW_LABELS = ("", "Unnamed: 0")  # as R and pandas write them, and as pandas writes them after reading them back
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|totaal):?", re.IGNORECASE)
_MOST_CAPTIONS = 3


@dataclass(frozen=True, eq=False)
class Grid:
    """A header and the cells below it, as they stand in the file.

    Attributes:
        cells: For each name, a column of text, or of numbers where their values are beyond doubt.
        lines: The line on which each row starts, from 1.
        marks: The decimal mark of those numbers, with a cell that shows it.
        usual_decimal: The decimal mark of such files, if it can be relied on when no cell shows it.
    """

    names: list[str]
    header_line: int
    cells: list[pa.ChunkedArray]
    lines: Ints
    marks: dict[str, str] = field(default_factory=dict)
    usual_decimal: str | None = None

    def columns(self, gaps: Collection[str], is_start: bool, is_end: bool) -> list[Column]:
        """Return the columns of data, without padding, row labels, captions or a last row called "Total"."""
        markers = pa.array(["", *gaps], pa.string())
        columns = [
            Column(name, _trim(cells, markers), self.lines) for name, cells in zip(self.names, self.cells, strict=True)
        ]
        columns = keep_rows(columns, filled_rows(self.cells))
        edges = [(_has_captions, 0, "units or captions")] * _MOST_CAPTIONS * is_start
        for is_not_data, row, kind in edges + [(_has_totals, -1, "totals")] * is_end:
            if len(lines := columns[0].lines) > 2 and is_not_data(columns):
                warn(f"Line {lines[row]} is left out, since it holds {kind} rather than data.")
                columns = keep_rows(columns, lines != lines[row])
        if not len(columns[0].lines):
            raise InputError(f"There are no rows of data below the header on line {self.header_line}.")
        return _named(columns, self.header_line)


def filled_rows(columns: Sequence[pa.ChunkedArray]) -> Flags:
    filled = np.zeros(len(columns[0]), bool)
    for cells in columns:
        trimmed = _trim(cells, pa.array([""]))
        filled |= trimmed.is_valid().to_numpy() if trimmed.null_count else True
        if filled.all():
            break
    return filled


def keep_rows(columns: list[Column], rows: Flags) -> list[Column]:
    if rows.all():
        return columns
    flags, lines = pa.array(rows), columns[0].lines[rows]
    return [Column(column.name, column.cells.filter(flags), lines) for column in columns]


def _trim(cells: pa.ChunkedArray, gaps: pa.Array) -> pa.ChunkedArray:
    if not pa.types.is_string(cells.type):
        return cells
    trimmed = pc.utf8_trim_whitespace(cells)
    is_gap = pc.is_in(trimmed, gaps)
    if pc.any(is_gap).as_py():
        return pc.if_else(is_gap, None, trimmed)
    return cells if trimmed.equals(cells) else trimmed  # a clean file is not held twice


def _is_number(cell: pa.Scalar) -> bool:
    return cell.is_valid and bool(NUMBER.match(str(cell.as_py())))


def _has_captions(columns: list[Column]) -> bool:
    """Say whether the first row holds no number above several columns of numbers, and more than marks of gaps."""
    if any(_is_number(column.cells[0]) for column in columns):
        return False
    captions = [each.cells[0].as_py() for each in columns if any(map(_is_number, each.cells[1 : _MOST_CAPTIONS + 2]))]
    return len(captions) > 1 and any(caption and not re.fullmatch(PUNCTUATION, caption) for caption in captions)


def _has_totals(columns: list[Column]) -> bool:
    """Say whether the last row starts with a word such as "Total", which no other row has there."""
    cells = next((column.cells for column in columns if column.cells[-1].is_valid), None)
    if cells is None or not _TOTAL.fullmatch(str(cells[-1].as_py())):
        return False
    return pc.index(cells, cells[-1]).as_py() == len(cells) - 1


def _named(columns: list[Column], header_line: int) -> list[Column]:
    used = [(position, column) for position, column in enumerate(columns, 1) if column.name or not column.is_empty]
    if len(used) > 1 and used[0][1].name in _ROW_LABELS:
        del used[0]
    for position, column in used:
        if not column.name:
            row = pc.index(column.cells.is_valid(), True).as_py()
            raise InputError(
                f"Column {position} has no name in the header on line {header_line}, but holds "
                f"{str(column.cells[row])!r} on line {column.lines[row]}. Name the column, or delete it."
            )
    return [column for _, column in used]
