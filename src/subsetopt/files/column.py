"""A column of a file, whose cells know their lines."""

from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from subsetopt.core.arrays import Ints

SAMPLE = 100
"""How many rows are enough to show the layout of a file or the kind of a column."""


@dataclass(frozen=True, eq=False)
class Column:
    """Text, or a workbook's numbers, with nulls for gaps. The name is empty if the header gives none."""

    name: str
    cells: pa.ChunkedArray
    lines: Ints

    @property
    def is_text(self) -> bool:
        return pa.types.is_string(self.cells.type)

    @property
    def is_empty(self) -> bool:
        return self.cells.null_count == len(self.cells)

    def holding(self, cells: pa.ChunkedArray) -> Self:
        return replace(self, cells=cells)

    def sample(self) -> list[str]:
        """Return the first cells that are not gaps."""
        return (self.cells.drop_null() if self.cells.null_count else self.cells)[:SAMPLE].to_numpy().tolist()

    def matches(self, pattern: str) -> pa.ChunkedArray:
        """Flag the cells that match as a whole. Gaps stay null."""
        return pc.match_substring_regex(self.cells, f"^(?:{pattern})$")

    def quote_first(self, flags: pa.ChunkedArray) -> str | None:
        """Describe the first flagged cell for a message, or return None if no cell is flagged."""
        row = pc.index(flags, True).as_py()
        return None if row < 0 else f"{self.cells[row].as_py()!r} (column {self.name!r}, line {self.lines[row]})"
