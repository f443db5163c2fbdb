"""CSV and its relatives: from bytes to a grid of cells."""

import codecs
import contextlib
import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv

from subsetopt.arrays import Ints
from subsetopt.errors import InputError, warn
from subsetopt.files.column import SAMPLE
from subsetopt.files.grid import Grid
from subsetopt.files.header import find_header

_SEPARATORS = ",;\t| "
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_PLAIN_NUMBER = re.compile(r"(-?\d+(\.\d+)?([eE][-+]?\d+)?)?")
_HEAD_CELLS = 20_000
_BATCH_CELLS = 1_000_000


class _Record(NamedTuple):
    line: int
    last_line: int
    cells: list[str]


class Layout(NamedTuple):
    """How a file looks when it is split at one separator. Of two layouts, the one of greater merit is believed.

    The `fractional` columns start with plain decimal numbers, so Arrow may try to read them as such.
    """

    separator: str
    header: _Record
    merit: tuple[object, ...]
    fractional: Collection[int] = ()


def to_utf8(content: bytes, encoding: str | None) -> bytes:
    """Return the text of a file as UTF-8, with one kind of line end."""
    # A table has too few words to judge by: given more choice or a longer sample, the library garbles valid UTF-8.
    match = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=1, preemptive_behaviour=False, cp_isolation=[encoding] if encoding else _ENCODINGS
    ).best()
    if match is None:
        raise InputError(
            f"The file is not {encoding or 'Unicode or Western Windows'} text, a workbook or Parquet. "
            'If it is text, name its encoding, such as encoding="cp1250".'
        )
    if not encoding and match.encoding == "cp1252":
        warn('The file is read as cp1252. If names look wrong, name another code page, such as encoding="cp1250".')
    text = (content if match.encoding == "utf_8" else str(match).encode()).removeprefix(codecs.BOM_UTF8)
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def find_layout(text: bytes, wanted: Collection[str], separator: str | None) -> Layout:
    """Find the separator of UTF-8 text, and its header, which holds a wanted name if any row does."""
    declared = re.match(rb'"?sep=([ -~\t])"?[,;]*\n', text)  # a line for Excel
    separators = separator or (declared[1].decode() if declared else _SEPARATORS)
    layouts = [layout for each in separators if (layout := _layout(text, each, wanted, start=2 if declared else 1))]
    if not layouts:
        raise InputError("The file holds no table. It needs a line of column names, and a line for each row.")
    return max(layouts, key=lambda layout: layout.merit)


def fractional_columns(text: bytes, layout: Layout) -> list[int]:
    """Return the columns that start with plain decimal numbers, if no cell below can hold a decimal comma."""
    header = layout.header
    if layout.separator != "," or text.find(b'"', _after_lines(text, header.last_line)) >= 0:
        return []
    rows = [record.cells for record in itertools.islice(_records(text, ",", header.last_line + 1, strict=False), 5)]
    columns = enumerate(itertools.islice(zip(*rows, strict=False), len(header.cells)))
    return [j for j, cells in columns if all(map(_PLAIN_NUMBER.fullmatch, cells)) and "." in "".join(cells)]


def split_text(text: bytes, layout: Layout, lines_before: int = 0) -> Grid:
    """Split UTF-8 text into the cells below the header. Text that comes after other lines has no header."""
    separator, header = layout.separator, layout.header
    skipped = 0 if lines_before else header.last_line
    split = _split_regular(text, layout, skipped, lines_before)
    cells, lines = split or _split_irregular(text, separator, header, skipped, lines_before)
    return Grid(header.cells, header.line, cells, lines, usual_decimal="." if separator in ", " else None)


def _records(text: bytes, separator: str, start: int, strict: bool, lines_before: int = 0) -> Iterator[_Record]:
    """Yield the records from line `start` on."""
    lines = itertools.islice(io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline=""), start - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = start = start + lines_before
    try:
        for cells in reader:
            yield _Record(line, start + reader.line_num - 1, cells)
            line = start + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"Line {line} has a quote that is not closed properly, or a huge cell ({error}). "
            'Put quotes around the whole cell, and write a quote inside it as "".'
        ) from error


