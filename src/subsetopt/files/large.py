"""Files that are too large to load, read a batch of rows at a time."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from subsetopt.core.errors import InputError
from subsetopt.files.formats import format_of, unpacked
from subsetopt.files.reading import Reader
from subsetopt.files.settings import Settings
from subsetopt.files.typed import parquet_batches, parquet_cells

STREAM_BYTES = 1 << 28
"""A file whose numbers or text take more than this is read in batches, where the search allows."""

MAX_LOADED_BYTES = 1 << 32
"""A file that takes more than this is not loaded for a search that needs all rows."""

BATCH_BYTES = 1 << 23
_COMPRESSION = 4  # about what packing does to a table
_LINES_IN_A_CELL = 1000


def open_table(path: str | os.PathLike[str], target: str | None = None, **settings: Any) -> "pd.DataFrame | LargeFile":
    """Return what `read_table` would, or for a large file an object that `select` and `path` read in batches."""
    file = LargeFile(Path(path).expanduser(), Settings(target, **settings))
    is_large = (file.path.is_file() or file.path.is_dir()) and file._bytes > STREAM_BYTES
    return file if is_large else Reader(file.settings).read(path)


@dataclass(frozen=True)
class LargeFile:
    """Delimited text or Parquet, and how to read it."""

    path: Path
    settings: Settings

    @cached_property
    def columns(self) -> pd.Index:
        return next(self.frames()).columns

    def frames(self) -> Iterator[pd.DataFrame]:
        """Yield the rows in order, each frame as `read_table` would label it."""
        reader, row = Reader(self.settings), 1
        if self._is_parquet:
            batches = (batch for batch in parquet_batches(self.path, BATCH_BYTES // 8) if len(batch))
            for batch, following in itertools.pairwise(itertools.chain(batches, [None])):
                yield (frame := reader.typed_frame(batch, row, is_end=following is None))
                row += len(frame)
        else:
            yield from reader.text_frames(self._chunks())

    def to_pandas(self, reason: str = "This analysis") -> pd.DataFrame:
        """Load the file whole, unless it is far too large."""
        if self._bytes > MAX_LOADED_BYTES:
            raise InputError(
                f"{reason} needs all rows in memory, and {str(self.path)!r} would take about "
                f"{self._bytes / 1e9:,.0f} GB. Only least squares in select and path reads a file in batches. "
                "Use that, or a sample of the rows."
            )
        return Reader(self.settings).read(self.path)

    @cached_property
    def _is_parquet(self) -> bool:
        if self.path.is_dir():
            return True
        with self.path.open("rb") as file:
            return format_of(file) == "Parquet"

    @cached_property
    def _bytes(self) -> int:
        """About what the table takes, or 0 if it cannot be cut at a line end, like a workbook or UTF-16 text."""
        if self.path.is_dir():
            return 8 * parquet_cells(self.path)
        with unpacked(self.path) as stream:
            if self._is_parquet:
                return 8 * parquet_cells(self.path)
            is_wide = b"\n".decode(self.settings.encoding or "utf-8", "ignore") != "\n"
            if is_wide or format_of(stream) or b"\0" in stream.peek(64)[:64]:
                return 0
            return self.path.stat().st_size * (1 if getattr(stream, "name", 0) == str(self.path) else _COMPRESSION)

    def _chunks(self) -> Iterator[bytes]:
        """Yield runs of whole records."""
        with unpacked(self.path) as stream:
            while chunk := stream.read(BATCH_BYTES) + stream.readline():
                quotes, lines = chunk.count(b'"'), [chunk]
                while quotes % 2 and len(lines) < _LINES_IN_A_CELL:  # a quoted cell may hold line ends
                    lines.append(stream.readline())
                    quotes += lines[-1].count(b'"')
                yield b"".join(lines)
