"""Which separator a text file uses, where its header is, and its cells below that."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from subsetopt.core.errors import InputError
from subsetopt.files.column import SAMPLE
from subsetopt.files.delimited import Records, split_records, split_regular, unpadded
from subsetopt.files.grid import Grid, filled_rows
from subsetopt.files.header import Header, find_header, name_columns
from subsetopt.files.numbers import AMBIGUOUS
from subsetopt.files.settings import Settings

_SEPARATORS = ",;\t| "
_PLAIN_NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?")
_SEVERAL_NUMBERS = re.compile(r"(?!-?\d{1,3}( \d{3})+(\.\d+)?$) *-?[\d.]+( +-?[\d.]+)+ *")  # unlike 1 234
_HEAD_BYTES = 1 << 14


@dataclass(frozen=True)
class Layout:
    """How a file starts when it is split at one separator. Of two layouts, the one of greater merit is believed.

    Attributes:
        rows: The first rows below the header.
        lines: The line of each of the first rows, from the top, and the line that follows them.
        fits: Whether each of those rows has a cell for each name.
    """

    separator: str
    header: Header
    rows: list[list[str]]
    lines: list[int]
    fits: bool
    merit: tuple[object, ...]

    def split(self, text: bytes, settings: Settings, lines_before: int = 0) -> Grid:
        """Split UTF-8 text into the cells below the header. Text that comes after other lines has no header."""
        separator, names = self.separator, name_columns(self.header.cells, settings.wanted)
        first = lines_before + 1 if lines_before else self.lines[self.header.end]
        body = unpadded(text if lines_before else text[_after_lines(text, first - 1) :], separator, first)
        types, marks = self._types(names, settings)
        mark, width, gaps = settings.decimal or next(iter(marks), "."), len(names), settings.gaps
        is_settled = bool(settings.decimal or marks or (separator == "," and b'"' not in body))
        is_hexadecimal = any(letter in body and b"0" + letter in body for letter in (b"x", b"X"))  # Arrow reads these
        cells = None if is_hexadecimal else split_regular(body, separator, width, types, gaps, mark)
        # Only the text tells a blank row from one of gaps, or settles a mark that the first rows do not show.
        if not cells or not filled_rows(cells).all() or not (is_settled or all(c.type != "double" for c in cells)):
            cells = split_regular(body, separator, width, dict.fromkeys(range(width), pa.string()), gaps, mark)
        if cells:
            lines = np.arange(len(cells[0])) + first
        else:
            records = split_records(body, separator, first)
            self._refuse_ragged(records, names)
            cells, lines = [records.column(j) for j in range(len(names))], records.lines
        return Grid(names, self._header_line, cells, lines, marks, "." if separator in ", " else None)

    @property
    def _header_line(self) -> int:
        return self.lines[max(self.header.end - 1, 0)]

    def _types(self, names: list[str], settings: Settings) -> tuple[dict[int, pa.DataType], dict[str, str]]:
        """Guess the columns' types from the first row, and quote a plain number that shows the decimal mark."""
        rows = [row for row in self.rows[:10] if len(row) == len(names)] or [[""] * len(names)]
        gaps, text, types = {"", *settings.gaps}, {*settings.text, *settings.copied}, {}
        for j, (name, cell) in enumerate(zip(names, rows[0], strict=True)):
            number = _PLAIN_NUMBER.fullmatch(cell)
            if name in text or not (number or cell in gaps):
                types[j] = pa.string()
            elif number and number[1]:
                types[j] = pa.float64()
        for j, name in enumerate(names[:SAMPLE]):
            numbers = [_PLAIN_NUMBER.fullmatch(row[j]) for row in rows if row[j] not in gaps]
            for number in numbers if all(numbers) and name not in settings.text else ():
                if number and number[1] and not re.fullmatch(AMBIGUOUS, number[0]):
                    return types, {number[1][0]: f"{number[0]!r} (column {name!r})"}
        return types, {}

    def _refuse_ragged(self, records: Records, names: list[str]) -> None:
        """Refuse a row that lacks the cell of a named column, or has more. Blank cells and blank rows do no harm."""
        width, named = len(names), max((j for j, name in enumerate(names, 1) if name), default=0)
        filled = np.append(0, np.cumsum(pc.not_equal(pc.utf8_trim_whitespace(records.cells), "").to_numpy()))
        harmless = np.where(records.counts < named, 0, np.minimum(records.counts, width))
        for row in np.flatnonzero(filled[records.starts + records.counts] > filled[records.starts + harmless])[:1]:
            count = records.counts[row]
            shown = self.separator.join(records.cells.slice(records.starts[row], count).to_pylist())
            quoting = f"Put quotes around any cell that holds {self.separator!r}."
            raise InputError(
                f"Line {records.lines[row]} has {count} cell{'s' * int(count != 1)}, but the header on line "
                f"{self._header_line} has {width}: {shown[:60] + '...' * (len(shown) > 60)!r}. "
                + (quoting if count > width else "Complete the line, or delete it.")
            )


