"""Files that are too large to load, read a batch of rows at a time."""

import codecs
import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from subsetopt.errors import InputError
from subsetopt.files.reading import CODECS, PARQUET_SIGNATURE, WORKBOOK_SIGNATURES, Reader, unreadable

STREAM_BYTES = 1 << 28
"""A file whose numbers or text take more than this is read in batches, where the search allows."""

MAX_LOADED_BYTES = 1 << 32
"""A file that takes more than this is not loaded for a search that needs all rows."""

BATCH_BYTES = 1 << 23
_COMPRESSION = 4  # about what packing does to a table
_LINES_IN_A_CELL = 1000


def open_table(path: str | os.PathLike[str], target: str | None = None, **settings: Any) -> "pd.DataFrame | LargeFile":
    """Return what `read_table` would, or for a large file an object that `select` and `path` read in batches."""
    file = LargeFile(Path(path).expanduser(), Reader(target, **settings))
    return file if file.path.is_file() and file.is_large else file.reader.read(path)


@dataclass(frozen=True)
class LargeFile:
    """Delimited text or Parquet, and how to read it."""

    path: Path
    reader: Reader

    @property
    def is_large(self) -> bool:
        """Say whether to read in batches. Workbooks and text with wide line ends cannot be cut at a byte."""
        wide = codecs.lookup(self.reader.encoding or "utf-8").name.startswith(("utf-16", "utf-32"))
        whole = (*WORKBOOK_SIGNATURES, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
        return not wide and not self._signature.startswith(whole) and self._bytes > STREAM_BYTES

    @cached_property
    def columns(self) -> pd.Index:
        return next(self.frames()).columns

    def frames(self) -> Iterator[pd.DataFrame]:
        """Yield the rows in order, each frame as `read_table` would label it."""
        reader = self.reader
        if self._signature == PARQUET_SIGNATURE:
            from subsetopt.files.parquet import parquet_frames  # slow to import

            return map(reader.with_gaps, parquet_frames(self.path, reader.target, reader.wanted, BATCH_BYTES // 8))
        return reader.text_frames(self._chunks())

    def to_pandas(self, reason: str = "This analysis") -> pd.DataFrame:
        """Load the file whole, unless it is far too large."""
        if self._bytes > MAX_LOADED_BYTES:
            raise InputError(
                f"{reason} needs all rows in memory, and {str(self.path)!r} would take about "
                f"{self._bytes / 1e9:,.0f} GB. Only least squares in select and path reads a file in batches. "
                "Use that, or a sample of the rows."
            )
        return self.reader.read(self.path)

    @cached_property
    def _signature(self) -> bytes:
        with unreadable(self.path), self._open() as stream:
            return stream.read(len(PARQUET_SIGNATURE))

    @cached_property
    def _bytes(self) -> int:
        packed = self.path.suffix.lower() in CODECS
        if self._signature == PARQUET_SIGNATURE:
            from subsetopt.files.parquet import parquet_cells

            return 0 if packed else 8 * parquet_cells(self.path)
        return self.path.stat().st_size * (_COMPRESSION if packed else 1)

    def _open(self) -> Any:
        return io.BufferedReader(pa.input_stream(self.path, compression=CODECS.get(self.path.suffix.lower())))

    def _chunks(self) -> Iterator[bytes]:
        """Yield runs of whole records."""
        with unreadable(self.path), self._open() as stream:
            while chunk := stream.read(BATCH_BYTES) + stream.readline():
                quotes, lines = chunk.count(b'"'), [chunk]
                while quotes % 2 and len(lines) < _LINES_IN_A_CELL:  # a quoted cell may hold line ends
                    lines.append(stream.readline())
                    quotes += lines[-1].count(b'"')
                yield b"".join(lines)
