"""From a path or a stream to a data frame."""

import codecs
import contextlib
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from subsetopt.errors import InputError, nearest, warn
from subsetopt.files.column import SAMPLE, Column
from subsetopt.files.delimited import split_text, to_utf8
from subsetopt.files.grid import Grid
from subsetopt.files.header import check_names, name_columns
from subsetopt.files.layout import Layout, find_layout, fractional_columns
from subsetopt.files.numbers import read_numbers
from subsetopt.files.words import read_text, read_words
from subsetopt.files.workbook import split_workbook

GAPS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
PARQUET_SIGNATURE = b"PAR1\x15"
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    source: str | os.PathLike[str] | BinaryIO,
    target: str | None = None,
    *,
    names: Collection[str] = (),
    text: Collection[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    gaps: Collection[str] = GAPS,
) -> pd.DataFrame:
    """Read delimited text, a workbook or Parquet, as people and programs save them.

    The frame's index holds each row's line in the file. An unnamed first column holds row labels, and is left out.

    Args:
        source: A path, or a stream of bytes. The content shows the format.
        target: A column that must exist. The header is the first row that holds its name, in any letter case.
        names: Other columns to expect. They take this spelling, and mark the header if there is no target.
        text: Columns to keep as they are written, such as codes with leading zeros.
        separator: The character between cells. By default, whichever of comma, semicolon, tab, bar and space fits.
        decimal: "." or ",". By default the cells show it, and a file in which they do not is refused.
        encoding: The encoding of a text file. By default it is detected.
        sheet: The sheet of a workbook. By default, the first that holds the target.
        gaps: What stands for a missing value, besides an empty cell.

    >>> import io
    >>> read_table(io.BytesIO(b"Rents;\\narea;Rent\\n41,5;1.250\\n"), "rent")
          area  rent
    line...
    3     41.5  1250
    """
    return Reader(target, names, text, separator, decimal, encoding, sheet, gaps).read(source)