def find_layout(text: bytes, settings: Settings) -> Layout:
    """Find the separator of UTF-8 text, and its header, which holds a wanted name if any row does."""
    declared = re.match(rb'"?sep=([ -!#-~\t])"?[,;]*\n', text)  # a line for Excel
    skipped = max(settings.skip_rows, bool(declared))
    start = _after_lines(text, skipped)
    end = min(_after_lines(text, SAMPLE, start), _after_lines(text, 4, start + _HEAD_BYTES))
    head = text[start:end]
    separators = settings.separator or (declared[1].decode() if declared else _SEPARATORS)
    present = [each for each in separators if each.encode() in head]
    layouts = []
    for separator in present + [each for each in separators if each not in present][:1]:  # for a single column
        layouts.append(layout := _layout(head, separator, settings, skipped + 1))
        if layout and layout.fits and separator in ",;" and present in ([separator], [separator, " "]):
            break
    best = max(filter(None, layouts), key=lambda layout: layout.merit, default=None)
    if best is None:
        raise InputError("The file holds no table. It needs a line of column names, and a line for each row.")
    best.header.check(best.lines)
    return best


def _layout(head: bytes, separator: str, settings: Settings, first_line: int) -> Layout | None:
    records = split_records(unpadded(head, separator), separator, first_line)
    rows, lines = records.to_lists(), [*records.lines.tolist(), first_line + head.count(b"\n") + 1]
    rows = [row[1:] if row[0] == "#" and len(row) > len(rows[-1]) else row for row in rows]  # as NumPy writes names
    if (header := find_header(rows, settings)) is None:
        return None
    cells, rows = header.cells, [row for row in rows[header.end :] if "".join(row).strip()]
    if rows and "." in rows[0][0] and _PLAIN_NUMBER.fullmatch(rows[0][0]):  # or else "# " may stand for "number of"
        cells[0] = cells[0].removeprefix("# ")
    if settings.header is not False and _omits_row_labels(cells, rows, separator):
        cells.insert(0, "")
    fitting = sum(len(row) == len(cells) for row in rows) / len(rows) if rows and len(cells) > 1 else 0.0
    # Blanks also separate words, so they count only if most rows fit, under a header that is known or comes first.
    plausible = separator != " " or (fitting > 0.5 and (header.merit[0] > 0 or header.end <= 1))
    # Other things being equal, blanks lose to any separator that does not leave several numbers in one cell.
    first = rows[0][:SAMPLE] if rows else []
    likelihood = 1 if separator == " " else 0 if any(map(_SEVERAL_NUMBERS.fullmatch, first)) else 2
    numbers = sum(bool(_PLAIN_NUMBER.fullmatch(cell)) for cell in first)
    merit = plausible, header.merit, fitting, -lines[header.end], likelihood, numbers, len(cells)
    return Layout(separator, header, rows, lines, fitting == 1, merit)


def _omits_row_labels(header: list[str], rows: list[list[str]], separator: str) -> bool:
    """Recognise R's `write.table`, whose header has no cell above the row labels.

    With commas, an extra cell in each row is as likely to come from a decimal comma, so it stays an error.
    """
    return (
        separator != ","
        and all(len(row) == len(header) + 1 for row in rows)
        and any(row[-1].strip() for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )


def _after_lines(text: bytes, lines: int, start: int = 0) -> int:
    """Return the position at which so many more lines have ended."""
    for _ in range(min(lines, len(text))):
        start = text.find(b"\n", start) + 1 or len(text)
    return start
