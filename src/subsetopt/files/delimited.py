"""CSV and its relatives: from bytes to a grid of cells."""

import codecs
import itertools

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv

from subsetopt.arrays import Ints
from subsetopt.errors import InputError, warn
from subsetopt.files.grid import Grid
from subsetopt.files.layout import Layout
from subsetopt.files.records import Record, after_lines, read_records

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_BATCH_CELLS = 1_000_000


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


def split_text(text: bytes, layout: Layout, lines_before: int = 0) -> Grid:
    """Split UTF-8 text into the cells below the header. Text that comes after other lines has no header."""
    separator, header = layout.separator, layout.header
    skipped = 0 if lines_before else header.last_line
    split = _split_regular(text, layout, skipped, lines_before)
    cells, lines = split or _split_irregular(text, separator, header, skipped, lines_before)
    return Grid(header.cells, header.line, cells, lines, usual_decimal="." if separator in ", " else None)


def _split_regular(
    text: bytes, layout: Layout, skipped: int, lines_before: int
) -> tuple[list[pa.ChunkedArray], Ints] | None:
    """Split at Arrow's speed, or return None unless each line is one complete row."""
    separator, header, start = layout.separator, layout.header, after_lines(text, skipped)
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
    text: bytes, separator: str, header: Record, skipped: int, lines_before: int
) -> tuple[list[pa.ChunkedArray], Ints]:
    """Split record by record, which keeps count of lines and can name one that is ragged."""
    width = len(header.cells)
    named = max(position for position, name in enumerate(header.cells, 1) if name.strip())
    records = read_records(text, separator, skipped + 1, strict=True, lines_before=lines_before)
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


def _ragged(line: int, cells: list[str], header: Record, separator: str) -> InputError:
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
