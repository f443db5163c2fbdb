"""CSV and its relatives, cut into cells. Arrow's parser does all the cutting."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from subsetopt.core.arrays import Ints
from subsetopt.core.errors import InputError

_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_ROW_END = b"\r\0\r"  # text holds neither character, since `to_utf8` has seen to it


class Records(NamedTuple):
    """Rows of any lengths: all their cells in order, and each row's first cell, number of cells and line."""

    cells: pa.ChunkedArray
    starts: Ints
    counts: Ints
    lines: Ints

    def to_lists(self) -> list[list[str]]:
        cells = self.cells.to_numpy().tolist()
        return [cells[start : start + count] for start, count in zip(self.starts, self.counts, strict=True)]

    def column(self, j: int) -> pa.ChunkedArray:
        return self.cells.take(pa.array(self.starts + j, mask=self.counts <= j))


def unpadded(text: bytes, separator: str, first_line: int | None = None) -> bytes:
    """Remove the blanks that would mislead the parser: those around quoted cells, and runs that separate cells.

    Given the number of its first line, text with a broken quote is refused, since the parser would let it pass.
    """
    if separator == " " and any(padding in b"\n%b\n" % text for padding in (b"  ", b"\t", b"\n ", b" \n")):
        text = re.sub(rb"(?m)((?<!\S)%b)|(?<!\S) +| +$" % _QUOTED, rb"\1", text.replace(b"\t", b" "))
    if b'"' not in text or _has_tight_quotes(text, separator):
        return text

    def bare(cell: re.Match[bytes]) -> bytes:
        if cell[1] is None and first_line is not None:
            line = first_line + text.count(b"\n", 0, cell.start())
            raise InputError(
                f"Line {line} has a quote that is not closed properly, or text after a closing quote. "
                'Put quotes around the whole cell, and write a quote inside it as "".'
            )
        return cell[1] or b""

    edge, pad = re.escape(separator.encode()) + b"\n", b"" if separator == " " else b" *"
    return re.sub(rb'(?<![^%b])%b(?:(%b)%b(?![^%b])|")' % (edge, pad, _QUOTED, pad, edge), bare, text)


def _has_tight_quotes(text: bytes, separator: str) -> bool:
    """Say, much faster than a pattern can, whether quotes come in pairs that touch the ends of their cells."""
    codes = np.frombuffer(text if text.endswith(b"\n") else text + b"\n", np.uint8)  # which also precedes byte 0
    quotes = np.flatnonzero(codes == ord('"'))
    outside = codes[quotes[::2] - 1].tobytes() + codes[quotes[1::2] + 1].tobytes()
    return len(quotes) % 2 == 0 and not outside.translate(None, b'\n"' + separator.encode())


def split_records(text: bytes, separator: str, first_line: int) -> Records:
    """Split rows of any lengths. The parser wants equal ones, so it gets each cell and each row's end as a row."""
    listed = (text.removesuffix(b"\n") + b"\n").replace(separator.encode(), b"\r").replace(b"\n", _ROW_END)
    try:
        cells = _parse(listed, separator, 1, (), column_types={"0": pa.string()}).column(0)
    except pa.ArrowInvalid as error:
        raise InputError("The file has a cell of enormous length. Look for a quote that is not closed.") from error
    breaks = pc.count_substring(cells, "\0").to_numpy()
    ends = np.flatnonzero(pc.equal(cells, "\0").to_numpy())
    if b'"' in text:
        cells = pc.replace_substring(pc.replace_substring(cells, _ROW_END.decode(), "\n"), "\r", separator)
    starts = np.append(0, ends + 1)[:-1]
    return Records(cells, starts, ends - starts, first_line + np.append(0, np.cumsum(breaks))[starts])


def split_regular(
    text: bytes, separator: str, width: int, types: Mapping[int, pa.DataType], gaps: Collection[str], decimal: str
) -> list[pa.ChunkedArray] | None:
    """Split at full speed, or return None unless each line is one complete row.

    A column without a type comes as numbers if all its cells are plain numbers or gaps, and else as text.
    """
    named = {str(j): kind for j, kind in types.items()}
    try:
        table = _parse(text, separator, width, ["", *gaps], column_types=named, decimal_point=decimal)
    except pa.ArrowInvalid:
        return None
    is_cut = b'"' in text and table.num_rows != text.count(b"\n") + (not text.endswith(b"\n"))
    return None if is_cut else table.columns


def _parse(text: bytes, separator: str, width: int, gaps: Collection[str], **conversion: Any) -> pa.Table:
    names = [str(j) for j in range(width)]
    block = min(max(len(text) // 4, 1 << 19, 8192 * width), 1 << 28)  # threads share blocks, which must hold any row
    return pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(column_names=names, block_size=block, use_threads=len(text) > block),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in text, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(null_values=gaps, true_values=[], false_values=[], check_utf8=False, **conversion),
    )