@dataclass
class Reader:
    """The settings of `read_table`, and the steps that follow from them."""

    target: str | None = None
    names: Collection[str] = ()
    text: Collection[str] = ()
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    gaps: Collection[str] = GAPS

    def __post_init__(self) -> None:
        _check_options(self.separator, self.decimal, self.encoding)
        lists = self.names, self.text, self.gaps
        self.names, self.text, self.gaps = ([each] if isinstance(each, str) else each for each in lists)

    @cached_property
    def landmarks(self) -> set[str]:
        """The names that mark the header."""
        return {*self.names, *self.text} if self.target is None else {self.target}

    @cached_property
    def wanted(self) -> set[str]:
        """All the names that the caller expects."""
        return {*self.landmarks, *self.names, *self.text}

    def read(self, source: str | os.PathLike[str] | BinaryIO) -> pd.DataFrame:
        content = _read_bytes(source)
        if content.startswith(PARQUET_SIGNATURE):
            from subsetopt.files.parquet import read_parquet  # slow to import

            frame = read_parquet(content, self.target, self.wanted)
        else:
            if content.startswith(WORKBOOK_SIGNATURES):
                grid = split_workbook(content, self.landmarks, self.sheet)
            else:
                content = to_utf8(content, self.encoding)
                grid = split_text(content, self.layout(content))
            del content  # the text of a large file is most of the memory in use
            frame = self.frame(grid, self.text)
        if _ends_with_sums(frame):
            warn(f"Line {frame.index[-1]} holds the sums of the rows above it. If it is a row of totals, delete it.")
        return self.with_gaps(frame)

    def layout(self, content: bytes) -> Layout:
        layout = find_layout(content, self.landmarks, self.separator)
        if self.decimal == "," or self.gaps is not GAPS:  # these may change what a plain number means
            return layout
        header = name_columns(layout.header.cells, self.wanted)
        return layout._replace(
            fractional=[j for j in fractional_columns(content, layout) if header[j] not in self.text]
        )

    def frame(self, grid: Grid, text: Collection[str], mixed: Collection[str] = ()) -> pd.DataFrame:
        header = name_columns(grid.header, self.wanted)
        check_names(header, self.target, f"on line {grid.header_line}")
        return _to_frame(grid.columns(header, self.gaps), text, mixed, self.decimal, grid.usual_decimal)

    def with_gaps(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame if self.gaps is GAPS else _with_gaps(frame, self.gaps)

    def text_frames(self, chunks: Iterator[bytes]) -> Iterator[pd.DataFrame]:
        """Yield a frame for each run of records. The first settles the layout, and a column of text stays text."""
        layout, lines, text = None, 0, set(self.text)
        mixed: set[str] = set()  # mostly numbers, which must be spelled alike in all frames for stray text to show
        chunks = (to_utf8(chunk, self.encoding) for chunk in chunks)
        chunk = next(chunks, b"")
        while chunk:
            following = next(chunks, b"")
            if following.count(b"\n") < SAMPLE:  # too few lines to tell a row of totals, or to hold any data
                chunk, following = chunk + following, next(chunks, b"")
            layout = layout or self.layout(chunk)
            grid = split_text(chunk, layout, lines)
            frame = self.frame(replace(grid, is_start=not lines, is_end=not following), text, mixed)
            for name in set(frame.select_dtypes("str").columns) - text - mixed:
                is_mixed = 2 * pd.to_numeric(frame[name], errors="coerce").count() >= frame[name].count()
                (mixed if is_mixed else text).add(name)
            yield self.with_gaps(frame)
            lines, chunk = lines + chunk.count(b"\n"), following


def _check_options(separator: str | None, decimal: str | None, encoding: str | None) -> None:
    if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
        raise InputError(f'separator={separator!r} cannot split cells. Give one character, such as separator=";".')
    if decimal not in (None, ".", ","):
        raise InputError(f'decimal={decimal!r} is not a decimal mark. Use decimal="." or decimal=",".')
    try:
        codecs.lookup(encoding or "utf-8")
    except (LookupError, ValueError):
        raise InputError(f'The encoding {encoding!r} is unknown. Try encoding="utf-8" or encoding="cp1252".') from None


def _read_bytes(source: str | os.PathLike[str] | BinaryIO) -> bytes:
    if not isinstance(source, str | os.PathLike):
        return source.read()
    path = Path(source).expanduser()
    with unreadable(path):
        content, codec = path.read_bytes(), CODECS.get(path.suffix.lower())
        return pa.input_stream(pa.py_buffer(content), compression=codec).read() if codec else content


@contextlib.contextmanager
def unreadable(path: Path) -> Iterator[None]:
    """Turn a failure to read this file into a message."""
    try:
        yield
    except FileNotFoundError:
        neighbours = [str(each) for each in path.parent.glob("*") if each.stem.lower() == path.stem.lower()]
        raise InputError(f"The file {str(path)!r} does not exist.{nearest(path, neighbours)}") from None
    except OSError as error:
        raise InputError(f"The file {str(path)!r} cannot be read: {error.strerror or error}.") from error


def _to_frame(
    columns: list[Column], text: Collection[str], mixed: Collection[str], decimal: str | None, usual: str | None
) -> pd.DataFrame:
    numbers = read_numbers((column for column in columns if column.name not in text), decimal, usual, mixed)
    values = {}
    for column in columns:
        cells = numbers.pop(column.name, None)
        if column.name in text or (cells is None and column.name in mixed):
            values[column.name] = read_text(column).array
        elif cells is None:
            values[column.name] = read_words(column).array
        elif pa.types.is_string(cells.type):
            values[column.name] = read_text(column.holding(cells)).array
        else:
            values[column.name] = cells.to_numpy()
    return pd.DataFrame(values, index=pd.Index(columns[0].lines, name="line"))


def _with_gaps(frame: pd.DataFrame, gaps: Collection[str]) -> pd.DataFrame:
    """Apply markers to cells that never were text, or that spell a marker such as -999 in another way."""
    codes = pd.to_numeric(pd.Series(list(gaps), dtype=object), errors="coerce").dropna()
    return frame.mask(frame.isin([*gaps, *codes]))


def _ends_with_sums(frame: pd.DataFrame) -> bool:
    """Say whether the last row is the sum of the others in each of its numbers, of which there are several."""
    if len(frame) < 4:
        return False
    sums = 0
    for _, column in frame.items():
        if column.dtype in (np.int64, np.float64) and np.isfinite(last := column.iloc[-1]) and last:
            with np.errstate(all="ignore"):
                if not abs(np.nansum(column.to_numpy(float)[:-1]) / last - 1) < 1e-4:
                    return False
            sums += 1
    return sums > 1
