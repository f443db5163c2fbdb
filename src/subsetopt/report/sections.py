"""A titled table, which a terminal, a notebook and the report each lay out in their own way."""

import re
import textwrap
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from subsetopt.core.wording import harmless
from subsetopt.report.numbers import told_apart

_WIDTH, _SCREEN = 100, 40
_NUMBER = re.compile(r"([-+<]?[\d.,]+(e[-+]\d+)?%?|-?inf%?|unknown|aliased|unbounded|reference|essential)?")


class Section(NamedTuple):
    """A table with a sentence before it and notes after it. Floats in the rows are rounded, column by column.

    Attributes:
        marked: The position of the chosen row.
        preview: How many rows a page shows of a long table until the reader unfolds it.
        may_abridge: Whether plain text, which cannot fold, keeps to those rows when the table passes a screen.
    """

    title: str
    lead: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    marked: int | None = None
    notes: Sequence[str] = ()
    preview: int = 8
    may_abridge: bool = False

    @property
    def cells(self) -> list[tuple[str, ...]]:
        return list(zip(*map(_shown, zip(*self.rows, strict=True)), strict=True))

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers."""
        return [all(map(_NUMBER.fullmatch, column)) for column in zip(*self.cells, strict=True)]

    @property
    def previewed(self) -> range:
        """The rows that a page shows at first: all of a short table, or else those around the chosen one."""
        count, shown = len(self.rows), self.preview
        if count <= 1.5 * shown:
            return range(count)
        start = min(max((self.marked or 0) - shown // 2, 0), count - shown)
        return range(start, start + shown)

    def text(self) -> str:
        if self.may_abridge and len(self.rows) > _SCREEN:
            shown = self.previewed
            marked = None if self.marked is None else self.marked - shown.start
            note = f"{len(shown)} of {len(self.rows):,} lines are shown. The report has them all."
            return self._replace(rows=[self.rows[at] for at in shown], marked=marked, notes=[note, *self.notes]).text()
        lines = [harmless(self.title), wrapped(self.lead)]
        if self.rows:
            rows = [tuple(map(harmless, self.header)), *self.cells] if self.header else self.cells
            sides = "".join(">" if numeric else "<" for numeric in self.numeric)
            if self.marked is not None:
                rows = [("*" * (at == self.marked), *row) for at, row in enumerate(rows, -bool(self.header))]
                sides = "<" + sides
            lines.append("\n" * bool(self.lead) + _table(rows, sides))
        return "\n".join(filter(None, [*lines, *(wrapped(f"- {note}", "    ") for note in self.notes)]))


def difference(before: Sequence[Hashable], after: Sequence[Hashable]) -> str:
    """Name the terms that enter (+) and leave (-)."""
    entering = [f"+{name}" for name in after if name not in before]
    return " ".join([*entering, *(f"-{name}" for name in before if name not in after)])


def wrapped(text: str, indent: str = "  ") -> str:
    return textwrap.fill(harmless(text), _WIDTH, initial_indent="  ", subsequent_indent=indent, break_on_hyphens=False)


def _shown(column: Sequence[Any]) -> list[str]:
    numbers = iter(told_apart([cell for cell in column if isinstance(cell, float)]))
    return [next(numbers) if isinstance(cell, float) else harmless(cell) for cell in column]


def _table(rows: Sequence[Sequence[str]], alignments: str) -> str:
    layouts = [f"{side}{max(len(row[j]) for row in rows)}" for j, side in enumerate(alignments)]
    return "\n".join(("  " + "  ".join(map(format, row, layouts))).rstrip() for row in rows)