def _layout(text: bytes, separator: str, wanted: Collection[str], start: int) -> Layout | None:
    head, size = [], 0
    with contextlib.suppress(InputError):  # the wrong separator can make any line look broken
        for record in itertools.islice(_records(text, separator, start, strict=False), SAMPLE):
            head.append(record)
            size += len(record.cells)
            if size > _HEAD_CELLS and len(head) > 10:
                break
    found = find_header([record.cells for record in head], wanted)
    if found is None:
        return None
    header = head[found.row]
    rows = [record.cells for record in head[found.row + 1 :] if "".join(record.cells).strip()]
    if _omits_row_labels(header.cells, rows, separator):
        header = header._replace(cells=["", *header.cells])
    width = len(header.cells)
    fitting = sum(len(row) == width for row in rows) / len(rows) if rows and width > 1 else 0.0
    # Spaces also separate words, so they count only if most rows fit, under a header that is known or comes first.
    plausible = separator != " " or (fitting > 0.5 and (found.merit[0] > 0 or found.row == 0))
    return Layout(separator, header, (plausible, found.merit, fitting, -header.line, width))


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


def _after_lines(text: bytes, lines: int) -> int:
    start = 0
    for _ in range(lines):
        start = text.find(b"\n", start) + 1 or len(text)
    return start


def _split_regular(
    text: bytes, layout: Layout, skipped: int, lines_before: int
) -> tuple[list[pa.ChunkedArray], Ints] | None:
    """Split at Arrow's speed, or return None unless each line is one complete row."""
    separator, header, start = layout.separator, layout.header, _after_lines(text, skipped)
    quoted = text.find(b'"', start) >= 0
    last_line = text[text.rfind(b"\n", 0, -1) + 1 :]
    if quoted and (f'{separator} "'.encode() in text or b'\n "' in text or last_line.count(b'"') % 2):
        return None  # Arrow takes a quote after a space literally, and lets the last one stay open
    if separator == " " and (b"  " in text or b"\n " in text):
        return None
    names = [str(position) for position in range(len(header.cells))]
    types = dict.fromkeys(names, pa.string()) | {names[j]: pa.float64() for j in layout.fractional}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)[start:]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=min(max(1 << 23, 8192 * len(names)), 1 << 30)),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], check_utf8=False),
        )
    except pa.ArrowInvalid:
        as_text = layout._replace(fractional=())
        return _split_regular(text, as_text, skipped, lines_before) if layout.fractional else None
    if table.num_rows != text.count(b"\n", start) + (not text.endswith(b"\n")):
        return None
    return table.columns, np.arange(table.num_rows) + lines_before + skipped + 1


def _split_irregular(
    text: bytes, separator: str, header: _Record, skipped: int, lines_before: int
) -> tuple[list[pa.ChunkedArray], Ints]:
    """Split record by record, which keeps count of lines and can name one that is ragged."""
    width = len(header.cells)
    named = max(position for position, name in enumerate(header.cells, 1) if name.strip())
    records = _records(text, separator, skipped + 1, strict=True, lines_before=lines_before)
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    lines = []
    while batch := list(itertools.islice(records, 1 + _BATCH_CELLS // width)):
        for line, _, cells in batch:
            if len(cells) != width:
                if "".join(cells[width:] if len(cells) >= named else cells).strip():
                    raise _ragged(line, cells, header, separator)
                cells[:] = cells[:width] + [""] * (width - len(cells))
            lines.append(line)
        for column, chunk in zip(chunks, zip(*(record.cells for record in batch), strict=True), strict=True):
            column.append(pa.array(chunk, pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks], np.array(lines, np.int64)


def _ragged(line: int, cells: list[str], header: _Record, separator: str) -> InputError:
    shown = separator.join(cells)
    remedy = (
        f"Put quotes around any cell that holds {separator!r}."
        if len(cells) > len(header.cells)
        else "Complete the line, or delete it."
    )
    return InputError(
        f"Line {line} has {len(cells)} cell{'s' * (len(cells) != 1)}, but the header on line {header.line} has "
        f"{len(header.cells)}: {shown[:60] + '...' * (len(shown) > 60)!r}. {remedy}"
    )
